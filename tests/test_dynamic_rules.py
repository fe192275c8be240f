"""Rules from a callable, on every adapter."""

import asyncio
import threading

import pytest

from robots_middleware import Group, Policy
from robots_middleware._plumbing import reloading
from robots_middleware._site import rules

from .support.clients import GPTBOT, Client, eventually, server_loop
from .support.stacks import CATCH_ALL, asgi

BAN = Group("GPTBot", disallow="/")


def shapes(current):
    async def coroutine():
        await asyncio.sleep(0)
        return current()

    async def async_generator():
        yield current()

    return {"one": current, "list": lambda: [current()], "async": coroutine, "async generator": async_generator}


@pytest.mark.parametrize("shape", shapes(None))
def test_rules_are_reused_until_refresh(site, shape):
    groups, calls = [Group("*")], []
    policy = Policy(rules=shapes(lambda: calls.append(1) or groups[-1])[shape], enforce=True)
    client = site(policy)
    assert (client.get("/").status, calls) == (200, [])
    assert "GPTBot" not in client.get("/robots.txt").text
    groups.append(BAN)
    assert (client.get("/", GPTBOT).status, len(calls)) == (200, 1)
    policy.refresh()
    assert "GPTBot" in client.get("/robots.txt").text
    assert (client.get("/", GPTBOT).status, policy.explain("/", GPTBOT).refused, len(calls)) == (403, True, 2)


def test_rules_are_loaded_again_after_ttl(site):
    groups = [Group("*")]
    client = site(Policy(rules=lambda: groups[-1], enforce=True, ttl=0.05))
    assert client.get("/", GPTBOT).status == 200
    groups.append(BAN)
    eventually(lambda: client.get("/", GPTBOT).status == 403)


def test_pages_are_served_while_the_callable_hangs(site):
    release, calls = threading.Event(), []
    client = site(Policy(rules=lambda: calls.append(1) or (release.wait(30) and BAN), enforce=True))
    assert [client.get("/", GPTBOT).status for _ in range(5)] == [200] * 5
    release.set()
    eventually(lambda: client.get("/", GPTBOT).status == 403)
    assert calls == [1]


@pytest.mark.parametrize("failing", [lambda: 1 / 0, lambda: None, lambda: "Disallow: /"])
def test_a_failure_means_503_or_the_last_good_copy_and_never_a_failed_page(site, failing, caplog):
    sources, calls = [failing], []
    policy = Policy(rules=lambda: calls.append(1) or sources[-1](), enforce=True)
    client = site(policy)
    for _ in range(3):
        reply = client.get("/robots.txt")
        assert (reply.status, reply.header("retry-after"), reply.header("cache-control")) == (503, "30", "no-store")
        assert client.get("/", GPTBOT).status == 200
    assert (len(calls), len(caplog.records)) == (1, 1)
    for source in (lambda: BAN, failing):
        sources.append(source)
        policy.refresh()
        assert client.get("/robots.txt").text == "User-agent: GPTBot\nDisallow: /\n"
        assert client.get("/", GPTBOT).status == 403


def test_a_failed_callable_is_tried_again_after_a_pause(site, monkeypatch):
    monkeypatch.setattr(reloading, "FIRST_PAUSE", 0.05)
    results = iter([None, BAN])
    client = site(Policy(rules=lambda: next(results)))
    assert client.get("/robots.txt").status == 503
    eventually(lambda: client.get("/robots.txt").status == 200)


def test_a_refresh_during_a_load_is_not_lost(site):
    groups, reading, release = [Group("*")], threading.Event(), threading.Event()

    def load():
        group = groups[-1]
        reading.set()
        release.wait(30)
        return group

    policy = Policy(rules=load, enforce=True)
    client = site(policy)
    client.get("/", GPTBOT)
    assert reading.wait(30)
    groups.append(BAN)
    policy.refresh()
    threading.Timer(0.05, release.set).start()
    assert "GPTBot" in client.get("/robots.txt").text


def test_async_rules_run_on_the_servers_loop():
    loops = []

    async def load():
        loops.append(asyncio.get_running_loop())
        return BAN

    Client(asgi(Policy(rules=load), [CATCH_ALL], None)).get("/robots.txt")
    assert loops == [server_loop()]


def test_a_callable_that_hangs_once_is_logged_and_called_again(site, monkeypatch, caplog):
    monkeypatch.setattr(rules, "RULES_PATIENCE", 0.2)
    monkeypatch.setattr(reloading, "FIRST_PAUSE", 0.01)
    release = threading.Event()
    results = iter([lambda: Group("*"), lambda: release.wait(60) and Group("*"), lambda: BAN])
    policy = Policy(rules=lambda: next(results)())
    client = site(policy)
    first = client.get("/robots.txt").text
    policy.refresh()
    assert client.get("/robots.txt").text == first
    eventually(lambda: "GPTBot" in client.get("/robots.txt").text)
    assert "it has made no progress for 0.2 s" in caplog.text
    release.set()
    assert "GPTBot" in client.get("/robots.txt").text
