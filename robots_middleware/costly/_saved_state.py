"""Keeps a worker's budget in a small temporary file, for the worker that takes its place.

A server's workers share a row of numbered files. Each holds a lock on one, which the system releases however the worker
ends. So the first file that a new worker can lock is that of a worker which has gone.
"""

import os
import struct
import sys
import tempfile
import weakref
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from .._plumbing import clock
from .._plumbing.errors import log
from .._plumbing.responses import digest

if os.name == "posix":
    import fcntl

_FORMAT = struct.Struct("<ddqqd")
_FORMAT_VERSION = 1
_MOST_WORKERS = 1024
_KEEP_SECONDS = 86_400


@dataclass
class State:
    """The times are the monotonic clock's, which all processes on a machine share."""

    balance: float
    time: float
    running: int = 0
    # In the overload that is going on. 0 if there is none.
    turned_away: int = 0
    last_turned_away: float = 0


class SavedState:
    def __init__(self, name: str) -> None:
        self._file: int | None = None
        if not _is_replaceable_worker():
            return
        try:
            self._file = _lock_a_file(f"budget-{digest(f'{os.getppid()} {name}'.encode())[:16]}")
            weakref.finalize(self, os.close, self._file).atexit = False
        except OSError as error:
            log.error("Cannot keep the costly budget in a file, so each new worker starts with a full one: %s", error)

    def read(self) -> State | None:
        data = b"" if self._file is None else os.pread(self._file, _FORMAT.size, 0)
        return State(*_FORMAT.unpack(data)) if len(data) == _FORMAT.size else None

    def write(self, state: State) -> None:
        if self._file is not None:
            with suppress(OSError):  # A full disk must not fail a page.
                os.pwrite(self._file, _FORMAT.pack(*vars(state).values()), 0)


def _is_replaceable_worker() -> bool:
    """Whether a server's main process started this one. A test run must not inherit the debt of the last."""
    started_by = sys.modules.get("multiprocessing.process")
    is_child = bool(started_by and started_by.parent_process())  # uvicorn, Hypercorn and granian
    return os.name == "posix" and (
        is_child or not sys.modules.keys().isdisjoint(("gunicorn.arbiter", "uwsgi", "mod_wsgi"))
    )


def _lock_a_file(name: str) -> int:
    directory = Path(tempfile.gettempdir(), f"robots_middleware-{os.geteuid()}")
    directory.mkdir(mode=0o700, exist_ok=True)
    if directory.is_symlink() or directory.stat().st_uid != os.geteuid():
        raise PermissionError(f"{directory} is another user's")
    for path in directory.glob("budget-*"):
        with suppress(FileNotFoundError):
            if clock.now() - path.stat().st_mtime > _KEEP_SECONDS and not path.name.startswith(name):
                _remove_unless_in_use(path)
    for number in range(_MOST_WORKERS):
        file = os.open(directory / f"{name}-{number}.v{_FORMAT_VERSION}", os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(file)
        else:
            return file
    raise OSError(f"more than {_MOST_WORKERS} workers")


def _remove_unless_in_use(path: Path) -> None:
    with suppress(BlockingIOError), open(path, "rb") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        path.unlink()
