"""Walks Django's URL configuration."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from django.urls import URLResolver, get_resolver

from ..tags._marks import Marks, marks_on, routed_marks, view_marks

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


def handler_name(view: Any, method: str) -> str:
    """A DRF viewset maps methods to actions."""
    actions, name = getattr(view, "actions", None), method.lower()
    return str(actions.get(name) or actions.get("get" if name == "head" else "", "")) if actions else name


@lru_cache(maxsize=16)
def project_marks(resolver: Any) -> set[object]:
    return routed_marks(chain[-1].callback for chain in chains(resolver))


def chain_marks(chain: Chain, view: Any, method: str, urlconf: Any = None) -> Marks:
    above = tuple([mark for link in chain for mark in marks_on(link)])
    own = view_marks(view, view_class(view), handler_name(view, method), lambda: project_marks(get_resolver(urlconf)))
    # A marked pattern's view repeats its mark.
    return above + tuple(mark for mark in own if mark not in above)
