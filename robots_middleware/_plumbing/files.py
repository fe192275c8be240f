"""Writes files so that a reader sees the old content or the new, and never a part."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from secrets import token_hex

from . import clock


def write_whole(directory: Path, files: Iterable[tuple[str, bytes]]) -> list[str]:
    """Nothing is replaced until everything has been written. Returns the names."""
    directory.mkdir(parents=True, exist_ok=True)
    staged: dict[str, Path] = {}
    try:
        for name, data in files:
            _remove_leftovers(directory, name)
            staged[name] = directory / f".{name}.{token_hex(4)}.partial"
            with open(staged[name], "wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
        for name, partial in staged.items():
            os.replace(partial, directory / name)
    finally:
        for partial in staged.values():
            partial.unlink(missing_ok=True)
    return list(staged)


def _remove_leftovers(directory: Path, name: str) -> None:
    """A writer that was killed leaves its unfinished file behind."""
    for partial in directory.glob(f".{name}.*.partial"):
        with suppress(FileNotFoundError):
            if clock.now() - partial.stat().st_mtime > 3600:
                partial.unlink()
