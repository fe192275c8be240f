"""Keeps what a worker knows about its load in a temporary file, for the worker that takes its place.

A server has one such file, with a slot for each worker. A slot names its process, so a new worker takes over the first
slot whose process has gone. Each worker writes only its own slot, and so nothing is locked.
"""

import os
import struct
import sys
import tempfile
import weakref
from array import array
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from .._plumbing import clock
from .._plumbing.errors import log
from .._plumbing.responses import digest

MOST_QUICK_PATHS = 1000

_STATE = struct.Struct("=q8d4q")
_PATHS = struct.Struct(f"={MOST_QUICK_PATHS}I")
_SLOT_BYTES = _STATE.size + _PATHS.size
_FORMAT_VERSION = 2
_KEEP_SECONDS = 86_400


@dataclass
class State:
    """The times are the monotonic clock's, which all processes on a machine share."""

    # When a costly request last began or was answered.
    time: float
    # See _budget.py.
    balance: float
    spending: float = 0
    # See _overload.py.
    busy_seconds: float = 0
    overload_began: float = 0
    overload_ends: float = 0
    seconds_per_answer: float = 0
    last_turned_away: float = 0
    busy_answers: int = 0
    running: int = 0
    # How many workers in a row were killed in a costly request, with the next one already waiting.
    kills: int = 0
    # Since the log said that requests are being turned away.
    turned_away: int = 0


class SavedState:
    def __init__(self, name: str) -> None:
        """`name` tells this app from the server's others."""
        self.inherited: State | None = None
        self.inherited_paths: list[int] = []
        self._file: int | None = None
        self._offset, self._pid = 0, os.getpid()
        if not _is_replaceable_worker():
            return
        try:
            self._file = _open(f"load-{digest(f'{os.getppid()} {name}'.encode())[:16]}.v{_FORMAT_VERSION}")
            weakref.finalize(self, os.close, self._file).atexit = False
            self._take_a_slot(self._file)
        except OSError as error:
            log.error("Cannot keep the state of costly URLs in a file, so each new worker starts afresh: %s", error)

    def _take_a_slot(self, file: int) -> None:
        while len(slot := os.pread(file, _SLOT_BYTES, self._offset)) >= _STATE.size:
            pid, *fields = _STATE.unpack_from(slot)
            if not _is_running(pid):
                state = State(*fields)
                # A time in the future is from before the machine was restarted.
                self.inherited = state if pid and state.time <= clock.monotonic() else None
                self.inherited_paths = list(filter(None, _PATHS.unpack(slot[_STATE.size :].ljust(_PATHS.size, b"\0"))))
                return
            self._offset += _SLOT_BYTES

    def write(self, state: State) -> None:
        if self._file is not None:
            self._write(self._file, _STATE.pack(self._pid, *vars(state).values()), self._offset)

    def write_paths(self, checksums: Iterable[int]) -> None:
        if self._file is not None:
            data = array("I", checksums).tobytes().ljust(_PATHS.size, b"\0")
            self._write(self._file, data, self._offset + _STATE.size)

    @staticmethod
    def _write(file: int, data: bytes, offset: int) -> None:
        with suppress(OSError):  # A full disk must not fail a page.
            os.pwrite(file, data, offset)


def _is_replaceable_worker() -> bool:
    """Whether a server's main process started this one. A test run must not inherit the debt of the last."""
    started_by = sys.modules.get("multiprocessing.process")
    is_child = bool(started_by and started_by.parent_process())  # uvicorn, Hypercorn and granian
    return os.name == "posix" and (
        is_child or not sys.modules.keys().isdisjoint(("gunicorn.arbiter", "uwsgi", "mod_wsgi"))
    )


def _is_running(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:  # There is no such process, or it is another user's.
        return False
    return pid > 0


def _open(name: str) -> int:
    directory = Path(tempfile.gettempdir(), f"robots_middleware-{os.geteuid()}")
    directory.mkdir(mode=0o700, exist_ok=True)
    if directory.is_symlink() or directory.stat().st_uid != os.geteuid():
        raise PermissionError(f"{directory} is another user's")
    for path in directory.iterdir():
        with suppress(FileNotFoundError):
            if clock.now() - path.stat().st_mtime > _KEEP_SECONDS and path.name != name:
                path.unlink()
    return os.open(directory / name, os.O_RDWR | os.O_CREAT, 0o600)
