"""Walks the routers of Starlette and FastAPI. It reads FastAPI's private attributes."""

import sys
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from typing import Any

from starlette.routing import Router

from .._plumbing.wrapping import middleware_chain
from ..tags._marks import Marks, marks_on
from ..tags._registry import marked_routers


def router_in(app: Any) -> Any:
    """None for an app of another framework, although that may have `routes` and a `router` too."""
    app = next((layer for layer in middleware_chain(app) if hasattr(layer, "routes")), None)
    router = getattr(app, "router", app)
    return router if isinstance(router, Router) else None


def mounted_app(route: Any) -> Any:
    """What a Mount or a Host leads to, without the middleware that it was given. None for any other route."""
    return getattr(route, "_base_app", route.app) if hasattr(route, "routes") and hasattr(route, "app") else None


def view_of(route: Any) -> Any:
    return getattr(route, "endpoint", None) or mounted_app(route)


def router_below(route: Any) -> Any:
    """The router that the route includes or mounts, if any."""
    return getattr(route, "original_router", None) or router_in(mounted_app(route))


def descend(routes: Sequence[Any], above: tuple[int, ...] = ()) -> Iterator[Any]:
    """These routes, and every router and route below them, as they were declared. It compiles nothing."""
    for route in routes:
        yield route
        # An app may be mounted in itself, to give its paths a second prefix.
        if not hasattr(route, "endpoint") and (router := router_below(route)) and id(router) not in above:
            yield router
            yield from descend(router.routes, (*above, id(router)))


def flatten(routes: Sequence[Any]) -> Iterator[tuple[Any, Any, Marks]]:
    """Each route with its full path, the object that it was declared as, and the marks of FastAPI's routers."""
    for route in routes:
        if not hasattr(route, "original_router"):
            yield route, route, marks_of_copied(route)
            continue
        above: dict[int, deque[Marks]] = defaultdict(deque)
        for declared, marks in _included(route):
            above[id(declared)].append(marks)
        for context in route.effective_route_contexts():
            declared = context.original_route
            marks = above[id(declared)].popleft() if above[id(declared)] else ()
            yield context.starlette_route or context, declared, marks


def _included(route: Any, marks: Marks = ()) -> Iterator[tuple[Any, Marks]]:
    router = getattr(route, "original_router", None)
    if router is None:
        yield route, marks
        return
    for child in router.routes:
        yield from _included(child, marks + marks_on(router))


def frontends(router: Any, prefix: str = "", marks: Marks = ()) -> Iterator[tuple[str, Marks]]:
    """The folders served by `router.frontend()`. FastAPI tries them last, and passes by their routers."""
    for group in getattr(router, "_low_priority_routes", ()):
        yield from ((f"{prefix}{route.path}".rstrip("/"), marks) for route in getattr(group, "routes", ()))
    for route in router.routes:
        if inner := getattr(route, "original_router", None):
            yield from frontends(inner, prefix + route.include_context.prefix, marks + marks_on(inner))


def copies_routes() -> bool:
    """Before 0.137, FastAPI copies included routes into the app, and the request never meets their router."""
    fastapi = sys.modules.get("fastapi.routing")
    return fastapi is not None and not hasattr(fastapi, "_IncludedRouter")


_originals: tuple[object, dict[int, list[tuple[Any, Any]]]] = None, {}


def marks_of_copied(route: Any) -> Marks:
    """A copy is known by its endpoint and the end of its path."""
    global _originals
    if not (copies_routes() and hasattr(route, "endpoint")):
        return ()
    routers = [router for router in list(marked_routers.values()) if hasattr(router, "include_router")]
    version = [(id(router), len(router.routes)) for router in routers]
    if _originals[0] != version:
        by_endpoint = defaultdict(list)
        for router in routers:
            for declared in router.routes:
                by_endpoint[id(getattr(declared, "endpoint", None))].append((router, declared))
        _originals = version, by_endpoint
    found = [
        (-len(declared.path), -len(router.routes), marks_on(router))
        for router, declared in _originals[1].get(id(route.endpoint), ())
        if declared is not route and route.path.endswith(declared.path)
    ]
    return tuple(mark for *_, marks in sorted(found, key=lambda outermost: outermost[:2]) for mark in marks)
