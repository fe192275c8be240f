"""The marks on Django's URL patterns. A route is a chain: the includes above a pattern, then the pattern."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from django.conf import settings
from django.urls import Resolver404, ResolverMatch, get_resolver, resolve
from django.utils import translation

from .._django_tree import chain_marks, chains, view_class
from ..tags import _marks
from ..tags._marks import Marks


@lru_cache(maxsize=2048)
def _cached_marks(chain: tuple[Any, ...], method: str) -> Marks:
    return chain_marks(chain, chain[-1].callback, method)


def match_marks(match: ResolverMatch, method: str) -> Marks:
    if not _marks.generation:
        return ()
    # The last chain that the resolver tried is the one that matched.
    return _cached_marks(tuple(match.tried[-1]), method[:16]) if match.tried else chain_marks((), match.func, method)


@lru_cache(maxsize=16)
def _marked_patterns(resolver: Any) -> list[Any]:
    """Those at the top of the configuration that have a mark anywhere below them."""
    marked = (
        chain[0]
        for chain in chains(resolver)
        if _marks.generation and any(chain_marks(chain, chain[-1].callback, method) for method in _methods(chain))
    )
    return list(dict.fromkeys(marked))


def _methods(chain: tuple[Any, ...]) -> Iterator[str]:
    yield from getattr(view_class(chain[-1].callback), "http_method_names", None) or ["GET"]


def _matches(pattern: Any, path: str) -> bool:
    try:
        return bool(pattern.resolve(path[1:]))
    except Resolver404:
        return False


def look_up_marks(path: str, method: str, urlconf: Any = None) -> Marks:
    """For a request that Django did not resolve: the page came from the cache, or a middleware answered."""
    marked = _marked_patterns(get_resolver(urlconf))
    language = translation.get_language_from_path(path) if marked and settings.USE_I18N else None
    for code in dict.fromkeys([language or settings.LANGUAGE_CODE, settings.LANGUAGE_CODE]) if marked else ():
        with translation.override(code):
            # An earlier pattern, with no mark, may match too.
            if any(_matches(pattern, path) for pattern in marked):
                return match_marks(resolve(path, urlconf), method)
    return ()
