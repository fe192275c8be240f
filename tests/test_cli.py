"""The command line."""

import io
import itertools
import os
import subprocess
import sys
import time
import tomllib
from contextlib import asynccontextmanager

import pytest
from django.core.management import call_command
from starlette.applications import Starlette

from robots_middleware import Group, Policy, Sitemap, cli, in_sitemap, noindex
from robots_middleware._tools import files as _files
from robots_middleware.starlette import RobotsMiddleware

from .support import stacks
from .support.clients import GOOGLEBOT, ORIGIN, Client
from .support.servers import ENVIRONMENT, ROOT, free_port, python, stand_in
from .support.stacks import Page

FILE = "User-agent: *\nDisallow: /a\n\nUser-agent: Googlebot\nDisallow: /a\nDisallow: /b\n"


@pytest.fixture
def file(tmp_path):
    (tmp_path / "robots.txt").write_text(FILE)
    return tmp_path / "robots.txt"


@pytest.mark.parametrize(
    ("agent", "status", "group", "why", "line"),
    [
        ("googlebot", 1, "Googlebot", "named", 6),
        (GOOGLEBOT, 1, "Googlebot", "named", 6),
        ("Googlebot-Image", 1, "Googlebot", "fallback", 6),
        ("bingbot", 0, "*", "*", None),
        ("AdsBot-Google", 0, None, "ignores *", None),
    ],
)
def test_test_on_a_file(run, file, agent, status, group, why, line):
    code, (result,), _ = run("test", file, "https://a.test/b?x", "--agent", agent, "--json")
    assert (code, result["group"], result["why"], result["line"]) == (status, group, why, line)


def test_test_prints_one_bot_in_words_and_many_as_a_table(run, file):
    assert run("test", file, "/b", "--agent", "Googlebot")[1] == (
        "/b is disallowed for Googlebot\n  group    Googlebot (named)\n  rule     line 6: Disallow: /b\n"
    )
    rows = [line.split()[:2] for line in run("test", file, "/b")[1].splitlines()]
    assert ["Applebot", "disallowed"] in rows
    assert ["GPTBot", "allowed"] in rows


def test_test_and_routes_on_an_app(run, routed_site):
    policy = Policy(origin=ORIGIN, rules=Group("*", disallow="/cart"), tags={"/me": "nofollow"}, enforce=True)
    slugs = in_sitemap(params=lambda: [{"slug": "a"}, {"slug": "b"}])
    app = routed_site(policy, Page("/me", (noindex,)), Page("/cart"), Page("/p/{slug}", (slugs,))).app
    _, (me, cart, post), _ = run("test", "/me", "/cart", "/p/a", "--agent", "bingbot", "--json", app=app)
    assert [(source["source"][:4], source["tags"]) for source in me["tag_sources"]] == [
        ("tags", "nofollow"),
        ("view", "noindex"),
    ]
    assert [(r["refused"], r["in_sitemap"]) for r in (me, cart, post)] == [(False, False), (True, False), (False, True)]
    rows = [(row["allowed"], row["tags"], row["sitemap_urls"]) for row in run("routes", "--json", app=app)[1]]
    assert rows[-3:] == [(True, ["noindex", "nofollow"], 0), (False, [], 0), (True, [], 2)]


@pytest.mark.parametrize(
    ("hops", "status", "allowed"), [(0, 200, False), (5, 200, False), (6, 200, True), (0, 403, True), (0, 503, False)]
)
def test_a_sites_status_and_redirects_mean_what_the_rfc_says(run, hops, status, allowed):
    answers = iter([*[(301, {"Location": "/next"}, b"")] * hops, (status, {}, FILE.encode() * (status == 200))])
    with stand_in(lambda path, body: next(answers)) as site:
        assert run("test", f"{site.url}/any/page", "/a", "--agent", "a")[0] == (0 if allowed else 1)
    assert site.seen[0][0] == "/robots.txt"


def test_fetches_are_limited_in_size_time_and_scheme(run, monkeypatch):
    with stand_in(lambda path, body: (200, {}, itertools.repeat(b"#" * 999 + b"\n", 100_000))) as site:
        assert "file-too-large" in run("check", site.url)[1]
    with stand_in(lambda path, body: (302, {"Location": "file:///no/such/file"}, b"")) as site:
        assert "unknown url type" in run("check", site.url)[1]
    monkeypatch.setattr(_files, "TIMEOUT", 0.2)
    drip = (time.sleep(0.05) or b"#" for _ in range(100))
    with stand_in(lambda path, body: (200, {}, drip)) as site:
        assert "no complete answer within 0.2 s" in run("check", site.url)[1]
    assert run("test", f"http://127.0.0.1:{free_port()}", "/", "--agent", "a")[0] == 1


def test_check_exit_statuses(run, file):
    assert run("check", file, "--strict")[:2] == (0, "No findings.\n")
    file.write_text("User-agent: *\n" + "".join(f"Noindex: /{number}\n" for number in range(9)))
    assert "There are 4 more like it." in run("check", file)[1]
    assert [run("check", file, *flags)[0] for flags in ([], ["--strict"], ["--strict", "--ignore=noindex-line"])] == [
        0,
        1,
        0,
    ]
    file.write_text("User-agent: *\nDisallow: /")
    status, (finding,), _ = run("check", file, "--json")
    assert (status, finding["id"], finding["place"], finding["level"]) == (1, "site-closed", f"{file}:2", "error")


def test_build_out_writes_what_is_served_and_keeps_it_on_failure(run, tmp_path):
    urls = ["/a&b", "/c", "/d"]
    sitemap = Sitemap(lambda: map(str.lower, urls), max_urls=1, formats="txt", indexnow_key="0123456789abcdef")
    policy = Policy(origin=ORIGIN, sitemap=sitemap)
    (tmp_path / "sitemap-theirs-1.xml").touch()

    def written():
        return {path.name: path.read_bytes() for path in tmp_path.iterdir() if "theirs" not in path.name}

    assert "3 URLs so far" in run("build", "--out", tmp_path, app=policy)[2]
    urls.pop()
    assert run("build", "--out", tmp_path, app=policy)[:2] == (0, f"Wrote 2 URLs to {tmp_path}.\n")
    before, client = written(), Client(stacks.wsgi(policy, [], None))
    assert (len(before), before) == (6, {name: client.get(f"/{name}").body for name in before})
    urls[:] = ["/new", "/newer", None]
    status, _, error = run("build", "--out", tmp_path, app=policy)
    assert (status, written(), (tmp_path / "sitemap-theirs-1.xml").exists()) == (1, before, True)
    assert "the old files are untouched" in error


def test_build_runs_the_lifespan_and_fills_the_store_for_the_servers(run, tmp_path):
    state = []

    @asynccontextmanager
    async def lifespan(app):
        state.append("/opened")
        yield
        state.append("/closed")

    def make(source):
        return RobotsMiddleware(
            Starlette(lifespan=lifespan), Policy(origin=ORIGIN, sitemap=Sitemap(source), store=tmp_path)
        )

    assert run("build", app=make(lambda: state))[0] == 0
    assert (Client(make(lambda: ["/rebuilt"])).get("/sitemap.xml").locs, state[1:]) == (
        [f"{ORIGIN}/opened"],
        ["/closed"],
    )


def test_submit_and_bots(run):
    policy = Policy(origin=ORIGIN, sitemap=Sitemap(indexnow_key="0123456789abcdef"))
    statuses = iter([202, 403])
    with stand_in(lambda path, body: (next(statuses), {}, b"")) as engine:
        assert run("submit", "/a", "/b", "--endpoint", engine.url, app=policy)[:2] == (0, "Submitted 2 URLs.\n")
        assert run("submit", "/a", "--endpoint", engine.url, app=policy)[0] == 1
    assert {bot["token"]: bot["fallback"] for bot in run("bots", "--json")[1]}["Applebot"] == ["Googlebot"]


def test_a_host_mapping(run):
    policies = {"a.test": Policy(rules=Group("*", disallow="/x")), "*": Policy(origin=ORIGIN)}
    assert [run("test", url, "--agent", "a", app=policies)[0] for url in ("https://a.test/x", "/x")] == [1, 0]
    assert run("test", "/x", "--agent", "a", "--host", "a.test", app=policies)[0] == 1
    assert [finding["place"] for finding in run("check", "--json", app=policies)[1]] == ["[a.test] Policy(origin=...)"]


@pytest.mark.parametrize(
    "arguments",
    [
        *("", "frobnicate", "test FILE", "test FILE page", "check missing.txt", "check no_such:app", "check os:sep"),
        *("routes FILE", "build FILE", "check FILE --fetch", "check FILE --ignore nope", "check ."),
    ],
)
def test_a_wrong_call_is_one_line_and_status_2(run, file, arguments):
    status, out, error = run(*arguments.replace("FILE", str(file)).split())
    assert (status, out, error.count("\n"), error[:7]) == (2, "", 1, "error: ")


@pytest.mark.parametrize(
    ("target", "hint"), [("main.py", "module:attribute"), ("localhost:8000", "http(s) URL"), ("os:makedirs", "add ()")]
)
def test_a_target_that_is_nearly_right_gets_a_hint(run, target, hint):
    assert hint in run("check", target)[2]


def test_flask_and_django_have_the_same_commands(configure):
    policy = Policy(origin=ORIGIN, rules=Group("*", disallow="/a"))
    arguments = ["robots", "test", "/a", "--agent", "GPTBot"]
    from_flask = stacks.flask_app(policy, [], None).test_cli_runner().invoke(args=arguments)
    configure(ROBOTS_POLICY=policy)
    from_django = io.StringIO()
    with pytest.raises(SystemExit, match="1"):
        call_command(*arguments, stdout=from_django)
    assert (from_flask.exit_code, from_flask.output) == (1, from_django.getvalue())
    assert from_flask.output.startswith("/a is disallowed for GPTBot\n")


HOSTILE = "User-agent: *\n\x1b[2J\x07\x9b\u202e[bold]x\n".encode()


@pytest.mark.processes
def test_standard_input_and_a_pipe():
    command = [sys.executable, "-m", "robots_middleware", "check", "-"]
    result = subprocess.run(
        command, input=HOSTILE, capture_output=True, env=ENVIRONMENT | {"PYTHONIOENCODING": "ascii"}
    )
    assert b"<stdin>:2: warning [unreadable-line]" in result.stdout
    assert result.stdout.replace(b"\n", b"").decode().isprintable()


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a pseudo-terminal")
@pytest.mark.parametrize("has_rich", [True, False])
@pytest.mark.processes
def test_a_terminal_gets_colour_from_us_and_no_codes_from_the_file(file, has_rich):
    file.write_bytes(HOSTILE)
    without_rich = "" if has_rich else "import sys; sys.modules.update(rich=None); "
    code = f"{without_rich}from robots_middleware.cli import main; main()"
    ours, theirs = os.openpty()
    env = {"TERM": "xterm", "PYTHONPATH": ENVIRONMENT["PYTHONPATH"], "PYTHONUTF8": "1"}
    python(code, "check", file, capture_output=False, stdout=theirs, stderr=subprocess.PIPE, env=env)
    shown = os.read(ours, 10_000).decode()
    os.close(ours)
    os.close(theirs)
    assert ("\x1b[33mwarning" in shown) == has_rich
    assert "[bold]x" in shown
    assert not any(code in shown for code in ("\x1b[2J", "\x07", "\x9b", "\u202e"))


APP_MODULE = """
import pathlib
from fastapi import FastAPI
from robots_middleware import cli, Policy, Sitemap, noindex
from robots_middleware.starlette import RobotsMiddleware

policy = Policy(origin="https://site.test", store=pathlib.Path("store"), sitemap=Sitemap(["/about", "/account"]))
app = FastAPI()
app.add_middleware(RobotsMiddleware, policy=policy)
app.get("/account")(noindex(lambda: ""))
"""


@pytest.mark.parametrize(("ending", "printed"), [("", "Wrote 1 URL"), ("del app", "as in main:app")])
@pytest.mark.processes
def test_build_from_a_policy_uses_its_app_or_asks_for_it(tmp_path, ending, printed):
    (tmp_path / "main.py").write_text(APP_MODULE + ending)
    result = python("from robots_middleware.cli import main; exit(main())", "build", "main:policy", cwd=tmp_path)
    assert (printed in result.stdout + result.stderr, result.returncode) == (True, 2 if ending else 0)


def test_the_version(capsys):
    with pytest.raises(SystemExit):
        cli.run(["--version"], program="robots-middleware")
    version = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    assert capsys.readouterr().out == f"robots-middleware {version}\n"
    assert f"\n## {version}\n" in (ROOT / "CHANGELOG.md").read_text("utf-8")
