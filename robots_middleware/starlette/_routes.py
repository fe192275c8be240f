"""The routes of a Starlette or FastAPI app."""

import re
from collections.abc import Callable, Container, Iterator, Mapping
from functools import cache
from itertools import count
from typing import Any, NamedTuple

from starlette.routing import Host, Mount, compile_path, replace_params
from starlette.routing import Route as HttpRoute

from .._plumbing.urls import encode_path, split_host
from .._site.routes import BEHIND_A_LOGIN, Route, has_login_decorator, path_pattern
from ..tags._marks import Marks, marks_on, module_of, routed_marks, view_marks
from ._tree import flatten, frontends, mounted_app, router_in


class _Leaf(NamedTuple):
    """An endpoint, or what a mount does with the paths that none of its routes match."""

    template: str
    host: re.Pattern[str] | None
    marks: Marks  # of the routers above it
    endpoint: Any
    route: Any = None  # None for a mount
    unlisted: str | None = None  # because of a mount above it


def _leaves(
    router: Any,
    prefix: str = "",
    host: re.Pattern[str] | None = None,
    marks: Marks = (),
    unlisted: str | None = None,
    within: tuple[int, ...] = (),
) -> Iterator[_Leaf]:
    marks += marks_on(router)
    if is_repeated := id(router) in within:
        unlisted = "it is a second path to a page"
    for route, declared, included in flatten(router.routes):
        above = marks + included + marks_on(declared)
        if isinstance(declared, HttpRoute):
            yield _Leaf(prefix + route.path, host, above, route.endpoint, route, unlisted)
        elif isinstance(declared, Mount | Host):
            app = mounted_app(route)
            inner_prefix = prefix + route.path if isinstance(declared, Mount) else prefix
            inner_host = route.host_regex if isinstance(declared, Host) else host
            if not is_repeated and (inner := router_in(app)):
                # sqladmin and starlette-admin give their mount this name, wherever it is.
                why = BEHIND_A_LOGIN if declared.name == "admin" else unlisted
                yield from _leaves(inner, inner_prefix, inner_host, above, why, (*within, id(router)))
            # A mount keeps every path under it, matched or not.
            yield _Leaf(inner_prefix + "/{path:path}", inner_host, above + marks_on(router_in(app)), app)
    for folder, included in sorted(frontends(router), key=lambda frontend: -len(frontend[0])):
        for template in dict.fromkeys([folder or "/", folder + "/{path:path}"]):
            yield _Leaf(prefix + template, host, marks + included, None)


def routes_of(router: Any) -> list[Route]:
    leaves = list(_leaves(router))
    routed = cache(lambda: routed_marks(leaf.endpoint for leaf in leaves))
    return [_describe(leaf, routed) for leaf in leaves]


def static_mounts(router: Any) -> Iterator[tuple[str, list[Any]]]:
    """Each prefix that serves files, with its directories."""
    for leaf in _leaves(router):
        if leaf.route is None and hasattr(leaf.endpoint, "all_directories"):
            yield leaf.template.removesuffix("{path:path}"), leaf.endpoint.all_directories


def _describe(leaf: _Leaf, routed: Callable[[], Container[object]]) -> Route:
    view, literals = leaf.endpoint, re.split(r"{[^{}]*}", leaf.template)
    cls = view if isinstance(view, type) else None
    methods = getattr(leaf.route, "methods", None)

    # Compiled only if needed, since compiling is most of what listing a route would cost.
    @cache
    def regex() -> re.Pattern[str]:
        # A mount and a route inside it may use one name for two arguments, which a single pattern cannot.
        names = count()
        return compile_path(re.sub(r"{\w+", lambda _: f"{{p{next(names)}", leaf.template))[0]

    def accepts(path: str, host: str) -> object:
        if (methods and "GET" not in methods) or (leaf.host and not leaf.host.match((split_host(host) or ("",))[0])):
            return False
        return regex().match(path) if literals[1:] else path == leaf.template

    compiled = cache(lambda: compile_path(leaf.template))

    def reverse(arguments: Mapping[str, Any], mount: str) -> str:
        _, path_format, convertors = compiled() if literals[1:] else (None, leaf.template, {})
        return mount + encode_path(replace_params(path_format, convertors, {n: arguments[n] for n in convertors})[0])

    answers_get = "GET" in methods if methods else hasattr(cls, "get")
    names_are_distinct = len(set(found := re.findall(r"{(\w+)", leaf.template))) == len(found)
    listable = leaf.route is not None and leaf.host is None and answers_get and names_are_distinct
    return Route(
        leaf.template,
        path_pattern(literals),
        accepts,
        leaf.marks + view_marks(view, cls, "get", routed),
        reverse if listable else None,
        len(literals) > 1,
        _unlisted(leaf),
        (module_of(view),),
    )


def _unlisted(leaf: _Leaf) -> str | None:
    view = leaf.endpoint
    if module_of(view) == "fastapi.applications":
        return "it is FastAPI's documentation"
    has_decorator = has_login_decorator(getattr(view, "get", None) if isinstance(view, type) else view)
    return (
        BEHIND_A_LOGIN if has_decorator or _needs_credentials(getattr(leaf.route, "dependant", None)) else leaf.unlisted
    )


def _needs_credentials(dependant: Any) -> bool:
    """Whether it depends on one of FastAPI's security schemes, other than one that is optional."""
    return any(
        (hasattr(each.call, "scheme_name") and getattr(each.call, "auto_error", True)) or _needs_credentials(each)
        for each in getattr(dependant, "dependencies", ())
    )
