"""The lock file."""

import io
import json
import re
from pathlib import Path

import pytest
from django.core.management import call_command

from robots_middleware import Enforce, Group, Policy, PolicyError, Sitemap, bots, cli, noindex, robots_tag, testing

from .support.clients import ORIGIN
from .support.servers import ROOT, python
from .support.stacks import Page, flask_app

PAGES = Page("/p/new"), Page("/p/{slug}", (noindex, robots_tag("nofollow", agent="bingbot")))


def policy(**settings):
    return Policy(
        **{
            "origin": ORIGIN,
            "rules": [Group("*", disallow="/café/"), Group(["GPTBot", "CCBot"], disallow="/")],
            "tags": {"/account/": ["bingbot: nocache", "noindex"], "image/*": "noai"},
            "sitemap": Sitemap(lambda: 1 / 0),
            "enforce": Enforce(exempt="/hooks/"),
            **settings,
        }
    )


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def call(app, *arguments):
        return cli.run(arguments, program="test", app=app), *capsys.readouterr()

    return call


def test_the_habit(run, routed_site, tmp_path):
    app = routed_site(policy(), *PAGES).app
    assert run(app, "lock") == (0, "Wrote robots.lock.\n", "")
    assert run(app, "diff") == (0, "No change in who may crawl or index.\n", "")
    testing.assert_matches_lock(app)
    changed = routed_site(policy(indexable=False), *PAGES).app
    assert run(changed, "diff", "robots.lock")[0] == 1
    with pytest.raises(AssertionError, match="The whole site is now hidden"):
        testing.assert_matches_lock(changed, tmp_path / "robots.lock")
    run(changed, "lock")
    testing.assert_matches_lock(changed)


@pytest.mark.processes
def test_it_is_the_same_bytes_on_every_run(tmp_path):
    for seed in "12":
        code = "from robots_middleware.cli import main; exit(main())"
        python(
            code,
            "lock",
            "example_apps.fastapi_app:app",
            "--out",
            tmp_path / seed,
            env={"PYTHONHASHSEED": seed},
            cwd=ROOT,
        )
    assert (tmp_path / "1").read_bytes() == (tmp_path / "2").read_bytes()


def test_it_matches_as_windows_checks_it_out(run, tmp_path):
    run(policy(), "lock")
    (tmp_path / "robots.lock").write_bytes(
        b"\xef\xbb\xbf" + (tmp_path / "robots.lock").read_bytes().replace(b"\n", b"\r\n")
    )
    assert run(policy(), "diff")[0] == 0


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:500], "damaged"),
        (lambda text: "", "damaged"),
        (lambda text: f"<<<<<<< HEAD\n{text}", "damaged"),
        (lambda text: text.replace('"indexable": true', '"indexable": "no"'), "wrong type"),
        (lambda text: text.replace('"path_tags"', '"other"'), "'path_tags' is missing"),
        (lambda text: text.replace('"format": 3', '"format": 4'), "upgrade"),
    ],
)
def test_a_damaged_or_newer_lock_is_an_error_and_stays(run, tmp_path, damage, message):
    run(policy(), "lock")
    path = tmp_path / "robots.lock"
    path.write_text(damaged := damage(path.read_text("utf-8")), "utf-8")
    status, _, error = run(policy(), "diff")
    assert (status, message in error, path.read_text("utf-8")) == (2, True, damaged)
    with pytest.raises(PolicyError, match=message):
        testing.assert_matches_lock(policy())
    assert run(policy(), "lock")[0] == (2 if message == "upgrade" else 0)


def test_it_replaces_no_other_file_and_a_missing_one_fails(run, tmp_path):
    (tmp_path / "robots.txt").write_text("User-agent: *")
    assert (run(policy(), "lock", "--out", "robots.txt")[0], run(policy(), "diff")[0]) == (2, 2)
    with pytest.raises(AssertionError, match="There is no lock file"):
        testing.assert_matches_lock(policy())


def test_an_upgrade_of_the_catalogue_that_changes_who_is_refused(run, tmp_path):
    run(policy(), "lock")
    lock = json.loads((tmp_path / "robots.lock").read_text("utf-8"))
    known = lock["hosts"]["*"]["enforce"]["bots"]
    del known["KimiBot"]
    known["Storebot-Google"] = "search"
    (tmp_path / "robots.lock").write_text(json.dumps(lock))
    changes = [(change["bots"], change["after"]) for change in json.loads(run(policy(), "diff", "--json")[1])]
    assert sorted(changes) == [(["KimiBot"], "refused"), (["Storebot-Google"], "served")]


def test_rules_from_a_callable_are_locked_too(run):
    closed = ["/cart/"]
    app = flask_app(policy(rules=lambda: Group("*", disallow=list(closed))), [], None)
    assert (run(app, "lock")[0], run(app, "diff")[0]) == (0, 0)
    closed[:] = "/"
    assert run(app, "diff")[0] == 1
    with pytest.raises(AssertionError, match="lose the whole site"):
        testing.assert_matches_lock(app)
    status, _, notes = run(flask_app(policy(rules=lambda: 1 / 0), [], None), "diff")
    assert (status, "the rules cannot be loaded" in notes) == (2, True)


def test_a_lock_that_left_out_a_callables_rules_proves_nothing(run):
    app = flask_app(policy(rules=lambda: Group("*", disallow="/")), [], None)
    run(app, "lock")
    lock = json.loads(Path("robots.lock").read_text())
    lock["hosts"]["*"]["robots.txt"] = None
    Path("robots.lock").write_text(json.dumps(lock))
    status, printed, _ = run(app, "diff")
    assert (status, "Lock again" in printed) == (1, True)


def test_diff_shows_what_a_group_now_inherits(run):
    def site(**options):
        rules = [Group("*", disallow="/private/"), Group("bingbot", crawl_delay=5, **options)]
        return flask_app(policy(rules=rules), [], None)

    run(site(inherit=False), "lock")  # as the first two releases read the group
    status, printed, _ = run(site(), "diff")
    assert (status, "bingbot loses /private/" in printed) == (1, True)


def test_under_flask_and_django_and_for_several_hosts(run, configure):
    hosts = {"site.test": policy(), "*": Policy(indexable=False)}
    assert flask_app(hosts, [], None).test_cli_runner().invoke(args=["robots", "lock"]).exit_code == 0
    configure(
        ROBOTS_POLICY=hosts
        | {
            "site.test": policy(
                rules=[Group("*", disallow="/café/"), Group(bots.SEO | {"GPTBot", "CCBot"}, disallow="/")]
            )
        }
    )
    with pytest.raises(SystemExit, match="1"):
        call_command("robots", "diff", stdout=(printed := io.StringIO()), stderr=io.StringIO())
    assert printed.getvalue().startswith("[site.test] AhrefsBot, AhrefsSiteAudit and")


@pytest.mark.parametrize("name", ["robots-1.lock", "robots-3.lock"])
def test_a_stored_lock_opens(run, name):
    """Enforcement is compared with a catalogue that will have moved on, so only the rest must be unchanged."""
    _, printed, _ = run(flask_app(policy(), PAGES, None), "diff", str(ROOT / "tests/stored" / name), "--json")
    assert {change["kind"] for change in json.loads(printed)} <= {"refusal"}
    assert run(flask_app(policy(), [], None), "diff", str(ROOT / "tests/stored" / name))[0] == 1


@pytest.mark.parametrize(
    ("old", "new", "lost"),
    [
        ((["/a"], True), ((), True), ["pages"]),
        (({"posts": ["/a"]}, True), ((), True), ["posts"]),
        ((["/a"], True), (["/a"], False), ["@in_sitemap"]),
        (((), True), ({"posts": ["/a"]}, True), []),
    ],
)
def test_a_sitemap_source_that_is_lost(run, routed_site, old, new, lost):
    run(routed_site(policy(sitemap=Sitemap(old[0])), *PAGES, lists_all=old[1]).app, "lock")
    status, said, _ = run(routed_site(policy(sitemap=Sitemap(new[0])), *PAGES, lists_all=new[1]).app, "diff")
    assert (status, re.findall("lost its source '(.*?)'", said)) == (len(lost), lost)
