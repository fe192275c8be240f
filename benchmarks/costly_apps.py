"""The apps that the load is aimed at. The environment says what the costly page does, and how it is guarded."""

import asyncio
import contextlib
import os
import random
import threading
import time

from filelock import FileLock

from robots_middleware import Costly, Policy

# One figure, or the least and the most.
SECONDS = [float(figure) for figure in os.environ.get("PAGE_SECONDS", "0.1").split()]
# "lock", "scales", "cpu", or the path of a lock that all workers share.
DATABASE = os.environ.get("DATABASE", "lock")
_lock = threading.Lock()


def _seconds():
    return random.uniform(SECONDS[0], SECONDS[-1])


def search():
    if DATABASE == "cpu":
        end = time.thread_time() + _seconds()
        while time.thread_time() < end:
            sum(range(10_000))
        return "results"
    shared = {"lock": _lock, "scales": contextlib.nullcontext()}
    with shared.get(DATABASE) or FileLock(DATABASE).acquire(poll_interval=0.01):
        time.sleep(_seconds())
    return "results"


async def search_async():
    await asyncio.sleep(_seconds())
    return "results"


def export():
    return (b"x" * 65_536 for _ in range(800))


def _policy():
    budget = os.environ.get("BUDGET")
    costly = Costly(["/search", "/export", "/report"], budget=float(budget) if budget else None)
    return Policy(costly=None if os.environ.get("UNGUARDED") else costly)


def wsgi():
    import flask

    from robots_middleware.flask import Robots

    app = flask.Flask(__name__)
    Robots(app, _policy())
    app.get("/", endpoint="home")(lambda: "home")
    app.get("/report/<int:seconds>")(lambda seconds: time.sleep(seconds) or "report")
    app.get("/pid", endpoint="pid")(lambda: str(os.getpid()))
    app.get("/search")(search)
    app.get("/export")(export)
    return app


def asgi():
    import fastapi

    from robots_middleware.starlette import RobotsMiddleware

    app = fastapi.FastAPI()
    app.add_middleware(RobotsMiddleware, policy=_policy())
    app.get("/")(lambda: "home")
    app.get("/report/{seconds}")(lambda seconds: time.sleep(int(seconds)) or "report")
    app.get("/pid")(lambda: os.getpid())
    app.get("/search")(search_async if DATABASE == "scales" else search)
    app.get("/export")(lambda: fastapi.responses.StreamingResponse(export()))
    return app
