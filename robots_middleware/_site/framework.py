"""What an adapter tells the engine about its app."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

from .._plumbing.errors import log
from .._plumbing.packages import installed_package
from .._plumbing.request import Request
from ..tags._marks import Mark, Marks, keepers, module_of

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

    from .._plumbing.sources import Reader
    from .routes import Route, RouteTable


class Framework:
    """The base class knows no routes. Those for Starlette, Flask and Django override it."""

    knows_routes = False
    reads_django_sitemaps = False
    # What staff have saved in Django's admin, if that app is installed: its `SavedEdits`.
    editor: Any = None
    # The prefix that the app is served under, if its own settings say so.
    mount = ""
    # The server's event loop, once an ASGI adapter has seen it.
    loop: "AbstractEventLoop | None" = None
    # The top-level package that the app was made in, if it says so.
    package = ""

    def __init__(self) -> None:
        self.forget_marks()
        keepers.add(self)

    def forget_marks(self) -> None:
        self._table: tuple[int, RouteTable] | None = None

    def is_replaced_by(self, other: "Framework") -> bool:
        return False

    def on_attached(self, hosts: Any) -> None:
        """Told of the `Hosts` of engines that now serve the app."""

    def on_start(self) -> None:
        """Told when an ASGI server starts the app. A PolicyError stops it."""

    # For each request

    def route_marks(self, request: Request) -> Marks:
        """The marks of the route that the framework chose.

        If its router has not run, as on a cache hit, they are those of the route that it would have chosen.
        """
        return ()

    def _look_up_once(self, request: Request, look_up: Callable[[Request], Marks]) -> Marks:
        if request.looked_up is None:
            try:
                request.looked_up = look_up(request)
            except Exception as error:
                # Matching runs the app's own path converters, so the app's router fails on this path too.
                log.warning("Could not find the route for %.200s: %r", request.path, error)
                request.looked_up = ()
        return request.looked_up

    # For marks that run although they are not the route's

    def is_serving(self, request: Request) -> bool:
        """False while a view is making a request of its own."""
        return True

    def routed_view(self, request: Request) -> object:
        """None if the router has chosen none, or has handed the request to an app whose routes we cannot see."""
        return None

    def routed_to_a_page(self, request: Request, marked_view: object) -> bool:
        """Whether the route's view is the site's own. A library's, such as Wagtail's, only finds the real view."""
        if (view := self.routed_view(request)) is None:
            return False
        return installed_package(module_of(view)) in (None, "django", installed_package(module_of(marked_view)))

    def on_record(self, request: Request, mark: Mark) -> None:
        """Told of a mark that is certain to go on the response."""

    def on_result(self, request: Request, result: object) -> None:
        """Told of a marked view's result, which the route's view may pass on."""

    # For running the user's callables

    def context(self, origin: str, mount: str) -> AbstractContextManager[Any]:
        """Entered on the thread that runs the callables."""
        return nullcontext()

    def reader(
        self, loop: "AbstractEventLoop | None", origin: str | None, drop: Callable[[str, object], None]
    ) -> "Reader":
        from .._plumbing.sources import Reader

        return Reader(loop)

    def must_load_inline(self) -> bool:
        """Whether another thread would miss data that this one can see."""
        return False

    # For sitemaps and tools. These are slow, and are never called on the event loop.

    def routes(self) -> Sequence["Route"]:
        """In the order in which the framework tries them."""
        return ()

    def count_routes(self) -> int:
        """The number of routes. It is cheap to get, and a change means that the route table is out of date."""
        return 0

    def table(self) -> "RouteTable":
        from .routes import RouteTable

        count, known = self.count_routes(), self._table
        if known is None or known[0] != count:
            known = self._table = count, RouteTable(self.routes())
        return known[1]

    def static_prefixes(self) -> Iterable[str]:
        """The paths under which CSS and scripts are served."""
        return ()

    def root_directories(self) -> Iterable[str]:
        """The directories whose files are served at the root."""
        return ()
