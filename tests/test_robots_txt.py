"""The protocol: parsing, matching and rendering."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from protego import Protego

from robots_middleware import Group, Policy, PolicyError, RobotsTxt, bots

from .support.clients import Client
from .support.stacks import wsgi


def served(*rules):
    return Client(wsgi(Policy(rules=rules), [], None)).get("/robots.txt").text


def both_ways(content):
    parsed = RobotsTxt.parse(content)
    return parsed, RobotsTxt.parse(parsed.render())


def test_googles_conformance_cases(data):
    checked = 0
    for topic in json.loads((data / "google-conformance.json").read_text("utf-8")):
        for case in topic["cases"]:
            expected = case["allowed"] != ("we_differ" in case)
            for document in both_ways(topic["robots_latin1"].encode("latin-1")):
                assert document.allows(case["agent"], case["url"]) == expected, (topic["topic"], case)
            checked += "we_differ" not in case
    assert checked == 140


def test_googles_verdicts_on_real_files(data):
    checked = 0
    for line in (data / "real-robots-verdicts.jsonl").read_text("utf-8").splitlines():
        entry = json.loads(line)
        documents = both_ways((data / "real-robots" / entry["file"]).read_bytes())
        for agent, path, allowed in entry["cases"]:
            assert [document.allows(agent, path) for document in documents] == [allowed] * 2, (entry["file"], path)
            checked += 1
    assert checked == 9775


@pytest.mark.parametrize(
    ("content", "agent", "url", "allowed"),
    [
        ("User-agent: *\nDisallow: /", "a", "/robots.txt", True),
        ("User-agent: *\nDisallow: /baz", "a", "/%62az", False),
        ("User-agent: *\nDisallow: /a%2fb", "a", "/a%2Fb", False),
        ("User-agent: *\nDisallow: /a%2Fb", "a", "/a/b", True),
        ("User-agent: *\nDisallow: /a%2A", "a", "/a*", False),
        ("User-agent: *\nDisallow: /a%2A", "a", "/ab", True),
        ("User-agent: *\nDisallow: /a$b", "a", "/a$b", False),
        ("User-agent: *\nDisallow: /*q=", "a", "https://h.test?q=x#f", False),
        (b"User-agent: *\nDisallow: /caf\xe9", "a", "/caf%E9", False),
        ("User-agent: MJ12bot\nDisallow: /", "MJ", "/", True),
        ("User-agent: MJ12bot/1.4\nDisallow: /", "mj12bot", "/", False),
        ("User-agent: ChatGPT  Agent\nDisallow: /", "ChatGPT Agent", "/", False),
        ("User-agent: *bot\nDisallow: /", "a", "/", True),
        ("User-agent: * and more\nDisallow: /", "a", "/", False),
        ("User-agent: *\vmore\nDisallow: /", "a", "/", False),
        ("User-agent: *\fmore\nDisallow: /", "a", "/", False),
        ("User-agent: a\nCrawl-delay: 1\n\nUser-agent: b\nDisallow: /", "a", "/", False),
        ("User agent: a\nDisalow: /", "a", "/", False),
        ("User-agent a\nDisallow / x", "a", "/", True),
        ("User-agent: *\nDisallow: /\nUser-agent: a", "a", "/", True),
        ("User-agent: *\nDisallow:/" + "a" * 20_000, "a", "/" + "a" * 16_653, False),
        ("User-agent: *\nDisallow:/" + "a" * 20_000, "a", "/" + "a" * 16_652, True),
        ("\ufeff\ufeffUser-agent: *\nDisallow: /", "a", "/", True),
        ("User-agent: *\n\x01Disallow: /", "a", "/", True),
        ("User-agent: *\n# note\u2028Disallow: /", "a", "/", True),
    ],
)
def test_the_finer_points(content, agent, url, allowed):
    assert [document.allows(agent, url) for document in both_ways(content)] == [allowed] * 2


CLEAN = "# Menu\nUser-agent: *\nDisallow: /a # why\nContent-Signal: ai-train=no\n\nLicense: https://a.test/l.xml\n"


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("User-agent", "USER-AGENT")
        .replace("Disallow", "disallow")
        .replace("-Signal", "-signal")
        .encode(),
        CLEAN.replace(": ", " \t:  ").replace("\n", " \t\n  ").encode(),
        CLEAN.rstrip().encode(),
    ],
)
def test_a_file_as_people_save_it_is_served_like_the_clean_one(tmp_path, saved):
    (tmp_path / "robots.txt").write_bytes(saved)
    assert served(tmp_path / "robots.txt") == CLEAN


def test_a_latin_1_comment_harms_nothing():
    document = RobotsTxt.parse(CLEAN.replace("Menu", "Café").encode("latin-1"))
    assert document.render() == CLEAN.replace("Menu", "Caf\ufffd")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.encode("utf-16"), "UTF-16"),
        (CLEAN.encode("utf-16-be"), "UTF-16"),
        (b"<!doctype html>\n<a href='https://a.test'>Not found</a>", "HTML"),
        (CLEAN.encode() * 6000, "500 KiB"),
    ],
)
def test_a_file_that_cannot_be_right_is_refused(tmp_path, content, cause):
    (tmp_path / "robots.txt").write_bytes(content)
    with pytest.raises(PolicyError, match=f"robots.txt .*{cause}"):
        Policy(rules=tmp_path / "robots.txt")


def test_a_file_of_comments_is_fine():
    assert served(RobotsTxt.parse("# Nothing yet\n")) == "# Nothing yet\n"


def test_files_and_groups_never_run_into_each_other():
    text = served(
        Group("a", disallow="/a"),
        RobotsTxt.parse("Disallow: /stray\nUser-agent: b\nCrawl-delay: 5"),
        Group("c", disallow="/"),
    )
    document = RobotsTxt.parse(text)
    assert [document.allows(*case) for case in [("a", "/stray"), ("b", "/"), ("c", "/")]] == [True, True, False]


def test_how_groups_are_written():
    text = served(
        Group("*", disallow=["/a", "*.pdf$", "/c#-tips", "/café x"], allow=["/a/b", "/a"], comment="one\nDisallow: /"),
        Group(
            {"b", "A"},
            crawl_delay=0.4,
            fields={"Content-Signal": "ai-train=no", "Clean-param": ["x", "y"]},
            inherit=False,
        ),
        Group("iaskspider/2.0", crawl_delay=10, disallow="", inherit=False),
    )
    assert text.split("\n\n") == [
        "# one\n# Disallow: /\nUser-agent: *\nDisallow: /caf%C3%A9%20x\nDisallow: /c%23-tips\nDisallow: /*.pdf$\n"
        "Allow: /a/b\nAllow: /a\nDisallow: /a",
        "User-agent: A\nUser-agent: b\nCrawl-delay: 0.4\nContent-Signal: ai-train=no\nClean-param: x\nClean-param: y\n"
        "Disallow:",
        "User-agent: iaskspider\nCrawl-delay: 10\nDisallow:\n",
    ]
    assert Protego.parse(text).can_fetch("https://a.test/contact", "Googlebot")


def test_inherit_repeats_the_star_rules_and_own_rules_win():
    star = RobotsTxt.parse("User-agent: *\nDisallow: /cart/\nAllow: /open")
    text = served(Group("a", disallow="/open", inherit=True), Group("b", inherit=False), star)
    assert text.startswith("User-agent: a\nDisallow: /cart/\nDisallow: /open\n\nUser-agent: b\nDisallow:\n")


def naive_allows(rules, path):
    def matches(pattern):
        body = ".*".join(map(re.escape, pattern.removesuffix("$").split("*")))
        return re.match(body + (r"\Z" if pattern.endswith("$") else ""), path)

    return max(((len(pattern), allow) for allow, pattern in rules if matches(pattern)), default=(0, True))[1]


patterns = st.builds(
    "".join, st.tuples(st.sampled_from("/*"), st.text("ab/*?", max_size=6), st.sampled_from(["", "$"]))
)


@given(st.lists(st.tuples(st.booleans(), patterns), max_size=12), st.lists(st.text("ab/?", max_size=8), min_size=20))
def test_the_matcher_agrees_with_a_naive_one(rules, paths):
    lines = "".join(f"{'Allow' if allow else 'Disallow'}: {pattern}\n" for allow, pattern in rules)
    document = RobotsTxt.parse(f"User-agent: *\n{lines}")
    for path in paths:
        assert document.allows("a", f"/{path}") == naive_allows(rules, f"/{path}")


fragments = st.sampled_from(
    [
        *(b"User-agent: a\n", b"User-agent: *\n", b"User-agent", b"Allow: /", b"Disallow: /", b"disallow", b"Sitemap"),
        *(b"Crawl-delay: 1\n", b"\n", b"\r", b":", b" ", b"\t", b"#", b"a", b"*", b"$", b"%", b"%61", b"\xc3\xa9"),
        *(b"\xff", b"\x00", b"\x0b", b"\xef\xbb\xbf", b"index.html"),
    ]
)


@given(st.lists(fragments | st.binary(max_size=2), max_size=30).map(b"".join))
def test_render_means_the_same_and_is_stable(content):
    parsed, again = both_ways(content)
    assert again.render() == parsed.render()
    for agent in ("a", "b"):
        for path in ("/", "/a", "/aa", "/é", "/%FF", "/a a", "/%00", "/*", "/:"):
            assert parsed.allows(agent, path) == again.allows(agent, path)


def test_a_pattern_that_makes_regular_expressions_backtrack():
    document = RobotsTxt.parse("User-agent: *\nDisallow: /" + "*a" * 500 + "*b$")
    assert document.allows("a", "/b" + "a" * 65_536)
    assert not document.allows("a", "/" + "a" * 65_536 + "b")


SIGNAL = "__usage_ai-training"


@pytest.mark.parametrize(
    ("rules", "is_written"),
    [
        ([Group(bots.AI_TRAINING, disallow="/")], True),
        ([Group(bots.AI - {"GPTBot"}, disallow="/*", crawl_delay=5)], True),
        ([Group("*", disallow="/a"), Group(bots.AI, disallow="/", inherit=True)], True),
        ([Group(SIGNAL, disallow="/a")], True),
        ([Group(bots.AI_TRAINING, crawl_delay=10)], False),
        ([Group(bots.AI, disallow="/members/")], False),
        ([Group(sorted(bots.AI | bots.SEO), disallow="/", allow="/open")], False),
        ([Group(name, disallow="/$") for name in bots.AI], False),
        ([Group("*", allow="/open"), Group(bots.AI, disallow="/", inherit=True)], False),
    ],
)
def test_a_set_never_publishes_consent_to_training(rules, is_written):
    assert (SIGNAL in served(*rules)) == is_written


def test_star_says_nothing_about_training():
    assert RobotsTxt.parse("User-agent: *\nDisallow: /").allows(SIGNAL, "/")


def test_a_group_inherits_the_signals_that_it_does_not_state_itself():
    everyone = RobotsTxt.parse(
        "User-agent: *\ncontent-signal: ai-train=no\nContent-Usage: train-ai=n\nHost: a\nAllow: /"
    )
    text = served(everyone, Group("a", inherit=True), Group("b", fields={"Content-Signal": "search=no"}, inherit=True))
    assert text.split("\n\n")[1:] == [
        "User-agent: a\nContent-Signal: ai-train=no\nContent-Usage: train-ai=n\nAllow: /",
        "User-agent: b\nContent-Signal: search=no\nContent-Usage: train-ai=n\nAllow: /\n",
    ]


def test_a_repeated_rule_is_matched_once_and_by_its_first_line():
    section = RobotsTxt.parse("User-agent: *\n" + "Disallow: /a\n" * 1000)._sections.everyone
    assert [rule.line.number for rule in section.index.matches("/a")] == [2]
