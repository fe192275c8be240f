"""The routes of a Django project."""

import inspect
import re
from collections.abc import Mapping
from functools import partial
from typing import Any

from django.conf import settings
from django.urls import Resolver404, URLResolver, get_resolver
from django.urls.resolvers import LocalePrefixPattern, RegexPattern, RoutePattern
from django.utils import translation

from .._site.routes import BEHIND_A_LOGIN, Reverse, Route, has_login_decorator, path_pattern
from ..tags._marks import layers_of, module_of
from ._tree import Chain, chain_marks, chains, handler_name, view_class

# A project routes these as pages of its own.
_GENERIC_VIEWS = ("django.views.generic", "django.shortcuts", "django.contrib.flatpages", "django_filters")
_LITERAL_START = re.compile(r"\^?((?:[\w/-]|\\[^\w])*)(?![?*{])")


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
    for chain in chains(get_resolver()) if getattr(settings, "ROOT_URLCONF", None) else ():
        alone, view = _resolver_of(chain), chain[-1].callback
        prefix = chain[0].pattern
        codes, translations = [settings.LANGUAGE_CODE], None
        if isinstance(prefix, LocalePrefixPattern):
            codes, default = _languages(prefix)
            translations = {code: partial(_reverse, alone, view, code) for code in codes}
            translations["x-default"] = translations[default]
        marks, modules = chain_marks(chain, view, "GET"), _modules(chain)
        unlisted = BEHIND_A_LOGIN if _needs_login(chain) else None
        takes_arguments = any(link.pattern.regex.groups for link in chain)
        for code in codes:
            with translation.override(code):
                template, pattern = _spell(chain)
            reverse: Reverse | None = partial(_reverse, alone, view, code) if _answers_get(view) else None
            accepts = partial(_accepts, alone, code)
            routes.append(
                Route(template, pattern, accepts, marks, reverse, takes_arguments, unlisted, modules, translations)
            )
    return routes


def _spell(chain: Chain) -> tuple[str, str]:
    """The route's template and pattern, in the current language."""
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
    return template, path_pattern(literals)


def _regex_literals(regex: str, ends_path: bool) -> list[str]:
    """The text that every match starts with, followed by an empty piece if anything may come after it."""
    start = _LITERAL_START.match(regex)
    if start is None or "|" in regex or not regex.startswith("^"):
        return ["", ""]
    literal = re.sub(r"\\(.)", r"\1", start[1])
    return [literal] if regex[start.end() :] == ("$" if ends_path else "") else [literal, ""]


def _resolver_of(chain: Chain) -> URLResolver:
    """A resolver of this chain alone. With it a view needs no name to be reversed, and may be routed twice."""
    link = chain[-1]
    for include in reversed(chain[:-1]):
        link = URLResolver(include.pattern, [link])
    return URLResolver(RegexPattern(r"^/"), [link])


def _reverse(resolver: URLResolver, view: Any, language: str, arguments: Mapping[str, Any], mount: str) -> str:
    with translation.override(language):
        return f"{mount}/{resolver.reverse(view, **arguments)}"


def _accepts(resolver: URLResolver, language: str, path: str, host: str) -> bool:
    try:
        with translation.override(language):
            return bool(resolver.resolve(path))
    except Resolver404:
        return False


def _modules(chain: Chain) -> tuple[str | None, ...]:
    view = chain[-1].callback
    module = module_of(view_class(view) or view) or ""
    includes = (getattr(link.urlconf_module, "__name__", None) for link in chain[:-1])
    return None if module.startswith(_GENERIC_VIEWS) else module, *includes, "django" if _is_admin(chain) else None


def _is_admin(chain: Chain) -> bool:
    return any(getattr(link, "app_name", None) == "admin" for link in chain)


def _needs_login(chain: Chain) -> bool:
    view = chain[-1].callback
    cls = view_class(view)
    is_the_default = "django.contrib.auth.middleware.LoginRequiredMiddleware" in settings.MIDDLEWARE
    # These are Django's mixins and Django REST framework's permissions.
    guards = {each.__name__ for each in getattr(cls, "__mro__", ())}
    permissions = getattr(view, "initkwargs", {}).get("permission_classes", getattr(cls, "permission_classes", []))
    # Permissions that are worked out for each request may be anything.
    guards |= (
        {getattr(each, "__name__", "") for each in permissions}
        if isinstance(permissions, list | tuple)
        else {"IsAuthenticated"}
    )
    return bool(
        _is_admin(chain)
        or (is_the_default and getattr(view, "login_required", True))
        or guards & {"AccessMixin", "IsAuthenticated", "IsAdminUser", "DjangoModelPermissions"}
        or has_login_decorator(view)
        # method_decorator leaves only the attributes of login_required.
        or any(hasattr(each, "login_url") for each in (view, getattr(cls, "get", None)))
    )


def _answers_get(view: Any) -> bool:
    if cls := view_class(view):
        return hasattr(cls, handler_name(view, "GET")) and "get" in cls.http_method_names
    for layer in filter(inspect.isfunction, layers_of(view)):
        # Only require_http_methods' closure knows which methods it lets through.
        cells = dict(zip(layer.__code__.co_freevars, layer.__closure__ or (), strict=True))
        if "request_method_list" in cells and "GET" not in cells["request_method_list"].cell_contents:
            return False
    return True
