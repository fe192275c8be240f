"""Makes and changes Django's responses."""

import asyncio
import copy
import weakref
from collections.abc import AsyncIterator, Iterator
from functools import partial
from typing import Any

from django.http import HttpResponse, HttpResponseBase, StreamingHttpResponse

from .._plumbing.request import Request
from .._plumbing.response_end import ResponseEnd, size_in
from .._plumbing.responses import Response
from ..tags._merge import HEADER


def convert(own: Response, request: Request) -> HttpResponseBase:
    async def one_by_one(chunks: Iterator[bytes]) -> AsyncIterator[bytes]:
        for chunk in chunks:
            yield chunk
            await asyncio.sleep(0)

    request.is_ours = True
    response: HttpResponseBase
    headers = {name: value for name, value in own.headers if name != "Set-Cookie"}
    if isinstance(own.body, bytes):
        response = HttpResponse(own.body, status=own.status, headers=headers)
    else:
        # Given the other kind of iterator, Django's handler would read all of it first.
        chunks = own.body if hasattr(request.native, "environ") else one_by_one(own.body)
        response = StreamingHttpResponse(chunks, status=own.status, headers=headers)
    for name, value in own.headers:
        if name == "Set-Cookie":
            response.cookies.load(value)
    if own.status == 304:
        del response["Content-Type"]
    # A refusal is in our log already, and Django would mail the admins about each 503.
    response._has_been_logged = True  # type: ignore[union-attr]
    return response


def headers_for_tagging(response: HttpResponseBase) -> list[tuple[str, str]]:
    store = response.headers._store
    headers = [store["content-type"]] if "content-type" in store else []
    if "x-accel-redirect" in store:
        headers.append(store["x-accel-redirect"])
    if "x-robots-tag" in store:
        # We may have given it several lines ourselves.
        headers += [header for header in response.items() if header[0].lower() == "x-robots-tag"]
    return headers


def with_tags(response: Any, headers: list[tuple[str, str]] | None) -> HttpResponseBase:
    """`headers` are as `Engine.tag` gives them."""
    # A view may return one response for every request, so that must not be changed. A stream is read only once.
    if not response.streaming:
        response = _copy(response)
        response.headers = _copy(response.headers)
        response.headers._store = dict(response.headers._store)
    if headers is not None:
        lines = [value for name, value in headers if name == HEADER]
        del response[HEADER]
        for name, value in headers:
            if name == "Cache-Control":
                response[name] = value
            elif name == "Set-Cookie":
                response.cookies = copy.copy(response.cookies)
                response.cookies.load(value)
        if lines:
            response[HEADER] = ", ".join(lines)
        if len(lines) > 1:
            # A response holds one value for each header, but the server is given whatever items() returns.
            response.items = partial(_with_lines, response.headers, lines)
        else:
            vars(response).pop("items", None)
    return response  # type: ignore[no-any-return]


def _copy(original: Any) -> Any:
    """Not copy.copy, which is slow, and would strip a TemplateResponse of what tests look at."""
    new = object.__new__(type(original))
    vars(new).update(vars(original))
    return new


def _with_lines(headers: Any, lines: list[str]) -> list[tuple[str, str]]:
    joined = (HEADER, ", ".join(lines))
    return [(name, line) for name, value in headers.items() for line in (lines if (name, value) == joined else [value])]


def follow_to_the_end(response: Any, end: ResponseEnd) -> None:
    end.status = response.status_code
    if not response.streaming:
        end.bytes = len(response.content)
    elif getattr(response, "file_to_stream", None):
        # The server may send the file by itself.
        end.bytes = size_in(response.get("Content-Length"))
    else:
        end.bytes = 0
    # Django runs these when it closes the response, however that has ended.
    response._resource_closers = [*response._resource_closers, end.reach]
    # Under ASGI it does not close a response whose client has left.
    weakref.finalize(response, end.reach)
