"""on_visit, on every adapter."""

import json
import logging
from datetime import UTC, datetime, timedelta

import httpx
import pytest

from robots_middleware import Enforce, Group, Policy, PolicyError, Sitemap, log_visit

from .support.clients import BROWSER, GOOGLEBOT, GPTBOT, ORIGIN, eventually
from .support.servers import app_server
from .support.stacks import Page

RULES = [Group("*", disallow="/cart/"), Group("GPTBot", disallow="/")]


@pytest.fixture
def visits():
    return []


def test_what_a_visit_holds(site, visits):
    site(Policy(rules=RULES, on_visit=visits.append)).get("/a b?x=1", GPTBOT, mount="/m", address="203.0.113.9")
    (visit,) = visits
    assert timedelta() <= datetime.now(UTC) - visit.time < timedelta(minutes=5)
    assert (visit.seconds > 0, visit.bot.operator) == (True, "OpenAI")
    assert visit[2:] == (
        *("GPTBot", GPTBOT, "203.0.113.9", "site.test", "GET", "/m/a%20b?x=1"),
        *(200, 4, False, "Disallow: /", False, None, None),
    )


@pytest.mark.parametrize("enforce", [False, True])
def test_every_kind_of_bot_makes_one_and_no_person_does(site, visits, enforce):
    client = site(Policy(rules=RULES, enforce=enforce, on_visit=visits.append))
    people = BROWSER, None, "Acme/7.1 CFNetwork/1474 Darwin/23.0.0", "Recipes/3.1 (Windows 11)"
    for agent in (
        *people,
        GOOGLEBOT,
        "Wget/1.21",
        "Scrapy/2 (+https://scrapy.org)",
        "AcmeBot/1.0 (+https://acme.test)",
    ):
        client.get("/cart/", agent)
    assert [(visit.bot, visit.allowed, visit.refused) for visit in visits] == [
        ("Googlebot", False, enforce),
        ("Wget", False, False),
        ("Scrapy", False, False),
        (None, False, False),
    ]


@pytest.mark.parametrize("report_only", [False, True])
def test_refusals_our_own_files_and_head(site, visits, report_only):
    policy = Policy(
        origin=ORIGIN,
        rules=RULES,
        sitemap=Sitemap("/"),
        enforce=Enforce(report_only=report_only),
        on_visit=visits.append,
    )
    client = site(policy)
    replies = [client.get("/", GPTBOT), client.get("/robots.txt", GPTBOT), client.get("/sitemap.xml", GOOGLEBOT)]
    client.get("/", GOOGLEBOT, method="HEAD")
    assert [(visit.status, visit.bytes) for visit in visits] == [*((r.status, len(r.body)) for r in replies), (200, 0)]
    assert [(visit.refused, visit.reason) for visit in visits[:2]] == [(not report_only, "disallowed"), (False, None)]


def test_an_unhandled_exception_is_500(site, visits):
    client = site(Policy(on_visit=visits.append), Page("/", run=lambda: 1 / 0))
    try:
        status = client.get("/", GPTBOT).status
    except ZeroDivisionError:  # for the server to answer
        status = 500
    assert [visit.status for visit in visits] == [status] == [500]


def test_a_failing_on_visit_changes_nothing(site, caplog):
    assert site(Policy(on_visit=lambda visit: 1 / 0)).get("/", GPTBOT).text == "page"
    assert caplog.messages == ["on_visit failed"]


def test_it_must_be_a_plain_function():
    async def later(visit): ...

    with pytest.raises(PolicyError, match="on_visit: expected a plain function"):
        Policy(on_visit=later)


def test_log_visit_writes_one_line_of_json(site, caplog):
    caplog.set_level(logging.INFO, "robots_middleware.visits")
    site(Policy(on_visit=log_visit)).get("/?%0Aa", 'AcmeBot/1 "\x1b%s" (+https://acme.test)')
    (record,) = caplog.records
    line = json.loads(record.getMessage())
    assert (record.name, record.levelname, record.getMessage().isprintable()) == (
        "robots_middleware.visits",
        "INFO",
        True,
    )
    assert (line["path"], line["bot"], line["status"], datetime.fromisoformat(line["time"]).tzinfo) == (
        "/?%0Aa",
        None,
        200,
        UTC,
    )


@pytest.mark.parametrize(
    ("server", "name"),
    [
        ("uvicorn", "starlette_app"),
        ("uvicorn", "django_asgi"),
        ("granian-asgi", "starlette_app"),
        ("gunicorn", "flask_app"),
        ("gunicorn", "django_wsgi"),
    ],
)
@pytest.mark.processes
def test_streams_and_files_on_a_real_server(server, name):
    with app_server(server, f"tests.support.streaming_apps:{name}") as running:
        client = httpx.Client(base_url=running.url, headers={"User-Agent": GOOGLEBOT}, timeout=60)

        def seen():
            return [line.split()[1:] for line in running.log().splitlines() if line.startswith("visit ")]

        with client, client.stream("GET", "/events") as events:
            lines = events.iter_lines()
            assert (next(lines), seen()) == ("data: first", [])
            httpx.get(f"{running.url}/release", headers={"User-Agent": BROWSER})
            list(lines)
            size = len(client.get("/file").content)
        eventually(lambda: sorted(seen()) == [["/events", "200", "27"], ["/file", "200", str(size)]])
