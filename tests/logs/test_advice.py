"""Each action's remedy stops whom it names, and nobody else."""

import pytest

from robots_middleware import Enforce, Group, Policy, PolicyError, RobotsTxt
from robots_middleware._tools.apps import AppTarget
from robots_middleware._tools.changes.compare import compare
from robots_middleware._tools.changes.description import Description
from robots_middleware._tools.traffic.groups import group_for

from ..support.clients import GOOGLEBOT, GPTBOT
from ..support.stacks import wsgi
from .conftest import line, people, swarm, with_advice

ASSISTANT = "Mozilla/5.0 (compatible; Perplexity-User/1.0; +https://perplexity.ai/perplexity-user)"
SERVICES = [
    ("Stripe/1.0 (+https://stripe.com/docs/webhooks)", "POST", "/pay/{}"),
    ("PayPal IPN ( https://www.paypal.com/ipn )", "POST", "/pay/{}"),
    ("AcmePayBot/1.0 (+https://pay.test)", "POST", "/pay/{}"),
    ("UptimeRobot/2.0", "GET", "/{}"),
    ("AcmeWatchBot/1.0 (+https://watch.test)", "GET", "/"),
    (
        "Mozilla/5.0 (compatible; Let's Encrypt validation server; +https://www.letsencrypt.org)",
        "GET",
        "/.well-known/{}",
    ),
    ("Feedly/1.0 (+http://www.feedly.com/fetcher.html)", "GET", "/{}"),
    ("python-requests/2.32", "GET", "/{}"),
    ("AdsBot-Google (+http://www.google.com/adsbot.html)", "GET", "/{}"),
]


def many(agent, path="/{}", status=200, count=30, **more):
    return [line(agent, path.format(number), status, at=number, **more) for number in range(count)]


def app_with(**options):
    return wsgi(Policy(**options), [], None)


def kinds(result):
    return [(action["kind"], action.get("bot")) for action in result["actions"]]


def test_no_advice_to_block_a_service(report):
    lines = [text for agent, method, path in SERVICES for text in many(agent, path, method=method)]
    for rules in ([], Group("*", disallow="/", crawl_delay=10)):
        assert [each for each in report(lines, app=app_with(rules=rules))["actions"] if each["lines"]] == []


def test_check_warns_of_a_group_that_blocks_a_service(run, rules):
    rules.write_text("User-agent: Stripe\nUser-agent: UptimeRobot\nUser-agent: GPTBot\nDisallow: /\n")
    assert run("check", rules)[1].count("[service-blocked]") == 2


def test_a_bot_that_the_rules_for_everyone_do_not_hold(report):
    lines = [*many(ASSISTANT, "/cart/{}", count=3, size=10**9), *many(GPTBOT, count=500)]
    rules = [Group("*", disallow="/cart/", allow="/cart/help"), Group("GPTBot", disallow="/")]
    result = report(lines, app=app_with(rules=rules))
    assert kinds(result) == [("unheld", "Perplexity-User"), ("unenforced", "GPTBot")]
    assert result["bots"][1]["disallowed_bytes"] == 3 * 10**9
    mended = Policy(rules=[*rules, eval(result["actions"][0]["lines"][0])], enforce=True)
    assert [mended.explain(path, ASSISTANT).refused for path in ("/cart/1", "/cart/help", "/")] == [True, False, False]
    assert report(lines)["actions"][0]["lines"][-2:] == ["User-agent: Perplexity-User", "Disallow: /cart/"]


def test_the_remedy_depends_on_what_happened_to_the_requests(report):
    def actions(status, **options):
        return report(many(GPTBOT, status=status), app=app_with(rules=Group("GPTBot", disallow="/"), **options))[
            "actions"
        ]

    assert (actions(403), actions(403, enforce=True), actions(410, enforce=Enforce(status=410))) == ([], [], [])
    assert "export" in actions(200, enforce=True)[0]["advice"]
    assert "enforce=True" in actions(200)[0]["advice"]
    assert "report_only" in actions(200, enforce=Enforce(report_only=True))[0]["advice"]


def test_the_costliest_is_named_and_so_is_a_search_engine_that_would_be_refused(report):
    (action,) = report([*many(GPTBOT, count=3, size=10**8), *many(GOOGLEBOT, "/cart/{}")])["actions"]
    assert (action["bot"], action["count"], "(Googlebot) would be refused" in action["advice"]) == ("GPTBot", 33, True)


def test_a_library_that_costs_much_is_limited_and_not_refused(report):
    (action,) = report([f"{text} rt=5.000" for text in many("python-requests/2.32", "/cart/{}")])["actions"]
    decision = with_advice(action, enforce=True).explain("/cart/1", "python-requests/2.32")
    assert (decision.costly, decision.refused) == (True, False)


def test_an_ignored_crawl_delay(report):
    app = app_with(rules=Group("*", crawl_delay=10), enforce=True)
    (action,) = report([*many("AhrefsBot/7.0"), *many(GOOGLEBOT)], app=app)["actions"]
    assert (action["bot"], "throttle=True" in action["advice"]) == ("AhrefsBot", True)


def test_a_bot_that_is_named_on_one_host_and_costly_on_another(report):
    app = wsgi({"*": Policy(rules=Group("GPTBot", disallow="/")), "docs.test": Policy()}, [], None)
    lines = [
        f"{host} {text}"
        for host, status in (("a.test", 403), ("docs.test", 200))
        for text in many(GPTBOT, status=status)
    ]
    (action,) = report(lines, app=app)["actions"]
    assert ("on docs.test" in action["message"], action["lines"]) == (True, ['Group("GPTBot", disallow="/")'])
    assert report(many(GPTBOT), app=app)["actions"] == []
    assert kinds(report(many(GPTBOT), "--host", "docs.test", app=app)) == [("uncovered", "GPTBot")]


def test_a_search_engines_missing_and_failing_pages(report):
    result = report([*many(GOOGLEBOT, "/old/{}", 404), *many(GOOGLEBOT, "/new/{}", 500, 3)])
    assert [(action["kind"], len(action["lines"])) for action in result["actions"]] == [
        ("search-errors", 3),
        ("search-not-found", 10),
    ]


def test_lines_pasted_after_a_group_without_a_rule(report, rules):
    rules.write_text("User-agent: *\nCrawl-delay: 1\n")
    lines = [line("CCBot/2.0", at=number * 9) for number in range(30)]
    mended = RobotsTxt.parse(rules.read_text() + "\n".join(report(lines)["actions"][0]["lines"]))
    assert (mended.allows("CCBot", "/"), mended.allows("Googlebot", "/")) == (False, True)


@pytest.mark.parametrize(
    ("name", "agent", "everywhere"), [("Diffbot", "Diffbot/1", True), ("Perplexity-User", ASSISTANT, False)]
)
def test_on_every_real_file_a_group_changes_only_its_bot(data, name, agent, everywhere):
    advised = 0
    for path in sorted((data / "real-robots").glob("*.txt")):
        file = RobotsTxt.parse(path.read_bytes())
        try:
            view = AppTarget(Policy(rules=file)).view()
        except PolicyError:
            continue  # The file is an HTML page.
        if name.lower() in file._sections.by_token:
            continue
        text = group_for(name, agent, view, file, everywhere=everywhere).lines
        code = group_for(name, agent, view, None, everywhere=everywhere).lines
        in_python = AppTarget(Policy(rules=[file, eval(code[0])])).view()
        for old, new in (
            (file, RobotsTxt.parse(path.read_bytes() + "\n".join(["", *text]).encode())),
            (RobotsTxt.parse(view.matcher.text), RobotsTxt.parse(in_python.matcher.text)),
        ):
            changes = compare(Description(old), Description(new), print)
            assert {bot for change in changes for bot in change.bots} <= {name}, path.name
            assert new.allows(name, "/x") == (not everywhere and old.allows("Anybot", "/x")), path.name
        advised += 1
    assert advised > 200


def test_on_every_real_file_the_costly_line_changes_only_its_urls(data, report):
    action = report([*people(), *swarm()])["actions"][0]
    for path in sorted((data / "real-robots").glob("*.txt")):
        file = RobotsTxt.parse(path.read_bytes())
        try:
            policies = Policy(rules=file), with_advice(action, rules=file)
        except PolicyError:
            continue
        old, new = (Description(RobotsTxt.parse(AppTarget(each).view().matcher.text)) for each in policies)
        assert [change for change in compare(old, new, print) if not change.example.startswith("/search?")] == [], (
            path.name
        )
