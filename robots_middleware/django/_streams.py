"""Follows a streamed response, whose generator runs only after it has left the middleware.

The generator may ask for its tags, so each piece is made with its request as the current one. Its first line may be
add_tags, so the first piece is made before the headers.
"""

from collections import deque
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from typing import Any

from asgiref.sync import sync_to_async

from .._plumbing.request import Request, serving


def start_stream(response: Any, request: Request) -> None:
    if stream := _Stream.of(response, request):
        if not response.is_async:
            stream.read_ahead()
        response.streaming_content = stream.async_chunks() if response.is_async else stream.chunks()


async def start_stream_async(response: Any, request: Request) -> None:
    if stream := _Stream.of(response, request):
        await (stream.read_ahead_async() if response.is_async else sync_to_async(stream.read_ahead)())
        response.streaming_content = stream.async_chunks() if response.is_async else stream.chunks()


class _Stream:
    def __init__(self, response: Any, request: Request) -> None:
        self._source, self._request = response.streaming_content, request
        # The client of server-sent events waits for the headers. GZipMiddleware's first piece is not yet the view's.
        is_events = response.get("Content-Type", "").startswith("text/event-stream")
        self._pieces_ahead = 0 if request.is_ours or is_events else 1 + response.has_header("Content-Encoding")
        # None stands for the end. An error is kept too, and raised when the server comes to it.
        self._ready: deque[bytes | Exception | None] = deque()

    @classmethod
    def of(cls, response: Any, request: Request) -> "_Stream | None":
        return None if getattr(response, "file_to_stream", None) else cls(response, request)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        token = serving.set(self._request)
        try:
            yield
        except Exception as error:
            self._ready.append(error)
        finally:
            serving.reset(token)

    def read_ahead(self, pieces: int | None = None) -> None:
        with self._reading():
            for _ in range(pieces or self._pieces_ahead):
                self._ready.append(next(self._source, None))

    async def read_ahead_async(self, pieces: int | None = None) -> None:
        with self._reading():
            for _ in range(pieces or self._pieces_ahead):
                self._ready.append(await anext(self._source, None))

    def _take(self) -> bytes | None:
        piece, end = self._ready.popleft(), self._request.end
        if isinstance(piece, Exception):
            if end:
                end.reach(failed=True)
            raise piece
        if end and piece:
            end.count(len(piece))
        return piece

    def chunks(self) -> Iterator[bytes]:
        while True:
            if not self._ready:
                self.read_ahead(1)
            if (piece := self._take()) is None:
                return
            yield piece

    async def async_chunks(self) -> AsyncIterator[bytes]:
        try:
            while True:
                if not self._ready:
                    await self.read_ahead_async(1)
                if (piece := self._take()) is None:
                    return
                yield piece
        finally:
            # Django does not close a response whose client has left.
            if self._request.end:
                self._request.end.reach()
