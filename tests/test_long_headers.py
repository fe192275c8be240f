"""No header costs more than in proportion to its length, whatever it holds."""

import random
import time

import pytest

from robots_middleware import Costly, Enforce, Group, Policy, Sitemap
from robots_middleware._protocols.wsgi import WsgiRequest
from robots_middleware.costly._pass import make_pass

from .support.clients import BROWSER, Client
from .support.stacks import BUILDERS, CATCH_ALL

# Each header that we read, with what a value must start with to be read further.
STARTS = {
    "accept": ["", "application/json"],
    "accept-encoding": ["gzip;q=0"],
    "accept-language": [""],
    "authorization": [""],
    "cookie": ["robots_pass=a", "session=a", f"robots_pass={make_pass(BROWSER)}; robots_from_"],
    "host": ["", "a."],
    "if-none-match": ['"'],
    "referer": ["http://", "http://site.test/", "http://\xe9"],
    "signature-agent": ["", 'a="https://', "https://a"],
    "user-agent": ["", "Mozilla/5.0 (Android", "Bot "],
    **{name: [""] for name in ("hx-request", "turbo-frame", "x-requested-with", "sec-fetch-dest", "sec-fetch-site")},
    **{name: [""] for name in ("forwarded", "via", "x-real-ip")},
    **{f"x-forwarded-{name}": [""] for name in ("for", "host", "proto")},
}
PIECES = [*' ,;=a.-/(%\t"@:0\xe9', "robots_pass=", ", a", "%41"]
SHORT, LONG = 2_000, 32_000


def every_kind_of_request():
    costly = Costly("/search", budget=0.001, skip=lambda request: request.cookie("session") == "known")
    rules = Group("*", disallow="/private/")
    policy = Policy(rules=rules, sitemap=Sitemap("/"), enforce=Enforce(), costly=costly, on_visit=lambda visit: None)
    slow = CATCH_ALL._replace(path="/search/slow", run=lambda: time.sleep(0.1) or "page")
    client = Client(BUILDERS["wsgi"]({"site.test": policy, "*": policy}, [slow, CATCH_ALL], None))
    client.get("/search/slow")
    targets = "/search?q=1", f"/search?robots_pass={make_pass(BROWSER)}..", "/robots.txt", "/sitemap.xml"
    return lambda **headers: [client.get(target, **{"accept": "application/json", **headers}) for target in targets]


def test_the_list_has_every_header_that_is_read(monkeypatch):
    read, header = set(), WsgiRequest.header
    monkeypatch.setattr(WsgiRequest, "header", lambda request, name: read.add(name) or header(request, name))
    every_kind_of_request()(host="app")
    assert read | {"user-agent"} == STARTS.keys()


@pytest.mark.parametrize("name", STARTS)
def test_sixteen_times_the_length_costs_far_less_than_256_times_as_much(name):
    send, generator = every_kind_of_request(), random.Random(name)

    def cost(start, unit, size):
        began = time.thread_time()
        send(**{name.replace("-", "_"): f"{start}{unit * (size // len(unit))}{generator.random()}"})
        return time.thread_time() - began

    for start in STARTS[name]:
        for unit in [*PIECES, *("".join(generator.sample(PIECES, 2)) for _ in range(10))]:
            assert any(cost(start, unit, LONG) < 48 * cost(start, unit, SHORT) for _ in range(3)), (start, unit)
