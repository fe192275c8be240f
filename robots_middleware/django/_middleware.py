"""The middleware, which is natively both sync and async."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any

from asgiref.sync import iscoroutinefunction, markcoroutinefunction
from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse, HttpResponseBase

from .._base.http import Request, Response, current_request
from .._base.steps import Steps, run, run_async
from ..policy import site_for
from ..tags._marks import Mark
from ..tags._merge import HEADER
from ..wsgi import _HEADER_NAMES, _utf8
from ._project import project_hosts


class _DjangoRequest(Request):
    native: HttpRequest

    def header(self, name: str) -> str:
        return str(self.native.META.get("HTTP_" + name.upper().replace("-", "_"), ""))

    def scheme(self) -> str:
        return self.native.scheme or "http"

    def host(self) -> str:
        try:
            return self.native.get_host()
        except DisallowedHost:
            return ""

    def client_address(self) -> str:
        return str(self.native.META.get("REMOTE_ADDR", ""))

    def on_mark(self, mark: Mark) -> None:
        # Django's page cache stores a response without our tags, and a hit gets back only those of the route.
        if mark.tags and mark not in self.site.framework.marks_for(self):
            self.native._cache_update_cache = False  # type: ignore[attr-defined]


class RobotsMiddleware:
    """Put it at the top of MIDDLEWARE."""

    sync_capable = async_capable = True

    def __init__(self, get_response: Callable[[HttpRequest], Any]) -> None:
        self.get_response = get_response
        self._is_async = iscoroutinefunction(get_response)
        if self._is_async:
            markcoroutinefunction(self)
        self.process_template_response = self._tell_drf_async if self._is_async else self._tell_drf
        project_hosts()  # A mistaken ROBOTS_POLICY stops the server from starting.

    def __call__(self, native: HttpRequest) -> Any:
        if self._is_async:
            return self._call_async(native)
        request, steps = _screen(native)
        if steps and (answer := run(steps)):
            return _convert(answer)
        token = current_request.set(request)
        try:
            return _tag(request, self.get_response(native))
        finally:
            current_request.reset(token)

    async def _call_async(self, native: HttpRequest) -> HttpResponseBase:
        request, steps = _screen(native)
        request.loop = asyncio.get_running_loop()
        if steps and (answer := await run_async(steps)):
            return _convert(answer)
        token = current_request.set(request)
        try:
            return _tag(request, await self.get_response(native))
        finally:
            current_request.reset(token)

    def _tell_drf(self, native: HttpRequest, response: HttpResponseBase) -> HttpResponseBase:
        """On a DRF view's method, cache_page asks DRF's own request whether to store the response."""
        context = getattr(response, "renderer_context", None)
        if context and "request" in context and getattr(native, "_cache_update_cache", None) is False:
            context["request"]._cache_update_cache = False
        return response

    async def _tell_drf_async(self, native: HttpRequest, response: HttpResponseBase) -> HttpResponseBase:
        return self._tell_drf(native, response)


def _screen(native: HttpRequest) -> tuple[Request, Steps[Response | None] | None]:
    get = native.META.get
    query = get("QUERY_STRING", "")
    if hasattr(native, "environ"):
        query = _utf8(query, "surrogateescape")
    mount, user_agent = get("SCRIPT_NAME") or "", get("HTTP_USER_AGENT", "")
    request = _DjangoRequest(native, native.method or "", mount, native.path_info, query, user_agent)
    hosts = project_hosts()
    return request, (hosts.only or site_for(hosts, request)).screen(request)


def _convert(answer: Response) -> HttpResponse:
    response = HttpResponse(answer.body, status=answer.status, headers=dict(answer.headers))
    if answer.status == 304:
        del response["Content-Type"]
    # A refusal is in our log already, and Django would mail the admins about each 503.
    response._has_been_logged = True  # type: ignore[attr-defined]
    return response


def _tag(request: Request, response: HttpResponseBase) -> HttpResponseBase:
    own = [(name, response[name]) for name in _HEADER_NAMES if name in response.headers]
    tagged = request.site.tag(request, own, _HEADER_NAMES)
    if tagged is None:
        return response
    lines = [value for name, value in tagged if name == HEADER]
    del response[HEADER]
    if lines:
        response[HEADER] = ", ".join(lines)
    if len(lines) > 1:
        # A response holds one value for each header, but the server is given whatever items() returns.
        response.items = partial(_with_lines, response.headers, lines)  # type: ignore[method-assign]
    return response


def _with_lines(headers: Any, lines: list[str]) -> list[tuple[str, str]]:
    joined = (HEADER, ", ".join(lines))
    return [(name, line) for name, value in headers.items() for line in (lines if (name, value) == joined else [value])]
