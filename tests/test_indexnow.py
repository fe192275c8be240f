"""IndexNow, against a stand-in."""

import json
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from robots_middleware import IndexNowError, Policy, PolicyError, Sitemap, submit_urls

from .support.clients import ORIGIN
from .support.servers import free_port, stand_in

KEY = "0123456789abcdef"
POLICY = Policy(origin=ORIGIN, sitemap=Sitemap(indexnow_key=KEY))
PATHS = [f"/{number}" for number in range(10_001)]


def answering(*statuses, retry_after="0"):
    remaining = iter(statuses)
    return stand_in(lambda path, body: (next(remaining), {"Retry-After": retry_after}, b""))


def test_the_key_file(site):
    reply = site(POLICY).get(f"/{KEY}.txt")
    assert (reply.text, reply.header("content-type")) == (KEY, "text/plain; charset=utf-8")


def test_urls_go_in_batches_and_429_is_retried():
    with answering(200, 429, 202) as engine:
        assert submit_urls(POLICY, [*PATHS, f"{ORIGIN}/0", "/é"], mount="/blog", endpoint=engine.url) == 10_002
    first, _, second = (json.loads(body) for _, _, body in engine.seen)
    assert len(first["urlList"]) == 10_000
    assert second == {
        "host": "site.test",
        "key": KEY,
        "keyLocation": f"{ORIGIN}/blog/{KEY}.txt",
        "urlList": [f"{ORIGIN}/10000", f"{ORIGIN}/%C3%A9"],
    }
    assert engine.seen[0][1]["Content-Type"] == "application/json; charset=utf-8"


@pytest.mark.parametrize(
    ("status", "cause", "tries"),
    [(400, "malformed", 1), (403, "key file", 1), (422, "not on the host", 1), (429, "too many", 3), (302, "302$", 1)],
)
def test_a_refusal_says_why_and_what_is_left(status, cause, tries):
    with answering(200, *[status] * tries) as engine, pytest.raises(IndexNowError, match=cause) as caught:
        submit_urls(POLICY, PATHS, endpoint=engine.url)
    assert (caught.value.status, caught.value.unsent, len(engine.seen)) == (status, [f"{ORIGIN}/10000"], 1 + tries)


@pytest.mark.parametrize(
    "body", [b'{"errorCode": "NotYet", "message": "Still\\nchecking."}', b"<p>NotYet: Still checking.</p>"]
)
def test_the_services_own_reason_is_given(body):
    with stand_in(lambda path, sent: (403, {}, body)) as engine, pytest.raises(IndexNowError) as caught:
        submit_urls(POLICY, "/a", endpoint=engine.url)
    assert str(caught.value) == "IndexNow answered 403: NotYet: Still checking."


def test_a_long_retry_after_or_no_answer_is_not_waited_out():
    with answering(429, retry_after="3600") as engine, pytest.raises(IndexNowError, match="too many"):
        submit_urls(POLICY, "/a", endpoint=engine.url)
    with pytest.raises(IndexNowError, match="could not be reached"):
        submit_urls(POLICY, "/a", endpoint=f"http://127.0.0.1:{free_port()}")


def test_retry_after_may_be_a_date():
    later = format_datetime(datetime.now(UTC) + timedelta(hours=1), usegmt=True)
    with answering(429, retry_after=later) as engine, pytest.raises(IndexNowError) as caught:
        submit_urls(POLICY, "/a", endpoint=engine.url)
    assert (len(engine.seen), 3000 < caught.value.retry_after <= 3600) == (1, True)


@pytest.mark.parametrize(
    ("policy", "url", "cause"),
    [
        (POLICY, "https://other.test/", "is not on"),
        (POLICY, "a", "neither a path"),
        (Policy(origin=ORIGIN), "/", "indexnow_key"),
        (Policy(origin=ORIGIN, sitemap=Sitemap(indexnow_key=KEY), indexable=False), "/", "indexable=False"),
    ],
)
def test_a_wrong_call_sends_nothing(policy, url, cause):
    with answering() as engine, pytest.raises(PolicyError, match=cause):
        submit_urls(policy, ["/fine", url], endpoint=engine.url)
    assert engine.seen == []
