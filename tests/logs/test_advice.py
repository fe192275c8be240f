"""Each action's remedy stops whom it names, and nobody else."""

from pathlib import Path

import pytest

from robots_middleware import Costly, Enforce, Group, Policy, PolicyError, RobotsTxt, Verify
from robots_middleware._tools.apps import AppTarget
from robots_middleware._tools.changes.compare import compare
from robots_middleware._tools.changes.description import Description

from ..support.clients import GOOGLEBOT, GPTBOT
from ..support.stacks import wsgi
from .conftest import line, people, swarm, with_remedy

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
        assert report(lines, app=app_with(rules=rules))["remedy"] is None


def test_check_warns_of_a_group_that_blocks_a_service(run, rules):
    rules.write_text("User-agent: Stripe\nUser-agent: UptimeRobot\nUser-agent: GPTBot\nDisallow: /\n")
    assert run("check", rules)[1].count("[service-blocked]") == 2


def test_a_bot_that_the_rules_for_everyone_do_not_hold(report):
    lines = [*many(ASSISTANT, "/cart/{}", count=3, size=10**9), *many(GPTBOT, count=500)]
    rules = [Group("*", disallow="/cart/", allow="/cart/help"), Group("GPTBot", disallow="/")]
    result = report(lines, app=app_with(rules=rules))
    assert kinds(result) == [("unheld", "Perplexity-User"), ("unenforced", "GPTBot")]
    assert result["bots"][1]["disallowed_bytes"] == 3 * 10**9
    mended = with_remedy(result, rules)
    assert [mended.explain(path, ASSISTANT).refused for path in ("/cart/1", "/cart/help", "/")] == [True, False, False]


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
    result = report([f"{text} rt=5.000" for text in many("python-requests/2.32", "/cart/{}")])
    decision = with_remedy(result, enforce=True).explain("/cart/1", "python-requests/2.32")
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
    result = report(lines, app=app)
    assert "on docs.test" in result["actions"][0]["message"]
    assert result["remedy"]["arguments"] == {"rules": '[Group("GPTBot", disallow="/")]', "enforce": "True"}
    assert report(many(GPTBOT), app=app)["actions"] == []
    assert kinds(report(many(GPTBOT), "--host", "docs.test", app=app)) == [("uncovered", "GPTBot")]


def test_a_search_engines_missing_and_failing_pages(report):
    result = report([*many(GOOGLEBOT, "/old/{}", 404), *many(GOOGLEBOT, "/new/{}", 500, 3)])
    assert [(action["kind"], len(action["lines"])) for action in result["actions"]] == [
        ("search-errors", 3),
        ("search-not-found", 10),
    ]


@pytest.mark.parametrize("path", ["/cart/add?id={}", "/cart/"])
def test_a_bot_of_no_known_name_that_floods_a_closed_path_gets_a_group(report, path):
    agent = "AcmeBot/1.0; +https://acme.example/bot"
    assert with_remedy(report(many(agent, path, count=500))).explain("/cart/1", agent).refused


def is_staff(request):
    return request.cookie("staff")


def test_an_argument_keeps_its_present_value(report, tmp_path):
    (page := tmp_path / "busy.html").write_text("{form}")
    costly = Costly("/export", budget=2, skip=lambda request: request.cookie("staff"), page=page)
    verify = Verify(resolver="127.0.0.1:53", keys={"https://a.test": "https://a.test/k"})
    enforce = Enforce(report_only=True, status=402, exempt="/hook", verify=verify, on_decision=is_staff)
    app = app_with(rules=Group("GPTBot", disallow="/"), costly=costly, enforce=enforce)
    remedy = report([*people(), *swarm(), *many(GPTBOT)], app=app)["remedy"]
    assert remedy["arguments"] == {
        "enforce": 'Enforce(status=402, exempt=["/hook"], verify=Verify(resolver="127.0.0.1:53", '
        'keys={"https://a.test": "https://a.test/k"}), on_decision=is_staff)',
        "costly": f'Costly(["/export", "/search?"], budget=2, '
        f"""skip=lambda request: request.cookie('staff'), page=Path("{page}"))""",
    }
    exec(remedy["text"], names := {"is_staff": is_staff})
    assert names["Path"] is Path


def holding(key):
    return lambda request: request.header("X-Key") == key


@pytest.mark.parametrize(
    "skip",
    [holding("k"), lambda request, key=GPTBOT: key, lambda request: request.header("X-Key") == "9f8b7c6d5e4f3a2b"],
    ids=["closure", "default", "secret"],
)
def test_a_value_that_is_secret_or_cannot_be_pasted_is_asked_for(report, skip):
    enforce = Enforce(report_only=True, exempt="/hook/9f8b7c6d5e4f3a2b")
    app = app_with(rules=Group("GPTBot", disallow="/"), costly=Costly("/export", skip=skip), enforce=enforce)
    remedy = report([*people(), *swarm(), *many(GPTBOT)], app=app)["remedy"]
    assert remedy["arguments"]["enforce"] == "Enforce(exempt=your_present_exempt)"
    assert "skip=your_present_skip" in remedy["arguments"]["costly"]
    assert remedy["text"].endswith("write what that argument has now.")


def test_on_every_real_file_the_remedy_changes_only_its_bots_and_urls(data, run, log):
    file, advised = log([*people(), *swarm(), *many("Diffbot/1"), *many(ASSISTANT, "/admin/{}")]), 0
    for path in sorted((data / "real-robots").glob("*.txt"))[::4]:
        try:
            policies = Policy(rules=path), with_remedy(run("logs", path, file, "--json")[1])
        except PolicyError:
            continue  # The file is an HTML page.
        old, new = (Description(RobotsTxt.parse(AppTarget(each).view().matcher.text)) for each in policies)
        for change in compare(old, new, print):
            assert (change.example or "").startswith("/search?") or {*change.bots} <= {"Diffbot", "Perplexity-User"}, (
                path
            )
        advised += 1
    assert advised > 50
