"""What the frameworks' inventories share: a route's pattern, and the signs that it is no page to discover."""

import re
import sys
from collections.abc import Iterable
from functools import lru_cache

from .._plumbing.urls import PATH_DELIMITERS, percent_encode
from ..tags._marks import layers_of

NEEDS_LOGIN, REDIRECTS = "it needs a login", "it is a redirect"
# A view that is wrapped by code from one of these modules needs a login.
_LOGIN_MODULES = {
    *("starlette.authentication", "flask_login.utils", "flask_security.decorators", "flask_httpauth"),
    *("flask_jwt_extended.view_decorators", "django.contrib.auth.decorators"),
}
_LOGIN_PATH = re.compile(r"/(?:log|sign)[-_]?(?:in|out|off)(?:/|\.html?|\.php)?$", re.IGNORECASE)


def path_pattern(literals: Iterable[str]) -> str:
    """The pattern for a route that has an argument between each of these pieces of text and the next."""
    return "*".join(percent_encode(literal, PATH_DELIMITERS) for literal in literals) + "$"


def wrapped_by_login(*views: object) -> bool:
    # functools.wraps renames a wrapper, but its globals still say where it was written.
    modules = (getattr(layer, "__globals__", {}).get("__name__") for view in views for layer in layers_of(view))
    return not _LOGIN_MODULES.isdisjoint(modules)


def unfit_by_path(template: str) -> str | None:
    if _LOGIN_PATH.search(template):
        return "it is a login or logout page"
    return "it is an admin page" if "/admin/" in f"{template.lower()}/" else None


def installed_packages(*modules: str | None) -> frozenset[str]:
    """The top-level packages of those modules that pip has installed, as it has not a project's own files."""
    return frozenset(filter(None, map(_installed_package, modules)))


@lru_cache(maxsize=1024)
def _installed_package(module: str | None) -> str | None:
    file = getattr(sys.modules.get(module or ""), "__file__", None) or ""
    return module.partition(".")[0] if module and re.search(r"[\\/](?:site|dist)-packages[\\/]", file) else None


def module_of(view: object) -> str | None:
    """Where the view itself was written, whatever wraps it."""
    return getattr([*layers_of(view)][-1], "__module__", None)
