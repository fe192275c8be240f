"""What `check` finds, and what it leaves alone."""

import flask
import pytest

from robots_middleware import (
    Group,
    Policy,
    PolicyError,
    RobotsTxt,
    Sitemap,
    Url,
    add_tags,
    bots,
    in_sitemap,
    noindex,
    testing,
)
from robots_middleware._tools.audit.findings import KINDS
from robots_middleware._tools.audit.run import check
from robots_middleware._tools.targets import open_target
from robots_middleware.flask import Robots

from .support.clients import ORIGIN
from .support.stacks import Page

STAR = "User-agent: *\n"


def found(target):
    return list(dict.fromkeys(check(open_target(target), None, print)))


def ids(target):
    return [finding.id for finding in found(target)]


@pytest.fixture
def in_file(tmp_path):
    def check(text):
        (tmp_path / "robots.txt").write_bytes(text if isinstance(text, bytes) else text.encode())
        return [(finding.id, finding.line) for finding in found(tmp_path / "robots.txt")]

    return check


@pytest.mark.parametrize(
    "text",
    [
        "",
        f"{STAR}Disallow:",
        f"\ufeff# Hello\r\n{STAR.upper()} disallow : /admin/ \r\nSitemap: https://a.test/s.xml",
        f"{STAR}Disallow: /a\nContent-Signal: /b/ search=yes, ai-train=no\nContent-Usage: train-ai=n\nX-Own: 1",
        f"{STAR}Disallow: /a\nUser-agent: GPTBot\nUser-agent: AcmeBot\nDisallow: /",
        f"{STAR}Disallow: /a\nUser-agent: Googlebot\nAllow: /a\nUser-agent: Mediapartners-Google\nDisallow:",
        f"{STAR}Disallow: /\nAllow: /$",
        f"{STAR}Disallow: /*.json$\nDisallow: /*.jsp\nUser-agent: YandexNews\nUser-agent: Exabot\nDisallow: /",
    ],
)
def test_a_correct_file_has_no_findings(in_file, text):
    assert in_file(text) == []


@pytest.mark.parametrize(
    ("text", "kind", "line"),
    [
        (f"{STAR}Disallow: /", "site-closed", 2),
        ("User-agent: Googlebot\nDisallow: /*", "site-closed", 2),
        (f"{STAR}Disallow: /\nUser-agent: Googlebot\nAllow: /", "engine-blocked", 2),
        ("User-agent: bingbot\nCrawl-delay: 5\n\nUser-agent: BadBot\nDisallow: /x", "groups-fused", 2),
        (f"{STAR}Disallow: /admin\nUser-agent: Googlebot\nAllow: /", "group-escapes", 3),
        (f"{STAR}Allow: /\n\n{STAR}Disallow: /", "disallow-void", 5),
        ("User-agent: GPTBot\nDisallow: /\nAllow: /*", "disallow-void", 2),
        (f"{STAR}Disallow: /*.css$", "assets-blocked", 2),
        (f"{STAR}Disallow: /static/", "assets-blocked", 2),
        (f"{STAR}Disalow: /a", "misspelt-key", 2),
        (f"{STAR}Disallow /a", "misspelt-key", 2),
        (f"{STAR}Alow: /a", "misspelt-key", 2),
        (f"{STAR}Disallow: /a\n/b", "unreadable-line", 3),
        ("User-agent: Googlbot\nDisallow: /a", "unknown-bot", 1),
        ("User-agent: GTPBot\nDisallow: /a", "unknown-bot", 1),
        ("User-agent: GPT-Bot\nDisallow: /a", "unknown-bot", 1),
        ("User-agent: GPTBot, CCBot\nDisallow: /a", "unknown-bot", 1),
        ("User-agent: HTTP::Lite\nDisallow: /", "name-not-enforced", 1),
        ("User-agent: Code\nDisallow: /", "name-not-enforced", 1),
        ("User-agent: Firefox/7.0\nDisallow: /", "name-not-enforced", 1),
        ("User-agent: __usage_ai-training\nDisallow: /a", "training-consent", 1),
        (f"Disallow: /a\n{STAR}Disallow:", "rule-outside-group", 1),
        (f"{STAR}Disallow: admin", "rule-without-slash", 2),
        (f"{STAR}Crawl-delay: 5s", "bad-crawl-delay", 2),
        (f"{STAR}Noindex: /a", "noindex-line", 2),
        ("Sitemap: /sitemap.xml", "relative-sitemap", 1),
        (f"{STAR}Content-Signal: train-ai=no", "ai-signal-spelling", 2),
        (f"{STAR}Content-Usage: train-ai=no", "ai-signal-spelling", 2),
        ("#" * 100 + "\n" * 600_000, "file-too-large", None),
        (STAR.encode("utf-16"), "file-unreadable", None),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_mistake_in_a_file(in_file, text, kind, line):
    assert in_file(text) == [(kind, line)]


@pytest.mark.parametrize(
    ("line", "kind", "corrected"),
    [
        ("User-agent: * Disallow: /private/", "lines-joined", ["User-agent: *", "Disallow: /private/"]),
        (r"User-agent: *\nDisallow: /a", "lines-joined", ["User-agent: *", "Disallow: /a"]),
        ("Disallow: /a/Disallow: /b/", "lines-joined", ["Disallow: /a/", "Disallow: /b/"]),
        ("User-agent: all", "unknown-bot", ["User-agent: *"]),
        ('User-agent: "*"', "unknown-bot", ["User-agent: *"]),
        ("User-agent:\u00a0GPTBot", "unknown-bot", ["User-agent: GPTBot"]),
        ("User-agent: AI", "unknown-bot", ["User-agent: GPTBot", "User-agent: ClaudeBot"]),
        ("User-agent: ChatGPT", "unknown-bot", ["User-agent: GPTBot", "User-agent: ChatGPT-User"]),
        ("User-agent: GPTBot ClaudeBot", "unknown-bot", ["User-agent: GPTBot", "User-agent: ClaudeBot"]),
        ("User-agent: GPTBot; AcmeBot", "unknown-bot", ["User-agent: GPTBot", "User-agent: AcmeBot"]),
        ("User-agent: Mozilla/5.0 (compatible; GPTBot/1.2)", "unknown-bot", ["User-agent: GPTBot"]),
        ("Disallow: /a/, /b/", "rule-misread", ["Disallow: /a/", "Disallow: /b/"]),
        ("Disallow: /a/ and /b/", "rule-misread", ["Disallow: /a/", "Disallow: /b/"]),
        ("Allow: /a /b", "rule-misread", ["Allow: /a", "Allow: /b"]),
        ("Disallow: / private/", "rule-misread", ["Disallow: /private/"]),
        ("Disallow: /a/;", "rule-misread", ["Disallow: /a/"]),
        (r"Disallow: /*\.pdf$", "rule-misread", ["Disallow: /*.pdf$"]),
        ("Disallow: /a/ // staff only", "rule-misread", ["Disallow: /a/ # staff only"]),
        ("Disallow: https://site.test/a?b", "rule-without-slash", ["Disallow: /a?b"]),
        ('Disallow: "/a/"', "rule-without-slash", ["Disallow: /a/"]),
        ("Disallow: ?print=1", "rule-without-slash", ["Disallow: /*?print=1"]),
        ("Disallow: .pdf", "rule-without-slash", ["Disallow: /*.pdf$"]),
        ("Block: /a", "misspelt-key", ["Disallow: /a"]),
        ("/a/", "unreadable-line", ["Disallow: /a/"]),
        ("https://site.test/sitemap.xml", "unreadable-line", ["Sitemap: https://site.test/sitemap.xml"]),
        ("Sitemap: site.test/map.xml", "relative-sitemap", ["Sitemap: https://site.test/map.xml"]),
        ("Crawl-delay: 10 seconds", "bad-crawl-delay", ["Crawl-delay: 10"]),
    ],
)
def test_a_beginners_mistake_gets_the_corrected_line(tmp_path, in_file, line, kind, corrected):
    assert in_file(f"{STAR}Allow: /x\n{line}") == [(kind, 3)]
    assert [text for text in corrected if f"'{text}'" not in found(tmp_path / "robots.txt")[0].message] == []
    assert in_file("\n".join([f"{STAR}Allow: /x", *corrected])) == []


@pytest.mark.parametrize(
    "only", ["Sitemap: https://a.test/s", "Content-Signal: search=yes", "Host: a", "Clean-param: b"]
)
def test_only_a_rule_ends_a_group(in_file, only):
    assert in_file(f"User-agent: bingbot\n{only}\n\nUser-agent: BadBot\nDisallow: /x") == [("groups-fused", 2)]


@pytest.mark.parametrize("text", ["/private/", "block /private/"])
def test_a_text_with_no_rule_is_told_how_to_write_one(tmp_path, in_file, text):
    assert in_file(text) == [("file-unreadable", None)]
    told = str(found(tmp_path / "robots.txt")[0])
    assert ("'Disallow: /private/'" in told, "UTF" in told) == (True, False)


def test_a_hidden_site_gets_a_note(run):
    status, printed, note = run("check", "--strict", app=Policy(indexable=False))
    assert (status, printed, "is hidden" in note) == (0, "No findings.\n", True)


def test_a_mark_on_the_whole_app():
    app = noindex(flask.Flask(__name__))
    app.get("/")(lambda: "")
    Robots(app, Policy(origin=ORIGIN))
    assert ids(app) == ["site-closed"]


def test_every_real_file_can_be_checked(data):
    kinds = {finding.id for path in (data / "real-robots").iterdir() for finding in found(path)}
    assert {"noindex-line", "group-escapes"} <= kinds <= set(KINDS)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"rules": [Group("*", disallow="/a"), Group(bots.AI, disallow="/"), Group("bingbot", inherit=True)]}, []),
        ({"indexable": False, "origin": None}, []),
        ({"origin": None}, ["no-origin"]),
        ({"tags": {"/": "noindex"}}, ["site-closed"]),
        ({"tags": {"text/html": "noindex"}}, ["site-closed"]),
        ({"tags": {"/": "unavailable_after: 2020-01-01"}}, ["site-closed"]),
        ({"tags": {"/": "googlebot: noindex"}}, ["engine-blocked"]),
        ({"tags": {"text/*": "bingbot: none"}}, ["engine-blocked"]),
        ({"tags": {"/": "noindex", "/$": "index", "image/*": "noindex"}}, []),
        ({"tags": {"/a/": "noindex"}, "rules": Group("*", disallow="/a")}, ["noindex-hidden"]),
        ({"tags": {"/a/": "noindex"}, "rules": Group("*", disallow="/a/b")}, ["noindex-hidden"]),
        ({"indexable": False, "rules": Group("*", disallow="/")}, ["noindex-hidden"]),
        ({"tags": {"/a/": "noindex"}, "costly": "/a/*?"}, []),
        ({"rules": [Group("*", disallow="/a"), Group("bingbot", inherit=False)]}, ["group-escapes"]),
        ({"rules": Group("ClaudBot", disallow="/")}, ["unknown-bot"]),
        ({"rules": RobotsTxt.parse(f"{STAR}Noindex: /a")}, ["noindex-line"]),
        ({"rules": Group("*", disallow=["/users/{id}", "/u/<int:id>/edit"])}, ["route-in-rule"] * 2),
        ({"rules": lambda: 1 / 0}, ["rules-failed"]),
        ({"sitemap": Sitemap(lambda: 1 / 0)}, ["sitemap-failed"]),
        ({"sitemap": Sitemap(["bad"])}, ["sitemap-empty", "sitemap-dropped"]),
        *(
            (
                {"sitemap": Sitemap(Url("/", alternates={code: "/", "zh-Hant-TW": "/", "x-default": "/"}))},
                ["hreflang-unsupported"],
            )
            for code in ("en-UK", "es-419", "eng", "gb")
        ),
        ({"sitemap": Sitemap("/"), "rules": Group("*", disallow="/*.xml$")}, ["sitemap-blocked"]),
    ],
)
def test_a_mistake_in_a_policy(settings, expected):
    assert ids(Policy(**{"origin": ORIGIN, **settings})) == expected


def test_mistakes_that_need_the_routes(routed_site):
    policy = Policy(
        origin=ORIGIN,
        rules=Group("*", disallow="/me/"),
        tags={"/acount/": "noindex", "/account": "noindex", "/p/old-": "noindex"},
        sitemap=Sitemap(["/p/1", "/account/"]),
    )
    pages = Page("/robots.txt"), Page("/me/{name}", (noindex,)), Page("/account/"), Page("/p/{slug}")
    findings = found(routed_site(policy, *pages).app)
    assert [(finding.id, finding.source) for finding in findings] == [
        ("shadowed", "route /robots.txt"),
        ("unused-tag-pattern", "tags['/acount/']"),
        ("noindex-hidden", "/robots.txt"),
        ("sitemap-dropped", "/sitemap.xml"),
    ]
    assert findings[-1].message == "1 left out of 'pages' as noindex: '/account/'."


def test_a_hidden_route_is_a_finding_only_if_it_was_asked_for(routed_site):
    policy = Policy(origin=ORIGIN, rules=Group("*", disallow="/search"))
    pages = Page("/"), Page("/me", (noindex,)), Page("/search"), Page("/both", (noindex, in_sitemap))
    assert [f.message for f in found(routed_site(policy, *pages, lists_all=True).app)] == [
        "1 left out of 'pages' as noindex: '/both'."
    ]


def test_a_url_outside_the_sitemaps_folder():
    target = open_target(Policy(origin=ORIGIN, sitemap=Sitemap(["/blog/", "/about"])), mount="/blog")
    assert [(finding.id, "/about" in finding.message) for finding in check(target, None, print)] == [
        ("sitemap-scope", True)
    ]


def test_a_static_file_that_we_shadow(tmp_path):
    (tmp_path / "robots.txt").touch()
    app = flask.Flask(__name__, static_folder=tmp_path, static_url_path="")
    Robots(app, Policy(origin=ORIGIN, rules=Group("*", disallow="/a")))
    assert [finding.source for finding in found(app)] == [str(tmp_path / "robots.txt")]


def test_assertions_pass_and_fail_with_the_explanation(routed_site):
    policy = Policy(origin=ORIGIN, rules=Group("*", disallow="/both"))
    app = routed_site(policy, Page("/me", (noindex,)), Page("/both", (noindex,))).app
    testing.assert_indexable(app, "/")
    testing.assert_noindex(app, "/me")
    testing.assert_allowed(app, "/me", "GPTBot")
    testing.assert_disallowed(policy, "/both", "GPTBot")
    testing.assert_no_findings(app, ignore="noindex-hidden")
    for assertion, arguments, explanation in [
        (testing.assert_indexable, ["/me"], "noindex from view"),
        (testing.assert_noindex, ["/"], "tags     none"),
        (testing.assert_noindex, ["/both"], "its noindex is never seen"),
        (testing.assert_allowed, ["/both", "GPTBot"], "line 2: Disallow: /both"),
        (testing.assert_disallowed, ["/", "GPTBot"], "none matches"),
        (testing.assert_no_findings, [], r"\[noindex-hidden\]"),
    ]:
        with pytest.raises(AssertionError, match=explanation):
            assertion(app, *arguments)


def test_assertions_count_add_tags_when_given_the_response():
    app = flask.Flask(__name__)
    app.get("/draft")(lambda: add_tags("noindex") or "")
    Robots(app, Policy())
    response = app.test_client().get("/draft")
    testing.assert_noindex(app, "/draft", response=response)
    with pytest.raises(AssertionError, match="noindex from the response"):
        testing.assert_indexable(app, "/draft", response=response)
    with pytest.raises(AssertionError, match="it answers 404"):
        testing.assert_indexable(app, "/none", response=app.test_client().get("/none"))


@pytest.mark.parametrize("arguments", [("private/x", "GPTBot"), ("GPTBot", "/private/x")])
def test_an_assertion_does_not_pass_on_what_is_not_a_url(arguments):
    with pytest.raises(PolicyError, match="neither a path"):
        testing.assert_allowed(Policy(rules=Group("*", disallow="/private/")), *arguments)


@pytest.mark.parametrize(
    ("settings", "missed"),
    [
        ({"rules": Group("*", disallow="/search")}, "/en/search, /fr/search."),
        ({"rules": Group("*", disallow=["/search", "/en/search"])}, "/fr/search."),
        ({"costly": "/search"}, "/en/search, /fr/search."),
        ({"costly": ["/search?q=", "/en/search?q="]}, "/fr/search?q=."),
        ({"costly": ["/search", "/en/search", "/fr/search"]}, None),
    ],
)
def test_a_pattern_that_misses_the_language_prefixes(routed_site, settings, missed):
    app = routed_site(Policy(origin=ORIGIN, **settings), Page("/en/search"), Page("/fr/search")).app
    messages = [finding.message for finding in found(app) if finding.id == "rule-misses-languages"]
    assert [message.partition("are at ")[2] for message in messages] == ([missed] if missed else [])
