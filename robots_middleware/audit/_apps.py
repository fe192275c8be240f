"""An app or a policy, examined in this process."""

import importlib
import inspect
from asyncio import AbstractEventLoop
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from .._base.errors import PolicyError
from .._base.patterns import PatternIndex
from .._base.reloading import Loaded, timed
from .._base.steps import run
from .._base.urls import host_of, routed, split_url, target_of
from .._site.collect import exclusion
from .._site.hosts import Hosts
from .._site.site import RULES_PATIENCE, InForce, Site
from .._site.sitemaps import Edition
from ..policy import Policy, attach
from ..sitemap._build import Builder
from ..sitemap._locations import UNKNOWN_ORIGIN
from ..sitemap._snapshot import Snapshot
from ._explanation import Explanation, explain_rules
from ._findings import Finding
from ._meaning import sample, section_of
from ._pages import check_pages, locs_in
from ._policy import check_built, check_policy, route_tags
from ._running import RunningApp


def hosts_of(target: Any) -> Hosts[Site]:
    """Find our middleware in an app, however it was added."""
    if isinstance(target, Policy) and target._site:
        return Hosts({"*": target._site})
    if isinstance(target, Policy | Mapping):
        return attach(target)
    layer = target
    for _ in range(100):
        if hasattr(layer, "_robots_hosts"):
            return layer._robots_hosts  # type: ignore[no-any-return]
        if hasattr(layer, "load_middleware"):  # Django's handlers
            return importlib.import_module("robots_middleware.django._project").project_hosts()  # type: ignore[no-any-return]
        if hasattr(layer, "build_middleware_stack"):  # Starlette
            layer = layer.middleware_stack or layer.build_middleware_stack()
        elif hasattr(layer, "wsgi_app"):  # Flask
            layer = getattr(layer, "extensions", {}).get("robots_middleware") or layer.wsgi_app
        else:
            layer = getattr(layer, "app", None) or getattr(layer, "application", None)
    hint = "; if it is a factory, add ()" if inspect.isfunction(target) else ""
    raise PolicyError(f"{target!r:.80} is neither a Policy nor an app that has robots_middleware wired in{hint}")


class RouteReport(NamedTuple):
    route: str
    allowed: bool
    rule: str | None
    tags: tuple[str, ...]
    sitemap_urls: int


class SiteView:
    """One site, as it answers on one host. It runs the user's callables at most once, and raises their errors."""

    def __init__(self, site: Site, host: str, mount: str, running: RunningApp | None) -> None:
        self.site = site
        self.mount = mount
        self._host = host or host_of(site.settings.origin or "")
        self._running = running
        self._in_force: InForce | None = None
        self._snapshot: Snapshot | None = None
        self._listed: set[str] | None = None

    @property
    def _loop(self) -> AbstractEventLoop | None:
        return self._running.loop if self._running else None

    def in_force(self) -> InForce:
        if self._in_force is None:
            site, rules = self.site, self.site.settings.rules
            if rules.callable:
                rules.reloading.offer(timed(lambda: site.in_app(site.load_rules, self.mount, self._loop)))
            self._in_force = run(site.rules(site.imagine("/", "", self.mount, self._host), RULES_PATIENCE))
        if self._in_force is None:
            raise RuntimeError("the edited rules cannot be read from the database")
        return self._in_force

    @property
    def has_sitemap(self) -> bool:
        return self.site.settings.indexable and self.site.sitemaps.exists()

    def edition(self) -> Edition:
        return Edition(self.site, self.mount, self.in_force().host)

    def build(self, progress: Callable[[Builder], object] = lambda builder: None) -> tuple[Loaded[Snapshot], Builder]:
        built, builder = self.edition().build(self.in_force().rulebook, self._loop, progress)
        self._snapshot = built.value
        return built, builder

    def listed_urls(self) -> Iterator[str]:
        if not self.has_sitemap:
            return
        snapshot = self._snapshot or self.edition().stored(self.in_force().rulebook) or self.build()[0].value
        for name in snapshot.files:
            xml = snapshot.read(name, gzip=False) if name.endswith(".xml") else None
            if xml and b"<urlset" in xml[:200]:
                yield from locs_in(xml)

    def explain(self, url: str, agent: str, *, sitemap: bool = True) -> Explanation:
        site, rulebook = self.site, self.in_force().rulebook
        request = site.imagine(url, agent, self.mount, self._host)
        decision, _ = site.explain(request, rulebook)
        sources = [(mark.source, ", ".join(map(str, mark.tags))) for mark in site.marks_of(request) if mark.tags]
        if not site.settings.indexable:
            sources.append(("indexable=False", "noindex, nofollow"))
        listed, note = self._membership(request.target) if sitemap else (None, "not built")
        return explain_rules(rulebook, url, request.target, agent)._replace(
            refused=decision.refused,
            tags=decision.tags,
            tag_sources=tuple(dict.fromkeys(sources)),
            in_sitemap=listed,
            sitemap_note=note,
        )

    def _membership(self, target: str) -> tuple[bool | None, str]:
        if not self.has_sitemap:
            return False, "the site has no sitemap"
        if reason := exclusion(self.site, self.in_force().rulebook, self.mount)(target):
            return False, reason
        try:
            if self._listed is None:
                self._listed = {routed(target_of(url)) for url in self.listed_urls()}
        except Exception as error:
            return None, f"a source failed: {error!r}"
        return (True, "") if target in self._listed else (False, "no source gives it")

    def routes(self, agent: str) -> list[RouteReport]:
        routes = self.site.framework.table().routes
        index = PatternIndex((self.mount + route.pattern, number) for number, route in enumerate(routes))
        counts: Counter[int] = Counter()
        for url in self.listed_urls():
            found = index.matches(routed(target_of(url)).partition("?")[0])
            # Patterns are looser than routes, so the one with the most literal text is the best guess.
            counts.update(
                sorted(found, key=lambda n: (routes[n].reverse is None, -len(routes[n].pattern.replace("*", ""))))[:1]
            )
        section = section_of(self.in_force().rulebook, agent)
        reports = []
        for number, route in enumerate(routes):
            rule = section.winner(self.mount + sample(route.pattern))
            tags = tuple(map(str, route_tags(self.site, route, self.mount)))
            allowed, line = (rule.allow, rule.line.statement()) if rule else (True, None)
            reports.append(RouteReport(self.mount + route.template, allowed, line, tags, counts[number]))
        return reports

    def check(self, fetch_limit: int, note: Callable[[str], None]) -> Iterator[Finding]:
        try:
            rulebook = self.in_force().rulebook
        except Exception as error:
            rulebook = None
            yield Finding("rules-failed", "Policy(rules=...)", f"The rules cannot be loaded: {error!r}.")
        yield from check_policy(self.site, rulebook, self.mount)
        if rulebook is None or not self.has_sitemap:
            return
        try:
            builder = self.build()[1]
        except Exception as error:
            yield Finding("sitemap-failed", "/sitemap.xml", f"A source failed: {error!r}.")
            return
        yield from check_built(builder)
        if fetch_limit and self._running:
            urls = (url.replace(UNKNOWN_ORIGIN, f"https://{self._host or 'localhost'}") for url in self.listed_urls())
            yield from check_pages(self._running.get, urls, fetch_limit, note)


class AppTarget:
    def __init__(self, target: Any, *, host: str = "", mount: str = "") -> None:
        self.mount = routed(mount).rstrip("/")
        self._hosts = hosts_of(target)
        self.running = None if isinstance(target, Policy | Mapping) else RunningApp(target, self.mount)
        self._host = host
        self._views: dict[str, SiteView] = {}

    def view(self, url: str = "") -> SiteView:
        """The site that a URL's host selects, or else the host that this target was given."""
        origin = split_url(url)
        scheme, _, host = origin[0].partition("://") if origin else ("https", "", self._host)
        if host not in self._views:
            self._views[host] = SiteView(self._hosts.choose(scheme, host), host, self.mount, self.running)
        return self._views[host]

    def views(self) -> list[SiteView]:
        """Every site, unless a host was given."""
        if self._host or self._hosts.only:
            return [self.view()]
        sites = dict.fromkeys(self._hosts.by_host.values())
        hosts = {site: "" if "*" in site.host_key else site.host_key for site in sites}
        return [SiteView(site, host, self.mount, self.running) for site, host in hosts.items()]

    def explain(self, url: str, agent: str) -> Explanation:
        return self.view(url).explain(url, agent)

    def check(self, fetch_limit: int, note: Callable[[str], None]) -> Iterator[Finding]:
        views = self.views()
        for view in views:
            for finding in view.check(fetch_limit, note):
                yield finding._replace(source=f"[{view.site.host_key}] {finding.source}") if views[1:] else finding
