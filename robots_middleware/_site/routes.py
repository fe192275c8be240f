"""What an adapter tells the core about its framework."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import unquote

from .._base.errors import log
from .._base.http import Request
from .._base.patterns import PatternIndex
from .._base.sources import Reader
from .._base.steps import Steps
from .._base.urls import PATH_DELIMITERS, percent_encode
from ..robots_txt._compose import Part
from ..sitemap._options import Listing
from ..tags._marks import Marks, layers_of
from ..tags._merge import bears_on_indexing

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
# A view that is wrapped by code from one of these modules needs a login.
_LOGIN_MODULES = {
    *("starlette.authentication", "flask_login.utils", "flask_security.decorators", "flask_httpauth"),
    *("flask_jwt_extended.view_decorators", "django.contrib.auth.decorators"),
}

# From a route's arguments and the mount prefix to its public path or URL.
Reverse = Callable[[Mapping[str, Any], str], str]


class Route(NamedTuple):
    # As the framework writes it, from the app's root.
    template: str
    # A normalised robots.txt pattern that matches at least every path of the route. See `path_pattern`.
    pattern: str
    # The marks that apply to a request with a given method.
    marks: Callable[[str], Marks]
    # None if it cannot be listed: it does not answer GET, or is a mounted app.
    reverse: Reverse | None
    takes_arguments: bool
    # Neither the framework's own nor behind a login.
    is_public: bool = True
    # This route in each language, itself included.
    translations: Mapping[str, Reverse] | None = None

    def listing(self, discover: bool) -> Listing | None:
        if self.reverse is None:
            return None
        for mark in reversed(self.marks("GET")):
            if isinstance(mark.listing, Listing):
                return mark.listing
        return Listing() if discover and self.is_public and not self.takes_arguments else None


def path_pattern(literals: Iterable[str]) -> str:
    """The pattern for a route that has an argument between each of these pieces of text and the next."""
    return "*".join(percent_encode(literal, PATH_DELIMITERS) for literal in literals) + "$"


def wrapped_by_login(*views: object) -> bool:
    # functools.wraps renames a wrapper, but its globals still say where it was written.
    modules = (getattr(layer, "__globals__", {}).get("__name__") for view in views for layer in layers_of(view))
    return not _LOGIN_MODULES.isdisjoint(modules)


class RouteTable:
    """Indexes the few routes with marks, so that most paths never reach the framework's router."""

    def __init__(self, routes: Sequence[Route], version: object, failure: Exception | None = None) -> None:
        self.routes = routes
        self.failure = failure
        self.version = version
        tagged = [r.pattern for r in routes if any(mark.tags for method in _METHODS for mark in r.marks(method))]
        self.tagged = PatternIndex((pattern, True) for pattern in tagged) if tagged else None
        self.hiding = [r.pattern for r in routes if any(bears_on_indexing(mark.tags) for mark in r.marks("GET"))]
        self.has_listings = any(route.listing(discover=False) for route in routes)


class Framework:
    """As it stands, this is what the plain adapters know: nothing. A framework's adapter fills it in."""

    knows_routes = False
    reads_django_sitemaps = False
    # Whether `extra_rules` can give any.
    has_editor = False
    cached_table: RouteTable | None = None

    def routes(self) -> Sequence[Route]:
        return ()

    def version(self) -> object:
        """Something cheap that changes when routes are added."""
        return None

    def resolve(self, request: Request, path: str) -> Marks:
        """The marks of the route that the framework would choose for this decoded path."""
        return ()

    def context(self, origin: str, mount: str) -> AbstractContextManager[Any]:
        """Entered on the thread that runs the user's callables."""
        return nullcontext()

    def reader(self, loop: "AbstractEventLoop | None", drop: Callable[[str, object], None]) -> Reader:
        return Reader(loop)

    def must_load_inline(self) -> bool:
        """Whether another thread would miss data that this one can see."""
        return False

    def extra_rules(self, request: Request, patience: float) -> Steps[tuple[str, tuple[Part, ...]] | None]:
        """Rules kept outside the code, with the host they are special to, if any. None if they are unknown."""
        yield from ()
        return "", ()

    def static_prefixes(self) -> Iterable[str]:
        """For the audit: the paths under which CSS and scripts are served."""
        return ()

    def root_directories(self) -> Iterable[str]:
        """For the audit: the directories whose files are served at the root."""
        return ()

    def table(self) -> RouteTable:
        table, version = self.cached_table, self.version()
        if table is None or table.version != version:
            try:
                table = RouteTable(self.routes(), version)
            except Exception as error:
                # Pages and robots.txt can do without. The sitemap cannot, since it would list noindex pages.
                log.exception("Could not read the app's routes")
                table = RouteTable((), version, error)
            self.cached_table = table
        return table

    def marks_for(self, request: Request) -> Marks:
        tagged = self.table().tagged if self.knows_routes else None
        if tagged is None or not tagged.matches(request.app_path):
            return ()
        return self.look_up(request)

    def look_up(self, request: Request) -> Marks:
        try:
            return self.resolve(request, unquote(request.app_path))
        except Exception as error:
            # Resolving runs the app's own path converters.
            log.warning("Could not find the route for %.200s, so its marks are missed: %r", request.path, error)
            return ()
