"""What tenants cost: memory, threads and files, a known tenant's request, and a new one's first. Linux only."""

import logging
import os
import statistics
import subprocess
import sys
import threading
import time
from functools import partial

from starlette.applications import Starlette
from starlette.routing import Route

from robots_middleware import Group, PerHost, Policy, Sitemap, bots, starlette, wsgi

from .measure import BROWSER, GOOGLEBOT, call_wsgi, environ, limit, table, wsgi_page
from .per_request import asgi_contestant, microseconds, page


def pages(name):
    return [f"/{name}/product-{number}" for number in range(20)]


def policy_for(host, *, own_rules=False):
    if not host.startswith("shop"):
        return Policy(indexable=False)
    own = [f"/private-{host}/"] * own_rules
    return Policy(
        origin=f"https://{host}",
        rules=[Group("*", disallow=["/cart/", "/search", *own]), Group(bots.AI_TRAINING, disallow="/")],
        tags=dict.fromkeys(["/account/", "/*?sort=", *own], "noindex"),
        enforce=True,
        sitemap=Sitemap(partial(pages, host)),
    )


def megabytes():
    with open("/proc/self/statm") as sizes:
        return int(sizes.read().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def visit(app, host, whole):
    asked = [("/", BROWSER), ("/robots.txt", GOOGLEBOT), ("/sitemap.xml", GOOGLEBOT), ("/", "GPTBot")]
    for path, agent in asked if whole else asked[:1]:
        assert call_wsgi(app, environ(path, agent) | {"HTTP_HOST": host})[0] == (403 if agent == "GPTBot" else 200)


def footprint(prefix, count, own_rules):
    """Runs in a process of its own."""
    logging.disable()
    app = wsgi.RobotsMiddleware(wsgi_page, PerHost(partial(policy_for, own_rules=own_rules)))
    visit(app, "shop.test", whole=True)
    before, most, threads = megabytes(), 0, 0
    for number in range(count):
        visit(app, f"{prefix}{number}.test", whole=prefix == "shop")
        if number % 100 == 99:
            most, threads = max(most, megabytes() - before), max(threads, threading.active_count())
    print(most, threads, len(os.listdir("/proc/self/fd")))


def footprints():
    rows = []
    for label, *arguments in (
        ("1,000 tenants with the same rules and tags", "shop", 1000, False),
        ("1,000 tenants, each with rules and tags of its own", "shop", 1000, True),
        ("100,000 tenants with the same rules and tags", "shop", 100_000, False),
        ("A million made-up hosts", "made-up", 1_000_000, False),
    ):
        code = f"from benchmarks.tenants import footprint; footprint{tuple(arguments)}"
        rows.append([label, *map(float, subprocess.check_output([sys.executable, "-c", code]).split())])
    table("Tenants in one worker", ["", "MB added", "Most threads", "Open files"], rows)


def requests():
    def app(policies):
        return starlette.RobotsMiddleware(Starlette(routes=[Route("/{section}/{slug}", page)]), policies)

    contestants = {"The app alone": asgi_contestant(Starlette(routes=[Route("/{section}/{slug}", page)]))}
    for who, agent in ("A person", BROWSER), ("Googlebot", GOOGLEBOT):
        contestants[f"{who}, one policy"] = asgi_contestant(app(policy_for("shop.test")), "account", agent)
        contestants[f"{who}, a tenant"] = asgi_contestant(
            app(PerHost(lambda _: policy_for("shop.test"))), "account", agent
        )
    times = microseconds(contestants)
    added = {name: time - times["The app alone"] for name, time in list(times.items())[1:]}
    table("A known tenant's request", ["", "µs added"], added.items())
    for who in "A person", "Googlebot":
        limit(f"{who}: a tenant over one policy", added[f"{who}, a tenant"] / added[f"{who}, one policy"], 1.3)


def first_requests():
    def timed(host):
        began = time.perf_counter()
        policy = policy_for(host, own_rules=True)
        own.append(time.perf_counter() - began)
        return policy

    app, own, whole = wsgi.RobotsMiddleware(wsgi_page, PerHost(timed)), [], []
    for number in range(500):
        began = time.perf_counter()
        visit(app, f"shop{number}.test", whole=False)
        whole.append(time.perf_counter() - began)
    medians = [statistics.median(own) * 1000, statistics.median(map(float.__sub__, whole, own)) * 1000]
    table("A new tenant's first request", ["The function, which only builds the policy, ms", "Added, ms"], [medians])


if __name__ == "__main__":
    requests()
    first_requests()
    footprints()
