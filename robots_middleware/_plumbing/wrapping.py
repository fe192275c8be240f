"""Looks through a stack of middleware, and reaches the app that is building one."""

import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

# The names under which middleware keeps what it wraps. A bound method, such as Flask's wsgi_app, has its owner.
_INNER = ("app", "_app", "application", "__wrapped__", "__self__")


def middleware_chain(app: Any) -> Iterator[Any]:
    """The app and whatever it wraps, from the outside in."""
    for _ in range(100):
        if app is None:
            return
        yield app
        by_protocol = getattr(app, "application_mapping", None)  # Channels
        inner = (getattr(app, name, None) for name in _INNER)
        app = by_protocol.get("http") if isinstance(by_protocol, dict) else next(filter(callable, inner), None)


def calling_object(is_wanted: Callable[[Any], bool]) -> Any:
    """The `self` of the nearest method on the call stack that is wanted, or None.

    Starlette and Django hand a middleware only the next layer in. This is the one way to the layers outside it.
    """
    frame: FrameType | None = sys._getframe(1)
    while frame:
        if frame.f_code.co_varnames[:1] == ("self",) and is_wanted(candidate := frame.f_locals.get("self")):
            return candidate
        frame = frame.f_back
    return None


def on_assignment(instance: object, attribute: str, change: Callable[[Any], Any]) -> None:
    """From now on, a value that is assigned to this attribute passes through `change`. Reading it costs no more."""
    cls: Any = type(instance)

    def __setattr__(self: object, name: str, value: object) -> None:
        cls.__setattr__(self, name, change(value) if name == attribute else value)

    instance.__class__ = type(cls.__name__, (cls,), {"__setattr__": __setattr__, "__module__": cls.__module__})
