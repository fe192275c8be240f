"""The error for a mistaken setting, the checks that raise it, and the library's logger."""

import difflib
import importlib.util
import inspect
import logging
import math
from collections.abc import Iterable, Mapping, Set
from typing import Any, cast

log = logging.getLogger("robots_middleware")


class PolicyError(ValueError):
    """A setting is wrong. The message names the argument and the fix."""

    __module__ = "robots_middleware"


def closest(word: str, choices: Iterable[str], cutoff: float = 0.7) -> str | None:
    by_lower = {choice.lower(): choice for choice in choices}
    found = difflib.get_close_matches(word.lower()[:100], by_lower, n=1, cutoff=cutoff)
    return by_lower[found[0]] if found else None


def suggest(word: str, choices: Iterable[str]) -> str:
    """The second half of a message about an unknown word."""
    choices = sorted(choices)
    match = closest(word, choices)
    return f"did you mean {match!r}?" if match else f"use one of {', '.join(choices)}"


def as_strings(value: object, argument: str) -> tuple[str, ...]:
    """A lone string is a list of one. Sets are sorted, so that every worker writes the same bytes."""
    if isinstance(value, bytes | Mapping) or not isinstance(value, Iterable):
        raise PolicyError(f"{argument}: expected a string or a list of strings, not {value!r}")
    items = (value,) if isinstance(value, str) else tuple(value)
    for item in items:
        if not isinstance(item, str):
            raise PolicyError(f"{argument}: expected strings, but one item is {item!r}")
    return tuple(sorted(items, key=lambda item: (item.lower(), item))) if isinstance(value, Set) else items


def check_bool(value: object, argument: str) -> bool:
    if not isinstance(value, bool):
        raise PolicyError(
            f"{argument}: expected True or False, not {value!r}; "
            "for an environment variable, compare it: os.environ.get('NAME') == 'yes'"
        )
    return value


def check_callback(value: Any, argument: str, takes: str) -> Any:
    if value is None:
        return None
    # Calling one of these runs none of its code.
    deferred = inspect.iscoroutinefunction, inspect.isasyncgenfunction, inspect.isgeneratorfunction
    inner = getattr(value, "func", value)  # functools.partial
    if not callable(value) or any(test(inner) or test(type(inner).__call__) for test in deferred):
        raise PolicyError(f"{argument}: expected a plain function of one {takes}, not {value!r}")
    return value


def check_number(value: object, argument: str, low: float, high: float = math.inf) -> float:
    in_range = isinstance(value, int | float) and low <= value <= high and value != math.inf
    if isinstance(value, bool) or not in_range:
        raise PolicyError(f"{argument}: expected a number {_span(low, high)}, not {value!r}")
    return cast(float, value)


def check_int(value: object, argument: str, low: int, high: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or not low <= value <= high:
        raise PolicyError(f"{argument}: expected a whole number {_span(low, high)}, not {value!r}")
    return int(value)


def _span(low: float, high: float) -> str:
    return f"of {low:,} or more" if high == math.inf else f"from {low:,} to {high:,}"


def require_extra(module: str, extra: str, argument: str) -> None:
    if importlib.util.find_spec(module) is None:
        raise PolicyError(f"{argument} needs the '{extra}' extra: install robots-middleware[{extra}]")
