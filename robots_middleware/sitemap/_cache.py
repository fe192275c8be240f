"""One sitemap, kept fresh: which sources are due, who runs them, and what is served meanwhile."""

import atexit
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from typing import TYPE_CHECKING

from .._plumbing import clock
from .._plumbing.errors import log
from .._plumbing.reloading import GRACE, Loader, Progress
from .._plumbing.responses import digest
from .._plumbing.urls import UNKNOWN_ORIGIN, target_of
from .._plumbing.waiting import Steps, Wait
from .._site.matcher import ServedMatcher
from .._site.own_robots_txt import as_published
from . import _snapshot, _stores
from ._build import Builder
from ._collect import Discover, collect
from ._discovery import Discovery
from ._exclusion import exclusion, fingerprint, without_hidden
from ._plan import SitemapPlan
from ._snapshot import File, Fingerprint, Snapshot

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

# From the time at which a build began to the time until which a request may wait for it.
Patience = Callable[[float], float]
_USE_PREBUILT = "If workers do not live long enough, use Sitemap(prebuilt=True) and run `robots-middleware build`."


class CachedSitemap:
    """The sitemap as it is under one mount prefix and one host's rules. Most sites have one."""

    def __init__(self, plan: SitemapPlan, mount: str, rules_host: str) -> None:
        self._plan, site = plan, plan.site
        self.snapshot: Snapshot | None = None
        self._site, self._mount, self._rules_host = site, mount, rules_host
        self._store, self._options = plan.store, plan.options
        self.discovery = Discovery(site.framework, mount)
        # The origin that the app is asked on. For a policy with none, a request or a tool supplies it.
        self.asking_origin = site.settings.origin or "https://localhost"
        self._origin = site.settings.origin or UNKNOWN_ORIGIN
        self._identity = "\n".join([site.settings.origin or "", site.host_key, mount, rules_host])
        self.submissions = None
        if self._options._submit_changes:
            from ._submissions import Submissions

            # Without the sources' names, so that a release with another source still sends what is waiting.
            self.submissions = Submissions(plan, mount, digest(self._identity.encode())[:16])
        self._loader = Loader("the sitemap", hang=_stores.HANG_SECONDS, has_copy=lambda: self.snapshot)
        # The stored snapshot that was last read, and the fingerprint that it was then held against.
        self._last_read: tuple[object, Fingerprint | None] = None, None
        self._refreshed_elsewhere: dict[str, float] = {}
        # A file of a snapshot that does not fit, as it is served until one does. By the versions of both.
        self._filtered: dict[tuple[str, Fingerprint], File | None] = {}
        self._complained_of: object = None

    @property
    def _key(self) -> str:
        """The stored snapshot's name. Changing how it is made would orphan the snapshots that users have."""
        return digest("\n".join([self._identity, *self._plan.source_names()]).encode())[:16]

    @property
    def _edited_at(self) -> float:
        editor = self._site.framework.editor
        return float(editor.saved_at) if editor else 0

    # Serving

    def file(
        self, name: str, matcher: ServedMatcher, loop: "AbstractEventLoop | None", patience: Patience
    ) -> Steps[File | None]:
        """None if there is no such file. If there is no snapshot either, `snapshot` is None."""
        wanted = yield lambda: self.catch_up(matcher)
        if wanted is not None and not self._options._prebuilt:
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
        return without_hidden(file, exclusion(self._site, matcher, self._mount), self._origin)

    def renew_if_due(
        self, matcher: ServedMatcher, wanted: Fingerprint, loop: "AbstractEventLoop | None", patience: Patience
    ) -> Steps[None]:
        """Begin a build if one is due. A request waits for it only if it has nothing recent to serve, or if this
        very process called refresh() or saved an edit, and so should see the result."""
        asked, settings, framework = clock.now(), self._site.settings, self._site.framework
        changed_here = max([*settings.refreshed_at.values(), self._edited_at])
        while self.due(wanted):
            attempt = self._loader.begin(
                lambda progress: self._renew(matcher, loop, progress),
                not_before=changed_here,
                inline=framework.must_load_inline(),
            )
            if attempt is None:
                return
            has_failed_since = self._loader.failed_from >= changed_here
            must_wait = self._has_nothing_recent() or (self._lacks_own_change(wanted) and not has_failed_since)
            until = patience(attempt.started) if must_wait else 0
            yield Wait(attempt.done, max(until, attempt.started + GRACE) - clock.now())
            # Go round again only after a build that was already under way when the change was made.
            if attempt.started >= min(changed_here, asked) or not attempt.done.done():
                return

    def _has_nothing_recent(self) -> bool:
        """Where crawlers come seldom, each would otherwise get the sitemap that its last visit had built."""
        snapshot, ttl = self.snapshot, self._site.settings.ttl
        if snapshot is None:
            return True
        return clock.now() - snapshot.finished >= 2 * ttl and not self._loader.has_just_failed(ttl)

    def _lacks_own_change(self, wanted: Fingerprint) -> bool:
        snapshot = self.snapshot
        if snapshot and not snapshot.fits(wanted) and snapshot.latest_start < self._edited_at:
            return True
        return bool(snapshot and _refreshed_since(snapshot, self._site.settings.refreshed_at))

    def is_refreshed(self) -> bool:
        """Whether any process has called refresh() since the snapshot was built."""
        times = self._site.settings.refreshed_at, self._refreshed_elsewhere
        return any(self.snapshot and _refreshed_since(self.snapshot, refreshed) for refreshed in times)

    def due(self, wanted: Fingerprint) -> set[str]:
        """The sources that must be run. The empty name stands for all."""
        snapshot, ttl = self.snapshot, self._site.settings.ttl
        if snapshot is None or not snapshot.fits(wanted):
            return {""}
        ended = {name: portion.finished for name, portion in snapshot.portions.items()} or {"": snapshot.finished}
        expired = {name for name, finished in ended.items() if clock.now() - finished >= ttl}
        for refreshed in (self._site.settings.refreshed_at, self._refreshed_elsewhere):
            expired |= _refreshed_since(snapshot, refreshed)
        return expired

    def catch_up(self, matcher: ServedMatcher) -> Fingerprint | None:
        """Take the stored snapshot if it is better than ours. Returns what a snapshot must fit, if that is known."""
        try:
            wanted = fingerprint(self._plan, matcher)
        except Exception as error:
            # Pages and robots.txt can do without. A new sitemap cannot, since it would list noindex pages.
            self._complain(repr(error), "The app's routes cannot be read, so no sitemap is built: %r", error)
            return None
        if self._store:
            stamp = self._last_read[0] if self._last_read[1] == wanted else None
            try:
                self._refreshed_elsewhere = self._store.refreshed(["", *self._plan.source_names()])
                stamp, data = self._store.read(self._key, stamp)
                if data is not None:
                    self._offer(_snapshot.load(data), wanted)
            except ConnectionError:
                pass
            except Exception as error:
                log.warning("Ignoring the sitemap stored in %s, which cannot be read: %r", self._store, error)
            self._last_read = stamp, wanted
        if self._options._prebuilt:
            self._check_prebuilt(wanted)
        return wanted

    def _offer(self, new: Snapshot, wanted: Fingerprint) -> None:
        """Keep the better snapshot: one built for our settings, then the newer.

        During a deploy, old and new workers thus each keep their own.
        """
        ours = self.snapshot
        if ours is None or (new.fits(wanted), new.latest_start) >= (ours.fits(wanted), ours.latest_start):
            self.snapshot = new

    def _check_prebuilt(self, wanted: Fingerprint) -> None:
        snapshot, problem = self.snapshot, ""
        if snapshot is None:
            problem = f"is not in {self._store}" + (f" for the prefix {self._mount}" if self._mount else "")
        elif not snapshot.fits(wanted):
            problem = "was built for other rules, marks or routes, and is served without what these hide"
        elif clock.now() - snapshot.finished > 2 * self._site.settings.ttl:
            problem = "is more than twice as old as ttl"
        if problem:
            about = problem, snapshot and snapshot.finished
            self._complain(about, "The prebuilt sitemap %s. Run `robots-middleware build`.", problem)

    def _complain(self, about: object, message: str, *details: object) -> None:
        """Once, and not for each request."""
        if about != self._complained_of:
            self._complained_of = about
            log.warning(message, *details)

    # Building

    def build(
        self,
        matcher: ServedMatcher,
        loop: "AbstractEventLoop | None",
        progress: Progress,
        *,
        only: set[str] | None = None,
        on_page: Callable[[Builder], object] = lambda builder: None,
    ) -> tuple[Snapshot, Builder]:
        """With `only`, the other sources' files are taken from the snapshot that we have."""
        site, began, earlier = self._site, clock.monotonic(), self.snapshot
        names, wanted = self._plan.source_names(), fingerprint(self._plan, matcher)
        excluded = exclusion(site, as_published(site, matcher, self.asking_origin, self._mount, loop), self._mount)
        builder = Builder(self._options, self._origin, self._mount, excluded, progress)
        builder.on_page = lambda: on_page(builder)
        to_run = names
        if only and earlier and earlier.fits(wanted) and only < earlier.portions.keys():
            to_run = [name for name in names if name in only]
            for name in earlier.portions.keys() - only:
                builder.keep(name, earlier)
        collect(self._plan, builder, to_run, self._mount, loop, self.discoverer(loop, progress))
        snapshot = builder.finish(names, wanted)
        builder.report.write_to_log()
        log.info(
            "Sitemap: built %s in %.2f s; it has %d URLs", ", ".join(to_run), clock.monotonic() - began, builder.count
        )
        return snapshot, builder

    def discoverer(self, loop: "AbstractEventLoop | None", progress: Progress) -> Discover:
        def discover(paths: list[str]) -> list[str]:
            @cache
            def listed_before() -> set[str]:
                earlier, wanted = self.snapshot, set(paths)
                with suppress(OSError):
                    earlier = earlier or self._stored()
                return {path for url in (earlier.urls() if earlier else ()) if (path := target_of(url)) in wanted}

            self.discovery.ask(paths, self.asking_origin, loop, progress, lambda path: path in listed_before())
            return [path for path, answer in self.discovery.answers.items() if not answer.left_out]

        return discover

    def _renew(self, matcher: ServedMatcher, loop: "AbstractEventLoop | None", progress: Progress) -> None:
        with self._turn(progress):
            # Another worker may have done it while we waited.
            wanted = self.catch_up(matcher)
            if wanted is None or not (due := self.due(wanted)):
                return
            with self._noticing_cut_off():
                snapshot = self.build(matcher, loop, progress, only=due)[0]
            self._offer(snapshot, wanted)
            try:
                self.save(snapshot, progress)
            except ConnectionError:
                return
            except OSError as error:
                log.error("Cannot write the sitemap to %s; this worker serves it from memory: %s", self._store, error)
                return
        if self.submissions:
            self.submissions.send_in_background()

    @contextmanager
    def _turn(self, progress: Progress) -> Iterator[None]:
        with ExitStack() as held:
            try:
                if self._store:
                    held.enter_context(self._store.lock(self._key, progress))
            except ConnectionError:
                pass
            except OSError as error:
                log.error("Cannot lock the sitemap store %s, so this worker builds its own: %s", self._store, error)
            yield

    @contextmanager
    def _noticing_cut_off(self) -> Iterator[None]:
        """A worker that is recycled or killed takes its build with it, and the next one starts from nothing."""
        began, unfinished = clock.monotonic(), 0

        def at_exit() -> None:
            if self._loader.attempt and clock.monotonic() - began > 1:
                log.warning("This process is ending in the middle of a sitemap build. %s", _USE_PREBUILT)

        with suppress(OSError):
            unfinished = self._store.note_start(self._key) if self._store else 0
        if unfinished:
            advice = _USE_PREBUILT if unfinished > 1 else "Its process ended, or it made no progress."
            log.warning("The last %d sitemap build(s) were cut off. %s", unfinished, advice)
        atexit.register(at_exit)
        try:
            yield
        finally:
            atexit.unregister(at_exit)
            with suppress(OSError):
                if self._store:
                    self._store.note_end(self._key)

    def save(self, snapshot: Snapshot, progress: Progress) -> None:
        """The caller holds the store's lock, unless `progress` has hung and so lost it."""
        store, key = self._store, self._key
        if store is None:
            return
        with ExitStack() as held:
            if progress.hung:
                held.enter_context(store.lock(key, Progress()))
            before = self._stored() if progress.hung or self.submissions else None
            if before and progress.hung and before.latest_start > snapshot.latest_start:
                return
            if before and self.submissions:
                self.submissions.keep(before, snapshot, progress)
            store.write(key, _snapshot.dump(snapshot))

    def _stored(self) -> Snapshot | None:
        data = self._store.read(self._key).data if self._store else None
        try:
            return _snapshot.load(data) if data else None
        except Exception:
            return None  # `catch_up` logs a damaged one

    def publish(self, build: Callable[[Progress], tuple[Snapshot, Builder]], progress: Progress) -> Builder:
        """Build everything into the store now. Any failure is raised."""
        assert self._store is not None
        with self._store.lock(self._key, progress):
            with self._noticing_cut_off():
                snapshot, builder = build(progress)
            self.save(snapshot, progress)
        return builder


def _refreshed_since(snapshot: Snapshot, refreshed: dict[str, float]) -> set[str]:
    """The sources that were dropped after they were last run."""
    if not snapshot.portions:
        return {""} if snapshot.started < max(refreshed.values(), default=0) else set()
    return {
        name
        for name, portion in snapshot.portions.items()
        if portion.started < max(refreshed.get(name, 0), refreshed.get("", 0))
    }
