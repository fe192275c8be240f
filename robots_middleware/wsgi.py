"""The adapter for any WSGI app."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from ._base.http import Request, current_request
from ._base.steps import run
from ._site.routes import Framework
from .policy import Policies, attach, site_for

if TYPE_CHECKING:
    from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

__all__ = ["RobotsMiddleware"]

_HEADER_NAMES = ("content-type", "x-robots-tag")


class _Request(Request):
    def header(self, name: str) -> str:
        return str(self.native.get("HTTP_" + name.upper().replace("-", "_"), ""))

    def scheme(self) -> str:
        return str(self.native.get("wsgi.url_scheme", "http"))

    def client_address(self) -> str:
        return str(self.native.get("REMOTE_ADDR", ""))


def _utf8(text: str, errors: str = "replace") -> str:
    """WSGI hands over bytes as Latin-1 text."""
    return text if text.isascii() else text.encode("latin-1", "replace").decode("utf-8", errors)


class _LateBody:
    """The body of an app that is a generator, whose view runs only when the server starts to read."""

    def __init__(self, body: Iterable[bytes], request: Request) -> None:
        self._body = body
        self._chunks: Iterator[bytes] | None = None
        self._request = request

    def __iter__(self) -> "_LateBody":
        return self

    def __next__(self) -> bytes:
        token = current_request.set(self._request)
        try:
            if self._chunks is None:
                self._chunks = iter(self._body)
            return next(self._chunks)
        finally:
            current_request.reset(token)

    def close(self) -> None:
        if hasattr(self._body, "close"):
            self._body.close()


class RobotsMiddleware:
    """`app = RobotsMiddleware(app, policy)`"""

    def __init__(self, app: "WSGIApplication", policy: Policies, *, _framework: Framework | None = None) -> None:
        self.app = app
        self._robots_hosts = attach(policy, _framework or Framework())

    def __call__(self, environ: "WSGIEnvironment", start_response: "StartResponse") -> Iterable[bytes]:
        get = environ.get
        request = _Request(
            environ,
            environ["REQUEST_METHOD"],
            _utf8(get("SCRIPT_NAME", "")),
            _utf8(get("PATH_INFO", "")),
            _utf8(get("QUERY_STRING", ""), "surrogateescape"),
            get("HTTP_USER_AGENT", ""),
        )
        site = self._robots_hosts.only or site_for(self._robots_hosts, request)

        if (steps := site.screen(request)) and (response := run(steps)):
            start_response(response.status_line, response.headers)
            return [response.body]

        started = False

        def start_tagged(status: str, headers: list[tuple[str, str]], *exc_info: Any, **named: Any) -> Any:
            nonlocal started
            started = True
            tagged = site.tag(request, headers, _HEADER_NAMES)
            return start_response(status, headers if tagged is None else tagged, *exc_info, **named)

        token = current_request.set(request)
        try:
            body = self.app(environ, start_tagged)
        finally:
            current_request.reset(token)
        # Otherwise the body is handed on as it is, so that the server can recognise its own file wrapper.
        return body if started else _LateBody(body, request)
