"""Refusing bots, on every adapter."""

import logging

import pytest

from robots_middleware import Enforce, Group, Policy, Sitemap, bots, current_bot

from .support.clients import BROWSER, GOOGLEBOT, GPTBOT, ORIGIN
from .support.stacks import Page

RULES = [Group("*", disallow=["/cart/", "/*?sort="]), Group(bots.AI_TRAINING, disallow="/")]


def test_a_refusal_is_uncacheable_text_and_the_app_does_not_run(site, caplog):
    ran = []
    client = site(Policy(rules=RULES, enforce=True), Page("/secret-word", run=lambda: ran.append(1) or "page"))
    reply = client.get("/secret-word", GPTBOT)
    assert (reply.status, reply.header("cache-control"), ran) == (403, "no-store", [])
    assert reply.header("content-type") == "text/plain; charset=utf-8"
    assert reply.text == "This site's /robots.txt disallows this request.\n"
    assert client.get("/secret-word", GPTBOT, method="HEAD").body == b""
    record = caplog.records[0]
    assert (record.name, record.bot, record.rule) == ("robots_middleware", "GPTBot", "Disallow: /")


@pytest.mark.parametrize(
    ("target", "agent", "method", "status"),
    [
        ("/post", GPTBOT, "POST", 403),
        ("/robots.txt", GPTBOT, "GET", 200),
        ("/.well-known/security.txt", GPTBOT, "GET", 200),
        ("/hooks/1", GPTBOT, "GET", 200),
        ("/0123456789abcdef.txt", GPTBOT, "GET", 200),
        ("/post", GOOGLEBOT, "GET", 200),
        ("/cart/", GOOGLEBOT, "GET", 403),
        ("/%63art/", GOOGLEBOT, "HEAD", 403),
        ("/?sort=x", GOOGLEBOT, "GET", 403),
        ("/cart/", GOOGLEBOT, "POST", 200),
        ("/cart/", BROWSER, "GET", 200),
        ("/cart/", None, "GET", 200),
        ("/cart/", "curl/8.5.0", "GET", 200),
        ("/post", "x" * 512 + " GPTBot", "GET", 200),
    ],
)
def test_who_is_refused_and_explain_agrees(site, target, agent, method, status):
    sitemap = Sitemap(indexnow_key="0123456789abcdef")
    policy = Policy(origin=ORIGIN, rules=RULES, sitemap=sitemap, enforce=Enforce(exempt="/hooks/"))
    assert site(policy).get(target, agent, method=method).status == status
    if method != "POST":
        assert policy.explain(target, agent).refused == (status == 403)


def test_a_banned_bot_may_read_the_licence(site):
    licences = [f"{ORIGIN}/terms/licence.xml", "https://other.test/theirs.xml"]
    client = site(
        Policy(origin=ORIGIN, rules=Group("GPTBot", disallow="/", fields={"License": licences}), enforce=True)
    )
    assert [client.get(path, GPTBOT).status for path in ("/terms/licence.xml", "/theirs.xml", "/terms/")] == [
        200,
        403,
        403,
    ]


def test_nobody_is_refused_unless_enforcement_is_on(site):
    policy = Policy(rules=RULES)
    assert site(policy).get("/post", GPTBOT).status == 200
    assert policy.explain("/post", GPTBOT)[:4] == (False, False, "Disallow: /", "GPTBot")


def test_an_escape_in_a_rule_never_widens_a_disallow_or_voids_an_allow(site):
    rules = Group("*", disallow=["/*%2F", "/wiki/", "/tag%3A"], allow=["/wiki/Help%3A", "/wiki/*%2Fa"])
    client = site(Policy(rules=rules, enforce=True))
    for path, status in {"/a/b": 200, "/wiki/Help%3Ax": 200, "/wiki/b%2Fa": 200, "/tag%3Ax": 403}.items():
        assert client.get(path, GOOGLEBOT).status == status, path


@pytest.mark.parametrize("status", [404, 444])
def test_the_status_can_be_chosen(site, status):
    assert site(Policy(rules=RULES, enforce=Enforce(status=status))).get("/", GPTBOT).status == status


def test_report_only_serves_and_reports(site, caplog):
    decisions = []
    client = site(Policy(rules=RULES, enforce=Enforce(report_only=True, on_decision=decisions.append)))
    for agent in (GPTBOT, GOOGLEBOT, BROWSER, "curl/8"):
        assert client.get("/post", agent).status == 200
    client.get("/robots.txt", GPTBOT)
    assert [(d.bot, d.path, d.allowed, d.refused, d.reason) for d in decisions] == [
        ("GPTBot", "/post", False, False, "disallowed"),
        ("Googlebot", "/post", True, False, None),
        ("GPTBot", "/robots.txt", True, False, None),
    ]
    assert caplog.messages == ["Would refuse GPTBot at /post (Disallow: /)"]


def test_a_failing_on_decision_changes_nothing(site, caplog):
    client = site(Policy(rules=RULES, enforce=Enforce(on_decision=lambda decision: 1 / 0)))
    assert [client.get("/post", agent).status for agent in (GOOGLEBOT, GPTBOT)] == [200, 403]
    assert sum(record.levelno == logging.ERROR for record in caplog.records) == 2


@pytest.mark.parametrize("enforce", [False, True])
def test_current_bot(site, enforce):
    def describe():
        bot = current_bot()
        return f"{bot} {bot.operator} {bot.purpose} {bot.verified}" if bot else "nobody"

    client = site(Policy(enforce=enforce), Page("/who", run=describe))
    assert client.get("/who", GOOGLEBOT).text == "Googlebot Google search None"
    assert client.get("/who").text == "nobody"
    assert current_bot() is None
