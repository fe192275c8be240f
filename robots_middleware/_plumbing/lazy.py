"""An attribute that is worked out when it is first read."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class lazy(Generic[T]):
    """Like functools.cached_property, which before Python 3.12 makes all threads share one lock."""

    def __init__(self, work_out: Callable[[Any], T]) -> None:
        self._work_out = work_out

    def __get__(self, instance: Any, owner: type) -> T:
        # If two threads work it out at once, both get the same.
        return vars(instance).setdefault(self._work_out.__name__, self._work_out(instance))  # type: ignore[no-any-return]
