"""Adds a policy's lines to the robots.txt that the app gives in answer to a client's own request."""

from collections.abc import Callable, Iterable

from .._plumbing.errors import PolicyError, log
from .._plumbing.request import Request
from .._plumbing.responses import Response, digest, is_known, not_modified, text_file, without_length
from .._plumbing.urls import target_of
from .._plumbing.waiting import Steps
from ..robots_txt._document import named
from ..robots_txt._lines import MAX_FILE_BYTES

Headers = Iterable[tuple[str, str]]

# With any of these, the app might send less than its whole file, as plain text.
_NARROWING_HEADERS = ("accept-encoding", "if-modified-since", "if-none-match", "if-range", "range")
# With one of these, the file is not in the body as text.
_OPAQUE_HEADERS = {"content-encoding", "x-accel-redirect", "x-sendfile"}


class AppsRobotsTxt:
    """An adapter reads the app's response until `has_enough`, and then asks for its `replacement`."""

    def __init__(self, request: Request, ours: str, added_to: Callable[[bytes], str] | None, ttl: float) -> None:
        """`added_to` gives the whole file for the app's. It is None if the policy has nothing to add."""
        self._request, self._ours, self._added_to, self._ttl = request, ours, added_to, ttl
        self._known_versions = request.header("if-none-match")
        for name in _NARROWING_HEADERS if added_to else ():
            request.replace_header(name, "")

    @staticmethod
    def has_enough(status: int, headers: Headers, size: int) -> bool:
        is_endless = any(value.startswith("text/event-stream") for _, value in headers)
        return status != 200 or is_endless or size > MAX_FILE_BYTES

    def replacement(self, status: int, headers: Headers, body: bytes) -> Steps[Response | None]:
        """None if the app's response is to go out as it is."""
        given = {name.lower(): value for name, value in headers}
        # An error must never become a file that allows everything.
        if status >= 500 or status in (206, 304, 408, 429):
            return None
        if 300 <= status < 400 and (yield lambda: self._leads_to_a_file(given.get("location", ""))):
            return None
        if (
            status == 200
            and given.keys() & _OPAQUE_HEADERS
            and not given.get("content-type", "").startswith("text/html")
        ):
            return None
        if status == 200 and self._request.method() == "HEAD" and not body:
            return without_length(self._ttl) if self._added_to else None
        text = (
            (yield lambda: self._added(body) if _is_robots_txt(body) else self._ours) if status == 200 else self._ours
        )
        if text is None:
            return None
        # The app has refused this client. Another may get its file, so no cache may keep ours for that one.
        ttl, data = 0 if status in (400, 401, 403) else self._ttl, text.encode()
        response = text_file(self._request, data, digest(data), ttl)
        response.headers.extend([("Vary", given["vary"])] if status == 200 and "vary" in given else [])
        return not_modified(response) if is_known(digest(data), self._known_versions) else response

    def _added(self, body: bytes) -> str | None:
        try:
            return self._added_to(body) if self._added_to else None
        except PolicyError as error:
            log.error("The app's robots.txt goes out without the policy's lines: %s", error)
            return None

    def _leads_to_a_file(self, location: str) -> bool:
        path = target_of(location).partition("?")[0] if "/" in location else location
        if path.endswith("/robots.txt/"):
            # Any route for pages that end in a slash would cause this redirect, so it takes one for this very path.
            return any(route.template == "/robots.txt/" for route in self._request.site.framework.table().routes)
        return path.endswith(".txt")


def _is_robots_txt(body: bytes) -> bool:
    """A page that answers every path is not, whatever its type. Nor does a file's type tell: Flask's is text/html."""
    return not body.lstrip().startswith((b"<", b"{")) and any(line.is_readable for line in named(body, "")._lines)
