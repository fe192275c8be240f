"""Marks: what a decorator leaves on a view, a class or a router, and how they are found again.

A marked thing carries its mark as a label, which an adapter reads off the route that the framework matched. It also
reports the mark when it runs. That covers frameworks whose routes we cannot see, and views that call one another.
"""

import functools
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import suppress
from enum import IntEnum
from types import FunctionType
from typing import Any, NamedTuple, Protocol, TypeAlias
from weakref import WeakSet, ref

from .._plumbing.errors import log
from ._directives import LIFTS, Tags
from ._merge import combine

_LABEL = "_robots_marks"
_LATE = "_robots_late_marks"
# The methods through which frameworks call a class. Wagtail's pages have `serve`.
DISPATCHERS = ("dispatch", "dispatch_request", "serve", "__call__")
_TAKES_ANY_ARGUMENTS = 0x04 | 0x08  # the flags of a function's code for *args and **kwargs


class Level(IntEnum):
    """The order in which marks add up."""

    PATH = 0
    MEDIA_TYPE = 1
    ROUTER = 2
    CLASS = 3
    VIEW = 4
    ADD_TAGS = 5
    EDITOR = 6


class Mark:
    """Not a tuple, since each tagged response looks its marks up, and a tuple works its hash out anew each time."""

    __slots__ = ("level", "listing", "owner", "source", "tags")

    def __init__(self, level: Level, source: str, tags: Tags, listing: Any = None, owner: str = "") -> None:
        """`source` says where it was set, for explanations. `listing` is what @in_sitemap was given.

        `owner` is the qualified name of what a decorator put it on.
        """
        self.level, self.source, self.tags, self.listing, self.owner = level, source, tags, listing, owner


Marks: TypeAlias = tuple[Mark, ...]
# For marks that may be made anew for each request, as those of add_tags are.
shared_mark = functools.lru_cache(maxsize=1024)(Mark)


def in_order(marks: Marks) -> Marks:
    """As they add up: by level, and within a level as they are."""
    return tuple(sorted(marks, key=lambda mark: mark.level))


def restrictions_of(marks: Marks) -> Mark:
    """What these add up to. It lifts nothing, as befits marks that are not a route's own."""
    last = (marks := in_order(marks))[-1]
    return shared_mark(last.level, last.source, combine(tuple(mark.tags for mark in marks)), last.listing, last.owner)


class MarkCache(Protocol):
    def forget_marks(self) -> None: ...


# Whatever remembers the marks of routes. Each is told when something that may have a route gets another mark.
mark_caches: WeakSet[MarkCache] = WeakSet()


def _clear_caches() -> None:
    for cache in list(mark_caches):
        cache.forget_marks()


def label(target: object, marks: Marks, *, is_new: bool = False) -> None:
    setattr(target, _LABEL, marks)
    if not is_new:
        _clear_caches()


def marks_on(target: object) -> Marks:
    return getattr(target, "__dict__", {}).get(_LABEL, ())  # type: ignore[no-any-return]


def class_marks(cls: type) -> Marks:
    return tuple(mark for base in reversed(cls.__mro__) for mark in marks_on(base))


def layers_of(view: object) -> Iterator[Any]:
    """The view and whatever it wraps, from the outside in."""
    for _ in range(50):
        yield view
        view = view.func if isinstance(view, functools.partial) else getattr(view, "__wrapped__", None) or _held(view)
        if view is None:
            return


def _held(wrapper: object) -> object:
    """The view in the closure of a decorator that does without functools.wraps, as FastHTML's and DRF's do.

    A page may also hold a view that it merely uses. So we look only into a function that is shaped like a decorator's
    wrapper or comes from another package, and pass over a view that was defined in the same function as it.
    """
    if not (isinstance(wrapper, FunctionType) and wrapper.__closure__):
        return None
    code, held = wrapper.__code__, []
    for cell in wrapper.__closure__:
        with suppress(ValueError):  # The cell is still empty.
            value = cell.cell_contents
            if isinstance(value, FunctionType) or (isinstance(value, functools.partial) and marks_on(value)):
                scope = getattr(value, "__qualname__", "").rpartition("<locals>")[0]
                held += [] if scope and code.co_qualname.startswith(scope) else [value]
    if foreign := [value for value in held if _package_of(value) != _package_of(wrapper)]:
        # A library's wrapper also holds helpers, its own or the site's.
        held = [value for value in held if marks_on(value) or late_marks_on(value)] or foreign[-1:]
    elif not (code.co_flags & _TAKES_ANY_ARGUMENTS or wrapper.__name__ != code.co_name):
        return None
    return held[0] if len(held) == 1 else None


def _package_of(function: object) -> str:
    return str(function.__module__).partition(".")[0]


def module_of(view: object) -> str | None:
    """Where the view itself was written, whatever wraps it."""
    return getattr([*layers_of(view)][-1], "__module__", None)


def view_marks(view: object, cls: type | None, handler: str, routed: Callable[[], Container[object]]) -> Marks:
    """The marks of a view, of its class and of the method named `handler`. `routed` gives the app's `routed_marks`."""
    marks: Marks = ()
    if cls is not None:
        method = getattr(cls, handler, None) or (getattr(cls, "get", None) if handler == "head" else None)
        marks = class_marks(cls) + labels_in(method)
        for name in DISPATCHERS:
            marks += tuple(mark for mark in marks_on(getattr(cls, name, None)) if mark.level is Level.VIEW)
    if view is not cls:
        marks += labels_in(view)
    late = (each.mark for layer in layers_of(view) for each in unrouted_marks(layer, routed))
    return marks + tuple(map(_as_late, dict.fromkeys(late)))


@functools.lru_cache(maxsize=1024)
def _as_late(mark: Mark) -> Mark:
    if any(tag.name in (*LIFTS, "all") for tag in mark.tags):
        log.warning("The mark on %s lifts nothing, since it came after the route. Put it below that.", mark.source)
    return restrictions_of((mark,))


def labels_in(view: object) -> Marks:
    """From the innermost layer out. A wrapper often repeats the label of what it wraps."""
    return tuple(dict.fromkeys(mark for layer in layers_of(view) for mark in reversed(marks_on(layer))))[::-1]


# A decorator that stands above the route decorator wraps the view too late: the route already has the bare view.
# So the view is told of each mark, which counts for it unless the app has a route for the view with that mark.


class LateMark(NamedTuple):
    mark: Mark
    wrapper: "ref[Any]"


def _effect_of(mark: Mark) -> object:
    """An app's factory marks a view anew for each app, so marks are told apart by what they do."""
    return mark.tags, bool(mark.listing)


def note_wrapper(view: Any, wrapper: object, mark: Mark) -> None:
    for layer in layers_of(view):
        if layer is view or isinstance(layer, FunctionType):
            # functools.wraps copies attributes to other functions, so this says whose they are.
            vars(layer)[_LATE] = layer, {**late_marks_on(layer), _effect_of(mark): LateMark(mark, ref(wrapper))}
    _clear_caches()


def late_marks_on(view: object) -> dict[object, LateMark]:
    owner, marks = getattr(view, "__dict__", {}).get(_LATE, (None, {}))
    return marks if owner is view else {}


def unrouted_marks(view: object, routed: Callable[[], Container[object]]) -> list[LateMark]:
    return [late for effect, late in late_marks_on(view).items() if (id(view), effect) not in routed()]


def routed_marks(views: Iterable[object]) -> set[object]:
    return {(id(layer), _effect_of(mark)) for view in views for mark in labels_in(view) for layer in layers_of(view)}
