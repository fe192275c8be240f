"""What an adapter tells the engine about its framework."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

from .._plumbing.errors import log
from .._plumbing.request import Request
from .._plumbing.sources import Reader
from .._plumbing.waiting import Steps
from ..robots_txt._compose import Part
from ..tags import _marks
from ..tags._marks import Marks
from .routes import Route, RouteTable

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop


class Framework:
    """The base class knows no routes. The adapters for Starlette, Flask and Django override it."""

    knows_routes = False
    reads_django_sitemaps = False
    # Whether `edited_rules` can give any.
    has_editor = False
    # The prefix that the app is served under, if its own settings say so.
    mount = ""
    # When this process last saved an edit to them.
    edited_at = 0.0
    # The server's event loop, once an ASGI adapter has seen it.
    loop: "AbstractEventLoop | None" = None
    _table: tuple[object, RouteTable] | None = None

    def is_replaced_by(self, other: "Framework") -> bool:
        return False

    # For each request

    def route_marks(self, request: Request) -> Marks:
        """The labels of the route that the framework chose.

        If its router has not run, as on a cache hit, they are those of the route that it would have chosen.
        """
        return ()

    def _looked_up(self, request: Request, look_up: Callable[[], Marks]) -> Marks:
        try:
            return look_up()
        except Exception as error:
            # Matching runs the app's own path converters.
            log.warning("Could not find the route for %.200s, so its marks are missed: %r", request.path, error)
            return ()

    def edited_rules(
        self, request: Request, refreshed_at: float, patience: float
    ) -> Steps[tuple[str, tuple[Part, ...]] | None]:
        """Rules kept outside the code, with the host they are special to, if any. None if they are unknown."""
        yield from ()
        return "", ()

    # For running the user's callables

    def context(self, origin: str, mount: str) -> AbstractContextManager[Any]:
        """Entered on the thread that runs them."""
        return nullcontext()

    def reader(
        self, loop: "AbstractEventLoop | None", origin: str | None, drop: Callable[[str, object], None]
    ) -> Reader:
        return Reader(loop)

    def must_load_inline(self) -> bool:
        """Whether another thread would miss data that this one can see."""
        return False

    # For sitemaps and tools. These are slow, and are never called on the event loop.

    def routes(self) -> Sequence[Route]:
        """In the order in which the framework tries them."""
        return ()

    def count_routes(self) -> int:
        """Much quicker than listing them, and tells whether they must be listed again."""
        return 0

    def table(self) -> RouteTable:
        version = self.count_routes(), _marks.generation
        if self._table is None or self._table[0] != version:
            self._table = version, RouteTable(self.routes())
        return self._table[1]

    def edited_hosts(self) -> Iterable[str]:
        """The hosts that have edited rules of their own."""
        return ()

    def static_prefixes(self) -> Iterable[str]:
        """The paths under which CSS and scripts are served."""
        return ()

    def root_directories(self) -> Iterable[str]:
        """The directories whose files are served at the root."""
        return ()
