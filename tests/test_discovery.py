"""discover=True lists what a stranger can see, and `routes` says what each page answered."""

import json
import threading
from contextlib import asynccontextmanager

import pytest
from django.http import HttpResponse, StreamingHttpResponse
from django.urls import path
from django.views.decorators.csrf import csrf_exempt
from fastapi import FastAPI, Request
from fastapi.responses import RedirectResponse, StreamingResponse
from fastapi.testclient import TestClient
from flask import Flask
from werkzeug.exceptions import Forbidden

from robots_middleware import Group, Policy, Sitemap, add_tags, cli, in_sitemap
from robots_middleware._site import asking
from robots_middleware._site.inventory import looks_like_a_secret
from robots_middleware.flask import Robots
from robots_middleware.starlette import RobotsMiddleware

from .support.clients import ORIGIN, Client
from .support.stacks import BUILDERS, Page, urlconf


def discovering():
    return Policy(origin=ORIGIN, sitemap=Sitemap(discover=True))


def listed(app):
    return [loc.removeprefix(ORIGIN) for loc in Client(app).get("/sitemap.xml").locs]


def test_login_logout_and_admin_pages_unless_they_are_asked_for(routed_site, capsys):
    paths = "/", "/login", "/user/sign-out/", "/admin/", "/blog/login-tips", "/administration"
    app = routed_site(discovering(), *map(Page, paths), Page("/signin", (in_sitemap,))).app
    assert listed(app) == ["/", "/blog/login-tips", "/administration", "/signin"]
    cli.run(["routes", "--json", "--own"], program="test", app=app)
    assert [row["left_out"] for row in json.loads(capsys.readouterr().out)] == [
        *(None, "it is a login or logout page", "it is a login or logout page", "it is an admin page", None, None, None)
    ]


def test_only_what_a_stranger_can_see_is_listed_and_routes_says_why(routed_site, run):
    pages = [
        Page("/", run=lambda: "<head><meta name=robots content='nofollow'></head>"),
        Page("/gone", run=lambda: None),
        Page("/header", headers=[("X-Robots-Tag", "none")]),
        Page("/meta", run=lambda: "<HEAD><META NAME='Robots' CONTENT='NOINDEX'></HEAD>"),
        Page("/tagged", run=lambda: add_tags("noindex") or "page"),
        Page("/api/health", content_type="application/json"),
        Page("/moved", run=lambda: '<meta http-equiv="Refresh" content="0; url=/login">'),
        Page("/broken", run=lambda: 1 / 0),
    ]
    app = routed_site(discovering(), *pages).app
    assert listed(app) == ["/"]
    rows = run("routes", "--json", "--own", app=app)[1]
    assert [(row["answer"], row["left_out"]) for row in rows[:-1]] == [
        ("200 text/html", None),
        ("404", "it answers 404 to a stranger"),
        *[("200 text/html", "noindex")] * 3,
        ("200 application/json", "it is not HTML"),
        ("200 text/html", "it redirects by a meta tag"),
    ]
    assert rows[-1]["left_out"].startswith("it failed")


def test_without_any_html_the_other_pages_are_listed(routed_site):
    assert listed(routed_site(discovering(), Page("/a", content_type="application/json")).app) == ["/a"]


def test_asking_meets_no_refusal_makes_no_visit_and_spares_what_is_no_page(routed_site):
    asked, visits = [], []
    secrets = "/hook/7312345678:AAHmadeUpBotToken9fK2xQ7vLm0pZr4sTw", "/0b9c2d1e-4f5a-4b6c-8d7e-9f0a1b2c3d4e"
    paths = "/", "/cart/", "/hidden", "/admin/", "/logout", *secrets
    policy = Policy(
        origin=ORIGIN,
        rules=[Group("*", disallow="/cart/"), Group("robots-middleware", disallow="/")],
        tags={"/hidden": "noindex"},
        sitemap=Sitemap(discover=True),
        enforce=True,
        on_visit=visits.append,
    )
    client = routed_site(policy, *(Page(path, run=lambda path=path: asked.append(path) or "page") for path in paths))
    assert (listed(client.app), asked, visits) == (["/"], ["/"], [])


@pytest.mark.parametrize(
    ("is_secret", "segments"),
    [
        (
            True,
            "9fK2xQ7vLm0p deadbeefdeadbeef a3f9c2d81b7e k7x2m9q4w8r1t5z3 xKqLmWpZrTsVbN hook-8f3a9c2d41b7 123456789012",
        ),
        (False, "top-10-tips-for-2027 barrierefreiheitserklaerung oauth2 html5-and-css3 AboutUs 2026-12-29 i18n-v2"),
        (False, "annualreport2026 iPhone15Pro FrequentlyAskedQuestions b2bmarketingguide 3d-printing-101 sha256"),
        (False, "covid19vaccination"),
    ],
)
def test_what_looks_like_a_secret(is_secret, segments):
    assert [segment for segment in segments.split() if looks_like_a_secret(segment) != is_secret] == []


def test_a_page_that_fails_keeps_its_last_verdict(routed_site, tmp_path):
    failing = []
    pages = [
        Page(path, run=lambda body=body: 1 / 0 if failing else body) for path, body in (("/", "page"), ("/no", None))
    ]
    pages.append(Page("/api", content_type="application/json"))

    def worker():
        policy = Policy(origin=ORIGIN, sitemap=Sitemap(discover=True), store=tmp_path)
        policy.refresh()
        return routed_site(policy, *pages).app

    assert listed(worker()) == ["/"]
    failing.append(True)
    assert listed(worker()) == ["/"]


def test_a_page_that_hangs_holds_up_neither_the_build_nor_another_thread(routed_site, monkeypatch):
    monkeypatch.setattr(asking, "TIMEOUT", 1)
    release, runs, policy = threading.Event(), [], discovering()
    client = routed_site(policy, Page("/slow", run=lambda: runs.append(1) or (release.wait(30) and "page")), Page("/"))
    try:
        assert listed(client.app) == ["/"]
        policy.refresh()
        assert (listed(client.app), len(runs)) == (["/"], 1)
    finally:
        release.set()


def test_login_checks_of_the_apps_own_wherever_they_stand(configure):
    api, site = FastAPI(), Flask(__name__)
    api.add_middleware(RobotsMiddleware, policy=discovering())
    Robots(site, discovering())
    for page in ("/open", "/staff"):
        api.get(page)(lambda: "page")
        site.add_url_rule(page, page, lambda: "page")

    @api.middleware("http")
    async def outside_ours(request, call_next):
        is_let_in = request.url.path != "/staff" or request.cookies or request.client.host == "127.0.0.1"
        return await call_next(request) if is_let_in else RedirectResponse("/open")

    inner = site.wsgi_app
    site.wsgi_app = lambda environ, start: (
        inner if environ["PATH_INFO"] != "/staff" or "HTTP_COOKIE" in environ else Forbidden()
    )(environ, start)
    project = BUILDERS["django-wsgi"](discovering(), [], configure)
    views = {
        "open": lambda _: HttpResponse(),
        "staff": lambda request: HttpResponse(status=200 if request.COOKIES else 403),
    }
    configure(ROOT_URLCONF=urlconf(*map(path, views, views.values()), path("hook", csrf_exempt(views["open"]))))
    for app in (api, site, project):
        assert Client(app).get("/sitemap.xml", cookie="session=owner").locs == [f"{ORIGIN}/open"]


def test_a_site_with_no_origin_that_redirects_to_https(configure):
    configure(
        MIDDLEWARE=["robots_middleware.django.RobotsMiddleware", "django.middleware.security.SecurityMiddleware"],
        SECURE_SSL_REDIRECT=True,
    )
    client = Client(BUILDERS["django-wsgi"](Policy(sitemap=Sitemap(discover=True)), [Page("/")], configure))
    assert [client.get("/sitemap.xml", scheme=scheme).locs for scheme in ("http", "https")] == [
        ["http://site.test/"],
        [f"{ORIGIN}/"],
    ]


def test_pages_that_a_rate_limit_cut_off_are_asked_first_next_time():
    policy, asked = discovering(), []
    app = BUILDERS["flask"](policy, [Page(f"/{number}") for number in range(4)], None)
    app.before_request(lambda: ("Slow down", 429) if asked.append(1) or len(asked) > 3 else None)
    assert len(listed(app)) == 2  # The first request was for the app's own robots.txt.
    asked.clear()
    policy.refresh()
    assert len(listed(app)) == 4


def test_no_more_of_a_body_is_read_than_the_head(configure):
    made = []

    def endless():
        yield "<head></head>"
        while True:
            made.append(1)
            yield "x" * 1000

    api, site = FastAPI(), Flask(__name__)
    api.get("/")(lambda: StreamingResponse(endless(), media_type="text/html"))
    site.get("/")(lambda: endless())
    Robots(site, discovering())
    project = BUILDERS["django-wsgi"](discovering(), [], configure)
    configure(ROOT_URLCONF=urlconf(path("", lambda _: StreamingHttpResponse(endless()))))
    assert ([listed(app) for app in (RobotsMiddleware(api, discovering()), site, project)], made) == ([["/"]] * 3, [])


def test_pages_get_the_state_that_the_lifespan_left():
    @asynccontextmanager
    async def lifespan(app):
        yield {"greeting": "hello"}

    app = FastAPI(lifespan=lifespan)
    app.add_middleware(RobotsMiddleware, policy=discovering())

    @app.get("/")
    def home(request: Request):
        return request.state.greeting

    with TestClient(app) as client:
        assert f"{ORIGIN}/<" in client.get("/sitemap.xml").text


def test_sqladmin():
    sqladmin = pytest.importorskip("sqladmin")
    from sqlalchemy import create_engine

    class Report(sqladmin.BaseView):
        @sqladmin.expose("/report")
        async def report(self, request): ...

    app = FastAPI()
    app.get("/")(lambda: "page")
    sqladmin.Admin(app, create_engine("sqlite://"), base_url="/backstage").add_view(Report)
    assert listed(RobotsMiddleware(app, discovering())) == ["/"]


def test_flask_admin():
    flask_admin = pytest.importorskip("flask_admin")

    class Report(flask_admin.BaseView):
        @flask_admin.expose("/")
        def report(self): ...

    app = Flask(__name__)
    app.get("/")(lambda: "page")
    flask_admin.Admin(app, url="/backstage").add_view(Report(endpoint="report"))
    Robots(app, discovering())
    assert listed(app) == ["/"]
