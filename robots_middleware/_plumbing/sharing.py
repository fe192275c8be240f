"""Lets the policies of a thousand tenants hold one copy of what they have in common."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar
from weakref import WeakValueDictionary

T = TypeVar("T")

_in_use: WeakValueDictionary[Hashable, Any] = WeakValueDictionary()


def shared(key: Hashable, make: Callable[[], T]) -> T:
    """What was made for this key, if anything still uses that."""
    found: T | None = _in_use.get(key)
    return _in_use.setdefault(key, make()) if found is None else found
