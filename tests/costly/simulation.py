"""Hours of a worker's life in a second: the real guard, on a clock that jumps from one event to the next."""

import heapq
import itertools
import random
from collections import deque
from typing import NamedTuple
from unittest.mock import patch

from robots_middleware._plumbing import clock
from robots_middleware.costly import _overload
from robots_middleware.costly._guard import HELD, Guard
from robots_middleware.costly._overload import Place


class Outcome(NamedTuple):
    arrived: float
    is_served: bool
    # How long the guard held it back, and how long it took in all.
    held: float
    seconds: float


def at_random(per_second, start, end, seed=0):
    generator = random.Random(seed)
    while (start := start + generator.expovariate(per_second)) < end:
        yield start


def simulate(arrivals, page, *, threads=None, database=None, seed=0):
    """`page(generator, now)` gives a query's seconds. `database` is how many it runs at once.

    With no `threads` the worker is an event loop, and with no `database` that scales without end.
    """
    generator, events, order, outcomes = random.Random(seed), [], itertools.count(), []
    now, thread_in_use = 0.0, 0
    idle, before_worker, before_database, queries = deque(range(threads or 0)), deque(), deque(), 0

    def later(seconds, *call):
        heapq.heappush(events, (now + seconds, next(order), *call))

    def arrive(arrived):
        if threads and not idle:
            before_worker.append(arrived)
        else:
            ask(Place(1, next(order)), arrived, now, idle.popleft() if threads else 0)

    def ask(place, arrived, reached_us, thread):
        nonlocal thread_in_use
        thread_in_use = thread
        wait = guard.admit(place, None, "/search")
        if wait == HELD:
            later(0.1, ask, place, arrived, reached_us, thread)
        elif wait:
            finish(Outcome(arrived, False, now - reached_us, 0), thread)
        else:
            before_database.append((place, Outcome(arrived, True, now - reached_us, 0), thread))
            run_queries()

    def run_queries():
        nonlocal queries
        while before_database and queries != database:
            queries += 1
            later(page(generator, now), answer, *before_database.popleft())

    def answer(place, outcome, thread):
        nonlocal queries
        queries -= 1
        guard.release(place)
        finish(outcome, thread)
        run_queries()

    def finish(outcome, thread):
        outcomes.append(outcome._replace(seconds=now - outcome.arrived))
        if threads:
            later(0.001, take_the_next, thread)

    def take_the_next(thread):
        idle.append(thread)
        if before_worker:
            arrive(before_worker.popleft())

    with (
        patch.object(clock, "monotonic", lambda: now),
        patch.object(_overload, "get_native_id", lambda: thread_in_use),
        patch.object(_overload, "process_time", lambda: 0),
    ):
        guard = Guard("simulated")
        for arrived in arrivals:
            later(arrived, arrive, arrived)
        while events:
            now, _, call, *arguments = heapq.heappop(events)
            call(*arguments)
    return outcomes


def takes(seconds):
    return lambda generator, now: seconds


def varies(generator, now):
    return generator.uniform(0.02, 2)


# By name: the arrivals a second that make 60% load, or that the name gives, the page, and the worker.
CALM_DAYS = {
    "A sync worker, a page of 0.2 s": (3, takes(0.2), {"threads": 1}),
    "A sync worker, times that vary at random around 0.2 s": (3, lambda g, now: g.expovariate(5), {"threads": 1}),
    "A sync worker, 0.02 to 2 s": (0.6 / 1.01, varies, {"threads": 1}),
    "8 threads, 0.02 to 2 s": (4.8 / 1.01, varies, {"threads": 8}),
    "8 threads on one lock, 0.2 s": (3, takes(0.2), {"threads": 8, "database": 1}),
    "An event loop on one lock, 0.2 s": (3, takes(0.2), {"database": 1}),
    "An event loop on one lock, 0.02 to 2 s": (0.6 / 1.01, varies, {"database": 1}),
    "An event loop on a pool of 20, 0.02 to 2 s": (12 / 1.01, varies, {"database": 20}),
}
