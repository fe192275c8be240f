"""Tells when costly requests stand in a queue, and when demand has fallen below what the worker can serve.

A queue forms in one of two places, and each has its sign.

- In front of the worker, where we cannot see it. But then each thread gets its next request as soon as it has answered
  one, so the sign is that the threads hardly rest, or that requests overlap on a core that is full.
- Inside the app, at a database or a pool. The sign is a crowd of requests that answers do not keep up with. Newcomers
  are then held back, since a request that is in the app can no longer be turned away. It is an overload if that lasts.
"""

import math
from bisect import bisect_left
from collections import deque
from collections.abc import Hashable
from itertools import islice
from threading import get_native_id
from time import process_time

from .._plumbing import clock
from .._plumbing.waiting import is_working_in_background
from ._budget import LONGEST_DEBT
from ._saved_state import State

# Sign 1: the threads have hardly rested for this long, and for this many answers. People who arrive at random keep a
# worker at 60% load busy for a shorter run than that, and ten tabs or one slow page are far fewer answers.
_BUSY_SECONDS, _BUSY_ANSWERS = 15.0, 50
# One very slow page is no flood, although others queue behind it.
_MOST_FOR_AN_ANSWER = 1.0
# A second of rest undoes this many of work, so the threads must be over 80% busy.
_WORTH_OF_REST = 4
# A process that uses this share of a core has no more to give, whatever its threads seem to be doing.
_FULL_CORE = 0.8

# Sign 2: more requests than one person's tabs.
_CROWD = 12
# An answer is slow if it takes this many times what it does without a crowd, and at least this many seconds.
_SLOWER, _SLOW_SECONDS = 3, 1.0
# How long requests are held back without a break before it is an overload. A burst of visitors has passed by then.
PATIENCE = 5.0

# An overload ends when the queue that there would be without us has emptied. That queue counts as no longer than this,
# so the button goes soon after a flood.
_LONGEST_QUEUE = 10.0
# A scraper that pauses when it is turned away comes back. An overload this soon after another lasts this long.
_RELAPSE_SECONDS = 45.0
# What the worker could serve was measured when the overload began, and a database that stalled then makes it far too
# low. So the overload also ends after this many answers in a row that belie it, and after this long in any case.
_QUICK_ANSWERS, _LONGEST_OVERLOAD = 20, 600.0


class Place:
    """One costly request, from its arrival to the start of its response."""

    began = 0.0
    ended = math.inf
    # How many others were running when it began.
    crowd = 0
    # How long its thread had been idle. Endless if that says nothing about a queue.
    rest = math.inf
    # What it takes from the budget each second.
    spending = 0.0
    is_among_other_paths = False

    def __init__(self, path: int, connection: Hashable) -> None:
        """`path` is a checksum. `connection` is None if the server does not tell one from another."""
        self.path, self.connection = path, connection


class Overload:
    """The caller holds a lock."""

    def __init__(self, state: State) -> None:
        self._state = state
        # Both from the oldest to the newest.
        self.running: dict[Place, None] = {}
        self._held: dict[Place, None] = {}
        self._holding_since = 0.0
        self._latest_by_thread: dict[int, Place] = {}
        self._answer_times: deque[float] = deque([clock.monotonic()], 5000)
        # How long the latest requests took that began without a crowd.
        self._usual: deque[float] = deque(maxlen=100)
        self._quick_answers = 0
        self._core_checked, self._core_is_full = (-math.inf, 0.0), False

    def is_on(self, now: float) -> bool:
        return now < self._state.overload_ends

    def begin(self, now: float, seconds_per_answer: float) -> None:
        state = self._state
        is_relapse = state.overload_ends and now - state.overload_ends < _RELAPSE_SECONDS
        # A short start, which only further demand prolongs. A false alarm then meets few people.
        state.overload_ends = now + (_RELAPSE_SECONDS if is_relapse else min(1 + seconds_per_answer, LONGEST_DEBT))
        state.overload_began, state.seconds_per_answer, state.balance = now, seconds_per_answer, min(state.balance, 0)
        state.busy_seconds = state.busy_answers = self._quick_answers = 0
        self._held.clear()

    def add_demand(self, now: float) -> None:
        state, cost = self._state, self._state.seconds_per_answer
        longest = min(now + min(_LONGEST_QUEUE + 2 * cost, LONGEST_DEBT), state.overload_began + _LONGEST_OVERLOAD)
        state.overload_ends = max(state.overload_ends, min(state.overload_ends + cost, longest))

    def must_wait(self, place: Place, now: float) -> bool:
        """Sign 2. It may begin an overload."""
        held = self._held
        if len(self.running) + len(held) < _CROWD or (slow := self._slow_seconds(now)) is None:
            held.pop(place, None)
            return False
        # There is room for a crowd, and for as many as the worker answers before an answer counts as slow.
        room = _CROWD + self._answers_in(slow, now) - len(self.running)
        if len(held) < room or place in islice(held, max(room, 0)):
            held.pop(place, None)
            return False
        if not held:
            self._holding_since = now
        held[place] = None
        if now - self._holding_since >= PATIENCE and self._longest_run(now) > slow:
            self.begin(now, PATIENCE / max(self._answers_in(PATIENCE, now), 1))
        return True

    def _slow_seconds(self, now: float) -> float | None:
        """From what time an answer is slow. None unless a request is taking far longer than the page can."""
        if self._has_a_full_core(now):
            quickest = usual = 0.0
        elif self._usual:
            quickest, usual = min(self._usual), sum(self._usual) / len(self._usual)
        else:
            return None  # For all we know, this page always takes that long.
        is_late = self._longest_run(now) >= max(_SLOWER * quickest, _SLOW_SECONDS)
        return max(_SLOWER * usual, _SLOW_SECONDS) if is_late else None

    def _longest_run(self, now: float) -> float:
        return next((now - place.began for place in self.running), 0)

    def _has_a_full_core(self, now: float) -> bool:
        since, used = self._core_checked
        if now - since >= _SLOW_SECONDS:
            self._core_checked = now, process_time()
            is_full = self._core_checked[1] - used >= _FULL_CORE * (now - since)
            self._core_is_full = is_full and not is_working_in_background()  # Building a sitemap is no queue.
        return self._core_is_full

    def _answers_in(self, seconds: float, now: float) -> int:
        return len(self._answer_times) - bisect_left(self._answer_times, now - seconds)

    def started(self, place: Place, now: float) -> None:
        place.began, place.crowd, self.running[place] = now, len(self.running), None
        if len(self._latest_by_thread) > 1000:  # The server makes a thread for each request.
            self._latest_by_thread.clear()
        before, self._latest_by_thread[thread] = self._latest_by_thread.get(thread := get_native_id()), place
        if before and before.ended > now:
            before.rest = math.inf  # The thread serves many at once, as an event loop does, so nobody waits for it.
        elif before and (place.connection is None or place.connection != before.connection):
            place.rest = now - before.ended  # Requests on one connection, such as a test client's, are no queue.

    def ended(self, place: Place, now: float) -> bool:
        """False if the request was not running."""
        self._held.pop(place, None)
        if place not in self.running:
            return False
        del self.running[place]
        place.ended, took, state = now, now - place.began, self._state
        if place.crowd < _CROWD:
            self._usual.append(took)
        if not self.is_on(now):
            self._count_work(place, now)
        elif place.spending:
            self._quick_answers = self._quick_answers + 1 if took < state.seconds_per_answer / 2 else 0
            if self._quick_answers >= _QUICK_ANSWERS:
                state.overload_ends = 0
        self._answer_times.append(now)
        return True

    def _count_work(self, place: Place, now: float) -> None:
        """Sign 1. The time since the last answer is taken to have been as busy as this request's thread was."""
        state, times, took = self._state, self._answer_times, now - place.began
        busy = 1 if place.crowd and self._has_a_full_core(now) else took / (took + place.rest) if took else 0
        state.busy_seconds += min((now - times[-1]) * (busy - _WORTH_OF_REST * (1 - busy)), _MOST_FOR_AN_ANSWER)
        state.busy_answers += 1
        if state.busy_seconds <= 0:
            state.busy_seconds = state.busy_answers = 0
        elif state.busy_seconds >= _BUSY_SECONDS and state.busy_answers >= _BUSY_ANSWERS:
            count = min(_BUSY_ANSWERS // 2, len(times))  # The earlier ones may have met a stall that is over.
            self.begin(now, (now - times[-count]) / count)
