"""The adapter for Flask."""

import re
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import copy_context
from functools import lru_cache, partial
from typing import Any

import click
from flask import Flask
from werkzeug.exceptions import HTTPException
from werkzeug.middleware.proxy_fix import ProxyFix
from werkzeug.routing import MapAdapter, Rule

from . import wsgi
from ._base.errors import PolicyError
from ._base.http import Request
from ._base.urls import encode_path, split_host
from ._site.routes import Framework, Route, path_pattern, wrapped_by_login
from .policy import Policies, robots_meta
from .tags._marks import Marks, marks_on, routed_ids, view_marks

__all__ = ["Robots"]

# The API docs and admin pages of common extensions.
_EXTENSION_PACKAGES = ("flask_admin", "flask_smorest", "flask_restx", "flasgger", "flask_debugtoolbar")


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
        middleware = wsgi.RobotsMiddleware(getattr(holder, attribute), policy, _framework=_Flask(app))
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
        self._routed: Container[int] = ()
        self._known_marks = lru_cache(maxsize=2048)(self._marks)

    def version(self) -> object:
        return len(self._app.view_functions)

    def routes(self) -> Sequence[Route]:
        self._routed = routed_ids(self._app.view_functions.values())
        self._known_marks.cache_clear()
        return [self._describe(rule) for rule in self._app.url_map.iter_rules()]

    def _marks(self, endpoint: str, method: str) -> Marks:
        marks = marks_on(self._app)
        names = endpoint.split(".")[:-1]
        for depth in range(len(names)):
            marks += marks_on(self._app.blueprints.get(".".join(names[: depth + 1])))
        view = self._app.view_functions.get(endpoint)
        return marks + view_marks(view, getattr(view, "view_class", None), method.lower(), self._routed)

    def _describe(self, rule: Rule) -> Route:
        literals = re.split(r"<[^<>]*>", rule.rule)
        view = self._app.view_functions.get(rule.endpoint)
        cls = getattr(view, "view_class", None)

        def reverse(arguments: Mapping[str, Any], mount: str) -> str:
            if len(literals) == 1 and not arguments:
                return mount + encode_path(rule.rule)
            return self._app.url_for(rule.endpoint, _external=True, **arguments)

        pattern = path_pattern(literals)
        on_main_host = not rule.subdomain and not rule.host
        listable = view and "GET" in (rule.methods or ["GET"]) and on_main_host and not rule.redirect_to
        return Route(
            rule.rule,
            pattern if rule.strict_slashes else pattern.removesuffix("$").removesuffix("/"),
            partial(self._marks, rule.endpoint),
            reverse if listable else None,
            len(literals) > 1,
            not wrapped_by_login(view, getattr(cls, "get", None))
            and not (getattr(view, "__module__", None) or "").startswith(_EXTENSION_PACKAGES),
        )

    def _bind(self, host: str, **options: Any) -> MapAdapter:
        name = (split_host(host) or ("localhost",))[0]
        main = (self._app.config["SERVER_NAME"] or "").partition(":")[0].lower()
        if self._app.subdomain_matching and main and name.endswith(f".{main}"):
            return self._app.url_map.bind(main, subdomain=name.removesuffix(f".{main}"), **options)
        return self._app.url_map.bind(host if split_host(host) else name, **options)

    def marks_for(self, request: Request) -> Marks:
        if self.table().tagged is None:
            return ()
        flask_request = request.native.get("werkzeug.request") if isinstance(request.native, dict) else None
        rule = getattr(flask_request, "url_rule", None)
        if rule is not None and rule.map is self._app.url_map:
            return self._known_marks(rule.endpoint, request.method[:16])
        # No view was chosen: a middleware answered, or the request is an imagined one.
        return super().marks_for(request)

    def resolve(self, request: Request, path: str) -> Marks:
        try:
            endpoint, _ = self._bind(request.host()).match(path, request.method)
        except HTTPException:
            return ()
        return self._marks(endpoint, request.method)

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
