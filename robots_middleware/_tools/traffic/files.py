"""Reads log files, plain or compressed, a block of lines at a time."""

import codecs
import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext, suppress
from itertools import chain
from typing import Any

from ..._plumbing.errors import PolicyError
from ..cli_extra import library

MAX_LINE_BYTES = 64 * 1024
# Stands in for a line that is longer than that.
TOO_LONG = f"(a line of over {MAX_LINE_BYTES // 1024} KiB)"
_BLOCK = 256 * 1024
_SPREAD_JSON = re.compile(r"\s*(?:\[\s*[{\]]|\{\s*\n)")
_BEFORE_AN_OBJECT = re.compile(r"[\s,\[\]]*")


def sizes_of(names: list[str]) -> dict[str, int]:
    """Each file once, however often it was named. A missing one is found now, and not after the others were read."""
    sizes, seen = {}, set()
    for name in names:
        try:
            if name != "-" and (os.path.isdir(name) or os.path.isfile(name) or not os.path.exists(name)):
                open(name, "rb").close()
        except OSError as error:
            raise PolicyError(f"cannot read {name}: {error.strerror}") from None
        if (real := os.path.realpath(name)) not in seen:
            seen.add(real)
            sizes[name] = 0 if name == "-" else os.path.getsize(name)
    return sizes


def blocks_of(name: str, note: Callable[[str], object], on_position: Callable[[int], object]) -> Iterator[str]:
    """`on_position` is told how many of the file's own bytes have been read."""
    # Opened by number, so that the content alone says how it is compressed, and not the name.
    with nullcontext(sys.stdin.buffer) if name == "-" else open(os.open(name, os.O_RDONLY), "rb") as file:
        pieces = _pieces_of(name, library("xopen").xopen(file, "rb", threads=0), note)
        start = next(pieces, "")
        for text in (_objects if _SPREAD_JSON.match(start) else _whole_lines)(chain([start], pieces, "\n")):
            yield text
            on_position(file.tell() if file.seekable() else 0)


def _pieces_of(name: str, stream: Any, note: Callable[[str], object]) -> Iterator[str]:
    decoder, is_first = codecs.getincrementaldecoder("utf-8-sig")("surrogateescape"), True
    while True:
        try:
            block = stream.read1(_BLOCK)
        except Exception as error:  # Each decompressor has an error of its own.
            note(f"{name} is cut off or damaged ({error}). The report has what came before that.")
            block = b""
        if is_first and block.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise PolicyError(f"{name} is UTF-16; save it as UTF-8")
        yield decoder.decode(block, final=not block)
        if not block:
            return
        is_first = False


def _whole_lines(pieces: Iterable[str]) -> Iterator[str]:
    rest, half = "", MAX_LINE_BYTES // 2
    for piece in pieces:
        text = rest[: MAX_LINE_BYTES + 1] + (
            piece.replace("\r\n", "\n").replace("\r", "\n") if "\r" in piece else piece
        )
        end = text.rfind("\n") + 1
        text, rest = text[:end], text[end:]
        # A line that is too long fills one of these stretches.
        if any(text.find("\n", start, start + half) < 0 for start in range(0, end, half)):
            text = "\n".join(line if len(line) <= MAX_LINE_BYTES else TOO_LONG for line in text.split("\n"))
        yield text


def _objects(pieces: Iterable[str]) -> Iterator[str]:
    """The objects of a JSON array, as `gcloud logging read` writes one, each as a line."""
    rest, decode = "", json.JSONDecoder().raw_decode
    for piece in pieces:
        text, end, lines = rest + piece, 0, []
        with suppress(ValueError, RecursionError):
            while True:
                start = _BEFORE_AN_OBJECT.match(text, end).end()  # type: ignore[union-attr]
                end = decode(text, start)[1]
                lines.append(text[start:end].replace("\n", " "))
        rest = text[end:]
        if len(rest) > _BLOCK:  # It is damaged, so it is given up as one line.
            lines, rest = [*lines, TOO_LONG], ""
        yield "\n".join(lines)
    yield rest.strip(" \t\r\n,[]").replace("\n", " ")
