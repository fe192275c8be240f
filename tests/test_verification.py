"""Telling real bots from impostors.

The public addresses here are only text in a request. The resolver and the lists are stand-ins on loopback.
"""

import json
import socket
from concurrent.futures import ThreadPoolExecutor

import dns.resolver
import pytest

from robots_middleware import Enforce, Group, Policy, Verify, current_bot
from robots_middleware.bots import _verify

from .support.clients import GOOGLEBOT, GPTBOT, Client, eventually
from .support.dns_server import BROKEN, SILENT, dns_server
from .support.servers import certificate, free_port, redis_server, stand_in
from .support.stacks import Page, wsgi

REAL, REAL_V6, STRANGER = "66.249.66.1", "2001:4860:4801:10::1", "93.184.0.9"
REVERSE = {
    REAL: "crawl-1.GoogleBot.com",
    REAL_V6: "crawl-6.geo.googlebot.com",
    "93.184.0.1": "crawl-1.googlebot.com",
    "93.184.0.2": "a.notgooglebot.com",
    "93.184.0.3": "a.gae.googleusercontent.com",
    "93.184.0.4": "a.search.msn.com",
    "93.184.0.5": "rate-limited-proxy.google.com",
    "93.184.0.6": BROKEN,
    "93.184.0.7": "broken.googlebot.com",
    **{f"93.184.1.{number}": SILENT for number in range(40)},
}
FORWARD = {
    "crawl-1.GoogleBot.com": REAL,
    "crawl-1.googlebot.com": REAL,
    "crawl-6.geo.googlebot.com": REAL_V6,
    "a.notgooglebot.com": "93.184.0.2",
    "a.gae.googleusercontent.com": "93.184.0.3",
    "a.search.msn.com": "93.184.0.4",
    "rate-limited-proxy.google.com": "93.184.0.5",
    "broken.googlebot.com": BROKEN,
}
LIST = json.dumps({"prefixes": [{"ipv4Prefix": "20.171.206.0/24"}, {"ipv6Prefix": "2603:1030::/48"}]}).encode()
WHO = Page("/who", run=lambda: str(current_bot() and current_bot().verified))


@pytest.fixture
def resolver():
    with dns_server(REVERSE, FORWARD) as server:
        yield server


def verifying(resolver, *, timeout=10, lists=None, rules=(), store=None, **options):
    verify = Verify(resolver=resolver.address, lists=lists, timeout=timeout)
    return Policy(origin="https://site.test", rules=rules, store=store, enforce=Enforce(verify=verify, **options))


def outcome(client, address, agent=GOOGLEBOT, **headers):
    reply = client.get("/who", agent, address=address, **headers)
    return reply.text if reply.status == 200 else reply.status


def test_reverse_dns_must_be_confirmed_forwards(site, resolver):
    client = site(verifying(resolver), WHO)
    assert [outcome(client, address) for address in (REAL, REAL_V6, f"::ffff:{REAL}")] == ["True"] * 3
    assert [outcome(client, f"93.184.0.{number}") for number in (1, 2, 3, 4, 9)] == [403] * 5
    assert [outcome(client, f"93.184.0.{number}") for number in (5, 6, 7)] == ["None"] * 3
    assert outcome(client, "93.184.0.4", "bingbot/2.0") == "True"
    assert "a.notgooglebot.com." not in resolver.seen
    assert client.get("/robots.txt", GOOGLEBOT, address=STRANGER).status == 200


def test_private_addresses_proxies_people_and_bots_with_no_proof_are_not_looked_up(site, resolver):
    client = site(verifying(resolver), WHO)
    assert {outcome(client, address) for address in ("10.0.0.1", "127.0.0.1", "100.64.0.1", "fd00::1", "", "x")} == {
        "None"
    }
    for headers in (
        {"x_forwarded_for": f"{REAL}, {STRANGER}"},
        {"x_forwarded_for": STRANGER, "cf_connecting_ip": REAL},
        {"forwarded": f'for="[{REAL_V6}]:80";proto=https'},
        {"x_real_ip": "junk"},
        {"via": "1.1 proxy"},
    ):
        assert outcome(client, STRANGER, **headers) == "None"
    assert outcome(client, STRANGER, "AhrefsBot/7.0") == client.get("/who", address=STRANGER).text == "None"
    assert resolver.seen == []
    # Here the server has taken the address from the header already.
    assert outcome(client, STRANGER, x_forwarded_for=f"{STRANGER}, 10.0.0.1", via="proxy") == 403
    assert outcome(client, REAL_V6, forwarded=f'proto=https;for="[{REAL_V6}]:80"') == "True"


def test_one_look_up_however_many_requests_wait(site, resolver):
    client = site(verifying(resolver), WHO)
    with ThreadPoolExecutor(16) as pool:
        assert set(pool.map(lambda _: outcome(client, REAL), range(48))) == {"True"}
    assert len(resolver.seen) == 2


def test_a_silent_resolver_means_served_and_look_ups_are_limited(site, resolver, monkeypatch):
    monkeypatch.setattr(_verify, "MAX_LOOKUPS", 2)
    client = site(verifying(resolver, timeout=1), WHO)
    with ThreadPoolExecutor(6) as pool:
        waiting = [pool.submit(outcome, client, f"93.184.1.{number}") for number in range(6)]
        assert client.get("/").status == 200
        assert {request.result() for request in waiting} == {"None"}
    assert len(set(resolver.seen)) < 6


def test_the_cache_is_bounded(resolver, monkeypatch):
    monkeypatch.setattr(_verify, "MAX_CACHED", 2)
    client = Client(wsgi(verifying(resolver), [WHO], None))
    for number in (20, 21, 21, 22, 20):
        outcome(client, f"93.184.0.{number}")
    assert len(resolver.seen) == 4


def test_report_only_serves_an_impostor_and_says_so(site, resolver):
    decisions = []
    client = site(verifying(resolver, report_only=True, on_decision=decisions.append), WHO)
    assert outcome(client, STRANGER) == "False"
    assert [(d.reason, d.refused, d.bot.verified) for d in decisions] == [("impostor", False, False)]


def test_published_lists(site, resolver, monkeypatch):
    with stand_in(lambda path, body: (200, {}, LIST)) as operator:
        client = site(verifying(resolver, lists={"gptbot": f"{operator.url}/gptbot.json"}), WHO)
        eventually(lambda: outcome(client, STRANGER, GPTBOT) == 403)
        assert [outcome(client, address, GPTBOT) for address in ("20.171.206.7", "2603:1030::7")] == ["True"] * 2
        assert outcome(client, "2603:1031::7", f"{GPTBOT} {operator.url}/mine.json") == 403
        assert [path for path, _, _ in operator.seen] == ["/gptbot.json"]
        monkeypatch.setattr(_verify, "LIST_TOO_OLD", 0)
        assert outcome(client, STRANGER, GPTBOT) == "None"


def test_a_second_hand_proof_confirms_and_never_disproves(resolver):
    with stand_in(lambda path, body: (200, {}, LIST)) as operator:
        client = Client(wsgi(verifying(resolver, lists={"KimiBot": operator.url}), [WHO], None))
        eventually(lambda: outcome(client, "20.171.206.7", "KimiBot/1.0") == "True")
        assert [outcome(client, STRANGER, agent) for agent in ("KimiBot/1.0", "PetalBot")] == ["None"] * 2


@pytest.mark.parametrize(
    "answer",
    [(500, {}, LIST), (302, {"Location": "/b"}, b""), (200, {}, b"<html>"), (200, {}, b'{"prefixes": []}')],
    ids=["error", "redirect", "html", "empty"],
)
def test_a_list_that_cannot_be_had_means_unknown(resolver, answer, caplog):
    with stand_in(lambda path, body: answer) as operator:
        client = Client(wsgi(verifying(resolver, lists={"GPTBot": operator.url}), [WHO], None))
        assert outcome(client, STRANGER, GPTBOT) == "None"
        eventually(lambda: "Could not load the address list" in caplog.text)
        assert (outcome(client, STRANGER, GPTBOT), len(operator.seen)) == ("None", 1)


@pytest.mark.processes
def test_a_list_that_has_moved_is_followed_over_https(resolver, tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate(tmp_path)))
    with (
        stand_in(lambda path, body: (200, {}, LIST), tls=tmp_path) as new,
        stand_in(lambda path, body: (301, {"Location": f"{new.url}/new.json"}, b"")) as old,
    ):
        client = Client(wsgi(verifying(resolver, lists={"GPTBot": old.url}), [WHO], None))
        eventually(lambda: outcome(client, "20.171.206.7", GPTBOT) == "True")


def test_the_second_name_server_is_asked_if_the_first_is_silent(resolver, monkeypatch):
    with socket.socket(type=socket.SOCK_DGRAM) as silent:
        port = int(resolver.address.partition(":")[2])
        silent.bind(("127.0.0.2", port))

        def read_settings(self, filename):
            self.nameservers, self.port = ["127.0.0.2", "127.0.0.1"], port

        monkeypatch.setattr(dns.resolver.Resolver, "read_resolv_conf", read_settings)
        client = Client(wsgi(Policy(enforce=Enforce(verify=Verify(timeout=1.5))), [WHO], None))
        assert outcome(client, REAL) == "True"


def test_an_impostor_cannot_spend_the_real_bots_allowance(site, resolver):
    client = site(verifying(resolver, rules=Group("Googlebot", crawl_delay=600), throttle=True), WHO)
    assert {outcome(client, STRANGER) for _ in range(9)} == {403}
    assert [outcome(client, STRANGER, via="hiding") for _ in range(6)] == ["None"] * 5 + [429]
    assert [outcome(client, REAL) for _ in range(6)] == ["True"] * 5 + [429]


@pytest.mark.processes
def test_workers_share_results_through_redis(resolver):
    with redis_server(port := free_port()):
        for _ in range(2):
            client = Client(wsgi(verifying(resolver, store=f"redis://127.0.0.1:{port}"), [WHO], None))
            assert [outcome(client, REAL), outcome(client, STRANGER)] == ["True", 403]
    assert len(resolver.seen) == 3
