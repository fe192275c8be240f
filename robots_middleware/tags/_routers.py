"""Marks a router, a blueprint or URL patterns. Each is known by its attributes, so that no framework is imported."""

import copy
from collections.abc import Callable
from contextlib import suppress
from types import FunctionType
from typing import Any

from .._plumbing.errors import PolicyError
from .._plumbing.request import SEEN_KEY, serving
from . import _registry
from ._marks import Mark, label, marks_on
from ._recording import record
from ._wrappers import MarkedCall, wrap


def mark_include(include: tuple[Any, ...], mark: Mark) -> tuple[Any, ...]:
    """For what Django's include() returns."""
    return mark_routers(list(getattr(include[0], "urlpatterns", include[0])), mark), *include[1:]


def mark_routers(target: Any, mark: Mark) -> Any:
    if isinstance(target, list | tuple):
        # Copies, because the same patterns may be included elsewhere without the mark.
        return [mark_routers(copy.copy(route), mark) for route in target]
    is_bottle = hasattr(target, "install") and hasattr(target, "plugins")
    router = target if is_bottle else getattr(target, "router", target)
    if is_bottle:
        router.install(lambda view: wrap(view, view, mark))
    elif hasattr(router, "matches") or hasattr(router, "middleware_stack"):
        _mark_starlette_router(router, mark)
    elif hasattr(router, "url_value_preprocessor"):  # a blueprint or an app of Flask or Quart
        # Flask refuses new hooks on a blueprint that is registered. Its adapter reads the label anyway.
        with suppress(AssertionError):
            router.url_value_preprocessor(lambda endpoint, arguments: record(mark))
    elif hasattr(router, "resolve"):
        _mark_django_views(router, mark)
    elif hasattr(router, "guards"):
        add_guard(router, mark)
    else:
        raise PolicyError(
            f"cannot mark this {type(target).__name__}: a request cannot be seen to pass through it. "
            f"{_registry.USE_A_PATTERN}"
        )
    if hasattr(router, "__dict__"):
        label(router, (*marks_on(router), mark))
    return target


def add_guard(layer: Any, mark: Mark) -> None:
    """For a controller or a router of Litestar."""

    async def guard(connection: object, handler: object) -> None:
        record(mark)

    # On the base class of controllers, the attribute is an empty slot.
    layer.guards = [guard, *(layer.guards if isinstance(layer.guards, list | tuple) else ())]


class _Passage:
    """Stands in for the method through which Starlette sends a request into a router, a mount or a route."""

    def __init__(self, router: object, enter: Callable[..., Any]) -> None:
        self.router, self._enter = router, enter

    def __call__(self, scope: Any, receive: Any, send: Any) -> Any:
        if is_a_views_own_request(scope):
            return apart(self._enter, scope, receive, send)
        for mark in marks_on(self.router):
            record(mark)
        return self._enter(scope, receive, send)


def is_a_views_own_request(scope: Any) -> bool:
    """Middleware may make a new scope too, but that comes before the app's router."""
    request = None if SEEN_KEY in scope else serving.get()
    return bool(request and (request.matched is not None or "endpoint" in request.native))


async def apart(app: Callable[..., Any], scope: Any, receive: Any, send: Any) -> None:
    """A request that a view makes must leave no marks on its page."""
    token = serving.set(None)
    try:
        await app(scope, receive, send)
    finally:
        serving.reset(token)


def _mark_starlette_router(router: Any, mark: Mark) -> None:
    _registry.marked_routers[id(router)] = router
    for name in ("handle", "middleware_stack"):
        enter = getattr(router, name, None)
        if enter and not (isinstance(enter, _Passage) and enter.router is router):
            setattr(router, name, _Passage(router, enter))
    # In a router that it includes, FastAPI makes a plain Starlette route anew from its endpoint.
    if isinstance(getattr(router, "endpoint", None), FunctionType) and not hasattr(router, "dependant"):
        router.endpoint = wrap(router.endpoint, router.endpoint, mark)


class _SameView(MarkedCall):
    """Equal to the view that it wraps, so that Django's reverse(view) still finds the pattern."""

    def __eq__(self, other: object) -> bool:
        return bool(self.func == other)

    def __hash__(self) -> int:
        return hash(self.func)


def _mark_django_views(pattern: Any, mark: Mark) -> None:
    """The views carry the mark too, because django-cms makes an apphook's patterns anew from their views."""
    if pattern.callback is None:
        below = vars(pattern)["url_patterns"] = list(map(copy.copy, pattern.url_patterns))
        for each in below:
            _mark_django_views(each, mark)
    else:
        pattern.callback = wrap(pattern.callback, pattern.callback, mark, as_object=_SameView)
