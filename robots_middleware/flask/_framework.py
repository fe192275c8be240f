"""What the engine needs to know about a Flask app."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from flask import Flask

from .._engine.hosts import Hosts
from .._protocols.outer_wsgi import OuterWsgi
from .._site.framework import Framework
from ._routes import mounted_routes, routes_of
from ._routing import AppViews, FlaskRouting

if TYPE_CHECKING:
    from .._site.routes import Route


class FlaskFramework(Framework):
    knows_routes = True

    def __init__(self, app: Flask, around: object = None) -> None:
        """`around` is what our middleware wraps, if it stands outside the app. Otherwise it goes into `wsgi_app`."""
        self._routing = FlaskRouting(app, around)
        super().__init__(self._routing)
        self._flask, self._views, self._around = app, AppViews.of(app), around
        self.package = app.import_name.partition(".")[0]

    def on_attached(self, hosts: Hosts) -> None:
        may_tag = hosts.is_open_ended or any(engine.settings.tags_any_response for engine in hosts.by_host.values())
        if may_tag and not self._around:
            self._flask.__class__ = _with_outer_layer(type(self._flask), hosts)

    def objects(self) -> object:
        return self._flask

    def count_routes(self) -> int:
        return sum(len(app.view_functions) for _, app in [("", self._flask), *self._routing.mounted()] if app)

    def routes(self) -> Sequence["Route"]:
        mounted = (mounted_routes(prefix, app and AppViews.of(app)) for prefix, app in self._routing.mounted())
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


def _with_outer_layer(app_class: Any, hosts: Hosts) -> type[Flask]:
    """Middleware that is added later, as WhiteNoise's manual has it, answers some requests outside ours."""

    def __call__(app: Flask, environ: dict[str, Any], start_response: Any) -> Any:
        if getattr(app.wsgi_app, "_robots_hosts", None) is hosts:
            return app_class.__call__(app, environ, start_response)
        return OuterWsgi(partial(app_class.__call__, app), hosts)(environ, start_response)

    return type(app_class.__name__, (app_class,), {"__call__": __call__, "__module__": app_class.__module__})
