"""Writes a policy's options as the Python that makes them."""

import ast
import inspect
import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ...bots._options import Verify
from .privacy import looks_like_a_secret

STAND_IN = "your_present_"


def call(cls: type, arguments: Mapping[str, Any], names: dict[str, Any], *first: object) -> str:
    """Arguments that have their default are left out. `names` gets the owner's values that the text refers to."""
    defaults = inspect.signature(cls).parameters
    written = [_source_of(value, "", names) for value in first]
    written += [f"{k}={_source_of(v, k, names)}" for k, v in arguments.items() if v != defaults[k].default]
    return f"{cls.__name__}({', '.join(written)})"


def _source_of(value: Any, argument: str, names: dict[str, Any]) -> str:
    if isinstance(value, Verify):
        return call(Verify, value._arguments, names)
    if isinstance(value, os.PathLike):
        return f"Path({json.dumps(os.fspath(value), ensure_ascii=False)})"
    text = _own_lambda(value) if callable(value) else _literal(value)
    # The report may be passed on, and a secret may differ where the block is pasted.
    if text and not (argument and any(map(looks_like_a_secret, re.findall(r"[A-Za-z0-9]+", text)))):
        return text
    # A name that the app lacks stops it at once, where leaving the argument out would change it silently.
    has_name = inspect.isfunction(value) and value.__name__.isidentifier()
    name = value.__name__ if has_name else STAND_IN + argument
    names[name] = value
    return name


def _literal(value: object) -> str:
    return repr(value) if isinstance(value, bool) else json.dumps(value, ensure_ascii=False, default=dict)


def _own_lambda(function: Any) -> str | None:
    """Its text, if it is a lambda that means the same beside the policy: one that holds no values of its own."""
    with suppress(OSError, SyntaxError, AttributeError, TypeError, ValueError):
        if function.__name__ == "<lambda>" and not (
            function.__closure__ or function.__defaults__ or function.__kwdefaults__
        ):
            nodes = ast.walk(ast.parse("".join(inspect.findsource(function)[0])))
            (own,) = (n for n in nodes if isinstance(n, ast.Lambda) and n.lineno == function.__code__.co_firstlineno)
            return ast.unparse(own)
    return None
