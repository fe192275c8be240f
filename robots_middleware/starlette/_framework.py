"""What the engine needs to know about a Starlette or FastAPI app."""

import os
from collections.abc import Iterable, Sequence
from functools import partial
from types import FunctionType, MethodType
from typing import TYPE_CHECKING, Any

from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Match, Mount, Router

from .._plumbing.request import Request, below_mount
from .._plumbing.wrapping import calling_object, on_assignment
from .._site.framework import Framework
from ..tags import _registry
from ..tags._marks import Marks, marks_on, routed_ids, view_marks
from . import _hooks as hooks
from . import _tree as tree

if TYPE_CHECKING:
    from .._site.routes import Route

# Far more than an app has, unless it makes endpoints as it goes.
_MOST_ENDPOINTS = 100_000


class StarletteFramework(Framework):
    """Marked routers, mounts and routes record their own marks as a request passes. This adds the endpoint's."""

    knows_routes = True

    def __init__(self, router: Any) -> None:
        super().__init__()
        self.router, self._routers = router, [router]
        self._copies_routes = tree.copies_routes()
        # Under add_middleware, the app is in the middle of building its stack. Otherwise we wrap it whole.
        self._builder = calling_object(
            lambda app: isinstance(app, Starlette) and app.router is router and app.middleware_stack is None
        )
        hooks.observe_routers()

    def forget_marks(self) -> None:
        super().forget_marks()
        # By the id of a view function: its marks, and the function, so that its id stays its own.
        self._known: dict[int, tuple[Marks, object]] = {}
        # How many routes each router had, and those at the top that have a mark anywhere below them.
        self._marked_routes: tuple[list[int], list[Any]] = [], []

    def on_attached(self, hosts: Any) -> None:
        # `Policy.explain` knows an app for as long as its engines live, so let that be as long as the app does.
        vars(self.router).setdefault("_robots_engines", []).append(hosts)
        if self._builder is None:
            return
        # Starlette's error page is always made outside us, and so is whatever middleware was added later.
        is_outermost = all("policy" in each.kwargs for each in self._builder.user_middleware[:1])
        if hosts.any(lambda e: not e.settings.indexable or (e.settings.tags_any_response and not is_outermost)):
            from .._protocols.outer import OuterAsgi

            on_assignment(self._builder, "middleware_stack", lambda stack: stack and OuterAsgi(stack, hosts))

    def route_marks(self, request: Request) -> Marks:
        scope = request.matched
        if scope is None:
            return self._look_up_once(request, self._look_up) if _registry.has_marks else ()
        endpoint = scope.get("endpoint")
        if known := self._known.get(id(endpoint)):
            marks = known[0]
        elif endpoint is None:
            return _frontend_marks(self.router, scope)
        elif router := tree.router_in(endpoint):
            # A mounted app matched no route, or its own middleware answered first.
            return self._look_up_once(request, lambda _: self._marks_below(router, {**scope, "fastapi": {}}))
        else:
            marks = self._endpoint_marks(endpoint, scope["method"])
            # A class has marks for each method.
            if not isinstance(endpoint, type) and len(self._known) < _MOST_ENDPOINTS:
                self._known[id(endpoint)] = marks, endpoint
        if self._copies_routes and _registry.marked_routers:
            return tree.marks_of_copied(self._copied_route(scope)) + marks
        return marks

    def routed_view(self, request: Request) -> object:
        scope = request.matched or {}
        is_view = isinstance(scope.get("endpoint"), FunctionType | MethodType | partial | type)
        return scope["endpoint"] if is_view and not isinstance(scope.get("route"), Mount) else None

    def on_result(self, request: Request, result: object) -> None:
        if isinstance(result, Response):
            hooks.observe_sending(next(base for base in type(result).__mro__ if "__call__" in vars(base)))
        else:
            hooks.observe_conversion("fastapi.routing", "serialize_response")
            hooks.observe_conversion("fasthtml.core", "_resp")

    def _endpoint_marks(self, endpoint: Any, method: str) -> Marks:
        def routed() -> set[int]:
            return routed_ids(getattr(route, "endpoint", None) for route in tree.descend(self.router.routes))

        return view_marks(endpoint, endpoint if isinstance(endpoint, type) else None, method.lower(), routed)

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

    def routes(self) -> Sequence["Route"]:
        from ._routes import routes_of

        return routes_of(self.router)

    def count_routes(self) -> int:
        return sum(1 for _ in tree.descend(self.router.routes))

    def static_prefixes(self) -> Iterable[str]:
        from ._routes import static_mounts

        return [prefix for prefix, _ in static_mounts(self.router)]

    def root_directories(self) -> Iterable[str]:
        from ._routes import static_mounts

        return [os.fspath(found) for prefix, all_ in static_mounts(self.router) if prefix == "/" for found in all_]


def _has_marks(route: Any) -> bool:
    view = getattr(route, "endpoint", None) or tree.mounted_app(route)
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
