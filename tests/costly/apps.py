"""Sites for real servers and browsers. `/search/slow` spends the whole budget, for far longer than a test lasts."""

import os
import threading
import time

import flask

from robots_middleware import Costly, Policy
from robots_middleware.flask import Robots

HOME = """<!doctype html><title>Home</title><link rel=stylesheet href="search/style">
<script src="htmx.js"></script><script src="page.js" defer></script><img src="search/picture" alt="">
<button hx-get="search?q=htmx" hx-target="#swapped">More</button><p id=swapped></p><p id=fetched></p>"""

LINKS = (
    """<a href="search/pages?n=1#part">Pages</a> <a href="search/back">Switch</a> <a download href="search">Save</a>"""
)


def policy():
    return Policy(costly=Costly(["/search", "/blog/search"], budget=0.001))


def slow():
    time.sleep(0.1)
    return "slow"


def endless():
    while True:
        yield "x" * 1000
        time.sleep(0.01)


def flask_site():
    from flask_wtf import CSRFProtect

    app = flask.Flask(__name__)
    app.secret_key = "tests"
    CSRFProtect(app)
    Robots(app, policy())
    files = {
        "/": (HOME, "text/html"),
        "/search/style": ("body{color:rgb(1,2,3)}", "text/css"),
        "/search/picture": ('<svg xmlns="http://www.w3.org/2000/svg" width="7" height="7"/>', "image/svg+xml"),
        "/page.js": (
            "fetch('search?q=fetch').then(r => r.text()).then(t => fetched.textContent = t)",
            "text/javascript",
        ),
    }
    for path, (text, kind) in files.items():
        app.add_url_rule(path, path, lambda text=text, kind=kind: (text, {"Content-Type": kind}))
    app.get("/htmx.js", endpoint="htmx")(lambda: flask.send_file(os.environ["HTMX"]))
    app.get("/search/slow")(slow)
    app.get("/search/back", endpoint="back")(lambda: flask.redirect(flask.request.referrer))
    app.get("/links", endpoint="links")(lambda: LINKS)
    app.get("/search/pages", endpoint="pages")(lambda: f'Page {flask.request.args["n"]} <a href="?n=2">Next</a>')
    app.get("/search", endpoint="search")(lambda: f"Results for {dict(flask.request.args)}")
    return app


def django_site():
    from django.conf import settings
    from django.core.asgi import get_asgi_application
    from django.http import HttpResponse
    from django.urls import path

    def search(request):
        return HttpResponse(f"Results for {request.GET.dict()}")

    urls = type(
        "Urls", (), {"urlpatterns": [path("search", search), path("search/slow", lambda _: HttpResponse(slow()))]}
    )
    middleware = ["django.middleware.csrf.CsrfViewMiddleware", "robots_middleware.django.RobotsMiddleware"]
    settings.configure(
        ROOT_URLCONF=urls, ALLOWED_HOSTS=["*"], SECRET_KEY="x", MIDDLEWARE=middleware, ROBOTS_POLICY=policy()
    )
    return get_asgi_application()


def _running():
    """How many requests the budget counts as running."""
    return str(_streaming._settings.guard._state.running if _streaming._settings.guard._saved else 0)


_streaming = Policy(costly="/search")
_unstuck = threading.Event()


def streaming(framework):
    if framework == "flask":
        app = flask.Flask(__name__)
        Robots(app, _streaming)
        app.get("/search", endpoint="search")(lambda: endless())
        app.get("/running")(_running)
        return app
    from django.conf import settings
    from django.core.asgi import get_asgi_application
    from django.http import HttpResponse, StreamingHttpResponse
    from django.urls import path
    from fastapi import FastAPI
    from fastapi.responses import PlainTextResponse, StreamingResponse
    from starlette.concurrency import iterate_in_threadpool

    from robots_middleware.starlette import RobotsMiddleware

    if framework == "fastapi":
        app = FastAPI(default_response_class=PlainTextResponse)
        app.get("/search")(lambda: StreamingResponse(endless()))
        app.get("/running")(_running)
        return RobotsMiddleware(app, _streaming)
    views = {
        "search": lambda _: StreamingHttpResponse(iterate_in_threadpool(endless())),
        "search/stuck": lambda _: HttpResponse(_unstuck.wait(30)),
        "unstick": lambda _: HttpResponse(_unstuck.set()),
        "running": lambda _: HttpResponse(_running()),
    }
    settings.configure(
        ROOT_URLCONF=type("Urls", (), {"urlpatterns": list(map(path, views, views.values()))}),
        ALLOWED_HOSTS=["*"],
        MIDDLEWARE=["robots_middleware.django.RobotsMiddleware"],
        ROBOTS_POLICY=_streaming,
    )
    return get_asgi_application()


def streaming_from_the_environment():
    return streaming(os.environ["FRAMEWORK"])
