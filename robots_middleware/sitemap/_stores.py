"""Where workers share snapshots, calls of refresh(), and the changes that IndexNow has yet to accept."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from .._plumbing import clock
from .._plumbing.reloading import Progress
from .._plumbing.waiting import start

# A builder that has made no progress for this long no longer holds the others back.
HANG_SECONDS = 30.0
# A builder renews its lock in Redis, so this is how long the others wait for one that was killed.
LOCK_SECONDS = 6


class Stored(NamedTuple):
    stamp: object = None  # changes whenever the data does
    data: bytes | None = None  # None if there is none, or if the caller has it already


class Held(NamedTuple):
    renew: Callable[[], object] = lambda: None
    release: Callable[[], object] = lambda: None


class Store(ABC):
    """`key` names one sitemap. A method that fails raises OSError, unless it says otherwise."""

    # Whether reaching it may take a noticeable time.
    is_remote = False

    @abstractmethod
    def read(self, key: str, known_stamp: object = None) -> Stored: ...

    @abstractmethod
    def write(self, key: str, data: bytes) -> None:
        """Replace the snapshot whole, or leave the previous one."""

    @abstractmethod
    def note_latest(self, site: str, key: str) -> None:
        """Remember under which key the site's sitemap was last written. The key changes with its sources."""

    @abstractmethod
    def latest(self, site: str) -> str | None: ...

    @abstractmethod
    def note_refresh(self, source: str, when: float) -> float:
        """The empty name stands for every source. Returns the time as it is stored."""

    @abstractmethod
    def refreshed(self, sources: Iterable[str]) -> dict[str, float]: ...

    @abstractmethod
    def put_unsent(self, key: str, name: str, batch: bytes | None) -> None:
        """None removes the batch."""

    @abstractmethod
    def list_unsent(self, key: str) -> list[str]: ...

    @abstractmethod
    def get_unsent(self, key: str, name: str) -> bytes: ...

    @abstractmethod
    def _try_lock(self, key: str, waiting_since: float) -> Held | None: ...

    @contextmanager
    def lock(self, key: str, progress: Progress) -> Iterator[None]:
        """Wait to be the only one at work. A holder that dies or hangs loses the lock."""
        waiting_since = clock.now()
        while (held := self._try_lock(key, waiting_since)) is None:
            progress.count += 1
            time.sleep(0.05)
        finished = threading.Event()

        def keep() -> None:
            try:
                while not (finished.wait(min(LOCK_SECONDS, HANG_SECONDS) / 12) or progress.hung):
                    held.renew()
            finally:
                held.release()

        keeper = start(keep)
        try:
            yield
        finally:
            finished.set()
            keeper.result()
