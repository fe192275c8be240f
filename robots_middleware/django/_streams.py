"""Follows a streamed response, whose generator runs only after it has left the middleware.

The generator may ask for its tags, so each piece is made with its request as the current one. Its first line may be
add_tags, so the first piece is made before the headers.
"""

from collections.abc import AsyncIterator, Iterator
from typing import Any

from asgiref.sync import sync_to_async

from .._plumbing.request import Request, serving

_UNREAD: Any = object()


def start_stream(response: Any, request: Request) -> None:
    if stream := _Stream.of(response, request):
        if stream.may_read_ahead and not response.is_async:
            stream.first = stream.read()
        response.streaming_content = stream.async_chunks() if response.is_async else stream.chunks()


async def start_stream_async(response: Any, request: Request) -> None:
    if stream := _Stream.of(response, request):
        if stream.may_read_ahead:
            stream.first = await (stream.read_async() if response.is_async else sync_to_async(stream.read)())
        response.streaming_content = stream.async_chunks() if response.is_async else stream.chunks()


class _Stream:
    def __init__(self, response: Any, request: Request) -> None:
        self._source, self._request = response.streaming_content, request
        # The client of server-sent events waits for the headers.
        self.may_read_ahead = not (request.is_ours or response.get("Content-Type", "").startswith("text/event-stream"))
        self.first: bytes | None = _UNREAD

    @classmethod
    def of(cls, response: Any, request: Request) -> "_Stream | None":
        return None if getattr(response, "file_to_stream", None) else cls(response, request)

    def read(self) -> bytes | None:
        token = serving.set(self._request)
        try:
            return next(self._source, None)
        except BaseException as error:
            self._fail(error)
            raise
        finally:
            serving.reset(token)

    async def read_async(self) -> bytes | None:
        token = serving.set(self._request)
        try:
            return await anext(self._source, None)
        except BaseException as error:
            self._fail(error)
            raise
        finally:
            serving.reset(token)

    def _fail(self, error: BaseException) -> None:
        if self._request.end:
            self._request.end.reach(failed=isinstance(error, Exception))

    def _counted(self, chunk: bytes) -> bytes:
        if self._request.end:
            self._request.end.count(len(chunk))
        return chunk

    def chunks(self) -> Iterator[bytes]:
        chunk = self.read() if self.first is _UNREAD else self.first
        while chunk is not None:
            yield self._counted(chunk)
            chunk = self.read()

    async def async_chunks(self) -> AsyncIterator[bytes]:
        chunk = await self.read_async() if self.first is _UNREAD else self.first
        while chunk is not None:
            yield self._counted(chunk)
            chunk = await self.read_async()
