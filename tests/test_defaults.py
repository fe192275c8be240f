"""With default settings, nothing private is published and nothing closed is opened."""

import time
from datetime import date
from pathlib import Path

import pytest
from django.core.handlers.asgi import ASGIHandler
from django.core.handlers.wsgi import WSGIHandler
from django.http import HttpResponse
from fastapi import FastAPI
from fastapi.responses import HTMLResponse
from fastapi.testclient import TestClient
from hypothesis import given
from hypothesis import strategies as st
from werkzeug.middleware.proxy_fix import ProxyFix
from whitenoise import WhiteNoise

from robots_middleware import Group, Policy, PolicyError, RobotsTxt, Sitemap, Url, bots, in_sitemap, noindex, robots_tag
from robots_middleware._plumbing import clock
from robots_middleware.starlette import RobotsMiddleware

from .support.clients import GPTBOT, ORIGIN, Client
from .support.stacks import WRAPPED, Page, flask_app

HIDDEN = ["noindex, nofollow"]


def allowed(rules, bot, *paths):
    policy = Policy(rules=rules)
    return [policy.explain(path, bot).allowed for path in paths]


# Groups


@pytest.mark.parametrize(
    ("star", "named", "expected"),
    [
        ({"disallow": "/private/"}, [Group("bingbot", crawl_delay=5)], [True, False]),
        ({"disallow": "/private/"}, [Group(bots.SEARCH, disallow="/members/")], [True, False]),
        ({"disallow": "/private/"}, [Group(["*", "bingbot"], disallow="/members/")], [True, False]),
        ({"disallow": "/private/"}, [Group("bingbot", allow="/private/plan")], [True, True]),
        ({"disallow": "/private/"}, [Group("bingbot", allow="/")], [True, True]),
        ({"disallow": "/private/"}, [Group("bingbot", inherit=False)], [True, True]),
        ({"disallow": "/private/"}, [RobotsTxt.parse("User-agent: bingbot\nDisallow: /x")], [True, True]),
        ({"disallow": "/private/"}, [Group("bingbot", disallow="")], [True, True]),
        ({"disallow": "/"}, [Group("bingbot", crawl_delay=5, inherit=False)], [True, True]),
        ({"disallow": "/"}, [Group("bingbot", allow="/open", inherit=True)], [True, False]),
        ({"disallow": "/"}, [Group("bingbot", allow="/")], [True, True]),
        ({"disallow": ["/$", "/private/"]}, [Group("bingbot", crawl_delay=5)], [True, False]),
        ({"allow": "/"}, [Group("msnbot", disallow="/private/"), Group("bingbot", crawl_delay=5)], [True, False]),
        ({"allow": "/open"}, [Group("bingbot", disallow="/")], [False, False]),
        ({"allow": "/open"}, [Group(bots.SEARCH, disallow="/"), Group("bingbot", crawl_delay=5)], [False, False]),
    ],
)
def test_a_named_group_keeps_what_star_closes(star, named, expected):
    assert allowed([Group("*", **star), *named], "bingbot", "/open", "/private/plan") == expected


@pytest.mark.parametrize("star", [Group("*", disallow="/", allow="/$"), RobotsTxt.parse("User-agent: *\nDisallow: /*")])
@pytest.mark.parametrize("lines", [{"disallow": "/members/"}, {"crawl_delay": 5}, {"allow": "/blog/"}])
def test_on_a_closed_site_a_named_group_must_say_what_it_means(star, lines):
    with pytest.raises(PolicyError, match=r"bingbot.*inherit=False.*inherit=True"):
        Policy(rules=[Group("bingbot", **lines), star])


@pytest.mark.parametrize("rules", [(), Group("GPTBot", allow="/blog/"), Group(bots.AI, allow="/")])
def test_staging_is_closed_to_crawlers_that_do_not_read_noindex(site, rules):
    client = site(Policy(indexable=False, rules=rules, enforce=True))
    agents = GPTBOT, "archive.org_bot", "Googlebot", "Twitterbot"
    assert [client.get("/blog/a", agent).status for agent in agents] == [403, 403, 200, 200]


def test_an_inherited_line_refuses_only_those_whom_star_binds(site):
    named = ["Stripe", "okhttp", "AdsBot-Google", "Twitterbot", "bingbot"]
    client = site(Policy(rules=[Group("*", disallow="/hooks/"), Group(named, disallow="/search")], enforce=True))
    agents = "Stripe/1.0 (+https://stripe.com/docs/webhooks)", "okhttp/4.12.0", *named[2:]
    assert [client.get("/hooks/a", agent, method="POST").status for agent in agents] == [200] * 4 + [403]
    assert [client.get("/search", agent).status for agent in agents] == [403] * 5


PATTERNS = st.lists(
    st.sampled_from(["/a", "/a/", "/a/b/", "/a/b/c$", "/b/", "/*.css$", "/*/b/", "/b/*.pdf$"]), max_size=3
)
PATHS = [folder + name for folder in ("/", "/a/", "/a/b/", "/b/", "/c/b/") for name in ("", "c", "x.css", "x.pdf")]


@given(PATTERNS, PATTERNS, PATTERNS)
def test_inheriting_opens_nothing_that_either_group_closes(star_closes, star_opens, own_closes):
    star, own = Group("*", disallow=star_closes, allow=star_opens), Group("bingbot", disallow=own_closes)
    alone = zip(allowed([star], "bingbot", *PATHS), allowed([own], "bingbot", *PATHS), strict=True)
    assert allowed([star, own], "bingbot", *PATHS) == [by_star and by_own for by_star, by_own in alone]


OWN_FILE = "User-agent: *\nDisallow: /customers/\n"


@pytest.mark.parametrize("rules", [Path("public/robots.txt"), RobotsTxt.parse(OWN_FILE), ()])
def test_build_does_not_overwrite_the_owners_file(rules, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (source := Path("public/robots.txt")).parent.mkdir()
    source.write_text(OWN_FILE)
    status, _, notes = run("build", "--out", "public", app=Policy(origin=ORIGIN, rules=rules, sitemap=Sitemap("/")))
    assert (status, "public/robots.txt" in notes, source.read_text()) == (2, True, OWN_FILE)


# Responses that are made outside our middleware


def test_staging_reaches_starlettes_error_page_and_later_middleware():
    app = FastAPI()
    app.add_middleware(RobotsMiddleware, policy={"live.test": Policy(), "*": Policy(indexable=False)})
    app.get("/boom")(lambda: 1 / 0)
    app.get("/page")(lambda: "page")

    @app.middleware("http")
    async def gate(request, call_next):
        return HTMLResponse("Sign in") if request.url.path == "/" else await call_next(request)

    client = TestClient(app, raise_server_exceptions=False)
    for host, expected in (("staging.test", HIDDEN), ("live.test", [])):
        replies = [client.get(f"http://{host}{path}") for path in ("/", "/boom", "/page")]
        assert [reply.headers.get_list("x-robots-tag") for reply in replies] == [expected] * 3


def test_staging_and_patterns_reach_whitenoise_around_flask(tmp_path):
    (tmp_path / "prices.pdf").touch()
    (tmp_path / "logo.png").touch()
    app = flask_app(
        {"live.test": Policy(tags={"application/pdf": "noindex"}), "*": Policy(indexable=False)}, [Page("/")], None
    )
    app.wsgi_app = WhiteNoise(ProxyFix(app.wsgi_app, x_host=1), root=tmp_path)
    paths, client = ("/prices.pdf", "/logo.png", "/"), Client(app)
    assert [client.get(path).tags for path in paths] == [HIDDEN] * 3
    assert [client.get(path, x_forwarded_host="live.test").tags for path in paths] == [["noindex"], [], []]


def test_staging_reaches_whitenoise_inside_proxy_fix(tmp_path):
    (tmp_path / "a.pdf").touch()
    app = flask_app(Policy(indexable=False), [], None)
    app.wsgi_app = ProxyFix(WhiteNoise(app.wsgi_app, root=tmp_path))
    assert Client(app).get("/a.pdf")[0] == 200
    assert Client(app).get("/a.pdf").tags == HIDDEN


def password_gate(get_response):
    return lambda request: HttpResponse("Sign in") if request.path == "/" else get_response(request)


@pytest.mark.parametrize("handler", [WSGIHandler, ASGIHandler])
def test_staging_reaches_middleware_above_ours_in_django(handler, configure):
    middleware = [f"{__name__}.password_gate", "robots_middleware.django.RobotsMiddleware"]
    configure(ROBOTS_POLICY=Policy(indexable=False, tags={"/": "bingbot: nocache"}), MIDDLEWARE=middleware)
    client = Client(handler())
    assert [client.get(path).tags for path in ("/", "/missing")] == [[*HIDDEN, "bingbot: nocache"]] * 2


@pytest.mark.parametrize("name", WRAPPED)
def test_a_plain_adapter_uses_what_we_know_of_the_framework(name, configure):
    policy = Policy(origin=ORIGIN, sitemap=Sitemap(["/draft"]))
    client = Client(WRAPPED[name](policy, [Page("/", (in_sitemap,)), Page("/draft", (noindex,))], configure))
    assert client.get("/sitemap.xml").locs == [f"{ORIGIN}/"]
    assert [client.get(path, method="PUT").tags for path in ("/", "/draft")] == [[], ["noindex"]]


def test_a_plain_adapter_inside_a_flask_app():
    from robots_middleware.wsgi import RobotsMiddleware

    app = flask_app(None, [Page("/", (in_sitemap,))], None)
    app.wsgi_app = RobotsMiddleware(app.wsgi_app, Policy(origin=ORIGIN))
    assert Client(app).get("/sitemap.xml").locs == [f"{ORIGIN}/"]


# The sitemap


def test_the_sitemap_leaves_out_whatever_our_tags_hide(routed_site):
    tags = {"application/pdf": "noindex", "image/*": "noindex", "/sale/": "unavailable_after: 2020-01-31"}
    urls = [Url("/", images=["/a.png"]), "/a.pdf", "/B.PDF?v=2", "/a.html", "/sale/a", "/ended", "/running"]
    ended, running = (robots_tag(unavailable_after=date(year, 1, 31)) for year in (2020, 2999))
    policy = Policy(origin=ORIGIN, tags=tags, sitemap=Sitemap(urls))
    reply = routed_site(policy, Page("/ended", (ended,)), Page("/running", (running,))).get("/sitemap.xml")
    assert (reply.locs, "png" in reply.text) == ([ORIGIN + path for path in ("/", "/a.html", "/running")], False)


def test_a_date_that_passes_takes_the_page_out_at_once(site, monkeypatch):
    tags = {"/sale": "unavailable_after: 2999-01-31"}
    client = site(Policy(origin=ORIGIN, tags=tags, sitemap=Sitemap(["/", "/sale"]), ttl=1e12))
    assert len(client.get("/sitemap.xml").locs) == 2
    monkeypatch.setattr(clock, "now", lambda: time.time() + 4e10)
    assert client.get("/sitemap.xml").locs == [f"{ORIGIN}/"]


def test_a_store_needs_an_origin(tmp_path):
    with pytest.raises(PolicyError, match="origin: "):
        Policy(store=tmp_path)


@pytest.mark.parametrize(
    ("sent", "is_published"),
    [
        ({"host": "10.0.3.7:8000"}, False),
        ({"host": "127.0.0.1:8000", "x_forwarded_for": "203.0.113.9"}, False),
        ({"host": "web:8000", "x_real_ip": "203.0.113.9"}, False),
        ({"host": "shop.default.svc.cluster.local", "via": "1.1 proxy"}, False),
        ({"host": "example.com", "x_forwarded_for": "203.0.113.9"}, True),
        ({"host": "localhost:8000"}, True),
        ({"host": "testserver"}, True),
    ],
)
def test_a_proxys_name_for_the_server_is_never_published(site, sent, is_published):
    client = site(Policy(sitemap=Sitemap("/about", external="/other.xml")))
    robots_txt, sitemap = (client.get(path, **sent) for path in ("/robots.txt", "/sitemap.xml"))
    assert (robots_txt.status, sitemap.status) == (200, 200 if is_published else 503)
    assert [sent["host"] in reply.text for reply in (robots_txt, sitemap)] == [is_published] * 2


def test_a_crawler_that_comes_long_after_ttl_gets_todays_files(site, monkeypatch):
    paths, late = ["/old"], []

    def slowly(make):
        return lambda: time.sleep(0.15 * len(late)) or make()

    sitemap, rules = Sitemap(slowly(lambda: list(paths))), slowly(lambda: Group("GPTBot", disallow=list(paths)))
    for settings, file in (({"sitemap": sitemap}, "/sitemap.xml"), ({"rules": rules}, "/robots.txt")):
        paths[:], late[:] = ["/old"], []
        client = site(Policy(origin=ORIGIN, **settings))
        monkeypatch.setattr(clock, "now", lambda: time.time() + 7200 * len(late))
        assert "/old" in client.get(file).text
        paths[:], late[:] = ["/new"], [True]
        assert "/new" in client.get(file).text


def test_a_bot_waits_a_moment_for_a_workers_first_rules(site):
    client = site(Policy(rules=lambda: time.sleep(0.2) or Group("GPTBot", disallow="/"), enforce=True))
    assert client.get("/", GPTBOT).status == 403
