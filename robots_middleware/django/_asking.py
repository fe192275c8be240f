"""The project as an app of its own, with all of its middleware, for when we ask it for a page."""

from collections.abc import Iterator
from typing import Any

from django.core.handlers.asgi import ASGIHandler
from django.core.handlers.wsgi import WSGIHandler, WSGIRequest, get_script_name
from django.db import connections
from django.urls import get_script_prefix, set_script_prefix
from django.utils import translation


def handler_for_asking(*, is_asgi: bool) -> Any:
    return ASGIHandler() if is_asgi else _QuietHandler()


class _QuietHandler(WSGIHandler):
    """Sends no signal as a request starts and ends, since those would close the connection of a TestCase."""

    def __call__(self, environ: Any, start_response: Any) -> Iterator[bytes]:  # type: ignore[override]
        prefix, response = get_script_prefix(), None
        set_script_prefix(get_script_name(environ))
        try:
            with translation.override(translation.get_language()):
                response = self.get_response(WSGIRequest(environ))
            start_response(f"{response.status_code} {response.reason_phrase}", list(response.items()))
            yield b""  # The headers may be all that is wanted.
            yield from response
        finally:
            set_script_prefix(prefix)
            for close in getattr(response, "_resource_closers", ()):
                close()
            for connection in connections.all(initialized_only=True):
                if not connection.in_atomic_block:
                    connection.close()
