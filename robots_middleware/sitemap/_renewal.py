"""Makes a new snapshot from the last. Only the sources that are due run, and one that fails keeps its last part."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple

from .._plumbing import clock
from .._plumbing.errors import log
from .._plumbing.reloading import Progress, pause_after
from .._plumbing.sources import LoopClosed
from .._plumbing.urls import UNKNOWN_ORIGIN
from .._site.matcher import ServedMatcher
from ._build import Builder
from ._collect import collect
from ._exclusion import exclusion, fingerprint, without_hidden
from ._plan import SitemapPlan
from ._snapshot import Snapshot, SourceResult

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

# A thread cannot be stopped, so each run that hangs keeps one. With this many, no source that hangs is run again.
MOST_HUNG_RUNS = 3


class Build(NamedTuple):
    """What one build goes by."""

    matcher: ServedMatcher
    loop: "AbstractEventLoop | None"
    progress: Progress
    # When refresh() was last called for each source, as that stood before it began.
    refresh_times: Mapping[str, float]
    # The last snapshot that there is, even if it was built for other rules or sources.
    last: Callable[[], Snapshot | None]
    # Without this, the first source that fails ends the build.
    outlasts_failures: bool = False
    on_page: Callable[[Builder], object] = lambda builder: None


class Renewal:
    def __init__(self, plan: SitemapPlan, mount: str) -> None:
        self._plan, self._mount = plan, mount
        self._origin = plan.site.settings.origin or UNKNOWN_ORIGIN
        # The source that each build in progress is running, and the builds whose hanging has been counted as a failure.
        self._running: dict[Progress, str] = {}
        self._counted: set[Progress] = set()

    def build(
        self, build: Build, kept_from: Snapshot | None = None, due: set[str] | None = None
    ) -> tuple[Snapshot, Builder]:
        """With `kept_from`, only the sources that are `due` are run."""
        names = self._plan.source_names()
        keepable = [name for name, p in kept_from.portions.items() if p.has_ever_succeeded] if kept_from else []
        to_run = [name for name in names if name not in keepable or name in (due or ())]
        snapshot, builder = self._one_pass(build, to_run, kept_from)
        # A URL that two sources give is listed under one. If that one has dropped it, the other must be asked again.
        # That one may drop a URL in its turn, so there are as many rounds as sources, at most.
        for _ in names:
            others = [n for n, p in snapshot.portions.items() if p.has_repeats and not p.failures and n not in to_run]
            if not (others and kept_from and _has_lost_urls(kept_from, to_run, builder)):
                break
            to_run, kept_from = others, snapshot
            snapshot, builder = self._one_pass(build, to_run, kept_from)
        return snapshot, builder

    def _one_pass(self, build: Build, to_run: list[str], kept_from: Snapshot | None) -> tuple[Snapshot, Builder]:
        plan, site, began = self._plan, self._plan.site, clock.monotonic()
        names, wanted = plan.source_names(), fingerprint(plan, build.matcher)
        builder = Builder(
            plan.options, self._origin, self._mount, exclusion(site, build.matcher, self._mount), build.progress
        )
        builder.on_page = lambda: build.on_page(builder)
        for name in names:
            if kept_from and name not in to_run:
                portion, files = kept_from.portions[name], kept_from.files_of(name)
                builder.keep(name, portion, files, has_absolute_urls=kept_from.has_absolute_urls)
        for name in to_run:
            try:
                self._run(name, build, builder)
            except Exception as error:
                last = build.last() if build.outlasts_failures else None
                # The oldest snapshots do not say which files are whose, so they can only be kept whole.
                if isinstance(error, LoopClosed) or not build.outlasts_failures or (last and "" in last.portions):
                    raise
                builder.failures[name] = error
                if len(builder.failures) == len(names) and not (last and last.portions.keys() & names):
                    raise  # There is nothing to list at all.
                self._keep_last_part(name, last, builder, error)
        for name in names:
            if name in builder.failures or (kept_from and name not in to_run and kept_from.portions[name].failures):
                builder.list_repeats(name)
        snapshot = builder.finish(names, wanted, build.refresh_times)
        builder.report.write_to_log()
        if built := ", ".join(name for name in to_run if name not in builder.failures):
            log.info("Sitemap: built %s in %.2f s; it has %d URLs", built, clock.monotonic() - began, builder.count)
        return snapshot, builder

    def _run(self, name: str, build: Build, builder: Builder) -> None:
        all_hung = {progress: source for progress, source in self._running.copy().items() if progress.hung}
        hung = {progress for progress, source in all_hung.items() if source == name}
        builder.begin(name)
        # After each hang it sits one build out, so that the other sources get their turn. Then it is tried again.
        if hung - self._counted or (hung and len(all_hung) >= MOST_HUNG_RUNS):
            self._counted |= hung
            raise TimeoutError("its last run has not ended")
        self._running[build.progress] = name
        try:
            collect(self._plan, builder, name, self._mount, build.loop)
            builder.end()
        finally:
            del self._running[build.progress]
            self._counted.discard(build.progress)

    def _keep_last_part(self, name: str, last: Snapshot | None, builder: Builder, error: Exception) -> None:
        builder.abandon()
        portion, files = SourceResult(0, 0, 0, {}, []), {}
        if last and name in last.portions:
            portion = last.portions[name]
            # The rules may have changed since, and another source may have taken a URL over.
            for page, file in last.files_of(name).items():
                if left := without_hidden(file, builder.excluded, self._origin, builder.seen):
                    files[page] = left
        count = sum(1 for file in files.values() for _ in file.entries())
        urls = (url.decode() for file in files.values() for url, _ in file.entries())
        recent_left = {item.url for item in portion.recent}.intersection(urls) if portion.recent else set()
        portion = portion._replace(
            urls=count,
            pages={page: portion.pages[page] for page in files},
            recent=[item for item in portion.recent if item.url in recent_left],
            failures=portion.failures + 1,
            failed_at=clock.now(),
            tried_here=0,  # The builder sets it when it finishes.
        )
        builder.keep(name, portion, files, has_absolute_urls=bool(last and last.has_absolute_urls))
        kept = "the last good copy stays in use" if files else "the sitemap goes without it"
        message = "Could not load the sitemap's source %r (%.200r); %s. Next try in %g s."
        log.error(message, name, error, kept, pause_after(portion.failures), exc_info=error)


def _has_lost_urls(before: Snapshot, sources: list[str], builder: Builder) -> bool:
    files = (file for name in sources if name in before.portions for file in before.files_of(name).values())
    return any(url.decode() not in builder.seen for file in files for url, _ in file.entries())
