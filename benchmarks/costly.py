"""Floods of a costly page on real servers, and what turning a request away costs. Linux only."""

import asyncio
import gc
import logging
import re
import statistics
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from example_apps.flood import PATIENCE, Person, ask, at_a_steady_rate, scrape
from robots_middleware import Group, Policy, wsgi
from tests.support.servers import free_port, listening

from .measure import BROWSER, call_wsgi, environ, fastest, limit, serial, table, wsgi_page

GUNICORN = "gunicorn benchmarks.costly_apps:wsgi() --bind 127.0.0.1:{port} --log-level warning"
UVICORN = "uvicorn --factory benchmarks.costly_apps:asgi --port {port} --log-level warning"
SETTLING, SECONDS = 15, 45


@contextmanager
def serving(command, **environment):
    port = free_port()
    with (
        tempfile.TemporaryDirectory() as bytecode,
        listening(
            [sys.executable, "-m", *command.format(port=port).split()],
            port,
            # As on a deployed site, a new worker finds its modules compiled.
            env=environment | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": bytecode},
        ),
    ):
        asyncio.run(ask(port, "/"))
        yield port


def percentile_95(answers):
    if not answers:
        return "-"
    waits = [answer.seconds if answer.status == 200 else PATIENCE for answer in answers]
    wait = statistics.quantiles(waits, n=20, method="inclusive")[-1]
    return f"over {PATIENCE}" if wait >= PATIENCE else wait


async def flood(port, *, per_second=100, seconds=SECONDS, searches=True):
    """What the flood, and a person's ordinary and costly pages, got once the first seconds had passed."""
    person, answers, began = Person(port), ([], [], []), time.monotonic()
    await asyncio.gather(
        at_a_steady_rate(per_second, seconds, lambda: scrape(port), answers[0]),
        at_a_steady_rate(3, seconds, lambda: person.get("/"), answers[1]),
        at_a_steady_rate(1.3, seconds * searches, lambda: person.get("/search?q=salt"), answers[2]),
    )
    return [[answer for answer in each if answer.began - began >= SETTLING] for each in answers]


async def seconds_until_no_button(port):
    began = time.monotonic()
    while (await ask(port, "/search")).status == 429:
        await asyncio.sleep(1)
    return time.monotonic() - began


def floods():
    servers = {
        "gunicorn, a sync worker": GUNICORN,
        "The same, with `--max-requests 1000`": f"{GUNICORN} --max-requests 1000",
        "gunicorn, 8 threads": f"{GUNICORN} --threads 8",
        "gunicorn, gevent": f"{GUNICORN} --worker-class gevent",
        "uvicorn": UVICORN,
    }
    runs = [(name, command, "") for name, command in servers.items()]
    runs += [(f"{name}, without `costly`", servers[name], "yes") for name in ("gunicorn, a sync worker", "uvicorn")]
    rows = []
    for name, command, unguarded in runs:
        with serving(command, UNGUARDED=unguarded) as port:
            scraped, ordinary, costly = asyncio.run(flood(port))
            share = sum(answer.status == 200 for answer in scraped) * 0.1 / (SECONDS - SETTLING) / 0.25
            after = ["-", "-"] if unguarded else [share, asyncio.run(seconds_until_no_button(port))]
            rows.append([name, percentile_95(ordinary), percentile_95(costly), *after])
    headings = ["", "Ordinary page, s", "Costly page, s", "Flood's share of the budget", "Button gone after, s"]
    table("A flood of 100 requests a second for a page of 0.1 s; a person's 95th percentile", headings, rows)


def slow_pages():
    rows = []
    for name, command, page_seconds, per_second, seconds in (
        ("A page of 50 s, every 5 s; uvicorn", UVICORN, 50, 0.2, 60),
        ("The same; gunicorn, 4 threads", f"{GUNICORN} --threads 4", 50, 0.2, 60),
        ("A page of 5 s, 100 a second; 4 sync workers, `--timeout 3`", f"{GUNICORN} -w 4 --timeout 3", 5, 100, 45),
    ):
        with serving(command, PAGE_SECONDS=str(page_seconds), NO_LOCK="yes") as port:
            scraped, ordinary, _ = asyncio.run(flood(port, per_second=per_second, seconds=seconds, searches=False))
        turned_away, answered = (sum(a.status == s for a in each) for each, s in ((scraped, 429), (ordinary, 200)))
        rows.append(
            [name, f"{turned_away} of {len(scraped)}", f"{answered} of {len(ordinary)}", percentile_95(ordinary)]
        )
    table("Slow pages", ["", "Turned away", "Ordinary pages answered", "Their 95th percentile, s"], rows)


def three_searches():
    with serving(GUNICORN, PAGE_SECONDS="1") as port:
        statuses = [asyncio.run(ask(port, f"/search?q={number}")).status for number in range(3)]
    limit("Buttons in a person's three searches of 1 s", float(statuses.count(429)), 0)


def turning_away():
    logging.getLogger("robots_middleware").setLevel(logging.ERROR)
    app = wsgi.RobotsMiddleware(wsgi_page, Policy(rules=Group("*", disallow="/cart/"), costly="/search"))
    # These never end, so they keep the budget spent.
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
    turning_away()
    three_searches()
    floods()
    slow_pages()
