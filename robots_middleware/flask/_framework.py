"""What the engine needs to know about a Flask app."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

import flask
from flask import Flask
from werkzeug.exceptions import HTTPException, MethodNotAllowed
from werkzeug.middleware.proxy_fix import ProxyFix
from werkzeug.routing import MapAdapter

from .._plumbing.request import MET, Request, below_mount, serving
from .._plumbing.urls import split_host
from .._plumbing.wrapping import middleware_chain, on_assignment
from .._site.framework import Framework
from .._site.hosts import Hosts
from ..tags import _registry
from ..tags._marks import Mark, Marks, keepers, marks_on, routed_ids, view_marks

if TYPE_CHECKING:
    from .._site.routes import Route

_current_request = flask.request._get_current_object  # type: ignore[attr-defined]


class AppViews:
    """The marks of one Flask app's views. A site may have several apps, under DispatcherMiddleware."""

    def __init__(self, app: Flask) -> None:
        self.app = app
        self.forget_marks()
        keepers.add(self)
        make_response = app.make_response

        def observed(value: Any) -> flask.Response:
            """Flask calls this with whatever it is going to answer, and a view may call it before that."""
            response = make_response(value)
            if request := serving.get():
                if request.calls:
                    _note_answer(request, value, response)
                try:
                    current = _current_request()
                except RuntimeError:  # There is no request context.
                    return response
                if MET in current.environ and isinstance(request.site.framework, FlaskFramework):
                    request.matched = self, current
            return response

        app.make_response = observed  # type: ignore[method-assign,assignment]

    @staticmethod
    def of(app: Flask) -> "AppViews":
        views: AppViews | None = app.extensions.get("robots_middleware.views")
        return views or app.extensions.setdefault("robots_middleware.views", AppViews(app))

    def forget_marks(self) -> None:
        # By endpoint, for view functions.
        self.known: dict[str | None, Marks] = {}
        # How many views there were, and their `routed_ids`.
        self._routed: tuple[int, set[int]] = 0, set()

    def marks_for(self, current: flask.Request) -> Marks:
        endpoint = current.endpoint or self._refused_endpoint(current)
        marks = self.marks_of(endpoint, current.method)
        # A class has marks for each method.
        if current.endpoint and not hasattr(self.app.view_functions.get(endpoint), "view_class"):
            self.known[endpoint] = marks
        return marks

    def _refused_endpoint(self, current: flask.Request) -> str:
        """The endpoint that would have taken another method. Empty if the path matched none."""
        if _registry.has_marks and isinstance(error := current.routing_exception, MethodNotAllowed):
            method = min(error.valid_methods or ["GET"], key=lambda method: (method == "OPTIONS", method))
            with suppress(HTTPException):
                return str(self.app.create_url_adapter(current).match(method=method)[0])  # type: ignore[union-attr]
        return ""

    def marks_of(self, endpoint: str, method: str) -> Marks:
        marks, names = marks_on(self.app), endpoint.split(".")[:-1]
        for depth in range(len(names)):
            marks += marks_on(self.app.blueprints.get(".".join(names[: depth + 1])))
        view = self.app.view_functions.get(endpoint)
        return marks + view_marks(view, getattr(view, "view_class", None), method.lower(), self._routed_ids)

    def _routed_ids(self) -> set[int]:
        if self._routed[0] != len(views := self.app.view_functions):
            self._routed = len(views), routed_ids(views.values())
        return self._routed[1]

    def bind(self, host: str, **options: Any) -> MapAdapter:
        name = (split_host(host) or ("localhost",))[0]
        main = (self.app.config["SERVER_NAME"] or "").partition(":")[0].lower()
        if self.app.subdomain_matching and main and name.endswith(f".{main}"):
            return self.app.url_map.bind(main, subdomain=name.removesuffix(f".{main}"), **options)
        return self.app.url_map.bind(host if split_host(host) else name, **options)


def _note_answer(request: Request, value: object, response: flask.Response) -> None:
    """A view that passes a result on may add a status or headers to it."""
    body = value[0] if isinstance(value, tuple) and value else value
    for call in request.calls:
        if call.result is value or call.result is body:
            call.result = response
    request.answer = response


class FlaskFramework(Framework):
    knows_routes = True

    def __init__(self, app: Flask, around: object = None) -> None:
        """`around` is what our middleware wraps, if it stands outside the app. Otherwise it goes into `wsgi_app`."""
        super().__init__()
        self._flask, self._views, self._around = app, AppViews.of(app), around
        self.package = app.import_name.partition(".")[0]

    def on_attached(self, hosts: Hosts[Any]) -> None:
        """Middleware that is added later, as WhiteNoise's manual has it, answers some requests outside ours."""
        app, call = self._flask, type(self._flask).__call__

        def notice(layer: object) -> object:
            outermost = next(each for each in middleware_chain(layer) if not isinstance(each, ProxyFix))
            if getattr(outermost, "_robots_hosts", None) is not hosts:
                from .._protocols.outer import OuterWsgi

                around = OuterWsgi(hosts).around
                type(app).__call__ = lambda app, *request: around(partial(call, app), *request)  # type: ignore[method-assign]
            return layer

        if not self._around and hosts.any(lambda engine: engine.settings.tags_any_response):
            on_assignment(app, "wsgi_app", notice)

    def _matched(self, request: Request) -> tuple[AppViews, flask.Request] | None:
        """A view that is still running, or one of a mounted app that we have not met yet, is Flask's current one."""
        if flask.has_request_context() and MET in (current := _current_request()).environ:
            return AppViews.of(flask.current_app._get_current_object()), current  # type: ignore[attr-defined]
        return None

    def route_marks(self, request: Request) -> Marks:
        if matched := request.matched or self._matched(request):
            views, current = matched
            marks = views.known.get(current.endpoint)
            return views.marks_for(current) if marks is None else marks
        return self._look_up_once(request, self._look_up) if _registry.has_marks else ()

    def _look_up(self, request: Request) -> Marks:
        views, path = self._views, request.given_path
        for prefix, app in self._mounted():
            if (below := below_mount(prefix, path)) != path:
                if app is None:
                    return ()
                views, path = AppViews.of(app), below
                break
        try:
            endpoint = views.bind(request.host()).match(path, request.method())[0]
        except HTTPException:
            endpoint = ""
        return views.marks_of(endpoint, request.method())

    def _mounted(self) -> list[tuple[str, Flask | None]]:
        """What DispatcherMiddleware has mounted, longest prefix first. None for an app that is not Flask's."""
        layers = *middleware_chain(self._around), *middleware_chain(self._flask.wsgi_app)
        mounts = {prefix: app for layer in layers for prefix, app in getattr(layer, "mounts", {}).items()}
        return [
            (prefix, next((layer for layer in middleware_chain(mounts[prefix]) if isinstance(layer, Flask)), None))
            for prefix in sorted(filter(None, mounts), key=len, reverse=True)
        ]

    def is_serving(self, request: Request) -> bool:
        return not flask.has_request_context() or MET in flask.request.environ

    def routed_to_a_page(self, request: Request, marked_view: object) -> bool:
        # A page that makes a request of its own may yet pass the response on.
        return not self.is_serving(request) or super().routed_to_a_page(request, marked_view)

    def routed_view(self, request: Request) -> object:
        matched = request.matched or self._matched(request)
        return matched and matched[0].app.view_functions.get(matched[1].endpoint or "")

    def on_record(self, request: Request, mark: Mark) -> None:
        self.on_result(request, None)

    def on_result(self, request: Request, result: object) -> None:
        if flask.has_app_context() and "cache" in flask.current_app.extensions:
            from ._caching import keep_tagged_pages_out

            keep_tagged_pages_out(flask.current_app)

    def count_routes(self) -> int:
        return sum(len(app.view_functions) for _, app in [("", self._flask), *self._mounted()] if app)

    def routes(self) -> Sequence["Route"]:
        from ._routes import mounted_routes, routes_of

        mounted = (mounted_routes(prefix, app and AppViews.of(app)) for prefix, app in self._mounted())
        return [route for routes in (*mounted, routes_of(self._views)) for route in routes]

    @contextmanager
    def context(self, origin: str, mount: str) -> Iterator[None]:
        scheme, _, host = origin.partition("://")
        context = self._flask.app_context()
        # With this, url_for works in a source although there is no request.
        context.url_adapter = self._views.bind(host, script_name=mount or "/", url_scheme=scheme)
        with context:
            yield

    def static_prefixes(self) -> Iterable[str]:
        return [f"{self._flask.static_url_path}/"] if self._flask.has_static_folder else []

    def root_directories(self) -> Iterable[str]:
        return [self._flask.static_folder] if self._flask.static_folder and not self._flask.static_url_path else []
