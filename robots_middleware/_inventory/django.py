"""The routes of a Django project."""

import re
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from django.conf import settings
from django.urls import Resolver404, URLResolver, get_resolver
from django.urls.resolvers import LocalePrefixPattern, RegexPattern, RoutePattern
from django.utils import translation

from .._django_tree import Chain, answers_get, chain_marks, chains, view_class
from .._engine.routes import Reverse, Route
from .common import NEEDS_LOGIN, REDIRECTS, installed_packages, module_of, path_pattern, unfit_by_path, wrapped_by_login

# A project routes these as pages of its own.
_GENERIC_VIEWS = ("django.views.generic", "django.shortcuts", "django.contrib.flatpages", "django_filters")
_OPEN_PERMISSIONS = {"AllowAny", "IsAuthenticatedOrReadOnly", "DjangoModelPermissionsOrAnonReadOnly"}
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
        marks, unfit, packages = chain_marks(chain, view, "GET"), _unfit(chain), _packages(chain)
        takes_arguments = any(link.pattern.regex.groups for link in chain)
        for code in codes:
            with translation.override(code):
                template, pattern = _spell(chain)
            reverse: Reverse | None = partial(_reverse, alone, view, code) if answers_get(view) else None
            accepts, why = partial(_accepts, alone, code), unfit or unfit_by_path(template)
            routes.append(
                Route(template, pattern, accepts, marks, reverse, takes_arguments, why, packages, translations)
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


def _packages(chain: Chain) -> frozenset[str]:
    view = chain[-1].callback
    module = module_of(view_class(view) or view) or ""
    includes = (getattr(link.urlconf_module, "__name__", None) for link in chain[:-1])
    found = installed_packages(None if module.startswith(_GENERIC_VIEWS) else module, *includes)
    return found - {str(settings.ROOT_URLCONF).partition(".")[0]}


def _unfit(chain: Chain) -> str | None:
    view = chain[-1].callback
    bases = {base.__name__ for base in getattr(view_class(view), "__mro__", ())}
    if any(getattr(link, "app_name", None) == "admin" for link in chain):
        return "it is an admin page"
    if "RedirectView" in bases:
        return REDIRECTS
    if bases & {"LoginView", "LogoutView"}:
        return "it is a login or logout page"
    return NEEDS_LOGIN if "AccessMixin" in bases or _needs_login(view) else None


def _needs_login(view: Any) -> bool:
    cls = view_class(view)
    if getattr(view, "login_required", True) and any(
        m.endswith(".LoginRequiredMiddleware") for m in settings.MIDDLEWARE
    ):
        return True
    permissions = getattr(view, "initkwargs", {}).get("permission_classes", getattr(cls, "permission_classes", ()))
    if not isinstance(permissions, Iterable):  # They are worked out for each request.
        return True
    if any(getattr(permission, "__name__", "") not in _OPEN_PERMISSIONS for permission in permissions):
        return True
    # login_required leaves this attribute, which survives method_decorator.
    handlers = view, getattr(cls, "get", None)
    return wrapped_by_login(*handlers) or any(hasattr(handler, "login_url") for handler in handlers)
