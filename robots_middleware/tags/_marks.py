"""Marks: what a decorator leaves on a view, a class or a router, and how they are found again.

A marked thing records its mark on the request when it runs, which works under any framework. It also carries the mark
as a label. An adapter reads that where the framework chose a view which then did not run, as on a validation error.
"""

import functools
from collections.abc import Callable, Container, Iterable, Iterator
from enum import IntEnum
from types import CodeType, FrameType, FunctionType
from typing import Any, NamedTuple, TypeAlias

from .._plumbing.request import serving
from ._directives import Tags

_LABEL = "_robots_marks"
_WRAPPERS = "_robots_wrappers"
# The methods through which frameworks call a class. Wagtail's pages have `serve`.
DISPATCHERS = ("dispatch", "dispatch_request", "serve", "__call__")

# Goes up with each new mark. While it is 0 no route is looked at, and what was worked out under a lower one is stale.
generation = 0


class Level(IntEnum):
    """The order in which marks add up."""

    PATH = 0
    MEDIA_TYPE = 1
    ROUTER = 2
    CLASS = 3
    VIEW = 4
    ADD_TAGS = 5


_DECORATORS = Level.CLASS, Level.VIEW


class Mark(NamedTuple):
    level: Level
    source: str  # where it was set, for explanations
    tags: Tags
    listing: Any = None  # what @in_sitemap was given


Marks: TypeAlias = tuple[Mark, ...]


def in_order(marks: Marks) -> Marks:
    """As they add up: by level, and within a level as they are."""
    return tuple(sorted(marks, key=lambda mark: mark.level))


def record(mark: Mark) -> None:
    """Note on the current request, if there is one, that it has met this mark."""
    if current := serving.get():
        request = current[0]
        # Of two marks on one level the later counts. A view's outer decorator was applied later, but runs first.
        request.marks = (mark, *request.marks) if mark.level in _DECORATORS else (*request.marks, mark)
        request.on_mark(mark)


def label(target: object, marks: Marks) -> None:
    global generation
    setattr(target, _LABEL, marks)
    generation += 1


def marks_on(target: object) -> Marks:
    return getattr(target, "__dict__", {}).get(_LABEL, ())  # type: ignore[no-any-return]


def class_marks(cls: type) -> Marks:
    return tuple(mark for base in reversed(cls.__mro__) for mark in marks_on(base))


def layers_of(view: object) -> Iterator[Any]:
    """The view and whatever it wraps, from the outside in."""
    for _ in range(50):
        yield view
        view = view.func if isinstance(view, functools.partial) else getattr(view, "__wrapped__", None)
        if view is None:
            return


def view_marks(
    view: object, cls: type | None, handler: str, routed: Callable[[], Container[int]] | None = None
) -> Marks:
    """The marks of a view, of its class and of the method named `handler`.

    `routed` gives the app's `routed_ids`, for a framework whose routes are declared by decorators.
    """
    marks: Marks = ()
    if cls is not None:
        method = getattr(cls, handler, None) or (getattr(cls, "get", None) if handler == "head" else None)
        marks = class_marks(cls) + marks_on(method)
        for name in DISPATCHERS:
            marks += tuple(mark for mark in marks_on(getattr(cls, name, None)) if mark.level is Level.VIEW)
    if view is not cls:
        marks += next(filter(None, map(marks_on, layers_of(view))), ())
    return marks if routed is None else marks + tuple(_marks_from_above(view, routed))


# A decorator that stands above the route decorator wraps the view too late: the route already has the bare view.
# So the view is told of the wrapper, and its marks count unless that wrapper has a route of its own.


def note_wrapper(view: Any, wrapper: object, caller: FrameType) -> None:
    name = getattr(view, "__name__", "")
    if _is_decorating(caller, name):
        entry: tuple[object, FrameType | None] = wrapper, None
    elif isinstance(view, FunctionType) and caller.f_locals.get(name) is view:
        # `view = noindex(view)` means what the decorator would. Whether it is assigned so can only be seen later.
        entry = wrapper, caller
    else:
        return
    for layer in layers_of(view):
        if layer is view or isinstance(layer, FunctionType):
            # functools.wraps copies attributes to other functions, so the list says whose it is.
            vars(layer)[_WRAPPERS] = layer, [*_wrappers_of(layer)[-20:], entry]


def _is_decorating(caller: FrameType, name: str) -> bool:
    """Whether the caller is at the decorator lines of a function, or is itself a decorator on the one of this name."""
    frame: FrameType | None = caller
    for _ in range(4):
        if frame is None:
            break
        line = frame.f_lineno
        # A function's first line is that of its first decorator. Lambdas have names in angle brackets.
        for code in reversed(frame.f_code.co_consts):
            if type(code) is CodeType and code.co_firstlineno <= line:
                may_be_it = code.co_name == name or (frame is caller and code.co_name[0] != "<")
                if may_be_it and any((number or 0) >= line for *_, number in code.co_lines()):
                    return True
                break
        frame = frame.f_back
    return False


def _wrappers_of(view: object) -> list[tuple[object, FrameType | None]]:
    owner, wrappers = getattr(view, "__dict__", {}).get(_WRAPPERS, (None, []))
    return wrappers if owner is view else []


def _marks_from_above(view: Any, routed: Callable[[], Container[int]]) -> Iterator[Mark]:
    for wrapper, caller in _wrappers_of(view):
        took_its_name = caller is None or wrapper in layers_of(caller.f_locals.get(view.__name__))
        if took_its_name and id(wrapper) not in routed():
            yield marks_on(wrapper)[-1]


def routed_ids(views: Iterable[object]) -> set[int]:
    return {id(layer) for view in views for layer in layers_of(view)}
