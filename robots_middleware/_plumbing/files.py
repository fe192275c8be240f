"""Writes files so that a reader sees the old content or the new, and never a part."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from secrets import token_hex
from typing import BinaryIO

from . import clock


def write_whole(directory: Path, files: Iterable[tuple[str, bytes]]) -> list[str]:
    """A command's output. A link stays a link, and a file keeps its owner and permissions. Returns the names."""
    directory.mkdir(parents=True, exist_ok=True)
    names, in_place = [], []

    def to_replace() -> Iterator[tuple[Path, bytes, os.stat_result | None]]:
        for name, data in files:
            names.append(name)
            old = path.stat() if (path := directory / name).exists() else None
            if old and (old.st_nlink > 1 or not stat.S_ISREG(old.st_mode)):
                in_place.append((path, data))  # Replacing it would cut a hard link, or destroy /dev/stdout.
            else:
                yield path.resolve(), data, old

    replace_whole(to_replace())
    for path, data in in_place:
        path.write_bytes(data)
    return names


def replace_whole(files: Iterable[tuple[Path, bytes, os.stat_result | None]]) -> None:
    """Nothing is replaced until everything has been written. The third of each is as `create` takes it."""
    staged: dict[Path, Path] = {}
    try:
        for path, data, like in files:
            _remove_leftovers(path)
            staged[partial := path.with_name(f".{path.name}.{token_hex(4)}.partial")] = path
            with create(partial, like) as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
        for partial, path in staged.items():
            os.replace(partial, path)
    finally:
        for partial in staged:
            partial.unlink(missing_ok=True)


def create(path: Path, like: os.stat_result | None) -> BinaryIO:
    """A new file, with the owner of another file or a directory, and its permissions to read and write."""
    mode = like.st_mode & 0o666 if like else 0o666
    if like and like.st_mode & stat.S_ISVTX:
        mode &= ~0o022  # In a directory such as /tmp, others may add files but not change ours.
    file = open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode))  # noqa: SIM115
    if like and hasattr(os, "fchown"):
        # Only root may give a file away, and some file systems have neither owners nor permissions.
        with suppress(OSError):
            os.fchmod(file.fileno(), mode)
            os.fchown(file.fileno(), like.st_uid if os.geteuid() == 0 else -1, like.st_gid)
    return file


def _remove_leftovers(path: Path) -> None:
    """A writer that was killed leaves its unfinished file behind."""
    for partial in path.parent.glob(f".{path.name}.*.partial"):
        with suppress(OSError):
            if clock.now() - partial.stat().st_mtime > 3600:
                partial.unlink()
