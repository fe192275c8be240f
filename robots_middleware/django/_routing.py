"""The route that a request takes through Django. A route is a chain: the includes above a pattern, then the pattern."""

from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any

from django.conf import settings
from django.http import HttpResponseBase, JsonResponse
from django.template.response import SimpleTemplateResponse
from django.urls import Resolver404, ResolverMatch, get_resolver, resolve
from django.utils import translation

from .._plumbing.request import Request
from .._site.routing import Routing
from ..tags import _registry
from ..tags._marks import Marks
from ..tags._recording import may_have_become
from ._tree import chain_marks, chains, project_marks, view_class


class DjangoRouting(Routing):
    """`request.matched` is Django's own request, on which its resolver notes the match."""

    def __init__(self, editor: Any) -> None:
        super().__init__()
        self._editor = editor

    def forget_marks(self) -> None:
        for cached in (_cached_marks, _marked_patterns, project_marks):
            cached.cache_clear()

    def route_marks(self, request: Request) -> Marks:
        native = request.matched
        hidden: Marks = self._editor.marks_for(request) if self._editor else ()
        if native is not None and native.resolver_match is not None:
            return _match_marks(native.resolver_match, native.method, getattr(native, "urlconf", None)) + hidden
        return self._look_up_once(request, _look_up) + hidden

    def may_be_loading_routes(self, request: Request) -> bool:
        # Django imports urls.py during a worker's first request.
        return not self.has_chosen_a_view(request)

    def has_chosen_a_view(self, request: Request) -> bool:
        return bool(request.matched and request.matched.resolver_match)

    def is_passed_on(self, request: Request, result: object) -> bool:
        answer = request.answer
        # Django itself takes no data from a view. A library may, as django-ninja does, but it makes neither of these.
        if isinstance(result, HttpResponseBase) or isinstance(answer, JsonResponse | SimpleTemplateResponse):
            return result is answer
        length = None if answer.streaming or "Content-Encoding" in answer else len(answer.content)
        return may_have_become(result, answer.get("Content-Type", ""), length)

    def keep_out_of_caches(self, request: Request) -> None:
        if request.matched is not None:
            request.matched.__class__ = _never_cached(request.matched.__class__)


@cache
def _never_cached(request_class: type) -> type:
    """Django's page cache reads this flag. Each cache_page that a request meets later sets it again, in vain."""
    if "_cache_update_cache" in vars(request_class):
        return request_class
    flag = property(lambda request: False, lambda request, value: None)
    return type(request_class.__name__, (request_class,), {"_cache_update_cache": flag})


@lru_cache(maxsize=2048)
def _cached_marks(chain: tuple[Any, ...], view: Any, view_id: int, method: str, urlconf: Any) -> Marks:
    """The id is part of the key because a marked pattern's view is equal to the bare one."""
    return chain_marks(chain, view, method, urlconf)


def _match_marks(match: ResolverMatch, method: str, urlconf: Any) -> Marks:
    if not _registry.has_marks:
        return ()
    # The last chain that the resolver tried is the one that matched.
    chain, view = tuple(match.tried[-1]) if match.tried else (), match.func
    try:
        return _cached_marks(chain, view, id(view), method[:16], urlconf)
    except TypeError:  # The view is an object that cannot be hashed.
        return chain_marks(chain, view, method, urlconf)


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


def _look_up(request: Request) -> Marks:
    """For a request that Django did not resolve: the page came from the cache, or a middleware answered."""
    native = request.matched
    path, urlconf = native.path_info if native else request.given_path, getattr(native, "urlconf", None)
    marked = _marked_patterns(get_resolver(urlconf))
    language = translation.get_language_from_path(path) if marked and settings.USE_I18N else None
    for code in dict.fromkeys([language or settings.LANGUAGE_CODE, settings.LANGUAGE_CODE]) if marked else ():
        with translation.override(code):
            # An earlier pattern, with no mark, may match too.
            if any(_matches(pattern, path) for pattern in marked):
                return _match_marks(resolve(path, urlconf), request.method(), urlconf)
    return ()
