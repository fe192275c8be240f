"""A request, as the engine reads it. Each adapter has a subclass that knows where its server keeps things."""

from collections.abc import Callable, Hashable, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TypeVar

from .lazy import lazy
from .response_end import ResponseEnd
from .signer import claim_of
from .urls import encode_path, is_plain_path, make_origin, normalize

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

R = TypeVar("R", bound="Request")

MAX_USER_AGENT = 512
# A key that we put into the scope or environ. It survives middleware that copies those, and a request that a view
# makes of its own does not have it. Its value is None, or a function by which our outer layer learns the engine.
SEEN_KEY = "robots_middleware.seen"


class Request:
    """An adapter gives what the app may overwrite. Everything else is worked out when it is first needed."""

    # These have defaults on the class, since most requests never touch them.

    # The server's event loop, where the server has one.
    loop: "AbstractEventLoop | None" = None
    # The `Bot` that enforcement took the client for.
    bot: Any = None
    # The response of the route's view, in the framework's terms. It is noted only if there are `calls`.
    answer: Any = None
    # The marks of the route that the router would have matched, if we had to find that out ourselves.
    looked_up: tuple[Any, ...] | None = None
    # The visit that `on_visit` will be told of.
    visit: Any = None
    # For the app's response to a request with a `press`. A Cache-Control replaces the app's own.
    more_headers: Sequence[tuple[str, str]] = ()
    # The `AppsRobotsTxt`, if this is a request for robots.txt that goes on to the app.
    apps_robots_txt: Any = None

    def __init__(self, native: Any, mount: str, path: str, query: str, user_agent: str) -> None:
        # The server's own scope, environ or request.
        self.native = native
        # The mount prefix and the path below it, both decoded.
        self.given_mount = mount
        self.given_path = path
        # As it was sent.
        self.query = query
        self.user_agent = user_agent[:MAX_USER_AGENT]
        # The `Site` that it is for.
        self.site: Any = None
        # The `Mark`s that add_tags, marked routers and marked views leave as they run, beyond those of the route.
        self.marks: tuple[Any, ...] = ()
        # The `Call`s that the route's view has made to marked views. It may pass a result on, or only use it.
        self.calls: tuple[Any, ...] = ()
        # What the framework's router matched, in that framework's terms. None until the router has run.
        self.matched: Any = None
        # The `Press` of the button at a costly URL, which has been taken out of `query`.
        self.press: Any = None
        # Whether we answer it in the app's place.
        self.is_ours = False
        # Whether the response's headers have gone out.
        self.is_too_late_for_tags = False
        # Each is None unless something waits for the response to start, or to end.
        self.on_start: Callable[[], object] | None = None
        self.end: ResponseEnd | None = None

    @lazy
    def claim(self) -> str:
        """Who the client says that it is: its User-Agent, and its signer if it has one."""
        return claim_of(self.user_agent, self.header("signature-agent"))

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


def without_init(cls: type[R]) -> type[R]:
    """Makes instances cheap: what `__init__` would give an empty request is read from the class instead."""
    for name, value in vars(Request(None, "", "/", "", "")).items():
        if name not in vars(cls):
            setattr(cls, name, value)
    cls.__init__ = object.__init__  # type: ignore[method-assign,assignment]
    return cls


# The request that the app is serving.
serving: ContextVar[Request | None] = ContextVar("robots_middleware.serving", default=None)
