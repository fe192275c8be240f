"""Marks a class of views, and the subclasses that it gets later."""

import re
from types import FunctionType
from typing import Any

from .._plumbing.errors import PolicyError
from . import _registry
from ._marks import DISPATCHERS, Mark, class_marks, label, marks_on
from ._routers import add_guard
from ._wrappers import wrap

# Falcon's responders, and the methods that other frameworks name after HTTP's.
_HANDLER = re.compile(r"on_(get|head|post|put|patch|delete|options)(_.*)?|get|post|GET|POST")


def mark_class(cls: type[Any], mark: Mark) -> type:
    is_litestars = hasattr(cls, "guards") and hasattr(cls, "get_route_handlers")
    names = _entry_points(cls)
    may_get_subclasses = cls.__bases__ == (object,) or "Base" in cls.__name__
    if not (names or is_litestars or cls.__name__.endswith("Mixin")):
        if not may_get_subclasses:
            raise PolicyError(_registry.about_class(cls))
        _registry.classes.add(cls)
    label(cls, (*marks_on(cls), mark))
    if is_litestars:
        add_guard(cls, mark)
        return cls
    for name in names:
        _wrap_method(cls, name, mark)
    if len(class_marks(cls)) == 1:
        _follow_subclasses(cls)
    return cls


def _entry_points(cls: type) -> list[str]:
    """The methods through which a framework would call the class."""
    own = {name for base in cls.__mro__ for name, value in vars(base).items() if isinstance(value, FunctionType)}
    dispatchers = [name for name in DISPATCHERS if name in own][:1]
    # Behind a dispatcher, `get` and `post` need no mark of their own.
    return dispatchers + sorted(n for n in own if _HANDLER.fullmatch(n) and (n.startswith("on_") or not dispatchers))


def _wrap_method(cls: type[Any], name: str, mark: Mark) -> None:
    def inherited(self: object, *args: Any, **kwargs: Any) -> Any:
        # Through super(), so that a subclass's mixins (a login check, say) are not skipped.
        return getattr(super(cls, self), name)(*args, **kwargs)

    method = getattr(cls, name)
    setattr(cls, name, wrap(method, method if name in vars(cls) else inherited, mark))


def _follow_subclasses(cls: type[Any]) -> None:
    """A subclass inherits the mark, even if it or a mixin brings or replaces the method that reports it."""
    own_hook = vars(cls).get("__init_subclass__")

    def on_subclass(subclass: type[Any], /, **options: Any) -> None:
        (own_hook.__get__(None, subclass) if own_hook else super(cls, subclass).__init_subclass__)(**options)
        for name in _entry_points(subclass):
            _registry.classes.difference_update(subclass.__mro__)
            method = getattr(subclass, name)
            if isinstance(method, FunctionType) and not set(class_marks(subclass)) <= set(marks_on(method)):
                for mark in class_marks(subclass):
                    _wrap_method(subclass, name, mark)

    cls.__init_subclass__ = classmethod(on_subclass)  # type: ignore[assignment]
