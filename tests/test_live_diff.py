"""diff between a lock and the running site."""

import flask
import pytest

from robots_middleware import Group, Policy, Sitemap, noindex
from robots_middleware._tools.audit.fetching import NO_SUCH_PAGE
from robots_middleware.flask import Robots

from .support.clients import ORIGIN
from .support.servers import stand_in


def app_with(*, marked=("/account", "/account/delete"), sources=("pages", "posts")):
    app = flask.Flask(__name__)
    sitemap = Sitemap({name: [f"/{name}"] for name in sources})
    rules = Group("GPTBot", disallow="/")
    Robots(app, Policy(origin=ORIGIN, rules=rules, tags={"/drafts/": "noindex"}, sitemap=sitemap, enforce=True))
    app.get("/")(lambda: "Home")
    for path in marked:
        app.get(path, endpoint=path)(noindex(lambda: "Mine"))
    return app


@pytest.mark.parametrize(
    ("lost", "expected"),
    [
        (None, []),
        ("tags", [("tags", "/account"), ("tags", f"/drafts{NO_SUCH_PAGE * 2}")]),
        ("refusals", [("refusal", "/")]),
        ("the home page", [("tags", "/")]),
    ],
)
def test_what_a_proxy_takes_away(run, tmp_path, lost, expected):
    app, lock = app_with(), tmp_path / "robots.lock"

    def proxy(path, body):
        agent = "proxy" if lost == "refusals" else site.seen[-1][1]["User-Agent"]
        answer = app.test_client().get(path, headers={"User-Agent": agent})
        headers = {name: value for name, value in answer.headers if (lost, name) != ("tags", "X-Robots-Tag")}
        return (
            answer.status_code,
            headers | ({"X-Robots-Tag": "noindex"} if lost == "the home page" else {}),
            answer.data,
        )

    run("lock", "--out", lock, app=app)
    with stand_in(proxy) as site:
        status, changes, notes = run("diff", lock, site.url, "--url", "/account", "--json")
    assert (status, sorted((change["kind"], change["example"]) for change in changes)) == (bool(lost), expected)
    assert {path for path, *_ in site.seen if NO_SUCH_PAGE not in path} <= {"/", "/account", "/robots.txt"}
    assert "The tags of /account/delete were not checked" in notes


@pytest.mark.parametrize("is_tagged", [True, False])
def test_staging_under_a_prefix_whose_home_page_leads_on(run, tmp_path, is_tagged):
    def answer(path, body):
        if path == "/robots.txt":
            return 200, {}, app.test_client().get(path).data
        tag = {"X-Robots-Tag": "noindex"} if is_tagged == path.startswith("/shop/") else {}
        return (302, {"Location": "en/"}, b"") if path == "/shop/" else (200 if "en/" in path else 404, tag, b"")

    Robots(app := flask.Flask(__name__), Policy(indexable=False))
    run("lock", "--out", tmp_path / "robots.lock", "--mount", "/shop", app=app)
    with stand_in(answer) as site:
        commands = (
            ["diff", tmp_path / "robots.lock", f"{site.url}/shop/"],
            ["check", f"{site.url}/shop/", "--expect", "hidden"],
        )
        assert [run(*command)[0] for command in commands] == [int(not is_tagged)] * 2


def test_a_policy_whose_app_has_lost_its_wiring(run, tmp_path, monkeypatch):
    source = "import flask, robots_middleware\napp, policy = flask.Flask('a'), robots_middleware.Policy()"
    (tmp_path / "unwired_site.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    assert "not-wired" in run("check", "unwired_site:policy")[1]
    assert run("diff", "unwired_site:policy", "unwired_site:policy")[0] == 1


def test_a_lost_source_and_a_mark_that_many_routes_lose(run, tmp_path):
    paths, lock = [f"/staff/{name}" for name in "abcdef"], tmp_path / "robots.lock"
    run("lock", "--out", lock, app=app_with(marked=paths))
    source, tags = run("diff", lock, "--json", app=app_with(marked=(), sources=["pages"]))[1]
    assert (source["kind"], source["before"]) == ("setting", "posts")
    assert tags["summary"].startswith(f"Each of 6 routes loses noindex: {', '.join(paths)}")
