"""The responses that we send ourselves, and the rules of HTTP for them."""

import hashlib  # It loads OpenSSL, which would be a tenth of the time that importing this package takes.
import re
from collections.abc import Callable, Iterable, Iterator
from http import HTTPStatus
from typing import NamedTuple

from .request import Request
from .waiting import Steps

PLAIN_TEXT = "text/plain; charset=utf-8"
# A body up to this size is sent in one piece. A larger one is made as the client reads it.
LARGEST_WHOLE_BODY = 256 * 1024


class Content(NamedTuple):
    size: int
    chunks: Iterator[bytes]


class Response(NamedTuple):
    status: int
    headers: list[tuple[str, str]]
    body: bytes | Iterator[bytes] = b""

    @property
    def status_line(self) -> str:
        try:
            return f"{self.status} {HTTPStatus(self.status).phrase}"
        except ValueError:
            return f"{self.status} Refused"


def notice(request: Request, status: int, text: str, *headers: tuple[str, str]) -> Response:
    """A line of text that no cache may hand to another client."""
    return uncached(request, status, PLAIN_TEXT, f"{text}\n".encode(), headers)


def uncached(request: Request, status: int, kind: str, body: bytes, headers: Iterable[tuple[str, str]]) -> Response:
    return _with_body(request, status, [("Cache-Control", "no-store"), *headers], kind, body, len(body))


def not_found(request: Request) -> Response:
    return notice(request, 404, "There is no such sitemap.")


def unavailable(request: Request) -> Response:
    return notice(request, 503, "This file is not ready. Try again shortly.", ("Retry-After", "30"))


def wrong_method(request: Request) -> Response | None:
    if request.method() in ("GET", "HEAD"):
        return None
    return notice(request, 405, "Use GET or HEAD.", ("Allow", "GET, HEAD"))


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def text_file(request: Request, body: bytes, version: str, max_age: float) -> Response:
    headers, unchanged = _validators(request, version, max_age)
    return Response(304, headers) if unchanged else _with_body(request, 200, headers, PLAIN_TEXT, body, len(body))


def not_modified(file: Response) -> Response:
    return Response(304, [header for header in file.headers if not header[0].startswith("Content-")])


def without_length(max_age: float) -> Response:
    """For a HEAD of a text file that we have not seen."""
    return Response(200, [("Content-Type", PLAIN_TEXT), ("Cache-Control", f"public, max-age={int(max_age)}")])


def negotiated_file(
    request: Request,
    read: Callable[[bool], Content | None],
    version: str,
    content_type: str,
    max_age: float,
    *,
    may_compress: bool,
) -> Steps[Response | None]:
    """A file that is sent compressed on request. `read` is told whether to compress; None means no file."""
    compress = _accepts_gzip(request.header("accept-encoding")) and may_compress
    headers, unchanged = _validators(request, f"{version}-gzip" if compress else version, max_age)
    headers.append(("Vary", "Accept-Encoding"))
    if unchanged:
        return Response(304, headers)
    if compress:
        headers.append(("Content-Encoding", "gzip"))
    content = yield lambda: read(compress)
    if content is None:
        return None
    body = content.chunks if content.size > LARGEST_WHOLE_BODY else b"".join(content.chunks)
    return _with_body(request, 200, headers, content_type, body, content.size)


def _validators(request: Request, version: str, max_age: float) -> tuple[list[tuple[str, str]], bool]:
    headers = [("Cache-Control", f"public, max-age={int(max_age)}"), ("ETag", f'"{version}"')]
    return headers, is_known(version, request.header("if-none-match"))


def is_known(version: str, if_none_match: str) -> bool:
    return f'"{version}"' in if_none_match or if_none_match.strip() == "*"


def _with_body(
    request: Request, status: int, headers: list[tuple[str, str]], kind: str, body: bytes | Iterator[bytes], size: int
) -> Response:
    headers = [("Content-Type", kind), ("Content-Length", str(size)), *headers]
    return Response(status, headers, b"" if request.method() == "HEAD" else body)


def _accepts_gzip(accept_encoding: str) -> bool:
    wanted = {}
    for item in accept_encoding[:1000].lower().replace(" ", "").split(","):
        coding, _, weight = item.partition(";")
        wanted[coding] = not re.fullmatch(r"q=0(\.0*)?", weight)
    return wanted.get("gzip", wanted.get("*", False))
