"""What an adapter tells the engine about its app."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

from .._plumbing.sources import Reader
from ..tags._marks import mark_caches
from .routes import RouteTable
from .routing import Routing

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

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

    def __init__(self, routing: Routing | None = None) -> None:
        self.routing = routing or Routing()
        self.forget_marks()
        mark_caches.add(self)

    def forget_marks(self) -> None:
        self._table: tuple[int, RouteTable] | None = None

    def is_replaced_by(self, other: "Framework") -> bool:
        return False

    def on_attached(self, hosts: Any) -> None:
        """Told of the `Hosts` of engines that now serve the app."""

    def on_start(self) -> None:
        """Told when an ASGI server starts the app. A PolicyError stops it."""

    def objects(self) -> object:
        """What holds all of the app's views, for finding those that no route shows."""
        return ()

    # For running the user's callables

    def context(self, origin: str, mount: str) -> AbstractContextManager[Any]:
        """Entered on the thread that runs the callables."""
        return nullcontext()

    def reader(
        self, loop: "AbstractEventLoop | None", origin: str | None, drop: Callable[[str, object], None]
    ) -> "Reader":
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
