"""Slow work that is done in the background, one attempt at a time, and that may fail or hang."""

import threading
from collections.abc import Callable
from concurrent import futures
from typing import Generic, NamedTuple, TypeVar

from . import clock
from .errors import log
from .sources import LoopClosed
from .waiting import PerProcess, Steps, Wait, start

T = TypeVar("T")

# Most loads take a few milliseconds. Requests that arrive this soon after one began wait for its result.
GRACE = 0.1
FIRST_PAUSE = 2.0
LONGEST_PAUSE = 60.0
# A thread cannot be stopped, so each load that hangs keeps one.
MOST_HUNG = 8


def pause_after(failures: int) -> float:
    """The seconds to wait after this many failures in a row."""
    return float(min(FIRST_PAUSE * 2 ** min(failures - 1, 20), LONGEST_PAUSE))


class Progress:
    """Work adds to `count` to show that it is alive."""

    def __init__(self) -> None:
        self.count = 0
        self.hung = False
        self._began = clock.steady()

    @property
    def age(self) -> float:
        return clock.steady() - self._began

    def outlasts(self, work: "futures.Future[None]", seconds: float) -> bool:
        """Wait for the work to end. True if, instead, `count` stands still for this long."""
        count, since = self.count, clock.monotonic()
        while futures.wait([work], min(seconds / 10, 1)).not_done:
            if self.count != count:
                count, since = self.count, clock.monotonic()
            elif clock.monotonic() - since >= seconds:
                self.hung = True
                break
        return self.hung


class Attempt(NamedTuple):
    done: "futures.Future[None]"
    started: float


class Loader(PerProcess):
    """Runs a load on a thread. A failure or a hang is logged, and followed by a pause."""

    def __init__(self, what: str, *, hang: float, has_copy: Callable[[], object], most_hung: int = MOST_HUNG) -> None:
        """`hang` is the seconds without progress after which a load is given up."""
        self._what, self._hang, self._has_copy, self._most_hung = what, hang, has_copy, most_hung
        super().__init__()

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self.attempt: Attempt | None = None
        # When the last load that failed or hung was begun.
        self.failed_from = 0.0
        self._hung: list[futures.Future[None]] = []
        self._failures = 0
        self._retry_at = 0.0

    def begin(self, load: Callable[[Progress], object], *, not_before: float, inline: bool = False) -> Attempt | None:
        """The attempt that is under way, or a new one. None during a pause that began after `not_before`."""
        with self._lock:
            last = self.attempt
            if last and not last.done.done():
                return last
            self._hung = [work for work in self._hung if not work.done()]
            pausing = last and last.started >= not_before and clock.monotonic() < self._retry_at
            if pausing or len(self._hung) >= self._most_hung:
                return None
            attempt = self.attempt = Attempt(futures.Future(), clock.steady())
            # A waiter that is cancelled must not cancel the load for the others.
            attempt.done.set_running_or_notify_cancel()
        try:
            if inline:
                self._load(load, Progress(), attempt)
                attempt.done.set_result(None)
            else:
                start(lambda: self._supervise(load, attempt))
        except RuntimeError:
            self._failed(attempt, "no thread could be started")
            attempt.done.set_result(None)
        return attempt

    def has_just_failed(self, ttl: float) -> bool:
        """Whether another try is unlikely to be worth a wait. A failure long ago says nothing about now."""
        return bool(self._failures) and clock.steady() - self.failed_from < max(ttl, LONGEST_PAUSE)

    def _supervise(self, load: Callable[[Progress], object], attempt: Attempt) -> None:
        progress = Progress()
        try:
            work = start(lambda: self._load(load, progress, attempt))
            if progress.outlasts(work, self._hang):
                self._hung.append(work)
                self._failed(attempt, f"it has made no progress for {self._hang:g} s")
        finally:
            attempt.done.set_result(None)

    def _load(self, load: Callable[[Progress], object], progress: Progress, attempt: Attempt) -> None:
        try:
            load(progress)
            self._retry_at = self._failures = 0
        except LoopClosed:
            pass  # The server has shut down, or a test client has closed the loop that it made for one request.
        except BaseException as error:  # gevent's Timeout is not an Exception
            self._failed(attempt, repr(error), error)

    def _failed(self, attempt: Attempt, cause: str, error: BaseException | None = None) -> None:
        self.failed_from = max(self.failed_from, attempt.started)
        self._failures += 1
        self._retry_at = clock.monotonic() + (pause := pause_after(self._failures))
        kept = "the last good copy stays in use" if self._has_copy() else "there is no earlier copy"
        log.error("Could not load %s (%.200s); %s. Next try in %g s.", self._what, cause, kept, pause, exc_info=error)


class Loaded(NamedTuple, Generic[T]):
    value: T
    started: float
    finished: float


class Reloading(Generic[T]):
    """A value that is loaded again after `ttl`, and outlives failed loads."""

    def __init__(self, what: str, ttl: float, *, hang: float) -> None:
        self.loaded: Loaded[T] | None = None
        self._ttl = ttl
        self._loader = Loader(what, hang=hang, has_copy=lambda: self.loaded)

    def load_now(self, load: Callable[[], T]) -> T:
        started = clock.steady()
        loaded = Loaded(load(), started, clock.steady())
        # A load that was given up as hung may end long after the one that replaced it.
        if self.loaded is None or started >= self.loaded.started:
            self.loaded = loaded
        return loaded.value

    def renew(self, load: Callable[[], T]) -> None:
        """In the background, unless that is under way or has just failed."""
        self._loader.begin(lambda _: self.load_now(load), not_before=0)

    def fresh(self, not_before: float) -> T | None:
        loaded = self.loaded
        is_fresh = loaded and loaded.started >= not_before and clock.steady() - loaded.finished < self._ttl
        return loaded.value if loaded and is_fresh else None

    def _is_worth_waiting(self, not_before: float) -> bool:
        if self.loaded is None:
            return True
        too_old_since = self.loaded.finished + 2 * self._ttl
        if self.loaded.started < not_before and self._loader.failed_from < not_before:
            return True
        return clock.steady() >= too_old_since and not self._loader.has_just_failed(self._ttl)

    def get(
        self, load: Callable[[], T], *, not_before: float = 0, patience: float = 0, inline: bool = False
    ) -> Steps[T | None]:
        """The freshest value to be had in time, or None if no load has ever succeeded.

        A value that has just expired is served while the next is loaded. The caller waits if there is no value,
        or one from before `not_before`, or one of twice the age of `ttl`. It waits until `patience` seconds after the
        load began, so a load that hangs holds up only the first few callers. `inline` loads on the caller's thread.
        """
        asked = clock.steady()
        while self.fresh(not_before) is None:
            attempt = self._loader.begin(lambda _: self.load_now(load), not_before=not_before, inline=inline)
            if attempt is None:
                break
            seconds = max(patience, GRACE) if self._is_worth_waiting(not_before) else GRACE
            yield Wait(attempt.done, attempt.started + seconds - clock.steady())
            # Go round again only after a load that was already under way when the value was dropped.
            if attempt.started >= min(not_before, asked) or not attempt.done.done():
                break
        return self.loaded.value if self.loaded else None
