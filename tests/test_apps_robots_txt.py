"""A policy with no rules for `*` adds to the robots.txt that the app gives a client."""

import gzip

import fastapi
import flask
import pytest
from django.http import FileResponse, HttpResponseRedirect, StreamingHttpResponse
from django.urls import path
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.staticfiles import StaticFiles

from robots_middleware import Group, Policy, RobotsTxt, Sitemap, bots, wsgi
from robots_middleware.flask import Robots
from robots_middleware.starlette import RobotsMiddleware

from .support.clients import GPTBOT, ORIGIN, Client
from .support.servers import stand_in
from .support.stacks import BUILDERS, Page, flask_app, urlconf

OWN_FILE = "User-agent: *\nDisallow: /customers/\n"
NO_AI = Group(bots.AI_TRAINING, disallow="/")


def own_file(text=OWN_FILE, content_type="text/plain"):
    return Page("/robots.txt", run=lambda: text, content_type=content_type, headers=[("X-From", "app")])


def verdicts(reply):
    """For Googlebot at the app's closed path and elsewhere, and for GPTBot."""
    robots = RobotsTxt.parse(reply.body)
    return [robots.allows(*each) for each in (("Googlebot", "/customers/1"), ("Googlebot", "/"), ("GPTBot", "/"))]


def test_with_nothing_to_add_it_goes_out_as_it_is(site):
    reply = site(Policy(tags={"/account/": "noindex"}), own_file()).get("/robots.txt")
    assert (reply.text, reply.header("x-from")) == (OWN_FILE, "app")


@pytest.mark.parametrize("content_type", ["text/plain", "text/html"])
@pytest.mark.parametrize("rules", [NO_AI, lambda: [NO_AI], [NO_AI, Group("*", crawl_delay=2)]])
def test_groups_costly_lines_and_the_sitemap_are_added(site, rules, content_type):
    policy = Policy(origin=ORIGIN, rules=rules, costly="/search", sitemap=Sitemap(["/", "/customers/1"]), enforce=True)
    client = site(policy, own_file(f"\ufeff{OWN_FILE}".replace("\n", "\r\n"), content_type))
    reply = client.get("/robots.txt")
    assert verdicts(reply) == [False, True, False]
    assert ("Disallow: /search?\n" in reply.text, reply.text.endswith(f"{ORIGIN}/sitemap.xml\n")) == (True, True)
    for known in (reply.header("etag"), "*"):
        assert client.get("/robots.txt", if_none_match=known)[::2] == (304, b"")
    assert client.get("/robots.txt", method="HEAD")[::2] == (200, b"")
    # Neither refusals nor the sitemap go by the app's file.
    assert [client.get("/customers/1", agent).status for agent in ("Googlebot", GPTBOT)] == [200, 403]
    assert len(client.get("/sitemap.xml").locs) == 2


def test_rules_for_everyone_are_the_whole_file(site):
    assert "customers" not in site(Policy(rules=Group("*", disallow="/a")), own_file()).get("/robots.txt").text


def test_a_group_keeps_what_the_file_closes_and_closes_nothing_that_it_opens(site):
    file = "User-agent: *\nDisallow: /\n\nUser-agent: Googlebot\nDisallow:\n"
    text = site(Policy(rules=Group(["Googlebot", "bingbot"], disallow="/a")), own_file(file)).get("/robots.txt").text
    assert [RobotsTxt.parse(text).allows(bot, "/b") for bot in ("Googlebot", "bingbot")] == [True, False]


@pytest.mark.parametrize("text", [None, "<!doctype html><p>Disallow: /a", "", '{"detail": "ok"}'])
def test_without_a_file_ours_goes_out_alone(site, text):
    reply = site(Policy(rules=NO_AI), own_file(text)).get("/robots.txt")
    assert (reply.status, verdicts(reply), reply.header("x-from")) == (200, [True, True, False], None)


@pytest.mark.parametrize(
    ("status", "location", "expected"),
    [
        *((status, "", status) for status in (429, 500, 503)),
        (302, "/login?next=/robots.txt", 200),
        (301, "/robots.txt/", 200),
        (301, "/static/robots.txt", 301),
        (308, "https://site.test/robots.txt", 308),
    ],
)
def test_errors_and_redirects(status, location, expected, configure):
    api, site = fastapi.FastAPI(), flask_app(Policy(rules=NO_AI), [], None)
    api.add_middleware(RobotsMiddleware, policy=Policy(rules=NO_AI))
    api.get("/robots.txt")(lambda: fastapi.Response("Later", status, {"Location": location}))
    site.get("/robots.txt")(lambda: ("Later", status, {"Location": location}))
    apps = [api, site, *(BUILDERS[name](Policy(rules=NO_AI), [], configure) for name in ("django-wsgi", "django-asgi"))]
    configure(ROOT_URLCONF=urlconf(path("robots.txt", lambda _: HttpResponseRedirect(location, status=status))))
    assert [Client(app).get("/robots.txt").status for app in apps] == [expected] * 4


def test_the_app_is_asked_with_the_clients_own_headers():
    app = flask_app(Policy(rules=NO_AI), [own_file()], None)
    app.before_request(lambda: None if flask.request.headers.get("X-Origin") else flask.abort(403))
    assert verdicts(Client(app).get("/robots.txt", x_origin="cdn")) == [False, True, False]
    assert Client(app).get("/robots.txt").header("cache-control") == "public, max-age=0"


@pytest.mark.filterwarnings("ignore:StreamingHttpResponse must consume")
def test_static_compressed_and_streamed_files(tmp_path, configure):
    (file := tmp_path / "robots.txt").write_text(OWN_FILE)

    async def pieces():
        for line in OWN_FILE.splitlines(keepends=True):
            yield line

    api, site = fastapi.FastAPI(), flask.Flask(__name__, static_folder=tmp_path, static_url_path="")
    api.mount("/", StaticFiles(directory=tmp_path))
    api.add_middleware(GZipMiddleware, minimum_size=1)
    api.add_middleware(RobotsMiddleware, policy=Policy(rules=NO_AI))
    Robots(site, Policy(rules=NO_AI))
    apps = [api, site, *(BUILDERS[name](Policy(rules=NO_AI), [], configure) for name in ("django-wsgi", "django-asgi"))]
    sent = {"accept_encoding": "gzip", "range": "bytes=0-3", "if_modified_since": "Fri, 01 Jan 2100 00:00:00 GMT"}
    for view in (lambda _: FileResponse(file.open("rb")), lambda _: StreamingHttpResponse(pieces())):
        configure(ROOT_URLCONF=urlconf(path("robots.txt", view)))
        assert [verdicts(Client(app).get("/robots.txt", **sent)) for app in apps] == [[False, True, False]] * 4


@pytest.mark.parametrize(
    ("headers", "body"),
    [([("Content-Encoding", "gzip")], gzip.compress(OWN_FILE.encode())), ([], OWN_FILE.encode() * 20_000)],
    ids=["compressed unasked", "too large"],
)
def test_a_file_that_cannot_be_added_to_goes_out_whole(headers, body):
    def app(environ, start_response):
        start_response("200 OK", headers)
        return (body[start : start + 1000] for start in range(0, len(body), 1000))

    assert Client(wsgi.RobotsMiddleware(app, Policy(rules=NO_AI))).get("/robots.txt").body == body


def test_the_tools_say_that_they_have_not_read_it_and_check_fetch_does(routed_site, run, tmp_path):
    policy = Policy(origin=ORIGIN, sitemap=Sitemap(["/", "/customers/1"]), enforce=True)
    app = routed_site(policy, own_file(), Page("/"), Page("/customers/1")).app
    assert "own robots.txt was not read" in run("test", "/customers/1", app=app)[2]
    assert [finding["id"] for finding in run("check", "--json", app=app)[1]] == ["nothing-enforced"]
    assert "url-disallowed" in [finding["id"] for finding in run("check", "--fetch", "--json", app=app)[1]]
    assert (run("build", "--out", tmp_path, app=app)[0], list(tmp_path.iterdir())) == (2, [])


@pytest.mark.parametrize(("live_rules", "status"), [(NO_AI, 0), ((), 1)])
def test_diff_holds_the_live_file_only_to_what_the_lock_adds(run, tmp_path, live_rules, status):
    locked, live = (flask_app(Policy(rules=rules), [own_file(), Page("/")], None) for rules in (NO_AI, live_rules))
    run("lock", "--out", tmp_path / "robots.lock", app=locked)
    with stand_in(lambda target, body: (200, {}, Client(live).get(target).body)) as site:
        assert run("diff", tmp_path / "robots.lock", site.url)[0] == status
