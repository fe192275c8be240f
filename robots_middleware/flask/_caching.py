"""Flask-Caching stores what a view returns, without its tags, and a hit does not run the view again."""

import sys
from collections.abc import Callable
from typing import Any

from flask import Flask

from .._plumbing.request import serving


def keep_tagged_pages_out(app: Flask) -> None:
    backends = app.extensions["cache"]
    for backend in backends.values() if isinstance(backends, dict) else ():
        if not hasattr(backend.set, "skips_tagged_pages"):
            backend.set = _skipping_tagged_pages(backend.set)


def _skipping_tagged_pages(store: Callable[..., Any]) -> Callable[..., Any]:
    def set_unless_tagged(key: object, value: object, *args: Any, **kwargs: Any) -> Any:
        request = serving.get()
        if request and _is_called_by_a_decorator():
            routed = request.site.routing.route_marks(request)
            body = value[0] if isinstance(value, tuple) and value else value
            is_passed_on = any(call.result is value or call.result is body for call in request.calls)
            if is_passed_on or any(mark.tags and mark not in routed for mark in request.marks):
                return False
        return store(key, value, *args, **kwargs)

    set_unless_tagged.skips_tagged_pages = True  # type: ignore[attr-defined]
    return set_unless_tagged


def _is_called_by_a_decorator() -> bool:
    """By @cached or @memoize, which can do without. What the app stores itself must be stored."""
    frame: Any = sys._getframe(2)
    while frame and frame.f_globals.get("__name__") == "flask_caching":
        if frame.f_code.co_name == "decorated_function":
            return True
        frame = frame.f_back
    return False
