"""Answers a request for a sitemap file."""

import math
import threading
import time
import weakref

from .._plumbing import clock
from .._plumbing.errors import log
from .._plumbing.public_origin import is_upstream_name
from .._plumbing.reloading import LONGEST_PAUSE
from .._plumbing.request import Request
from .._plumbing.responses import Response, digest, negotiated_file, not_found, notice, unavailable
from .._plumbing.waiting import PerProcess, Steps, run, start
from .._site.matcher import ServedMatcher
from .._site.rules import RULES_PATIENCE
from ._cache import CachedSitemap
from ._formats import CONTENT_TYPES
from ._plan import SitemapPlan
from ._snapshot import content_of

# Below the 30 s after which gunicorn kills a worker. The build goes on, and the crawler is told to come back.
PATIENCE = 20.0
# A worker that serves one request at a time waits only this far into a build, since its pages wait with it.
SHORT_PATIENCE = 2.0
MAX_MOUNTS = 100
# Of all the prefixes' snapshots together, past which no new prefix gets one.
MAX_BYTES = 200_000_000
# With submit_changes: how often the store is asked whether any process has called refresh().
WATCH_SECONDS = 1.0
# A build waits for a pause in those calls, but only for this many rounds.
MOST_ROUNDS_OF_WAITING = 10


class SitemapServer(PerProcess):
    def __init__(self, plan: SitemapPlan) -> None:
        self._plan, self._site = plan, plan.site
        self._by_mount: dict[tuple[str, str], CachedSitemap] = {}
        self._asked_at: dict[tuple[str, str], float] = {}
        super().__init__()

    def _reset(self) -> None:
        self._watch_lock = threading.Lock()
        # By mount: whether a request has shown that it exists.
        self._watched: dict[str, bool] = {}

    def _sitemap_for(self, mount: str, rules_host: str) -> CachedSitemap | None:
        """The sitemap for this prefix, or None if there are too many prefixes.

        They are limited because some proxies let a client make one up.
        """
        key = mount, rules_host
        if (sitemap := self._by_mount.get(key)) is None:
            if self._is_full(mount):
                # Made-up prefixes must not keep a real one out for ever.
                for old, asked_at in list(self._asked_at.items()):
                    if clock.steady() - asked_at > max(self._site.settings.ttl, LONGEST_PAUSE):
                        self._by_mount.pop(old, None)
                        self._asked_at.pop(old, None)
            if self._is_full(mount):
                return None
            sitemap = self._by_mount.setdefault(key, CachedSitemap(self._plan, mount, rules_host))
        self._asked_at[key] = clock.steady()
        return sitemap

    def _is_full(self, mount: str) -> bool:
        kept = dict(self._by_mount)
        size = sum(len(f.gzipped) for each in kept.values() if each.snapshot for f in each.snapshot.files.values())
        mounts = {known for known, _ in kept}
        return mount not in mounts and (len(mounts) >= MAX_MOUNTS or size > MAX_BYTES)

    def serve(self, request: Request, matcher: ServedMatcher) -> Steps[Response]:
        settings = self._site.settings
        borrowed_origin = None if settings.origin else request.origin()
        if not (settings.origin or borrowed_origin):
            return notice(request, 400, "The Host header is not valid.")
        if borrowed_origin and is_upstream_name(request):
            return unavailable(request)
        sitemap = self._sitemap_for(request.mount, matcher.host)
        if sitemap is None:
            return unavailable(request)
        self.watch(request.mount)
        name, give_up = request.app_path[1:], clock.steady() + PATIENCE
        longest_build = SHORT_PATIENCE if request.blocks_worker() else math.inf
        file = yield from sitemap.file(name, matcher, request.loop, lambda began: min(give_up, began + longest_build))
        if (snapshot := sitemap.snapshot) is None:
            return unavailable(request)
        if file is None:
            # A source that has failed from the start may yet give this file.
            return unavailable(request) if snapshot.lacks_a_source else not_found(request)
        response = yield from negotiated_file(
            request,
            lambda gzip: content_of(file, gzip=gzip, origin=borrowed_origin, other_hosts=snapshot.has_absolute_urls),
            digest(f"{file.version}{borrowed_origin}".encode()) if borrowed_origin else file.version,
            CONTENT_TYPES[name.rpartition(".")[2]],
            settings.ttl,
        )
        return response or not_found(request)

    # With submit_changes, engines must hear of a refresh() although no crawler asks for the sitemap.

    def watch(self, mount: str | None) -> None:
        """`mount` is None where no request tells it."""
        options = self._plan.options
        if not options._submit_changes or options._prebuilt or not self._site.settings.indexable:
            return
        with self._watch_lock:
            is_new = (
                len(self._watched) < MAX_MOUNTS and mount not in self._watched and not (mount is None and self._watched)
            )
            if is_new or mount in self._watched:
                self._watched[mount or ""] = mount is not None
            if is_new:
                ours = weakref.ref(self)
                start(lambda: _keep_watching(ours, mount or ""))

    def _marks(self) -> dict[str, float]:
        return dict(self._site.settings.shared_refreshes.marks(self._plan.source_names()))

    def _follow_refresh(self, mount: str) -> bool:
        """Begin a build if one is due. True if there is nothing left to do."""
        site = self._site
        request = site.simulate(f"{mount}/", mount=mount)
        request.loop = site.framework.loop
        matcher = run(site.rules(request, RULES_PATIENCE)) if self._plan.exists() else None
        if matcher and (sitemap := self._sitemap_for(mount, matcher.host)) and (wanted := sitemap.catch_up(matcher)):
            if not self._watched[mount] and sitemap.last() is None:
                return True  # The app may be served under a prefix that this process has never seen.
            snapshot = sitemap.snapshot
            if snapshot and not sitemap.refreshed(snapshot) and not snapshot.has_failures:
                return True
            run(sitemap.renew_if_due(matcher, wanted, request.loop, lambda began: began))
        return False


def _keep_watching(reference: "weakref.ref[SitemapServer]", mount: str) -> None:
    handled, last_round, rounds_waited = None, None, 0
    while True:
        time.sleep(WATCH_SECONDS)
        sitemaps = reference()
        if sitemaps is None:
            return
        loop = sitemaps._site.framework.loop
        try:
            marks = sitemaps._marks()
            if (loop is None or loop.is_running()) and any(marks.values()) and marks != handled:
                # Let a burst of calls, and the transaction that they were made in, come to an end.
                is_recent = marks != last_round and rounds_waited < MOST_ROUNDS_OF_WAITING
                rounds_waited = rounds_waited + 1 if is_recent else 0
                if not is_recent and sitemaps._follow_refresh(mount):
                    handled = marks
            last_round = marks
        except Exception:
            log.exception("Could not look for changes to submit")
        del sitemaps
