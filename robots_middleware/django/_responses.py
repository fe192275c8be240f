"""Makes and changes Django's responses."""

import asyncio
import copy
import weakref
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property, partial
from typing import Any, TypeVar

from django.http import HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse

from .._engine.visits import Meter, size_in
from .._plumbing.request import Request, serving
from .._plumbing.responses import Response
from ..tags._merge import HEADER

AnyResponse = TypeVar("AnyResponse", bound=HttpResponseBase)


class _LargeFile(StreamingHttpResponse):
    """A test may read it as it reads a small one."""

    @cached_property
    def content(self) -> bytes:  # type: ignore[override]
        return self.getvalue()

    @property
    def text(self) -> str:  # type: ignore[override]
        return self.content.decode()


def convert(own: Response, request: HttpRequest) -> HttpResponseBase:
    async def one_by_one(chunks: Iterator[bytes]) -> AsyncIterator[bytes]:
        for chunk in chunks:
            yield chunk
            await asyncio.sleep(0)

    headers = {name: value for name, value in own.headers if name != HEADER}
    response: HttpResponseBase
    if isinstance(own.body, bytes):
        response = HttpResponse(own.body, status=own.status, headers=headers)
    else:
        # Given the other kind of iterator, Django's handler would read all of it first.
        chunks = own.body if hasattr(request, "environ") else one_by_one(own.body)
        response = _LargeFile(chunks, status=own.status, headers=headers)
    set_tag_lines(response, [value for name, value in own.headers if name == HEADER])
    if own.status == 304:
        del response["Content-Type"]
    # A refusal is in our log already, and Django would mail the admins about each 503.
    response._has_been_logged = True  # type: ignore[union-attr]
    return response


def copy_of(response: AnyResponse) -> AnyResponse:
    """A view may return one response for every request, so that must not be changed. A stream is read only once."""
    if response.streaming:
        return response
    # Not copy.copy, which would strip a TemplateResponse of what tests look at.
    new = object.__new__(type(response))
    vars(new).update(vars(response))
    new.headers = copy.copy(response.headers)
    new.headers._store = dict(response.headers._store)
    return new


def set_tag_lines(response: HttpResponseBase, lines: list[str]) -> None:
    del response[HEADER]
    if lines:
        response[HEADER] = ", ".join(lines)
    if len(lines) > 1:
        # A response holds one value for each header, but the server is given whatever items() returns.
        response.items = partial(_with_lines, response.headers, lines)  # type: ignore[method-assign]


def _with_lines(headers: Any, lines: list[str]) -> list[tuple[str, str]]:
    joined = (HEADER, ", ".join(lines))
    return [(name, line) for name, value in headers.items() for line in (lines if (name, value) == joined else [value])]


def stream_within(response: Any, current: tuple[Request, Any]) -> None:
    """A streamed template is rendered after the request has left the middleware, and may ask for its tags."""

    @contextmanager
    def as_current() -> Iterator[None]:
        token = serving.set(current)
        try:
            yield
        finally:
            serving.reset(token)

    if not getattr(response, "file_to_stream", None):
        _follow(response, as_current, lambda chunk: None)


def metered(typed: AnyResponse, meter: Meter | None) -> AnyResponse:
    response: Any = typed
    if meter is None:
        return typed

    @contextmanager
    def noting_failure() -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            meter.end(failed=isinstance(error, Exception))
            raise

    meter.status = response.status_code
    if not response.streaming:
        meter.bytes = len(response.content)
    elif getattr(response, "file_to_stream", None):
        # The server may send the file by itself.
        meter.bytes = size_in(response.get("Content-Length"))
    else:
        meter.bytes = 0
        _follow(response, noting_failure, lambda chunk: meter.count(len(chunk)))
    # Django runs these when it closes the response, however that has ended.
    response._resource_closers = [*response._resource_closers, meter.end]
    # Under ASGI it does not close a response whose client has left.
    weakref.finalize(response, meter.end)
    return typed


def _follow(response: Any, around: Callable[[], AbstractContextManager[None]], see: Callable[[bytes], None]) -> None:
    """Make each chunk of the stream inside `around`, and show it to `see`."""
    chunks = response.streaming_content

    def sync_chunks() -> Iterator[bytes]:
        while True:
            with around():
                chunk = next(chunks, None)
            if chunk is None:
                return
            see(chunk)
            yield chunk

    async def async_chunks() -> AsyncIterator[bytes]:
        while True:
            with around():
                chunk = await anext(chunks, None)
            if chunk is None:
                return
            see(chunk)
            yield chunk

    response.streaming_content = async_chunks() if response.is_async else sync_chunks()
