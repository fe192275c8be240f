"""The policy, and the functions that ask it about the current request."""

import os
import time
from collections.abc import Callable, Iterable, Mapping
from datetime import date
from typing import Any, TypeAlias, TypeVar, overload

from ._base import steps
from ._base.errors import PolicyError, as_strings, log
from ._base.http import Request, current_request
from ._base.urls import host_of, routed, split_url
from ._site.hosts import Hosts, check_host_key
from ._site.routes import Framework
from ._site.settings import Settings
from ._site.site import RULES_PATIENCE, Site
from .bots._catalogue import Bot
from .bots._identify import identify
from .bots._options import Decision, Enforce
from .robots_txt._document import RobotsTxt
from .robots_txt._group import Group
from .sitemap import _indexnow
from .sitemap._entries import Url
from .sitemap._locations import Unusable, split_location
from .sitemap._options import Listing, Sitemap
from .tags._marks import Marker
from .tags._merge import meta_tags

__all__ = ["Policy", "current_bot", "in_sitemap", "robots_meta", "submit_urls"]

T = TypeVar("T")
_Rules: TypeAlias = "Group | RobotsTxt | os.PathLike[str]"


class Policy:
    """What crawlers may do on a site. robots.txt, the sitemap, the tags and any refusal all come from it."""

    def __init__(
        self,
        *,
        origin: str | None = None,
        rules: "_Rules | Iterable[_Rules] | Callable[[], Any]" = (),
        tags: Mapping[str, str | Iterable[str] | Marker] | None = None,
        sitemap: Sitemap | None = None,
        enforce: bool | Enforce = False,
        indexable: bool = True,
        ttl: float = 3600,
        store: "os.PathLike[str] | str | None" = None,
    ) -> None:
        self._settings = Settings(origin, rules, tags, sitemap, enforce, indexable, ttl, store)
        # The app that it was last given to, whose routes `explain` then knows.
        self._site: Site | None = None

    def __repr__(self) -> str:
        return f"<Policy for {self._settings.origin or 'any origin'}>"

    def __deepcopy__(self, memo: object) -> "Policy":
        # Settings get copied, by test tools for one. A policy holds locks, and is not to be changed anyway.
        return self

    def explain(self, url: str, user_agent: str) -> Decision:
        """What happens to a GET of this URL or path. `user_agent` is a whole User-Agent, or a bot's name."""
        site = self._site or Site(self._settings, _NoApp())
        request = site.imagine(url, user_agent or "")
        in_force = steps.run(site.rules(request, RULES_PATIENCE))
        if in_force is None:
            raise RuntimeError("the rules could not be loaded; the robots_middleware logger has the cause")
        return site.explain(request, in_force.rulebook)[0]

    def refresh(self) -> None:
        """Drop the dynamic rules and the sitemap. Each is loaded again when it is next needed."""
        now = self._settings.refreshed_at = time.time()
        if self._settings.store:
            try:
                self._settings.store.note_refresh(now)
            except OSError as error:
                log.error("Could not tell the other workers to refresh: %s", error)


class _NoApp(Framework):
    """For a policy on its own. It has no routes, but no adapter has been chosen wrongly either."""

    knows_routes = reads_django_sitemaps = True


Policies: TypeAlias = Policy | Mapping[str, Policy]


def attach(policies: object, framework: Framework | None = None) -> Hosts[Site]:
    """Put a policy, or a mapping of host to policy, to work on an app."""
    by_host = policies if isinstance(policies, Mapping) else {"*": policies}
    sites: dict[str, Site] = {}
    by_policy: dict[Policy, Site] = {}
    for written, policy in by_host.items():
        key = check_host_key(written)
        if not isinstance(policy, Policy):
            raise PolicyError(f"policy: expected a Policy, or a mapping of host to Policy, not {policy!r:.80}")
        if key in sites:
            raise PolicyError(f"policy: two keys mean the host {key!r}; keep one")
        if policy not in by_policy:
            by_policy[policy] = Site(policy._settings, framework or _NoApp(), key)
        sites[key] = by_policy[policy]
    hosts = Hosts(sites)
    if framework:
        for policy, site in by_policy.items():
            policy._site = site
    return hosts


def site_for(hosts: Hosts[Site], request: Request) -> Site:
    return hosts.choose(request.scheme(), request.host())


@overload
def in_sitemap(view: T, /) -> T: ...
@overload
def in_sitemap(
    *,
    lastmod: date | None = None,
    changefreq: str | None = None,
    priority: float | None = None,
    params: Callable[[], Any] | None = None,
) -> Marker: ...
def in_sitemap(
    view: Any = None,
    /,
    *,
    lastmod: date | None = None,
    changefreq: str | None = None,
    priority: float | None = None,
    params: Callable[[], Any] | None = None,
) -> Any:
    """List a view in the sitemap. For a route with arguments, `params` yields a mapping of them per page."""
    if params is not None and not callable(params):
        raise PolicyError(f"params: expected a function that yields each page's arguments, not {params!r:.80}")
    checked = Url("/", lastmod=lastmod, changefreq=changefreq, priority=priority)
    marker = Marker(listing=Listing(checked.lastmod, checked.changefreq, checked.priority, params))
    return marker if view is None else marker(view)


class _Html(str):
    """Jinja and Django print this without escaping it again."""

    def __html__(self) -> str:
        return self


def robots_meta() -> str:
    """The current page's directives as `<meta>` tags, for a template. Empty if there are none."""
    request = current_request.get()
    return _Html(meta_tags(request.site.tags_of(request, "text/html")) if request else "")


def current_bot() -> Bot | None:
    """The bot that made the current request, or None for a person or a client that we cannot name."""
    request = current_request.get()
    if request is None:
        return None
    client = identify(request.user_agent)
    return request.bot or (client.entry.bot if client and client.entry else None)


def submit_urls(
    policy: Policy, urls: str | Iterable[str], *, mount: str = "", endpoint: str = _indexnow.ENDPOINT
) -> int:
    """Tell search engines by IndexNow that these URLs were added, changed or deleted. Returns how many.

    It blocks until they have answered, and raises IndexNowError if they refuse.
    """
    if not isinstance(policy, Policy):
        raise PolicyError("policy: expected the one Policy of the host that the URLs are on")
    return submit_for(policy._settings, urls, mount, endpoint)


def submit_for(settings: Settings, urls: str | Iterable[str], mount: str, endpoint: str) -> int:
    origin, key = settings.origin, settings.sitemap._indexnow_key
    if origin is None or key is None:
        raise PolicyError("policy: IndexNow needs both origin= and Sitemap(indexnow_key=...)")
    if not settings.indexable:
        raise PolicyError("policy: this site has indexable=False, so its URLs are not submitted")
    if not split_url(endpoint):
        raise PolicyError(f"endpoint: expected an http or https URL, not {endpoint!r}")
    checked: dict[str, None] = {}
    for url in as_strings(urls, "urls"):
        try:
            url_origin, target = split_location(url, origin)
        except Unusable as problem:
            raise PolicyError(f"urls: {url!r:.200} is {problem}; nothing was sent") from None
        if url_origin != origin:
            raise PolicyError(f"urls: {url!r:.200} is not on {origin}; nothing was sent")
        checked[origin + target] = None
    key_location = f"{origin}{routed(mount).rstrip('/')}/{key}.txt"
    _indexnow.submit(list(checked), host_of(origin), key, key_location, endpoint)
    return len(checked)
