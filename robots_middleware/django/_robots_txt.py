"""Reads the start of the project's answer to robots.txt, until it is known whether another takes its place."""

from collections.abc import AsyncIterator, Callable
from itertools import chain
from typing import Any

from asgiref.sync import async_to_sync
from django.http import HttpResponseBase

from .._plumbing.request import Request
from .._plumbing.waiting import run
from ._responses import convert


def add_to_robots_txt(response: Any, request: Request) -> HttpResponseBase:
    file, head = request.apps_robots_txt, (response.status_code, list(response.items()))
    if not response.streaming:
        body = response.content
    else:
        read = async_to_sync(_read_ahead_async) if response.is_async else _read_ahead
        body = read(response, lambda size: file.has_enough(*head, size))
    if (own := run(file.replacement(*head, body))) is None:
        return response  # type: ignore[no-any-return]
    ours: Any = convert(own, request)
    # Closing the project's response would tell Django that the request is over.
    ours._resource_closers += response._resource_closers
    return ours  # type: ignore[no-any-return]


def _read_ahead(response: Any, has_enough: Callable[[int], bool]) -> bytes:
    rest, kept = response.streaming_content, bytearray()
    while not has_enough(len(kept)) and (chunk := next(rest, None)) is not None:
        kept += chunk
    response.streaming_content = chain([bytes(kept)], rest)
    return bytes(kept)


async def _read_ahead_async(response: Any, has_enough: Callable[[int], bool]) -> bytes:
    rest, kept = response.streaming_content, bytearray()
    while not has_enough(len(kept)) and (chunk := await anext(rest, None)) is not None:
        kept += chunk

    async def resumed() -> AsyncIterator[bytes]:
        yield bytes(kept)
        async for chunk in rest:
            yield chunk

    response.streaming_content = resumed()
    return bytes(kept)
