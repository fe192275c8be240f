"""An app's routes as plain values, for sitemaps and tools."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date
from types import FunctionType
from typing import Any, NamedTuple
from urllib.parse import unquote

from .._plumbing.errors import log
from .._plumbing.patterns import PatternIndex
from .._plumbing.urls import PATH_DELIMITERS, percent_encode
from ..tags._marks import Level, Marks, layers_of
from ..tags._merge import bears_on_indexing

# From a route's arguments and the mount prefix to its public path or URL.
Reverse = Callable[[Mapping[str, Any], str], str]


BEHIND_A_LOGIN = "it is behind a login"
# Their decorators let only those who are logged in reach a view.
_LOGIN_MODULES = (
    *("django.contrib.auth.decorators", "starlette.authentication"),
    *("flask_login", "flask_security", "flask_httpauth", "flask_jwt_extended"),
)


def path_pattern(literals: Iterable[str]) -> str:
    """The pattern for a route that has an argument between each of these pieces of text and the next."""
    return "*".join(percent_encode(literal, PATH_DELIMITERS) for literal in literals) + "$"


def has_login_decorator(view: object) -> bool:
    """One of a known library's, or one of the site's own that has the usual name."""
    return any(
        layer.__globals__.get("__name__", "").startswith(_LOGIN_MODULES)
        or "login_required" in layer.__code__.co_qualname.split(".")[:-1]
        for layer in layers_of(view)
        if isinstance(layer, FunctionType)
    )


class Listing(NamedTuple):
    """What `@in_sitemap` was given."""

    lastmod: date | None = None
    changefreq: str | None = None
    priority: float | None = None
    params: Callable[[], Any] | None = None


class Route(NamedTuple):
    # As the framework writes it, from the app's root.
    template: str
    # A normalised robots.txt pattern that matches every path of the route, and perhaps others.
    pattern: str
    # Whether a GET of this decoded path, on this host, fits the route.
    accepts: Callable[[str, str], object]
    # Those that a GET meets.
    marks: Marks
    # None if it cannot be listed: it does not answer GET, or is a mounted app.
    reverse: Reverse | None
    takes_arguments: bool
    # Why @in_sitemap on a router above it leaves it out, if it does.
    unlisted: str | None = None
    # Where its view, and any include or blueprint above it, was written.
    modules: tuple[str | None, ...] = ()
    # This route in each language, itself included.
    translations: Mapping[str, Reverse] | None = None

    @property
    def listing(self) -> Listing | None:
        """What @in_sitemap was given."""
        marks = (mark for mark in reversed(self.marks) if mark.level > Level.ROUTER or not self.unlisted)
        given = (mark.listing for mark in marks if isinstance(mark.listing, Listing))
        return next(given, None) if self.reverse else None


class RouteTable:
    def __init__(self, routes: Sequence[Route]) -> None:
        self.routes = routes
        self.has_listings = any(route.listing for route in routes)
        self._index = PatternIndex((route.pattern, place) for place, route in enumerate(routes))

    @property
    def hiding(self) -> list[str]:
        """The patterns of the routes whose marks may keep a URL out of the sitemap, or let it in, as of now."""
        return [route.pattern for route in self.routes if any(bears_on_indexing(mark.tags) for mark in route.marks)]

    def place_of(self, app_path: str, host: str) -> int | None:
        """The number of the route that a GET of this percent-encoded path would reach."""
        try:
            path = unquote(app_path)
            return next((n for n in sorted(self._index.matches(app_path)) if self.routes[n].accepts(path, host)), None)
        except Exception as error:
            # Matching runs the app's own path converters.
            log.warning("Could not find the route for %.200s, so its marks are missed: %r", app_path, error)
            return None

    def marks_at(self, app_path: str, host: str) -> Marks:
        place = self.place_of(app_path, host)
        return () if place is None else self.routes[place].marks
