"""What a request costs, in process: the adapters, a User-Agent never seen before, and matching."""

import asyncio
from functools import partial

from crawleruseragents import is_crawler
from protego import Protego
from starlette.applications import Starlette
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.responses import PlainTextResponse
from starlette.routing import Route

from robots_middleware import RobotsTxt, asgi, noindex, starlette, wsgi

from .measure import (
    BROWSER,
    GOOGLEBOT,
    ORIGIN,
    environ,
    fastest,
    one_header_by_hand,
    policy,
    scope,
    serial,
    table,
    target,
    wsgi_page,
)

BATCH, ROUNDS = 1000, 40
LOOP = asyncio.new_event_loop()


def microseconds(contestants, rounds=ROUNDS):
    return {name: seconds / BATCH * 1e6 for name, seconds in fastest(contestants, rounds).items()}


async def page(request):
    return PlainTextResponse("hello")


async def page_without_length(request):
    response = PlainTextResponse("hello")
    del response.raw_headers[0]
    return response


class OneHeader(BaseHTTPMiddleware):
    async def dispatch(self, request, call_next):
        response = await call_next(request)
        response.headers["X-Robots-Tag"] = "noindex"
        return response


async def receive():
    return {"type": "http.request"}


async def send(message):
    assert message.get("status", 200) == 200


def asgi_contestant(wrapped, section="posts", agent=BROWSER):
    async def serve(scopes):
        for request in scopes:
            await wrapped(request, receive, send)

    def prepare():
        scopes = [scope(f"/{section}/a-new-page-{next(serial)}", agent) for _ in range(BATCH)]
        return lambda: LOOP.run_until_complete(serve(scopes))

    return prepare


def asgi_cost():
    def make_app(view=page):
        return Starlette(routes=[Route("/{section}/{slug}", view), Route("/settings", noindex(page))])

    app = make_app()

    ours = starlette.RobotsMiddleware(make_app(), policy())
    marked = starlette.RobotsMiddleware(make_app(noindex(page)), policy())
    without_length = starlette.RobotsMiddleware(make_app(page_without_length), policy())
    watching = starlette.RobotsMiddleware(make_app(), policy(on_visit=lambda visit: None))
    times = microseconds(
        {
            "The app alone": asgi_contestant(app),
            "Floor: a hand-written wrapper that adds one header": asgi_contestant(one_header_by_hand(app)),
            "BaseHTTPMiddleware that adds one header": asgi_contestant(OneHeader(app)),
            # `partial` hides the framework, which the plain adapter would otherwise recognise.
            "Ours, plain ASGI adapter": asgi_contestant(asgi.RobotsMiddleware(partial(app), policy())),
            "Ours, Starlette adapter": asgi_contestant(ours),
            "Ours, Starlette adapter, a page that gets a tag": asgi_contestant(ours, "account"),
            "The app alone, with no Content-Length": asgi_contestant(make_app(page_without_length)),
            "Ours, a tagged page with no Content-Length": asgi_contestant(without_length, "account"),
            "Ours, Starlette adapter, a view with `@noindex`": asgi_contestant(marked),
            "Ours, Starlette adapter, with `on_visit`": asgi_contestant(watching),
            "Ours, Starlette adapter, Googlebot": asgi_contestant(ours, agent=GOOGLEBOT),
            "Ours, Starlette adapter, Googlebot, with `on_visit`": asgi_contestant(watching, agent=GOOGLEBOT),
        }
    )
    added = {name: time - times["The app alone"] for name, time in times.items()}
    added["Ours, a tagged page with no Content-Length"] -= added.pop("The app alone, with no Content-Length")
    table("A request to a Starlette app", ["", "µs", "µs added"], [[name, times[name], added[name]] for name in added])
    peer = added["BaseHTTPMiddleware that adds one header"]
    for name in ("Ours, Starlette adapter, a page that gets a tag", "Ours, a tagged page with no Content-Length"):
        target(f"{name}: times cheaper than BaseHTTPMiddleware", peer / added[name], 28)


def new_user_agents():
    def agents():
        return [BROWSER.replace("141.0.0.0", f"141.0.{next(serial)}.0") for _ in range(BATCH)]

    def contestant(app):
        def prepare():
            requests = [environ(f"/posts/a-new-page-{next(serial)}", agent) for agent in agents()]
            return lambda: [app(request, lambda status, headers: None) for request in requests]

        return prepare

    def peer():
        strings = agents()
        return lambda: [is_crawler(agent) for agent in strings]

    ours, theirs = "Ours, the whole request", "crawler-user-agents, `is_crawler` alone"
    times = microseconds(
        {
            "Floor: the app alone": contestant(wsgi_page),
            ours: contestant(wsgi.RobotsMiddleware(wsgi_page, policy())),
            theirs: peer,
        },
        rounds=15,
    )
    table("A WSGI request from a browser never seen before", ["", "µs"], times.items())
    target("Times faster than is_crawler", times[theirs] / times[ours], 15)


def matching():
    rows = []
    for label, count, wildcard in (
        ("10 plain", 10, None),
        ("1,000 plain", 1000, None),
        ("10,000 plain", 10_000, None),
        ("10,000, a tenth like `/dir/*.pdf$`", 10_000, "/section-{}/*.pdf$"),
        ("10,000, a tenth like `/*name.pdf$`", 10_000, "/*file-{}.pdf$"),
    ):
        patterns = [(wildcard if wildcard and n % 10 == 9 else "/section-{}/").format(n) for n in range(count)]
        text = "User-agent: *\n" + "".join(f"Disallow: {pattern}\n" for pattern in patterns)
        ours, theirs = RobotsTxt.parse(text), Protego.parse(text)
        # Half of the URLs meet a rule, spread evenly over the file.
        urls = [f"{ORIGIN}/{kind}-{count * n // 100}/page" for n in range(100) for kind in ("section", "other")]
        checks = {
            "ours": lambda ours=ours, urls=urls: [ours.allows("Googlebot", url) for url in urls],
            "theirs": lambda theirs=theirs, urls=urls: [theirs.can_fetch(url, "Googlebot") for url in urls],
        }
        assert checks["ours"]() == checks["theirs"]()
        best = fastest({name: lambda check=check: check for name, check in checks.items()}, 7)
        rows.append([label, *(seconds / len(urls) * 1e6 for seconds in best.values()), best["theirs"] / best["ours"]])
    table("Matching one URL", ["Rules", "Ours, µs", "Protego, µs", "Times faster"], rows)
    target("Times faster than Protego at 10 plain rules", rows[0][3], 1)
    target("Times faster than Protego at 10,000 plain rules", rows[2][3], 50)


if __name__ == "__main__":
    asgi_cost()
    new_user_agents()
    matching()
