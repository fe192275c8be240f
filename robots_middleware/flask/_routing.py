"""The route that a request takes through a Flask app."""

from contextlib import suppress
from typing import Any

import flask
from flask import Flask
from werkzeug import Response
from werkzeug.exceptions import HTTPException, MethodNotAllowed
from werkzeug.routing import MapAdapter

from .._plumbing.request import SEEN_KEY, Request, serving
from .._plumbing.urls import below_mount, split_host
from .._plumbing.wrapping import middleware_chain
from .._site.routing import Routing
from ..tags import _registry
from ..tags._marks import Marks, mark_caches, marks_on, routed_marks, view_marks
from ..tags._recording import may_have_become
from ._caching import keep_tagged_pages_out

_current_request = flask.request._get_current_object  # type: ignore[attr-defined]


class AppViews:
    """The marks of one Flask app's views. A site may have several apps, under DispatcherMiddleware."""

    def __init__(self, app: Flask) -> None:
        self.app = app
        self.forget_marks()
        mark_caches.add(self)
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
                if SEEN_KEY in current.environ and type(request.site.routing) is FlaskRouting:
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
        # How many views there were, and their `routed_marks`.
        self._routed: tuple[int, set[object]] = 0, set()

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
        return marks + view_marks(view, getattr(view, "view_class", None), method.lower(), self._routed_marks)

    def _routed_marks(self) -> set[object]:
        if self._routed[0] != len(views := self.app.view_functions):
            self._routed = len(views), routed_marks(views.values())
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


class FlaskRouting(Routing):
    def __init__(self, app: Flask, around: object) -> None:
        super().__init__()
        self._flask, self._views, self._around = app, AppViews.of(app), around

    def _matched(self, request: Request) -> tuple[AppViews, flask.Request] | None:
        """A view that is still running, or one of a mounted app that we have not met yet, is Flask's current one."""
        if flask.has_request_context() and SEEN_KEY in (current := _current_request()).environ:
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
        for prefix, app in self.mounted():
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

    def mounted(self) -> list[tuple[str, Flask | None]]:
        """What DispatcherMiddleware has mounted, longest prefix first. None for an app that is not Flask's."""
        layers = *middleware_chain(self._around), *middleware_chain(self._flask.wsgi_app)
        mounts = {prefix: app for layer in layers for prefix, app in getattr(layer, "mounts", {}).items()}
        return [
            (prefix, next((layer for layer in middleware_chain(mounts[prefix]) if isinstance(layer, Flask)), None))
            for prefix in sorted(filter(None, mounts), key=len, reverse=True)
        ]

    def is_serving(self, request: Request) -> bool:
        return not flask.has_request_context() or SEEN_KEY in flask.request.environ

    def has_chosen_a_view(self, request: Request) -> bool:
        matched = request.matched or self._matched(request)
        # A page that makes a request of its own may yet pass the response on.
        return not self.is_serving(request) or bool(matched and matched[1].endpoint)

    def is_passed_on(self, request: Request, result: object) -> bool:
        answer = request.answer
        if isinstance(result, Response):
            return result is answer
        # Flask was not given the data itself, but an extension's view may have made the response in Flask's place.
        if not answer.is_json:
            return may_have_become(result, answer.mimetype or "", answer.content_length)
        try:
            return bool(answer.content_length == self._flask.json.response(result).content_length)
        except (TypeError, ValueError):
            return False

    def keep_out_of_caches(self, request: Request) -> None:
        if flask.has_app_context() and "cache" in flask.current_app.extensions:
            keep_tagged_pages_out(flask.current_app)
