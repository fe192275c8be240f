"""The budget, the button and the pass, on every adapter."""

import random
import re
import string
import time
from contextlib import ExitStack
from urllib.parse import urlencode, urljoin, urlsplit

import django.test
import flask
import pytest
from asgiref.sync import async_to_sync
from django.http import HttpResponse
from django.urls import path
from fastapi import FastAPI, Request
from fastapi.responses import PlainTextResponse
from starlette.testclient import TestClient

from robots_middleware import Costly, Enforce, Group, Policy, Sitemap, wsgi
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


def button_at(client, url, agent=BROWSER, **options):
    """The URL that the button leads to, and the cookie that came with its page."""
    reply = client.get(url, agent, **options)
    ((name, value),) = re.findall('<form onsubmit="[^"]*"><input type="hidden" name="(.*?)" value="(.*?)">', reply.text)
    return resolved(url, f"?{urlencode({name: value})}"), cookies_of(reply)


def cookies_of(reply):
    return "; ".join(cookie.strip().partition(";")[0] for cookie in reply.all("set-cookie"))


def press(client, url, agent=BROWSER, **options):
    """With cookies on: where the browser ends up, and its cookies."""
    pressed, cookie = button_at(client, url, agent, **options)
    reply = client.get(pressed, agent, cookie=cookie, **options)
    assert (reply.status, reply.header("cache-control")) == (302, "no-store")
    return resolved(pressed, reply.header("location")), cookies_of(reply)


def budget(paths="/search", **options):
    return Costly(paths, budget=0.25, **options)


def test_under_the_budget_nothing_shows(site):
    assert site(Policy(costly="/search")).get("/search?q=1") == site(Policy()).get("/search?q=1")


def test_over_it_the_app_does_not_run(overloaded):
    client = overloaded(Page("/search", run=lambda: 1 / 0))
    reply = client.get("/search?q=1")
    assert (reply.status, reply.header("cache-control"), reply.header("retry-after")) == (429, "no-store", "48")
    assert (reply.text.count("<form"), reply.text.count('"submit"'), "<script" in reply.text) == (1, 1, False)
    assert client.get("/search", method="HEAD")[::2] == (429, b"")
    assert [client.get(path).status for path in ("/", "/search-tips", "/search/a.css", "/robots.txt")] == [200] * 4


def test_three_slow_searches_in_a_row_and_a_debt_of_a_minute_at_most(site, elapse):
    seconds = [1]
    client = site(Policy(costly=budget()), Page("/search", run=lambda: elapse(seconds[0]) or "page"))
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
    client = Client(BUILDERS["flask"](policy := Policy(costly=budget()), [Page("/search/other")], None))
    assert (site(policy, Page("/search", run=slow)).get("/search").status, statuses) == (200, [429])


def test_a_request_that_raises_gives_its_share_back(site, elapse):
    client = site(Policy(costly=budget()), Page("/search/broken", run=lambda: 1 / 0))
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
    client = overloaded(costly={"paths": ["/search", "/blog/search"]})
    location, cookie = press(client, url, mount=mount)
    reply = client.get(url, cookie=f"a=b; {cookie}; c=d", mount=mount)
    assert (location, reply.status, reply.tags, reply.header("cache-control")) == (url, 200, [], None)


def test_a_scraper_that_keeps_cookies_or_follows_links_gets_no_pass(overloaded):
    client = overloaded()
    reply = client.get("/search")
    assert (client.get("/search", cookie=cookies_of(reply)).status, re.findall("href|action", reply.text)) == (429, [])


def test_a_text_browser_is_served_at_once_and_gets_the_cookie(overloaded):
    client, lynx = overloaded(), "Lynx/2.9.2 libwww-FM/2.14"
    pressed, cookie = button_at(client, "/search?q=1", lynx)
    reply = client.get(pressed, lynx, cookie=cookie)
    assert (reply.status, client.get("/search?q=2", lynx, cookie=cookies_of(reply)).status) == (200, 200)


def test_the_longest_url_that_gunicorn_takes_still_fits_with_a_pass(overloaded):
    query = "q=" + "".join(random.Random(0).choices(string.ascii_letters + string.digits, k=3800))
    assert len(button_at(overloaded(), f"/search?{query}", referer=f"http://site.test/?{query[:900]}")[0]) < 4080


def test_with_cookies_off_the_pass_rides_in_the_url(overloaded):
    client = overloaded(Page("/search", headers=[("Cache-Control", "public, max-age=60")]), tags={"/*pass": "nofollow"})
    with_pass, _ = button_at(client, "/search?q=1")
    reply = client.get(with_pass)
    assert (reply.status, reply.tags, reply.all("cache-control")) == (200, ["noindex"], ["private, no-store"])
    assert client.get(with_pass, f"{BROWSER} Edg/141.0").status == 429


@pytest.fixture(params=["fastapi", "flask", "django-wsgi", "django-asgi"])
def echo(request, configure, elapse):
    """An overloaded site whose page tells the URL, the method and the Referer that its view sees."""
    policy = Policy(costly=budget())

    def seen(url, method, referer):
        elapse(20 if "slow" in url else 0)
        return f"{method} {url} {referer}"

    if request.param == "fastapi":
        app = FastAPI(default_response_class=PlainTextResponse)
        app.add_middleware(RobotsMiddleware, policy=policy)

        @app.api_route("/{path}", methods=["GET", "POST"])
        def search(request: Request):
            return seen(f"{request.url.path}?{request.url.query}", request.method, request.headers.get("referer"))

    elif request.param == "flask":
        app = flask.Flask(__name__)
        Robots(app, policy)
        sent = flask.request
        app.route("/<path>", methods=["GET", "POST"])(lambda path: seen(sent.full_path, sent.method, sent.referrer))
    else:
        app = BUILDERS[request.param](policy, [], configure)

        def view(sent, name):
            return HttpResponse(
                seen(f"{sent.path}?{sent.META['QUERY_STRING']}", sent.method, sent.headers.get("referer"))
            )

        configure(ROOT_URLCONF=urlconf(path("<name>", view)))
    client = Client(app)
    client.get("/search?slow")
    return client


URL, BEFORE = "/search?q=a+%26&q=&x", "https://elsewhere.test/a?b=c"


@pytest.mark.parametrize("before", [BEFORE, None])
def test_the_view_sees_the_first_query_and_referer(echo, before):
    pressed, cookie = button_at(echo, URL, referer=before)
    from_our_page = {"referer": f"http://site.test{URL}", "sec_fetch_site": "same-origin"}
    cookies = cookies_of(echo.get(pressed, cookie=cookie, **from_our_page))
    with_cookies_off, on = echo.get(pressed, **from_our_page), echo.get(URL, cookie=cookies, **from_our_page)
    assert (with_cookies_off.text, on.text) == (f"GET {URL} {before}",) * 2
    assert echo.get(URL, cookie=cookies, referer="http://site.test/next").text.endswith("/next")


@pytest.mark.parametrize("sent", [{"sec_fetch_site": "cross-site"}, {}])
def test_a_link_on_another_site_cannot_choose_the_referer(echo, sent):
    pressed, _ = button_at(echo, URL, referer="http://site.test/trusted")
    assert echo.get(pressed, referer=BEFORE, **sent).text == f"GET {URL} {BEFORE}"


def test_a_form_that_posts_to_a_url_with_a_pass_reaches_the_app(echo):
    pressed, cookie = button_at(echo, URL, referer=BEFORE)
    assert echo.get(pressed, method="POST", cookie=cookie).text == f"POST {URL} None"


def test_the_field_carries_no_query_to_a_url_that_is_not_costly(echo):
    assert echo.get(button_at(echo, URL)[0].replace("/search?", "/other?a=1&")).text == "GET /other?a=1 None"


def test_a_pass_is_for_one_browser_and_some_hours_and_works_on_any_worker(overloaded, monkeypatch):
    _, cookie = press(overloaded(), "/search")
    other_worker = overloaded()
    assert [other_worker.get("/search", agent, cookie=cookie).status for agent in (BROWSER, f"{BROWSER} Edg/1")] == [
        200,
        429,
    ]
    monkeypatch.setattr(clock, "now", lambda: time.time() + 7 * 3600)
    assert other_worker.get("/search", cookie=cookie).status == 429


@pytest.mark.parametrize("bad", ["", "new", "1.2", "ffffffffffff.00000000..", "1.2.A.!", "%ff\xe9...", "9" * 5000])
def test_a_bad_pass_or_form_is_no_pass_and_no_error(overloaded, bad):
    assert overloaded().get(f"/search?robots_pass={bad}", cookie=f"robots_pass={bad}").status == 429


@pytest.mark.parametrize(
    "url", ["//other.example/", "/%5Cother.example", "/a/http:other", '/a?"><script>%0d%0a\r\nX: y']
)
def test_the_url_stays_text_and_the_button_stays_on_the_site(overloaded, url):
    client = overloaded(costly={"paths": "/", "disallow": False})
    assert "<script" not in client.get(url, referer=url).text
    pressed, cookie = button_at(client, url)
    location = client.get(pressed, cookie=cookie).header("location")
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
    {"accept": "*/*", "referer": "http://site.test/shop", "accept_language": "en"},
    {"sec_fetch_mode": "navigate", "sec_fetch_dest": "empty"},  # <a download>
    {"agent": "Reader/1.0", "accept": "application/atom+xml, application/rss+xml, */*;q=0.1"},
    {"agent": "python-requests/2.32", "authorization": "Bearer a"},
    {"agent": "Java/17.0.9", "accept": "text/html, */*", "authorization": "Bearer a"},
    *(
        {"agent": agent}
        for agent in (
            ADSBOT,
            GOOGLEBOT,
            "GoogleOther",
            "git/2.39.5",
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
    {"accept": "text/html", "authorization": "Basic YTpi"},
    {"accept": "*/*", "referer": "http://site.test/"},  # wget -r
    {"accept": "*/*", "referer": "http://site.test/", "accept_language": "*", "sec_fetch_mode": "cors"},  # Node
    {"accept": "application/json, text/plain, */*"},  # axios
]


@pytest.mark.parametrize("enforce", [False, True])
def test_who_is_never_turned_away(overloaded, enforce):
    client = overloaded(rules=Group(["facebookexternalhit", "Stripe"], disallow="/private/"), enforce=enforce)
    assert [sent for sent in SERVED if client.get("/search?q=1", **sent).status != 200] == []
    assert [sent for sent in TURNED_AWAY if client.get("/search?q=1", **sent).status != 429] == []


@pytest.mark.data
def test_every_person_is_served_or_can_press_the_button(elapse):
    pages = [Page("/search/slow", run=lambda: elapse(20) or "page"), Page("/search")]
    client = Client(BUILDERS["wsgi"](Policy(costly=budget(), enforce=True), pages, None))
    client.get("/search/slow")
    for agent in people():
        if client.get("/search", agent).status != 200:
            assert client.get(button_at(client, "/search", agent)[0], agent).status == 200, agent


def test_what_is_exempt_from_refusal_is_served(overloaded):
    client = overloaded(
        costly={"paths": "/", "disallow": False}, enforce=Enforce(exempt="/health"), sitemap=Sitemap("/")
    )
    paths = "/health", "/.well-known/a", "/robots.txt", "/sitemap.xml", "/"
    assert [client.get(path).status for path in paths] == [200, 200, 200, 200, 429]


def test_the_audit_is_not_turned_away(routed_site, elapse, run):
    policy = Policy(origin=ORIGIN, costly=budget("/", disallow=False), sitemap=Sitemap("/"))
    client = routed_site(policy, Page("/"), Page("/slow/{name}", run=lambda: elapse(20) or "page"))
    assert [client.get(path).status for path in ("/slow/a", "/")] == [200, 429]
    assert (client.get("/sitemap.xml").locs, run("check", "--fetch", app=client.app)[0]) == ([f"{ORIGIN}/"], 0)


@pytest.mark.parametrize("enforce", [False, True, Enforce(status=429)])
def test_a_search_engine_never_gets_429(overloaded, elapse, enforce):
    engines = "bingbot/2.0", "Mozilla/5.0 (compatible; coccocbot-web/1.0; +http://help.coccoc.com/searchengine)"
    crawlable = overloaded(costly={"disallow": False}, enforce=enforce)
    assert [crawlable.get("/search?q=1", agent).status for agent in engines] == [200, 200]
    client = overloaded(enforce=enforce)
    assert [client.get("/search?q=1", agent).status for agent in engines] == [403, 403]
    elapse(60)
    assert [client.get("/search?q=1", agent).status for agent in engines] == [200, 200]


def test_other_crawlers_are_refused_with_enforce_and_share_the_budget_without(site, overloaded):
    assert site(Policy(costly="/search", enforce=True)).get("/search?q=1", GPTBOT).status == 403
    assert site(Policy(costly="/search")).get("/search?q=1", GPTBOT).status == 200
    assert overloaded().get("/search?q=1", GPTBOT).status == 429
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

    client = overloaded(costly={"skip": is_ours})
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
    reply = overloaded(costly={"page": page}).get("/search?q=1")
    form = '<form><input type="submit" value="Réessayer &amp; &lt;voir&gt;"></form>'
    assert (
        re.sub(' onsubmit=".*?"|<input type="hidden".*?>', "", reply.text),
        reply.header("content-security-policy"),
    ) == (
        f"<html lang=fr><style>p{{}}</style>\n{form}",
        None,
    )


@pytest.mark.parametrize("report_only", [False, True])
def test_visits_and_the_two_log_lines(overloaded, elapse, caplog, report_only):
    visits, status = [], 200 if report_only else 429
    client = overloaded(costly={"report_only": report_only}, on_visit=visits.append)
    assert [client.get("/search?q=1", agent).status for agent in (BROWSER, GPTBOT, "Script/1.0")] == [status] * 3
    expected = [(bot, "costly", not report_only, status) for bot in (None, "GPTBot", None)]
    assert [(visit.bot, visit.reason, visit.refused, visit.status) for visit in visits] == expected
    elapse(60)
    client.get("/search")
    start, end = (r.message for r in caplog.records if "over their budget" in r.message or " 3 requests" in r.message)
    assert ("would" in start, "would" in end, "within their budget" in end) == (report_only, report_only, True)


def test_a_path_that_has_been_answering_at_once_is_spared_until_it_is_slow(site, elapse):
    seconds = {"/health": 0, "/slow": 20}
    pages = [Page(path, run=lambda path=path: elapse(seconds[path]) or "page") for path in seconds]
    client = site(Policy(costly=budget("/", disallow=False)), *pages)
    assert [client.get(path).status for path in ("/health", "/slow", "/health", "/new")] == [200, 200, 200, 429]
    seconds["/health"] = 1
    assert [client.get("/health").status for _ in range(2)] == [200, 429]


def test_all_hosts_share_one_budget(site, elapse):
    policies = {host: Policy(costly=budget()) for host in ("a.test", "b.test", "*")}
    client = site(policies, Page("/search", run=lambda: elapse(20) or "page"))
    assert [client.get("/search", host=host).status for host in ("a.test", "b.test", "c.test")] == [200, 429, 429]


@pytest.mark.parametrize("report_only", [False, True])
def test_by_default_only_a_worker_that_never_rests_turns_anyone_away(site, elapse, caplog, report_only):
    client = site(
        Policy(costly=Costly("/search", report_only=report_only)), Page("/search", run=lambda: elapse(0.25) or "a")
    )

    def statuses(count, rest):
        return {elapse(rest) or client.get("/search", address=f"192.0.2.{number}").status for number in range(count)}

    assert (statuses(100, rest=0.1), caplog.text) == ({200}, "")
    assert (statuses(100, rest=0), "over their budget" in caplog.text) == ({200} if report_only else {200, 429}, True)
    elapse(60)
    assert statuses(20, rest=0.1) == {200}


@pytest.mark.parametrize("name", ["flask", "starlette", "fastapi", "django-wsgi", "django-asgi"])
def test_a_sites_own_tests_are_no_queue(name, configure, elapse):
    app = BUILDERS[name](Policy(costly="/search"), [Page("/search", run=lambda: elapse(0.2) or "page")], configure)
    with ExitStack() as stack:
        if name.startswith("django"):
            get = django.test.Client().get if name == "django-wsgi" else async_to_sync(django.test.AsyncClient().get)
        else:
            get = app.test_client().get if name == "flask" else stack.enter_context(TestClient(app)).get
        assert {get(f"/search?q={number}").status_code for number in range(500)} == {200}


def test_a_response_that_nobody_reads_or_closes_ends_all_the_same(elapse):
    def page(environ, start_response):
        start_response("200 OK", [("Content-Length", "4")])
        yield b"page"

    visits = []
    app = wsgi.RobotsMiddleware(page, Policy(costly=budget(), on_visit=visits.append))
    for _ in range(20):
        app({"REQUEST_METHOD": "GET", "PATH_INFO": "/search", "HTTP_USER_AGENT": GPTBOT}, None)
    elapse(60)
    assert (len(visits), Client(app).get("/search/other").status) == (20, 200)
