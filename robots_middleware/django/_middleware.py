"""The middleware, which is natively both sync and async."""

import asyncio
from collections.abc import Callable
from typing import Any

from asgiref.sync import iscoroutinefunction, markcoroutinefunction
from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponseBase

from .._engine.engine import TEXT_NAMES, Engine
from .._engine.visits import Meter
from .._plumbing.request import MAX_USER_AGENT, Request, serving
from .._plumbing.waiting import run, run_async
from ..tags._marks import Mark
from ..tags._merge import HEADER
from ..wsgi import _is_sync_worker, _utf8
from . import _responses
from ._project import project_hosts
from ._route_marks import match_marks


class _DjangoRequest(Request):
    native: HttpRequest

    def method(self) -> str:
        return self.native.method or ""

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

    def blocks_worker(self) -> bool:
        return hasattr(self.native, "environ") and _is_sync_worker(self.native.META)

    def on_mark(self, mark: Mark) -> None:
        # Django's page cache stores a response without our tags, and a hit gets back only those of the route.
        match = self.native.resolver_match
        if mark.tags and not (match and mark in match_marks(match, self.method())):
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
        request, engine = _translate(native)
        own, meter = run(engine.before_app(request)) if engine.has_work(request) else (None, None)
        if own:
            return _responses.metered(_responses.convert(own, native), meter)
        token = serving.set((request, engine.site))
        try:
            return _finish(engine, request, self.get_response(native), meter)
        except BaseException:
            if meter:
                meter.end(failed=True)
            raise
        finally:
            serving.reset(token)

    async def _call_async(self, native: HttpRequest) -> HttpResponseBase:
        request, engine = _translate(native)
        request.loop = engine.site.framework.loop = asyncio.get_running_loop()
        own, meter = await run_async(engine.before_app(request)) if engine.has_work(request) else (None, None)
        if own:
            return _responses.metered(_responses.convert(own, native), meter)
        token = serving.set((request, engine.site))
        try:
            return _finish(engine, request, await self.get_response(native), meter)
        except BaseException as error:
            if meter:
                meter.end(failed=not isinstance(error, asyncio.CancelledError))
            raise
        finally:
            serving.reset(token)

    def _tell_drf(self, native: HttpRequest, response: HttpResponseBase) -> HttpResponseBase:
        """On a DRF view's method, cache_page asks DRF's own request whether to store the response."""
        context = getattr(response, "renderer_context", None)
        if context and "request" in context and getattr(native, "_cache_update_cache", None) is False:
            context["request"]._cache_update_cache = False
        return response

    async def _tell_drf_async(self, native: HttpRequest, response: HttpResponseBase) -> HttpResponseBase:
        return self._tell_drf(native, response)


def _translate(native: HttpRequest) -> tuple[Request, Engine]:
    request, get = _DjangoRequest(), native.META.get
    request.native, request.given_mount, request.given_path = native, get("SCRIPT_NAME") or "", native.path_info
    if query := get("QUERY_STRING"):
        request.query = _utf8(query, "surrogateescape") if hasattr(native, "environ") else query
    request.user_agent = get("HTTP_USER_AGENT", "")[:MAX_USER_AGENT]
    hosts = project_hosts()
    return request, hosts.only or hosts.for_request(request)


def _finish(engine: Engine, request: Request, response: HttpResponseBase, meter: Meter | None) -> HttpResponseBase:
    tagged = engine.tag(
        request, [(name, response[name]) for name in TEXT_NAMES if name in response.headers], TEXT_NAMES
    )
    if tagged is not None or meter:
        response = _responses.copy_of(response)
    if tagged is not None:
        _responses.set_tag_lines(response, [value for name, value in tagged if name == HEADER])
    if response.streaming and response.get("Content-Type", "").startswith("text/html"):
        _responses.stream_within(response, (request, engine.site))
    return _responses.metered(response, meter)
