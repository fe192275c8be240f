"""The decorator that puts a mark on a view, a class or a router."""

import sys
from types import FunctionType, MethodType
from typing import Any, TypeVar, overload

from .._plumbing.errors import PolicyError
from . import _registry
from ._call_site import replaces_view
from ._directives import Tags
from ._marks import Level, Mark, note_wrapper, shared_mark
from ._wrappers import wrap

T = TypeVar("T")

# One of these is on every blueprint, router, app, route and URL pattern.
_ROUTER_ATTRIBUTES = ("deferred_functions", "url_map", "routes", "matches", "resolve")


class Marker:
    """A decorator for a view, a method, a view class, a blueprint, a router or an `include()`."""

    def __init__(self, tags: Tags = (), listing: object = None) -> None:
        self._tags = tags
        self._listing = listing

    @overload
    def __call__(self) -> "Marker": ...
    @overload
    def __call__(self, target: T, /) -> T: ...
    def __call__(self, *targets: Any) -> Any:
        if not targets:
            return self
        (target,) = targets
        _registry.has_marks = True
        if isinstance(target, type):
            from ._classes import mark_class

            return mark_class(target, self._mark(Level.CLASS, f"class {target.__name__}"))
        if isinstance(target, staticmethod | classmethod):
            return type(target)(self(target.__func__))
        is_include = isinstance(target, tuple) and len(target) == 3 and not _is_router(target[0])
        if is_include or _is_router(target) or (isinstance(target, list | tuple) and all(map(_is_router, target))):
            from ._routers import mark_include, mark_routers

            return (mark_include if is_include else mark_routers)(target, self._mark(Level.ROUTER, "router"))
        if not callable(target):
            raise PolicyError(
                f"cannot mark {target!r}: expected a view, a class, a router, a blueprint or an include(); "
                "for options, use robots_tag(..., agent=...)"
            )
        name = getattr(getattr(target, "view_class", target), "__name__", type(target).__name__)
        wrapper = wrap(target, target, self._mark(Level.VIEW, f"view {name}"))
        can_be_told = hasattr(target, "__dict__") and not isinstance(target, MethodType)
        if can_be_told and replaces_view(sys._getframe(1), getattr(target, "__name__", "")):
            note_wrapper(target, wrapper)
            _registry.has_decorated_views = True
        return wrapper

    def _mark(self, level: Level, source: str) -> Mark:
        if self._listing is None:
            return shared_mark(level, source, self._tags)
        _registry.first_listing = _registry.first_listing or source
        return Mark(level, source, self._tags, self._listing)


def _is_router(target: object) -> bool:
    return not isinstance(target, FunctionType) and any(hasattr(target, name) for name in _ROUTER_ATTRIBUTES)
