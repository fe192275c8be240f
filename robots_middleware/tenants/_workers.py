"""A few threads for calling the owner's function, however many hosts are asked about."""

import threading
from collections import deque
from collections.abc import Callable

from .._plumbing.waiting import PerProcess, start

MOST_THREADS = 32
MOST_WAITING = 1000


class Workers(PerProcess):
    """Not a ThreadPoolExecutor, with which a call that hangs would keep the process from ending."""

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._waiting: deque[Callable[[], None]] = deque()
        self._threads = 0

    def submit(self, work: Callable[[], None]) -> bool:
        """False if too much is waiting already. The work must not raise."""
        with self._lock:
            if len(self._waiting) >= MOST_WAITING:
                return False
            if self._threads < MOST_THREADS:
                try:
                    start(self._work)
                except RuntimeError:  # The process can have no more threads.
                    return False
                self._threads += 1
            self._waiting.append(work)
        return True

    def _work(self) -> None:
        while True:
            with self._lock:
                if not self._waiting:
                    self._threads -= 1
                    return
                work = self._waiting.popleft()
            work()
