"""A request as ASGI gives it, with the `send` that tags its response."""

import asyncio
import inspect
import sys
from collections.abc import Awaitable, Callable, Hashable, MutableMapping
from typing import Any

from .._engine.engine import BYTE_NAMES, Engine
from .._plumbing.environ import connection_in_scope, replace_header_in_scope
from .._plumbing.lazy import lazy
from .._plumbing.request import MAX_USER_AGENT, Request, without_init
from .._plumbing.urls import below_mount
from ..tags._marks import Marks

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]

_NO_SCOPE = {"method": "GET", "headers": ()}


async def _send_nothing(message: Message) -> None:
    """For a task that outlives its request."""


class AsgiRequest(Request):
    engine: Engine
    # The server's.
    send: Send

    def send_tagged(self, message: Message) -> Awaitable[None]:
        """The app's `send`. It hands back the server's awaitable, which is cheaper than a coroutine of its own."""
        if message["type"] != "http.response.start":
            return self.send(message)
        if self.on_start:
            self.response_started()
        headers = message.get("headers", ())
        if type(headers) is not list:  # an iterator can be read only once
            headers = message["headers"] = list(headers)
        if self.calls and self.answer is None:
            self.answer = headers
        tagged = self.engine.tag(self, message["status"], headers, BYTE_NAMES)
        self.is_too_late_for_tags = True
        # A copy, because an app may send the same message for every request.
        return self.send(message if tagged is None else {**message, "headers": tagged})

    def let_go(self) -> None:
        """A server's timers copy our context. Keeping the whole request alive through that slows the server down."""
        self.native, self.send, self.matched, self.looked_up = _NO_SCOPE, _send_nothing, None, ()

    def method(self) -> str:
        return str(self.native["method"])

    def header(self, name: str) -> str:
        wanted = name.encode()
        return b",".join([value for key, value in self.native["headers"] if key.lower() == wanted]).decode("latin-1")

    def scheme(self) -> str:
        return str(self.native.get("scheme", "http"))

    def client_address(self) -> str:
        return str((self.native.get("client") or [""])[0])

    def raw_path(self) -> str:
        return str((self.native.get("raw_path") or b"").decode("utf-8", "surrogateescape").partition("?")[0])

    def replace_query(self, query: str) -> None:
        self.query, self.native["query_string"] = query, query.encode("utf-8", "surrogateescape")

    def replace_header(self, name: str, value: str) -> None:
        replace_header_in_scope(self.native, name, value)

    def connection(self) -> Hashable:
        return connection_in_scope(self.native)

    def server_address(self) -> tuple[str, str]:
        name, port = self.native.get("server") or ("", "")
        return str(name), str(port)

    def is_http_1_0(self) -> bool:
        return bool(self.native.get("http_version") == "1.0")


@without_init
class OrdinaryRequest(AsgiRequest):
    """A person's request for an ordinary page. It holds only what the view may ask about or add to."""

    path_marks: Marks
    user_agent_as_sent: bytes

    @lazy
    def user_agent(self) -> str:
        return self.user_agent_as_sent.decode("latin-1")

    def send_ordinary(self, message: Message) -> Awaitable[None]:
        if message["type"] != "http.response.start":
            return self.send(message)
        if self.marks or self.calls or type(headers := message.get("headers")) is not list:
            return self.send_tagged(message)
        engine, self.is_too_late_for_tags = self.engine, True
        tagged = engine.with_marks(self.path_marks + engine.route_marks(self), headers, b"x-robots-tag")
        return self.send(message if tagged is None else {**message, "headers": tagged})


# asgiref warns of a `send` that does not say that it is async.
for _send in (AsgiRequest.send_tagged, OrdinaryRequest.send_ordinary):
    if sys.version_info >= (3, 12):
        inspect.markcoroutinefunction(_send)
    else:
        vars(_send)["_is_coroutine"] = vars(asyncio.coroutines)["_is_coroutine"]


def translate(scope: Message, own_mount: str = "", user_agent: bytes = b"") -> AsgiRequest:
    mount, query = own_mount or scope.get("root_path") or "", scope.get("query_string")
    request = AsgiRequest(
        scope,
        mount,
        below_mount(mount, scope["path"]) if mount else scope["path"],
        query.decode("utf-8", "surrogateescape") if query else "",
        user_agent.decode("latin-1"),
    )
    if not user_agent:
        # A server need not put the names in lower case.
        request.user_agent = request.header("user-agent")[:MAX_USER_AGENT]
    return request
