"""Reads log files, plain or compressed, a block of lines at a time."""

import codecs
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from typing import Any

from ..._plumbing.errors import PolicyError
from ..cli_extra import library

MAX_LINE_BYTES = 64 * 1024
# Stands in for a line that is longer than that.
TOO_LONG = f"(a line of over {MAX_LINE_BYTES // 1024} KiB)"
_BLOCK = 256 * 1024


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


def blocks_of(name: str, note: Callable[[str], object], on_position: Callable[[int], object]) -> Iterator[list[str]]:
    """`on_position` is told how many of the file's own bytes have been read."""
    file: Any
    with nullcontext(sys.stdin.buffer) if name == "-" else open(name, "rb") as file:
        stream: Any = library("xopen").xopen(file, "rb", threads=0)
        rest, is_too_long, is_first = b"", False, True
        while True:
            try:
                block = stream.read1(_BLOCK)
            except Exception as error:  # Each decompressor has an error of its own.
                note(f"{name} is cut off or damaged ({error}). The report has what came before that.")
                block = b""
            if is_first and block.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                raise PolicyError(f"{name} is UTF-16; save it as UTF-8")
            whole, newline, rest = (rest + (block.replace(b"\r", b"\n") or b"\n")).rpartition(b"\n")
            if newline:
                lines = whole.decode("utf-8-sig" if is_first else "utf-8", "surrogateescape").split("\n")
                lines[0] = TOO_LONG if is_too_long else lines[0]
                is_too_long = is_first = False
                if max(map(len, lines)) > MAX_LINE_BYTES:
                    lines = [line if len(line) <= MAX_LINE_BYTES else TOO_LONG for line in lines]
                yield list(filter(None, lines))
            if len(rest) > MAX_LINE_BYTES:
                rest, is_too_long = b"", True
            if not block:
                return
            on_position(file.tell() if file.seekable() else 0)
