"""With `submit_changes`: one sitemap's changes, on their way to IndexNow."""

from .._plumbing import clock
from .._plumbing.errors import log
from .._plumbing.reloading import Progress
from .._plumbing.waiting import start
from . import _indexnow
from ._changes import Complain, changed_urls, keep_for_sending, send_kept
from ._plan import SitemapPlan
from ._snapshot import Snapshot


class Submissions:
    def __init__(self, plan: SitemapPlan, mount: str, key: str) -> None:
        """`key` is their name in the store."""
        assert plan.store is not None
        self._store, self._options, self._key = plan.store, plan.options, key
        self._origin, self._mount = plan.site.settings.origin or "", mount
        # IndexNow's key covers only the folder that it is served from.
        self._folder = f"{self._origin}{mount}/"
        self._not_before = 0.0

    def keep(self, before: Snapshot, after: Snapshot, progress: Progress) -> None:
        changed = (url for url in changed_urls(before, after, progress) if url.startswith(self._folder))
        keep_for_sending(self._store, self._key, changed)

    def send(self, complain: Complain = log.error) -> int:
        key, endpoint = self._options._indexnow_key or "", self._options._indexnow_endpoint
        return send_kept(
            self._store,
            self._key,
            self._folder,
            lambda urls: _indexnow.submit(urls, self._origin, self._mount, key, endpoint),
            complain,
        )

    def send_in_background(self) -> None:
        if clock.monotonic() >= self._not_before:
            start(self._send_or_log)

    def _send_or_log(self) -> None:
        try:
            if count := self.send():
                log.info("Sitemap: submitted %d changed URLs to IndexNow", count)
        except Exception as error:
            self._not_before = clock.monotonic() + (getattr(error, "retry_after", None) or 0)
            log.warning("The sitemap's changes stay in %s, to be sent after a later build: %s", self._store, error)
