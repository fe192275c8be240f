"""Two things that hold whatever the policy says."""

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from robots_middleware import Costly, Enforce, Group, Policy, PolicyError, Sitemap, in_sitemap, noindex, testing
from robots_middleware.django.editor._choices import CHOICES, Content

from .support.clients import BROWSER, GOOGLEBOT, ORIGIN, Client
from .support.stacks import BUILDERS, FRAMEWORKS, WRAPPED, Page, with_all_routes_listed

POLICIES = {
    "default": {},
    "a sitemap": {"origin": ORIGIN, "sitemap": Sitemap(lambda: ["/", "/cron/send-digest"])},
    "no origin": {"sitemap": Sitemap(["/"], formats=("xml", "rss"))},
    "everything": {
        "origin": ORIGIN,
        "rules": lambda: [Group("GPTBot", disallow="/")],
        "tags": {"/cron/": "noindex"},
        "enforce": Enforce(throttle=True, on_decision=lambda decision: None),
        "costly": Costly("/", disallow=False),
        "on_visit": lambda visit: None,
    },
}


@pytest.mark.parametrize("name", POLICIES)
@pytest.mark.parametrize("adapter", [*BUILDERS, *WRAPPED])
def test_the_app_sees_exactly_the_requests_that_clients_sent(adapter, name, configure, run, tmp_path):
    seen, has_routes = [], adapter not in BUILDERS or adapter in FRAMEWORKS
    marks = {"/": (in_sitemap,) * has_routes, "/cron/send-digest": (), "/cache/delete": (noindex,), "/robots.txt": ()}
    pages = [Page(path, marks[path], lambda path=path: seen.append(path) or "page") for path in marks]
    pages += [] if has_routes else [Page("/sitemap.xml")]
    app = (BUILDERS | WRAPPED)[adapter](Policy(**POLICIES[name]), pages, configure)
    client = Client(with_all_routes_listed(app, configure) if has_routes else app)
    for agent in (BROWSER, GOOGLEBOT):
        assert [client.get(path, agent).status for path in ("/robots.txt", "/sitemap.xml", "/")] == [200] * 3
    if adapter in BUILDERS:
        for command in (["test", "/"], ["routes"], ["check"], ["lock", "--out", tmp_path / "a.lock"]):
            run(*command, app=app)
        run("build", "--out", tmp_path, app=app)
        testing.assert_matches_lock(app, tmp_path / "a.lock")
    assert seen == ["/robots.txt", "/"] * 2


NAMES = ["Googlebot", "Googlebot-Image", "Applebot", "bingbot", "msnbot", "GPTBot", "AdIdxBot", "AdsBot-Google", "Acme"]
PATTERNS = st.lists(st.sampled_from(["/", "/$", "/a", "/a/", "/a/b/", "/*.css$", "/*?", "/b/*.pdf$"]), max_size=2)
AGENTS = st.lists(st.sampled_from(["*", "*", *NAMES]), min_size=1, max_size=2)
COSTLY = st.sampled_from(["/", "/a", "/a/b/", "/b/*", "/*?q="])
URLS = [f"{folder}{name}" for folder in ("/", "/a/", "/a/b/", "/b/") for name in ("", "c?q=1", "x.css?v", "x.pdf")]


def groups(allow, inherit):
    def make(agents, allow, disallow, inherit):
        return Group(agents, allow=allow, disallow=disallow, inherit=None if "*" in agents else inherit)

    return st.builds(make, AGENTS, allow, PATTERNS, st.sampled_from(inherit))


def open_to_bots(rules, costly):
    try:
        matcher = Policy(rules=rules, costly=costly or None)._settings.rules.fixed
    except PolicyError:
        assume(False)
    return {(bot, url) for bot in [*NAMES, "Other"] for url in URLS if matcher.group_for(bot).section.allows(url)}


@settings(max_examples=600)
@given(
    st.lists(groups(PATTERNS, [None, True, False]), max_size=3),
    st.lists(COSTLY, max_size=1),
    st.one_of(groups(st.just(()), [None, None, True]), COSTLY, st.sampled_from([Content(blocked=p) for p in CHOICES])),
)
def test_adding_a_restriction_opens_nothing(rules, costly, added):
    more_rules = list(added.groups()) if isinstance(added, Content) else [added] * isinstance(added, Group)
    assert open_to_bots(rules + more_rules, costly + [added] * isinstance(added, str)) <= open_to_bots(rules, costly)
