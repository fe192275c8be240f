"""Decides which costly requests may run in this worker. All the hosts of an app share one guard."""

import sys
import threading

from .._plumbing import clock
from .._plumbing.errors import log
from .._plumbing.waiting import PerProcess
from ._budget import DEFAULT_BUDGET, LONGEST_DEBT, MOST_SAVED, seconds_until_room, settle
from ._overload import PATIENCE, Overload, Place
from ._quick_paths import QuickPaths
from ._saved_state import SavedState, State

# What `admit` gives for a request that is held back, and must ask again.
HELD = -1
# The log says that it is over when nobody has been turned away for this long.
_QUIET_SECONDS = 10.0


class Guard(PerProcess):
    def __init__(self, name: str) -> None:
        """`name` tells this app from the server's others."""
        self._name = name
        super().__init__()

    def _reset(self) -> None:
        # Re-entrant, because the garbage collector may end a response while this thread holds it.
        self._lock = threading.RLock()
        self._born = clock.monotonic()
        self._saved: SavedState | None = None

    def admit(self, place: Place, budget: float | None, path: str, report_only: bool = False) -> int:
        """0 if the request may run, HELD, or else the seconds until one may run. `release` must follow."""
        with self._lock:
            saved = self._saved or self._take_over()
            state, overload, now = self._state, self._overload, clock.monotonic()
            settle(state, now)
            is_quick = self._quick.has(place, overload.running)
            if budget is None and not overload.is_on(now):
                if not is_quick and overload.must_wait(place, now) and not report_only:
                    return HELD
            elif budget is None:
                overload.add_demand(now)
                budget = DEFAULT_BUDGET
            if wait := 0 if budget is None or is_quick else seconds_until_room(state, budget):
                self._note_turned_away(path, report_only)
                self._quick.save(saved)
            else:
                overload.started(place, now)
                place.spending = 1 / budget if budget else 0
                state.spending, state.running = state.spending + place.spending, state.running + 1
                if state.turned_away and not overload.is_on(now) and now - state.last_turned_away >= _QUIET_SECONDS:
                    self._note_end(report_only)
            saved.write(state)
            return wait

    def release(self, place: Place) -> None:
        """The response has started, or never will. A slow reader therefore costs nothing."""
        with self._lock:
            if self._saved is None:
                return
            state, now = self._state, clock.monotonic()
            settle(state, now)
            if self._overload.ended(place, now):
                state.running, state.kills = len(self._overload.running), 0
                state.spending = state.spending - place.spending if state.running else 0
                self._quick.note(place)
                # This is how gunicorn stops a worker whose page takes too long, which the next worker must see.
                if not isinstance(sys.exception(), SystemExit):
                    self._saved.write(state)

    def _take_over(self) -> SavedState:
        """Carry on from the worker that this one replaces, or each new worker would have to find the flood anew."""
        saved, now = SavedState(self._name), clock.monotonic()
        self._state = state = saved.inherited or State(now, MOST_SAVED)
        self._overload, self._quick = Overload(state), QuickPaths(saved.inherited_paths)
        gap = max(self._born - state.time, 0)
        state.busy_seconds = max(state.busy_seconds - (now - state.time), 0)
        if state.running:
            # It was killed in a costly request. Once is an accident. Twice in a row, with more waiting, is a flood.
            settle(state, state.time + gap)
            state.kills = state.kills + 1 if now - self._born < PATIENCE else 0
            state.running, state.spending = 0, 0
            if state.kills > 1:
                self._overload.begin(now, gap)
                state.balance = -LONGEST_DEBT
        self._saved = saved
        return saved

    def _note_turned_away(self, path: str, report_only: bool) -> None:
        state = self._state
        if not state.turned_away:
            outcome = "would get" if report_only else "now get"
            log.warning(
                "Costly URLs such as %.200s are over their budget. Clients without a pass %s 429.", path, outcome
            )
        state.turned_away, state.last_turned_away = state.turned_away + 1, state.time

    def _note_end(self, report_only: bool) -> None:
        count, outcome = self._state.turned_away, "would have been" if report_only else "were"
        log.warning("Costly URLs are within their budget again. %d requests %s turned away.", count, outcome)
        self._state.turned_away = 0
