"""Moving from django-robots, tested against the package itself."""

import io
from decimal import Decimal

import pytest
from django.conf import settings
from django.core.handlers.wsgi import WSGIHandler
from django.core.management import call_command
from django.test import RequestFactory

from robots_middleware import Policy, RobotsTxt

from ..support.clients import Client


@pytest.fixture
def add_rule(texts, configure):
    configure(
        INSTALLED_APPS=[*settings.INSTALLED_APPS, "django.contrib.sites", "robots"], SITE_ID=1, ROBOTS_POLICY=Policy()
    )
    call_command("migrate", verbosity=0)
    from django.contrib.sites.models import Site
    from robots.models import Rule, Url

    for model in (Rule, Url, Site):
        model.objects.all().delete()

    def add(robot, *, allow=(), disallow=(), delay=None, sites=((1, "example.com"),)):
        rule = Rule.objects.create(robot=robot, crawl_delay=delay)
        rule.sites.set(Site.objects.get_or_create(pk=pk, domain=domain)[0] for pk, domain in sites)
        rule.allowed.set(Url.objects.bulk_create(Url(pattern=pattern) for pattern in allow))
        rule.disallowed.set(Url.objects.bulk_create(Url(pattern=pattern) for pattern in disallow))

    yield add
    Rule.objects.all().delete()


def run_import(*flags):
    call_command("robots", "import-django-robots", *flags, stdout=(out := io.StringIO()))
    return out.getvalue()


def old_file():
    from robots.views import RuleList

    return RuleList.as_view()(RequestFactory().get("/robots.txt")).render().content


def served(host="site.test"):
    return Client(WSGIHandler()).get("/robots.txt", host=host).text


def test_the_verdicts_carry_over_and_a_second_run_changes_nothing(add_rule, texts):
    add_rule("*", allow=["/admin/help"], disallow=["/admin/", "/*.pdf$"])
    add_rule("GPTBot", disallow=["/a"])
    add_rule("gptbot", disallow=["/b"])
    before = old_file()
    assert ("would add" in run_import("--dry-run"), texts.count()) == (True, 0)
    run_import()
    old, new = RobotsTxt.parse(before), RobotsTxt.parse(served())
    cases = [(agent, path) for agent in ("a", "GPTBot") for path in ("/", "/admin/", "/admin/help", "/a.pdf", "/b")]
    assert [new.allows(*case) for case in cases] == [old.allows(*case) for case in cases]
    assert ("imported already" in run_import(), texts.get().version, old_file()) == (True, 1, before)


def test_awkward_rows_are_mended_or_reported(add_rule, configure):
    configure(ROBOTS_SITEMAP_URLS=["https://cdn.test/s.xml"])
    add_rule("Googlebot", delay=Decimal("0.4"))
    add_rule("BadBot", disallow=["/c#-tips", "*.zip", "", "/a\nAllow: /"])
    add_rule("???", disallow=["/"])
    add_rule("Orphan", disallow=["/"], sites=())
    assert run_import().count("Skipped") == 3
    assert served() == (
        "# Imported from django-robots\nUser-agent: Googlebot\nCrawl-delay: 0.4\nDisallow:\n\n"
        "User-agent: BadBot\nDisallow: /c%23-tips\nDisallow: /*.zip\nSitemap: https://cdn.test/s.xml\n"
    )


def test_each_site_gets_its_own_text_and_existing_text_is_kept(add_rule, texts):
    texts.create(host="b.test", text="# ours\nUser-agent: Mine\nDisallow: /mine")
    add_rule("*", disallow=["/a"], sites=[(1, "https://A.test/")])
    add_rule("*", disallow=["/b"], sites=[(2, "b.test")])
    run_import()
    files = {host: served(host) for host in ("a.test", "b.test", "c.test")}
    assert [[rule in text for rule in ("/a", "/b", "/mine")] for text in files.values()] == [
        [True, False, False],
        [False, True, True],
        [False, False, False],
    ]
