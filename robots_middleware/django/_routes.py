"""Reads Django's URL configuration. A route is a chain: the includes above a pattern, then the pattern."""

import inspect
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from types import CellType
from typing import Any

from django.conf import settings
from django.urls import Resolver404, ResolverMatch, URLResolver, get_resolver, resolve
from django.urls.resolvers import LocalePrefixPattern, RegexPattern, RoutePattern
from django.utils import translation

from .._site.routes import Reverse, Route, path_pattern, wrapped_by_login
from ..tags._marks import Marks, layers_of, marks_on, view_marks

Chain = Sequence[Any]

_FRAMEWORK_PACKAGES = (
    *("django.contrib.admin", "django.contrib.auth", "django.contrib.sitemaps", "django.contrib.staticfiles"),
    *(
        "django.views.i18n",
        "django.views.static",
        "rest_framework",
        "drf_spectacular",
        "drf_yasg",
        "debug_toolbar",
    ),
)
_OPEN_PERMISSIONS = {"AllowAny", "IsAuthenticatedOrReadOnly", "DjangoModelPermissionsOrAnonReadOnly"}
_LITERAL_START = re.compile(r"\^?((?:[\w/-]|\\[^\w])*)(?![?*{])")


def _view_class(view: Any) -> Any:
    return getattr(view, "view_class", None) or getattr(view, "cls", None)


def _handler_name(view: Any, method: str) -> str:
    """A DRF viewset maps methods to actions."""
    actions, name = getattr(view, "actions", None), method.lower()
    return str(actions.get(name) or actions.get("get" if name == "head" else "", "")) if actions else name


def _chain_marks(chain: Chain, view: Any, method: str) -> Marks:
    above = tuple([mark for link in chain for mark in marks_on(link)])
    cls, handler = _view_class(view), _handler_name(view, method)
    # DRF's @api_view keeps the function, and so its marks, only in the closure of a handler.
    function = _closure(getattr(cls, "get" if handler == "head" else handler, None)).get("func")
    below_api_view = view_marks(function.cell_contents, None, "") if function and hasattr(view, "cls") else ()
    return above + below_api_view + view_marks(view, cls, handler)


def _closure(function: object) -> dict[str, CellType]:
    if not inspect.isfunction(function):
        return {}
    return dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))


@lru_cache(maxsize=2048)
def _cached_marks(chain: tuple[Any, ...], method: str) -> Marks:
    return _chain_marks(chain, chain[-1].callback, method)


def match_marks(match: ResolverMatch, method: str) -> Marks:
    # The last chain that the resolver tried is the one that matched.
    return _cached_marks(tuple(match.tried[-1]), method[:16]) if match.tried else _chain_marks((), match.func, method)


def resolve_marks(path: str, method: str, urlconf: Any = None) -> Marks:
    language = translation.get_language_from_path(path) if settings.USE_I18N else None
    for code in dict.fromkeys([language or settings.LANGUAGE_CODE, settings.LANGUAGE_CODE]):
        with translation.override(code):
            try:
                return match_marks(resolve(path, urlconf), method)
            except Resolver404:
                continue
    return ()


def _chains(resolver: Any, above: Chain = ()) -> Iterator[Chain]:
    for link in resolver.url_patterns:
        if isinstance(link, URLResolver):
            yield from _chains(link, (*above, link))
        else:
            yield (*above, link)


def _languages(prefix: LocalePrefixPattern) -> tuple[list[str], str]:
    """The languages of i18n_patterns, and the default among them."""
    codes = [code for code, _ in settings.LANGUAGES]
    default = translation.get_supported_language_variant(settings.LANGUAGE_CODE)
    if prefix.prefix_default_language:
        return codes, default
    # The pages with no prefix are in LANGUAGE_CODE, which may be "en-us" where LANGUAGES has "en".
    return [settings.LANGUAGE_CODE if code == default else code for code in codes], settings.LANGUAGE_CODE


def all_routes() -> list[Route]:
    routes = []
    for chain in _chains(get_resolver()) if getattr(settings, "ROOT_URLCONF", None) else ():
        reverse = _reverser(chain)
        prefix = chain[0].pattern
        codes, translations = [settings.LANGUAGE_CODE], None
        if isinstance(prefix, LocalePrefixPattern):
            codes, default = _languages(prefix)
            translations = {code: partial(reverse, code) for code in codes}
            translations["x-default"] = translations[default]
        listable, is_public = _answers_get(chain[-1].callback), _is_public(chain)
        for code in codes:
            with translation.override(code):
                routes.append(_describe(chain, partial(reverse, code) if listable else None, is_public, translations))
    return routes


def _describe(
    chain: Chain, reverse: Reverse | None, is_public: bool, translations: Mapping[str, Reverse] | None
) -> Route:
    literals, template = ["/"], "/"
    for link in chain:
        text = str(link.pattern)
        if isinstance(link.pattern, RoutePattern | LocalePrefixPattern):
            first, *rest = re.split(r"<[^<>]*>", text)
        else:
            first, *rest = _regex_literals(text, ends_path=link is chain[-1])
            text = text.removeprefix("^").removesuffix("$")
        literals[-1] += first
        literals += rest
        template += text
    takes_arguments = any(link.pattern.regex.groups for link in chain)
    marks = partial(_cached_marks, tuple(chain))
    return Route(template, path_pattern(literals), marks, reverse, takes_arguments, is_public, translations)


def _regex_literals(regex: str, ends_path: bool) -> list[str]:
    """The text that every match starts with, followed by an empty piece if anything may come after it."""
    start = _LITERAL_START.match(regex)
    if start is None or "|" in regex or not regex.startswith("^"):
        return ["", ""]
    literal = re.sub(r"\\(.)", r"\1", start[1])
    return [literal] if regex[start.end() :] == ("$" if ends_path else "") else [literal, ""]


def _reverser(chain: Chain) -> Any:
    """Reverses through a resolver of this chain alone, so the view needs no name and may be routed twice."""
    link = chain[-1]
    for include in reversed(chain[:-1]):
        link = URLResolver(include.pattern, [link])
    resolver = URLResolver(RegexPattern(r"^/"), [link])

    def reverse(language: str, arguments: Mapping[str, Any], mount: str) -> str:
        with translation.override(language):
            return f"{mount}/{resolver.reverse(chain[-1].callback, **arguments)}"

    return reverse


def _answers_get(view: Any) -> bool:
    if cls := _view_class(view):
        return hasattr(cls, _handler_name(view, "GET")) and "get" in cls.http_method_names
    for layer in layers_of(view):
        # Only require_http_methods' closure knows which methods it lets through.
        methods = _closure(layer).get("request_method_list")
        if methods and "GET" not in methods.cell_contents:
            return False
    return True


def _is_public(chain: Chain) -> bool:
    view = chain[-1].callback
    cls = _view_class(view)
    if any(getattr(link, "app_name", None) == "admin" for link in chain):
        return False
    if (getattr(cls or view, "__module__", None) or "").startswith(_FRAMEWORK_PACKAGES):
        return False
    if getattr(view, "login_required", True) and any(
        m.endswith(".LoginRequiredMiddleware") for m in settings.MIDDLEWARE
    ):
        return False
    if any(base.__name__ in ("AccessMixin", "RedirectView") for base in getattr(cls, "__mro__", ())):
        return False
    permissions = getattr(view, "initkwargs", {}).get("permission_classes", getattr(cls, "permission_classes", ()))
    if not isinstance(permissions, Iterable):  # It is worked out for each request.
        return False
    if any(getattr(permission, "__name__", "") not in _OPEN_PERMISSIONS for permission in permissions):
        return False
    # login_required leaves this attribute, which survives method_decorator.
    handlers = view, getattr(cls, "get", None)
    return not (wrapped_by_login(*handlers) or any(hasattr(handler, "login_url") for handler in handlers))
