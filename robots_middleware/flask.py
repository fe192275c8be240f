"""The adapter for Flask."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import copy_context
from functools import lru_cache, partial
from typing import Any

import click
from flask import Flask, after_this_request
from flask import request as flask_request
from werkzeug.exceptions import HTTPException, MethodNotAllowed
from werkzeug.middleware.proxy_fix import ProxyFix
from werkzeug.routing import MapAdapter

from . import wsgi
from ._engine.framework import Framework
from ._engine.routes import Route
from ._plumbing.errors import PolicyError
from ._plumbing.request import Request, serving
from ._plumbing.urls import split_host
from .policy import Policies, robots_meta
from .tags import _marks
from .tags._marks import Marks, marks_on, routed_ids, view_marks

__all__ = ["Robots"]


class Robots:
    """`Robots(app, policy)`, or `Robots(policy=policy).init_app(app)`."""

    def __init__(self, app: Flask | None = None, policy: Policies | None = None) -> None:
        if not isinstance(app, Flask | None):
            raise PolicyError("app: expected a Flask app; without one, write Robots(policy=policy)")
        self._policy = policy
        if app is not None:
            self.init_app(app)

    def init_app(self, app: Flask, policy: Policies | None = None) -> None:
        policy = self._policy if policy is None else policy
        if policy is None:
            raise PolicyError("policy: none was given; pass one to Robots(...) or to init_app(...)")
        if "robots_middleware" in app.extensions:
            raise PolicyError("app: it has a policy already; for several hosts, give one mapping of host to policy")
        # Go inside ProxyFix, so as to see the public scheme, host and client whichever was set up first.
        holder: Any = app
        attribute = "wsgi_app"
        while isinstance(getattr(holder, attribute), ProxyFix):
            holder, attribute = getattr(holder, attribute), "app"
        framework = _Flask(app)
        middleware = wsgi.RobotsMiddleware(getattr(holder, attribute), policy, _framework=framework)
        # The first hook that Flask calls once it has matched the request, or failed to.
        app.url_value_preprocessors[None].insert(0, framework.observe)
        setattr(holder, attribute, middleware)
        app.extensions["robots_middleware"] = middleware
        app.add_template_global(robots_meta)
        # A streamed template is rendered after the request has left the middleware.
        app.context_processor(lambda: {"robots_meta": partial(copy_context().run, robots_meta)})
        app.cli.add_command(_command(app))


def _command(app: Flask) -> click.Command:
    @click.command("robots", add_help_option=False, context_settings={"ignore_unknown_options": True})
    @click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
    def robots(arguments: tuple[str, ...]) -> None:
        """Test, audit and build robots.txt and sitemaps."""
        from .cli import run

        raise SystemExit(run(arguments, program="flask robots", app=app))

    return robots


class _Flask(Framework):
    knows_routes = True

    def __init__(self, app: Flask) -> None:
        self._app = app
        # By the endpoint of a view function: the generation, and its marks.
        self._known: dict[str, tuple[int, Marks]] = {}
        # Each is worked out again when it is called with another version.
        self._routed = lru_cache(maxsize=1)(lambda *version: routed_ids(app.view_functions.values()))
        self._any_marks = lru_cache(maxsize=1)(lambda *version: any(map(self._may_have_marks, app.view_functions)))

    def observe(self, endpoint: str | None, arguments: object) -> None:
        if not (current := serving.get()) or current[1].framework is not self:
            return
        request = current[0]
        if request.matched is None or flask_request.environ.get("wsgi.input") is request.native.get("wsgi.input"):
            request.matched = endpoint or self._refused_endpoint()
            return
        # A view is dispatching a request that it made up, whose marks are not the page's.
        marks = request.marks

        @after_this_request
        def take_back(response: Any) -> Any:
            request.marks = marks
            return response

    def _refused_endpoint(self) -> str:
        """The endpoint that would have taken another method. Empty if the path matched none."""
        error = flask_request.routing_exception
        if _marks.generation and isinstance(error, MethodNotAllowed):
            method = min(error.valid_methods or ["GET"], key=lambda method: (method == "OPTIONS", method))
            with suppress(HTTPException):
                return str(self._app.create_url_adapter(flask_request).match(method=method)[0])  # type: ignore[union-attr]
        return ""

    def route_marks(self, request: Request) -> Marks:
        endpoint = request.matched
        if (known := self._known.get(endpoint)) and known[0] == _marks.generation:
            return known[1]
        if endpoint is not None:
            marks = self._marks(endpoint, request.method())
            # A class has marks for each method.
            if not hasattr(self._app.view_functions.get(endpoint), "view_class"):
                self._known[endpoint] = _marks.generation, marks
            return marks
        if not (_marks.generation and self._any_marks(_marks.generation, self.count_routes())):
            return ()
        return self._looked_up(request, lambda: self._look_up(request))

    def _look_up(self, request: Request) -> Marks:
        try:
            endpoint = self._bind(request.host()).match(request.given_path, request.method())[0]
        except HTTPException:
            endpoint = ""
        return self._marks(endpoint, request.method())

    def _marks(self, endpoint: str, method: str) -> Marks:
        marks = marks_on(self._app)
        names = endpoint.split(".")[:-1]
        for depth in range(len(names)):
            marks += marks_on(self._app.blueprints.get(".".join(names[: depth + 1])))
        view = self._app.view_functions.get(endpoint)
        routed = partial(self._routed, len(self._app.view_functions))
        return marks + view_marks(view, getattr(view, "view_class", None), method.lower(), routed)

    def _may_have_marks(self, endpoint: str) -> bool:
        return bool(self._marks(endpoint, "GET")) or hasattr(self._app.view_functions[endpoint], "view_class")

    def count_routes(self) -> int:
        return len(self._app.view_functions)

    def routes(self) -> Sequence[Route]:
        from ._inventory.flask import describe

        rules = self._app.url_map.iter_rules()
        return [describe(self._app, rule, self._marks(rule.endpoint, "GET"), self._bind) for rule in rules]

    def _bind(self, host: str, **options: Any) -> MapAdapter:
        name = (split_host(host) or ("localhost",))[0]
        main = (self._app.config["SERVER_NAME"] or "").partition(":")[0].lower()
        if self._app.subdomain_matching and main and name.endswith(f".{main}"):
            return self._app.url_map.bind(main, subdomain=name.removesuffix(f".{main}"), **options)
        return self._app.url_map.bind(host if split_host(host) else name, **options)

    @contextmanager
    def context(self, origin: str, mount: str) -> Iterator[None]:
        scheme, _, host = origin.partition("://")
        context = self._app.app_context()
        # With this, url_for works in a source although there is no request.
        context.url_adapter = self._bind(host, script_name=mount or "/", url_scheme=scheme)
        with context:
            yield

    def static_prefixes(self) -> Iterable[str]:
        return [f"{self._app.static_url_path}/"] if self._app.has_static_folder else []

    def root_directories(self) -> Iterable[str]:
        return [self._app.static_folder] if self._app.static_folder and not self._app.static_url_path else []
