"""A request, as the engine reads it. Each adapter has a subclass that knows where its server keeps things."""

from collections.abc import Callable, Hashable, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Generic, TypeVar
from urllib.parse import unquote

from .response_end import ResponseEnd
from .urls import encode_path, is_plain_path, make_origin, normalize, routed, target_of

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

T = TypeVar("T")

MAX_USER_AGENT = 512
# A key that we put into the scope or environ. It survives middleware that copies those, and a request that a view
# makes of its own does not have it. Its value is None, or a function by which our outer layer learns the engine.
MET = "robots_middleware.met"


class lazy(Generic[T]):
    """Like functools.cached_property, which before Python 3.12 makes all threads share one lock."""

    def __init__(self, work_out: Callable[[Any], T]) -> None:
        self._work_out = work_out

    def __get__(self, instance: Any, owner: type) -> T:
        # If two threads work it out at once, both get the same.
        return vars(instance).setdefault(self._work_out.__name__, self._work_out(instance))  # type: ignore[no-any-return]


class Request:
    """An adapter sets what the app may overwrite. Everything else is worked out when it is first needed.

    One is made for every request, so it has no `__init__`, which would double the cost of that.
    """

    # The server's own scope, environ or request.
    native: Any = None
    # The mount prefix and the path below it, both decoded.
    given_mount = ""
    given_path = "/"
    # As it was sent.
    query = ""
    user_agent = ""
    # The server's event loop, where the server has one.
    loop: "AbstractEventLoop | None" = None
    # The `Site` that it is for.
    site: Any = None
    # The `Bot` that enforcement took the client for.
    bot: Any = None
    # The `Mark`s that add_tags, marked routers and marked views leave as they run, beyond those of the route.
    marks: tuple[Any, ...] = ()
    # The `Call`s that the route's view has made to marked views. It may pass a result on, or only use it.
    calls: tuple[Any, ...] = ()
    # What the route's view gave to the framework. It is noted only if there are such calls.
    answer: Any = None
    # What the framework's router matched, in that framework's terms. None until the router has run.
    matched: Any = None
    # The marks of the route that the router would have matched, if we had to find that out ourselves.
    looked_up: tuple[Any, ...] | None = None
    # The visit that `on_visit` will be told of.
    visit: Any = None
    # The `Press` of the button at a costly URL, which has been taken out of `query`.
    press: Any = None
    # For the app's response. A Cache-Control replaces the app's own.
    more_headers: Sequence[tuple[str, str]] = ()
    # None unless something waits for the response to start.
    on_start: Callable[[], object] | None = None
    # The `AppsRobotsTxt`, if this is a request for robots.txt that goes on to the app.
    apps_robots_txt: Any = None
    # Whether we answer it in the app's place.
    is_ours = False
    # Whether the response's headers have gone out.
    is_too_late_for_tags = False
    # None unless something waits for the response to end.
    end: ResponseEnd | None = None

    @lazy
    def mount(self) -> str:
        return encode_path(self.given_mount).rstrip("/") if self.given_mount else ""

    @lazy
    def app_path(self) -> str:
        """The path below the mount prefix, percent-encoded."""
        return self.given_path if is_plain_path(self.given_path) else encode_path(self.given_path)

    @property
    def path(self) -> str:
        return self.mount + self.app_path

    def target(self) -> str:
        """The public path with its query, in the form that rules and tags are matched against."""
        path = self.given_path
        if self.given_mount or not is_plain_path(path):
            path = self.path
        return f"{path}?{normalize(self.query)}" if self.query else path

    def method(self) -> str:
        return "GET"

    def header(self, name: str) -> str:
        """The header with this lower-case name, or an empty string."""
        return ""

    def scheme(self) -> str:
        return "https"

    def host(self) -> str:
        return self.header("host")

    def client_address(self) -> str:
        return ""

    def raw_path(self) -> str:
        """The path as it was sent, if the server tells it."""
        return ""

    def replace_query(self, query: str) -> None:
        """For the app too."""
        self.query = query

    def replace_header(self, name: str, value: str) -> None:
        """For the app too. With an empty value, the header is removed."""

    def connection(self) -> Hashable:
        """Equal for the requests of one connection, or of a test client. None if the server does not tell."""
        return None

    def server_address(self) -> tuple[str, str]:
        """The address and port that the server listens on."""
        return "", ""

    def is_http_1_0(self) -> bool:
        return False

    def origin(self) -> str | None:
        return make_origin(self.scheme(), self.host())

    def blocks_worker(self) -> bool:
        """Whether the worker can serve nobody else while this request waits."""
        return False

    def response_started(self) -> None:
        """An adapter also calls this when it is clear that no response will start."""
        if callback := self.on_start:
            self.on_start = None
            callback()

    def at_end(self, callback: Callable[[ResponseEnd], object]) -> None:
        self.end = self.end or ResponseEnd()
        self.end.callbacks.append(callback)


class Imagined(Request):
    """A request that nobody sent, or one that is read from a log."""

    def __init__(
        self, url: str, user_agent: str = "", mount: str = "", host: str = "", method: str = "GET", address: str = ""
    ) -> None:
        path, _, query = routed(target_of(url)).partition("?")
        below = below_mount(mount, path)
        self.given_mount, self.given_path = unquote(mount) if below != path else "", unquote(below)
        self.query, self.user_agent = query, user_agent[:MAX_USER_AGENT]
        self._host, self._method, self._address = host, method, address

    def method(self) -> str:
        return self._method

    def host(self) -> str:
        return self._host

    def client_address(self) -> str:
        return self._address


def below_mount(mount: str, path: str) -> str:
    """The path without the mount prefix, if it has it. ASGI servers differ on that."""
    mount = mount.rstrip("/")
    return path[len(mount) :] if f"{path}/".startswith(f"{mount}/") else path


def from_wsgi_text(text: str, errors: str = "replace") -> str:
    """WSGI hands over bytes as Latin-1 text."""
    return text if text.isascii() else text.encode("latin-1", "replace").decode("utf-8", errors)


def raw_path_in(environ: dict[str, Any]) -> str:
    return from_wsgi_text(environ.get("RAW_URI") or environ.get("REQUEST_URI") or "", "surrogateescape").partition("?")[
        0
    ]


def replace_query_in(environ: dict[str, Any], query: str) -> None:
    environ["QUERY_STRING"] = text = query.encode("utf-8", "surrogateescape").decode("latin-1")
    for name in environ.keys() & {"RAW_URI", "REQUEST_URI"}:
        environ[name] = environ[name].partition("?")[0] + (text and f"?{text}")


def environ_key(header: str) -> str:
    return "HTTP_" + header.upper().replace("-", "_")


def replace_header_in(environ: dict[str, Any], name: str, value: str) -> None:
    environ.pop(environ_key(name), None)
    environ.update({environ_key(name): value} if value else {})


def replace_header_in_scope(scope: Any, name: str, value: str) -> None:
    others = [header for header in scope["headers"] if header[0].lower() != name.encode()]
    scope["headers"] = [*others, (name.encode(), value.encode())] if value else others


def connection_in(environ: dict[str, Any]) -> Hashable:
    port = environ.get("REMOTE_PORT")
    return (environ.get("REMOTE_ADDR"), port) if port or "SERVER_SOFTWARE" not in environ else None


def connection_in_scope(scope: Any) -> Hashable:
    is_unix_socket = not scope.get("client") and (scope.get("server") or ("", 0))[1] is None
    return None if is_unix_socket else tuple(scope.get("client") or ())


def is_sync_worker(environ: dict[str, Any]) -> bool:
    """A test client has one thread too, but no other request is waiting for it."""
    is_server = environ.get("wsgi.multiprocess") or "SERVER_SOFTWARE" in environ
    return bool(is_server and environ.get("wsgi.multithread") is False)


# The request that the app is serving.
serving: ContextVar[Request | None] = ContextVar("robots_middleware.serving", default=None)
# An item for each request that the process is serving. A list, because threads can append and pop without a lock.
in_progress: list[None] = []
