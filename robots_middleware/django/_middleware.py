"""The middleware, which is natively both sync and async."""

import asyncio
from collections.abc import Callable, Hashable
from typing import Any

from asgiref.sync import iscoroutinefunction, markcoroutinefunction, sync_to_async
from django.conf import settings
from django.core.exceptions import DisallowedHost
from django.core.handlers.base import BaseHandler
from django.http import HttpRequest, HttpResponseBase

from .._engine.engine import TEXT_NAMES, Engine, Outcome
from .._plumbing.environ import (
    connection_in,
    connection_in_scope,
    from_wsgi_text,
    is_sync_worker,
    raw_path_in,
    replace_header_in,
    replace_header_in_scope,
    replace_query_in,
)
from .._plumbing.request import SEEN_KEY, Request, serving
from .._plumbing.responses import Response
from .._plumbing.waiting import run, run_async
from .._plumbing.wrapping import calling_object
from . import _responses
from ._handlers import tag_outer_responses
from ._project import project_hosts
from ._robots_txt import add_to_robots_txt
from ._streams import follow_stream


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

    def raw_path(self) -> str:
        sent = getattr(self.native, "scope", {}).get("raw_path")
        return sent.decode("utf-8", "surrogateescape").partition("?")[0] if sent else raw_path_in(self.native.META)

    def replace_query(self, query: str) -> None:
        self.query = query
        if scope := getattr(self.native, "scope", None):
            self.native.META["QUERY_STRING"], scope["query_string"] = query, query.encode("utf-8", "surrogateescape")
        else:
            replace_query_in(self.native.META, query)
        vars(self.native).pop("GET", None)

    def replace_header(self, name: str, value: str) -> None:
        replace_header_in(self.native.META, name, value)
        if scope := getattr(self.native, "scope", None):
            replace_header_in_scope(scope, name, value)
        vars(self.native).pop("headers", None)

    def connection(self) -> Hashable:
        scope = getattr(self.native, "scope", None)
        return connection_in_scope(scope) if scope else connection_in(self.native.META)

    def server_address(self) -> tuple[str, str]:
        return self.native.META.get("SERVER_NAME", ""), self.native.META.get("SERVER_PORT", "")

    def is_http_1_0(self) -> bool:
        version = getattr(self.native, "scope", {}).get("http_version") or self.native.META.get("SERVER_PROTOCOL")
        return version in ("1.0", "HTTP/1.0")

    def blocks_worker(self) -> bool:
        return hasattr(self.native, "environ") and is_sync_worker(self.native.META)


class RobotsMiddleware:
    """Put it at the top of MIDDLEWARE."""

    sync_capable = async_capable = True

    def __init__(self, get_response: Callable[[HttpRequest], Any]) -> None:
        self.get_response = get_response
        self._is_async = iscoroutinefunction(get_response)
        if self._is_async:
            markcoroutinefunction(self)
        self.process_template_response = self._before_rendering_async if self._is_async else self._before_rendering
        # A mistaken ROBOTS_POLICY stops the server from starting.
        if editor := project_hosts().framework.editor:
            editor.start()
        is_outermost = settings.MIDDLEWARE[:1] == ["robots_middleware.django.RobotsMiddleware"]
        if not is_outermost and (handler := calling_object(lambda caller: isinstance(caller, BaseHandler))):
            tag_outer_responses(handler, _translate)

    def __call__(self, native: HttpRequest) -> Any:
        if self._is_async:
            return self._call_async(native)
        request, hosts = _translate(native), project_hosts()
        engine = hosts.only or hosts.at_hand(host := request.host()) or run(hosts.for_request(request, host))
        own = _begin(request, engine)
        if own is not None and not isinstance(own, Response):
            own = run(own)
        token = serving.set(request)
        try:
            response = self.get_response(native) if own is None else _responses.convert(own, request)
            if request.apps_robots_txt:
                response = add_to_robots_txt(response, request)
            return _finish(engine, request, response)
        except BaseException:
            request.response_started()
            if request.end:
                request.end.reach(failed=True)
            raise
        finally:
            serving.reset(token)

    async def _call_async(self, native: HttpRequest) -> HttpResponseBase:
        request, hosts = _translate(native), project_hosts()
        request.loop = hosts.framework.loop = asyncio.get_running_loop()
        engine = (
            hosts.only or hosts.at_hand(host := request.host()) or await run_async(hosts.for_request(request, host))
        )
        token = None
        try:
            own = _begin(request, engine)
            if own is not None and not isinstance(own, Response):
                own = await run_async(own)
            token = serving.set(request)
            response = await self.get_response(native) if own is None else _responses.convert(own, request)
            if request.apps_robots_txt:
                response = await sync_to_async(add_to_robots_txt)(response, request)
            return _finish(engine, request, response)
        except BaseException as error:
            if request.on_start:
                # If its client has left, a sync view runs on. This waits its turn on that view's thread.
                await sync_to_async(request.response_started)()
            if request.end:
                request.end.reach(failed=not isinstance(error, asyncio.CancelledError))
            raise
        finally:
            if token:
                serving.reset(token)

    def _before_rendering(self, native: HttpRequest, response: HttpResponseBase) -> HttpResponseBase:
        if (request := serving.get()) and request.matched is native:
            request.answer = response  # The template, which is rendered next, may ask for its tags.
        # On a DRF view's method, cache_page asks DRF's own request whether to store the response.
        context = getattr(response, "renderer_context", None)
        if context and "request" in context and getattr(native, "_cache_update_cache", None) is False:
            context["request"]._cache_update_cache = False
        return response

    async def _before_rendering_async(self, native: HttpRequest, response: HttpResponseBase) -> HttpResponseBase:
        return self._before_rendering(native, response)


def _translate(native: HttpRequest) -> Request:
    get = native.META.get
    if (query := get("QUERY_STRING") or "") and hasattr(native, "environ"):
        query = from_wsgi_text(query, "surrogateescape")
    request = _DjangoRequest(native, get("SCRIPT_NAME") or "", native.path_info, query, get("HTTP_USER_AGENT", ""))
    request.matched = native
    return request


def _begin(request: Request, engine: Engine) -> Outcome:
    request.site = engine.site
    if tell_outer_layer := request.native.META.setdefault(SEEN_KEY, None):
        tell_outer_layer(engine)
    return editor.decide(engine, request) if (editor := engine.site.framework.editor) else engine.decide(request)


def _finish(engine: Engine, request: Request, response: HttpResponseBase) -> HttpResponseBase:
    request.answer = request.answer or response
    request.response_started()
    if response.streaming:
        follow_stream(response, request)
    tagged = engine.tag(request, response.status_code, _responses.headers_for_tagging(response), TEXT_NAMES)
    request.is_too_late_for_tags, request.answer = True, None
    if tagged is not None or request.end:
        response = _responses.with_tags(response, tagged)
    if request.end:
        _responses.follow_to_the_end(response, request.end)
    return response
