"""How a sitemap's cost grows with the app's routes, and with readers that do not read. Linux only."""

import re
import socket
from contextlib import ExitStack
from pathlib import Path

import fastapi
import flask
import httpx
from django.http import HttpResponse
from django.urls import path

from robots_middleware import in_sitemap, noindex
from robots_middleware.flask import Robots
from robots_middleware.starlette import RobotsMiddleware
from tests.support.clients import Client

from . import django_project
from .measure import fastest, limit, policy, table
from .servers import UVICORN, serving


def views(count, make_view=lambda: lambda: ""):
    """Every other one is noindex."""
    return [(f"r{n}/x", noindex(make_view()) if n % 2 else make_view()) for n in range(count)]


def with_fastapi(count, given):
    app = in_sitemap(fastapi.FastAPI())
    for route, view in views(count):
        app.get(f"/{route}")(view)
    return RobotsMiddleware(app, given)


def with_flask(count, given):
    app = in_sitemap(flask.Flask(__name__))
    for route, view in views(count):
        app.add_url_rule(f"/{route}", route, view)
    Robots(app, given)
    return app


def with_django(count, given):
    return django_project.handler(
        *in_sitemap([path(route, view) for route, view in views(count, lambda: lambda _: HttpResponse())]), policy=given
    )


def routes():
    def contestant(make, count):
        def prepare():
            client = Client(make(count, policy()))

            def work():
                assert len(client.get("/sitemap.xml").locs) == count // 2

            return work

        return prepare

    django_project.set_up()
    rows = []
    for name, make in {"FastAPI": with_fastapi, "Flask": with_flask, "Django": with_django}.items():
        small, large = fastest({count: contestant(make, count) for count in (400, 4000)}, 2).values()
        rows.append([name, small, large, large / small])
    table("Listing routes, half of them noindex", ["", "200 pages, s", "2,000 pages, s", "Times as long"], rows)
    limit("Seconds for 200 pages, on the slowest framework", max(row[1] for row in rows), 1)


def stalled_readers():
    with serving(UVICORN, "nine_megabyte_sitemap") as server, ExitStack() as readers:

        def megabytes():
            return int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{server.pid}/status").read_text())[1]) / 1024

        size, before = len(httpx.get(f"{server.url}/sitemap.xml", timeout=60).content), megabytes()
        for _ in range(100):
            reader = readers.enter_context(socket.create_connection(("127.0.0.1", httpx.URL(server.url).port)))
            reader.sendall(b"GET /sitemap.xml HTTP/1.1\r\nHost: site.test\r\n\r\n")
            reader.recv(1)
        # By the end of this request, the others have been given all that their sockets will take.
        httpx.get(f"{server.url}/sitemap.xml", headers={"Accept-Encoding": "identity"}, timeout=60)
        limit(f"MB added by 100 stalled readers of a {size / 1e6:.1f} MB file", megabytes() - before, 100)


if __name__ == "__main__":
    routes()
    stalled_readers()
