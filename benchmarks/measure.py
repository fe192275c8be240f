"""What the benchmarks share: the policy under test, callers that need no server, the clock and the tables."""

import gc
import io
import itertools
import re
import time
from pathlib import Path

from robots_middleware import Group, Policy, bots

ORIGIN = "https://site.test"
BROWSER = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/141.0.0.0 Safari/537.36"
GOOGLEBOT = "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)"
DISALLOWED = [f"/private-{number}/" for number in range(45)] + [f"/*?filter{number}=" for number in range(4)]
TAGS = {
    "/account/": "noindex",
    "/admin/": "noindex, nofollow",
    "/drafts/": "noindex",
    "/*?sort=": "noindex",
    "/*.pdf$": "noarchive",
}
# What else a browser sends when it follows a link. ASGI middleware has to read past these.
BROWSER_HEADERS = {
    "host": "site.test",
    "connection": "keep-alive",
    "upgrade-insecure-requests": "1",
    "accept": "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8",
    "accept-encoding": "gzip, deflate, br, zstd",
    "accept-language": "en-GB,en;q=0.9",
    "sec-fetch-mode": "navigate",
}
serial = itertools.count()


def policy(**changes):
    """Enforcement on, 50 rules and 5 tag patterns."""
    rules = [Group("*", disallow=DISALLOWED), Group(bots.AI_TRAINING, disallow="/")]
    return Policy(**{"origin": ORIGIN, "rules": rules, "tags": TAGS, "enforce": True, **changes})


def environ(path, agent=BROWSER):
    return {
        "REQUEST_METHOD": "GET",
        "SCRIPT_NAME": "",
        "PATH_INFO": path,
        "QUERY_STRING": "",
        "SERVER_NAME": "site.test",
        "SERVER_PORT": "443",
        "HTTP_HOST": "site.test",
        "HTTP_USER_AGENT": agent,
        "wsgi.url_scheme": "https",
        "wsgi.input": io.BytesIO(),
    }


def scope(path, agent=BROWSER):
    headers = [(name.encode(), value.encode()) for name, value in {**BROWSER_HEADERS, "user-agent": agent}.items()]
    request = {"type": "http", "method": "GET", "scheme": "https", "path": path, "root_path": "", "query_string": b""}
    return {**request, "headers": headers, "asgi": {"version": "3.0", "spec_version": "2.4"}}


def wsgi_page(environ, start_response):
    start_response("200 OK", [("Content-Type", "text/html"), ("Content-Length", "5")])
    return [b"hello"]


def one_header_by_hand(app):
    async def wrapper(scope, receive, send):
        async def send_tagged(message):
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], (b"x-robots-tag", b"noindex")]
            await send(message)

        await app(scope, receive, send_tagged)

    return wrapper


def call_wsgi(app, request):
    """The status code and the body."""
    statuses = []
    response = app(request, lambda status, headers, exc_info=None: statuses.append(status))
    body = b"".join(response)
    if hasattr(response, "close"):
        response.close()
    return int(statuses[0][:3]), body


def fastest(contestants, rounds):
    """The least time that each contestant took, in seconds. They take turns, so that noise reaches them alike.

    A contestant prepares its input and returns the function that is timed.
    """
    best = dict.fromkeys(contestants, float("inf"))
    for _ in range(rounds):
        for name, prepare in contestants.items():
            work = prepare()
            gc.collect()
            started = time.perf_counter()
            work()
            best[name] = min(best[name], time.perf_counter() - started)
    return best


def table(title, headings, rows):
    print(f"\n### {title}\n")
    for row in (headings, ["---", *["---:"] * (len(headings) - 1)], *rows):
        print("|", " | ".join(map(_cell, row)), "|", flush=True)


def _cell(value):
    if not isinstance(value, float):
        return f"{value:,}" if isinstance(value, int) else value
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def target(claim, reached, wanted):
    print(f"\n{claim}: {reached:.3g} (target {wanted:g}, {'met' if reached >= wanted else 'MISSED'})", flush=True)


def limit(claim, reached, most):
    print(f"\n{claim}: {reached:.3g} (at most {most:g}, {'met' if reached <= most else 'MISSED'})", flush=True)


def peak_megabytes():
    """Of this process alone. `getrusage` would start from the peak of the one that started it."""
    return int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024
