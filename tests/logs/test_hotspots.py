"""Where the load goes, and what is and is not a swarm."""

import json
import random

import pytest

from robots_middleware import Costly, Policy, Sitemap
from robots_middleware._tools.traffic import areas

from ..support.clients import BROWSER, GOOGLEBOT, GPTBOT, ORIGIN
from ..support.stacks import wsgi
from .conftest import address, line, people, search, swarm, with_remedy

GOOGLE, SHOP = "https://www.google.com/", "https://shop.test/"


def facets(number):
    return f"/shop/{('red', 'blue', 'tan')[number % 3]}/{number}/{'by-price/' * (number % 2)}"


def swarms(result):
    return [spot["pattern"] for spot in result["hotspots"] if spot["swarm"]]


def test_a_swarm_is_the_first_thing_said(run, rules, log, report):
    lines = [*people(), *swarm(), line(GOOGLEBOT, "/product/1", 500)]
    result = report(lines)
    spot, action = result["hotspots"][0], result["actions"][0]
    assert (
        spot.items()
        >= {"pattern": "/search?", "requests": 1500, "bytes": 150_000, "seconds": 3000, "swarm": True}.items()
    )
    assert spot["addresses"] == pytest.approx(500, rel=0.1)
    assert (action["kind"], action["certain"], action["patterns"]) == ("swarm", True, ["/search?"])
    assert sum(step["swarm"] for step in result["timeline"]["steps"]) == 1500
    first_lines = "\n".join(run("logs", rules, log(lines))[1].splitlines()[:12])
    assert first_lines.startswith("Programs that pose as people's browsers are copying")
    assert '    costly=Costly("/search?", budget=0.25),' in first_lines


@pytest.mark.parametrize(
    ("url", "pattern", "is_disallowed"),
    [
        (search, "/search?", True),
        ("/en/find?q={}".format, "/en/find?", True),
        ("/shop/c{0}/?size={0}".format, "/shop/*/*?", True),
        ("/?s={}".format, "/?", False),
        (facets, "/shop/*/*/", False),
        ("/list?filter=colour-red-size-{}".format, "/list?", True),
        ("/healthcare/find?_color={}".format, "/healthcare/find?", True),
        ((lambda number: f"/calendar?date={1793536205 + number}"), "/calendar?", True),
        ("/caf%c3%a9?q={}".format, "/caf%C3%A9?", True),
        ("/user{0}/repo/commit/{0}".format, "/*/*/*/", False),
    ],
)
def test_the_advised_line_covers_the_swarm_and_spares_the_other_pages(report, url, pattern, is_disallowed):
    result = report([*people(), *people("/shop/tea-{}/".format), *swarm(url)])
    policy = with_remedy(result)
    assert (swarms(result), len(result["actions"])) == ([pattern], 1)
    assert {(each.costly, each.allowed) for each in (policy.explain(url(n), "Googlebot") for n in range(9))} == {
        (True, not is_disallowed)
    }
    assert [path for path in ("/", "/product/1", "/shop/tea-1/") if policy.explain(path, "Googlebot").costly] == []
    assert all(Policy(costly=spot["pattern"]) for spot in result["hotspots"])


@pytest.mark.parametrize("sign", ["fetched", "visited", "listed"])
def test_pages_that_are_in_search_are_not_disallowed(report, sign):
    more = {
        "fetched": [line(GOOGLEBOT, search(1))],
        "visited": [line(BROWSER, search(1), referer=GOOGLE)],
        "listed": [],
    }
    app = wsgi(Policy(origin=ORIGIN, sitemap=Sitemap([search(1)] * (sign == "listed"))), [], None)
    result = report([*people(), *swarm(), *more[sign]], app=app)
    assert result["remedy"]["arguments"] == {"costly": 'Costly("/search?", budget=0.25, disallow=False)'}


def test_a_policy_that_covers_it(report):
    def on(costly, lines):
        return report([*people(), *lines], app=wsgi(Policy(costly=costly), [], None))

    result = on("/search", swarm(status=429))
    assert result["actions"][0]["advice"] == "The policy already covers these URLs, and turned away 1,500 requests."
    assert (result["remedy"], on(None, swarm(status=403))["remedy"]) == (None, None)
    assert on("/search", [text.replace("rt=2.0", "rt=0.2") for text in swarm()])["remedy"] is None
    for costly in "/search", Costly("/search", report_only=True):
        assert on(costly, swarm())["remedy"]["arguments"] == {"costly": 'Costly("/search", budget=0.25)'}
    policy = with_remedy(on("/export", [*swarm(), *swarm(facets)]))
    assert [policy.explain(path, "Googlebot").allowed for path in ("/export?a", facets(1))] == [False, True]
    assert all(policy.explain(path, "curl").costly for path in ("/export", search(1), facets(1)))


@pytest.mark.parametrize(("sections", "count"), [("/c{}", 8), ("/c{}", 40), ("/l{}/shop", 2), ("/c{}", 150)])
def test_one_swarm_over_many_sections_is_one_action(report, sections, count):
    def url(number):
        return f"{sections.format(number % count)}?size={number}"

    result = report([*people(), *swarm(url), *[line(GPTBOT) + " rt=2.0"] * 800])
    assert [(action["kind"], action["count"]) for action in result["actions"]] == [("swarm", 1500), ("unenforced", 800)]
    assert len(result["actions"][0]["patterns"]) == (count if count < 100 else 1)
    assert all(with_remedy(result).explain(url(number), "curl").costly for number in range(count))


def test_a_swarms_requests_are_nobodys_visits_and_start_when_it_does(report):
    later = [text.replace('"-"', f'"{GOOGLE}"').replace("01/Nov", "03/Nov") for text in swarm()]
    result = report([*people(), *people(search, 30, SHOP), *later])
    assert [row["referrals"] for row in result["operators"]] == [200]
    assert {step["start"][:10] for step in result["timeline"]["steps"] if step["swarm"]} == {"2026-11-03"}


def behind_a_cdn(lines):
    return [f"172.64.0.{number % 4} {text.partition(' ')[2]}" for number, text in enumerate(lines)]


def without_static(lines):
    return [text for text in lines if "/static/" not in text]


@pytest.mark.parametrize(
    "blind", [list, behind_a_cdn, without_static, lambda lines: behind_a_cdn(without_static(lines))]
)
def test_no_false_alarm_and_no_false_certainty(report, blind):
    chance = random.Random(1)
    innocent = {
        "a viral post": people(lambda number: f"/post?fbclid=x{number}", 2000, referer="-"),
        "a shop's search": people(search, 2000, referer=SHOP),
        "a long tail": people("/wiki/topic-{}".format, 2000),
        "a health check": [line(BROWSER, f"/healthz?n={number}", at=number) for number in range(2000)],
        "a poll": [
            line(BROWSER, f"/news?t={1793536205 + number}", address=address(number % 9)) for number in range(2000)
        ],
        "a post with an unknown click id": [
            line(BROWSER, f"/post?zz={chance.getrandbits(96):x}", address=address(n + 9000)) for n in range(2000)
        ],
        "readers with a warm cache": [
            text for n, text in enumerate(people("/wiki/t-{}".format, 2000)) if n % 2 == 0 or n % 3 == 0
        ],
        "papers": [line(BROWSER, f"/papers/{n}.pdf", address=address(n + 9000)) for n in range(2000)],
        "short links": [line(BROWSER, f"/s/{n}", 302, address=address(n + 9000)) for n in range(2000)],
        "a pixel": [line(BROWSER, f"/open?m={n}", address=address(n + 9000)) + " rt=0.001" for n in range(2000)],
        "a scan": [line(BROWSER, f"/wp/{chance.random()}.php", 404) for _ in range(2000)],
        "an app": [line("Shop/7 CFNetwork/1 Darwin/23", search(n), address=address(n + 9000)) for n in range(2000)],
    }
    assert [name for name, lines in innocent.items() if swarms(report(blind([*people(), *lines])))] == []
    (action,) = report(blind([*people(), *swarm()]))["actions"]
    assert (action["certain"], "likely" in action["message"]) == (blind is list, blind is not list)


def test_a_swarm_that_sends_a_referer_or_comes_through_many_of_a_cdns_addresses_is_likely(report):
    referred = [text.replace('"-"', f'"{SHOP}"') for text in swarm()]
    edges = [f"172.68.{n % 4}.{n % 199} {text.partition(' ')[2]}" for n, text in enumerate([*people(), *swarm()])]
    for lines in ([*people(), *referred], edges):
        assert [(action["kind"], action["certain"]) for action in report(lines)["actions"]] == [("swarm", False)]


def test_the_real_log_has_no_swarm(report, data):
    result = report((data / "access.log.gz").read_bytes())
    assert (swarms(result), {spot["seconds"] for spot in result["hotspots"]}) == ([], {None})


def test_a_late_swarm_is_found_when_the_areas_and_the_sample_are_full(report, monkeypatch):
    monkeypatch.setattr(areas, "FREE_AREAS", 60)
    monkeypatch.setattr(areas, "_MOST_SAMPLED", 500)
    result = report([*people(lambda number: f"/post-{number // 40}", 3000), *swarm()])
    assert (swarms(result), result["hotspots"][0]["requests"] > 1450) == (["/search?"], True)


def test_it_is_the_swarms_own_host_that_is_named(report):
    app = wsgi({"*": Policy(costly="/search"), "shop.test": Policy()}, [], None)
    (action,) = (result := report([f"shop.test {text}" for text in (*people(), *swarm())], app=app))["actions"]
    assert (action["host"], result["remedy"]["host"]) == ("shop.test", "shop.test")
    assert "192.0" not in json.dumps(action)


def test_cheap_pages_that_one_address_also_crawls_do_not_hide_the_dear_ones(report):
    dear = [line(BROWSER, f"/search?q={n}", at=n, address=address(1)) + " rt=0.300" for n in range(400)]
    cheap = [line(BROWSER, f"/history?page={n}", at=n, address=address(1)) + " rt=0.050" for n in range(600)]
    assert "/search?" in swarms(report([*dear, *cheap]))
