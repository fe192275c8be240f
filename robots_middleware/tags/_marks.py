"""Puts marks on views, classes and routers, and finds them again.

A decorated function is wrapped. The wrapper records its mark on the request when it runs, which works under
any framework. It is also labelled, so that an adapter can find the mark by route when the view does not run:
on a validation error, on a cache hit, or while a sitemap is built.
"""

import copy
import functools
import sys
from collections.abc import Callable, Container, Iterable, Iterator
from enum import IntEnum
from types import FunctionType, MethodType
from typing import Any, NamedTuple, TypeAlias, TypeVar, overload
from weakref import WeakValueDictionary

from .._base.errors import PolicyError
from .._base.http import current_request
from ._directives import Tags

T = TypeVar("T")

_LABEL = "_robots_marks"
_WRAPPERS = "_robots_wrappers"
# One of these is on every blueprint, router, app, route and URL pattern.
_ROUTER_ATTRIBUTES = ("deferred_functions", "url_map", "routes", "matches", "resolve")
_DISPATCHERS = ("dispatch", "dispatch_request", "__call__")

# Older FastAPI copies a router's routes into the app and keeps no link to the router.
marked_routers: WeakValueDictionary[int, Any] = WeakValueDictionary()


class Level(IntEnum):
    """The order in which marks add up."""

    PATH = 0
    MEDIA_TYPE = 1
    ROUTER = 2
    CLASS = 3
    VIEW = 4
    ADD_TAGS = 5


class Mark(NamedTuple):
    level: Level
    source: str  # where it was set, for explanations
    tags: Tags
    listing: Any = None  # what @in_sitemap was given


Marks: TypeAlias = tuple[Mark, ...]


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
            router = getattr(target, "router", target)
            _label(router, router, self._mark(Level.ROUTER, "router"))
            marked_routers[id(router)] = router
            return target
        if not callable(target):
            raise PolicyError(
                f"cannot mark {target!r}: expected a view, a class, a router, a blueprint or an include(); "
                "for options, use robots_tag(..., agent=...)"
            )
        name = getattr(getattr(target, "view_class", target), "__name__", type(target).__name__)
        wrapper = _wrap(target, target, self._mark(Level.VIEW, f"view {name}"))
        _remember(target, wrapper)
        return wrapper

    def _mark(self, level: Level, source: str) -> Mark:
        return Mark(level, source, self._tags, self._listing)


def _is_router(target: object) -> bool:
    return not isinstance(target, FunctionType) and any(hasattr(target, name) for name in _ROUTER_ATTRIBUTES)


def _label(target: object, original: object, mark: Mark) -> None:
    setattr(target, _LABEL, (*marks_on(original), mark))


def _remember(view: Any, wrapper: object) -> None:
    """For a decorator above the route decorator: the route has the view, and only the view knows the wrapper."""
    if hasattr(view, "__dict__") and not isinstance(view, MethodType):
        vars(view)[_WRAPPERS] = (view, [*_wrappers_of(view), wrapper])


def _wrappers_of(view: object) -> list[object]:
    # functools.wraps copies attributes to other functions, so the entry says whose it is.
    owner, wrappers = getattr(view, "__dict__", {}).get(_WRAPPERS, (None, []))
    return wrappers if owner is view else []


def _record(mark: Mark) -> None:
    request = current_request.get()
    if request is not None:
        # Outer decorators run first but were applied last, and the later one counts.
        request.marks = (mark, *request.marks)
        request.on_mark(mark)


class _MarkedCall(functools.partial[Any]):
    """Wraps a generator function or a callable object, and still passes for one.

    A generator that wrapped another would record its mark only after the headers had been sent.
    """

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        for mark in reversed(marks_on(self)):
            _record(mark)
        return super().__call__(*args, **kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)


def _wrap(view: Any, call: Callable[..., Any], mark: Mark) -> Any:
    """A wrapper that looks like `view`, records the mark and runs `call`."""
    import inspect

    record = _record

    def sync_wrapper(*args: Any, **kwargs: Any) -> Any:
        record(mark)
        return call(*args, **kwargs)

    async def async_wrapper(*args: Any, **kwargs: Any) -> Any:
        record(mark)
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
    _label(wrapper, view, mark)
    return wrapper


def _mark_class(cls: type[Any], mark: Mark) -> type:
    _label(cls, cls, mark)
    # Behind a plain adapter nothing looks the class up, so its entry point has to record the mark.
    own = {name for base in cls.__mro__ for name, value in vars(base).items() if isinstance(value, FunctionType)}
    dispatchers = [name for name in _DISPATCHERS if name in own][:1]
    for name in dispatchers or [name for name in own if name.startswith("on_")]:  # Falcon's responders
        method = getattr(cls, name)
        setattr(cls, name, _wrap(method, method if name in vars(cls) else _next_in_line(cls, name), mark))
    return cls


def _next_in_line(cls: type[Any], name: str) -> Callable[..., Any]:
    """Calls through super(), so that a subclass's mixins (a login check, say) are not skipped."""
    return lambda self, *args, **kwargs: getattr(super(cls, self), name)(*args, **kwargs)


def marks_on(target: object) -> Marks:
    return getattr(target, "__dict__", {}).get(_LABEL, ())  # type: ignore[no-any-return]


def layers_of(view: object) -> Iterator[Any]:
    """The view and whatever it wraps, from the outside in."""
    for _ in range(50):
        yield view
        view = view.func if isinstance(view, functools.partial) else getattr(view, "__wrapped__", None)
        if view is None:
            return


def routed_ids(views: Iterable[object]) -> set[int]:
    return {id(layer) for view in views for layer in layers_of(view)}


def view_marks(view: object, cls: type | None, handler: str, routed: Container[int] | None = None) -> Marks:
    """The marks of a view, of its class and of the method named `handler`.

    `routed` holds the app's `routed_ids`. A wrapper that is not among them stood above the route decorator.
    """
    marks: Marks = ()
    if cls is not None:
        marks = tuple(mark for base in reversed(cls.__mro__) for mark in marks_on(base))
        method = getattr(cls, handler, None) or (getattr(cls, "get", None) if handler == "head" else None)
        marks += marks_on(method)
        for name in _DISPATCHERS:
            marks += tuple(mark for mark in marks_on(getattr(cls, name, None)) if mark.level is Level.VIEW)
    if view is not cls:
        marks += next(filter(None, map(marks_on, layers_of(view))), ())
    if routed is not None and not _keeps_its_name(view):
        marks += tuple(_marks_from_above(view, routed))
    return marks


def _keeps_its_name(view: object) -> bool:
    """A decorator written above a view takes the view's name. Any other wrapper is for another route or app."""
    module = sys.modules.get(getattr(view, "__module__", None) or "")
    return getattr(module, "__dict__", {}).get(getattr(view, "__name__", "")) is view


def _marks_from_above(view: object, routed: Container[int]) -> Iterator[Mark]:
    for wrapper in _wrappers_of(view):
        if id(wrapper) not in routed:
            yield marks_on(wrapper)[-1]
            yield from _marks_from_above(wrapper, routed)
