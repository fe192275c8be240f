"""The diff, by meaning."""

import json
import random
import re
from itertools import product

import pytest
from django.core.handlers.wsgi import WSGIHandler
from django.urls import path, re_path
from hypothesis import example, given, settings
from hypothesis import strategies as st

from robots_middleware import Enforce, Group, Policy, RobotsTxt, Sitemap, bots, cli, nofollow, noindex, robots_tag
from robots_middleware._tools.changes import sides, witnesses
from robots_middleware._tools.changes.compare import compare
from robots_middleware._tools.changes.description import Description

from .support.clients import ORIGIN, Client
from .support.servers import free_port, stand_in
from .support.stacks import BUILDERS, Page, urlconf

STAR = "User-agent: *\n"


def between_texts(old, new):
    return compare(Description(old), Description(new))


def between(old, new, **options):
    return sides.diff(old, new, lambda note: None, **options)


def said(changes):
    return list(map(str, changes))


def policy(**settings):
    return Policy(**{"origin": ORIGIN, **settings})


def check_examples(changes, old, new):
    documents = RobotsTxt.parse(old), RobotsTxt.parse(new)
    for change in changes:
        for name in {"*", "a"}.intersection(change.bots):
            verdicts = ["allowed" if document.allows(name, change.example) else "disallowed" for document in documents]
            assert verdicts == [change.before, change.after], change


patterns = st.tuples(
    st.sampled_from(["/", "/", "/", "*"]), st.text("ab*", max_size=3), st.sampled_from(["", "", "$"])
).map("".join)
rules = st.lists(st.tuples(st.sampled_from(["Allow", "Disallow"]), patterns), max_size=4)
# "c" is in no pattern. Two patterns have at most six letters, and one gap is enough to part them.
PATHS = ["/" + "".join(letters) for length in range(8) for letters in product("abc", repeat=length)]


@given(rules, rules, rules)
@example([("Disallow", "/")], [], [("Allow", "/"), ("Allow", "/$")])
@settings(max_examples=250)
def test_it_agrees_with_brute_force(shared, only_old, only_new):
    old, new = (
        STAR + "".join(f"{kind}: {pattern}\n" for kind, pattern in shared + own[:2]) for own in (only_old, only_new)
    )
    changes, before, after = between_texts(old, new), RobotsTxt.parse(old), RobotsTxt.parse(new)
    flipped = {path: after.allows("a", path) for path in PATHS if before.allows("a", path) != after.allows("a", path)}
    assert {change.kind for change in changes} <= {"crawl"}
    assert {change.after == "allowed" for change in changes} >= set(flipped.values())
    assert all(any(change.affects(path) for change in changes) for path in list(flipped)[:100])
    check_examples(changes, old, new)


tag_tables = st.dictionaries(
    patterns.filter(lambda p: p[0] == "/"),
    st.sampled_from(["noindex", "index", "all", "nosnippet", "max-snippet:5"]),
    max_size=3,
)


@given(tag_tables, tag_tables)
@settings(max_examples=60)
def test_tags_agree_with_brute_force(old_tags, more):
    old, new = policy(tags=old_tags), policy(tags=dict(list(old_tags.items())[1:]) | more)
    changes = between(old, new)
    assert bool(changes) >= any(old.explain(path, "").tags != new.explain(path, "").tags for path in PATHS[:121])
    for change in changes:
        assert [", ".join(side.explain(change.example, "").tags) for side in (old, new)] == [
            change.before,
            change.after,
        ]


@given(rules, st.lists(patterns, max_size=2), st.lists(patterns, max_size=2), rules)
@settings(max_examples=40)
def test_refusals_agree_with_brute_force(shared, old_exempt, new_exempt, for_news):
    def enforcing(exempt, *groups):
        text = "".join(
            f"User-agent: {name}\nDisallow:\n" + "".join(f"{k}: {p}\n" for k, p in lines) for name, lines in groups
        )
        return policy(rules=RobotsTxt.parse(text), enforce=Enforce(exempt=exempt))

    old, new = enforcing(old_exempt, ("*", shared)), enforcing(new_exempt, ("*", shared), ("Googlebot-News", for_news))
    changes = [change for change in between(old, new) if change.kind == "refusal" and "Googlebot" in change.bots]

    def outcomes(path):
        return tuple("refused" if side.explain(path, "Googlebot").refused else "served" for side in (old, new))

    assert {(c.before, c.after) for c in changes} >= {pair for pair in map(outcomes, PATHS[:121]) if pair[0] != pair[1]}
    assert all(outcomes(change.example) == (change.before, change.after) for change in changes)


def test_real_files_with_one_rule_changed(data):
    chance, noticed = random.Random(1), 0
    for line in (data / "real-robots-verdicts.jsonl").read_text("utf-8").splitlines():
        entry = json.loads(line)
        before = RobotsTxt.parse((data / "real-robots" / entry["file"]).read_bytes())
        lines = before.render().split("\n")
        assert compare(Description(before), Description("\r\n".join(lines))) == []
        places = [place for place, text in enumerate(lines) if text.startswith(("Allow: /", "Disallow: /"))]
        for place in chance.sample(places, min(len(places), 1)):
            kind, _, pattern = lines[place].partition(": ")
            lines[place] = chance.choice(["Disallow:", f"{'Allow' if kind == 'Disallow' else 'Disallow'}: {pattern}"])
        old, new = before.render(), "\n".join(lines)
        changes, after = between_texts(old, new), RobotsTxt.parse(new)
        assert {change.kind for change in changes} <= {"crawl"}, entry["file"]
        assert bool(changes) >= any(after.allows(agent, path) != allowed for agent, path, allowed in entry["cases"])
        check_examples(changes, old, new)
        noticed += bool(changes)
    assert noticed > 200


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (f"{STAR}Disallow: /a\nDisallow: /b", "\ufeff# Hello\r\nUSER-AGENT : *\r\ndisalow: /b*\r\nDisallow:/%61 # why"),
        (f"{STAR}Disallow: /a", f"{STAR}Disallow: /a\nDisallow: /a/*.pdf$\nAllow: /b\nDisallow: /robots.txt$"),
        ("User-agent: a\nUser-agent: b\nDisallow: /", "User-agent: B\nDisallow: /\nUser-agent: a/1.0\nDisallow: /*"),
        (f"{STAR}Disallow: /a", f"{STAR}Disallow: /a\nUser-agent: Googlebot\nDisallow: /a"),
        (
            f"{STAR}Content-Signal: search=yes, ai-train=no\nAllow: /",
            f"{STAR}content-signal: ai-train=no,search=yes\nDisallow:",
        ),
        ("", f"{STAR}Disallow:"),
    ],
)
def test_the_same_meaning_is_no_change(old, new):
    assert between_texts(old, new) == []


@pytest.mark.parametrize(
    ("added", "sentence"),
    [
        ("User-agent: bingbot\nCrawl-delay: 0\nDisallow:", "bingbot gains /a"),
        ("User-agent: AcmeBot\nDisallow: /", "AcmeBot loses the whole site"),
        ("User-agent: GPTBot\nCrawl-delay: 5\nDisallow: /a", "GPTBot has a Crawl-delay of 5 s, and had none"),
        ("Sitemap: https://a.test/s.xml", "robots.txt gains 'Sitemap: https://a.test/s.xml'"),
        (
            "User-agent: CCBot\nContent-Usage: train-ai=y\nDisallow: /a",
            "robots.txt gains 'Content-Usage: train-ai=y', for CCBot",
        ),
        (
            "User-agent: __usage_ai-training\nAllow: /",
            "robots.txt now consents to AI training on the paths that it leaves open",
        ),
    ],
)
def test_a_change_in_words(added, sentence):
    assert said(between_texts(f"{STAR}Disallow: /a\n", f"{STAR}Disallow: /a\n{added}")) == [sentence]


def test_what_leaves_search_comes_first_then_what_is_exposed():
    urls = ["/", "/cart/", "/account/me", *(f"/blog/{number}" for number in range(221))]
    shared = {"sitemap": Sitemap(urls), "enforce": True}
    old = policy(
        rules=[Group("*", disallow="/cart/"), Group(bots.AI_TRAINING, disallow="/")],
        tags={"/account/": "noindex"},
        **shared,
    )
    new = policy(rules=[Group("*", disallow=["/cart/", "/blog/"]), Group(bots.AI, disallow="/")], **shared)
    first, second, *others = between(old, new)
    assert (first.kind, first.bots[:2], first.example, first.urls) == ("crawl", ["Googlebot", "bingbot"], "/blog/", 221)
    assert str(first) == f"Googlebot, bingbot and {len(first.bots) - 2} more lose /blog/ (221 of 223 listed URLs)"
    assert str(second) == "/account/ loses noindex (1 of 223 listed URLs)"
    assert {name for change in others if change.kind == "crawl" for name in change.bots} == bots.AI - bots.AI_TRAINING


@pytest.mark.parametrize(
    ("old", "new", "kinds", "first"),
    [
        (
            {},
            {"indexable": False},
            ["crawl", "setting"],
            "The whole site is now hidden from search: indexable is False",
        ),
        ({}, {"origin": "https://b.test"}, ["setting"], "origin is 'https://b.test', and was 'https://site.test'"),
        (
            {},
            {"tags": {"text/html": "bingbot: noindex"}},
            ["tags"],
            "every response of type text/html gets bingbot: noindex",
        ),
        ({}, {"enforce": True}, ["refusal", "setting"], "GPTBot is now refused at /a and paths like it"),
        (
            {"enforce": True},
            {"enforce": Enforce(exempt="/a/b")},
            ["refusal"],
            "GPTBot is no longer refused at /a/b and paths like it",
        ),
        ({"enforce": True}, {"enforce": Enforce(status=404, exempt="/b")}, ["setting"], "status is 404, and was 403"),
    ],
)
def test_settings_tags_and_refusals(old, new, kinds, first):
    changes = between(*(policy(rules=Group("GPTBot", disallow="/a"), **settings) for settings in (old, new)))
    assert (sorted(change.kind for change in changes), first in said(changes)) == (kinds, True)


def test_naming_a_client_that_star_does_not_hold_is_a_change_of_refusal():
    old, new = (
        policy(rules=Group(names, disallow="/a"), enforce=True) for names in (["*"], ["*", "ChatGPT-User", "curl"])
    )
    assert [(change.kind, change.bots) for change in between(old, new)] == [("refusal", ["ChatGPT-User", "curl"])]


@pytest.mark.parametrize("name", ["fastapi", "flask"])
def test_routes(name):
    def app(*pages, **settings):
        return BUILDERS[name](policy(**settings), pages, None)

    hidden, new = Page("/p/{slug}", (noindex,)), Page("/p/new")
    assert between(app(hidden), app(Page("/p/{name}", (robots_tag("noindex"),)), Page("/other"))) == []
    assert between(app(Page("/a", (noindex,)), tags={"/a": "noindex"}), app(Page("/a"), tags={"/a": "noindex"})) == []
    (change,) = between(app(hidden), app(Page("/p/{slug}", (nofollow,))))
    assert (change.kind, change.example, change.before, change.after) == ("tags", "/p/1", "noindex", "nofollow")
    assert said(between(app(new, hidden), app(hidden))) == ["/p/new gets noindex"]


@pytest.mark.parametrize("name", ["fastapi", "flask"])
def test_routes_against_what_the_apps_really_send(name):
    templates = ["/a", "/b/a", "/{x}", "/b/{x}", "/{x}/a", "/{x}/{y}", "/b/{x:path}", "/{x:path}/a", "/b/{x}.c"]
    paths = ["/" + "/".join(words) for n in (1, 2, 3) for words in product(["a", "b", "1", "z.c"], repeat=n)]
    patterns = [{}, {}, {"/b/1": "noindex"}, {"/1": "noindex"}, {"/*.c$": "nofollow"}]
    chance, marks = random.Random(1), [(), (), (noindex,), (nofollow,)]

    def app(pages, tags):
        spelt = (
            [page._replace(path=re.sub(r"\{(\w):path\}", r"<path:\1>", page.path)) for page in pages]
            if name == "flask"
            else pages
        )
        return BUILDERS[name](policy(tags=tags), spelt, None)

    for _ in range(60):
        pages = [Page(template, chance.choice(marks)) for template in chance.sample(templates, 4)]
        edited = chance.choice(
            [pages[::-1], pages[1:], [pages[0]._replace(decorators=chance.choice(marks)), *pages[1:]]]
        )
        tags = chance.choice(patterns)
        apps = app(pages, tags), app(edited, tags)
        changes = between(*apps)

        def sent(path, apps=apps):
            return [", ".join(Client(each).get(path).tags) for each in apps]

        for change in changes:
            assert sent(change.example) == [change.before, change.after], (pages, edited, tags)
        assert changes or all(len({*sent(path)}) == 1 for path in paths)


@pytest.mark.parametrize(
    ("marked", "added", "is_first", "examples"),
    [
        (r"^p/(?P<slug>[a-z]+)$", "p/new", True, ["/p/new"]),
        (r"^p/(?P<slug>[a-z]+)$", "<path:rest>", False, []),
        ("p/new", r"^p/(?P<slug>[\w-]+)$", True, ["/p/new"]),
        ("p/<int:id>", "^.*$", True, ["/p/1"]),
        (r"^p/(?P<id>\d+)/$", r"^p/(?P<slug>\w+)/$", True, ["/p/1/"]),
        ("<slug:name>", "favicon.ico", True, []),
    ],
)
def test_routes_that_are_regular_expressions(configure, tmp_path, marked, added, is_first, examples):
    def use(*routes):
        patterns = ((re_path if route.startswith("^") else path)(route, view) for route, view in routes)
        configure(ROBOTS_POLICY=policy(), ROOT_URLCONF=urlconf(*patterns))
        return WSGIHandler()

    routes = [(added, lambda request: None), (marked, noindex(lambda request: None))]
    sides.lock(use(routes[1]), tmp_path / "robots.lock", print)
    changes = between(tmp_path / "robots.lock", use(*(routes if is_first else routes[::-1])))
    assert [(change.example, change.after) for change in changes] == [(example, "") for example in examples]


def test_several_hosts():
    live, hidden = policy(), policy(indexable=False)
    old, new = {"a.test": live, "*.b.test": live, "*": hidden}, {"*.b.test": live, "x.b.test:81": hidden, "*": hidden}
    assert {change.host for change in between(old, new)} == {"a.test", "x.b.test:81"}
    assert between(old, new, host="y.b.test") == []


def test_past_the_bound_it_says_unproven(monkeypatch):
    monkeypatch.setattr(witnesses, "MOST_STEPS", 20_000)
    old = f"{STAR}Disallow: /\nAllow: /{'*a' * 12}\n"
    assert [change.kind for change in between_texts(old, f"{old}Disallow: /{'*a*b' * 5}")] == ["unproven"]


def test_the_command(tmp_path, capsys):
    def run(*arguments):
        status = cli.run(["diff", *map(str, arguments)], program="test")
        return status, *capsys.readouterr()

    old, new, urls = (tmp_path / name for name in ("old.txt", "new.txt", "urls.txt"))
    old.write_text("")
    new.write_text("User-agent: Yeti\nDisallow: /*.pdf$")
    urls.write_bytes(b"\xef\xbb\xbfhttps://a.test/a.pdf \r\n\r\n/b\r\n")
    assert run(old, old) == (0, "No change in who may crawl or index.\n", "")
    assert run(old, new) == (1, "Yeti loses /*.pdf$\n  /x.pdf: allowed -> disallowed\n1 change.\n", "")
    (change,) = json.loads(run(old, new, "--json", "--urls", urls)[1])
    assert list(change.values())[:6] == ["crawl", ["Yeti"], "/x.pdf", "allowed", "disallowed", 1]
    assert json.loads(run(old, new, "--json")[1])[0]["urls"] is None
    assert "line 1 of" in run(old, new, "--urls", new)[2]
    with stand_in(lambda path, body: (200, {}, new.read_bytes())) as site:
        assert run(new, site.url)[0] == 0
    assert run(new, f"http://127.0.0.1:{free_port()}")[0] == 2
