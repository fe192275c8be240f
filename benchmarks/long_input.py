"""Hostile input of growing length, through the WSGI adapter. Cost must grow no faster than the length."""

import logging

from robots_middleware import Group, wsgi

from .measure import DISALLOWED, GOOGLEBOT, TAGS, call_wsgi, environ, fastest, policy, serial, table, wsgi_page

SIZES = (1024, 8 * 1024, 64 * 1024)
BATCH = 10
BACKTRACKS = "/*a*a*a*a*b"


def repeated(unit, size):
    return f"{next(serial)}{unit * size}"[:size]


def with_path(unit):
    return lambda size: environ("/" + repeated(unit, size), GOOGLEBOT)


def with_agent(unit, start=""):
    return lambda size: environ("/", start + repeated(unit, size))


INPUTS = {
    f"Path of `a`, against `{BACKTRACKS}`": with_path("a"),
    "Path of invalid UTF-8": with_path("\xff"),
    "Query of `%41`": lambda size: environ("/", GOOGLEBOT) | {"QUERY_STRING": repeated("%41", size)},
    "User-Agent of `a`": with_agent("a"),
    "User-Agent of `(android bot `": with_agent("(android bot ", "Mozilla/5.0 "),
    "User-Agent of `a.@`": with_agent("a.@", "Mozilla/5.0 "),
}

if __name__ == "__main__":
    logging.getLogger("robots_middleware").setLevel(logging.ERROR)
    rules = Group("*", disallow=[*DISALLOWED, BACKTRACKS])
    app = wsgi.RobotsMiddleware(wsgi_page, policy(rules=rules, tags={**TAGS, BACKTRACKS: "noindex"}))

    def contestant(make, size):
        def prepare():
            requests = [make(size) for _ in range(BATCH)]
            return lambda: [call_wsgi(app, request) for request in requests]

        return prepare

    rows = [
        [name, *(seconds / BATCH * 1e6 for seconds in fastest({n: contestant(make, n) for n in SIZES}, 5).values())]
        for name, make in INPUTS.items()
    ]
    table("Long input, µs a request", ["", *(f"{size // 1024} KB" for size in SIZES)], rows)
