"""Django's system checks."""

import io

import pytest
from django.conf import settings
from django.core import checks
from django.core.management import call_command
from django.test import override_settings

from robots_middleware import Group, Policy, Sitemap

from ..support.clients import ORIGIN

OURS = "robots_middleware.django.RobotsMiddleware"
LIVE = Policy(origin=ORIGIN)


def ids(**options):
    messages = checks.run_checks(tags=["robots"], **options)
    assert all(message.hint for message in messages)
    return [message.id.removeprefix("robots_middleware.") for message in messages]


@pytest.mark.parametrize(
    ("middleware", "expected"),
    [
        (["django.middleware.security.SecurityMiddleware", OURS, "django.middleware.common.CommonMiddleware"], []),
        (["django.middleware.common.CommonMiddleware"], ["E001"]),
        (["whitenoise.middleware.WhiteNoiseMiddleware", OURS], ["W002"]),
        (["django.middleware.cache.FetchFromCacheMiddleware", OURS], ["W003"]),
        (["django.middleware.common.CommonMiddleware", OURS], ["W004"]),
    ],
)
def test_the_middlewares_place(configure, middleware, expected):
    configure(ROBOTS_POLICY=LIVE, MIDDLEWARE=middleware)
    assert ids() == expected


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        (f"{__name__}.LIVE", []),
        (None, ["W001"]),
        ("no.such.policy", ["E002"]),
        (f"{__name__}.OURS", ["E002"]),
        ({"site.test": LIVE}, ["E002"]),
        (Policy(rules=Group("*", disallow="/")), ["site-closed", "no-origin"]),
    ],
)
def test_the_policy(configure, policy, expected):
    configure(ROBOTS_POLICY=policy)
    assert ids() == expected


def test_no_callable_is_run(configure):
    calls = []
    configure(
        ROBOTS_POLICY=Policy(origin=ORIGIN, rules=lambda: calls.append(1), sitemap=Sitemap(lambda: calls.append(1)))
    )
    assert (ids(), calls) == ([], [])


def test_a_hidden_site_is_reported_on_deploy(configure):
    configure(ROBOTS_POLICY=Policy(indexable=False))
    assert (ids(), ids(include_deployment_checks=True)) == ([], ["W006"])
    configure(ROBOTS_POLICY={"site.test": LIVE, "*": Policy(indexable=False)})
    assert ids(include_deployment_checks=True) == []


def test_the_placeholder_domain(configure):
    configure(ROBOTS_POLICY=LIVE, SITE_ID=1, INSTALLED_APPS=[*settings.INSTALLED_APPS, "django.contrib.sites"])
    from django.contrib.sites.models import Site

    call_command("migrate", "sites", "zero", verbosity=0)
    assert ids() == []
    call_command("migrate", "sites", verbosity=0)
    Site.objects.update_or_create(pk=1, defaults={"domain": "example.com"})
    assert ids() == ["W005"]
    Site.objects.update(domain="site.test")
    assert ids() == []


@pytest.mark.parametrize("command", [["check"], ["test", "/"], ["lock"]])
def test_the_commands_fail_without_the_middleware(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with override_settings(MIDDLEWARE=[]), pytest.raises(SystemExit):
        call_command("robots", *command, stderr=(error := io.StringIO()))
    assert "not in MIDDLEWARE" in error.getvalue()
