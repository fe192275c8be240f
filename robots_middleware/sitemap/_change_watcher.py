"""With submit_changes, search engines must hear of a refresh() although no crawler asks for the sitemap."""

import threading
import time
import weakref
from collections.abc import Callable

from .._plumbing.errors import log
from .._plumbing.waiting import PerProcess, run, start
from .._site.rules import RULES_PATIENCE
from ._cache import CachedSitemap
from ._plan import SitemapPlan

# How often the store is asked whether any process has called refresh().
WATCH_SECONDS = 1.0
# A build waits for a pause in those calls, but only for this many rounds.
MOST_ROUNDS_OF_WAITING = 10
# Each prefix takes a thread.
MOST_WATCHED = 100


class ChangeWatcher(PerProcess):
    def __init__(self, plan: SitemapPlan, sitemap_for: Callable[[str, str], CachedSitemap | None]) -> None:
        self._plan, self._site, self._sitemap_for = plan, plan.site, sitemap_for
        super().__init__()

    def _reset(self) -> None:
        self._watch_lock = threading.Lock()
        # By mount: whether a request has shown that it exists.
        self._watched: dict[str, bool] = {}

    def watch(self, mount: str | None) -> None:
        """`mount` is None where no request tells it."""
        options = self._plan.options
        if options._prebuilt or not self._site.settings.indexable:
            return
        with self._watch_lock:
            is_new = (
                len(self._watched) < MOST_WATCHED
                and mount not in self._watched
                and not (mount is None and self._watched)
            )
            if is_new or mount in self._watched:
                self._watched[mount or ""] = mount is not None
            if is_new:
                ours = weakref.ref(self)
                start(lambda: _keep_watching(ours, mount or ""))

    def _refresh_times(self) -> dict[str, float]:
        return dict(self._site.settings.shared_refreshes.refresh_times(self._plan.source_names()))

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


def _keep_watching(reference: "weakref.ref[ChangeWatcher]", mount: str) -> None:
    handled, last_round, rounds_waited = None, None, 0
    while True:
        time.sleep(WATCH_SECONDS)
        watcher = reference()
        if watcher is None:
            return
        loop = watcher._site.framework.loop
        try:
            times = watcher._refresh_times()
            if (loop is None or loop.is_running()) and any(times.values()) and times != handled:
                # Let a burst of calls, and the transaction that they were made in, come to an end.
                is_recent = times != last_round and rounds_waited < MOST_ROUNDS_OF_WAITING
                rounds_waited = rounds_waited + 1 if is_recent else 0
                if not is_recent and watcher._follow_refresh(mount):
                    handled = times
            last_round = times
        except Exception:
            log.exception("Could not look for changes to submit")
        del watcher
