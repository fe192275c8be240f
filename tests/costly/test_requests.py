"""The budget, the button and the pass, on every adapter."""

import re
import time
from html import unescape
from urllib.parse import urljoin, urlsplit

import pytest
from django.http import HttpResponse
from django.urls import path
from fastapi import FastAPI, Request
from flask import Flask, request

from robots_middleware import Costly, Enforce, Group, Policy, Sitemap
from robots_middleware._plumbing import clock
from robots_middleware.flask import Robots
from robots_middleware.starlette import RobotsMiddleware

from ..support.clients import BROWSER, GOOGLEBOT, GPTBOT, ORIGIN, Client
from ..support.people import people
from ..support.stacks import BUILDERS, Page, urlconf

ADSBOT = "AdsBot-Google (+http://www.google.com/adsbot.html)"


def resolved(url, reference):
    """As a browser resolves it, which keeps empty segments."""
    assert reference.startswith(("?", "./"))
    path = url.partition("?")[0]
    return path + reference if reference[0] == "?" else path.rpartition("/")[0] + reference[1:]


def press(client, url, agent=BROWSER, **options):
    """Where the button leads, and the cookie that comes with it."""
    (action,) = re.findall('<form method="post" action="(.*?)">', client.get(url, agent, **options).text)
    reply = client.get(resolved(url, unescape(action)), agent, method="POST", **options)
    assert (reply.status, reply.header("cache-control")) == (303, "no-store")
    return resolved(url, reply.header("location")), reply.header("set-cookie").partition(";")[0]


def test_under_the_budget_nothing_shows(site):
    assert site(Policy(costly="/search")).get("/search?q=1") == site(Policy()).get("/search?q=1")


def test_over_it_the_app_does_not_run(overloaded):
    client = overloaded(Page("/search", run=lambda: 1 / 0))
    reply = client.get("/search?q=1")
    assert (reply.status, reply.header("cache-control"), reply.header("retry-after")) == (429, "no-store", "48")
    assert (reply.text.count("<form"), reply.text.count("<button"), "<script" in reply.text) == (1, 1, False)
    assert client.get("/search", method="HEAD")[::2] == (429, b"")
    assert [client.get(path).status for path in ("/", "/search-tips", "/search/a.css", "/robots.txt")] == [200] * 4


def test_three_slow_searches_in_a_row_and_a_debt_of_a_minute_at_most(site, elapse):
    seconds = [1]
    client = site(Policy(costly="/search"), Page("/search", run=lambda: elapse(seconds[0]) or "page"))
    assert [client.get("/search").status for _ in range(3)] == [200] * 3
    seconds[0] = 3600
    assert [client.get("/search").status for _ in range(2)] == [200, 429]
    elapse(59)
    assert client.get("/search").status == 200


@pytest.mark.parametrize("budget", [0.05, 0.25, 0.5])
def test_a_flood_gets_about_the_budget(budget, elapse):
    app = BUILDERS["wsgi"](
        Policy(costly=Costly("/a", budget=budget)), [Page("/a", run=lambda: elapse(0.1) or "page")], None
    )
    client, began, served = Client(app), clock.monotonic(), 0
    while clock.monotonic() - began < 100:
        served += client.get("/a").status == 200 and clock.monotonic() - began > 15
        elapse(0.05)
    assert served * 0.1 / 85 == pytest.approx(budget, rel=0.1)


def test_a_request_counts_while_it_runs(site, elapse):
    statuses = []

    def slow():
        elapse(5)
        statuses.append(client.get("/search/other").status)
        return "page"

    # The inner request needs a thread of its own, which the plain ASGI app does not give its views.
    client = Client(BUILDERS["flask"](policy := Policy(costly="/search"), [Page("/search/other")], None))
    assert (site(policy, Page("/search", run=slow)).get("/search").status, statuses) == (200, [429])


def test_a_request_that_raises_gives_its_share_back(site, elapse):
    client = site(Policy(costly="/search"), Page("/search/broken", run=lambda: 1 / 0))
    for _ in range(20):
        try:
            assert client.get("/search/broken").status == 500
        except ZeroDivisionError:
            continue
    elapse(30)
    assert client.get("/search").status == 200


@pytest.mark.parametrize("url", ["/search", "/search/", "/search/a%20b?q=%22%3E+caf%C3%A9&q=&x", "/search?a=1&b=[2]"])
@pytest.mark.parametrize("mount", ["", "/blog"])
def test_the_button_leads_to_the_very_url(overloaded, url, mount):
    client = overloaded(costly=["/search", "/blog/search"])
    with_pass, cookie = press(client, url, mount=mount)
    reply = client.get(with_pass, cookie=f"a=b; {cookie}; c=d", mount=mount)
    assert (reply.status, resolved(with_pass, reply.header("location"))) == (302, url)
    reply = client.get(url, cookie=cookie, mount=mount)
    assert (reply.status, reply.tags, reply.header("cache-control")) == (200, [], None)


def test_with_cookies_off_the_pass_rides_in_the_url(overloaded):
    client = overloaded(Page("/search", headers=[("Cache-Control", "public, max-age=60")]), tags={"/*pass": "nofollow"})
    with_pass, _ = press(client, "/search?q=1")
    reply = client.get(with_pass)
    assert (reply.status, reply.tags, reply.all("cache-control")) == (200, ["noindex"], ["private, no-store"])
    assert client.get(with_pass, f"{BROWSER} Edg/141.0").status == 429


def test_the_app_never_sees_our_parameter(configure):
    api, site = FastAPI(), Flask(__name__)
    api.add_middleware(RobotsMiddleware, policy=Policy(costly="/search"))
    Robots(site, Policy(costly="/search"))

    @api.get("/search")
    def search(request: Request):
        return f"{request.url} {request.query_params}"

    site.get("/search")(lambda: f"{request.url} {request.args}")
    apps = [
        api,
        site,
        *(BUILDERS[name](Policy(costly="/search"), [], configure) for name in ("django-wsgi", "django-asgi")),
    ]
    configure(ROOT_URLCONF=urlconf(path("search", lambda r: HttpResponse(f"{r.get_full_path()} {r.GET}"))))
    for app in apps:
        assert Client(app).get("/search?a=1&robots_pass=x&b=2").text == Client(app).get("/search?a=1&b=2").text


def test_a_pass_is_for_one_browser_and_some_hours_and_works_on_any_worker(overloaded, monkeypatch):
    _, cookie = press(overloaded(), "/search")
    other_worker = overloaded()
    assert [other_worker.get("/search", agent, cookie=cookie).status for agent in (BROWSER, f"{BROWSER} Edg/1")] == [
        200,
        429,
    ]
    monkeypatch.setattr(clock, "now", lambda: time.time() + 7 * 3600)
    assert other_worker.get("/search", cookie=cookie).status == 429


@pytest.mark.parametrize("bad", ["", "new", "1.2", "ffffffffffff.00000000", "%ff\xe9", "9" * 5000])
def test_a_bad_pass_or_form_is_no_pass_and_no_error(overloaded, bad):
    client = overloaded()
    assert client.get(f"/search?robots_pass={bad}", cookie=f"robots_pass={bad}").status == 429
    reply = client.get(f"/search?q=1&robots_pass={bad}x", method="POST")
    assert (reply.status, reply.header("location"), reply.header("set-cookie")) == (303, "?q=1", None)


@pytest.mark.parametrize(
    "url", ["//other.example/", "/%5Cother.example", "/a/http:other", '/a?"><script>%0d%0a\r\nX: y']
)
def test_the_url_stays_text_and_the_button_stays_on_the_site(overloaded, url):
    client = overloaded(costly=Costly("/", disallow=False))
    assert "<script" not in client.get(url).text
    with_pass, cookie = press(client, url)
    location = client.get(with_pass, cookie=cookie).header("location")
    assert (urlsplit(urljoin(ORIGIN + url, location)).netloc, location.isprintable()) == ("site.test", True)


SERVED = [
    {"method": "POST"},
    {"sec_fetch_mode": "cors", "sec_fetch_dest": "empty"},
    {"sec_fetch_mode": "no-cors", "sec_fetch_dest": "image"},
    {"sec_fetch_mode": "navigate", "sec_fetch_dest": "iframe"},
    {"hx_request": "true"},
    {"x_requested_with": "XMLHttpRequest"},
    {"accept": "text/event-stream"},
    {"accept": "text/css,*/*;q=0.1"},
    {"accept": "*/*", "referer": "http://site.test/shop"},
    *(
        {"agent": agent}
        for agent in (
            ADSBOT,
            "Mozilla/5.0 (X11; Linux x86_64; Storebot-Google/1.0) AppleWebKit/537.36 Chrome/141.0 Safari/537.36",
            "Acme/7.1 CFNetwork/1474 Darwin/23.0.0",
            "okhttp/4.12.0",
            "Dalvik/2.1.0 (Linux; U; Android 14; Pixel 9 Build/AD1A)",
            "facebookexternalhit/1.1",
            "Slackbot-LinkExpanding 1.0 (+https://api.slack.com/robots)",
            "WhatsApp/2.23.20.0",
            "Feedly/1.0 (+http://www.feedly.com/fetcher.html; 3 subscribers)",
            "Mozilla/5.0+(compatible; UptimeRobot/2.0; http://www.uptimerobot.com/)",
            "Pingdom.com_bot_version_1.4_(http://www.pingdom.com/)",
            "kube-probe/1.31",
            "Stripe/1.0 (+https://stripe.com/docs/webhooks)",
        )
    ),
]
TURNED_AWAY = [
    {"sec_fetch_mode": "navigate", "sec_fetch_dest": "document", "accept": "text/html", "referer": "http://site.test/"},
    {"accept": "*/*"},
    {"agent": None},
    {"agent": "python-requests/2.32", "accept": "application/json"},
    {"agent": "node", "sec_fetch_mode": "cors"},
    {"agent": "curl/8.5.0"},
]


@pytest.mark.parametrize("enforce", [False, True])
def test_who_is_never_turned_away(overloaded, enforce):
    client = overloaded(rules=Group(["facebookexternalhit", "Stripe"], disallow="/private/"), enforce=enforce)
    assert [sent for sent in SERVED if client.get("/search", **sent).status != 200] == []
    assert [sent for sent in TURNED_AWAY if client.get("/search", **sent).status != 429] == []


def test_every_person_is_served_or_can_press_the_button(elapse):
    pages = [Page("/search/slow", run=lambda: elapse(20) or "page"), Page("/search")]
    client = Client(BUILDERS["wsgi"](Policy(costly="/search", enforce=True), pages, None))
    client.get("/search/slow")
    for agent in people():
        if client.get("/search", agent).status != 200:
            assert client.get(press(client, "/search", agent)[0], agent).status == 200, agent


def test_what_is_exempt_from_refusal_is_served(overloaded):
    client = overloaded(costly=Costly("/", disallow=False), enforce=Enforce(exempt="/health"), sitemap=Sitemap("/"))
    paths = "/health", "/.well-known/a", "/robots.txt", "/sitemap.xml", "/"
    assert [client.get(path).status for path in paths] == [200, 200, 200, 200, 429]


def test_discovery_and_the_audit_are_not_turned_away(routed_site, elapse, run):
    policy = Policy(origin=ORIGIN, costly=Costly("/", disallow=False), sitemap=Sitemap(discover=True))
    # Not a catch-all, which the build's own request for /robots.txt would meet, and so use up the wait for the build.
    client = routed_site(policy, Page("/"), Page("/slow/{name}", run=lambda: elapse(20) or "page"))
    assert [client.get(path).status for path in ("/slow/a", "/")] == [200, 429]
    assert (client.get("/sitemap.xml").locs, run("check", "--fetch", app=client.app)[0]) == ([f"{ORIGIN}/"], 0)


@pytest.mark.parametrize("enforce", [False, True, Enforce(status=429)])
def test_a_search_engine_never_gets_429(overloaded, elapse, enforce):
    engines = GOOGLEBOT, "Mozilla/5.0 (compatible; coccocbot-web/1.0; +http://help.coccoc.com/searchengine)"
    crawlable = overloaded(costly=Costly("/search", disallow=False), enforce=enforce)
    assert [crawlable.get("/search", agent).status for agent in engines] == [200, 200]
    client = overloaded(enforce=enforce)
    assert [client.get("/search", agent).status for agent in engines] == [403, 403]
    elapse(60)
    assert [client.get("/search", agent).status for agent in engines] == [200, 200]


def test_other_crawlers_are_refused_with_enforce_and_share_the_budget_without(site, overloaded):
    assert site(Policy(costly="/search", enforce=True)).get("/search", GPTBOT).status == 403
    assert site(Policy(costly="/search")).get("/search", GPTBOT).status == 200
    assert overloaded().get("/search", GPTBOT).status == 429
    # What the owner's own rules close stays closed to search engines.
    assert (
        site(Policy(rules=Group("*", disallow="/search"), costly="/search", enforce=True))
        .get("/search", GOOGLEBOT)
        .status
        == 403
    )


def test_skip(overloaded, caplog):
    def is_ours(request):
        if request.header("X-Break"):
            raise KeyError
        return request.cookie("session") == "a" or (request.path, request.address) == ("/search/api", "192.0.2.1")

    client = overloaded(costly=Costly("/search", skip=is_ours))
    sent = (
        {"cookie": "x=1; session=a"},
        {"address": "192.0.2.1"},
        {"x_break": "1"},
        {"x_break": "1"},
        {"cookie": "mysession=a"},
    )
    assert [client.get("/search/api", **each).status for each in sent] == [200, 200, 200, 200, 429]
    assert caplog.text.count("skip failed") == 1


def test_the_owners_page(overloaded, tmp_path):
    (page := tmp_path / "busy.html").write_bytes(
        "\ufeff<html lang=fr><style>p{}</style>\r\n{form:Réessayer & <voir>}".encode()
    )
    reply = overloaded(costly=Costly("/search", page=page)).get("/search?q=1")
    form = '<form method="post" action="?q=1&amp;robots_pass=new"><button>Réessayer &amp; &lt;voir&gt;</button></form>'
    assert (reply.text, reply.header("content-security-policy")) == (
        f"<html lang=fr><style>p{{}}</style>\n{form}",
        None,
    )


@pytest.mark.parametrize("report_only", [False, True])
def test_visits_and_the_two_log_lines(overloaded, elapse, caplog, report_only):
    visits, status = [], 200 if report_only else 429
    client = overloaded(costly=Costly("/search", report_only=report_only), on_visit=visits.append)
    assert [client.get("/search?q=1", agent).status for agent in (BROWSER, GPTBOT, "Script/1.0")] == [status] * 3
    expected = [(bot, "costly", not report_only, status) for bot in (None, "GPTBot", None)]
    assert [(visit.bot, visit.reason, visit.refused, visit.status) for visit in visits] == expected
    elapse(60)
    client.get("/search")
    start, end = (r.message for r in caplog.records if "over their budget" in r.message or " 3 requests" in r.message)
    assert ("would" in start, "would" in end, "within their budget" in end) == (report_only, report_only, True)
