"""Reads log files, plain or gzipped, a block of lines at a time."""

import gzip
import os
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from typing import Any

from ..._plumbing.errors import PolicyError

MAX_LINE_BYTES = 64 * 1024
# Stands in for a line that is longer than that.
TOO_LONG = f"(a line of over {MAX_LINE_BYTES // 1024} KiB)"
_BLOCK = 256 * 1024
_OTHER_FORMATS = {
    b"\xff\xfe": "is UTF-16; save it as UTF-8",
    b"BZh": "is compressed with bzip2; pipe it in from bzcat, and give -",
    b"\xfd7zXZ": "is compressed with xz; pipe it in from xzcat, and give -",
    b"\x28\xb5\x2f\xfd": "is compressed with zstd; pipe it in from zstdcat, and give -",
}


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
        start = file.peek(6) if hasattr(file, "peek") else b""
        for magic, problem in _OTHER_FORMATS.items():
            if start.startswith(magic):
                raise PolicyError(f"{name} {problem}")
        stream = gzip.GzipFile(fileobj=file) if start.startswith(b"\x1f\x8b") else file
        rest, is_too_long, is_first = b"", False, True
        while True:
            try:
                block = stream.read1(_BLOCK)
            except (EOFError, OSError, zlib.error) as error:
                note(f"{name} is cut off or damaged ({error}). The report has what came before that.")
                block = b""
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
