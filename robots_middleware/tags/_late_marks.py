"""Finds a mark that stands above the route decorator of a framework whose routes we cannot see.

Such a route holds the bare view, so the mark would never run. With no list of routes to read, we look through the
objects that the app holds: a bare view among them, without its marked wrapper, is one that the mark came too late for.
"""

import gc
from collections import deque
from types import FrameType, FunctionType, ModuleType

from .._plumbing.errors import PolicyError
from ._marks import marks_on, wrappers_of

_MOST_OBJECTS = 100_000
# Routes are a few steps from their app. Much further on lies the rest of the process.
_MOST_STEPS = 10


def check_for_late_marks(app: object) -> None:
    seen, bare_views, queue = {id(app)}, [], deque([(app, 0)])
    while queue and len(seen) < _MOST_OBJECTS:
        found, steps = queue.popleft()
        if isinstance(found, FunctionType):
            bare_views += [found] if wrappers_of(found) else []
            # A function's globals are its whole module, where the wrapper has the view's name.
            inside = [] if marks_on(found) else [found.__closure__]
        else:
            inside = [] if isinstance(found, type | ModuleType | FrameType) else gc.get_referents(found)
        for each in inside if steps < _MOST_STEPS else ():
            if id(each) not in seen and gc.is_tracked(each):
                seen.add(id(each))
                queue.append((each, steps + 1))
    for view in bare_views:
        if not any(id(wrapper) in seen for wrapper in wrappers_of(view)):
            raise PolicyError(
                f"the mark on view {view.__name__} can have no effect: this framework took the view before it was "
                "marked. Put the mark below the route decorator, directly on the function."
            )
