"""What the report says."""

import csv
import io
import json
import socket

import pytest

from robots_middleware import Enforce, Group, Policy, Sitemap, Verify
from robots_middleware._tools.traffic import tally

from ..support.browser import PHONE, TRAP, browser, picture, width
from ..support.clients import BROWSER, GOOGLEBOT, GPTBOT, ORIGIN, Client
from ..support.dns_server import dns_server
from ..support.servers import stand_in
from ..support.stacks import CATCH_ALL, wsgi
from .conftest import by_name, line, people, swarm

IS_IN_SIGHT = """() => {
    const box = document.activeElement.getBoundingClientRect();
    return document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2) === document.activeElement;
}"""
ACME = "AcmeBot/1.0 (+https://acme.test)"


def test_what_is_known_of_a_bot(report):
    lines = [line(GPTBOT, "/robots.txt", size=7), line(GPTBOT, "/a?x"), line(GPTBOT, "/a", 404), line(BROWSER, size=9)]
    result = report([*lines, line(ACME, "/cart/"), line("Wget/1.21"), line("Acme/7 CFNetwork/1 Darwin/23", size=1)])
    expected = {"known": True, "operator": "OpenAI", "purpose": "ai-training", "requests": 3, "bytes": 207}
    expected |= {"statuses": {"200": 2, "404": 1}, "disallowed": 2, "would_refuse": 2, "bytes_saved": 200}
    expected |= {"robots_txt": 1, "rules_broken": {"Disallow: /": 2}, "top_paths": {"/a": 2, "/robots.txt": 1}}
    assert by_name(result)["GPTBot"].items() >= expected.items()
    assert {name: bot["known"] for name, bot in by_name(result).items()} == {"GPTBot": 1, "AcmeBot": 0, "Wget": 1}
    assert result["others"] == {"requests": 2, "bytes": 10}
    assert [result[key][0]["name"] for key in ("purposes", "operators")] == ["ai-training", "OpenAI"]


@pytest.mark.parametrize("enforce", [True, False])
def test_it_would_refuse_just_what_the_middleware_refuses(report, enforce):
    def app(enforce):
        rules = [Group("*", disallow=["/cart/", "/*?sort=", "/café"]), Group(["GPTBot", "AcmeBot"], disallow="/")]
        return wsgi(Policy(rules=rules, enforce=enforce), [CATCH_ALL], None)

    agents = [GPTBOT, GOOGLEBOT, ACME, "Wget/1.21", "AdsBot-Google", "Mozilla/5.0 (compatible; SemrushBot/7)", BROWSER]
    paths = ["/", "/cart/1", "/x?sort=1", "/caf%c3%a9", "/robots.txt", "/.well-known/a", "/%63art/"]
    client = Client(app(True))
    for agent in agents:
        requests = [(path, method) for path in paths for method in ("GET", "POST")]
        result = report([line(agent, path, method=method) for path, method in requests], app=app(enforce))
        refused = sum(client.get(path, agent, method=method).status == 403 for path, method in requests)
        assert sum(bot["would_refuse"] for bot in result["bots"]) == refused, agent


@pytest.mark.parametrize(("gap", "kept"), [(10, True), (9, True), (2, False)])
def test_crawl_delay(report, gap, kept):
    result = report([line("AhrefsBot/7.0", at=gap * number) for number in (3, 0, 2, 1)] + [line(GOOGLEBOT)])
    assert [bot["crawl_delay"] for bot in result["bots"]] == [
        {"seconds": 10, "gaps": 3, "too_soon": 0 if kept else 3, "kept": kept},
        None,
    ]


def test_crawl_delay_is_per_host_and_needs_two_requests(report):
    lines = [f"{'ab'[number % 2]}.test:443 {line('AhrefsBot/7.0', at=6 * number)}" for number in range(4)]
    assert report(lines)["bots"][0]["crawl_delay"]["kept"]
    assert report(lines[:1])["bots"][0]["crawl_delay"] is None


def test_a_failing_robots_txt_is_named_and_a_refusal_by_the_rules_is_no_alarm(report):
    result = report([line(GOOGLEBOT, *request) for request in (("/a", 503), ("/robots.txt", 503), ("/cart/", 403))])
    assert [action["lines"] for action in result["actions"]] == [["1 \xd7 503 at /robots.txt", "1 \xd7 503 at /a"]]
    assert [report([line(GPTBOT, "/robots.txt", status)])["bots"][0]["robots_txt"] for status in (200, 403, 503)] == [
        1,
        0,
        0,
    ]


def test_visits_sent_back_are_peoples_and_from_the_operators_own_hosts(report):
    referers = [
        "https://www.google.co.uk/",
        "https://chatgpt.com/c/1",
        "https://mail.google.com/",
        "https://chatgpt.com.evil.test/",
    ]
    result = report([*(line(BROWSER, referer=url) for url in referers), line(GPTBOT, referer=referers[1])])
    assert {row["name"]: row["referrals"] for row in result["operators"]} == {"OpenAI": 1, "Google": 1}


def test_what_needs_action_comes_in_order(report):
    policy = Policy(origin=ORIGIN, rules=Group("GPTBot", disallow="/"), sitemap=Sitemap(["/café", "/missed"]))
    lines = [line(agent) for agent in (GPTBOT, "CCBot/2.0", "UptimeRobot/2.0", "bingbot/2.0") for _ in range(30)]
    lines += [
        line(GOOGLEBOT, "/caf%c3%a9"),
        line(GOOGLEBOT, "/a", 503),
        line(GOOGLEBOT, "/b", 403),
        line(ACME, "/", 500),
    ]
    assert [(action["kind"], action["lines"]) for action in report(lines, app=wsgi(policy, [], None))["actions"]] == [
        ("unenforced", []),
        ("uncovered", []),
        ("search-errors", ["1 \xd7 503 at /a"]),
        ("search-refusals", ["1 \xd7 403 at /b"]),
        ("never-fetched", [f"{ORIGIN}/missed"]),
    ]


def test_a_visit_is_sent_back_once_for_each_arrival(report):
    requests = [("/old", 301), ("/new", 200), ("/seen", 304), *[("/logo.png", 200)] * 5]
    lines = [line(BROWSER, *request, referer="https://chatgpt.com/") for request in requests]
    lines += [line(BROWSER, "/?utm_source=perplexity", referer=referer) for referer in ("-", "https://shop.test/")]
    assert {row["name"]: row["referrals"] for row in report(lines)["operators"]} == {"OpenAI": 2, "Perplexity": 1}


@pytest.mark.parametrize(
    ("of_ai", "trend"), [((3, 3, 6, 6), "growing"), ((3, 3, 3, 3), "steady"), ((6, 6, 1, 1), "falling")]
)
def test_how_much_is_ai(report, of_ai, trend):
    lines = [
        line(GPTBOT if number % 12 < tenths else BROWSER, at=day * 86_400 + number * 720)
        for day, tenths in enumerate(of_ai)
        for number in range(120)
    ]
    ai = report([*lines, line(BROWSER, at=4 * 86_400)])["ai"]
    assert (ai["trend"], ai["earlier"], ai["requests"]) == (trend, of_ai[0] * 10, sum(of_ai) * 10)
    assert [day["partial"] for day in ai["days"]] == [False] * 4 + [True]


def test_ai_grows_by_its_requests_whatever_else_grows(report):
    lines = [
        line(GPTBOT, at=day * 86_400 + n * 86_400 // count)
        for day, count in enumerate((100, 200))
        for n in range(count)
    ]
    assert report([*lines, *[line(BROWSER, at=100_000)] * 5000])["ai"]["trend"] == "growing"


def test_the_real_log_opens_with_what_costs_most(run, rules, data):
    rules.write_text("User-agent: *\nDisallow: /files/\n")
    first, second, *_ = run("logs", rules, data / "access.log.gz")[1].splitlines()
    assert ("/misc/sample.log, with 66% of the bytes" in first, second.startswith("Twitterbot made 6")) == (True, True)


def test_a_stray_date_is_said_and_left_out_of_the_chart(report):
    result = report([line(GPTBOT).replace("2026", "1970"), *(line(GPTBOT, at=hour * 3600) for hour in range(5))])
    assert (len(result["timeline"]["steps"]), "1 line with a date" in result["warnings"][0]) == (5, True)


def test_a_bot_with_few_requests_and_many_bytes_is_shown(run, rules, log, tmp_path):
    lines = [line(f"N{number // 4}Bot/1.0 (+https://n.test)") for number in range(1280)]
    file = log([*lines, line("Wget/1.21", size=12 * 10**9)])
    run("logs", rules, file, "--html", tmp_path / "r.html")
    assert ("Wget" in run("logs", rules, file)[1], "Wget" in (tmp_path / "r.html").read_text("utf-8")) == (True, True)


def test_a_period(report):
    lines = [line(GPTBOT, at=hours * 3600) for hours in (0, 24, 47, 48)]
    result = report(lines, "--since", "2026-11-02", "--until", "2026-11-02")
    assert (result["lines"], result["first"], result["last"]) == (2, "2026-11-02T00:00:00Z", "2026-11-02T23:00:00Z")
    assert sum(step["requests"].get("ai-training", 0) for step in result["timeline"]["steps"]) == 2


def test_ever_new_names_and_paths_leave_known_counts_exact_and_mark_the_rest(report, monkeypatch):
    monkeypatch.setattr(tally, "MOST_UNKNOWN_BOTS", 10)
    monkeypatch.setattr(tally, "MOST_PATHS", 200)
    agents = [(GPTBOT, ACME, f"N{number}Bot/1.0 (+https://n.test)") for number in range(500)]
    bots = by_name(report([line(agent, f"/{number}") for number, three in enumerate(agents) for agent in three]))
    assert [(bots[name]["requests"], bots[name]["exact"]) for name in ("GPTBot", "AcmeBot")] == [(500, True)] * 2
    assert (len(bots) <= 12, tally.OTHER_UNKNOWN in bots, bots["GPTBot"]["top_paths_exact"]) == (True, True, False)


def test_ever_new_names_leave_the_pace_of_a_regular_bot_exact(report, monkeypatch):
    monkeypatch.setattr(tally, "MOST_UNKNOWN_BOTS", 10)
    app = wsgi(Policy(rules=[Group("*", crawl_delay=10)]), [], None)
    lines = [line(f"N{number // 2}Bot/1.0 (+https://n.test)", at=number) for number in range(200)]
    bots = by_name(report([*lines, *(line("AhrefsBot/7.0", at=10 * number) for number in range(20))], app=app))
    assert "N0Bot" not in bots
    assert bots["AhrefsBot"]["crawl_delay"] == {"seconds": 10, "gaps": 19, "too_soon": 0, "kept": True}


def test_verify(report):
    real, impostor, proxy = "66.249.66.1", "93.184.216.34", "93.184.216.35"
    name, agent = "crawl-1.crawl.baidu.com", "Mozilla/5.0 (compatible; Baiduspider/2.0)"
    lines = [line(agent, address=address) for address in (real, real, impostor, proxy, "10.0.0.1", "172.64.0.1")]
    lines += [line(person, address=proxy) for person in (BROWSER, f"{BROWSER} Edg/141")]
    with dns_server({real: name}, {name: real}) as dns:
        app = wsgi(Policy(enforce=Enforce(verify=Verify(resolver=dns.address))), [], None)
        assert (report(lines, app=app)["bots"][0]["verified"], dns.seen) == (None, [])
        result = report(lines, "--verify", app=app)
    assert result["bots"][0]["verified"] == {"real": 2, "impostor": 1, "unknown": 3}
    assert [address for address in (real, impostor, proxy) if address in json.dumps(result)] == []


def test_verify_by_an_operators_list(report):
    listed = json.dumps({"prefixes": [{"ipv4Prefix": "20.171.206.0/24"}]}).encode()
    lines = [line(GPTBOT, address=address) for address in ("20.171.206.5", "93.184.216.34")]
    lines.append(line(GPTBOT, address="93.184.216.35") + ' "20.171.206.6"')
    with dns_server({}, {}) as dns, stand_in(lambda path, body: (200, {}, listed)) as server:
        verify = Verify(resolver=dns.address, lists={"GPTBot": server.url})
        result = report(lines, "--verify", app=wsgi(Policy(enforce=Enforce(verify=verify)), [], None))
    assert result["bots"][0]["verified"] == {"real": 1, "impostor": 1, "unknown": 1}
    assert [action["kind"] for action in result["actions"]] == ["impostors"]


def test_without_verify_no_socket_is_opened(report, monkeypatch):
    opened = []
    monkeypatch.setattr(socket, "socket", lambda *arguments, **options: opened.append(arguments))
    assert (report([line(GOOGLEBOT, address="66.249.66.1")])["lines"], opened) == (1, [])


def test_a_logs_text_stays_text_in_a_terminal_and_a_spreadsheet(run, rules, log):
    file = log([line("=cmd|bot/1.0 (+https://a.test)"), line("Evil\\x1B]0;x\\x07Bot/1.0 (+https://a.test)"), "\x1b[2J"])
    assert "\x1b" not in "".join(run("logs", rules, file)[1:])
    rows = list(csv.DictReader(io.StringIO(run("logs", rules, file, "--csv")[1])))
    assert len(rows) == 2
    assert [cell for row in rows for cell in row.values() if cell.startswith(tuple("=+-@")) or "\x1b" in cell] == []
    assert ";'+1" in run("logs", rules, log([line(GPTBOT, "/a;+1;")]), "--csv")[1]


@pytest.mark.processes
def test_the_page_in_a_browser(run, rules, log, tmp_path):
    lines = [line(GPTBOT, at=hour * 3600) for hour in range(9)] + [line(GOOGLEBOT, "/" + "long-" * 30, 500, size=9999)]
    lines += [*people(), *swarm(), line("Caf\\xe9Bot/1.0 (+https://a.test)")]
    run("logs", rules, log([*lines, line("<img src=x onerror=hacked=1>bot/1.0"), TRAP]), "--html", tmp_path / "r.html")
    backgrounds, remedy = set(), run("logs", rules, tmp_path / "access.log", "--json")[1]["remedy"]["text"]
    with browser() as chromium:
        for theme, viewport in ("light", {"width": 1280, "height": 800}), ("dark", PHONE):
            page, events = chromium.new_page(color_scheme=theme, viewport=viewport), []
            for kind in ("request", "console", "pageerror"):
                page.on(kind, lambda event: events.append(event))  # noqa: B023
            page.goto((tmp_path / "r.html").as_uri())
            table = page.get_by_role("region", name="Bots", exact=True)
            names = table.locator("tbody summary")
            assert names.first.inner_text() == "GPTBot"
            page.context.grant_permissions(["clipboard-read", "clipboard-write"])
            page.get_by_role("button", name="Copy").press("Enter")
            page.get_by_role("button", name="Copied").wait_for()
            assert page.evaluate("navigator.clipboard.readText()") == remedy
            table.get_by_role("button").last.focus()
            for _ in range(table.get_by_role("button").count() - 1):
                page.keyboard.press("Shift+Tab")
                assert page.evaluate(IS_IN_SIGHT)
            table.get_by_role("button", name="Bytes", exact=True).press("Enter")
            assert names.first.inner_text() == "Googlebot"
            names.first.press("Enter")
            assert table.get_by_text("long-long").is_visible()
            assert (page.locator("figure").first.locator("rect.s1").count(), page.locator("img").count()) == (3, 0)
            assert "robots.txt, from access.log" in page.title()
            for cell in table.locator("tbody tr").first.locator("th, td").all()[:3]:
                assert (box := cell.bounding_box())["x"] + box["width"] <= viewport["width"]
            page.get_by_role("link", name="Skip the table").press("Enter")
            page.keyboard.press("Tab")
            assert page.evaluate("document.activeElement.ariaLabel") == "By purpose"
            assert (TRAP in page.inner_text("main"), len(events), width(page)) == (True, 1, viewport["width"])
            backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
            picture(page, f"traffic-{theme}")
        # A4, less its margins.
        page = chromium.new_page(viewport={"width": 700, "height": 1000}, forced_colors="active")
        page.goto((tmp_path / "r.html").as_uri())
        page.emulate_media(media="print")
        edges = page.locator("table:visible").evaluate_all("all => all.map(each => each.getBoundingClientRect().right)")
        assert (len(edges), max(edges) <= 700, page.locator(".scale").first.inner_text().split()[-1]) == (4, True, "0")
        assert page.locator("tbody code:visible", has_text="Disallow: /").count() == 1
        keys = page.locator(".legend").first.locator("li")
        assert (
            len(set(keys.evaluate_all("all => all.map(li => getComputedStyle(li, '::before').backgroundColor)"))) == 3
        )
        picture(page, "traffic-print")
    assert len(backgrounds) == 2
