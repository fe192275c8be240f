"""The apps that the flood is aimed at. The environment says how slow the costly page is, and whether it is guarded."""

import os
import threading
import time

from robots_middleware import Policy

SECONDS = float(os.environ.get("PAGE_SECONDS", "0.1"))
_database = threading.Lock()


def search():
    if os.environ.get("NO_LOCK"):
        time.sleep(SECONDS)
    else:
        with _database:
            time.sleep(SECONDS)
    return "results"


def _policy():
    return Policy(costly=None if os.environ.get("UNGUARDED") else "/search")


def wsgi():
    import flask

    from robots_middleware.flask import Robots

    app = flask.Flask(__name__)
    Robots(app, _policy())
    app.get("/", endpoint="home")(lambda: "home")
    app.get("/search")(search)
    return app


def asgi():
    import fastapi

    from robots_middleware.starlette import RobotsMiddleware

    app = fastapi.FastAPI()
    app.add_middleware(RobotsMiddleware, policy=_policy())
    app.get("/")(lambda: "home")
    app.get("/search")(search)
    return app
