"""System checks. They run none of the policy's callables, because the database may not be migrated yet."""

from collections.abc import Iterator
from contextlib import suppress

from django.apps import apps
from django.conf import settings
from django.core.checks import CheckMessage, Error, Warning
from django.db import DatabaseError
from django.utils.module_loading import import_string

from .._engine.hosts import Hosts
from .._plumbing.errors import PolicyError
from .._tools.audit.findings import condense
from .._tools.audit.policy import check_policy
from .._tools.site_view import SiteView
from ._middleware import RobotsMiddleware
from ._project import closing_new_connections, project_hosts

_OURS = "robots_middleware.django.RobotsMiddleware"
# Middleware that answers some requests itself, and so hides them from everything below it.
_ANSWERS_EARLY = {
    "WhiteNoiseMiddleware": (
        "W002",
        "refused bots still get static files, and a static robots.txt replaces the policy's",
    ),
    "UpdateCacheMiddleware": ("W003", "the cache would keep serving tags and files that have changed"),
    "FetchFromCacheMiddleware": ("W003", "cached pages are served to refused bots"),
    "CacheMiddleware": ("W003", "cached pages are served to refused bots"),
    "CommonMiddleware": ("W004", "refused bots get its redirects, which on_visit does not see"),
}


def check_setup() -> list[CheckMessage]:
    messages = list(_check_middleware())
    try:
        sites = _sites()
    except PolicyError as error:
        hint = "Set it to a Policy, a mapping of host to Policy, a PerHost, or the dotted path of one."
        return [*messages, Error(str(error), hint=hint, id="robots_middleware.E002")]
    if getattr(settings, "ROBOTS_POLICY", None) is None:
        hint = "Set ROBOTS_POLICY = Policy(origin='https://your.site')."
        return [
            *messages,
            Warning("ROBOTS_POLICY is not set, so everything is allowed.", hint, id="robots_middleware.W001"),
        ]
    for site in sites:
        messages += [
            # Never an Error, which would stop `migrate` and `runserver` too.
            Warning(
                f"{finding.place}: {finding.message}",
                finding.remedy,
                _named(site, sites),
                f"robots_middleware.{finding.id}",
            )
            for finding in condense(check_policy(site, site.settings.rules.fixed))
        ]
    return [*messages, *_check_placeholder_domain(sites)]


def check_deployment() -> list[CheckMessage]:
    try:
        sites = _sites()
    except PolicyError:
        return []  # check_setup reports it
    # In a mapping of hosts, a hidden catch-all beside a live site is the intended use.
    if not sites or any(site.settings.indexable for site in sites):
        return []
    hint = "If this is the live site, set indexable=True. On staging, silence this check."
    return [Warning("The policy has indexable=False, so every page is noindex.", hint, id="robots_middleware.W006")]


def wired_hosts() -> Hosts:
    """For the tools, which must not vouch for a policy that no request meets."""
    for message in _check_middleware():
        if message.is_serious() and not message.is_silenced():
            raise PolicyError(f"{message.msg} {message.hint}")
    return project_hosts()


def _sites() -> list[SiteView]:
    return [SiteView(engine, "", "", None) for engine in dict.fromkeys(project_hosts().by_host.values())]


def _named(site: SiteView, sites: list[SiteView]) -> str | None:
    return f"ROBOTS_POLICY[{site.site.host_key!r}]" if sites[1:] else None


def _check_middleware() -> Iterator[CheckMessage]:
    above: list[CheckMessage] = []
    for path in settings.MIDDLEWARE:
        classes: tuple[type, ...] = ()
        with suppress(ImportError):
            classes = getattr(import_string(path), "__mro__", ())
        if RobotsMiddleware in classes:
            yield from above
            return
        if known := next((_ANSWERS_EARLY[cls.__name__] for cls in classes if cls.__name__ in _ANSWERS_EARLY), None):
            hint = f"Move {_OURS!r} to the top of MIDDLEWARE."
            above.append(
                Warning(f"RobotsMiddleware is below {path}: {known[1]}.", hint, id=f"robots_middleware.{known[0]}")
            )
    hint = f"Add {_OURS!r} at the top of MIDDLEWARE."
    yield Error("RobotsMiddleware is not in MIDDLEWARE, so the policy does nothing.", hint, id="robots_middleware.E001")


def _check_placeholder_domain(sites: list[SiteView]) -> Iterator[CheckMessage]:
    site_id = getattr(settings, "SITE_ID", None)
    if not site_id or not apps.is_installed("django.contrib.sites"):
        return
    if not sites or any((site.settings.origin or "").endswith("://example.com") for site in sites):
        return
    # Before the first `migrate` there is no table, and so nothing to warn about.
    with suppress(DatabaseError), closing_new_connections():
        if apps.get_model("sites.Site").objects.filter(pk=site_id, domain="example.com").exists():
            yield Warning(
                "The current Site still has the placeholder domain example.com. The policy ignores it, "
                "but any URL that your code builds from it is left out of the sitemap.",
                "Set the real domain in the admin, under Sites.",
                id="robots_middleware.W005",
            )
