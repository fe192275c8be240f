"""Lets a plain adapter use what we know of the framework that it wraps."""

import sys
from typing import Any

from ._plumbing.errors import PolicyError, log
from ._plumbing.request import Request
from ._plumbing.wrapping import middleware_chain
from ._site.framework import Framework
from ._site.routing import Routing
from .tags import _registry
from .tags._marks import Marks
from .tags._unseen_routes import check_for_late_marks


def framework_of(app: Any) -> Framework:
    """It imports the code for a framework only if the app turns out to be one of that framework's."""
    if _is_a(app, "aiohttp.web", "Application") or _is_a(app, "tornado.web", "Application"):
        raise PolicyError(f"app: {app!r:.80} is neither an ASGI nor a WSGI app, so this middleware cannot wrap it")
    is_inside = False
    for layer in middleware_chain(app):
        if _is_a(layer, "starlette.routing", "Router") or _is_a(layer, "starlette.applications", "Starlette"):
            from .starlette._framework import StarletteFramework

            return StarletteFramework(getattr(layer, "router", layer), app)
        if _is_a(layer, "flask.app", "Flask"):
            from .flask._framework import FlaskFramework

            return FlaskFramework(layer, around=None if is_inside else app)
        if _is_a(layer, "django.core.handlers.base", "BaseHandler"):
            from .django._handlers import WrappedDjango

            return WrappedDjango(layer)
        # As in `app.wsgi_app = RobotsMiddleware(app.wsgi_app, policy)`.
        is_inside = hasattr(layer, "__self__")
    return _UnknownFramework(app)


def _is_a(value: object, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


class _UnknownFramework(Framework):
    def __init__(self, wrapped: object) -> None:
        self._wrapped, self._unseen = wrapped, _UnseenRouting(wrapped)
        super().__init__(self._unseen)

    def on_start(self) -> None:
        self._unseen.check_at_start()

    def objects(self) -> object:
        return self._wrapped


class _UnseenRouting(Routing):
    """Its marks are checked again at the start, since routes may be added after the adapter, as in Quart."""

    def __init__(self, app: object) -> None:
        super().__init__()
        self._app = app
        self.check_at_start()
        self._has_started = False

    def check_at_start(self) -> None:
        self._has_started = True
        if _registry.has_marks:
            check_for_late_marks(self._app)

    def route_marks(self, request: Request) -> Marks:
        if not self._has_started:
            try:
                self.check_at_start()
            except PolicyError as error:
                # The server did not say when it started. To fail now would take every page down.
                log.error("%s", error)
        return ()
