"""The adapter for Starlette and FastAPI."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

from starlette.routing import Match, Router

from . import _starlette_tree as tree
from . import asgi
from ._engine.framework import Framework
from ._engine.routes import Route
from ._plumbing.errors import PolicyError, log
from ._plumbing.request import Request, apart, below_mount, serving
from .tags import _marks
from .tags._marks import Marks, marks_on, routed_ids, view_marks

__all__ = ["RobotsMiddleware"]


class RobotsMiddleware(asgi.RobotsMiddleware):
    """`app.add_middleware(RobotsMiddleware, policy=policy)`, or `app = RobotsMiddleware(app, policy)`."""

    def _make_framework(self) -> Framework:
        if tree.app_with_routes(self.app) is None:
            raise PolicyError(
                "app: no Starlette router was found behind this middleware; add it before any middleware that "
                "hides the app it wraps, or use robots_middleware.asgi.RobotsMiddleware"
            )
        router = tree.router_in(self.app)
        if router is None:
            log.warning("This is not a Starlette app, so its routes are not seen. Use robots_middleware.asgi.")
            return _Starlette(Router())
        for each in (router, *tree.descend(router.routes)):
            _observe(each)
        # `Policy.explain` knows an app for as long as this middleware lives, so let that be as long as the app does.
        vars(router).setdefault("_robots_middleware", []).append(self)
        return _Starlette(router)


def _observe(router: Any) -> None:
    """A router writes what it matches into the scope that it is given, and middleware may have given it a copy."""
    enter = getattr(router, "middleware_stack", None)
    if enter is None or hasattr(router, "_robots_observed"):
        return

    def observed(scope: Any, receive: Any, send: Any) -> Any:
        if current := serving.get():
            if scope is not current[0].native and current[0].is_unrelated(scope):
                return apart(enter(scope, receive, send))
            current[0].matched = scope
        return enter(scope, receive, send)

    router.middleware_stack, router._robots_observed = observed, True


class _Starlette(Framework):
    """Marked routers, mounts and routes record their own marks as a request passes. This adds the endpoint's."""

    knows_routes = True

    def __init__(self, router: Any) -> None:
        self._router, self._routers = router, [router]
        # By the id of a view function: the generation, its marks, and the function, so that its id stays its own.
        self._known: dict[int, tuple[int, Marks, object]] = {}
        self._marked_routes: tuple[object, list[Any]] = None, []
        self._copies_routes = tree.copies_routes()

    def route_marks(self, request: Request) -> Marks:
        scope = request.matched
        if scope and (known := self._known.get(id(scope.get("endpoint")))) and known[0] == _marks.generation:
            return tree.marks_of_copied(self._copied_route(scope)) + known[1] if self._copies_routes else known[1]
        if not _marks.generation:
            return ()
        if scope is None:
            return self._looked_up(request, lambda: self._look_up(request))
        endpoint = scope.get("endpoint")
        if endpoint is None:
            return _frontend_marks(self._router, scope)
        if router := tree.router_in(endpoint):
            # A mounted app matched no route, or its own middleware answered first.
            return self._looked_up(request, lambda: self._marks_below(router, {**scope, "fastapi": {}}))
        marks = self._endpoint_marks(endpoint, scope["method"])
        # A class has marks for each method.
        if not isinstance(endpoint, type) and len(self._known) < 100_000:
            self._known[id(endpoint)] = _marks.generation, marks, endpoint
        return tree.marks_of_copied(self._copied_route(scope)) + marks if self._copies_routes else marks

    def _endpoint_marks(self, endpoint: Any, method: str) -> Marks:
        def routed() -> set[int]:
            return routed_ids(getattr(route, "endpoint", None) for route in tree.descend(self._router.routes))

        return view_marks(endpoint, endpoint if isinstance(endpoint, type) else None, method.lower(), routed)

    def _copied_route(self, scope: Any) -> Any:
        """Older Starlette does not say which of its own routes matched."""
        if "route" in scope:
            return scope["route"]
        candidates = (r for r in tree.descend(self._router.routes) if getattr(r, "endpoint", None) is scope["endpoint"])
        return next((r for r in candidates if r.matches(scope)[0] != Match.NONE), None)

    def _look_up(self, request: Request) -> Marks:
        """Middleware answered by itself, from a cache perhaps. Only routes with marks are tried at first."""
        routes = self._router.routes
        if self._marked_routes[0] != self._version():
            self._routers = [self._router, *(each for each in tree.descend(routes) if isinstance(each, Router))]
            version = self._version()
            self._marked_routes = version, [route for route in routes if any(map(_has_marks, tree.descend([route])))]
        path = request.given_mount.rstrip("/") + request.given_path
        scope = {**request.native, "root_path": request.given_mount, "path": path, "fastapi": {}}
        if _first_match(self._marked_routes[1], scope) is None:
            return marks_on(self._router) + _frontend_marks(self._router, scope)
        return self._marks_below(self._router, scope)

    def _version(self) -> object:
        return _marks.generation, [len(router.routes) for router in self._routers]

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

    def routes(self) -> Sequence[Route]:
        from ._inventory.starlette import routes_of

        return routes_of(self._router)

    def count_routes(self) -> int:
        return sum(1 for _ in tree.descend(self._router.routes))

    def static_prefixes(self) -> Iterable[str]:
        from ._inventory.starlette import static_mounts

        return [prefix for prefix, _ in static_mounts(self._router)]

    def root_directories(self) -> Iterable[str]:
        from ._inventory.starlette import static_mounts

        return [os.fspath(found) for prefix, all_ in static_mounts(self._router) if prefix == "/" for found in all_]


def _has_marks(route: Any) -> bool:
    view = getattr(route, "endpoint", None) or tree.mounted_app(route)
    # A class may have a mark on any method, and with no route to compare, every wrapper counts.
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
