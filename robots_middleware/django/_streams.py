"""Follows a streamed response, whose generator runs only after it has left the middleware.

Each piece is made with its request as the current one, so that robots_meta works and add_tags fails loudly.
"""

from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from typing import Any

from .._plumbing.request import Request, serving


def follow_stream(response: Any, request: Request) -> None:
    if not getattr(response, "file_to_stream", None):
        response.streaming_content = (_async_chunks if response.is_async else _chunks)(
            response.streaming_content, request
        )


@contextmanager
def _reading(request: Request) -> Iterator[None]:
    token = serving.set(request)
    try:
        yield
    except Exception:
        if request.end:
            request.end.reach(failed=True)
        raise
    finally:
        serving.reset(token)


def _counted(piece: bytes, request: Request) -> bytes:
    if request.end:
        request.end.count(len(piece))
    return piece


def _chunks(source: Iterator[bytes], request: Request) -> Iterator[bytes]:
    while True:
        with _reading(request):
            if (piece := next(source, None)) is None:
                return
        yield _counted(piece, request)


async def _async_chunks(source: AsyncIterator[bytes], request: Request) -> AsyncIterator[bytes]:
    try:
        while True:
            with _reading(request):
                if (piece := await anext(source, None)) is None:
                    return
            yield _counted(piece, request)
    finally:
        # Django does not close a response whose client has left.
        if request.end:
            request.end.reach()
