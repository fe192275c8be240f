"""A value that is loaded in the background, one load at a time, and outlives failed loads."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Generic, NamedTuple, TypeVar

from .errors import log
from .steps import PerProcess, Steps, Wait, start

T = TypeVar("T")

# Most loads take a few milliseconds. Requests that arrive this soon after one began wait for its result.
GRACE = 0.1
FIRST_PAUSE = 2.0
LONGEST_PAUSE = 60.0


class Loaded(NamedTuple, Generic[T]):
    """The times are the wall clock's, because a store passes them between processes."""

    value: T
    started: float
    finished: float


def timed(load: Callable[[], T]) -> Loaded[T]:
    started = time.time()
    return Loaded(load(), started, time.time())


class _Attempt(NamedTuple):
    done: Future[None]
    started: float


class Reloading(PerProcess, Generic[T]):
    def __init__(self, what: str, ttl: float) -> None:
        self.loaded: Loaded[T] | None = None
        self._what = what
        self._ttl = ttl
        super().__init__()

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._attempt: _Attempt | None = None
        self._pause = 0.0
        self._retry_at = 0.0

    def offer(self, loaded: Loaded[T]) -> None:
        """Keep the value, unless a newer one is here."""
        with self._lock:
            if self.loaded is None or loaded.started >= self.loaded.started:
                self.loaded = loaded

    def fresh(self, not_before: float = 0) -> T | None:
        loaded = self.loaded
        if loaded and loaded.started >= not_before and time.time() - loaded.finished < self._ttl:
            return loaded.value
        return None

    def get(
        self,
        load: Callable[[], Loaded[T]],
        *,
        not_before: float = 0,
        patience: float = 0,
        inline: bool = False,
    ) -> Steps[T | None]:
        """The freshest value to be had in time, or None if no load has ever succeeded.

        A value that has only expired is served while the next is loaded. With no value, or one older than
        `not_before`, the caller waits up to `patience` seconds. `inline` loads on the caller's thread.
        """
        give_up = time.time() + patience
        while self.fresh(not_before) is None and (attempt := self._begin(load, not_before, inline)):
            usable = self.loaded is not None and self.loaded.started >= not_before
            until = max(attempt.started + GRACE, 0 if usable else give_up)
            yield Wait(attempt.done, min(until - time.time(), patience + GRACE))
            # Go round again only after a load that was already under way when the value was dropped.
            if attempt.started >= min(not_before, give_up - patience) or not attempt.done.done():
                break
        return self.loaded.value if self.loaded else None

    def _begin(self, load: Callable[[], Loaded[T]], not_before: float, inline: bool) -> _Attempt | None:
        with self._lock:
            last = self._attempt
            if last and not last.done.done():
                return last
            if last and last.started >= not_before and time.monotonic() < self._retry_at:
                return None
            attempt = self._attempt = _Attempt(Future(), time.time())
            # A waiter that is cancelled must not cancel the load for the others.
            attempt.done.set_running_or_notify_cancel()
        if inline:
            self._load(load, attempt)
            return attempt
        try:
            start(lambda: self._load(load, attempt))
        except RuntimeError:
            self._failed()
            attempt.done.set_result(None)
        return attempt

    def _load(self, load: Callable[[], Loaded[T]], attempt: _Attempt) -> None:
        try:
            self.offer(load())
            self._pause = self._retry_at = 0
        except Exception:
            self._failed()
        finally:
            attempt.done.set_result(None)

    def _failed(self) -> None:
        self._pause = min(max(self._pause * 2, FIRST_PAUSE), LONGEST_PAUSE)
        self._retry_at = time.monotonic() + self._pause
        kept = "the last good copy stays in use" if self.loaded else "there is no earlier copy"
        log.exception("Could not load %s; %s. Next try in %g s.", self._what, kept, self._pause)
