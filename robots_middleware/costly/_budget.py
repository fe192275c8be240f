"""The time that clients without a pass may spend on costly URLs in this worker.

It is a balance of seconds. It grows by `budget` each second, up to a limit, and shrinks by one each second for every
request that is running. So a page that takes a minute is paid for while it runs, and not afterwards.
"""

import math
import sys
import threading
import time
import weakref

from .._plumbing import clock
from .._plumbing.errors import log
from .._plumbing.waiting import PerProcess, start
from ._saved_state import SavedState, State

# A debt is forgiven beyond what these seconds repay, so nobody sees the button a minute after a flood.
_LONGEST_DEBT = 55.0
# What is set aside for each running request. Without it, an async worker would let in a flood's first hundred
# requests before the first had cost anything.
_RESERVE = 0.25
# An overload has ended when the budget is back, and nobody has been turned away for this long.
_QUIET_SECONDS = 10.0


class Budget(PerProcess):
    def __init__(self, rate: float, name: str, *, report_only: bool) -> None:
        """`name` tells this policy from the others on the server."""
        self._rate, self._name, self._report_only = rate, name, report_only
        # Three seconds at the default rate: a person's three slow searches in a row.
        self._most = min(12 * rate, 3 + 3 * rate)
        super().__init__()

    def _reset(self) -> None:
        # Re-entrant, because the garbage collector may end a Django response while this thread holds it.
        self._lock = threading.RLock()
        self._saved: SavedState | None = None
        self._state = State(self._most, clock.monotonic())
        self._is_watching = False

    def admit(self, path: str) -> int:
        """0 if the request may run, and `release` must then follow. Otherwise, the seconds until one may."""
        with self._lock:
            state = self._brought_up_to_date()
            shortfall = state.running * _RESERVE - state.balance
            if shortfall < 0:
                state.running += 1
            else:
                self._note_turned_away(path)
            self._save()
            return 0 if shortfall < 0 else min(max(math.ceil(shortfall / self._rate), 1), 60)

    def release(self) -> None:
        with self._lock:
            state = self._brought_up_to_date()
            state.running = max(state.running - 1, 0)
            # This is how gunicorn stops a worker whose page has taken too long.
            if isinstance(sys.exception(), SystemExit):
                state.balance = -self._rate * _LONGEST_DEBT
            self._save()

    def _brought_up_to_date(self) -> State:
        if self._saved is None:
            self._take_over()
        state, now = self._state, clock.monotonic()
        balance = state.balance + max(now - state.time, 0) * (self._rate - state.running)
        state.balance, state.time = min(max(balance, -self._rate * _LONGEST_DEBT), self._most), now
        if state.turned_away and state.balance > 0 and now - state.last_turned_away >= _QUIET_SECONDS:
            outcome = "would have been" if self._report_only else "were"
            log.warning(
                "Costly URLs are within their budget again. %d requests %s turned away.", state.turned_away, outcome
            )
            state.turned_away = 0
        return state

    def _take_over(self) -> None:
        """Carry on from the worker that this one replaces, or each new worker would hand a flood a full balance."""
        self._saved = SavedState(self._name)
        if (state := self._saved.read()) and state.time <= clock.monotonic():
            if state.running:  # It was killed in the middle of a costly request.
                state.balance, state.running = -self._rate * _LONGEST_DEBT, 0
            self._state = state

    def _save(self) -> None:
        if self._saved:
            self._saved.write(self._state)

    def _note_turned_away(self, path: str) -> None:
        state = self._state
        if not state.turned_away:
            outcome = "would get" if self._report_only else "now get"
            log.warning(
                "Costly URLs such as %.200s are over their budget. Clients without a pass %s 429.", path, outcome
            )
        state.turned_away, state.last_turned_away = state.turned_away + 1, state.time
        if not self._is_watching:
            self._is_watching, budget = True, weakref.ref(self)
            start(lambda: _watch(budget))

    def _is_overloaded(self) -> bool:
        with self._lock:
            self._is_watching = bool(self._brought_up_to_date().turned_away)
            self._save()
            return self._is_watching


def _watch(reference: "weakref.ref[Budget]") -> None:
    """So that the end of an overload is logged although no further request comes."""
    while (budget := reference()) and budget._is_overloaded():
        del budget
        time.sleep(1)
