"""A thin layer around a whole ASGI app, for the responses that are made outside our middleware."""

from typing import Any

from .._engine.engine import BYTE_NAMES, Engine
from .._engine.hosts import Hosts
from .._engine.outer_layer import tag_from_outside
from .._plumbing.request import SEEN_KEY
from .._plumbing.waiting import run_async
from .asgi_request import translate


class OuterAsgi:
    def __init__(self, app: Any, hosts: Hosts) -> None:
        self.app, self._hosts = app, hosts

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        request, chosen = translate(scope), list[Engine]()
        scope[SEEN_KEY] = chosen.append

        async def send_tagged(message: Any) -> None:
            if message["type"] == "http.response.start":
                headers = list(message.get("headers", ()))
                steps = tag_from_outside(self._hosts, request, chosen, message["status"], headers, BYTE_NAMES)
                tagged = await run_async(steps)
                message = {**message, "headers": tagged or headers}
            await send(message)

        await self.app(scope, receive, send_tagged)
