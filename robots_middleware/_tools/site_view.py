"""One site, as the tools and the editor examine it."""

import os
from asyncio import AbstractEventLoop
from collections.abc import Callable, Iterator
from functools import cached_property

from .._engine.engine import Engine
from .._plumbing.reloading import Progress
from .._plumbing.urls import UNKNOWN_ORIGIN, host_of, routed, target_of
from .._plumbing.waiting import run
from .._site.matcher import ServedMatcher
from .._site.routes import Route, RouteTable
from .._site.rules import RULES_PATIENCE
from .._site.rules_function import load_rules
from ..sitemap._build import Builder, Exclusion
from ..sitemap._cache import CachedSitemap
from ..sitemap._collect import collect
from ..sitemap._exclusion import exclusion
from ..sitemap._renewal import Build
from ..sitemap._snapshot import Fingerprint, Snapshot
from ..tags._directives import Tags
from .explanation import Explanation, explain_rules, sample
from .running import RunningApp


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
    def in_code(self) -> ServedMatcher:
        rules = self.settings.rules
        return rules.fixed or rules.reloading.load_now(
            lambda: load_rules(self.settings, self.site.framework, self.mount, self._loop)
        )

    @cached_property
    def matcher(self) -> ServedMatcher:
        site, in_code = self.site, self.in_code
        if not site.framework.editor:
            return in_code
        request = site.simulate("/", "", self.mount, self.host)
        request.loop = self._loop
        matcher = run(site.rules(request, RULES_PATIENCE))
        if matcher is None:
            raise RuntimeError("the edited rules cannot be read from the database")
        return matcher

    @property
    def origin(self) -> str:
        """The one on which a crawl asks the app."""
        key = self.site.host_key
        return self.settings.origin or f"https://{self.host or key.replace('*', 'www' * (key != '*')) or 'localhost'}"

    @cached_property
    def route_table(self) -> RouteTable:
        return self.site.framework.table()

    @cached_property
    def apps_robots_txt(self) -> bool | None:
        """Whether the app has a file that the policy's lines are added to. None if we cannot see its routes.

        Reading it would run a view, so what is said from the policy alone does not cover it.
        """
        framework = self.site.framework
        if self.in_code.is_whole_file:
            return False
        if not framework.knows_routes:
            return None
        in_folders = (os.path.isfile(os.path.join(folder, "robots.txt")) for folder in framework.root_directories())
        return any(in_folders) or any(
            "robots.txt" in route.template.replace("\\", "") for route in self.route_table.routes
        )

    def note_apps_robots_txt(self, note: Callable[[str], object]) -> None:
        if self.apps_robots_txt is not False:
            which = "The app's own robots.txt" if self.apps_robots_txt else "Any robots.txt of the app's own"
            note(f"{which} was not read. `check --fetch` reads it, and so does any command on the running site's URL.")

    @property
    def has_sitemap(self) -> bool:
        return self.settings.indexable and self.plan.exists()

    def robots_txt(self) -> str:
        return self.engine.files.robots_txt(self.matcher, self.settings.origin, self.mount)

    @cached_property
    def cached_sitemap(self) -> CachedSitemap:
        return CachedSitemap(self.plan, self.mount, self.matcher.host)

    def new_build(self, progress: Progress) -> Build:
        return self.cached_sitemap.new_build(self.matcher, self._loop, progress)

    def build(self, build: Build | None = None) -> tuple[Snapshot, Builder]:
        self._snapshot, builder = self.cached_sitemap.renewal.build(build or self.new_build(Progress()))
        return self._snapshot, builder

    def listed_urls(self) -> Iterator[str]:
        """From the store if it has a fresh sitemap. Otherwise the sources are run."""
        if not self.has_sitemap:
            return
        if self._snapshot is None:
            wanted = self.cached_sitemap.catch_up(self.matcher)
            stored = self.cached_sitemap.snapshot if wanted and not self.cached_sitemap.due(wanted) else None
            self._snapshot = None if stored and stored.has_failures else stored
        yield from (self._snapshot or self.build()[0]).urls()

    def offered_urls(self) -> Iterator[str]:
        """All that the sources give, with those that the policy hides."""
        nothing = Exclusion(lambda target: False, lambda target: None)
        builder = Builder(
            self.settings.sitemap, self.settings.origin or UNKNOWN_ORIGIN, self.mount, nothing, Progress()
        )
        names = self.plan.source_names()
        for name in names:
            builder.begin(name)
            collect(self.plan, builder, name, self.mount, self._loop)
            builder.end()
        return builder.finish(names, Fingerprint(""), {}).urls()

    @cached_property
    def listed_targets(self) -> list[str]:
        return [routed(target_of(url)) for url in self.listed_urls()]

    def explain(self, url: str, agent: str, *, sitemap: bool = True) -> Explanation:
        request = self.site.simulate(url, agent, self.mount, self.host)
        decision = self.engine.bots.explain(request, self.matcher)
        marks = self.site.marks_expected(request, self.matcher)
        sources = [(mark.source, ", ".join(map(str, mark.tags))) for mark in marks if mark.tags]
        if not self.settings.indexable:
            sources.append(("indexable=False", "noindex, nofollow"))
        listed, note = self._membership(request.target()) if sitemap else (None, "not built")
        return explain_rules(self.matcher, url, request.target(), agent)._replace(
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
        if reason := exclusion(self.site, self.matcher, self.mount).reason(target):
            return False, reason
        try:
            return (True, "") if target in self.listed_targets else (False, "no source gives it")
        except Exception as error:
            return None, f"a source failed: {error!r}"

    def route_tags(self, route: Route, matcher: ServedMatcher) -> Tags:
        target = self.mount + sample(route.pattern)
        hidden = matcher.hidden_marks(target)
        return self.site.tags_from(self.settings.tags.for_target(target) + route.marks + hidden)
