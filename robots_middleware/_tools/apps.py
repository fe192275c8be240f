"""An app or a policy, examined in this process."""

import importlib
import inspect
from asyncio import AbstractEventLoop
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any, NamedTuple

from .._engine.engine import Engine
from .._plumbing.errors import PolicyError
from .._plumbing.reloading import Progress
from .._plumbing.request import below_mount
from .._plumbing.urls import UNKNOWN_ORIGIN, host_of, routed, split_url, target_of
from .._plumbing.waiting import run
from .._site.hosts import Hosts
from .._site.matcher import ServedMatcher
from .._site.own_robots_txt import as_published
from .._site.routes import Route, RouteTable
from .._site.rules import RULES_PATIENCE
from ..policy import Policy, attach
from ..sitemap._build import Builder, Exclusion
from ..sitemap._cache import CachedSitemap
from ..sitemap._collect import collect, why_not_asked
from ..sitemap._exclusion import exclusion
from ..sitemap._snapshot import Fingerprint, Snapshot
from ..tags._directives import Tags
from .explanation import Explanation, explain_rules, sample
from .running import RunningApp


def hosts_of(target: Any) -> Hosts[Engine]:
    """Find our middleware in an app, however it was added."""
    if isinstance(target, Policy) and len(target._engines) == 1:
        return Hosts({"*": next(iter(target._engines))})
    if isinstance(target, Policy | Mapping):
        return attach(target)
    layer = target
    for _ in range(100):
        if hasattr(layer, "_robots_hosts"):
            return layer._robots_hosts  # type: ignore[no-any-return]
        if hasattr(layer, "load_middleware"):  # Django's handlers
            return importlib.import_module("robots_middleware.django._checks").wired_hosts()  # type: ignore[no-any-return]
        if hasattr(layer, "build_middleware_stack"):  # Starlette
            layer = layer.middleware_stack or layer.build_middleware_stack()
        elif hasattr(layer, "wsgi_app") or hasattr(layer, "asgi_app"):  # Flask, Quart
            inner = getattr(layer, "wsgi_app", None) or layer.asgi_app
            layer = getattr(layer, "extensions", {}).get("robots_middleware") or inner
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
    # Why none of its URLs is in the sitemap.
    left_out: str | None
    # False for a route of a framework or another installed package.
    own: bool
    # What it answered when discovery asked for it, such as "200 text/html". None if it was not asked.
    answer: str | None
    # Whether its URLs, or those with some queries, are costly.
    costly: bool
    # Whether a tag pattern matches some of its URLs, and `tags` leaves that one out.
    tags_vary: bool


class SiteView:
    """One site, as it answers on one host. It runs the user's callables at most once, and raises their errors."""

    def __init__(self, engine: Engine, host: str, mount: str, running: RunningApp | None) -> None:
        self.engine, self.site, self.settings = engine, engine.site, engine.settings
        self.plan = engine.files.sitemap
        self.mount = mount
        self.host = host or host_of(self.settings.origin or "")
        self.running = running
        self._snapshot: Snapshot | None = None

    @property
    def _loop(self) -> AbstractEventLoop | None:
        loop = self.running.loop if self.running else self.site.framework.loop
        return loop if loop and loop.is_running() else None

    @cached_property
    def _in_code(self) -> ServedMatcher:
        rules = self.settings.rules
        return rules.fixed or rules.reloading.load_now(lambda: self.site.load_rules(self.mount, self._loop))

    @cached_property
    def matcher(self) -> ServedMatcher:
        site, in_code = self.site, self._in_code
        if not site.framework.editor:
            return in_code
        request = site.imagine("/", "", self.mount, self.host)
        request.loop = self._loop
        matcher = run(site.rules(request, RULES_PATIENCE))
        if matcher is None:
            raise RuntimeError("the edited rules cannot be read from the database")
        return matcher

    @cached_property
    def published(self) -> ServedMatcher:
        """The rules that crawlers read. They are the app's own, if it has a robots.txt and the policy states none."""
        return as_published(self.site, self.matcher, self.asking_origin, self.mount, self._loop)

    @cached_property
    def published_without_edits(self) -> ServedMatcher:
        return as_published(self.site, self._in_code, self.asking_origin, self.mount, self._loop)

    @property
    def asking_origin(self) -> str:
        scheme = (self.settings.origin or "https").partition("://")[0]
        return f"{scheme}://{self.host or 'localhost'}"

    @cached_property
    def route_table(self) -> RouteTable:
        return self.site.framework.table()

    @property
    def has_sitemap(self) -> bool:
        return self.settings.indexable and self.plan.exists()

    def robots_txt(self) -> str:
        return self.engine.files.robots_txt(self.published, self.settings.origin, self.mount)

    @cached_property
    def cached_sitemap(self) -> CachedSitemap:
        sitemap = CachedSitemap(self.plan, self.mount, self.matcher.host)
        sitemap.asking_origin = self.settings.origin or self.asking_origin
        return sitemap

    def build(
        self, progress: Progress | None = None, on_page: Callable[[Builder], object] = lambda builder: None
    ) -> tuple[Snapshot, Builder]:
        self._snapshot, builder = self.cached_sitemap.build(
            self.matcher, self._loop, progress or Progress(), on_page=on_page
        )
        return self._snapshot, builder

    def listed_urls(self) -> Iterator[str]:
        """From the store if it has a fresh sitemap. Otherwise the sources are run."""
        if not self.has_sitemap:
            return
        if self._snapshot is None:
            wanted = self.cached_sitemap.catch_up(self.matcher)
            self._snapshot = self.cached_sitemap.snapshot if wanted and not self.cached_sitemap.due(wanted) else None
        yield from (self._snapshot or self.build()[0]).urls()

    def _discover_all(self, paths: list[str]) -> list[str]:
        """A page that our own tags hide counts too. It is not asked for, and neither is a disallowed one."""
        excluded = exclusion(self.site, self.published, self.mount)
        hidden = [path for path in paths if excluded.reason(routed(path))]
        discover = self.cached_sitemap.discoverer(self._loop, Progress())
        return [*hidden, *discover([path for path in paths if path not in hidden])]

    def offered_urls(self) -> Iterator[str]:
        """All that the sources give, with those that the policy hides."""
        nothing = Exclusion(lambda target: False, lambda target: None)
        builder = Builder(
            self.settings.sitemap, self.settings.origin or UNKNOWN_ORIGIN, self.mount, nothing, Progress()
        )
        names = self.plan.source_names()
        collect(self.plan, builder, names, self.mount, self._loop, self._discover_all)
        return builder.finish(names, Fingerprint("")).urls()

    @cached_property
    def listed_targets(self) -> list[str]:
        return [routed(target_of(url)) for url in self.listed_urls()]

    def explain(self, url: str, agent: str, *, sitemap: bool = True) -> Explanation:
        request = self.site.imagine(url, agent, self.mount, self.host)
        decision = self.engine.bots.explain(request, self.matcher)
        marks = self.site.marks_expected(request, self.matcher)
        sources = [(mark.source, ", ".join(map(str, mark.tags))) for mark in marks if mark.tags]
        if not self.settings.indexable:
            sources.append(("indexable=False", "noindex, nofollow"))
        listed, note = self._membership(request.target()) if sitemap else (None, "not built")
        return explain_rules(self.published, url, request.target(), agent)._replace(
            refused=decision.refused,
            costly=decision.costly,
            tags=decision.tags,
            tag_sources=tuple(dict.fromkeys(sources)),
            in_sitemap=listed,
            sitemap_note=note,
        )

    def _membership(self, target: str) -> tuple[bool | None, str]:
        if not self.has_sitemap:
            return False, "the site has no sitemap"
        if reason := exclusion(self.site, self.published, self.mount).reason(target):
            return False, reason
        try:
            return (True, "") if target in self.listed_targets else (False, "no source gives it")
        except Exception as error:
            return None, f"a source failed: {error!r}"

    def route_tags(self, route: Route, matcher: ServedMatcher) -> Tags:
        target = self.mount + sample(route.pattern)
        hidden = matcher.hidden.marks_at(target) if matcher.hidden else ()
        return self.site.tags_from(self.settings.tags.for_target(target) + route.marks + hidden)

    def _has_other_tags(self, route: Route) -> bool:
        """Goes by the literal start of each, so it errs towards yes."""
        own, start = self.route_tags(route, self.matcher), self.mount + route.pattern.partition("*")[0]
        if route.pattern.endswith("$") and "*" not in route.pattern:
            return False
        for pattern, mark in self.settings.tags.by_pattern:
            literal, star, _ = pattern.partition("*")
            may_match = literal.startswith(start) or bool(star and start.startswith(literal))
            if may_match and not set(mark.tags) <= set(own):
                return True
        return False

    def _may_be_costly(self, route: Route) -> bool:
        costly, target = self.settings.costly, self.mount + sample(route.pattern)
        queries = [
            "",
            *("?" + sample(query) for p in (costly._patterns if costly else ()) if (query := p.partition("?")[2])),
        ]
        return bool(costly and any(costly._covers(target + query) for query in [*queries, "?q"]))

    def routes(self, agent: str) -> list[RouteReport]:
        table, excluded = self.route_table, exclusion(self.site, self.published, self.mount)
        if self.has_sitemap and self.settings.sitemap._discover:
            self.build()  # A stored sitemap does not say what each page answered.
        answers = self.cached_sitemap.discovery.answers
        answered = {
            table.place_of(below_mount(self.mount, routed(path)), self.host): each for path, each in answers.items()
        }
        paths = (below_mount(self.mount, target.partition("?")[0]) for target in self.listed_targets)
        counts = Counter(table.place_of(path, self.host) for path in paths)
        section, reports = self.published.group_for(agent).section, []
        for place, route in enumerate(table.routes):
            target = self.mount + sample(route.pattern)
            rule = section.winner(target)
            allowed, line = (rule.allow, rule.line.statement()) if rule else (True, None)
            unfit = why_not_asked(self.plan, route) if self.settings.sitemap._discover else None
            answer = answered.get(place)
            why = excluded.reason(target) or (answer and answer.left_out) or unfit or "no source gives it"
            left_out = None if counts[place] else why if self.has_sitemap else "the site has no sitemap"
            own = not route.packages - {self.settings.package}
            tags = tuple(map(str, self.route_tags(route, self.matcher)))
            reports.append(
                RouteReport(
                    self.mount + route.template,
                    allowed,
                    line,
                    tags,
                    counts[place],
                    left_out,
                    own,
                    answer and answer.summary,
                    self._may_be_costly(route),
                    self._has_other_tags(route),
                )
            )
        return reports


class AppTarget:
    def __init__(self, target: Any, *, host: str = "", mount: str = "") -> None:
        self.mount = routed(mount).rstrip("/")
        if type(target).__module__.startswith("dash."):
            target = target.server
        self.hosts = hosts_of(target)
        self.running = None if isinstance(target, Policy | Mapping) else RunningApp(target, self.mount)
        # Set if the target is a policy whose app has marks that it cannot see. It says what to give instead.
        self.lacks_app: str | None = None
        # Set if the target is a policy, and its module has an app that lacks the middleware.
        self.unwired_app: str | None = None
        self.host = host
        self._views: dict[str, SiteView] = {}
        self._shared_views: dict[object, SiteView] = {}

    @contextmanager
    def started(self) -> Iterator[None]:
        if self.running is None:
            yield
            return
        with self.running.started():
            yield

    def view(self, url: str = "") -> SiteView:
        """The site that a URL's host selects, or else the host that this target was given."""
        origin = split_url(url)
        scheme, _, host = origin[0].partition("://") if origin else ("https", "", self.host)
        return self.view_on(host, scheme)

    def view_on(self, host: str, scheme: str = "https") -> SiteView:
        if host not in self._views:
            self._views[host] = SiteView(self.hosts.choose(scheme, host), host, self.mount, self.running)
        return self._views[host]

    def shared_view(self, host: str) -> SiteView:
        """One view for all the hosts that have the same site and rules. A log may name any number of hosts."""
        host = host or self.host
        engine = self.hosts.choose("https", host)
        editor = engine.site.framework.editor
        edits = editor and run(editor.edits_for(engine.site.imagine("/", host=host), 0, RULES_PATIENCE))
        key = engine, edits and edits.host
        if key not in self._shared_views:
            self._shared_views[key] = SiteView(engine, host, self.mount, self.running)
        return self._shared_views[key]

    def views_by_key(self) -> dict[str, SiteView]:
        """A view for each key of the mapping of hosts, or for "*" alone if a host was given."""
        if self.host or self.hosts.only:
            return {"*": self.view()}
        return {
            key: SiteView(engine, "" if "*" in key else key, self.mount, self.running)
            for key, engine in self.hosts.by_host.items()
        }

    def views(self) -> list[SiteView]:
        """Every site once, unless a host was given."""
        return list({view.engine: view for view in reversed(self.views_by_key().values())}.values())[::-1]

    def explain(self, url: str, agent: str) -> Explanation:
        return self.view(url).explain(url, agent)
