"""Crawl-delay made real, in one process and across several."""

import os
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import pytest
import redis

from robots_middleware import Enforce, Group, Policy, RobotsTxt, Sitemap
from robots_middleware._plumbing import clock
from robots_middleware._plumbing.redis import SharedRedis

from .support.clients import BROWSER, GOOGLEBOT, GPTBOT, ORIGIN, Client, eventually
from .support.servers import app_server, free_port, redis_server
from .support.stacks import CATCH_ALL, Page, asgi, wsgi

AHREFS = "Mozilla/5.0 (compatible; AhrefsBot/7.0; +http://ahrefs.com/robot/)"


def throttling(*rules, **settings):
    return Policy(origin=ORIGIN, rules=rules, enforce=Enforce(throttle=True, exempt="/health"), **settings)


def slowed(client, agent, path="/page"):
    return [client.get(path, agent).status for _ in range(8)].count(429)


def test_a_burst_and_then_429(site):
    client = site(throttling(Group("*", crawl_delay=600)))
    assert slowed(client, AHREFS) == 3
    reply = client.get("/page", AHREFS)
    assert (reply.status, reply.header("cache-control")) == (429, "no-store")
    assert 2900 < int(reply.header("retry-after")) <= 3000
    assert [slowed(client, AHREFS, path) for path in ("/robots.txt", "/health")] == [0, 0]
    assert slowed(client, GPTBOT) == 3


def test_a_delay_under_star_spares_people_tools_and_search_engines(site):
    client = site(throttling(Group("*", crawl_delay=600)))
    agents = BROWSER, "curl/8", GOOGLEBOT, "Mozilla/5.0 (compatible; Qwantify/2.4w; +https://www.qwant.com/)"
    assert [slowed(client, agent) for agent in agents] == [0] * 4


def test_a_search_engine_is_slowed_only_by_a_group_that_names_it(site):
    client = site(throttling(RobotsTxt.parse("User-agent: Googlebot\nCrawl-delay: 600\nUser-agent: bingbot\nAllow: /")))
    assert [slowed(client, agent) for agent in (GOOGLEBOT, "Applebot/0.1", "bingbot/2.0")] == [3, 0, 0]


def test_the_allowance_comes_back():
    client = Client(wsgi(throttling(Group("AhrefsBot", crawl_delay=0.2)), [CATCH_ALL], None))
    eventually(lambda: client.get("/page", AHREFS).status == 429)
    eventually(lambda: client.get("/page", AHREFS).status == 200)


@pytest.mark.processes
def test_keys_have_a_prefix_and_an_expiry_and_people_never_reach_redis(site):
    with redis_server(port := free_port()), redis.Redis(port=port, host="127.0.0.1") as store:
        policy = throttling(Group("*", crawl_delay=600), store=f"redis://127.0.0.1:{port}", sitemap=Sitemap("/"))
        client = site(policy)
        connections = store.info("stats")["total_connections_received"]
        assert slowed(client, BROWSER) == 0
        assert store.info("stats")["total_connections_received"] == connections
        assert (slowed(client, AHREFS), client.get("/sitemap.xml").status) == (3, 200)
        policy.refresh()
        eventually(lambda: store.exists("robots_middleware:v1:refreshed"))
        kinds = {
            key.split(b":")[2]: key.startswith(b"robots_middleware:v1:") and store.ttl(key) > 0
            for key in store.scan_iter()
        }
        assert kinds == {b"throttle": True, b"sitemap": True, b"latest": True, b"refreshed": True}


@pytest.mark.processes
def test_a_redis_that_hangs_is_logged_once_and_done_without(site, caplog):
    with redis_server(port := free_port()) as store:
        client = site(throttling(Group("*", crawl_delay=600), store=f"redis://127.0.0.1:{port}", sitemap=Sitemap("/")))
        os.kill(store.pid, signal.SIGSTOP)
        assert (slowed(client, AHREFS), client.get("/sitemap.xml").status) == (3, 200)
    assert caplog.text.count("Redis is not answering") == 1


def test_a_crowd_of_bots_does_not_queue_for_a_slow_redis(monkeypatch):
    release, began = threading.Event(), []
    policy = throttling(Group("*", crawl_delay=600), store=f"redis://127.0.0.1:{free_port()}")
    # Each command is in time, but none ends until every bot has had its answer.
    monkeypatch.setattr(SharedRedis, "attempt", lambda self, work: began.append(release.wait(60)))
    client = Client(asgi(policy, [CATCH_ALL], None))
    with ThreadPoolExecutor(40) as pool:
        statuses = Counter(pool.map(lambda _: client.get("/", AHREFS).status, range(40)))
    assert (statuses, began) == ({200: 5, 429: 35}, [])
    release.set()


@pytest.fixture
def fleet(tmp_path):
    port = free_port()
    env = {"WORK": str(tmp_path), "STORE": f"redis://127.0.0.1:{port}"}
    with ExitStack() as stack:
        yield port, [stack.enter_context(app_server("gunicorn", "tests.support.worker_app:app", env=env)) for _ in "ab"]


@pytest.mark.processes
def test_two_servers_share_one_allowance(fleet):
    port, servers = fleet
    with redis_server(port):
        replies = [httpx.get(server.url, headers={"User-Agent": AHREFS}, timeout=60) for server in servers * 4]
    assert [reply.status_code for reply in replies] == [200] * 5 + [429] * 3


@pytest.mark.processes
def test_redis_is_killed_and_restarted_under_load_with_no_failed_page(fleet):
    port, servers = fleet
    stop, statuses = threading.Event(), []

    def load(server):
        with httpx.Client(base_url=server.url, timeout=60) as client:
            for _ in range(3000):
                for path, agent in (("/", BROWSER), ("/sitemap.xml", GOOGLEBOT), ("/", AHREFS)):
                    statuses.append((agent, client.get(path, headers={"User-Agent": agent}).status_code))
                if stop.wait(0.01):
                    return

    with ThreadPoolExecutor(2) as pool:
        try:
            with redis_server(port):
                loads = [pool.submit(load, server) for server in servers]
                eventually(lambda: len(statuses) > 60)
            eventually(lambda: all("Redis is not answering" in server.log() for server in servers))
            time.sleep(0.3)
            with redis_server(port), redis.Redis(port=port, host="127.0.0.1") as store:
                eventually(lambda: store.keys("*throttle*"))
                stop.set()
                for finished in loads:
                    finished.result()
        finally:
            stop.set()
    assert set(statuses) == {(BROWSER, 200), (GOOGLEBOT, 200), (AHREFS, 200), (AHREFS, 429)}
    assert [server.log().count("Redis is not answering") for server in servers] == [1, 1]


def test_a_clock_that_is_set_back_slows_nobody(site, monkeypatch):
    elapsed, set_back = [0], [0]
    monkeypatch.setattr(clock, "monotonic", lambda: elapsed[0])
    monkeypatch.setattr(clock, "now", lambda: time.time() + elapsed[0] - set_back[0])
    client = site(Policy(rules=Group("bingbot", crawl_delay=10), enforce=Enforce(throttle=True)))
    for number in range(14):
        elapsed[0], set_back[0] = number * 10, 3600 * (number > 6)
        assert client.get("/", "bingbot").status == 200


@pytest.mark.processes
def test_requests_that_redis_counted_in_the_future_are_forgotten():
    redis = pytest.importorskip("redis")
    with redis_server(port := free_port()), redis.Redis(port=port, host="127.0.0.1") as store:
        settings = {
            "origin": "https://site.test",
            "store": f"redis://127.0.0.1:{port}",
            "enforce": Enforce(throttle=True),
        }
        client = Client(wsgi(Policy(rules=Group("bingbot", crawl_delay=10), **settings), [Page("/")], None))
        client.get("/", "bingbot")
        (key,) = store.keys()
        store.lpush(key, *[time.time() + 3600] * 5)
        assert client.get("/", "bingbot").status == 200
