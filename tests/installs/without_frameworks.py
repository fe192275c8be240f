"""Run by `tox -e no-framework`, against the installed wheel with only its own requirements."""

import subprocess
import sys
from importlib.metadata import distributions
from importlib.util import find_spec

import pytest

from robots_middleware import Enforce, Group, Policy, PolicyError, Sitemap, asgi, bots, cli, noindex, testing, wsgi

from ..support.clients import GOOGLEBOT, GPTBOT, ORIGIN, Client


@noindex
def wsgi_page(environ, start_response):
    start_response("200 OK", [])
    return [b"page"]


@noindex
async def asgi_page(scope, receive, send):
    await send({"type": "http.response.start", "status": 200, "headers": []})
    await send({"type": "http.response.body", "body": b"page"})


def test_this_environment_is_bare():
    assert not any(map(find_spec, ["django", "dns", "fastapi", "flask", "limits", "redis", "rich", "starlette"]))


@pytest.mark.parametrize(("adapter", "page"), [(wsgi, wsgi_page), (asgi, asgi_page)])
def test_the_plain_adapters_do_the_whole_job(adapter, page, tmp_path):
    rules = [Group("*", disallow="/cart"), Group(bots.AI_TRAINING, disallow="/")]
    policy = Policy(origin=ORIGIN, rules=rules, sitemap=Sitemap(["/a", "/cart"]), enforce=True, store=tmp_path)
    client = Client(adapter.RobotsMiddleware(page, policy))
    assert f"Sitemap: {ORIGIN}/sitemap.xml" in client.get("/robots.txt").text
    assert client.get("/sitemap.xml").locs == [f"{ORIGIN}/a"]
    assert client.get("/a").tags == ["noindex"]
    assert [client.get("/a", agent).status for agent in (GOOGLEBOT, GPTBOT)] == [200, 403]


@pytest.mark.parametrize(
    ("make", "extra"),
    [
        (lambda: Enforce(verify=True), "verify"),
        (lambda: Enforce(throttle=True), "throttle"),
        (lambda: Policy(store="redis://127.0.0.1"), "redis"),
    ],
)
def test_an_optional_feature_names_its_extra(make, extra):
    with pytest.raises(PolicyError, match=rf"install robots-middleware\[{extra}\]"):
        make()


def test_what_is_installed_is_pure_python():
    compiled = [file for each in distributions() for file in each.files if file.suffix in (".so", ".pyd")]
    assert compiled == []


def test_the_commands_that_need_no_extra(tmp_path):
    app = wsgi.RobotsMiddleware(wsgi_page, Policy(origin=ORIGIN, sitemap=Sitemap("/a"), tags={"/b": "noindex"}))
    lock = str(tmp_path / "robots.lock")
    for command in (["test", "/a", "/b"], ["lock", "--out", lock], ["diff", lock], ["build", "--out", str(tmp_path)]):
        assert cli.run(command, program="test", app=app) == 0
    testing.assert_noindex(app, "/b")
    testing.assert_matches_lock(app, lock)
    testing.assert_no_findings(app)


@pytest.mark.parametrize("command", [["check", "--crawl"], ["pages"], ["logs", "access.log"]])
def test_a_command_that_needs_the_extra_names_it(command, capsys):
    assert cli.run(command, program="test", app=wsgi.RobotsMiddleware(wsgi_page, Policy())) == 2
    assert capsys.readouterr().err == f"error: {command[0]} needs the 'cli' extra: install robots-middleware[cli]\n"


def test_the_command_line_works():
    command = [sys.executable, "-I", "-m", "robots_middleware", "test", "-", "/cart", "--agent", "Googlebot"]
    result = subprocess.run(command, input="User-agent: *\nDisallow: /cart\n", capture_output=True, text=True)
    assert (result.returncode, result.stdout.partition("\n")[0]) == (1, "/cart is disallowed for Googlebot")
