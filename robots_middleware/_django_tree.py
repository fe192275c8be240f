"""Walks Django's URL configuration. All use of closures in Django and DRF is in this file."""

import inspect
from collections.abc import Iterator
from types import CellType
from typing import Any

from django.urls import URLResolver

from .tags._marks import Marks, layers_of, marks_on, view_marks

# The includes above a pattern, then the pattern.
Chain = tuple[Any, ...]


def chains(resolver: Any, above: Chain = ()) -> Iterator[Chain]:
    for link in resolver.url_patterns:
        if isinstance(link, URLResolver):
            yield from chains(link, (*above, link))
        else:
            yield (*above, link)


def view_class(view: Any) -> Any:
    return getattr(view, "view_class", None) or getattr(view, "cls", None)


def _handler_name(view: Any, method: str) -> str:
    """A DRF viewset maps methods to actions."""
    actions, name = getattr(view, "actions", None), method.lower()
    return str(actions.get(name) or actions.get("get" if name == "head" else "", "")) if actions else name


def chain_marks(chain: Chain, view: Any, method: str) -> Marks:
    above = tuple([mark for link in chain for mark in marks_on(link)])
    cls, handler = view_class(view), _handler_name(view, method)
    # DRF's @api_view keeps the function, and so its marks, only in the closure of a handler.
    function = _closure(getattr(cls, "get" if handler == "head" else handler, None)).get("func")
    below_api_view = view_marks(function.cell_contents, None, "") if function and hasattr(view, "cls") else ()
    return above + below_api_view + view_marks(view, cls, handler)


def _closure(function: object) -> dict[str, CellType]:
    if not inspect.isfunction(function):
        return {}
    return dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))


def answers_get(view: Any) -> bool:
    if cls := view_class(view):
        return hasattr(cls, _handler_name(view, "GET")) and "get" in cls.http_method_names
    for layer in layers_of(view):
        # Only require_http_methods' closure knows which methods it lets through.
        methods = _closure(layer).get("request_method_list")
        if methods and "GET" not in methods.cell_contents:
            return False
    return True
