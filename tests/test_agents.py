"""Agents that browse: they send a browser's User-Agent, and name themselves in Signature-Agent or within it."""

import time

import pytest

from robots_middleware import Costly, Enforce, Group, Policy, PolicyError, bots, current_bot

from .support.clients import BROWSER, GOOGLEBOT
from .support.stacks import CATCH_ALL, Page

CHATGPT = '"https://chatgpt.com"'
CLAUDE = BROWSER.replace("Gecko)", "Gecko; compatible; Claude-Agent/1.0)")
WHO = Page("/who", run=lambda: str(current_bot()))


def closed_to(*names, **options):
    return Policy(rules=[Group(name, disallow="/") for name in names], **{"enforce": True, **options})


@pytest.mark.parametrize(
    ("header", "name"),
    [
        (CHATGPT, "ChatGPT-Agent"),
        ("https://chatgpt.com", "ChatGPT-Agent"),
        (' "HTTPS://ChatGPT.com.:443/" ', "ChatGPT-Agent"),
        ('g="https://agent.bot.goog"', "Google-Agent"),
        ('a="https://ignored.example";type=x, b="https://muse.ai/keys?v=1"', "Meta-Muse"),
        ('"https://chatgpt.com.agent.example:8443"', "chatgpt.com.agent.example"),
        *((bad, "None") for bad in ('"', "chatgpt.com", '"https://chatgpt.com', "https://chatgpt.com@a.example")),
        *((bad, "None") for bad in ("https://", "https://\xe9.example", "https://<b>", CHATGPT + " " * 2000 + ",")),
    ],
)
def test_the_header_names_a_bot_with_any_policy(site, header, name):
    client = site(Policy(), WHO)
    assert [client.get("/who", signature_agent=header).text for _ in range(2)] == [name] * 2


def test_a_group_binds_a_signer_and_star_does_not(site):
    visits = []
    client = site(closed_to("*", bots.AI, "agent2.example", on_visit=visits.append), CATCH_ALL)
    # A person comes first, so that this User-Agent is known as a browser's.
    headers = None, None, CHATGPT, '"https://agent2.example"', '"https://other.example"', "nonsense", None
    assert [client.get("/a", signature_agent=h).status for h in headers] == [200, 200, 403, 403, 200, 200, 200]
    assert [(visit.bot, visit.signer, visit.user_agent) for visit in visits] == [
        ("ChatGPT-Agent", "chatgpt.com", BROWSER),
        ("agent2.example", "agent2.example", BROWSER),
        (None, "other.example", BROWSER),
    ]
    assert "User-agent: ChatGPT-Agent\n" in client.get("/robots.txt", signature_agent=CHATGPT).text
    assert site(closed_to("*"), CATCH_ALL).get("/a", signature_agent=CHATGPT).status == 200


@pytest.mark.parametrize(
    ("group", "agent", "header", "status"),
    [
        ("chatgpt.com", BROWSER, CHATGPT, 403),
        ("ChatGPT Agent", BROWSER, CHATGPT, 403),
        ("ChatGPT-Agent", None, CHATGPT, 403),
        ("*", BROWSER, "https://ibou.io", 403),
        ("*", GOOGLEBOT, CHATGPT, 403),
        ("AcmeBot", "AcmeBot/1.0", CHATGPT, 403),
        ("www.kernel.sh", "HeadlessChrome/141", "https://www.kernel.sh", 403),
        (bots.AI, BROWSER, "https://www.kernel.sh", 200),
        ("AhrefsBot", "AhrefsSiteAudit/6.1", "https://ahrefs.com", 200),
        ("agent.bot.goog", GOOGLEBOT, "https://agent.bot.goog", 200),
        ("chatgpt.com", "OAI-SearchBot/1.0", CHATGPT, 200),
        ("Claude-Agent", CLAUDE, None, 403),
        ("*", CLAUDE, None, 200),
        ("Devin", f"{BROWSER}; Devin/1.0; +devin.ai", None, 403),
        ("newsai", BROWSER.replace("Safari", "newsai/1.0 Safari"), None, 403),
        ("Crawl4AI", "crawl4ai-adapter/1.0", None, 403),
    ],
)
def test_which_group_binds(site, group, agent, header, status):
    assert site(closed_to(group), CATCH_ALL).get("/a", agent, signature_agent=header).status == status


@pytest.mark.parametrize(("agent", "header"), [(BROWSER, CHATGPT), (CLAUDE, None)])
def test_in_a_flood_an_agent_gets_the_button_as_a_person_does(site, agent, header):
    slow = Page("/search", run=lambda: time.sleep(0.05) or "results")
    client = site(Policy(costly=Costly("/search", budget=0.001), enforce=True), slow)
    replies = (client.get("/search?q=1", agent, signature_agent=header) for _ in range(20))
    reply = next(reply for reply in replies if reply.status != 200)
    assert (reply.status, "<form" in reply.text) == (429, True)


@pytest.mark.parametrize("agent", ["ChatGPT-Agent", "https://chatgpt.com", "chatgpt.com", "https://agent.example"])
def test_the_tools_take_a_name_or_a_signer(run, agent):
    policy = closed_to(bots.AI, "agent.example")
    assert policy.explain("/", agent).refused
    status, printed, _ = run("test", "/", "--agent", agent, "--json", app=policy)
    assert (status, printed[0]["allowed"]) == (1, False)


def test_the_lock_sees_a_signer_that_an_upgrade_brings(run, tmp_path):
    policy, lock = closed_to(bots.AI), tmp_path / "robots.lock"
    run("lock", "--out", lock, app=policy)
    lock.write_text(lock.read_text().replace(", signer=agent.bot.goog", ""))
    status, printed, _ = run("diff", lock, app=policy)
    assert (status, "Google-Agent is now known by a signer" in printed) == (1, True)


def test_a_refusal_can_be_an_offer(site):
    offer = "Licences: https://site.test/terms <\u20ac5>\nWrite to us."
    reply = site(closed_to(bots.AI, enforce=Enforce(status=402, message=offer))).get("/", signature_agent=CHATGPT)
    assert (reply.status, reply.text, reply.header("content-type")) == (402, f"{offer}\n", "text/plain; charset=utf-8")
    with pytest.raises(PolicyError, match="message"):
        Enforce(message=b"terms")


@pytest.mark.parametrize("name", ["ClaudeBot", "Google-Extended"])
def test_taking_a_reader_of_the_training_signal_out_of_a_set_lets_it_in(site, name):
    served = site(closed_to(bots.AI - {name})).get("/robots.txt").text
    assert ("GPTBot" in served, name in served, "__usage_ai-training" in served) == (True, False, False)
