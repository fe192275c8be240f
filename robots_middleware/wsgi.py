"""The adapter for any WSGI app."""

from collections.abc import Iterable, Iterator
from types import GeneratorType
from typing import TYPE_CHECKING, Any

from ._engine.engine import TEXT_NAMES
from ._engine.framework import Framework
from ._engine.site import Site
from ._engine.visits import Meter, size_in
from ._plumbing.request import MAX_USER_AGENT, Request, serving
from ._plumbing.waiting import run
from .policy import Policies, attach

if TYPE_CHECKING:
    from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

__all__ = ["RobotsMiddleware"]


class _Request(Request):
    def method(self) -> str:
        return str(self.native["REQUEST_METHOD"])

    def header(self, name: str) -> str:
        return str(self.native.get("HTTP_" + name.upper().replace("-", "_"), ""))

    def scheme(self) -> str:
        return str(self.native.get("wsgi.url_scheme", "http"))

    def client_address(self) -> str:
        return str(self.native.get("REMOTE_ADDR", ""))

    def blocks_worker(self) -> bool:
        return _is_sync_worker(self.native)


def _is_sync_worker(environ: "WSGIEnvironment") -> bool:
    """A test client has one thread too, but no other request is waiting for it."""
    is_server = environ.get("wsgi.multiprocess") or "SERVER_SOFTWARE" in environ
    return bool(is_server and environ.get("wsgi.multithread") is False)


def _utf8(text: str, errors: str = "replace") -> str:
    """WSGI hands over bytes as Latin-1 text."""
    return text.encode("latin-1", "replace").decode("utf-8", errors)


class RobotsMiddleware:
    """`app = RobotsMiddleware(app, policy)`"""

    def __init__(self, app: "WSGIApplication", policy: Policies, *, _framework: Framework | None = None) -> None:
        self.app = app
        self._robots_hosts = attach(policy, _framework or Framework())

    def __call__(self, environ: "WSGIEnvironment", start_response: "StartResponse") -> Iterable[bytes]:
        request, path = _Request(), environ.get("PATH_INFO", "")
        request.native, request.given_path = environ, path if path.isascii() else _utf8(path)
        if mount := environ.get("SCRIPT_NAME"):
            request.given_mount = _utf8(mount)
        if query := environ.get("QUERY_STRING"):
            request.query = _utf8(query, "surrogateescape")
        request.user_agent = environ.get("HTTP_USER_AGENT", "")[:MAX_USER_AGENT]
        engine = self._robots_hosts.only or self._robots_hosts.for_request(request)

        metered = None
        if engine.has_work(request):
            response, meter = run(engine.before_app(request))
            if meter:
                start_response = metered = _Metered(start_response, meter)
            if response:
                start_response(response.status_line, response.headers)
                own = [response.body] if isinstance(response.body, bytes) else response.body
                return _Body(own, None, metered) if metered else own

        started = False

        def start_tagged(status: str, headers: list[tuple[str, str]], *exc_info: Any, **named: Any) -> Any:
            nonlocal started
            started = True
            tagged = engine.tag(request, headers, TEXT_NAMES)
            return start_response(status, headers if tagged is None else tagged, *exc_info, **named)

        current = request, engine.site
        token = serving.set(current)
        try:
            body = self.app(environ, start_tagged)
        except BaseException:
            if metered:
                metered.meter.end(failed=True)
            raise
        finally:
            serving.reset(token)
        if metered and metered.follows_file(body, environ):
            return body
        # The code of a generator runs only as the server reads it, and may yet ask about the request.
        return _Body(body, current, metered) if metered or not started or type(body) is GeneratorType else body


class _Metered:
    """The server's `start_response`, watched for a bot's visit."""

    def __init__(self, start_response: "StartResponse", meter: Meter) -> None:
        self._start_response, self.meter = start_response, meter
        self._declared_size: int | None = None

    def __call__(self, status: str, headers: list[tuple[str, str]], *exc_info: Any, **named: Any) -> Any:
        self.meter.status, self.meter.bytes = size_in(status[:3]) or 500, self.meter.bytes or 0
        self._declared_size = size_in(
            next((value for name, value in headers if name.lower() == "content-length"), None)
        )
        write = self._start_response(status, headers, *exc_info, **named)

        def write_counted(data: bytes) -> None:
            write(data)
            self.meter.count(len(data))

        return write_counted

    def follows_file(self, body: Any, environ: "WSGIEnvironment") -> bool:
        """The server sends its own file wrapper more quickly, so that must reach it as it is."""
        wrapper = environ.get("wsgi.file_wrapper")
        if not (isinstance(wrapper, type) and isinstance(body, wrapper) and hasattr(body, "__dict__")):
            return False
        close = getattr(body, "close", lambda: None)

        def close_and_end() -> None:
            try:
                close()
            finally:
                self.meter.end()

        self.meter.bytes, body.close = self._declared_size, close_and_end  # type: ignore[attr-defined]
        return True


class _Body:
    """A response's body, read with its request as the current one, and counted if it is a bot's."""

    def __init__(self, body: Iterable[bytes], current: tuple[Request, Site] | None, metered: _Metered | None) -> None:
        self._body, self._current = body, current
        self._meter = metered.meter if metered else None
        self._chunks: Iterator[bytes] | None = None

    def __iter__(self) -> "_Body":
        return self

    def __next__(self) -> bytes:
        token = serving.set(self._current)
        try:
            if self._chunks is None:
                self._chunks = iter(self._body)
            chunk = next(self._chunks)
        except BaseException as ending:
            if self._meter:
                self._meter.end(failed=not isinstance(ending, StopIteration))
            raise
        finally:
            serving.reset(token)
        if self._meter:
            self._meter.count(len(chunk))
        return chunk

    def close(self) -> None:
        try:
            if hasattr(self._body, "close"):
                self._body.close()
        finally:
            if self._meter:
                self._meter.end()
