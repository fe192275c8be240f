"""One sitemap, kept fresh: which sources are due, who waits for them, and what is served meanwhile."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from functools import cache
from typing import TYPE_CHECKING

from .._plumbing import clock
from .._plumbing.errors import log
from .._plumbing.reloading import GRACE, LONGEST_PAUSE, Loader, Progress, pause_after
from .._plumbing.urls import UNKNOWN_ORIGIN
from .._plumbing.waiting import Steps, Wait
from .._site.matcher import ServedMatcher
from . import _stores
from ._build import Builder
from ._exclusion import exclusion, fingerprint, without_hidden
from ._plan import SitemapPlan
from ._renewal import Build, Renewal
from ._snapshot import File, Fingerprint, Snapshot
from ._stored import StoredSitemap

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

# From the time at which a build began to the time until which a request may wait for it.
Patience = Callable[[float], float]
# Enough for each source of a large site to hang once, as when they share a database that is stuck.
_MOST_HUNG = 40


class CachedSitemap:
    """The sitemap as it is under one mount prefix and one host's rules. Most sites have one."""

    def __init__(self, plan: SitemapPlan, mount: str, rules_host: str) -> None:
        self._plan, self._site, self._mount = plan, plan.site, mount
        self._ttl, self._is_prebuilt = plan.site.settings.ttl, plan.options._prebuilt
        self.snapshot: Snapshot | None = None
        self.renewal = Renewal(plan, mount)
        self.stored = StoredSitemap(plan.store, plan, mount, rules_host) if plan.store else None
        self._loader = Loader(
            "the sitemap", hang=_stores.HANG_SECONDS, has_copy=lambda: self.snapshot, most_hung=_MOST_HUNG
        )
        self._refresh_times: Mapping[str, float] = {}
        # The last time at which the snapshot was seen to reflect every refresh and edit.
        self._was_current_at = 0.0
        # A file of a snapshot that does not fit, as it is served until one does. By the versions of both.
        self._filtered: dict[tuple[str, Fingerprint], File | None] = {}
        self._complained_of: object = None

    # Serving

    def file(
        self, name: str, matcher: ServedMatcher, loop: "AbstractEventLoop | None", patience: Patience
    ) -> Steps[File | None]:
        """None if there is no such file. If there is no snapshot either, `snapshot` is None."""
        wanted = yield lambda: self.catch_up(matcher)
        if wanted is not None and not self._is_prebuilt:
            yield from self.renew_if_due(matcher, wanted, loop, patience)
        snapshot = self.snapshot
        file = snapshot.files.get(name) if snapshot else None
        if snapshot is None or file is None or wanted is None or snapshot.fits(wanted):
            self._filtered = {}
            return file
        filtered = self._filtered
        if (file.version, wanted) not in filtered:
            if len(filtered) >= len(snapshot.files):
                filtered = self._filtered = {}
            filtered[file.version, wanted] = yield lambda: self._without_hidden(file, matcher)
        return filtered[file.version, wanted]

    def _without_hidden(self, file: File, matcher: ServedMatcher) -> File | None:
        origin = self._site.settings.origin or UNKNOWN_ORIGIN
        return without_hidden(file, exclusion(self._site, matcher, self._mount), origin)

    def renew_if_due(
        self, matcher: ServedMatcher, wanted: Fingerprint, loop: "AbstractEventLoop | None", patience: Patience
    ) -> Steps[None]:
        """Begin a build if one is due. A request waits for it only if it has nothing recent to serve, or if this
        very process called refresh() or saved an edit, and so should see the result."""
        asked, framework = clock.steady(), self._site.framework
        changed_here = max(
            [*self._site.settings.refreshed_at.values(), framework.editor.saved_at if framework.editor else 0]
        )
        while self.due(wanted):
            attempt = self._loader.begin(
                lambda progress: self._renew(matcher, loop, progress),
                not_before=changed_here,
                inline=framework.must_load_inline(),
            )
            if attempt is None:
                return
            lacks_own_change = changed_here > max(self._was_current_at, self._loader.failed_from)
            until = patience(attempt.started) if lacks_own_change or self._has_nothing_recent() else 0
            yield Wait(attempt.done, max(until, attempt.started + GRACE) - clock.steady())
            # Go round again only after a build that was already under way when the change was made.
            if attempt.started >= min(changed_here, asked) or not attempt.done.done():
                return

    def _has_nothing_recent(self) -> bool:
        """Where crawlers come seldom, each would otherwise get the sitemap that its last visit had built."""
        if self.snapshot is None:
            return True
        # Another try of a source that has just failed is not worth a wait.
        too_old = (
            p.age >= 2 * max(self._ttl, LONGEST_PAUSE * bool(p.failures)) for p in self.snapshot.portions.values()
        )
        return any(too_old) and not self._loader.has_just_failed(self._ttl)

    # Freshness

    def refreshed(self, snapshot: Snapshot) -> set[str]:
        """The sources that any process has dropped since they were last tried."""
        return {name for name, portion in snapshot.portions.items() if portion.is_refreshed(name, self._refresh_times)}

    def due(self, wanted: Fingerprint, snapshot: Snapshot | None = None) -> set[str]:
        """The sources that must be run. The empty name stands for all."""
        snapshot = snapshot or self.snapshot
        if snapshot is None or not snapshot.fits(wanted):
            return {""}
        return self.refreshed(snapshot) | {
            name
            for name, portion in snapshot.portions.items()
            if portion.age >= (pause_after(portion.failures) if portion.failures else self._ttl)
        }

    def read_refresh_times(self) -> Mapping[str, float]:
        settings = self._site.settings
        shared = settings.shared_refreshes
        self._refresh_times = shared.refresh_times(self._plan.source_names()) if shared else settings.refreshed_at
        return self._refresh_times

    def catch_up(self, matcher: ServedMatcher) -> Fingerprint | None:
        """Take the stored snapshot if it is better than ours. Returns what a snapshot must fit, if that is known."""
        began = clock.steady()
        try:
            wanted = fingerprint(self._plan, matcher)
        except Exception as error:
            # Pages and robots.txt can do without. A new sitemap cannot, since it would list noindex pages.
            self._complain(repr(error), "The app's routes cannot be read, so no sitemap is built: %r", error)
            return None
        self.read_refresh_times()
        with suppress(ConnectionError):
            if self.stored and (news := self.stored.news(wanted)):
                self._offer(news, wanted)
            if self._is_prebuilt:
                self._check_prebuilt(wanted)
        if self.snapshot and self.snapshot.fits(wanted) and not self.refreshed(self.snapshot):
            self._was_current_at = began
        return wanted

    def _offer(self, new: Snapshot, wanted: Fingerprint) -> None:
        """Take the new snapshot, unless ours is built for our settings and it is not, or ours is fresh and it is not.

        So old and new workers each keep their own during a deploy, and so do machines whose clocks disagree.
        """

        def rank(snapshot: Snapshot) -> tuple[bool, bool]:
            return snapshot.fits(wanted), self._is_prebuilt or not self.due(wanted, snapshot)

        if self.snapshot is None or rank(new) >= rank(self.snapshot):
            self.snapshot = new

    def _check_prebuilt(self, wanted: Fingerprint) -> None:
        snapshot, problem = self.snapshot, ""
        if snapshot is None:
            problem = f"is not in {self._plan.store}" + (f" for the prefix {self._mount}" if self._mount else "")
        elif not snapshot.fits(wanted) or not snapshot.portions.keys() <= {"", *self._plan.source_names()}:
            problem = "was built for other rules, marks or routes, and is served without what these hide"
        elif any(portion.age > 2 * self._ttl for portion in snapshot.portions.values()):
            problem = "is more than twice as old as ttl"
        if problem:
            about = problem, snapshot and [portion.finished for portion in snapshot.portions.values()]
            self._complain(about, "The prebuilt sitemap %s. Run `robots-middleware build`.", problem)

    def _complain(self, about: object, message: str, *details: object) -> None:
        """Once, and not for each request."""
        if about != self._complained_of:
            self._complained_of = about
            log.warning(message, *details)

    # Building

    def last(self) -> Snapshot | None:
        """Ours, unless it lacks a source that the stored one may have."""
        ours = self.snapshot
        if self.stored and (ours is None or ours.lacks_a_source):
            with suppress(OSError):
                return self.stored.last() or ours
        return ours

    def new_build(self, matcher: ServedMatcher, loop: "AbstractEventLoop | None", progress: Progress) -> Build:
        return Build(matcher, loop, progress, self.read_refresh_times(), cache(self.last))

    def _renew(self, matcher: ServedMatcher, loop: "AbstractEventLoop | None", progress: Progress) -> None:
        stored = self.stored
        with stored.turn(progress, must_lock=False) if stored else nullcontext():
            # Another worker may have done it while we waited.
            wanted = self.catch_up(matcher)
            if wanted is None or not (due := self.due(wanted)):
                return
            earlier = self.snapshot
            build = Build(matcher, loop, progress, self._refresh_times, cache(self.last), outlasts_failures=True)
            snapshot, builder = self.renewal.build(build, None if "" in due else earlier, due)
            # A build that was given up as hung may end long after the one that replaced it. It is still the better
            # one if that had to go without a source.
            if not progress.hung or self.snapshot is earlier or (self.snapshot and self.snapshot.has_failures):
                self.snapshot = snapshot
            try:
                if stored and not (due == builder.failures.keys() and earlier and earlier.files == snapshot.files):
                    stored.save(snapshot, progress)
            except ConnectionError:
                return
            except OSError as error:
                store = self._plan.store
                log.error("Cannot write the sitemap to %s; this worker serves it from memory: %s", store, error)
                return
        if stored and stored.submissions:
            stored.submissions.send_in_background()

    def publish(self, build: Build) -> Builder:
        """Build everything into the store now. A failure is raised, unless some source has succeeded."""
        assert self.stored is not None
        with self.stored.turn(build.progress, must_lock=True):
            snapshot, builder = self.renewal.build(build._replace(outlasts_failures=True))
            if len(builder.failures) == len(snapshot.portions):
                raise next(iter(builder.failures.values()))
            if not self.stored.save(snapshot, build.progress):
                raise TimeoutError("it took so long that another process has stored a newer sitemap")
        return builder
