"""`check --crawl` and `pages` in process, beside the time that the same pages take to render and to parse."""

import contextlib
import io
import json
import subprocess
import sys
import time

from urllib3 import HTTPHeaderDict

from robots_middleware import Sitemap, cli
from robots_middleware._plumbing.fetch import Fetched
from robots_middleware._tools.crawling.markup import Markup

from .measure import ORIGIN, call_wsgi, environ, limit, peak_megabytes, policy, scope, table

MENU = "".join(f'<li><a class="item" href="/p/{number}">Section {number}</a></li>' for number in range(30))
TEMPLATE = """<!doctype html><title>Page {{ n }}</title><link rel="canonical" href="/p/{{ n }}"><ul>{{ menu|safe }}</ul>
{% for k in related %}<p>Some words about it, and <a href="/p/{{ k }}">page {{ k }}</a>.</p>{% endfor %}"""


def make_app(framework, pages):
    import jinja2

    template = jinja2.Template(TEMPLATE, autoescape=True)
    listed = policy(sitemap=Sitemap(lambda: (f"/p/{number}" for number in range(pages))), tags={})

    def render(n):
        return template.render(n=n, menu=MENU, related=[(n * 20 + step) % pages for step in range(20)])

    if framework == "Flask":
        from flask import Flask

        from robots_middleware.flask import Robots

        Robots(app := Flask(__name__), listed)
        app.get("/", endpoint="home")(lambda: render(0))
        app.get("/p/<int:n>")(render)
        return app
    from fastapi import FastAPI
    from fastapi.responses import HTMLResponse

    from robots_middleware.starlette import RobotsMiddleware

    app = FastAPI()

    @app.get("/")
    @app.get("/p/{n}")
    async def page(n: int = 0):
        return HTMLResponse(render(n))

    return RobotsMiddleware(app, listed)


def rendered(framework, app, pages):
    if framework == "Flask":
        return [call_wsgi(app, environ(f"/p/{number}"))[1] for number in range(pages)]
    import asyncio

    bodies = []

    async def send(message):
        bodies.extend([message["body"]] if "body" in message else [])

    async def each():
        for number in range(pages):
            await app(scope(f"/p/{number}"), None, send)

    asyncio.run(each())
    return bodies


def timed(work):
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def measure(framework, pages, command):
    app, printed = make_app(framework, pages), io.StringIO()
    with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
        crawling, _ = timed(lambda: cli.run([*command.split(), "--limit", "0"], program="benchmark", app=app))
    expected = f"Found {pages:,} pages" if command == "pages" else f"Requested {pages:,} of {pages:,}"
    assert expected in printed.getvalue(), printed.getvalue()[-1000:]
    assert ORIGIN not in printed.getvalue()
    peak = peak_megabytes()
    rendering, bodies = timed(lambda: rendered(framework, app, pages))
    responses = (Fetched(200, HTTPHeaderDict(), body) for body in bodies)
    parsing, _ = timed(lambda: sum(len(Markup(ORIGIN, response).links) for response in responses))
    print(json.dumps([rendering, parsing, crawling, peak]))


if __name__ == "__main__" and sys.argv[1:]:
    measure(sys.argv[1], int(sys.argv[2]), sys.argv[3])
elif __name__ == "__main__":
    rows = [
        [
            f"{name}, `{command}`",
            pages,
            *json.loads(subprocess.check_output([sys.executable, "-m", __spec__.name, name, str(pages), command])),
        ]
        for name, pages in (("Flask", 10_000), ("FastAPI", 10_000), ("Flask", 100_000))
        for command in ("check --crawl", "pages")
    ]
    table("A crawl in process", ["App", "Pages", "Rendering, s", "Parsing, s", "The crawl, s", "MB"], rows)
    for name, _, rendering, _, crawling, _ in rows[:4]:
        limit(f"{name}: the crawl over rendering", crawling / rendering, 4)
    limit("MB", max(row[-1] for row in rows), 300)
