"""A pytest plugin for a framework's own suite. It gives each app our middleware, with every feature switched on."""

import functools
import importlib.util

from robots_middleware import Costly, Group, Policy, asgi, bots


def new_policy():
    """No rule or tag matches a page of the suites, and they make no flood."""
    return Policy(
        origin="https://site.test",
        rules=Group(bots.AI_TRAINING, disallow="/"),
        tags={"/no-such-section/": "noindex"},
        enforce=True,
        costly=Costly("/", disallow=False),
        on_visit=lambda visit: None,
    )


def after_init(cls, wire):
    init = cls.__init__

    @functools.wraps(init)
    def init_and_wire(self, *arguments, **options):
        init(self, *arguments, **options)
        wire(self)

    cls.__init__ = init_and_wire


def wrap_app(transport):
    transport.app = asgi.RobotsMiddleware(transport.app, new_policy())


def pytest_configure(config):
    if "flask" in config.rootpath.name:
        robots = importlib.import_module("robots_middleware.flask").Robots
        after_init(importlib.import_module("flask").Flask, lambda app: robots(app, new_policy()))
    else:
        after_init(importlib.import_module("starlette.testclient")._TestClientTransport, wrap_app)
