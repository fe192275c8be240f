"""What an adapter tells the engine about the route that a request takes."""

from collections.abc import Callable

from .._plumbing.errors import log
from .._plumbing.request import Request
from ..tags._marks import Marks, mark_caches


class Routing:
    """The base class sees no router, so every mark that runs counts. Starlette's, Flask's and Django's override it."""

    def __init__(self) -> None:
        self.forget_marks()
        mark_caches.add(self)

    def forget_marks(self) -> None:
        """Told when something that may have a route gets another mark."""

    def before_serving(self) -> None:
        """Told before an ASGI app's first request, when it has its middleware and its routes."""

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

    def may_be_loading_routes(self, request: Request) -> bool:
        return False

    def has_chosen_a_view(self, request: Request) -> bool:
        """False also if the router has handed the request to an app whose routes we cannot see."""
        return False

    def is_passed_on(self, request: Request, result: object) -> bool:
        """Whether `request.answer` is this result of a marked view. True if we cannot tell."""
        return True

    def keep_out_of_caches(self, request: Request) -> None:
        """The response may get a tag that its route does not show, and that a hit would therefore lack."""
