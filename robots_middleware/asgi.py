"""The adapter for any ASGI app."""

import asyncio
from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any

from ._base.http import Request, current_request
from ._base.steps import run_async
from ._site.routes import Framework
from .policy import Policies, attach, site_for

__all__ = ["RobotsMiddleware"]

_Message = MutableMapping[str, Any]
_Receive = Callable[[], Awaitable[_Message]]
_Send = Callable[[_Message], Awaitable[None]]
_HEADER_NAMES = (b"content-type", b"x-robots-tag")


class _Request(Request):
    def header(self, name: str) -> str:
        wanted = name.encode()
        return b",".join([value for key, value in self.native["headers"] if key == wanted]).decode("latin-1")

    def scheme(self) -> str:
        return str(self.native.get("scheme", "http"))

    def client_address(self) -> str:
        return str((self.native.get("client") or [""])[0])


def _below(mount: str, path: str) -> str:
    """Servers differ on whether the path includes the mount prefix."""
    mount = mount.rstrip("/")
    return path[len(mount) :] if f"{path}/".startswith(f"{mount}/") else path


class RobotsMiddleware:
    """`app = RobotsMiddleware(app, policy)`"""

    def __init__(self, app: Callable[..., Awaitable[None]], policy: Policies) -> None:
        self.app = app
        # FastAPI(root_path=...) replaces the server's, but only once the request has passed us.
        self._own_mount = app.root_path if hasattr(app, "include_router") and hasattr(app, "root_path") else ""
        self._robots_hosts = attach(policy, self._framework())

    def _framework(self) -> Framework:
        return Framework()

    async def __call__(self, scope: _Message, receive: _Receive, send: _Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return

        user_agent = b""
        for name, value in scope["headers"]:
            if name == b"user-agent":
                # Repeated headers are joined, as a WSGI server joins them.
                user_agent = user_agent + b"," + value if user_agent else value
        mount = self._own_mount or scope.get("root_path", "")
        path = _below(mount, scope["path"]) if mount else scope["path"]
        query = scope.get("query_string", b"").decode("utf-8", "surrogateescape")
        request = _Request(scope, scope["method"], mount, path, query, user_agent.decode("latin-1"))
        site = self._robots_hosts.only or site_for(self._robots_hosts, request)

        if steps := site.screen(request):
            request.loop = asyncio.get_running_loop()
            if response := await run_async(steps):
                headers = [(name.lower().encode(), value.encode()) for name, value in response.headers]
                await send({"type": "http.response.start", "status": response.status, "headers": headers})
                await send({"type": "http.response.body", "body": response.body})
                return

        async def send_tagged(message: _Message) -> None:
            if message["type"] == "http.response.start":
                headers = message.get("headers", ())
                if not isinstance(headers, (list, tuple)):  # an iterator can be read only once
                    headers = message["headers"] = list(headers)
                tagged = site.tag(request, headers, _HEADER_NAMES)
                if tagged is not None:
                    # A copy, because an app may send the same message for every request.
                    message = {**message, "headers": tagged}
            await send(message)

        token = current_request.set(request)
        try:
            await self.app(scope, receive, send_tagged)
        finally:
            current_request.reset(token)
