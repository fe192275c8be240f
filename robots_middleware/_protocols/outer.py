"""A thin layer around a whole app, for the responses that are made outside our middleware."""

from collections.abc import Iterable
from typing import Any

from .._engine.engine import BYTE_NAMES, TEXT_NAMES, Engine
from .._engine.outer_layer import tag_from_outside
from .._plumbing.request import MET
from .._site.hosts import Hosts


class OuterAsgi:
    def __init__(self, app: Any, hosts: Hosts[Engine]) -> None:
        from .asgi import translate

        self.app, self._hosts, self._translate = app, hosts, translate

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        request, met = self._translate(scope), list[Engine]()
        scope[MET] = met.append

        async def send_tagged(message: Any) -> None:
            if message["type"] == "http.response.start":
                headers = list(message.get("headers", ()))
                tagged = tag_from_outside(self._hosts, request, met, message["status"], headers, BYTE_NAMES)
                message = {**message, "headers": tagged or headers}
            await send(message)

        await self.app(scope, receive, send_tagged)


class OuterWsgi:
    def __init__(self, hosts: Hosts[Engine]) -> None:
        from .wsgi import translate

        self._hosts, self._translate = hosts, translate

    def around(self, app: Any, environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        request, met = self._translate(environ), list[Engine]()
        environ[MET] = met.append

        def start_tagged(status: str, headers: list[tuple[str, str]], *exc_info: Any, **named: Any) -> Any:
            tagged = tag_from_outside(self._hosts, request, met, status, list(headers), TEXT_NAMES)
            return start_response(status, tagged or headers, *exc_info, **named)

        return app(environ, start_tagged)  # type: ignore[no-any-return]
