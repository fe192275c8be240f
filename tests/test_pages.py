"""The `pages` command, and the list that it writes as a sitemap's source."""

import logging
import sys

import flask
import pytest

from robots_middleware import Group, Policy, Sitemap, noindex
from robots_middleware.flask import Robots

from .support.clients import ORIGIN, Client
from .support.servers import stand_in
from .support.stacks import Page, flask_app


def links(*targets):
    return "".join(f'<a href="{target}">{target}</a>' for target in targets)


def page(path, html=None, **options):
    return Page(path, run=lambda: f"Page {path}" if html is None else html, **options)


LINKED = "/posts/2", "/posts/caf%C3%A9", "/me", "/private/a", "/file.pdf", "/copy", "/meta", "/gone", "https://a.test/"
SITE = [
    page("/", links(*LINKED) + '<a rel=nofollow href="/cron">Run</a>'),
    page("/posts/{slug}", links("/posts/1")),
    page("/me", decorators=(noindex,)),
    page("/private/a"),
    page("/file.pdf", content_type="application/pdf"),
    page("/copy", '<link rel=canonical href="/">'),
    page("/meta", "<meta name=robots content=noindex>"),
    Page("/gone", run=lambda: None),
    Page("/cron", run=lambda: pytest.fail("It was requested.")),
]
PAGES = "/\n/posts/1\n/posts/2\n/posts/caf%C3%A9\n"


def test_it_prints_what_a_search_engine_would_index(site, run):
    policy = Policy(origin=ORIGIN, rules=Group("*", disallow="/private/"), sitemap=Sitemap("/only-listed"))
    status, printed, notes = run("pages", app=site(policy, *SITE).app)
    assert (status, printed) == (0, PAGES)
    assert [
        why for why in ("noindex", "disallows", "not HTML", "canonical", "404", "nofollow") if why not in notes
    ] == []


def test_on_an_app_without_our_middleware_and_on_a_running_site(run):
    robots = page("/robots.txt", "User-agent: *\nDisallow: /private/\nDisallow: /me")
    app = flask_app(None, [*SITE, robots], None)
    with stand_in(
        lambda path, body: ((reply := Client(app).get(path)).status, dict(reply.headers), reply.body)
    ) as live:
        assert [run("pages", app=app)[:2], run("pages", live.url)[:2]] == [(0, PAGES)] * 2


def test_traps_are_left_out_and_a_long_archive_is_not(run):
    app = flask.Flask(__name__)
    app.get("/", endpoint="home")(lambda: links("/days/2026-01/1", "/older/1", "/loop/", "/shop", "/empty/1"))
    app.get("/days/2026-01/<int:n>", endpoint="days")(lambda n: links(n + 1))
    app.get("/empty/<int:n>", endpoint="empty")(lambda n: links(n + 1))
    app.get("/older/<int:n>", endpoint="older")(lambda n: links(min(n + 1, 200)))
    app.get("/loop/<path:rest>", endpoint="loop")(lambda rest: links("loop/"))
    app.get("/loop/", endpoint="start")(lambda: links("loop/"))
    app.get("/shop")(lambda: links(*(f"?{flask.request.query_string.decode()}&{name}=1" for name in "abc")))
    status, printed, notes = run("pages", app=app)
    assert (status, "go on for ever" in notes) == (0, True)
    assert printed.split() == sorted(["/", "/loop/", "/shop", *(f"/older/{n}" for n in range(1, 201))])


@pytest.mark.parametrize(
    ("pages", "options", "cause"),
    [
        (SITE, ["--limit", "2"], "the limit is 2"),
        ([page("/", links("/a")), Page("/a", run=lambda: 1 / 0)], [], "/a failed"),
        ([], [], "it answers 404"),
    ],
)
def test_a_crawl_that_is_cut_short_fails(run, pages, options, cause):
    status, _, notes = run("pages", *options, app=flask_app(Policy(), pages, None))
    assert (status, cause in notes) == (1, True)


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_list_as_people_save_it(site, tmp_path, line_end):
    lines = ["\ufeff/", "", "# Posts", f"  {ORIGIN}/a \t", "/café", "/a"]
    (file := tmp_path / "pages.txt").write_bytes(line_end.join(lines).encode())
    client = site(policy := Policy(origin=ORIGIN, sitemap=Sitemap(file)))
    assert client.get("/sitemap.xml").locs == [f"{ORIGIN}{path}" for path in ("/", "/a", "/caf%C3%A9")]
    file.write_text("/new")
    policy.refresh()
    assert client.get("/sitemap.xml").locs == [f"{ORIGIN}/new"]


@pytest.mark.parametrize(("content", "cause"), [(None, "robots-middleware pages"), ("/".encode("utf-16"), "not UTF-8")])
def test_a_list_that_cannot_be_read_names_the_cause_and_takes_no_page_down(run, tmp_path, content, cause):
    if content:
        (tmp_path / "pages.txt").write_bytes(content)
    app = flask_app(Policy(origin=ORIGIN, sitemap=Sitemap(tmp_path / "pages.txt")), [Page("/")], None)
    assert (run("pages", app=app)[:2], Client(app).get("/sitemap.xml").status) == ((0, "/\n"), 503)
    assert cause in run("check", app=app)[1]


def test_check_finds_a_stale_list_and_one_page_at_two_urls(run, tmp_path):
    (file := tmp_path / "pages.txt").write_text("/\n/index.html\n/gone\n")
    home = links("/index.html", "/new")
    pages = page("/", home), page("/index.html", home), page("/new")
    findings = run(
        "check", "--crawl", "--json", app=flask_app(Policy(origin=ORIGIN, sitemap=Sitemap(file)), pages, None)
    )[1]
    assert sorted((each["id"], "pages.txt may be stale" in each["message"]) for each in findings) == [
        ("url-duplicate", False),
        ("url-error", True),
        ("url-unlisted", True),
    ]


@pytest.mark.parametrize("command", [["pages"], ["check", "--crawl"]])
def test_what_the_app_prints_or_logs_is_not_in_the_output(run, command):
    app, logger = flask.Flask(__name__), logging.getLogger("a_site")
    Robots(app, Policy(origin=ORIGIN, sitemap=Sitemap(["/"])))
    app.get("/")(lambda: print("printed") or logger.warning("logged") or "<title>Home</title>")
    logger.addHandler(handler := logging.StreamHandler(sys.stdout))
    try:
        _, _, notes = run(*command, "--json", app=app)
    finally:
        logger.removeHandler(handler)
    assert ("printed" in notes, "logged" in notes) == (True, True)
