"""Apps that stream events and send a file, for a real server to run."""

import asyncio
import threading
from contextlib import asynccontextmanager

import flask
from django import http
from django.conf import settings
from django.core.asgi import get_asgi_application
from django.core.wsgi import get_wsgi_application
from django.urls import path
from starlette import responses
from starlette.applications import Starlette
from starlette.routing import Route, WebSocketRoute

import robots_middleware
from robots_middleware import Group, Policy

policy = Policy(
    tags={"/": "noindex"},
    rules=Group("GPTBot", disallow="/"),
    enforce=True,
    on_visit=lambda visit: print("visit", visit.path, visit.status, visit.bytes, flush=True),
)
released = threading.Event()
EVENTS = "text/event-stream"


def events():
    yield "data: first\n\n"
    released.wait(60)
    yield "data: second\n\n"


async def async_events():
    source = events()
    for _ in range(2):
        yield await asyncio.to_thread(next, source)


@asynccontextmanager
async def lifespan(app):
    yield {"word": "started"}


async def socket(websocket):
    await websocket.accept()
    await websocket.send_text(websocket.state.word)
    await websocket.close()


starlette_app = Starlette(
    lifespan=lifespan,
    routes=[
        Route("/events", lambda request: responses.StreamingResponse(async_events(), media_type=EVENTS)),
        Route("/release", lambda request: responses.Response(released.set())),
        Route("/file", lambda request: responses.FileResponse(__file__)),
        WebSocketRoute("/socket", socket),
    ],
)
starlette_app.add_middleware(robots_middleware.starlette.RobotsMiddleware, policy=policy)

flask_app = flask.Flask(__name__)
flask_app.add_url_rule("/events", "events", lambda: flask.Response(events(), mimetype=EVENTS))
flask_app.add_url_rule("/release", "release", lambda: released.set() or "")
flask_app.add_url_rule("/file", "file", lambda: flask.send_file(__file__))
robots_middleware.flask.Robots(flask_app, policy)


def django_events(request):
    return http.StreamingHttpResponse(async_events() if hasattr(request, "scope") else events(), content_type=EVENTS)


urlpatterns = [
    path("events", django_events),
    path("release", lambda request: http.HttpResponse(released.set())),
    path("file", lambda request: http.FileResponse(open(__file__, "rb"))),  # noqa: SIM115
]
settings.configure(
    ALLOWED_HOSTS=["*"],
    ROOT_URLCONF=__name__,
    MIDDLEWARE=["robots_middleware.django.RobotsMiddleware"],
    ROBOTS_POLICY=policy,
)
django_wsgi, django_asgi = get_wsgi_application(), get_asgi_application()
