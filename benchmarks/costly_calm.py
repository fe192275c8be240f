"""Calm days at a costly page, on real servers and in simulation. Nobody should be turned away. Linux only."""

import asyncio
import logging
import os
import signal
from concurrent.futures import ThreadPoolExecutor

from example_apps.flood import BROWSER, ask
from robots_middleware import Costly, Policy, wsgi
from tests.costly.simulation import CALM_DAYS, at_random, simulate, varies

from .costly_load import SERVERS, serving
from .measure import call_wsgi, environ, fastest, serial, table, wsgi_page

SECONDS = 40


async def after(seconds, port, target="/search?q=a"):
    await asyncio.sleep(seconds)
    return await ask(port, target, patience=90)


def people(per_second, seconds=SECONDS):
    return lambda port: [after(time, port) for time in at_random(per_second, 0, seconds)]


def one_slow_page(seconds):
    return lambda port: [after(2, port, f"/report/{seconds}"), *people(1, seconds + 20)(port)]


def a_paused_download(port):
    async def download():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(f"GET /export HTTP/1.1\r\nHost: a\r\nUser-Agent: {BROWSER.format(141)}\r\n\r\n".encode())
        await reader.read(1000)
        await asyncio.sleep(20)
        writer.close()
        return await after(0, port)

    return [download(), *people(1)(port)]


def a_worker_is_killed(port):
    async def kill():
        pid = int((await ask(port, "/pid")).text.rpartition("\n")[2])
        lost = asyncio.create_task(after(0, port, "/report/30"))
        await asyncio.sleep(2)
        os.kill(pid, signal.SIGKILL)
        lost.cancel()
        return await after(0, port)

    return [kill(), *(after(5 + time, port) for time in at_random(3, 0, 20))]


# The page's seconds, its database, the visitors, and the servers that can carry that load.
CASES = {
    "3 people a second, a page of 0.2 s": ("0.2", "lock", people(3), SERVERS),
    "50 a second, a database that scales": ("0.2", "scales", people(50), ("gevent", "uvicorn")),
    "0.02 to 2 s, 0.6 a second": ("0.02 2", "lock", people(0.6), SERVERS),
    "0.02 to 2 s, 50 a second": ("0.02 2", "scales", people(50), ("gevent", "uvicorn")),
    "One page of 5 s": ("0.2", "lock", one_slow_page(5), SERVERS),
    "One page of 50 s": ("0.2", "lock", one_slow_page(50), SERVERS),
    "A paused download": ("0.2", "lock", a_paused_download, SERVERS),
    "Ten tabs of 2 s": ("2", "lock", lambda port: [*(after(0, port) for _ in range(10)), after(21, port)], SERVERS),
    "A worker is killed once": ("0.2", "lock", a_worker_is_killed, SERVERS),
}


def on_real_servers():
    def run(case, server):
        seconds, database, visitors, fit = CASES[case]
        if server not in fit:
            return ""
        # uvicorn replaces a worker only if it has several.
        more = " --timeout 90" if server != "uvicorn" else " --workers 2" * (visitors is a_worker_is_killed)

        async def visit(port):
            return await asyncio.gather(*visitors(port))

        with serving(SERVERS[server] + more, PAGE_SECONDS=seconds, DATABASE=database) as port:
            answers = asyncio.run(visit(port))
        failed = sum(answer.status != 200 for answer in answers)
        # Only where nothing else makes a request wait is the time beyond the page's own ours.
        extra = max(answer.seconds for answer in answers) - float(seconds.split()[-1])
        return f"{failed} of {len(answers)}" + (f", {max(extra, 0):.2f} s" if database == "scales" else "")

    with ThreadPoolExecutor(8) as pool:
        cells = {case: [pool.submit(run, case, server) for server in SERVERS] for case in CASES}
        rows = [[case, *(cell.result() for cell in row)] for case, row in cells.items()]
    table("Calm days: those not served, and the slowest answer less the page's longest time", ["", *SERVERS], rows)


def in_simulation():
    rows = []
    days = CALM_DAYS | {"An event loop, 50 a second, 0.02 to 2 s": (50, varies, {})}
    for name, (per_second, page, worker) in days.items():
        outcomes = simulate(at_random(per_second, 0, seconds := 300_000 / per_second), page, **worker)
        turned_away = sum(not outcome.is_served for outcome in outcomes)
        rows.append([name, seconds / 3600, turned_away, max(outcome.held for outcome in outcomes)])
    table("300,000 random arrivals at 60% load", ["", "Hours", "Turned away", "Longest held, s"], rows)


def in_process():
    def contestant(costly):
        app = wsgi.RobotsMiddleware(wsgi_page, Policy(costly=costly))

        def prepare():
            requests = [environ("/search") | {"QUERY_STRING": f"q={next(serial)}"} for _ in range(1000)]
            return lambda: [call_wsgi(app, each) for each in requests]

        return prepare

    settings = {"Not costly": None, "Costly": "/search", "Costly, with a budget": Costly("/search", budget=100)}
    times = fastest({name: contestant(costly) for name, costly in settings.items()}, 15)
    table("A request on a calm day, in process", ["", "µs"], [[name, s * 1000] for name, s in times.items()])


if __name__ == "__main__":
    logging.getLogger("robots_middleware").setLevel(logging.ERROR)
    in_process()
    in_simulation()
    on_real_servers()
