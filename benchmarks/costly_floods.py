"""Floods of a costly page on real servers, and what turning a request away costs. Linux only."""

import asyncio
import gc
import logging
import re
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from example_apps.flood import Person, ask, at_a_steady_rate, scrape
from robots_middleware import Costly, Group, Policy, wsgi

from .costly_load import SERVERS, percentile_95, serving
from .measure import BROWSER, call_wsgi, environ, fastest, limit, serial, table, wsgi_page

SETTLING, SECONDS = 30, 60


def steadily(per_second):
    return lambda port, seconds: at_a_steady_rate(per_second, seconds, lambda: scrape(port), [])


def connections(count, pause=0):
    """Each asks again as soon as it is answered, or after a pause if it was turned away."""

    async def one(port, end):
        while time.monotonic() < end:
            await asyncio.sleep(pause if (await scrape(port)).status == 429 else 0)

    return lambda port, seconds: asyncio.gather(*(one(port, time.monotonic() + seconds) for _ in range(count)))


async def flood(port, scrapers, seconds, searches):
    """A person's 95th percentile once the first seconds have passed, and how long the button outlasts the flood."""
    person, answers, began = Person(port), [], time.monotonic()
    target = "/search?q=salt" if searches else "/"
    await asyncio.gather(scrapers(port, seconds), at_a_steady_rate(1.3, seconds, lambda: person.get(target), answers))
    wait = percentile_95([answer for answer in answers if answer.began - began >= SETTLING])
    ended = last_button = time.monotonic()
    while searches and time.monotonic() - last_button < 15:
        # Several at once, since the budget would let a lone request through.
        if any(answer.status == 429 for answer in await asyncio.gather(*(scrape(port) for _ in range(3)))):
            last_button = time.monotonic()
        await asyncio.sleep(2)
    return f"{wait}; {last_button - ended:.0f}" if searches else wait


def measure(title, cases, at_once):
    """A case has the scrapers, more options for each server that it runs on, and the app's environment."""

    def run(server, scrapers, options, seconds=SECONDS, searches=True, is_cold=False, **environment):
        if server not in options:
            return ""
        with tempfile.NamedTemporaryFile() as lock:
            environment = {name: lock.name if value == "shared" else value for name, value in environment.items()}
            with serving(f"{SERVERS[server]} {options[server]}", **environment) as port:
                if not is_cold:
                    asyncio.run(ask(port, "/search" if searches else "/"))
                return asyncio.run(flood(port, scrapers, seconds, searches))

    with ThreadPoolExecutor(at_once) as pool:
        cells = {
            name: [pool.submit(run, server, scrapers, options, **more) for server in SERVERS]
            for name, (scrapers, options, more) in cases.items()
        }
        table(title, ["", *SERVERS], [[name, *(cell.result() for cell in row)] for name, row in cells.items()])


ALL = dict.fromkeys(SERVERS, "")
FOUR = dict.fromkeys(SERVERS, "--workers 4")
RECYCLED = dict.fromkeys(SERVERS, "--max-requests 1000") | {"uvicorn": "--workers 2 --limit-max-requests 1000"}
KILLED = {"sync": "--timeout 3"}
HEADING = "a person's 95th percentile in seconds; the seconds until the button was gone"


def floods():
    cases = {
        "100 a second on a shared lock": (steadily(100), ALL, {}),
        "The same, without `costly`": (steadily(100), ALL, {"UNGUARDED": "yes"}),
        "Running when the worker starts": (steadily(100), ALL, {"is_cold": True}),
        "`--max-requests 1000`": (steadily(100), RECYCLED, {}),
        "A page of 5 s and `--timeout 3`, home page": (steadily(100), KILLED, {"PAGE_SECONDS": "5", "searches": False}),
    }
    measure(f"Floods of a page of 0.1 s: {HEADING}", cases, at_once=2)


def floods_that_fill_a_core():
    cases = {
        "50 connections": (connections(50), ALL, {}),
        "A page that burns CPU": (steadily(100), ALL, {"DATABASE": "cpu"}),
    }
    measure(f"Floods that fill a core: {HEADING}", cases, at_once=1)


def hard_cases():
    cases = {}
    for name, scrapers, options, more, budget in (
        (
            "A page of 50 s every 5 s, home page",
            steadily(0.2),
            dict.fromkeys(SERVERS, "--timeout 90") | {"uvicorn": ""},
            {"PAGE_SECONDS": "50", "DATABASE": "scales", "searches": False},
            "0.25",
        ),
        ("50 scrapers that pause for 10 s after a 429", connections(50, pause=10), ALL, {}, "0.25"),
        ("Four workers on one database", steadily(100), FOUR, {"DATABASE": "shared"}, "0.1"),
    ):
        cases[name] = scrapers, options, more | {"seconds": 120}
        cases[f"{name}, `budget={budget}`"] = scrapers, options, more | {"seconds": 120, "BUDGET": budget}
    measure(f"Hard cases: {HEADING}", cases, at_once=4)


def turning_away():
    logging.getLogger("robots_middleware").setLevel(logging.ERROR)

    def unread_page(environ, start_response):
        yield from wsgi_page(environ, start_response)

    app = wsgi.RobotsMiddleware(
        unread_page, Policy(rules=Group("*", disallow="/cart/"), costly=Costly("/search", budget=0.25))
    )
    # These never start their responses, so they keep the budget spent.
    running = [app(environ("/search"), lambda *head: None) for _ in range(20)]

    def request(path, agent=BROWSER):
        number = next(serial)
        return environ(path, agent.replace("141", str(number))) | {
            "QUERY_STRING": f"q={number}",
            "HTTP_ACCEPT": "text/html",
        }

    def contestant(path, status):
        def prepare():
            requests = [request(path) for _ in range(1000)]
            assert call_wsgi(app, request(path))[0] == status
            return lambda: [call_wsgi(app, each) for each in requests]

        return prepare

    times = fastest({"robots.txt": contestant("/robots.txt", 200), "Turned away": contestant("/search", 429)}, 15)
    table("In process, each with a new URL and User-Agent", ["", "µs"], [[name, s * 1000] for name, s in times.items()])

    def megabytes_after(count):
        for _ in range(count):
            call_wsgi(app, request("/search"))
        gc.collect()
        return int(re.search(r"VmRSS:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024

    before = megabytes_after(20_000)
    limit("MB added by a million more that are turned away", megabytes_after(1_000_000) - before, 5)
    del running


if __name__ == "__main__":
    for part in (turning_away, floods, floods_that_fill_a_core, hard_cases):
        if part.__name__ in sys.argv or not sys.argv[1:]:
            part()
