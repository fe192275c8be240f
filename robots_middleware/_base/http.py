"""The request and response values that adapters translate, and the rules of HTTP for our own files."""

import hashlib
import re
from collections.abc import Callable
from contextvars import ContextVar
from http import HTTPStatus
from typing import TYPE_CHECKING, Any, NamedTuple

from .steps import Steps
from .urls import encode_path, is_plain_path, make_origin, normalize

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

    from .._site.site import Site
    from ..bots._catalogue import Bot
    from ..tags._marks import Mark

PLAIN_TEXT = "text/plain; charset=utf-8"
MAX_USER_AGENT = 512


class Request:
    """One request. What every request needs is worked out at once; an adapter's subclass reads the rest."""

    site: "Site"
    # The server's event loop, where the server has one.
    loop: "AbstractEventLoop | None" = None
    bot: "Bot | None" = None
    # Left by decorators and add_tags while the view runs.
    marks: "tuple[Mark, ...]" = ()

    def __init__(self, native: Any, method: str, mount: str, path: str, query: str, user_agent: str) -> None:
        """`mount` and `path`, the part below it, are decoded. `query` is as it was sent."""
        self.native = native
        self.method = method
        self.user_agent = user_agent[:MAX_USER_AGENT]
        self.app_path = path = path if is_plain_path(path) else encode_path(path)
        if mount:
            mount = encode_path(mount).rstrip("/")
            path = mount + path
        self.mount = mount
        self.path = path
        self.target = f"{path}?{normalize(query)}" if query else path

    def header(self, name: str) -> str:
        """The header with this lower-case name, or an empty string."""
        return ""

    def scheme(self) -> str:
        return "https"

    def host(self) -> str:
        return self.header("host")

    def client_address(self) -> str:
        return ""

    def origin(self) -> str | None:
        return make_origin(self.scheme(), self.host())

    def on_mark(self, mark: "Mark") -> None:
        """Called when add_tags or a decorator leaves a mark."""


current_request: ContextVar[Request | None] = ContextVar("robots_middleware.request", default=None)


class Response(NamedTuple):
    status: int
    headers: list[tuple[str, str]]
    body: bytes = b""

    @property
    def status_line(self) -> str:
        try:
            return f"{self.status} {HTTPStatus(self.status).phrase}"
        except ValueError:
            return f"{self.status} Refused"


def notice(request: Request, status: int, text: str, *headers: tuple[str, str]) -> Response:
    """A line of text that no cache may hand to another client."""
    body = f"{text}\n".encode()
    return _with_body(request, status, [("Cache-Control", "no-store"), *headers], PLAIN_TEXT, body)


def unavailable(request: Request) -> Response:
    return notice(request, 503, "This file is not ready. Try again shortly.", ("Retry-After", "30"))


def wrong_method(request: Request) -> Response | None:
    if request.method in ("GET", "HEAD"):
        return None
    return notice(request, 405, "Use GET or HEAD.", ("Allow", "GET, HEAD"))


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def text_file(request: Request, body: bytes, version: str, max_age: float) -> Response:
    headers, unchanged = _validators(request, version, max_age)
    return Response(304, headers) if unchanged else _with_body(request, 200, headers, PLAIN_TEXT, body)


def negotiated_file(
    request: Request, read: Callable[[bool], bytes | None], version: str, content_type: str, max_age: float
) -> Steps[Response | None]:
    """A file that is sent compressed on request. `read` is told whether to compress; None means no file."""
    compress = _accepts_gzip(request.header("accept-encoding"))
    headers, unchanged = _validators(request, f"{version}-gzip" if compress else version, max_age)
    headers.append(("Vary", "Accept-Encoding"))
    if unchanged:
        return Response(304, headers)
    if compress:
        headers.append(("Content-Encoding", "gzip"))
    body = yield lambda: read(compress)
    return None if body is None else _with_body(request, 200, headers, content_type, body)


def _validators(request: Request, version: str, max_age: float) -> tuple[list[tuple[str, str]], bool]:
    etag = f'"{version}"'
    known = request.header("if-none-match")
    headers = [("Cache-Control", f"public, max-age={int(max_age)}"), ("ETag", etag)]
    return headers, etag in known or known.strip() == "*"


def _with_body(
    request: Request, status: int, headers: list[tuple[str, str]], content_type: str, body: bytes
) -> Response:
    headers = [("Content-Type", content_type), ("Content-Length", str(len(body))), *headers]
    return Response(status, headers, b"" if request.method == "HEAD" else body)


def _accepts_gzip(accept_encoding: str) -> bool:
    wanted = {}
    for item in accept_encoding[:1000].lower().replace(" ", "").split(","):
        coding, _, weight = item.partition(";")
        wanted[coding] = not re.fullmatch(r"q=0(\.0*)?", weight)
    return wanted.get("gzip", wanted.get("*", False))
