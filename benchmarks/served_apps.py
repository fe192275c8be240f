"""The apps that real servers run. Each function is a factory."""

import logging
from datetime import date

import fastapi
import flask

import robots_middleware
from robots_middleware import Sitemap, Url, noindex

from .measure import one_header_by_hand, policy


def bare_fastapi():
    app = fastapi.FastAPI()

    @app.get("/{page:path}")
    async def hello():
        return {"hello": "world"}

    # With a mark anywhere in the app, every request has its route's marks looked for.
    app.post("/settings")(noindex(lambda: ""))
    return app


def bare_flask():
    app = flask.Flask(__name__)
    app.add_url_rule("/<path:page>", "hello", lambda page: "hello")
    app.add_url_rule("/settings", "settings", noindex(lambda: ""))
    return app


def floor_fastapi():
    app = bare_fastapi()
    app.add_middleware(one_header_by_hand)
    return app


def our_fastapi(policies=None):
    app = bare_fastapi()
    app.add_middleware(robots_middleware.starlette.RobotsMiddleware, policy=policies or policy())
    return app


def our_flask(policies=None):
    app = bare_flask()
    robots_middleware.flask.Robots(app, policies or policy())
    return app


def large_sitemap():
    def posts():
        return (Url(f"/posts/number-{number}", lastmod=date(2026, 1, 1)) for number in range(1_000_000))

    return our_fastapi(policy(sitemap=Sitemap(posts)))


def nine_megabyte_sitemap():
    return our_fastapi(policy(sitemap=Sitemap(lambda: (f"/products/{n}-{'long-slug-' * 12}" for n in range(50_000)))))


def _any_host():
    """With no origin and a choice of hosts, whatever a client sends reaches every cache that we keep."""
    # A line for each refusal would bury the errors that the run looks for.
    logging.getLogger("robots_middleware").setLevel(logging.ERROR)
    return {"*.site.test": policy(origin=None, sitemap=Sitemap(["/a", "/b"])), "*": policy(indexable=False)}


def soaked_fastapi():
    return our_fastapi(_any_host())


def soaked_flask():
    return our_flask(_any_host())
