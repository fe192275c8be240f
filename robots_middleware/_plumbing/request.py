"""A request, as the engine reads it. Each adapter has a subclass that knows where its server keeps things."""

from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Generic, TypeVar
from urllib.parse import unquote

from .urls import encode_path, is_plain_path, make_origin, normalize, routed, target_of

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

T = TypeVar("T")

MAX_USER_AGENT = 512


class lazy(Generic[T]):
    """Like functools.cached_property, which before Python 3.12 makes all threads share one lock."""

    def __init__(self, work_out: Callable[[Any], T]) -> None:
        self._work_out = work_out

    def __get__(self, instance: Any, owner: type) -> T:
        value = self._work_out(instance)
        setattr(instance, self._work_out.__name__, value)
        return value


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
    # The `Bot` that enforcement took the client for.
    bot: Any = None
    # The `Mark`s that decorators, marked routers and add_tags leave as they run.
    marks: tuple[Any, ...] = ()
    # What the framework's router matched, in that framework's terms. None until the router has run.
    matched: Any = None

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

    def origin(self) -> str | None:
        return make_origin(self.scheme(), self.host())

    def blocks_worker(self) -> bool:
        """Whether the worker can serve nobody else while this request waits."""
        return False

    def is_unrelated(self, scope: Any) -> bool:
        """Whether this ASGI scope is that of a request which a view is making of an app in the same process."""
        return False

    def on_mark(self, mark: Any) -> None:
        """Called when add_tags or a decorator leaves a mark."""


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


# While the app runs: the request, and the `Site` that it is for.
serving: ContextVar[tuple[Request, Any] | None] = ContextVar("robots_middleware.serving", default=None)


async def apart(work: Awaitable[T]) -> T:
    """Await something that is no part of the current request, so that it leaves no marks there."""
    token = serving.set(None)
    try:
        return await work
    finally:
        serving.reset(token)
