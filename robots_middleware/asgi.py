"""The adapter for any ASGI app."""

import asyncio
from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any

from ._engine.engine import BYTE_NAMES
from ._engine.framework import Framework
from ._engine.visits import Meter, size_in
from ._plumbing.request import MAX_USER_AGENT, Request, below_mount, serving
from ._plumbing.responses import Response
from ._plumbing.waiting import run_async
from .policy import Policies, attach

__all__ = ["RobotsMiddleware"]

_Message = MutableMapping[str, Any]
_Receive = Callable[[], Awaitable[_Message]]
_Send = Callable[[_Message], Awaitable[None]]


class _Request(Request):
    def method(self) -> str:
        return str(self.native["method"])

    def header(self, name: str) -> str:
        wanted = name.encode()
        return b",".join([value for key, value in self.native["headers"] if key.lower() == wanted]).decode("latin-1")

    def scheme(self) -> str:
        return str(self.native.get("scheme", "http"))

    def client_address(self) -> str:
        return str((self.native.get("client") or [""])[0])

    def is_unrelated(self, scope: Any) -> bool:
        # Middleware may copy the scope and replace some of its values, but does not replace both of these.
        return all(scope.get(key) is not self.native.get(key) for key in ("headers", "server"))


class RobotsMiddleware:
    """`app = RobotsMiddleware(app, policy)`"""

    def __init__(self, app: Callable[..., Awaitable[None]], policy: Policies) -> None:
        self.app = app
        # FastAPI(root_path=...) replaces the server's, but only once the request has passed us.
        self._own_mount = app.root_path if hasattr(app, "include_router") and hasattr(app, "root_path") else ""
        self._framework = self._make_framework()
        self._robots_hosts = attach(policy, self._framework)

    def _make_framework(self) -> Framework:
        return Framework()

    async def __call__(self, scope: _Message, receive: _Receive, send: _Send) -> None:
        if scope["type"] != "http":
            self._framework.loop = _running_loop()
            await self.app(scope, receive, send)
            return

        request = _Request()
        request.native, request.given_path = scope, scope["path"]
        if mount := self._own_mount or scope.get("root_path"):
            request.given_mount, request.given_path = mount, below_mount(mount, scope["path"])
        if query := scope.get("query_string"):
            request.query = query.decode("utf-8", "surrogateescape")
        user_agent = b""
        for name, value in scope["headers"]:
            if name == b"user-agent":
                # Repeated headers are joined, as a WSGI server joins them.
                user_agent = user_agent + b"," + value if user_agent else value
        # A server need not put the names in lower case.
        request.user_agent = (user_agent.decode("latin-1") or request.header("user-agent"))[:MAX_USER_AGENT]
        engine = self._robots_hosts.only or self._robots_hosts.for_request(request)

        response = meter = None
        if engine.has_work(request):
            request.loop = self._framework.loop = asyncio.get_running_loop()
            response, meter = await run_async(engine.before_app(request))
            send = _metered(send, meter) if meter else send

        async def send_tagged(message: _Message) -> None:
            if message["type"] == "http.response.start":
                headers = message.get("headers", ())
                if type(headers) is not list:  # an iterator can be read only once
                    headers = message["headers"] = list(headers)
                if (tagged := engine.tag(request, headers, BYTE_NAMES)) is not None:
                    # A copy, because an app may send the same message for every request.
                    message = {**message, "headers": tagged}
            await send(message)

        token = serving.set((request, engine.site))
        try:
            await (_send_own(response, send) if response else self.app(scope, receive, send_tagged))
        except Exception:
            if meter:
                meter.end(failed=True)
            raise
        finally:
            serving.reset(token)
            if meter:
                meter.end()


def _running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:  # under Trio
        return None


async def _send_own(response: Response, send: _Send) -> None:
    headers = [(name.lower().encode(), value.encode()) for name, value in response.headers]
    await send({"type": "http.response.start", "status": response.status, "headers": headers})
    if not isinstance(response.body, bytes):
        for chunk in response.body:
            await send({"type": "http.response.body", "body": chunk, "more_body": True})
            # `send` waits only for a slow reader. Other requests need their turn beside a fast one too.
            await asyncio.sleep(0)
    await send({"type": "http.response.body", "body": response.body if isinstance(response.body, bytes) else b""})


def _metered(send: _Send, meter: Meter) -> _Send:
    declared_size = None

    async def send_counted(message: _Message) -> None:
        nonlocal declared_size
        kind = message["type"]
        if kind == "http.response.start":
            meter.status = message["status"]
            lengths = (value for name, value in message.get("headers", ()) if name.lower() == b"content-length")
            declared_size = size_in(next(lengths, None))
        await send(message)
        if kind == "http.response.body":
            meter.count(len(message.get("body", b"")))
        elif kind in ("http.response.pathsend", "http.response.zerocopysend"):
            meter.bytes = declared_size
        else:
            return
        # The app may go on, with background tasks, after its response has ended.
        if not message.get("more_body"):
            meter.end()

    return send_counted
