"""Which URLs are costly, what robots.txt says of them, and what the tools say."""

import json
import shutil
from pathlib import Path
from urllib.robotparser import RobotFileParser

import pytest
from protego import Protego

from robots_middleware import Costly, Group, Policy, PolicyError, RobotsTxt, Sitemap, bots, in_sitemap, with_query

from ..support.clients import ORIGIN, Client
from ..support.servers import ROOT
from ..support.stacks import Page, flask_app


@pytest.mark.parametrize(
    ("paths", "disallowed", "in_search", "others"),
    [
        (
            "/search",
            "/search?q=1 /search/a?b /%73earch?q",
            "/search /search/ /search/a",
            "/search-tips /searches?q=1 / /search/a.css",
        ),
        ("/", "/?a /a?b", "/ /a", "/a.css?v=1"),
        (["/export/*", "/all$"], "/export/a /all", "", "/export /all?a"),
        ("/*?sort=", "/a?sort=1", "", "/a?b=1 /a.png?sort=1"),
        (with_query("/shop/"), "/shop/?a /shop/hats?a=1 /shop/a.json?b", "", "/shop/ /shops?a /shop/app.js?v=1"),
        (
            with_query("/shop", "color"),
            "/shop?color=1 /shop/a?b=1&color=2",
            "",
            "/shop?bgcolor=1 /shops?color=1 /shop?a=color",
        ),
        (with_query("/", more_than=2), "/?a=1&b=2&c=3", "", "/?a=1&b=2 /a&b&c /logo.svg?a&b&c"),
        (with_query("/a$", "f[x]"), "/a?f[x]=1 /a?f%5Bx%5D=1", "", "/a/b?f[x]=1"),
    ],
)
def test_what_the_patterns_match_and_disallow(paths, disallowed, in_search, others):
    policy = Policy(costly=paths)
    for urls, expected in ((disallowed, (True, False)), (in_search, (True, True)), (others, (False, True))):
        decisions = {url: policy.explain(url, "Googlebot") for url in urls.split()}
        assert [url for url, decision in decisions.items() if (decision.costly, decision.allowed) != expected] == []


@pytest.mark.parametrize(
    "rules",
    [
        (),
        Group("*", disallow="/cart/"),
        Group("GPTBot", disallow="/"),
        RobotsTxt.parse("User-agent: AdsBot-Google\nUser-agent: *\nAllow: /\nDisallow: /cart/\nCrawl-delay: 2"),
    ],
)
def test_the_lines_join_the_one_group_for_everyone(rules):
    text = Client(flask_app(Policy(rules=rules, costly="/search"), [], None)).get("/robots.txt").text
    simple = RobotFileParser()
    simple.parse(text.splitlines())
    assert (text.count("User-agent: *"), simple.can_fetch("Script", "/search?q=1")) == (1, False)
    assert Policy(rules=rules, costly="/search").explain("/search?q=1", "AdsBot-Google").allowed


def test_listed_pages_below_a_costly_path_stay_in_search(site):
    client = site(Policy(origin=ORIGIN, costly="/products", sitemap=Sitemap(["/products/1", "/products?page=2"])))
    assert client.get("/sitemap.xml").locs == [f"{ORIGIN}/products/1"]


def test_every_group_but_those_for_ads_and_stores_gets_the_disallow(site):
    rules = [
        Group("*", disallow="/api/"),
        Group(["bingbot", "AdsBot-Google", "Storebot-Google"], allow="/"),
        Group(bots.AI_TRAINING, disallow="/"),
        RobotsTxt.parse("User-agent: AcmeBot/2.0\nCrawl-delay: 1"),
    ]
    text = site(Policy(rules=rules, costly=with_query("/"))).get("/robots.txt").text
    ours, theirs = RobotsTxt.parse(text), Protego.parse(text)
    paths = "/a?b", "/app.css?v=2", "/api/a.png?v=2"
    expected = {
        "Googlebot": [False, True, False],
        "bingbot": [False, True, True],
        "AcmeBot": [False, True, True],
        "GPTBot": [False, False, False],
        "AdsBot-Google": [True, True, True],
        "Storebot-Google": [True, True, True],
    }
    assert {bot: [ours.allows(bot, path) for path in paths] for bot in expected} == expected
    assert [theirs.can_fetch(path, "Googlebot") for path in paths] == expected["Googlebot"]


def test_on_real_files_only_costly_urls_change(data):
    verdicts = [json.loads(line) for line in (data / "real-robots-verdicts.jsonl").read_text("utf-8").splitlines()]
    for row in [*verdicts[::6], *(row for row in verdicts if "ebaumsworld" in row["file"])]:
        rules = RobotsTxt.parse((data / "real-robots" / row["file"]).read_bytes())
        try:
            before, after = Policy(rules=rules), Policy(rules=rules, costly=with_query("/", "facet"))
        except PolicyError:
            continue  # The file is an HTML page.
        for agent, path, _ in row["cases"]:
            for url in (path, f"{path.partition('?')[0]}x.css"):
                assert after.explain(url, agent).allowed == before.explain(url, agent).allowed, (
                    row["file"],
                    agent,
                    url,
                )


@pytest.mark.parametrize("options", [{"disallow": False}, {"report_only": True}])
def test_nothing_is_published(site, options):
    client = site(Policy(origin=ORIGIN, costly=Costly("/", **options), sitemap=Sitemap("/search")))
    assert ("Disallow: /" in client.get("/robots.txt").text, client.get("/sitemap.xml").locs) == (
        False,
        [f"{ORIGIN}/search"],
    )


def test_the_apps_own_robots_txt_is_kept(site):
    client = site(Policy(costly="/search"), Page("/robots.txt", run=lambda: "User-agent: bingbot\nDisallow: /a"))
    robots = RobotsTxt.parse(client.get("/robots.txt").text)
    assert [robots.allows("bingbot", path) for path in ("/a", "/search?q", "/b")] == [False, False, True]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Policy(costly="/$"), "costly: .*disallow=False"),
        (lambda: Policy(costly="search"), "did you mean '/search'"),
        (lambda: Policy(costly=True), "costly: expected a path"),
        (lambda: Costly("/*"), "home page"),
        (lambda: Costly([]), "paths: give at least one"),
        (lambda: Costly(["/a", with_query("/b")]), "paths: expected strings"),
        (lambda: Costly("/a\nDisallow: /"), "line break"),
        (lambda: Costly("/a", budget=0), "budget: "),
        (lambda: Costly("/a", budget="25%"), "budget: "),
        (lambda: Costly("/a", disallow="no"), "disallow: "),
        (lambda: Costly("/a", skip="sessionid"), "skip: "),
        (lambda: Costly("/a", page="busy.html"), r"needs \{form\}.*pathlib.Path"),
        (lambda: Costly("/a", page=Path("none.html")), "page: cannot read"),
        (lambda: Costly("/a", page='<base href="/">{form}'), "<base href>"),
        (lambda: with_query("/a?b"), "path: "),
        (lambda: with_query("/a", ["color"]), "names: "),
        (lambda: with_query("/a", "color="), "names: "),
        (lambda: with_query("/a", more_than=-1), "more_than: "),
    ],
)
def test_a_mistake_names_its_fix(mistake, message):
    with pytest.raises(PolicyError, match=message):
        mistake()


def shop(costly, **settings):
    return flask_app(Policy(origin=ORIGIN, costly=costly, **settings), map(Page, ("/", "/search", "/shop/")), None)


def test_test_routes_check_and_export(run, tmp_path):
    app = in_sitemap(shop(["/search", *with_query("/shop/", "color")], enforce=True))
    assert Client(app).get("/sitemap.xml").locs == [f"{ORIGIN}/", f"{ORIGIN}/search", f"{ORIGIN}/shop/"]
    assert [row["costly"] for row in run("routes", "--json", app=app)[1]] == [False, True, True]
    assert "costly   yes" in run("test", "/search?q=a", "--agent", "Googlebot", app=app)[1]
    assert run("check", "--strict", app=app)[:2] == (0, "No findings.\n")
    assert "stays in Python" in run("export", "--to", "nginx", "--out", tmp_path, app=app)[2]
    assert "search" not in (tmp_path / "robots-http.conf").read_text()
    status, findings, _ = run("check", "--json", app=shop("/shop/*", sitemap=Sitemap(["/", "/shop/hat"])))
    assert (status, [(finding["id"], finding["level"]) for finding in findings]) == (1, [("costly-listed", "error")])


def test_the_lock_holds_costly_urls(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run("lock", app=shop(None))
    assert run("diff", app=shop(Costly("/search", disallow=False)))[0] == 1
    run("lock", app=shop("/search"))
    assert run("diff", app=shop("/search"))[0] == 0
    assert "budget is 1, and was None" in run("diff", app=shop(Costly("/search", budget=1)))[1]
    assert "gain /search" in run("diff", app=shop(None))[1]


def test_lock_file_2_opens(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / "tests" / "stored" / "robots-2.lock", "robots.lock")
    as_it_was = ["/search$", "/search?", "/search/*"]
    changes = run("diff", "--json", app=shop(Costly(as_it_was, budget=0.25)))[1]
    assert [(change["kind"], change["before"]) for change in changes] == [
        ("setting", ["/search$", "/search/", "/search?"])
    ]


def test_only_some_paths_may_be_disallowed():
    policy = Policy(costly=Costly(["/search", "/shop/"], disallow=["/search"]))
    assert [policy.explain(url, "Googlebot").allowed for url in ("/search?q=1", "/shop/?q=1")] == [False, True]
    with pytest.raises(PolicyError, match="some of the paths"):
        Costly("/search", disallow=["/shop/"])
