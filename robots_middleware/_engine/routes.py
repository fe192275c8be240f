"""An app's routes as plain values, for sitemaps and tools."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple
from urllib.parse import unquote

from .._plumbing.errors import log
from .._plumbing.patterns import PatternIndex
from ..sitemap._options import Listing
from ..tags._marks import Marks
from ..tags._merge import bears_on_indexing

# From a route's arguments and the mount prefix to its public path or URL.
Reverse = Callable[[Mapping[str, Any], str], str]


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
    # Why `discover=True` should leave it out, if what the framework declares gives a reason.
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
        # The patterns of the routes whose marks may keep a URL out of the sitemap, or let it in.
        self.hiding = [route.pattern for route in routes if any(bears_on_indexing(mark.tags) for mark in route.marks)]
        self.has_listings = any(route.listing for route in routes)
        self._index = PatternIndex((route.pattern, place) for place, route in enumerate(routes))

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
