"""What the frameworks' lists of routes share: a route's pattern, and the signs that it is plainly no page."""

import re
from collections.abc import Iterable

from .._plumbing.packages import installed_package
from .._plumbing.urls import PATH_DELIMITERS, percent_encode

ADMIN, LOGIN = "it is an admin page", "it is a login or logout page"
CSRF_EXEMPT = "it is exempt from CSRF checks, as webhooks are"
_LOGIN_PATH = re.compile(r"/(?:log|sign)[-_]?(?:in|out|off)(?:/|\.html?|\.php)?$", re.IGNORECASE)
# Hexadecimal digits or a UUID; a long number; a long word with scattered digits; a word longer than any language's.
_TOKEN = re.compile(
    r"(?i)(?=[a-f-]*\d)(?:[0-9a-f]{12}|[0-9a-f]{8}-[0-9a-f]{4}-)|[0-9a-f]{16}|\d{9}"
    r"|(?=[a-z]*\d+[a-z]+\d+[a-z])[a-z0-9]{16}|[a-z]{32}"
)
_CHANGE_OF_KIND = re.compile(r"(?<=[a-z])[A-Z]|(?<=[A-Z]{2})[a-z]|(?<=[A-Za-z])\d|(?<=\d)[A-Za-z]")


def path_pattern(literals: Iterable[str]) -> str:
    """The pattern for a route that has an argument between each of these pieces of text and the next."""
    return "*".join(percent_encode(literal, PATH_DELIMITERS) for literal in literals) + "$"


def looks_like_a_secret(segment: str) -> bool:
    """Random text changes between digits, small letters and capitals far more often than words do."""
    changes = len(_CHANGE_OF_KIND.findall(segment))
    return bool(_TOKEN.search(segment)) or (len(segment) >= 10 and changes >= max(4, len(segment) // 5))


def unfit_by_path(template: str) -> str | None:
    if _LOGIN_PATH.search(template):
        return LOGIN
    if "/admin/" in f"{template.lower()}/":
        return ADMIN
    return "its path looks like a secret" if any(map(looks_like_a_secret, template.split("/"))) else None


def installed_packages(*modules: str | None) -> frozenset[str]:
    return frozenset(filter(None, map(installed_package, modules)))
