"""The decorator that puts a mark on a view, a class or a router."""

from types import FunctionType, MethodType
from typing import Any, TypeVar, overload

from .._plumbing.errors import PolicyError
from .._plumbing.request import serving
from . import _registry
from ._classes import mark_class
from ._directives import Tags
from ._marks import Level, Mark, note_wrapper, shared_mark
from ._routers import mark_include, mark_routers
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
            return mark_class(target, self._mark(Level.CLASS, f"class {target.__name__}", target))
        if isinstance(target, staticmethod | classmethod):
            return type(target)(self(target.__func__))
        is_include = isinstance(target, tuple) and len(target) == 3 and not _is_router(target[0])
        if is_include or _is_router(target) or (isinstance(target, list | tuple) and all(map(_is_router, target))):
            return (mark_include if is_include else mark_routers)(target, self._mark(Level.ROUTER, "router", target))
        if not callable(target):
            raise PolicyError(
                f"cannot mark {target!r}: expected a view, a class, a router, a blueprint or an include(); "
                "for options, use robots_tag(..., agent=...)"
            )
        named = getattr(target, "view_class", target)
        mark = self._mark(Level.VIEW, f"view {getattr(named, '__name__', type(named).__name__)}", named)
        wrapper = wrap(target, target, mark)
        # A mark that is made during a request is for that request alone.
        if hasattr(target, "__dict__") and not isinstance(target, MethodType) and not _is_in_a_request():
            note_wrapper(target, wrapper, mark)
            # django-ninja has one route for all of a path's views, and so hides the bare one from us.
            if operation := getattr(target, "_ninja_operation", None):
                operation.view_func = wrap(operation.view_func, operation.view_func, mark)
        return wrapper

    def _mark(self, level: Level, source: str, target: object) -> Mark:
        if self._listing is None:
            return shared_mark(level, source, self._tags, None, _qualified_name(target))
        _registry.first_listing = _registry.first_listing or source
        return Mark(level, source, self._tags, self._listing)


def _is_in_a_request() -> bool:
    request = serving.get()
    return bool(request and not request.site.routing.may_be_loading_routes(request))


def _qualified_name(target: object) -> str:
    if hasattr(target, "__qualname__"):
        return f"{target.__module__}.{target.__qualname__}"
    label = getattr(target, "name", None) or getattr(target, "path", None)
    return f"{type(target).__name__} {label}" if isinstance(label, str) else type(target).__name__


def _is_router(target: object) -> bool:
    return not isinstance(target, FunctionType) and any(hasattr(target, name) for name in _ROUTER_ATTRIBUTES)
