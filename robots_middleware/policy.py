"""The policy, and how it is put to work on an app."""

import os
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias
from weakref import WeakSet

from ._engine.engine import Engine
from ._engine.hosts import Hosts
from ._engine.settings import Settings
from ._plumbing.errors import PolicyError, suggest
from ._plumbing.request import serving
from ._plumbing.waiting import run
from ._site.framework import Framework
from ._site.host_keys import check_host_key
from ._site.rules import RULES_PATIENCE
from .robots_txt._document import RobotsTxt
from .robots_txt._group import Group
from .sitemap._options import ENDPOINT, Sitemap
from .tags._merge import combine

if TYPE_CHECKING:
    from ._engine.visits import Visit
    from .bots._options import Decision, Enforce
    from .costly._options import Costly

__all__ = ["Policy", "submit_urls"]

_Rules: TypeAlias = "Group | RobotsTxt | os.PathLike[str]"


class Policy:
    """What crawlers may do on a site. robots.txt, the sitemap, the tags and any refusal all come from it."""

    def __init__(
        self,
        *,
        origin: str | None = None,
        rules: "_Rules | Iterable[_Rules] | Callable[[], Any]" = (),
        tags: Mapping[str, str | Iterable[str]] | None = None,
        sitemap: Sitemap | None = None,
        enforce: "bool | Enforce" = False,
        indexable: bool = True,
        ttl: float = 3600,
        store: "os.PathLike[str] | str | None" = None,
        on_visit: Callable[["Visit"], object] | None = None,
        costly: "str | Iterable[str] | Costly | None" = None,
    ) -> None:
        self._settings = Settings(
            origin=origin,
            rules=rules,
            tags=tags,
            sitemap=sitemap,
            enforce=enforce,
            indexable=indexable,
            ttl=ttl,
            store=store,
            on_visit=on_visit,
            costly=costly,
        )
        # One for each app that it has been given to.
        self._engines: WeakSet[Engine] = WeakSet()

    def __repr__(self) -> str:
        return f"<Policy for {self._settings.origin or 'any origin'}>"

    def __deepcopy__(self, memo: object) -> "Policy":
        # Settings get copied, by test tools for one. A policy holds locks, and is not to be changed anyway.
        return self

    def explain(self, url: str, user_agent: str) -> "Decision":
        """What happens to a GET of this URL or path. `user_agent` is a User-Agent, a bot's name or a signer."""
        decisions, tags = [], []
        for engine in list(self._engines) or [Engine(self._settings, NoApp())]:
            request = engine.site.simulate(url, user_agent or "")
            matcher = run(engine.site.rules(request, RULES_PATIENCE))
            if matcher is None:
                raise RuntimeError("the rules could not be loaded; the robots_middleware logger has the cause")
            decisions.append(engine.bots.explain(request, matcher))
            tags.append(engine.site.tags_from(engine.site.marks_expected(request, matcher)))
        # Where its apps differ, the strictest answer holds, whatever the order in which they were wired.
        strictest = max(
            decisions, key=lambda decision: (bool(decision.reason), not decision.allowed, decision.rule or "")
        )
        return strictest._replace(tags=tuple(map(str, combine(tuple(tags)))))

    def refresh(self, *names: str) -> None:
        """Drop the dynamic rules and the sitemap, or only the sitemap sources of these names."""
        settings = self._settings
        known = {*settings.sitemap._sources, settings.sitemap._routes_source}
        for name in names:
            if not isinstance(name, str) or name not in known:
                raise PolicyError(f"names: the sitemap has no source {name!r}; {suggest(str(name), known)}")
        settings.note_refresh(names or [""])
        current = serving.get()
        for engine in list(self._engines) if settings.sitemap._submit_changes else ():
            if watcher := engine.files.sitemap_server.watcher:
                watcher.watch(current.mount if current and current.site is engine.site else None)


class NoApp(Framework):
    """For a policy on its own. It has no routes, but no adapter has been chosen wrongly either."""

    knows_routes = reads_django_sitemaps = True


class HostsSource:
    """What `PerHost` is to the code here, which does not load it."""

    def _attach(self, framework: Framework) -> Hosts:
        raise NotImplementedError


Policies: TypeAlias = Policy | Mapping[str, Policy] | HostsSource


def is_policies(value: object) -> bool:
    return isinstance(value, Policy | Mapping | HostsSource)


def attach(policies: object, framework: Framework | None = None) -> Hosts:
    """Put a policy, a mapping of host to policy or a PerHost to work on an app."""
    app = framework or NoApp()
    hosts = policies._attach(app) if isinstance(policies, HostsSource) else _attach_mapping(policies, app)
    app.on_attached(hosts)
    return hosts


def _attach_mapping(policies: object, framework: Framework) -> Hosts:
    engines: dict[str, Engine] = {}
    by_policy: dict[Policy, Engine] = {}
    guard = None
    for written, policy in (policies if isinstance(policies, Mapping) else {"*": policies}).items():
        key = check_host_key(written)
        if not isinstance(policy, Policy):
            raise PolicyError(
                f"policy: expected a Policy, a mapping of host to Policy or a PerHost, not {policy!r:.80}"
            )
        if key in engines:
            raise PolicyError(f"policy: two keys mean the host {key!r}; keep one")
        if policy not in by_policy:
            by_policy[policy] = Engine(policy._settings, framework, key, guard)
            guard = by_policy[policy].guard
        engines[key] = by_policy[policy]
    if "*" not in engines:
        raise PolicyError("policy: a mapping of hosts needs the key '*', for every other host")
    for policy, engine in () if isinstance(framework, NoApp) else by_policy.items():
        # A process has one Django project, which is wired anew when a test changes its settings.
        policy._engines -= {old for old in policy._engines if old.site.framework.is_replaced_by(framework)}
        policy._engines.add(engine)
    return Hosts(engines, framework)


def submit_urls(policy: Policy, urls: str | Iterable[str], *, mount: str = "", endpoint: str = ENDPOINT) -> int:
    """Tell search engines by IndexNow that these URLs were added, changed or deleted. Returns how many.

    It blocks until they have answered, and raises IndexNowError if they refuse.
    """
    if not isinstance(policy, Policy):
        raise PolicyError("policy: expected the one Policy of the host that the URLs are on")
    from .sitemap._indexnow import check_and_submit

    return check_and_submit(policy._settings, policy._settings.sitemap, urls, mount, endpoint)
