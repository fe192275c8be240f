"""Wraps a view so that it reports its mark when it runs, and still passes for the view that it was."""

import functools
import inspect
from collections.abc import Callable
from contextlib import suppress
from types import FunctionType, MethodType
from typing import Any

from ._marks import Mark, label, marks_on
from ._recording import RAISED, begin_call


class MarkedCall(functools.partial[Any]):
    """Wraps a generator function or a callable object, and still passes for one.

    A generator that wrapped another would report its mark only after the headers had been sent.
    """

    _robots_call: Callable[..., Any]

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._robots_call(*args, **kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)


def wrap(view: Any, run: Callable[..., Any], mark: Mark, *, as_object: type[MarkedCall] | None = None) -> Any:
    """A wrapper that looks like `view`, reports the mark and calls `run`."""
    # The wrapper gets the view's globals, below, so it can reach ours only through its closure.
    begin, raised = begin_call, RAISED

    def sync_wrapper(*args: Any, **kwargs: Any) -> Any:
        call, result = begin(mark), raised
        try:
            return (result := run(*args, **kwargs))
        finally:
            if call:
                call.end(result)

    async def async_wrapper(*args: Any, **kwargs: Any) -> Any:
        call, result = begin(mark), raised
        try:
            return (result := await run(*args, **kwargs))
        finally:
            if call:
                call.end(result)

    wrapper: Any
    is_generator = inspect.isgeneratorfunction(view) or inspect.isasyncgenfunction(view)
    if as_object or is_generator or not isinstance(view, FunctionType | MethodType):
        wrapper = functools.update_wrapper((as_object or MarkedCall)(run), view)
        wrapper._robots_call = sync_wrapper
    else:
        template = async_wrapper if inspect.iscoroutinefunction(view) else sync_wrapper
        # Older FastAPI evaluates string annotations in the wrapper's globals, so they must be the view's.
        namespace = getattr(inspect.unwrap(view), "__globals__", globals())
        wrapper = functools.update_wrapper(
            FunctionType(template.__code__, namespace, closure=template.__closure__), view
        )
        # Pyramid reads a signature without following __wrapped__. From Python 3.14, an annotation may not exist yet.
        with suppress(NameError, ValueError):
            wrapper.__signature__ = inspect.signature(view)
    label(wrapper, (*marks_on(view), mark), is_new=True)
    return wrapper
