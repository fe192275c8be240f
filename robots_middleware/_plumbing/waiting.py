"""Logic that may have to wait, written once for sync and async servers.

Such logic is a generator. It yields a `Wait`, or a function that blocks for a short time and whose result it
is sent. `run` and `run_async` are the only two places that know how to carry those out.
"""

import functools
import os
import sys
import threading
from collections.abc import Callable, Generator
from concurrent import futures
from contextlib import closing
from typing import Any, NamedTuple, TypeAlias, TypeVar
from weakref import WeakSet

T = TypeVar("T")


class Wait(NamedTuple):
    """Go on when the future is done or the time is up."""

    future: "futures.Future[Any]"
    seconds: float


Steps: TypeAlias = Generator[Wait | Callable[[], Any], Any, T]


def run(steps: Steps[T]) -> T:
    result = None
    while True:
        try:
            step = steps.send(result)
        except StopIteration as finished:
            return finished.value  # type: ignore[no-any-return]
        result = futures.wait([step.future], max(step.seconds, 0)) if isinstance(step, Wait) else step()


async def run_async(steps: Steps[T]) -> T:
    import asyncio

    result: object = None
    with closing(steps):  # A server may cancel the request of a client that has left.
        while True:
            try:
                step = steps.send(result)
            except StopIteration as finished:
                return finished.value  # type: ignore[no-any-return]
            if not isinstance(step, Wait):
                result = await asyncio.wrap_future(submit(step))
            elif step.seconds > 0:
                # Waiting holds no thread, so a crowd at a cold sitemap cannot starve other requests.
                result = await asyncio.wait([asyncio.wrap_future(step.future)], timeout=step.seconds)


@functools.cache
def _pool() -> "futures.ThreadPoolExecutor":
    return futures.ThreadPoolExecutor(8, thread_name_prefix="robots_middleware")


def submit(work: Callable[[], T]) -> "futures.Future[T]":
    """Run short work on one of a few shared threads."""
    return _pool().submit(work)


def start(work: Callable[[], T]) -> "futures.Future[T]":
    """Run the work on a thread of its own that never delays the process's exit."""
    outcome: futures.Future[T] = futures.Future()
    outcome.set_running_or_notify_cancel()

    def finish() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=finish, name="robots_middleware", daemon=True).start()
    return outcome


def is_working_in_background() -> bool:
    return any(thread.name == "robots_middleware" for thread in threading.enumerate())


def under_gevent() -> bool:
    """Whether our threads are really greenlets, which take turns only where they wait."""
    monkey = sys.modules.get("gevent.monkey")
    return bool(monkey and monkey.is_module_patched("threading"))


class PerProcess:
    """Holds locks or work in progress. A forked child has none of its parent's threads, so it starts anew."""

    def __init__(self) -> None:
        self._reset()
        _per_process.add(self)

    def _reset(self) -> None:
        raise NotImplementedError


_per_process: WeakSet[PerProcess] = WeakSet()


def _after_fork() -> None:
    _pool.cache_clear()
    for holder in list(_per_process):
        holder._reset()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def is_on_a_loop() -> bool:
    """A WSGI worker is spared the import of asyncio."""
    asyncio = sys.modules.get("asyncio")
    return bool(asyncio and asyncio._get_running_loop())
