"""What the engine needs to know about a Starlette or FastAPI app."""

import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from starlette.applications import Starlette

from .._plumbing.wrapping import calling_object, on_assignment
from .._protocols.outer_asgi import OuterAsgi
from .._site.framework import Framework
from . import _tree as tree
from ._routes import routes_of, static_mounts
from ._routing import StarletteRouting

if TYPE_CHECKING:
    from .._site.routes import Route


class StarletteFramework(Framework):
    knows_routes = True

    def __init__(self, router: Any, app: Any) -> None:
        super().__init__(StarletteRouting(router, app))
        self.router = router
        # Under add_middleware, the app is in the middle of building its stack. Otherwise we wrap it whole.
        self._builder = calling_object(
            lambda app: isinstance(app, Starlette) and app.router is router and app.middleware_stack is None
        )

    def on_attached(self, hosts: Any) -> None:
        # `Policy.explain` knows an app for as long as its engines live, so let that be as long as the app does.
        vars(self.router).setdefault("_robots_engines", []).append(hosts)
        if self._builder is None:
            return
        # Starlette's error page is always made outside us, and so is whatever middleware was added later.
        is_outermost = all("policy" in each.kwargs for each in self._builder.user_middleware[:1])
        settings = [engine.settings for engine in hosts.by_host.values()]
        may_tag = hosts.is_open_ended or any(each.tags_any_response for each in settings)
        if (may_tag and not is_outermost) or not all(each.indexable for each in settings):
            on_assignment(self._builder, "middleware_stack", lambda stack: stack and OuterAsgi(stack, hosts))

    def objects(self) -> object:
        return self.router

    def routes(self) -> Sequence["Route"]:
        return routes_of(self.router)

    def count_routes(self) -> int:
        return sum(1 for _ in tree.descend(self.router.routes))

    def static_prefixes(self) -> Iterable[str]:
        return [prefix for prefix, _ in static_mounts(self.router)]

    def root_directories(self) -> Iterable[str]:
        return [os.fspath(found) for prefix, all_ in static_mounts(self.router) if prefix == "/" for found in all_]
