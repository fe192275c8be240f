"""Reads what a user's callable gives, whether it is sync or async and whether it returns or yields."""

import queue
from collections.abc import AsyncIterable, Awaitable, Callable, Coroutine, Iterable
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

_BATCH = 500


class LoopClosed(Exception):
    """The event loop that an async source was running on has ended."""


class Reader:
    """Feeds sources to a consumer on the calling thread.

    An async source runs on `loop`, the server's, where the app's connection pools live. Without one it runs
    on a private loop.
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
        if not isinstance(result, Awaitable | AsyncIterable):
            consume(_items(result))
        elif self._loop is None:
            self._drain_privately(result, consume)
        else:
            self._drain_from(self._loop, result, consume)

    async def _pump(self, result: Any, deliver: Callable[[Any], Awaitable[None]]) -> None:
        if isinstance(result, Awaitable):
            result = await result
        if not isinstance(result, AsyncIterable):
            await deliver(result)
            return
        batch = []
        async for item in result:
            batch.append(item)
            if len(batch) == _BATCH:
                await deliver(batch)
                batch = []
        await deliver(batch)

    def _drain_privately(self, result: Any, consume: Callable[[Iterable[Any]], None]) -> None:
        import asyncio

        async def deliver(batch: Any) -> None:
            consume(_items(batch))

        asyncio.run(self.around(self._pump(result, deliver)))

    def _drain_from(self, loop: "AbstractEventLoop", result: Any, consume: Callable[[Iterable[Any]], None]) -> None:
        import asyncio

        # One task reads the whole source, as its `async with` blocks expect, and waits after each batch.
        batches: queue.SimpleQueue[tuple[Any, Future[None]] | None] = queue.SimpleQueue()

        async def deliver(batch: Any) -> None:
            taken: Future[None] = Future()
            taken.set_running_or_notify_cancel()
            batches.put((batch, taken))
            await asyncio.wrap_future(taken)

        pump = self._pump(result, deliver)
        reading = self.around(pump)
        try:
            task = asyncio.run_coroutine_threadsafe(reading, loop)
        except RuntimeError:
            _discard(reading, pump, result)
            raise LoopClosed from None
        task.add_done_callback(lambda _: batches.put(None))
        try:
            while handed := _next_batch(batches, loop):
                handed[1].set_result(None)
                consume(_items(handed[0]))
            if task.cancelled():
                raise LoopClosed
            task.result()
        finally:
            if not loop.is_closed():
                task.cancel()


def _next_batch(batches: "queue.SimpleQueue[Any]", loop: "AbstractEventLoop") -> Any:
    while True:
        try:
            return batches.get(timeout=0.5)
        except queue.Empty:
            if loop.is_closed():
                raise LoopClosed from None


def _discard(*never_started: object) -> None:
    for coroutine in never_started:
        if isinstance(coroutine, Coroutine):
            coroutine.close()


def _items(result: Any) -> Iterable[Any]:
    if result is None:
        raise TypeError("the callable returned None; it must return or yield its items")
    return result if isinstance(result, Iterable) and not isinstance(result, str | bytes) else (result,)
