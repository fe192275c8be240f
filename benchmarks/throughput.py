"""Hello-world apps on real servers, with and without us, and how pages fare while a sitemap is built. Linux only."""

import os
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

import httpx

from .measure import BROWSER, BROWSER_HEADERS, table, target
from .servers import GUNICORN, UVICORN, serving, wrk

# Two processes of the same app differ a little, so each is started several times.
STARTS, ROUNDS = 5, 3
PURE, FAST = f"{UVICORN} --loop asyncio --http h11", f"{UVICORN} --loop uvloop --http httptools"
STACKS = {
    "FastAPI, uvicorn with asyncio and h11": (PURE, "bare_fastapi", "our_fastapi"),
    "FastAPI, uvicorn with uvloop and httptools": (FAST, "bare_fastapi", "our_fastapi"),
    "Flask, gunicorn with a sync worker": (GUNICORN, "bare_flask", "our_flask"),
    "Floor: FastAPI and uvloop, with a hand-written wrapper": (FAST, "bare_fastapi", "floor_fastapi"),
    "Control: the bare FastAPI app against itself": (FAST, "bare_fastapi", "bare_fastapi"),
}


def rate(url, agent):
    headers = {**BROWSER_HEADERS, "User-Agent": agent}
    _, per_second, report = wrk(url, 2, *(f"-H{name}: {value}" for name, value in headers.items() if name != "host"))
    assert "Non-2xx" not in report, report
    return per_second


def on_core(core):
    """Children inherit it."""
    os.sched_setaffinity(0, {core})


def compare(command, bare, other):
    return side_by_side(lambda: serving(command, bare), lambda: serving(command, other), "/posts/hello", BROWSER)


def side_by_side(start_bare, start_other, path, agent):
    """Both servers share one core and are loaded at once, from another core.

    A shared machine's speed drifts from second to second by more than the difference sought. This way the drift
    reaches both alike, and each has half of the core.
    """
    cores, pairs = os.sched_getaffinity(0), []
    for _ in range(STARTS):
        on_core(min(cores))
        with start_bare() as bare, start_other() as other, ThreadPoolExecutor() as pool:
            on_core(max(cores))
            for server in (bare, other):
                httpx.get(server.url, timeout=30)
            pairs += [list(pool.map(rate, (bare.url + path, other.url + path), [agent] * 2)) for _ in range(ROUNDS)]
    os.sched_setaffinity(0, cores)
    low, middle, high = statistics.quantiles(100 * after / before for before, after in pairs)
    return [*map(statistics.median, zip(*pairs, strict=True)), middle, f"{low:.0f} to {high:.0f}"]


def pages_during_a_build():
    with serving(UVICORN, "large_sitemap") as server, httpx.Client() as client, ThreadPoolExecutor() as pool:

        def page():
            time.sleep(0.01)
            started = time.perf_counter()
            client.get(f"{server.url}/posts/hello", timeout=30).raise_for_status()
            return (time.perf_counter() - started) * 1000

        times = {"Before": [page() for _ in range(200)][20:], "During": []}
        build = pool.submit(httpx.get, f"{server.url}/sitemap.xml", timeout=60)
        while not build.done():
            times["During"].append(page())
        build.result().raise_for_status()
    rows = [[name, len(taken), statistics.median(taken), max(taken)] for name, taken in times.items()]
    table("Pages while a million URLs are built", ["", "Pages", "Median, ms", "Slowest, ms"], rows)


if __name__ == "__main__":
    rows = [[name, *compare(*stack)] for name, stack in STACKS.items()]
    table("Requests a second on half a core", ["", "Without", "With", "%, median", "%, middle half"], rows)
    for name, _, _, percent, _ in rows[:-2]:
        target(f"{name}, % of the bare app", percent, 96 if name.startswith("Flask") else 93)
    pages_during_a_build()
