"""The route that a request takes through a Starlette or FastAPI app."""

import sys
from collections.abc import Iterable, Iterator
from functools import cache, partial
from itertools import takewhile
from types import FunctionType, MethodType
from typing import Any

from starlette.responses import Response
from starlette.routing import Match, Mount, Router

from .._plumbing.request import SEEN_KEY, Request, serving
from .._plumbing.response_end import size_in
from .._plumbing.urls import below_mount
from .._plumbing.wrapping import middleware_chain
from .._site.routing import Routing
from ..tags import _registry
from ..tags._marks import Marks, marks_on, routed_marks, view_marks
from ..tags._recording import may_have_become
from ..tags._routers import apart, is_a_views_own_request
from . import _tree as tree

# Far more than an app has, unless it makes endpoints as it goes.
_MOST_ENDPOINTS = 100_000


def _watch(router: Any) -> None:
    """Note the scope that a router writes its match into, and what its view answers. Middleware may change both."""
    if router is None or hasattr(router, "_robots_is_watched"):
        return
    enter = router.middleware_stack

    def watched(scope: Any, receive: Any, send: Any) -> Any:
        if (request := serving.get()) is None:
            return enter(scope, receive, send)
        if is_a_views_own_request(scope):
            return apart(enter, scope, receive, send)
        scope.setdefault(SEEN_KEY, None)
        request.matched = scope

        def send_noted(message: Any) -> Any:
            if request.calls and request.answer is None:
                request.answer = list(message.get("headers", ()))
            return send(message)

        return enter(scope, receive, send_noted)

    router.middleware_stack, router._robots_is_watched = watched, True


def _leads_straight_to(router: Any, app: Any) -> bool:
    """Whether only the framework's own layers stand between our middleware and the router."""
    layers = takewhile(lambda layer: layer is not router, middleware_chain(app))
    return getattr(router.middleware_stack, "__self__", None) is router and all(
        type(layer).__name__ in ("ExceptionMiddleware", "AsyncExitStackMiddleware")
        or getattr(layer, "user_middleware", None) == []
        for layer in layers
    )


class StarletteRouting(Routing):
    """Marked routers, mounts and routes record their own marks as a request passes. This adds the endpoint's."""

    def __init__(self, router: Any, app: Any) -> None:
        """`app` is what our middleware wraps."""
        super().__init__()
        self.router, self._routers, self._app = router, [router], app
        self._copies_routes = tree.copies_routes()

    def before_serving(self) -> None:
        if not _leads_straight_to(self.router, self._app):
            _watch(self.router)
        for route in tree.descend(self.router.routes):
            _watch(tree.router_in(tree.mounted_app(route)))

    def forget_marks(self) -> None:
        # By the id of a view function: its marks, and the function, so that its id stays its own.
        self._known: dict[int, tuple[Marks, object]] = {}
        # How many routes each router had, and those at the top that have a mark anywhere below them.
        self._marked_routes: tuple[list[int], list[Any]] = [], []

    def route_marks(self, request: Request) -> Marks:
        scope = request.matched or request.native
        endpoint = scope.get("endpoint")
        if known := self._known.get(id(endpoint)):
            marks = known[0]
        elif request.matched is None and (endpoint is None or tree.router_in(endpoint) is self.router):
            # The router has not run, or has found nothing.
            return self._look_up_once(request, self._look_up) if _registry.has_marks else ()
        elif endpoint is None:
            return _frontend_marks(self.router, scope)
        elif router := tree.router_in(endpoint):
            # A mounted app matched no route, or its own middleware answered first, or it was mounted just now.
            _watch(router)
            return self._look_up_once(request, lambda _: self._marks_below(router, {**scope, "fastapi": {}}))
        else:
            marks = self._endpoint_marks(endpoint, scope["method"])
            # A class has marks for each method.
            if not isinstance(endpoint, type) and len(self._known) < _MOST_ENDPOINTS:
                self._known[id(endpoint)] = marks, endpoint
        if self._copies_routes and _registry.marked_routers:
            return tree.marks_of_copied(self._copied_route(scope)) + marks
        return marks

    def has_chosen_a_view(self, request: Request) -> bool:
        scope = request.matched or request.native
        is_view = isinstance(scope.get("endpoint"), FunctionType | MethodType | partial | type)
        return is_view and not isinstance(scope.get("route"), Mount)

    def is_passed_on(self, request: Request, result: object) -> bool:
        """`request.answer` is the response's headers."""
        if isinstance(result, Response):
            # A response sends the very pairs that it holds.
            own = set(map(id, result.raw_headers))
            return not own or not own.isdisjoint(map(id, request.answer))
        headers, scope = dict(request.answer), request.matched or request.native
        sent = headers.get(b"content-type", b"").decode("latin-1"), size_in(headers.get(b"content-length"))
        route = scope.get("fastapi", {}).get("effective_route_context") or scope.get("route")
        return (
            _fastapi_sends(route, result, *sent) if hasattr(route, "response_field") else may_have_become(result, *sent)
        )

    def _endpoint_marks(self, endpoint: Any, method: str) -> Marks:
        def routed() -> set[object]:
            return routed_marks(map(tree.view_of, tree.descend(self.router.routes)))

        return view_marks(endpoint, endpoint if isinstance(endpoint, type) else None, method.lower(), cache(routed))

    def _copied_route(self, scope: Any) -> Any:
        """Older Starlette does not say which of its own routes matched."""
        if "route" not in scope:
            routes = (r for r in tree.descend(self.router.routes) if getattr(r, "endpoint", None) is scope["endpoint"])
            return next((route for route in routes if route.matches(scope)[0] != Match.NONE), None)
        return scope["route"]

    def _look_up(self, request: Request) -> Marks:
        """Middleware answered by itself, from a cache perhaps. Only routes with marks are tried at first."""
        routes, (sizes, marked) = self.router.routes, self._marked_routes
        if sizes != self._sizes():
            self._routers = [self.router, *(each for each in tree.descend(routes) if isinstance(each, Router))]
            marked = [route for route in routes if any(map(_has_marks, tree.descend([route])))]
            self._marked_routes = self._sizes(), marked
        path = request.given_mount.rstrip("/") + request.given_path
        scope = {**request.native, "root_path": request.given_mount, "path": path, "fastapi": {}}
        if _first_match(marked, scope) is None:
            return marks_on(self.router) + _frontend_marks(self.router, scope)
        return self._marks_below(self.router, scope)

    def _sizes(self) -> list[int]:
        return [len(router.routes) for router in self._routers]

    def _marks_below(self, router: Any, scope: Any) -> Marks:
        top = _first_match(router.routes, scope)
        flat = {id(route): (route, declared, marks) for route, declared, marks in tree.flatten([top] if top else [])}
        route = _first_match([route for route, _, _ in flat.values()], scope)
        if route is None:
            return marks_on(router) + _frontend_marks(router, scope)
        _, declared, included = flat[id(route)]
        marks, child = marks_on(router) + included + marks_on(declared), route.matches(scope)[1]
        if inner := tree.router_below(route):
            return marks + self._marks_below(inner, scope | child)
        return marks + self._endpoint_marks(child.get("endpoint"), scope["method"])


def _fastapi_sends(route: Any, data: object, content_type: str, length: int | None) -> bool:
    """Whether the route would send a response of this type and length if its view returned the data."""
    response_class = getattr(route.response_class, "value", route.response_class)
    if not content_type.startswith(response_class.media_type or ""):
        return False
    # A response model leaves fields out, and an iterator can be read only once.
    if route.response_field or length is None or isinstance(data, Iterator):
        return True
    try:
        expected = response_class(sys.modules["fastapi.encoders"].jsonable_encoder(data))
    except Exception:
        return False  # FastAPI would have failed on it too.
    return size_in(expected.headers.get("content-length")) in (None, length)


def _has_marks(route: Any) -> bool:
    view = tree.view_of(route)
    # This errs towards yes: a class may have a mark on any method, and a mark from above is taken to apply.
    return bool(
        isinstance(view, type) or marks_on(route) or tree.marks_of_copied(route) or view_marks(view, None, "", set)
    )


def _first_match(routes: Iterable[Any], scope: Any) -> Any:
    """As a router chooses: the first that fits, or else the first that differs only in its methods."""
    partial = None
    for route in routes:
        match = route.matches(scope)[0]
        if match == Match.FULL:
            return route
        if match == Match.PARTIAL and partial is None:
            partial = route
    return partial


def _frontend_marks(router: Any, scope: Any) -> Marks:
    path = below_mount(scope.get("root_path", ""), scope["path"]) + "/"
    matching = [frontend for frontend in tree.frontends(router) if path.startswith(f"{frontend[0]}/")]
    return max(matching, key=lambda frontend: len(frontend[0]), default=("", ()))[1]
