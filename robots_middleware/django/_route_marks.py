"""The marks on Django's URL patterns. A route is a chain: the includes above a pattern, then the pattern."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from django.conf import settings
from django.urls import Resolver404, ResolverMatch, get_resolver, resolve
from django.utils import translation

from ..tags import _registry
from ..tags._marks import Marks
from ._tree import chain_marks, chains, view_class


@lru_cache(maxsize=2048)
def _cached_marks(chain: tuple[Any, ...], view: Any, view_id: int, method: str) -> Marks:
    """The id is part of the key because a marked pattern's view is equal to the bare one."""
    return chain_marks(chain, view, method)


def match_marks(match: ResolverMatch, method: str) -> Marks:
    if not _registry.has_marks:
        return ()
    # The last chain that the resolver tried is the one that matched.
    chain, view = tuple(match.tried[-1]) if match.tried else (), match.func
    try:
        return _cached_marks(chain, view, id(view), method[:16])
    except TypeError:  # The view is an object that cannot be hashed.
        return chain_marks(chain, view, method)


def forget() -> None:
    _cached_marks.cache_clear()
    _marked_patterns.cache_clear()


@lru_cache(maxsize=16)
def _marked_patterns(resolver: Any) -> list[Any]:
    """Those at the top of the configuration that have a mark anywhere below them."""
    marked = (
        chain[0]
        for chain in chains(resolver)
        if _registry.has_marks and any(chain_marks(chain, chain[-1].callback, method) for method in _methods(chain))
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
