"""Puts a mark on a view, a class or a router, in such a way that it is recorded when that thing runs."""

import copy
import functools
import sys
from collections.abc import Callable
from contextlib import suppress
from types import FunctionType, MethodType
from typing import Any, TypeVar, overload
from weakref import WeakValueDictionary

from .._plumbing.errors import PolicyError
from .._plumbing.request import apart, serving
from . import _idle
from ._directives import Tags
from ._marks import DISPATCHERS, Level, Mark, class_marks, label, marks_on, note_wrapper, record

T = TypeVar("T")

# One of these is on every blueprint, router, app, route and URL pattern.
_ROUTER_ATTRIBUTES = ("deferred_functions", "url_map", "routes", "matches", "resolve")

# Before 0.137, FastAPI copies a router's routes into the app and keeps no link to the router.
marked_routers: WeakValueDictionary[int, Any] = WeakValueDictionary()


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
        if isinstance(target, type):
            return _mark_class(target, self._mark(Level.CLASS, f"class {target.__name__}"))
        if isinstance(target, staticmethod | classmethod):
            return type(target)(self(target.__func__))
        if isinstance(target, tuple) and len(target) == 3 and not _is_router(target[0]):  # Django's include()
            patterns: Any = getattr(target[0], "urlpatterns", target[0])
            return (self(list(patterns)), *target[1:])
        if isinstance(target, list | tuple) and all(map(_is_router, target)):
            # Copies, because the same patterns may be included elsewhere without the mark.
            return [self(copy.copy(route)) for route in target]
        if _is_router(target):
            _mark_router(getattr(target, "router", target), self._mark(Level.ROUTER, "router"))
            return target
        if not callable(target):
            raise PolicyError(
                f"cannot mark {target!r}: expected a view, a class, a router, a blueprint or an include(); "
                "for options, use robots_tag(..., agent=...)"
            )
        name = getattr(getattr(target, "view_class", target), "__name__", type(target).__name__)
        wrapper = _wrap(target, target, self._mark(Level.VIEW, f"view {name}"))
        if hasattr(target, "__dict__") and not isinstance(target, MethodType):
            note_wrapper(target, wrapper, sys._getframe(1))
        return wrapper

    def _mark(self, level: Level, source: str) -> Mark:
        mark = Mark(level, source, self._tags, self._listing)
        if self._listing:
            _idle.note_listing(mark)
        return mark


def _is_router(target: object) -> bool:
    return not isinstance(target, FunctionType) and any(hasattr(target, name) for name in _ROUTER_ATTRIBUTES)


# Views


class _MarkedCall(functools.partial[Any]):
    """Wraps a generator function or a callable object, and still passes for one.

    A generator that wrapped another would record its mark only after the headers had been sent.
    """

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        for mark in reversed(marks_on(self)):
            record(mark)
        return super().__call__(*args, **kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)


def _wrap(view: Any, call: Callable[..., Any], mark: Mark) -> Any:
    """A wrapper that looks like `view`, records the mark and runs `call`."""
    import inspect

    # The wrapper gets the view's globals, below, so it can reach ours only through its closure.
    record_mark = record

    def sync_wrapper(*args: Any, **kwargs: Any) -> Any:
        record_mark(mark)
        return call(*args, **kwargs)

    async def async_wrapper(*args: Any, **kwargs: Any) -> Any:
        record_mark(mark)
        return await call(*args, **kwargs)

    wrapper: Any
    generator = inspect.isgeneratorfunction(view) or inspect.isasyncgenfunction(view)
    if generator or not isinstance(view, FunctionType | MethodType):
        wrapper = _MarkedCall(call)
    else:
        template = async_wrapper if inspect.iscoroutinefunction(view) else sync_wrapper
        # Older FastAPI evaluates string annotations in the wrapper's globals, so they must be the view's.
        namespace = getattr(inspect.unwrap(view), "__globals__", globals())
        wrapper = FunctionType(template.__code__, namespace, closure=template.__closure__)
    functools.update_wrapper(wrapper, view)
    label(wrapper, (*marks_on(view), mark))
    return wrapper


# Classes


def _mark_class(cls: type[Any], mark: Mark) -> type:
    label(cls, (*marks_on(cls), mark))
    if hasattr(cls, "guards") and hasattr(cls, "get_route_handlers"):  # Litestar's Controller

        async def guard(connection: object, handler: object) -> None:
            record(mark)

        # On the base class the attribute is an empty slot.
        cls.guards = [guard, *(cls.guards if isinstance(cls.guards, list | tuple) else ())]
        return cls
    names = _idle.entry_points(cls)
    for name in names:
        _wrap_method(cls, name, mark)
    if not names:
        _idle.note_class(cls)
    elif names[0] in DISPATCHERS and len(class_marks(cls)) == 1:
        _follow_overrides(cls, names[0])
    return cls


def _wrap_method(cls: type[Any], name: str, mark: Mark) -> None:
    def inherited(self: object, *args: Any, **kwargs: Any) -> Any:
        # Through super(), so that a subclass's mixins (a login check, say) are not skipped.
        return getattr(super(cls, self), name)(*args, **kwargs)

    method = getattr(cls, name)
    setattr(cls, name, _wrap(method, method if name in vars(cls) else inherited, mark))


def _follow_overrides(cls: type[Any], name: str) -> None:
    """A subclass inherits the mark, even if it or a mixin replaces the method that records it."""
    own_hook = vars(cls).get("__init_subclass__")

    def on_subclass(subclass: type[Any], /, **options: Any) -> None:
        (own_hook.__get__(None, subclass) if own_hook else super(cls, subclass).__init_subclass__)(**options)
        method = getattr(subclass, name)
        if isinstance(method, FunctionType) and not set(class_marks(subclass)) <= set(marks_on(method)):
            for mark in class_marks(subclass):
                _wrap_method(subclass, name, mark)

    cls.__init_subclass__ = classmethod(on_subclass)  # type: ignore[assignment]


# Routers


class _Passage:
    """Stands in for the method through which Starlette sends a request into a router, a mount or a route."""

    def __init__(self, router: object, enter: Callable[..., Any]) -> None:
        self.router, self._enter = router, enter

    def __call__(self, scope: Any, receive: Any, send: Any) -> Any:
        if (current := serving.get()) and scope is not current[0].native and current[0].is_unrelated(scope):
            return apart(self._enter(scope, receive, send))
        for mark in marks_on(self.router):
            record(mark)
        return self._enter(scope, receive, send)


def _mark_router(router: Any, mark: Mark) -> None:
    label(router, (*marks_on(router), mark))
    marked_routers[id(router)] = router
    if hasattr(router, "matches") or hasattr(router, "middleware_stack"):
        for name in ("handle", "middleware_stack"):
            enter = getattr(router, name, None)
            if enter and not (isinstance(enter, _Passage) and enter.router is router):
                setattr(router, name, _Passage(router, enter))
        # In a router that it includes, FastAPI makes a plain Starlette route anew from its endpoint.
        if isinstance(getattr(router, "endpoint", None), FunctionType) and not hasattr(router, "dependant"):
            router.endpoint = _wrap(router.endpoint, router.endpoint, mark)
    elif hasattr(router, "url_value_preprocessor"):  # a blueprint or an app of Flask or Quart
        # Flask refuses new hooks on a blueprint that is registered. Its adapter reads the label anyway.
        with suppress(AssertionError):
            router.url_value_preprocessor(lambda endpoint, arguments: record(mark))
    elif not hasattr(router, "resolve"):  # Django's adapter reads the labels on URL patterns
        _idle.note_router(router)
