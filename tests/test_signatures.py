"""Verifying an agent's signature. Keys come from a stand-in on loopback."""

import threading
import time

import httpx
import pytest
from http_message_signatures import HTTPMessageVerifier
from werkzeug.serving import make_server

from robots_middleware import Enforce, Group, Policy, PolicyError, Verify, current_bot
from robots_middleware.bots import _signatures

from .support.clients import BROWSER, GPTBOT, Client, eventually
from .support.servers import free_port, nginx, stand_in
from .support.signing import Key, key_set
from .support.stacks import Page, wsgi

ORIGIN = "https://agent.example"
AGENT = f'"{ORIGIN}"'
KEY = Key()
WHO = Page("/who", run=lambda: str(current_bot() and current_bot().verified))


@pytest.fixture
def keys():
    with stand_in(lambda path, body: server.answer()) as server:
        server.answer = lambda: (200, {}, key_set({"kty": "RSA"}, KEY.jwk))
        yield server


def verifying(url, origin=ORIGIN, **options):
    # Another path is another set of keys, so that no test meets those that an earlier one loaded.
    return Policy(enforce=Enforce(verify=Verify(keys={origin: f"{url}/{time.time_ns()}"})), **options)


def outcome(client, headers, target="/who", agent=BROWSER):
    reply = client.get(target, agent, **headers)
    return reply.text if reply.status == 200 else reply.status


@pytest.fixture
def client(keys):
    client = Client(wsgi(verifying(keys.url), [WHO], None))
    eventually(lambda: outcome(client, KEY.sign(AGENT)) == "True")
    return client


@pytest.mark.parametrize("agent", [AGENT, ORIGIN, f'sig1="{ORIGIN}/keys"', f"other={AGENT}"])
def test_each_form_of_the_header(site, keys, agent):
    client = site(verifying(keys.url), WHO)
    eventually(lambda: outcome(client, KEY.sign(agent)) == "True")
    whole = {'"@authority"': None, '"@target-uri"': "http://site.test/who?a=%20", '"@method"': "GET"}
    assert outcome(client, KEY.sign(agent, whole), "/who?a=%20") == "True"
    assert outcome(client, KEY.sign(agent, whole), "/who?a=1") == "None"
    assert len(keys.seen) == 1


# From appendix E.2 of draft-ietf-webbotauth-httpsig-protocol-01.
DRAFT_KEY = {"kty": "OKP", "crv": "Ed25519", "x": "JrQLj5P_89iXES9-vFgrIy29clF9CC_oPPsw3c5D0bs"}
DRAFT_DETAILS = 'created=1735689600;keyid="poqkLGiymh_W0uP6PZFw-dvez3QJT5SolqXBCW38r0U";alg="ed25519"'
DRAFT_DICTIONARY = {
    "signature_agent": 'sig2="https://signature-agent.test"',
    "signature_input": f'sig2=("@authority" "signature-agent";key="sig2");{DRAFT_DETAILS};expires=4889289600;nonce='
    '"n9p433xm+NJ3ph3upfBIGmsuwHw387YV7Q/F+6BSpGCVjYCqQw6rznNA8PVVLySrAWsv0hQtFioQb6E1YsauiA==";tag="web-bot-auth"',
    "signature": "sig2=:CGokAoY/FrPpyuzTe1Fb2kLTAH9Idw6qSFd1+D77r1firsMRCxeuLu5e6O+ek3zQgDMAzjiXtLVfqE00xnABCQ==:",
}
DRAFT_STRING = {
    "signature_agent": '"https://signature-agent.test"',
    "signature_input": f'sig2=("@authority" "signature-agent");{DRAFT_DETAILS};expires=1735693200;nonce='
    '"e8N7S2MFd/qrd6T2R3tdfAuuANngKI7LFtKYI/vowzk4lAZYadIX6wW25MwG7DCT9RUKAJ0qVkU0mEeLElW1qg==";tag="web-bot-auth"',
    "signature": "sig2=:jdq0SqOwHdyHr9+r5jw3iYZH6aNGKijYp/EstF4RQTQdi5N5YYKrD+mCT1HA1nZDsi6nJKuHxUi/5Syp3rLWBA==:",
}


def test_the_drafts_vectors(keys, monkeypatch):
    keys.answer = lambda: (200, {}, key_set(DRAFT_KEY))
    client = Client(wsgi(verifying(keys.url, "https://signature-agent.test"), [WHO], None))
    eventually(lambda: outcome(client, DRAFT_DICTIONARY | {"host": "example.com"}) == "True")
    assert outcome(client, DRAFT_STRING | {"host": "example.com"}) == "None", "it expired in 2025"
    monkeypatch.setattr(HTTPMessageVerifier, "validate_created_and_expires", lambda *_, **__: None)
    assert outcome(client, DRAFT_STRING | {"host": "example.com"}) == "True"


@pytest.mark.parametrize(
    "sign",
    [
        lambda: KEY.sign(AGENT, age=4000),
        lambda: KEY.sign(AGENT, age=-600),
        lambda: KEY.sign(AGENT, expires=None),
        lambda: KEY.sign(AGENT, tag="another-purpose"),
        lambda: KEY.sign(AGENT, {'"@authority"': "other.test"}),
        lambda: KEY.sign(AGENT, {'"@authority"': None, '"@method"': "GET"}),
        lambda: KEY.sign(AGENT, {'"signature-agent"': None}),
        lambda: KEY.sign('b="https://b.example"') | {"signature_agent": f'a={AGENT}, b="https://b.example"'},
        lambda: Key().sign(AGENT, keyid=KEY.thumbprint),
        lambda: Key().sign(AGENT),
    ],
)
def test_a_bad_signature_proves_nothing(client, keys, sign):
    assert (outcome(client, sign()), len(keys.seen)) == ("None", 1)


def test_a_signature_vouches_only_for_its_signers_own_bot(keys):
    policy = verifying(keys.url, "https://chatgpt.com", rules=Group("Partner", disallow="/private"))
    client, headers = Client(wsgi(policy, [WHO], None)), KEY.sign('"https://chatgpt.com"')
    eventually(lambda: outcome(client, headers) == "True")
    assert [outcome(client, headers, agent=agent) for agent in (GPTBOT, "Partner/1.0")] == ["None"] * 2


@pytest.mark.parametrize("junk", ["", "(", "sig1", "sig1=1", "sig1=((", 'sig1=("a");tag=?', "\xe9", "a=1," * 2000])
def test_a_malformed_header_is_no_error_and_fetches_nothing(keys, junk, caplog):
    client = Client(wsgi(verifying(keys.url), [WHO], None))
    for name in "signature_agent", "signature_input", "signature":
        assert outcome(client, KEY.sign(AGENT) | {name: junk}) == "None"
    assert outcome(client, KEY.sign(f'sig1="{keys.url}/mine"')) == "None"
    assert (keys.seen, caplog.text) == ([], "")


def test_nothing_is_checked_without_verify(site):
    assert outcome(site(Policy(enforce=True), WHO), KEY.sign('"https://chatgpt.com"')) == "None"


def test_many_signatures_cost_one_check(client, monkeypatch):
    checks, verify = [], _signatures.algorithms.ED25519.verify
    monkeypatch.setattr(_signatures.algorithms.ED25519, "verify", lambda *a, **k: checks.append(1) or verify(*a, **k))
    signed = [KEY.sign(AGENT, label=f"s{number}") for number in range(10)]
    joined = {name: ", ".join(each[name] for each in signed) for name in ("signature", "signature_input")}
    assert (outcome(client, signed[0] | joined), len(checks)) == ("True", 1)


def test_a_rotated_key_is_found_and_a_failed_fetch_keeps_the_old(client, keys, monkeypatch):
    new, old, early = Key(), Key(), Key()
    jwks = new.jwk | {"kid": "k1", "alg": "EdDSA"}, old.jwk | {"exp": 1}, early.jwk | {"nbf": time.time() + 600}
    keys.answer = lambda: (200, {}, key_set(*jwks))
    monkeypatch.setattr(_signatures, "LOOK_FOR_NEW_KEY", 0)
    eventually(lambda: outcome(client, new.sign(AGENT, keyid="k1")) == "True")
    keys.answer = lambda: (500, {}, b"")
    assert [outcome(client, key.sign(AGENT)) for key in (KEY, old, early, new)] == ["None"] * 3 + ["True"]


@pytest.mark.parametrize(
    "answer",
    [(302, {"Location": "/b"}, b""), (200, {}, b"<html>"), (200, {}, key_set(KEY.jwk) + b" " * 200_000), None],
    ids=["redirect", "html", "too much", "down"],
)
def test_keys_that_cannot_be_had_mean_unknown(keys, answer, caplog):
    keys.answer = lambda: answer
    client = Client(wsgi(verifying(keys.url if answer else f"http://127.0.0.1:{free_port()}"), [WHO], None))
    assert outcome(client, KEY.sign(AGENT)) == "None"
    eventually(lambda: "Could not load the keys of agent.example" in caplog.text)
    assert (outcome(client, KEY.sign(AGENT)), len(keys.seen)) == ("None", int(bool(answer)))


def test_nobody_waits_for_a_slow_key_server(keys):
    go_on, answer = threading.Event(), keys.answer()
    keys.answer = lambda: go_on.wait(20) and answer
    client = Client(wsgi(verifying(keys.url), [WHO], None))
    assert [outcome(client, KEY.sign(AGENT)) for _ in range(3)] == ["None"] * 3
    go_on.set()
    eventually(lambda: outcome(client, KEY.sign(AGENT)) == "True")


@pytest.mark.processes
@pytest.mark.parametrize(("setting", "verified"), [("proxy_set_header Host $http_host;", "True"), ("", "None")])
def test_behind_nginx(client, tmp_path, setting, verified):
    server = make_server("127.0.0.1", 0, client.app)
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    with nginx(tmp_path, f"location / {{ proxy_pass http://127.0.0.1:{server.port}; {setting} }}") as front:
        headers = {name.replace("_", "-"): value for name, value in KEY.sign(AGENT).items()}
        assert httpx.get(f"{front.url}/who", headers=headers | {"Host": "site.test"}).text == verified
    server.shutdown()


@pytest.mark.parametrize("keys", [["a"], {"agent.example": "https://a.test"}, {ORIGIN: "file:///keys"}])
def test_mistaken_keys(keys):
    with pytest.raises(PolicyError, match="keys"):
        Verify(keys=keys)
