"""Reads what a user's callable gives, whether it is sync or async and whether it returns or yields."""

import _thread
import sys
import threading
import time

# The class that `queue` offers too, until gevent replaces it there with one that cannot cross threads.
from _queue import Empty, SimpleQueue
from collections.abc import AsyncIterable, Awaitable, Callable, Coroutine, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from . import clock
from .waiting import PerProcess, under_gevent

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

_BATCH = 500
# Under gevent, the longest that a source keeps the worker to itself.
_TURN = 0.005


class LoopClosed(Exception):
    """The event loop that an async source was running on has ended."""


class _OwnLoop(PerProcess):
    """The event loop for async sources under WSGI. It is one for good, since connection pools are tied to a loop."""

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._loop: AbstractEventLoop | None = None

    def get(self) -> "AbstractEventLoop":
        import asyncio

        made: SimpleQueue[AbstractEventLoop] = SimpleQueue()

        def run() -> None:
            loop = asyncio.new_event_loop()
            made.put(loop)
            loop.run_forever()

        with self._lock:
            if self._loop is None:
                # A real thread, even under gevent: Django refuses queries on a thread where a loop is running.
                patched = sys.modules["gevent.monkey"] if under_gevent() else None
                (patched.get_original("_thread", "start_new_thread") if patched else _thread.start_new_thread)(run, ())
                self._loop = made.get()
            return self._loop


own_loop = _OwnLoop()


class Reader:
    """Feeds sources to a consumer on the calling thread.

    An async source runs on `loop`, the server's, where the app's connection pools live.
    """

    def __init__(self, loop: "AbstractEventLoop | None" = None) -> None:
        self._loop = loop

    def adapt(self, source: Any) -> Any:
        """For a framework: turn a source, or what it returned, into something to iterate over."""
        return source

    async def around(self, reading: Awaitable[None]) -> None:
        """For a framework: set up and clean up around an async source."""
        await reading

    def drain(self, source: Any, consume: Callable[[Iterable[Any]], None]) -> None:
        source = self.adapt(source)
        result = self.adapt(source()) if callable(source) else source
        if isinstance(result, Awaitable | AsyncIterable):
            self._drain_async(self._loop or own_loop.get(), result, consume)
        else:
            consume(_items(result))

    def _drain_async(self, loop: "AbstractEventLoop", result: Any, consume: Callable[[Iterable[Any]], None]) -> None:
        import asyncio

        # One task reads the whole source, as its `async with` blocks expect, and waits after each batch.
        handed: SimpleQueue[Any] = SimpleQueue()
        taken = asyncio.Semaphore(0)
        tasks: list[asyncio.Task[None]] = []

        async def deliver(batch: Any) -> None:
            handed.put([batch])
            await taken.acquire()

        def begin() -> None:
            tasks.append(loop.create_task(self.around(_pump(result, deliver))))
            tasks[0].add_done_callback(handed.put)

        def on_loop(callback: Callable[[], object]) -> bool:
            try:
                loop.call_soon_threadsafe(callback)
            except RuntimeError:
                return False
            return True

        try:
            on_loop(begin)
            while isinstance(next_ := _next_from(handed, loop), list):
                on_loop(taken.release)
                consume(_items(next_[0]))
            if next_.cancelled():
                raise LoopClosed
            next_.result()
        finally:
            if not on_loop(lambda: tasks[0].cancel()) and not tasks and isinstance(result, Coroutine):
                result.close()


async def _pump(result: Any, deliver: Callable[[Any], Awaitable[None]]) -> None:
    if isinstance(result, Awaitable):
        result = await result
    if not isinstance(result, AsyncIterable):
        await deliver(result)
        return
    batch, due = [], clock.monotonic() + 1
    async for item in result:
        batch.append(item)
        # A slow source hands over what it has, so that it is not taken for one that hangs.
        if len(batch) == _BATCH or clock.monotonic() > due:
            await deliver(batch)
            batch, due = [], clock.monotonic() + 1
    await deliver(batch)


def _next_from(handed: "SimpleQueue[Any]", loop: "AbstractEventLoop") -> Any:
    while True:
        try:
            # Blocking would stop every greenlet.
            return handed.get(timeout=0 if under_gevent() else 0.5)
        except Empty:
            if loop.is_closed():
                raise LoopClosed from None
            time.sleep(0.001)


def _items(result: Any) -> Iterable[Any]:
    if result is None:
        raise TypeError("the callable returned None; it must return or yield its items")
    items = result if isinstance(result, Iterable) and not isinstance(result, str | bytes) else (result,)
    return taking_turns(items)


def taking_turns(items: Iterable[Any]) -> Iterable[Any]:
    """Under gevent nothing interrupts a long loop, so it has to let the pages in by itself."""

    def with_pauses() -> Iterator[Any]:
        due = clock.monotonic() + _TURN
        for item in items:
            yield item
            if clock.monotonic() > due:
                time.sleep(0.001)
                due = clock.monotonic() + _TURN

    return with_pauses() if under_gevent() else items
