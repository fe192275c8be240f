"""Who counts as which bot, and who never does."""

import re

import pytest
from crawleruseragents import CRAWLER_USER_AGENTS_DATA

from robots_middleware import Group, Policy, RobotsTxt, bots
from robots_middleware.bots._catalogue import catalogue

from .support.clients import BROWSER, GOOGLEBOT
from .support.servers import python

CLOSED = Policy(rules=Group("*", disallow="/"), enforce=True)
EVERY_SET = frozenset().union(*(getattr(bots, name) for name in bots.__all__))


def samples(*tags):
    return [
        agent for entry in CRAWLER_USER_AGENTS_DATA if set(tags) & set(entry["tags"]) for agent in entry["instances"]
    ]


def refused(policy, agents):
    return [agent for agent in agents if policy.explain("/page", agent).refused]


def banning(names):
    lines = "".join(f"User-agent: {name}\n" for name in names)
    return Policy(rules=RobotsTxt.parse(f"{lines}User-agent: *\nDisallow: /"), enforce=True)


@pytest.fixture
def people(data):
    return (data / "people-user-agents.txt").read_text("utf-8").splitlines()


def test_no_person_is_refused_with_every_known_name_banned(data, people):
    names = {*EVERY_SET, *(line.split("\t")[0] for line in (data / "ai-bots.tsv").read_text("utf-8").splitlines())}
    for path in (data / "real-robots").iterdir():
        names.update(re.findall(r"(?im)^\s*user-agent\s*:(.*)", path.read_text("latin-1")))
    policy = banning(names)
    assert len(people) == 215
    assert refused(policy, people) == []
    assert refused(policy, [GOOGLEBOT]) == [GOOGLEBOT]


def test_no_person_is_refused_with_every_word_that_they_send_banned(people):
    assert refused(banning({word for agent in people for word in re.findall(r"[\w.-]+", agent)}), people) == []


def test_star_holds_nine_in_ten_search_engines_and_archivers():
    crawlers = samples("search-engine", "archiver")
    assert len(refused(CLOSED, crawlers)) >= 0.9 * len(crawlers)


def test_star_holds_no_library_feed_reader_monitor_preview_or_webhook():
    hooks = [agent for agent in samples("seo") if re.search("hook|stripe|paypal|zapier|chargebee|ifttt", agent, re.I)]
    others = samples("http-library", "feed-reader", "monitoring", "browser-automation")
    previews = [agent for agent in samples("social-preview") if CLOSED.explain("/", agent).bot not in bots.AI]
    assert len(hooks) > 8
    assert refused(CLOSED, hooks + others + previews) == []


@pytest.mark.parametrize(
    "agent",
    [
        *("kube-probe/1.30", "ELB-HealthChecker/2.0", "GoogleHC/1.0", "GitHub-Hookshot/044aadd", "okhttp/4.12.0"),
        *("python-requests/2.32", "Acme Test Spider", "MyApp/3 CFNetwork/1494 Darwin/23.4", "Google-Cloud-Tasks"),
        "APIs-Google (+https://developers.google.com/webmasters/APIs-Google.html)",
        "Mozilla/5.0 (compatible; Google-Site-Verification/1.0)",
        "FreshRSS/1.11.2 (Linux; https://freshrss.org) like Googlebot",
        "Mozilla/5.0 AppleWebKit/537.36 (KHTML, like Gecko); compatible; ChatGPT-User/1.0; +https://openai.com/bot",
        "Mozilla/5.0 (Linux; Android 7.1.1; Yeti Build/NMF26Q) AppleWebKit/537.36 Chrome/99.0 Safari/537.36",
        "Mozilla/5.0 (Linux; Android 7.1.1; Yeti Build/NMF26Q; wv) Chrome/99.0 App/1 (https://app.test)",
        "Mozilla/5.0 (compatible; MSIE 10.0; Windows NT 6.1; Trident/6.0; Daum)",
        "YETI/2.0 (com.yeti.app; build:1; iOS 17.0.0) Alamofire/5.6.4",
        *(f"{app}/7.1 CFNetwork/1474 Darwin/23.0.0" for app in ("Daum", "SogouSearch", "Trove")),
    ],
)
def test_star_leaves_these_alone(agent):
    assert not CLOSED.explain("/page", agent).refused


@pytest.mark.parametrize(
    ("name", "agent", "is_refused"),
    [
        ("Scrapy", "Scrapy/2.13 (+https://scrapy.org)", True),
        ("python-requests", "python-requests/2.32", True),
        ("python", "python-requests/2.32", False),
        ("AcmeBot", "Mozilla/5.0 (compatible; acmebot/1.0)", True),
        ("AcmeBot", f"{BROWSER} AcmeBot/1.0", True),
        ("Acme", "Mozilla/5.0 (compatible; Acme/1.0; +https://acme.test/about)", True),
        ("Acme", f"{BROWSER} Acme/1.0", False),
        ("Acme", "Other/1.0 (+https://acme.test/acme)", False),
        ("Acme Test Spider", "Acme Test Spider/2", True),
        ("Spider", "Acme Test Spider", False),
        ("Spider", "Mozilla/5.0 (compatible; Baiduspider/2.0; +http://www.baidu.com/search/spider.html)", False),
        ("Twitterbot", "TelegramBot (like TwitterBot)", False),
        ("Mozilla", GOOGLEBOT, False),
        ("Mozilla", "Mozilla/5.0 (compatible; AcmeBot/1.0)", False),
        ("Google", GOOGLEBOT, False),
        ("Pinterest", "Pinterest/0.2 (+https://www.pinterest.com/bot.html)", True),
        ("Pinterest", "Pinterest/12.3 CFNetwork/1494 Darwin/23.4", False),
        ("ChatGPT Agent", "ChatGPT/1.2026 (iOS 19.1; iPhone17,1)", False),
        ("Instagram", "Mozilla/5.0 (Linux; Android 9; X19) Chrome/99 Instagram 1 Android (28/9; ABBOT; X19)", False),
        ("Daum", "Daum/7.1 CFNetwork/1474 Darwin/23.0.0", False),
        ("Acme", "Acme/7.1 CFNetwork/1474 Darwin/23.0.0", True),
        (bots.PREVIEWS, "Slackbot 1.0 (+https://api.slack.com/robots)", False),
        (bots.PREVIEWS, "Slackbot-LinkExpanding 1.0 (+https://api.slack.com/robots)", True),
        ("Google-Extended", "Google-Extended", False),
        ("Googlebot-News", GOOGLEBOT, False),
        ("facebookexternalhit", "facebookexternalhit/1.1", True),
    ],
)
def test_a_name_counts_only_as_the_clients_own(name, agent, is_refused):
    assert Policy(rules=Group(name, disallow="/"), enforce=True).explain("/page", agent).refused == is_refused


@pytest.mark.parametrize(
    ("closed", "opened", "agent", "allowed", "is_refused"),
    [
        ("*", None, "AdsBot-Google (+http://www.google.com/adsbot.html)", True, False),
        ("*", None, "__usage_ai-training", True, False),
        ("*", None, "Google-Extended", False, False),
        ("AdsBot-Google", None, "AdsBot-Google", False, True),
        ("Googlebot", None, "Googlebot-Image/1.0", False, True),
        ("Googlebot", None, "GoogleOther", True, False),
        ("*", "Googlebot", "Applebot/0.1", True, False),
        ("*", "msnbot", "bingbot/2.0", True, False),
        ("Yandex", None, "Mozilla/5.0 (compatible; YandexBot/3.0; +http://yandex.com/bots)", False, True),
        # Where it is not certain which group a bot obeys, one that allows it is enough.
        ("*", "Yandex", "Mozilla/5.0 (compatible; YandexNews/4.0; +http://yandex.com/bots)", False, False),
        ("*", "Baiduspider", "Mozilla/5.0 (compatible; Baiduspider-render/2.0)", False, False),
        ("Baiduspider-image", "Baiduspider", "Baiduspider-image", False, True),
        ("Googlebot", "Googlebot-News", GOOGLEBOT, False, False),
    ],
)
def test_each_bots_way_of_reading(closed, opened, agent, allowed, is_refused):
    rules = [Group(closed, disallow="/"), *([Group(opened, allow="/")] if opened else [])]
    decision = Policy(rules=rules, enforce=True).explain("/page", agent)
    assert (decision.allowed, decision.refused) == (allowed, is_refused)


def test_the_sets():
    assert bots.AI == bots.AI_TRAINING | bots.AI_SEARCH | bots.AI_ASSISTANTS
    assert {"GPTBot", "ClaudeBot", "Google-Extended", "__usage_ai-training"} <= bots.AI_TRAINING
    assert {"Googlebot", "bingbot", "Yeti", "Daum", "Baiduspider", "YandexBot"} <= bots.SEARCH
    assert bots.AI.isdisjoint({*bots.SEARCH, *bots.PREVIEWS, "Code", "Spider", "Operator", "Scrapy"})
    with pytest.raises(AttributeError, match="AI_TRAINING"):
        _ = bots.TRAINING


def test_every_catalogued_bot_is_recognised_by_its_own_name():
    policy = Policy(rules=Group([entry.bot for entry in catalogue().values()], disallow="/"), enforce=True)
    for entry in catalogue().values():
        decision = policy.explain("/", f"Mozilla/5.0 (compatible; {entry.bot}/1.0)")
        assert (decision.bot, decision.refused) == (entry.bot, not entry.control_only)
        assert set(entry.fallback) <= set(catalogue())


def test_the_long_tail_is_loaded_only_when_enforcement_needs_it():
    code = """
import sys
from robots_middleware import *
Policy(rules=Group("*", disallow="/")).explain("/", "SomeBot")
Policy(rules=Group("GPTBot", disallow="/"), enforce=True).explain("/", "SomeBot")
print("crawleruseragents" in sys.modules)
Policy(rules=Group("*", disallow="/"), enforce=True)
print("crawleruseragents" in sys.modules)
"""
    assert python(code).stdout.split() == ["False", "True"]
