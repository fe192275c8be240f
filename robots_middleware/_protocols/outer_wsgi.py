"""A thin layer around a whole WSGI app, for the responses that are made outside our middleware."""

from collections.abc import Iterable
from typing import Any

from .._engine.engine import TEXT_NAMES, Engine
from .._engine.hosts import Hosts
from .._engine.outer_layer import tag_from_outside
from .._plumbing.request import SEEN_KEY
from .._plumbing.waiting import run
from . import wsgi


class OuterWsgi:
    def __init__(self, app: Any, hosts: Hosts) -> None:
        self.app, self._hosts = app, hosts

    def __call__(self, environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        request, chosen = wsgi.translate(environ), list[Engine]()
        environ[SEEN_KEY] = chosen.append

        def start_tagged(status: str, headers: list[tuple[str, str]], *exc_info: Any, **named: Any) -> Any:
            tagged = run(tag_from_outside(self._hosts, request, chosen, status, list(headers), TEXT_NAMES))
            return start_response(status, tagged or headers, *exc_info, **named)

        return self.app(environ, start_tagged)  # type: ignore[no-any-return]
