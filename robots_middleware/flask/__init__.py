"""The adapter for Flask."""

from contextvars import copy_context
from functools import partial
from typing import Any

import click
from flask import Flask
from werkzeug.middleware.proxy_fix import ProxyFix

from .._engine.current import robots_meta
from .._plumbing.errors import PolicyError
from .._protocols.wsgi import WsgiMiddleware
from ..policy import Policies
from ._framework import FlaskFramework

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
        middleware = WsgiMiddleware(getattr(holder, attribute), policy, FlaskFramework(app))
        setattr(holder, attribute, middleware)
        app.extensions["robots_middleware"] = middleware
        _add_template_global(app)
        # A streamed template is rendered after the request has left the middleware.
        app.context_processor(lambda: {"robots_meta": partial(copy_context().run, robots_meta)})
        app.cli.add_command(_command(app))


def _add_template_global(app: Flask) -> None:
    """Flask reads its settings for templates when it makes their environment, so we must not cause that early."""
    if "jinja_env" in vars(app):
        app.add_template_global(robots_meta)
    create = app.create_jinja_environment

    def create_with_global() -> Any:
        environment = create()
        environment.globals.setdefault("robots_meta", robots_meta)
        return environment

    vars(app)["create_jinja_environment"] = create_with_global


def _command(app: Flask) -> click.Command:
    @click.command("robots", add_help_option=False, context_settings={"ignore_unknown_options": True})
    @click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
    def robots(arguments: tuple[str, ...]) -> None:
        """Test, audit and build robots.txt and sitemaps."""
        from ..cli import run

        raise SystemExit(run(arguments, program="flask robots", app=app))

    return robots
