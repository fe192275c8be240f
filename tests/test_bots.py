"""Who counts as which bot, and who never does."""

import re
import tomllib

import pytest
from crawleruseragents import CRAWLER_USER_AGENTS_DATA

from robots_middleware import Group, Policy, RobotsTxt, bots
from robots_middleware.bots._catalogue import catalogue
from robots_middleware.bots._identify import identify

from .support.clients import BROWSER, GOOGLEBOT
from .support.people import OUR_OWN, people
from .support.servers import ROOT, python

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


@pytest.mark.data
def test_no_person_is_refused_with_every_catalogued_name_banned():
    assert refused(banning(EVERY_SET), [*people(), GOOGLEBOT]) == [GOOGLEBOT]


def test_no_person_is_refused_with_every_known_name_banned(data):
    names = {*EVERY_SET, *(line.split("\t")[0] for line in (data / "ai-bots.tsv").read_text("utf-8").splitlines())}
    for path in (data / "real-robots").iterdir():
        names.update(re.findall(r"(?im)^\s*user-agent\s*:(.*)", path.read_text("latin-1")))
    policy = banning(names)
    assert len(people()) == 215 + len(OUR_OWN)
    assert refused(policy, people()) == []
    assert refused(policy, [GOOGLEBOT]) == [GOOGLEBOT]


@pytest.mark.data
def test_no_person_is_refused_with_every_word_that_they_send_banned():
    assert refused(banning({word for agent in people() for word in re.findall(r"[\w.-]+", agent)}), people()) == []


PEOPLE = [
    "ACME_K10/ WAP Browser/MAUI (HTTP PGDL; HTTPS) Profile/Q03C1-2.40 en-GB",
    "KitchenCast/1.2 (podcatcher; Using LWP)",
    "Recipes To Go/3.1 (Windows 11)",
    "Go/3.1",
    "git/2.50.1 (Linux 6.8; x64) vscode/1.110.0 (Visual Studio Code)",
    "Code/1.110.0",
    "Mozilla/5.0 (Macintosh) AppleWebKit/537.36 (KHTML, like Gecko) Code/1.110.0 Chrome/138.0 Electron/37.1",
    "ACME A1_TD/Linux/3.4.0 Android/4.4 Browser/AppleWebkit534.30 Mobile Safari/534.30 MicroMessenger/6.0.1",
    "Broker/2026.1 (com.broker.app; build:8; iOS 19.1) Titan/1.0",
    "Bolt/10 CFNetwork/1098.7 Darwin/19.0.0",
    "Spider Solitaire/4 CFNetwork/1494 Darwin/23.4",
    "Devin/2.1 (Android 15; Pixel 9)",
    "Mozilla/4.0 (compatible; MSIE 8.0; Windows NT 6.1; Embedded Web Browser from: http://maker.test/; Titan)",
]
LISTED = ["HTTP::Lite", "LWP::Simple", "Go!Zilla", "Code", "MicroMessenger", "Titan", "Bolt", "Spider", "git", "Devin"]
BLOCK_LIST = [*LISTED, "Embedded", *(f"Scraper{number}" for number in range(700))]


@pytest.mark.parametrize("agent", PEOPLE)
def test_a_block_list_refuses_no_person(agent):
    assert refused(banning(BLOCK_LIST), [agent]) == []
    assert not (identify(agent) and identify(agent).is_bot)


@pytest.mark.parametrize("agent", ["Spider Solitaire/5.2 (iPhone; iOS 17.0; Scale/3.00)", "Spider Solitaire/5.2"])
def test_no_name_is_cut_to_a_bare_role(agent):
    assert not Policy(rules=Group("spider", disallow="/"), enforce=True).explain("/", agent).refused


def test_a_block_list_refuses_whoever_gives_a_listed_name_whole():
    listed = ["HTTP::Lite/2.44", "LWP::Simple/6.00 libwww-perl/6.05", "Go!Zilla 3.5 (www.gozilla.test)", "Scraper7/1"]
    listed += ["Mozilla/5.0 (compatible; Titan/2.0; +https://titan.test)", "Code/2.0 (+https://code.test/bot)"]
    assert refused(banning(BLOCK_LIST), listed) == listed


def test_a_cut_name_adds_nothing_to_the_rules_of_the_client_that_has_it_whole():
    text = "User-agent: Go!Zilla\nDisallow: /\n\nUser-agent: Go\nDisallow: /x"
    policy = Policy(rules=RobotsTxt.parse(text), enforce=True)
    assert [policy.explain(path, "Go/1.0").refused for path in ("/", "/x")] == [False, True]
    assert not RobotsTxt.parse(text).allows("Go", "/")


@pytest.mark.parametrize(
    ("agent", "kind", "name"),
    [
        (GOOGLEBOT, "catalogued", "Googlebot"),
        (
            "Mozilla/5.0 (Linux; Android 8.0; Pixel 2 Build/OPD3; Storebot-Google/1.0) Chrome/81",
            "catalogued",
            "Storebot-Google",
        ),
        ("Scrapy/2.13 (+https://scrapy.org)", "tool", "Scrapy"),
        ("Wget/1.21.3 (linux-gnu)", "tool", "Wget"),
        ("Python/3.11 aiohttp/3.9", "tool", "aiohttp"),
        (BROWSER.replace("Chrome", "HeadlessChrome"), "tool", "HeadlessChrome"),
        ("AcmeBot/1.0 (+https://acme.test)", "declared", "AcmeBot"),
        ("Mozilla/5.0 (compatible; Acme Indexer/1.0; +https://acme.test)", "declared", "Acme Indexer"),
        (f"{BROWSER} Acme/2 (+https://acme.test)", "declared", "Acme"),
        ("Acme/1.0 Wget/1.21", "undeclared", "Acme"),
        ("Acme/7.1 CFNetwork/1474 Darwin/23.0.0", "app", "Acme"),
    ],
)
def test_who_a_client_is(agent, kind, name):
    assert (identify(agent).kind, identify(agent).names[0]) == (kind, name)


@pytest.mark.data
def test_no_person_counts_as_a_bot():
    assert [agent for agent in people() if identify(agent) and identify(agent).is_bot] == []


REASONS = tomllib.loads((ROOT / "robots_middleware/bots/catalogue.toml").read_text("utf-8"))["not-ai"]
IN_SETS, EXPLAINED = set(map(str.lower, bots.AI)), set(map(str.lower, REASONS))


def name_of(listed):
    """The words that a pattern of crawler-user-agents starts with."""
    return re.match(r"[\w .-]*", re.sub(r"\[(\w)\w\]", r"\1", listed["pattern"]).replace("\\.", "."))[0].strip().lower()


def bots_in(listed):
    return {client.bot for client in map(identify, listed["instances"]) if client and client.entry}


def test_every_listed_ai_client_is_in_a_set_or_has_a_reason(data):
    rows = (data / "ai-bots.tsv").read_text("utf-8").splitlines()[1:]
    names = {re.sub(r"[ /][\d.]+$", "", row.split("\t")[0]).lower() for row in rows}
    assert (names - IN_SETS - EXPLAINED, IN_SETS & EXPLAINED) == (set(), set())


def test_every_ai_crawler_in_crawler_user_agents_is_catalogued_or_has_a_reason():
    listed = [entry for entry in CRAWLER_USER_AGENTS_DATA if "ai-crawler" in entry["tags"]]
    assert len(listed) > 50
    assert {name_of(entry) for entry in listed if not bots_in(entry)} - IN_SETS - EXPLAINED == set()


def test_a_catalogued_bot_is_known_by_its_real_user_agent():
    listed = [entry for entry in CRAWLER_USER_AGENTS_DATA if name_of(entry) in catalogue() and entry["instances"]]
    assert len(listed) > 100
    assert [name_of(entry) for entry in listed if not bots_in(entry)] == []


def test_the_ai_sets_catch_more_real_ai_bots_than_a_public_list(data):
    names = [row.split("\t")[0] for row in (data / "ai-bots.tsv").read_text("utf-8").splitlines()[1:]]
    agents = samples("ai-crawler")
    by_list = [agent for agent in agents if any(re.search(rf"\b{re.escape(name)}\b", agent) for name in names)]
    assert len(refused(Policy(rules=Group(bots.AI, disallow="/"), enforce=True), agents)) > len(by_list)


@pytest.mark.parametrize(
    "name",
    "MistralAI-Training MistralAI-Index KimiBot Kimi-SearchBot ImagesiftBot TavilyBot FirecrawlAgent bedrockbot "  # noqa: SIM905
    "Claude-Web OAI-AdsBot meta-externalads".split(),
)
def test_newer_bots_are_refused_by_their_set(name):
    policy = Policy(rules=Group(bots.ADS if "ads" in name.lower() else bots.AI, disallow="/"), enforce=True)
    assert policy.explain("/", f"Mozilla/5.0 (compatible; {name}/1.0; +https://operator.test)").refused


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
        ("*", None, "Mozilla/5.0 (X11; Linux x86_64; Storebot-Google/1.0) Chrome/79.0 Safari/537.36", True, False),
        ("*", "YandexBot", "Mozilla/5.0 (compatible; YandexMetrika/2.0; +http://yandex.com/bots)", True, False),
        ("*", "YandexBot", "Mozilla/5.0 (compatible; YandexWebmaster/2.0; +http://yandex.com/bots)", False, False),
        ("*", "YandexBot", "Mozilla/5.0 (compatible; YandexRenderResourcesBot/1.0)", False, False),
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


@pytest.mark.processes
def test_the_long_tail_is_loaded_only_when_enforcement_needs_it():
    code = """
from robots_middleware import *
from robots_middleware.bots import _long_tail
Policy(rules=Group("*", disallow="/")).explain("/", "SomeBot")
Policy(rules=Group("GPTBot", disallow="/"), enforce=True).explain("/", "SomeBot")
print(bool(_long_tail.load.cache_info().currsize))
Policy(rules=Group("*", disallow="/"), enforce=True)
print(bool(_long_tail.load.cache_info().currsize))
"""
    assert python(code).stdout.split() == ["False", "True"]
