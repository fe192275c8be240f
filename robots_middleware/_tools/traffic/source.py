"""Writes a policy's options as the Python that makes them."""

import ast
import inspect
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ...bots._options import Verify


def call(cls: type, arguments: Mapping[str, Any], names: dict[str, Any], *first: object) -> str:
    """Arguments that have their default are left out. `names` gets the owner's functions that the text refers to."""
    defaults = inspect.signature(cls).parameters
    written = [_source_of(value, "", names) for value in first]
    written += [f"{k}={_source_of(v, k, names)}" for k, v in arguments.items() if v != defaults[k].default]
    return f"{cls.__name__}({', '.join(written)})"


def _source_of(value: Any, argument: str, names: dict[str, Any]) -> str:
    if isinstance(value, Verify):
        return call(Verify, value._arguments, names)
    if isinstance(value, os.PathLike):
        return f"Path({json.dumps(os.fspath(value), ensure_ascii=False)})"
    if not callable(value):
        return repr(value) if isinstance(value, bool) else json.dumps(value, ensure_ascii=False, default=dict)
    with suppress(OSError, SyntaxError, AttributeError, TypeError, ValueError):
        lambdas = (n for n in ast.walk(ast.parse("".join(inspect.findsource(value)[0]))) if isinstance(n, ast.Lambda))
        (own,) = (n for n in lambdas if value.__name__ == "<lambda>" and n.lineno == value.__code__.co_firstlineno)
        return ast.unparse(own)
    # A name that the app lacks stops it at once, where leaving the argument out would change it silently.
    has_name = inspect.isfunction(value) and value.__name__.isidentifier()
    name = value.__name__ if has_name else f"your_present_{argument}"
    names[name] = value
    return name
