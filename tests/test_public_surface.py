"""The names that the user docs show, and what importing costs.

A program that follows the docs must keep working. A change here that breaks one needs its step in CHANGELOG.md.
"""

import inspect
import re

import pytest

import robots_middleware
from robots_middleware import Bot, Costly, Decision, Enforce, Group, PerHost, Policy, RobotsTxt, Sitemap, Verify, Visit

from .support.servers import ROOT, python

SIGNATURES = {
    "Policy": "(*, origin=None, rules=(), tags=None, sitemap=None, enforce=False, indexable=True, ttl=3600, "
    "store=None, on_visit=None, costly=None)",
    "PerHost": "(function, *, ttl=60)",
    "PerHost.refresh": "(*hosts)",
    "Policy.explain": "(url, user_agent)",
    "Policy.refresh": "(*names)",
    "Group": "(agents, *, allow=(), disallow=(), crawl_delay=None, fields=None, inherit=None, comment=None)",
    "RobotsTxt.parse": "(data)",
    "RobotsTxt.allows": "(agent, url)",
    "RobotsTxt.render": "()",
    "robots_tag": "(*directives, agent=None, **values)",
    "add_tags": "(*directives, agent=None, **values)",
    "robots_meta": "()",
    "Sitemap": "(sources=(), *, discover=False, formats=('xml',), max_urls=50000, max_bytes=10000000, external=(), "
    "indexnow_key=None, prebuilt=False, submit_changes=False, indexnow_endpoint=None)",
    "Url": "(loc, *, lastmod=None, changefreq=None, priority=None, alternates=None, images=(), videos=(), news=None)",
    "Image": "(loc)",
    "Video": "(thumbnail_loc, title, description, *, content_loc=None, player_loc=None, duration=None, "
    "expiration_date=None, rating=None, view_count=None, publication_date=None, tags=(), family_friendly=None, "
    "requires_subscription=None, uploader=None, live=None)",
    "News": "(*, title, publication_name, language, publication_date)",
    "in_sitemap": "(view=None, /, *, lastmod=None, changefreq=None, priority=None, params=None)",
    "submit_urls": "(policy, urls, *, mount='', endpoint='https://api.indexnow.org/indexnow')",
    "Enforce": "(*, report_only=False, status=403, message=None, exempt=(), verify=False, throttle=False, "
    "on_decision=None)",
    "Verify": "(*, resolver=None, lists=None, keys=None, timeout=1.0)",
    "Costly": "(paths, *, budget=None, disallow=True, skip=None, page=None, report_only=False)",
    "with_query": "(path, *names, more_than=None)",
    "current_bot": "()",
    "log_visit": "(visit)",
    "asgi.RobotsMiddleware": "(app, policy)",
    "wsgi.RobotsMiddleware": "(app, policy)",
    "starlette.RobotsMiddleware": "(app, policy)",
    "django.RobotsMiddleware": "(get_response)",
    "flask.Robots": "(app=None, policy=None)",
    "flask.Robots.init_app": "(app, policy=None)",
    "testing.assert_allowed": "(target, url, agent)",
    "testing.assert_disallowed": "(target, url, agent)",
    "testing.assert_indexable": "(target, url, *, response=None)",
    "testing.assert_noindex": "(target, url, *, response=None)",
    "testing.assert_matches_lock": "(target, path='robots.lock')",
    "testing.assert_no_findings": "(target, *, ignore=())",
}
OTHER_NAMES = {
    *("Bot", "Decision", "IndexNowError", "PolicyError", "RobotsTxt", "Visit"),
    *("noarchive", "nofollow", "noindex", "nosnippet", "bots"),
    *("bots.SEARCH", "bots.AI_TRAINING", "bots.AI_SEARCH", "bots.AI_ASSISTANTS", "bots.AI"),
    *("bots.SEO", "bots.ADS", "bots.ARCHIVERS", "bots.PREVIEWS"),
}
METHODS = {name for name in SIGNATURES if re.search(r"[A-Z]\w+\.", name)}
LIBRARIES = {"redis": "redis", "throttle": "limits", "verify": "dns", "cli": "rich"}


def find(name):
    found = robots_middleware
    for part in name.split("."):
        found = getattr(found, part)
    return found


def signature(name):
    shown = [p for p in inspect.signature(find(name)).parameters.values() if p.name != "self" and p.name[0] != "_"]
    return str(inspect.Signature([parameter.replace(annotation=parameter.empty) for parameter in shown]))


def attributes(value):
    return {name for name in dir(value) if not name.startswith("_")}


def test_names_and_signatures():
    modules = "asgi", "wsgi", "starlette", "flask", "django", "testing", "bots"
    exported = {*robots_middleware.__all__, *(f"{m}.{name}" for m in modules for name in find(m).__all__)}
    assert exported == (SIGNATURES.keys() - METHODS) | OTHER_NAMES
    assert {name: signature(name) for name in SIGNATURES} == SIGNATURES
    values = Policy(), Group("*"), RobotsTxt.parse(""), Sitemap(), Enforce(), Verify(), Costly("/a"), PerHost(str)
    offered = {f"{type(value).__name__}.{name}" for value in values for name in attributes(value)}
    assert offered == METHODS - {"flask.Robots.init_app"}
    assert Decision._fields == ("allowed", "refused", "rule", "bot", "tags", "reason", "path", "costly")
    assert " ".join(Visit._fields) == (
        "time seconds bot user_agent address host method path status bytes allowed rule refused reason signer"
    )
    assert attributes(Bot("name")) - attributes("name") == {"token", "operator", "purpose", "verified"}


def test_the_reference_has_every_name_and_signature():
    reference = (ROOT / "docs" / "reference.md").read_text("utf-8").replace('"', "'").replace("_000", "000")
    for name, parameters in SIGNATURES.items():
        assert name.rpartition(".")[2] + parameters in reference or name.startswith(("testing.", "django."))
    assert [name for name in OTHER_NAMES if not re.search(rf"\b{name.rpartition('.')[2]}\b", reference)] == []


@pytest.mark.processes
def test_importing_loads_no_framework_and_no_other_library():
    code = """
import sys
before = set(sys.modules)
import robots_middleware
print(*{name.partition(".")[0] for name in sys.modules.keys() - before} - sys.stdlib_module_names)
"""
    assert python(code).stdout.split() == ["robots_middleware"]


@pytest.mark.parametrize(
    ("extra", "option"),
    [
        ("verify", "enforce=Enforce(verify=True)"),
        ("throttle", "enforce=Enforce(throttle=True)"),
        ("redis", "origin='https://a.test', enforce=True, store='redis://127.0.0.1'"),
    ],
)
@pytest.mark.processes
def test_each_extra_works_without_the_others(extra, option):
    absent = [library for name, library in LIBRARIES.items() if name != extra]
    code = f"""
import sys
sys.modules.update(dict.fromkeys({absent}))
from robots_middleware import PerHost
from robots_middleware import Enforce, Group, Policy
print(Policy(rules=Group("GPTBot", disallow="/"), {option}).explain("/", "GPTBot").refused)
"""
    result = python(code)
    assert result.stdout == "True\n", result.stderr
