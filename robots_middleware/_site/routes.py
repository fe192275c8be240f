"""An app's routes as plain values, for sitemaps and tools."""

from collections.abc import Callable, Mapping, Sequence
from datetime import date
from typing import Any, NamedTuple
from urllib.parse import unquote

from .._plumbing.errors import log
from .._plumbing.patterns import PatternIndex
from ..tags._marks import Marks
from ..tags._merge import bears_on_indexing

# From a route's arguments and the mount prefix to its public path or URL.
Reverse = Callable[[Mapping[str, Any], str], str]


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
    # Why `discover=True` does not even ask for it, if it is plainly no page.
    unfit: str | None = None
    # The installed packages that its view, or an include above it, comes from. Empty for a project's own files.
    packages: frozenset[str] = frozenset()
    # This route in each language, itself included.
    translations: Mapping[str, Reverse] | None = None

    @property
    def listing(self) -> Listing | None:
        """What @in_sitemap was given."""
        given = (mark.listing for mark in reversed(self.marks) if isinstance(mark.listing, Listing))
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
