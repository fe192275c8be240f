"""The adapter for Starlette and FastAPI."""

import os
import re
import sys
from collections import defaultdict, deque
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import unquote

from starlette.routing import Host, Mount, compile_path, replace_params
from starlette.routing import Route as HttpRoute

from . import asgi
from ._base.errors import PolicyError
from ._base.http import Request
from ._base.urls import encode_path, split_host
from ._site.routes import Framework, Route, path_pattern, wrapped_by_login
from .tags._marks import Marks, marked_routers, marks_on, routed_ids, view_marks

__all__ = ["RobotsMiddleware"]


class RobotsMiddleware(asgi.RobotsMiddleware):
    """`app.add_middleware(RobotsMiddleware, policy=policy)`, or `app = RobotsMiddleware(app, policy)`."""

    def _framework(self) -> Framework:
        router = _router_in(self.app)
        if router is None:
            raise PolicyError(
                "app: no Starlette router was found behind this middleware; add it before any middleware that "
                "hides the app it wraps, or use robots_middleware.asgi.RobotsMiddleware"
            )
        return _Starlette(router)


def _router_in(app: Any) -> Any:
    """Look through middleware, which keeps what it wraps as `app`."""
    for _ in range(100):
        if app is None or hasattr(app, "routes"):
            return getattr(app, "router", app)
        app = getattr(app, "app", None) or getattr(app, "_app", None) or getattr(app, "__wrapped__", None)
    return None


class _Leaf(NamedTuple):
    """An endpoint, or what a mount does with the paths that none of its routes match."""

    template: str
    host: re.Pattern[str] | None
    marks: Marks  # of the routers above it
    endpoint: Any
    route: Any = None  # None for a mount


def _flatten(routes: Sequence[Any]) -> Iterator[tuple[Any, Any, Marks]]:
    """Each route with its full path, the object it was declared as, and the marks of FastAPI's routers."""
    contexts = getattr(sys.modules.get("fastapi.routing"), "iter_route_contexts", None)
    for route in routes:
        if contexts is None or not hasattr(route, "original_router"):
            yield route, route, _marks_of_copied(route, routes) if contexts is None else ()
            continue
        above: dict[int, deque[Marks]] = defaultdict(deque)
        for declared, marks in _included(route):
            above[id(declared)].append(marks)
        for context in contexts([route]):
            declared = context.original_route
            yield context, declared, above[id(declared)].popleft() if above[id(declared)] else ()


def _included(route: Any, marks: Marks = ()) -> Iterator[tuple[Any, Marks]]:
    router = getattr(route, "original_router", None)
    if router is None:
        yield route, marks
        return
    for child in router.routes:
        yield from _included(child, marks + marks_on(router))


def _marks_of_copied(route: Any, siblings: Sequence[Any]) -> Marks:
    """Before 0.137, FastAPI copies included routes. A copy is known by its endpoint and the end of its path."""
    found = [
        (-len(declared.path), -len(router.routes), marks_on(router))
        for router in list(marked_routers.values())
        if hasattr(router, "include_router") and router.routes is not siblings and isinstance(route, HttpRoute)
        for declared in router.routes
        if getattr(declared, "endpoint", None) is route.endpoint and route.path.endswith(declared.path)
    ]
    return tuple(mark for *_, marks in sorted(found, key=lambda outermost: outermost[:2]) for mark in marks)


def _leaves(router: Any, prefix: str, host: re.Pattern[str] | None, marks: Marks) -> Iterator[_Leaf]:
    marks += marks_on(router)
    for route, declared, included in _flatten(router.routes):
        above = marks + included + marks_on(declared)
        if isinstance(declared, HttpRoute):
            yield _Leaf(prefix + route.path, host, above, route.endpoint, route)
        elif isinstance(declared, Mount | Host):
            app = getattr(route, "_base_app", route.app)
            inner_prefix = prefix + route.path if isinstance(declared, Mount) else prefix
            inner_host = route.host_regex if isinstance(declared, Host) else host
            if inner := _router_in(app):
                yield from _leaves(inner, inner_prefix, inner_host, above)
            # A mount keeps every path under it, matched or not.
            yield _Leaf(inner_prefix + "/{path:path}", inner_host, above + marks_on(inner), app)


def _needs_credentials(dependant: Any) -> bool:
    """Whether one of FastAPI's security schemes is among the dependencies."""
    scheme = getattr(dependant, "call", None)
    if hasattr(scheme, "scheme_name") and getattr(scheme, "auto_error", True):
        return True
    return any(map(_needs_credentials, getattr(dependant, "dependencies", ())))


def _describe(leaf: _Leaf, routed: Container[int]) -> tuple[re.Pattern[str], Route]:
    # A mount and a route inside it may use one name for two arguments, which a single pattern cannot.
    names = iter(range(1000))
    regex = compile_path(re.sub(r"{\w+", lambda _: f"{{p{next(names)}", leaf.template))[0]
    view = leaf.endpoint
    cls = view if isinstance(view, type) else None

    def marks(method: str) -> Marks:
        return leaf.marks + view_marks(view, cls, method.lower(), routed)

    def reverse(arguments: Mapping[str, Any], mount: str) -> str:
        path, _ = replace_params(path_format, convertors, {name: arguments[name] for name in convertors})
        return mount + encode_path(path)

    literals = re.split(r"{[^{}]*}", leaf.template)
    methods = getattr(leaf.route, "methods", None)
    answers_get = "GET" in methods if methods else hasattr(cls, "get")
    names_are_distinct = len(set(found := re.findall(r"{(\w+)", leaf.template))) == len(found)
    listable = leaf.route is not None and leaf.host is None and answers_get and names_are_distinct
    _, path_format, convertors = compile_path(leaf.template if listable else "/")
    dependant = getattr(leaf.route, "dependant", None)
    is_public = not (
        getattr(view, "__module__", "") == "fastapi.applications"
        or wrapped_by_login(view, getattr(cls, "get", None))
        or _needs_credentials(dependant)
        or any(field.field_info.is_required() for field in getattr(dependant, "query_params", ()))
    )
    route = Route(
        leaf.template,
        path_pattern(literals),
        lru_cache(maxsize=16)(marks),
        reverse if listable else None,
        len(literals) > 1,
        is_public,
    )
    return regex, route


class _Starlette(Framework):
    """Paths are matched here rather than read from the scope, which an inner middleware may have copied."""

    knows_routes = True

    def __init__(self, router: Any) -> None:
        self._router = router
        self._matchers: list[tuple[str, re.Pattern[str], _Leaf, Route]] = []

    def version(self) -> object:
        return len(self._router.routes)

    def routes(self) -> Sequence[Route]:
        leaves = list(_leaves(self._router, "", None, ()))
        routed = routed_ids(leaf.endpoint for leaf in leaves)
        described = [(leaf, *_describe(leaf, routed)) for leaf in leaves]
        self._matchers = [(leaf.template.partition("{")[0], regex, leaf, route) for leaf, regex, route in described]
        return [route for *_, route in described]

    def marks_for(self, request: Request) -> Marks:
        marks, scope = super().marks_for(request), request.native
        if not isinstance(request, asgi._Request) or scope["path"] == request.path:
            return marks
        path = asgi._below(unquote(request.mount), scope["path"])
        if path == unquote(request.app_path):
            return marks
        # It was rewritten. That may have been before routing or after it, and the endpoint that ran tells which.
        leaf, rewritten = self._match(request, path)
        return rewritten if not marks or (leaf and leaf.endpoint is scope.get("endpoint")) else marks

    def resolve(self, request: Request, path: str) -> Marks:
        return self._match(request, path)[1]

    def _match(self, request: Request, path: str) -> tuple[_Leaf | None, Marks]:
        for start, regex, leaf, route in self._matchers:
            if not path.startswith(start) or not regex.match(path):
                continue
            if leaf.host and not leaf.host.match((split_host(request.host()) or ("",))[0]):
                continue
            methods = getattr(leaf.route, "methods", None)
            if not methods or request.method in methods:
                return leaf, route.marks(request.method)
        return None, ()

    def _static_mounts(self) -> Iterator[tuple[str, Any]]:
        for _, _, leaf, _ in self._matchers:
            if leaf.route is None and hasattr(leaf.endpoint, "all_directories"):
                yield leaf.template.removesuffix("{path:path}"), leaf.endpoint.all_directories

    def static_prefixes(self) -> Iterable[str]:
        return [prefix for prefix, _ in self._static_mounts()]

    def root_directories(self) -> Iterable[str]:
        return [os.fspath(found) for prefix, all_ in self._static_mounts() if prefix == "/" for found in all_]
