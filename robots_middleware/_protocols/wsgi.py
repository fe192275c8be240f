"""WSGI."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import ExitStack
from itertools import chain
from types import GeneratorType
from typing import TYPE_CHECKING, Any

from .._engine.engine import TEXT_NAMES, Engine
from .._plumbing.environ import (
    connection_in,
    from_wsgi_text,
    is_sync_worker,
    raw_path_in,
    replace_header_in,
    replace_query_in,
)
from .._plumbing.request import SEEN_KEY, Request, serving, without_init
from .._plumbing.response_end import ResponseEnd, size_in
from .._plumbing.responses import Response
from .._plumbing.waiting import run
from .._site.framework import Framework
from ..policy import Policies, attach

if TYPE_CHECKING:
    from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

Headers = list[tuple[str, str]]


class WsgiRequest(Request):
    def method(self) -> str:
        return str(self.native["REQUEST_METHOD"])

    def header(self, name: str) -> str:
        return str(self.native.get("HTTP_" + name.upper().replace("-", "_"), ""))

    def scheme(self) -> str:
        return str(self.native.get("wsgi.url_scheme", "http"))

    def client_address(self) -> str:
        return str(self.native.get("REMOTE_ADDR", ""))

    def raw_path(self) -> str:
        return raw_path_in(self.native)

    def replace_query(self, query: str) -> None:
        self.query = query
        replace_query_in(self.native, query)

    def replace_header(self, name: str, value: str) -> None:
        replace_header_in(self.native, name, value)

    def connection(self) -> Hashable:
        return connection_in(self.native)

    def server_address(self) -> tuple[str, str]:
        return self.native.get("SERVER_NAME", ""), self.native.get("SERVER_PORT", "")

    def is_http_1_0(self) -> bool:
        return bool(self.native.get("SERVER_PROTOCOL") == "HTTP/1.0")

    def blocks_worker(self) -> bool:
        return is_sync_worker(self.native)


@without_init
class _OrdinaryRequest(WsgiRequest):
    """A person's request for an ordinary page."""


def translate(environ: "WSGIEnvironment") -> Request:
    mount, path, query = environ.get("SCRIPT_NAME"), environ.get("PATH_INFO", ""), environ.get("QUERY_STRING")
    return WsgiRequest(
        environ,
        from_wsgi_text(mount) if mount else "",
        path if path.isascii() else from_wsgi_text(path),
        from_wsgi_text(query, "surrogateescape") if query else "",
        environ.get("HTTP_USER_AGENT", ""),
    )


class WsgiMiddleware:
    def __init__(self, app: "WSGIApplication", policy: Policies, framework: Framework) -> None:
        self.app = app
        self._robots_hosts = attach(policy, framework)

    def __call__(self, environ: "WSGIEnvironment", start_response: "StartResponse") -> Iterable[bytes]:
        hosts, user_agent = self._robots_hosts, environ.get("HTTP_USER_AGENT", "")
        engine = hosts.only or hosts.at_hand(environ.get("HTTP_HOST", ""))
        path = (
            engine
            and user_agent in engine.browsers
            and "HTTP_SIGNATURE_AGENT" not in environ
            and not (environ.get("QUERY_STRING") or environ.get("SCRIPT_NAME") or SEEN_KEY in environ)
            and engine.match_ordinary_path(environ.get("PATH_INFO", ""))
        )
        if engine and path:
            request: Request = _OrdinaryRequest()  # type: ignore[call-arg]
            request.native, request.given_path, request.user_agent = environ, path.string, user_agent
            request.site, environ[SEEN_KEY], own = engine.site, None, None
        else:
            request, engine, own = self._decide(environ, engine)
        if request.end:
            start_response = followed = _Followed(start_response, request.end)
        has_length = False

        def start_tagged(status: str, headers: Headers, *exc_info: Any, **named: Any) -> Any:
            nonlocal has_length
            if request.on_start:
                request.response_started()
            headers = headers if type(headers) is list else list(headers)
            for name, _ in headers:
                if len(name) == 14 and name.lower() == "content-length":
                    has_length = True
            if path and not (request.marks or request.calls):
                marks = engine.path_marks[path.lastindex or 0] + engine.route_marks(request)
                tagged = engine.with_marks(marks, headers, "x-robots-tag")
            else:
                tagged = engine.tag(request, status, headers, TEXT_NAMES)
            request.is_too_late_for_tags = True
            return start_response(status, tagged or headers, *exc_info, **named)

        token = serving.set(request)
        try:
            if request.apps_robots_txt:
                body = _adding_to_robots_txt(self.app, request, start_tagged)
            elif own is None:
                body = self.app(environ, start_tagged)
            else:
                request.is_ours = True
                start_tagged(own.status_line, own.headers)
                body = [own.body] if isinstance(own.body, bytes) else own.body
        except BaseException:
            request.response_started()
            if request.end:
                request.end.reach(failed=True)
            raise
        finally:
            serving.reset(token)
        if request.end:
            return body if _is_file(body, environ) and followed.follows_file(body) else _Body(body, request)
        # The code of a stream runs only as the server reads it, and may yet ask about the request.
        is_made = (has_length and type(body) is not GeneratorType) or isinstance(body, list | tuple)
        return body if is_made or hasattr(body, "filelike") or _is_file(body, environ) else _Body(body, request)

    def _decide(self, environ: "WSGIEnvironment", engine: Engine | None) -> tuple[Request, Engine, Response | None]:
        request = translate(environ)
        engine = engine or run(self._robots_hosts.for_request(request, request.host()))
        request.site = engine.site
        if tell_outer_layer := environ.setdefault(SEEN_KEY, None):
            tell_outer_layer(engine)
        own = engine.decide(request)
        if own is None and not request.bot:
            engine.note_user_agent(request, environ.get("HTTP_USER_AGENT", ""))
        return request, engine, own if own is None or isinstance(own, Response) else run(own)


def _adding_to_robots_txt(app: "WSGIApplication", request: Request, start_response: Any) -> Iterable[bytes]:
    """Reads the start of the app's answer to robots.txt, until it is known whether another takes its place."""
    file, kept, started = request.apps_robots_txt, bytearray(), list[Any]()

    def keep_start(status: str, headers: Headers, exc_info: Any = None) -> Any:
        started[:] = status, list(headers)
        return kept.extend

    with ExitStack() as cleanup:
        body = app(request.native, keep_start)
        cleanup.callback(getattr(body, "close", lambda: None))
        for chunk in (rest := iter(body)):
            kept += chunk
            if started and file.has_enough(int(started[0][:3]), started[1], len(kept)):
                break
        if own := run(file.replacement(int(started[0][:3]), started[1], bytes(kept))):
            request.is_ours = True
            start_response(own.status_line, own.headers)
            return [own.body]
        start_response(*started)
        return _Resumed(chain([bytes(kept)], rest), cleanup.pop_all().close)


class _Resumed:
    def __init__(self, chunks: Iterator[bytes], close: Callable[[], object]) -> None:
        self._chunks, self.close = chunks, close

    def __iter__(self) -> Iterator[bytes]:
        return self._chunks


def _is_file(body: object, environ: "WSGIEnvironment") -> bool:
    """The server sends its own file wrapper more quickly, so that must reach it as it is."""
    wrapper = environ.get("wsgi.file_wrapper")
    return isinstance(wrapper, type) and isinstance(body, wrapper)


class _Followed:
    """The server's `start_response`, watched for whatever waits for the end of the response."""

    def __init__(self, start_response: "StartResponse", end: ResponseEnd) -> None:
        self._start_response, self._end = start_response, end
        self._declared_size: int | None = None

    def __call__(self, status: str, headers: Headers, *exc_info: Any, **named: Any) -> Any:
        self._end.status, self._end.bytes = size_in(status[:3]) or 500, self._end.bytes or 0
        self._declared_size = size_in(
            next((value for name, value in headers if name.lower() == "content-length"), None)
        )
        write = self._start_response(status, headers, *exc_info, **named)

        def write_counted(data: bytes) -> None:
            try:
                write(data)
            except OSError:
                self._end.reach()  # The client has left. What the app makes of that is no failure of the page.
                raise
            self._end.count(len(data))

        return write_counted

    def follows_file(self, body: Any) -> bool:
        if not hasattr(body, "__dict__"):
            return False
        close = getattr(body, "close", lambda: None)

        def close_and_end() -> None:
            try:
                close()
            finally:
                self._end.reach()

        self._end.bytes, body.close = self._declared_size, close_and_end
        return True


class _Body:
    """A response's body, read with its request as the current one, and followed to its end."""

    def __init__(self, body: Iterable[bytes], request: Request) -> None:
        self._body, self._request = body, request
        self._end = request.end
        self._chunks: Iterator[bytes] | None = None

    def __iter__(self) -> "_Body":
        return self

    def __next__(self) -> bytes:
        token = serving.set(self._request)
        try:
            if self._chunks is None:
                self._chunks = iter(self._body)
            chunk = next(self._chunks)
        except BaseException as ending:
            self._request.response_started()
            if self._end:
                self._end.reach(failed=not isinstance(ending, StopIteration))
            raise
        finally:
            serving.reset(token)
        if self._end:
            self._end.count(len(chunk))
        return chunk

    def _finish(self) -> None:
        self._request.response_started()
        if self._end:
            self._end.reach()

    # Some callers neither read a body to its end nor close it.
    __del__ = _finish

    def close(self) -> None:
        try:
            if hasattr(self._body, "close"):
                self._body.close()
        finally:
            self._finish()
