"""Answers a request for a sitemap file."""

import math

from .._plumbing import clock
from .._plumbing.public_origin import public_origin
from .._plumbing.reloading import LONGEST_PAUSE
from .._plumbing.request import Request
from .._plumbing.responses import Response, digest, negotiated_file, not_found, notice, unavailable
from .._plumbing.waiting import Steps
from .._site.matcher import ServedMatcher
from ._cache import CachedSitemap
from ._change_watcher import ChangeWatcher
from ._formats import CONTENT_TYPES
from ._plan import SitemapPlan
from ._snapshot import content_of

# Below the 30 s after which gunicorn kills a worker. The build goes on, and the crawler is told to come back.
PATIENCE = 20.0
# A worker that serves one request at a time waits only this far into a build, since its pages wait with it.
SHORT_PATIENCE = 2.0
# A file of up to this many bytes gains nothing from gzip, and some hosts take every body for text.
SMALL_FILE = 2048
MAX_MOUNTS = 100
# Of all the prefixes' snapshots together, past which no new prefix gets one.
MAX_BYTES = 200_000_000


class SitemapServer:
    def __init__(self, plan: SitemapPlan) -> None:
        self._plan, self._site = plan, plan.site
        self._by_mount: dict[tuple[str, str], CachedSitemap] = {}
        self._asked_at: dict[tuple[str, str], float] = {}
        # It takes a thread, so a tenant has none.
        is_watched = plan.options._submit_changes and not plan.site.owner
        self.watcher = ChangeWatcher(plan, self._sitemap_for) if is_watched else None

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

    def size(self) -> int:
        snapshots = (each.snapshot for each in list(self._by_mount.values()))
        return sum(len(file.gzipped) for each in snapshots if each for file in each.files.values())

    def _is_full(self, mount: str) -> bool:
        mounts = {known for known, _ in list(self._by_mount)}
        return mount not in mounts and (len(mounts) >= MAX_MOUNTS or self.size() > MAX_BYTES)

    def serve(self, request: Request, matcher: ServedMatcher) -> Steps[Response]:
        settings = self._site.settings
        borrowed_origin = None if settings.origin else request.origin()
        if not (settings.origin or borrowed_origin):
            return notice(request, 400, "The Host header is not valid.")
        if borrowed_origin and not public_origin(request):
            return unavailable(request)
        sitemap = self._sitemap_for(request.mount, matcher.host)
        if sitemap is None:
            return unavailable(request)
        if self.watcher:
            self.watcher.watch(request.mount)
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
            may_compress=file.size > SMALL_FILE,
        )
        return response or not_found(request)
