"""A site's sitemap files: which paths they have, and the answer to a request for one."""

import math
import re
import threading
import time
import weakref
from contextlib import suppress

from .._plumbing import clock
from .._plumbing.errors import log
from .._plumbing.request import Request
from .._plumbing.responses import Response, digest, negotiated_file, notice, unavailable
from .._plumbing.waiting import PerProcess, Steps, run, start
from ..sitemap._formats import CONTENT_TYPES
from ..sitemap._snapshot import content_of
from .collect import may_list_routes, source_names
from .edition import Edition
from .rulebook import ServedRulebook
from .rules import RULES_PATIENCE
from .site import Site

# Below the 30 s after which gunicorn kills a worker. The build goes on, and the crawler is told to come back.
PATIENCE = 20.0
# A worker that serves one request at a time waits only this far into a build, since its pages wait with it.
SHORT_PATIENCE = 2.0
MAX_MOUNTS = 4
# With submit_changes: how often the store is asked whether any process has called refresh().
WATCH_SECONDS = 1.0
# A build waits for a pause in those calls, but only for this many rounds.
MOST_ROUNDS_OF_WAITING = 10
FILE_PATH = re.compile(r"/sitemap(?:\.(xml|txt|rss|atom)|-(.+)-[0-9]+\.xml)")


class Sitemaps(PerProcess):
    def __init__(self, site: Site) -> None:
        self._site = site
        self._editions: dict[tuple[str, str], Edition] = {}
        super().__init__()

    def _reset(self) -> None:
        self._watch_lock = threading.Lock()
        # By mount: whether a request has shown that it exists.
        self._watched: dict[str, bool] = {}

    def needs_routes(self, *, for_robots_txt: bool) -> bool:
        """Whether `exists` or `owns` would have to list the app's routes."""
        options = self._site.settings.sitemap
        is_settled = options._discover or (for_robots_txt and options._sources)
        return may_list_routes(self._site) and not is_settled

    def _names(self) -> list[str]:
        try:
            return source_names(self._site)
        except Exception:
            # The routes cannot be read. The sitemap's path stays ours, and a request for it logs the cause.
            return [*self._site.settings.sitemap._sources, self._site.settings.sitemap._routes_source]

    def exists(self) -> bool:
        return bool(self._site.settings.sitemap._sources or self._names())

    def owns(self, app_path: str) -> bool:
        match = FILE_PATH.fullmatch(app_path)
        if match is None or not (names := self._names()):
            return False
        return match[2] in names or match[1] in ("xml", *self._site.settings.sitemap._formats)

    def edition(self, mount: str, rules_host: str) -> Edition | None:
        """None past the limit on mounts. A careless proxy lets clients choose the prefix."""
        if (mount, rules_host) not in self._editions:
            if len({mount, *(known for known, _ in list(self._editions))}) > MAX_MOUNTS:
                return None
            self._editions.setdefault((mount, rules_host), Edition(self._site, mount, rules_host))
        return self._editions[mount, rules_host]

    def serve(self, request: Request, rulebook: ServedRulebook) -> Steps[Response]:
        settings = self._site.settings
        borrowed_origin = None if settings.origin else request.origin()
        if not (settings.origin or borrowed_origin):
            return notice(request, 400, "The Host header is not valid.")
        edition = self.edition(request.mount, rulebook.host)
        if edition is None:
            return unavailable(request)
        self.watch(request.mount)
        name, give_up = request.app_path[1:], clock.now() + PATIENCE
        longest_build = SHORT_PATIENCE if request.blocks_worker() else math.inf
        file = yield from edition.file(name, rulebook, request.loop, lambda began: min(give_up, began + longest_build))
        if (snapshot := edition.snapshot) is None:
            return unavailable(request)
        if file is None:
            return not_found(request)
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
        settings = self._site.settings
        if not settings.sitemap._submit_changes or settings.sitemap._prebuilt or not settings.indexable:
            return
        with self._watch_lock:
            is_new = mount not in self._watched and not (mount is None and self._watched)
            if is_new or mount is not None:
                self._watched[mount or ""] = mount is not None
            if is_new:
                ours = weakref.ref(self)
                start(lambda: _keep_watching(ours, mount or ""))

    def _last_refresh(self) -> float:
        settings = self._site.settings
        times = list(settings.refreshed_at.values())
        with suppress(OSError):
            times += settings.store.refreshed(["", *self._names()]).values() if settings.store else ()
        return max(times, default=0)

    def _follow_refresh(self, mount: str) -> bool:
        """Begin a build if one is due. True if there is nothing left to do."""
        site = self._site
        request = site.imagine(f"{mount}/", mount=mount)
        request.loop = site.framework.loop
        rulebook = run(site.rules(request, RULES_PATIENCE)) if self.exists() else None
        if rulebook and (edition := self.edition(mount, rulebook.host)) and (wanted := edition.catch_up(rulebook)):
            if edition.snapshot is None and not self._watched[mount]:
                return True  # The app may be served under a prefix that this process has never seen.
            if edition.snapshot and not edition.is_refreshed():
                return True
            run(edition.renew_if_due(rulebook, wanted, request.loop, lambda began: began))
        return False


def _keep_watching(reference: "weakref.ref[Sitemaps]", mount: str) -> None:
    handled, rounds_waited = 0.0, 0
    while True:
        time.sleep(WATCH_SECONDS)
        sitemaps = reference()
        if sitemaps is None:
            return
        loop = sitemaps._site.framework.loop
        try:
            if (loop is None or loop.is_running()) and (refreshed := sitemaps._last_refresh()) > handled:
                # Let a burst of calls, and the transaction that they were made in, come to an end.
                is_recent = clock.now() - refreshed < WATCH_SECONDS and rounds_waited < MOST_ROUNDS_OF_WAITING
                rounds_waited = rounds_waited + 1 if is_recent else 0
                if not is_recent and sitemaps._follow_refresh(mount):
                    handled = refreshed
        except Exception:
            log.exception("Could not look for changes to submit")
        del sitemaps


def not_found(request: Request) -> Response:
    return notice(request, 404, "There is no such sitemap.")
