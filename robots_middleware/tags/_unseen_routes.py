"""Finds the marks in an app whose routes we cannot read, by looking through the objects that it holds."""

import gc
from collections import deque
from collections.abc import Iterator
from functools import cache
from types import FrameType, FunctionType, ModuleType
from typing import Any

from .._plumbing.errors import PolicyError, log
from ._marks import Mark, class_marks, layers_of, marks_on, routed_marks, unrouted_marks


def _objects_in(root: object, most: int, most_steps: int) -> Iterator[Any]:
    seen, queue = {id(root)}, deque([(root, 0)])
    while queue and len(seen) < most:
        found, steps = queue.popleft()
        yield found
        # By its type, since a lazy proxy would run the app's code to answer isinstance().
        if issubclass(kind := type(found), type | ModuleType | FrameType) or steps == most_steps:
            continue
        # A function's globals are its whole module, and lead on to the rest of the process.
        for each in [found.__closure__] if kind is FunctionType else gc.get_referents(found):  # type: ignore[attr-defined]
            if id(each) not in seen and gc.is_tracked(each):
                seen.add(id(each))
                queue.append((each, steps + 1))


def check_for_late_marks(app: object) -> None:
    """A route that holds a bare view, when the app lacks its marked wrapper, was made before the mark."""
    # Routes are a few steps from their app, and a worker must start quickly.
    functions = [each for each in _objects_in(app, 100_000, 10) if type(each) is FunctionType]
    routed = cache(lambda: routed_marks(filter(marks_on, functions)))
    for view in functions:
        for late in unrouted_marks(view, routed):
            problem = (
                f"the mark on view {view.__name__} can have no effect: this framework took the view before it was "
                "marked. Put the mark below the route decorator, directly on the function."
            )
            wrapper = late.wrapper()
            if wrapper is None or wrapper in layers_of(view.__globals__.get(view.__name__)):
                raise PolicyError(problem)
            log.warning("Unless it is for another app, %s", problem)


def marks_in(app: object) -> set[Mark]:
    """With those of the views in the same modules as its own, which its pages may call."""
    marks: set[Mark] = set()
    modules: dict[int, dict[str, Any]] = {}
    for found in _objects_in(app, 2_000_000, 100):
        if (kind := type(found)) is Mark:
            marks.add(found)
        elif kind is FunctionType:
            modules[id(found.__globals__)] = found.__globals__
        elif issubclass(kind, type):
            methods = (method for base in found.__mro__ for method in vars(base).values())
            marks.update(class_marks(found), _marks_of_functions(methods))
    return marks.union(*(_marks_of_functions(iter([*names.values()])) for names in modules.values()))


def _marks_of_functions(values: Iterator[object]) -> Iterator[Mark]:
    return (mark for value in values if type(value) is FunctionType for mark in marks_on(value))
