"""Keeps a site's sitemap fresh, and serves its files."""

import re
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING

from .._base.errors import log
from .._base.http import Request, Response, digest, negotiated_file, notice, unavailable
from .._base.reloading import Loaded, Reloading, timed
from .._base.steps import Steps
from ..sitemap import _snapshot
from ..sitemap._build import Builder
from ..sitemap._formats import CONTENT_TYPES
from ..sitemap._snapshot import Snapshot
from .collect import collect, new_builder, source_names
from .rulebook import Rulebook

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

    from .site import Site

# Below the 30 s after which gunicorn kills a worker. The build goes on, and the crawler is told to come back.
PATIENCE = 20.0
MAX_MOUNTS = 4
FILE_PATH = re.compile(r"/sitemap(?:\.(xml|txt|rss|atom)|-(.+)-[0-9]+\.xml)")


class Edition:
    """The sitemap as it is under one mount prefix and one host's rules. Most sites have one."""

    def __init__(self, site: "Site", mount: str, rules_host: str) -> None:
        self._site = site
        self._mount = mount
        self._store = site.settings.store
        # The stored snapshot's name. Changing how it is made would orphan the snapshots that users have.
        identity = [site.settings.origin or "", site.host_key, mount, rules_host, *source_names(site)]
        self._key = digest("\n".join(identity).encode())[:16]
        self._stamp: object = None
        self._refreshed_elsewhere = 0.0
        # Our own fingerprint, and since when it has been so.
        self._in_force = "", 0.0
        self._reloading = Reloading[Snapshot]("the sitemap", site.settings.ttl)

    def _fingerprint(self, rulebook: Rulebook) -> str:
        settings, options = self._site.settings, self._site.settings.sitemap
        tags = [(pattern, list(map(str, mark.tags))) for pattern, mark in settings.tags.by_pattern]
        shape = [options._discover, sorted(options._formats), options._max_urls, options._max_bytes]
        return digest(repr([rulebook.version, tags, shape, self._site.framework.table().hiding]).encode())

    def _not_before(self, rulebook: Rulebook) -> float:
        """The time before which a snapshot counts as dropped."""
        fingerprint = self._fingerprint(rulebook)
        if fingerprint != self._in_force[0]:
            self._in_force = fingerprint, time.time()
        dropped = max(self._site.settings.refreshed_at, self._refreshed_elsewhere)
        loaded = self._reloading.loaded
        if loaded and loaded.value.fingerprint != fingerprint:
            # A snapshot that is newer than our rules is kept: its builder may know better, and two
            # releases running side by side must not keep rebuilding each other's.
            return max(dropped, self._in_force[1])
        return dropped

    def stored(self, rulebook: Rulebook) -> Snapshot | None:
        """The snapshot in the store, if it is fresh."""
        self._catch_up()
        return self._reloading.fresh(self._not_before(rulebook))

    def _catch_up(self) -> None:
        """Take the stored snapshot, if another process has written one."""
        if self._store is None:
            return
        stamp = self._stamp
        try:
            stamp, data, self._refreshed_elsewhere = self._store.read(self._key, stamp)
            if data is not None:
                self._reloading.offer(_snapshot.load(data))
        except Exception as error:
            log.warning("Ignoring the sitemap stored in %s, which cannot be read: %r", self._store, error)
        self._stamp = stamp

    def current(self, request: Request, rulebook: Rulebook) -> Steps[Snapshot | None]:
        if self._store:
            yield self._catch_up
        return (
            yield from self._reloading.get(
                lambda: self._renew(rulebook, request.loop),
                not_before=self._not_before(rulebook),
                patience=PATIENCE,
                inline=self._site.framework.must_load_inline(),
            )
        )

    def _renew(self, rulebook: Rulebook, loop: "AbstractEventLoop | None") -> Loaded[Snapshot]:
        if self._store is None:
            return self.build(rulebook, loop)[0]
        with ExitStack() as held:
            try:
                held.enter_context(self._store.lock(self._key))
            except OSError as error:
                log.error("Cannot lock the sitemap store %s, so this worker builds its own: %s", self._store, error)
            if self.stored(rulebook) and self._reloading.loaded:
                return self._reloading.loaded
            built = self.build(rulebook, loop)[0]
            try:
                self._store.write(self._key, _snapshot.dump(built))
            except ConnectionError:
                pass  # logged once, where Redis is reached
            except OSError as error:
                log.error(
                    "Cannot write the sitemap to %s; this worker serves it from memory: %s",
                    self._store,
                    error,
                )
            return built

    def build(
        self,
        rulebook: Rulebook,
        loop: "AbstractEventLoop | None",
        progress: Callable[[Builder], object] = lambda builder: None,
    ) -> tuple[Loaded[Snapshot], Builder]:
        def read_sources(loop: "AbstractEventLoop | None") -> tuple[Snapshot, Builder]:
            builder = new_builder(self._site, rulebook, self._mount)
            builder.on_page = lambda: progress(builder)
            collect(self._site, builder, self._mount, loop)
            return Snapshot(builder.finish(), self._fingerprint(rulebook), builder.has_absolute_urls), builder

        (snapshot, builder), started, finished = timed(lambda: self._site.in_app(read_sources, self._mount, loop))
        builder.dropped.report()
        log.info("Sitemap: built %d URLs in %.2f s", builder.count, time.time() - started)
        return Loaded(snapshot, started, finished), builder

    def publish(self, build: Callable[[], tuple[Loaded[Snapshot], Builder]]) -> Builder:
        """Build into the store now. Any failure is raised."""
        assert self._store is not None
        with self._store.lock(self._key):
            built, builder = build()
            self._store.write(self._key, _snapshot.dump(built))
        return builder


class Sitemaps:
    def __init__(self, site: "Site") -> None:
        self._site = site
        self._editions: dict[tuple[str, str], Edition] = {}

    def exists(self) -> bool:
        return bool(source_names(self._site))

    def owns(self, app_path: str) -> bool:
        match = FILE_PATH.fullmatch(app_path)
        if match is None or not (names := source_names(self._site)):
            return False
        return match[2] in names or match[1] in ("xml", *self._site.settings.sitemap._formats)

    def edition(self, mount: str, rules_host: str) -> Edition | None:
        """None past the limit on mounts. A careless proxy lets clients choose the prefix."""
        if (mount, rules_host) not in self._editions:
            if len({mount, *(known for known, _ in list(self._editions))}) > MAX_MOUNTS:
                return None
            self._editions.setdefault((mount, rules_host), Edition(self._site, mount, rules_host))
        return self._editions[mount, rules_host]

    def serve(self, request: Request, rulebook: Rulebook, rules_host: str) -> Steps[Response]:
        settings = self._site.settings
        borrowed_origin = None if settings.origin else request.origin()
        if not (settings.origin or borrowed_origin):
            return notice(request, 400, "The Host header is not valid.")
        edition = self.edition(request.mount, rules_host)
        snapshot = (yield from edition.current(request, rulebook)) if edition else None
        if snapshot is None:
            return unavailable(request)
        name, response = request.app_path[1:], None
        if file := snapshot.files.get(name):
            response = yield from negotiated_file(
                request,
                lambda gzip: snapshot.read(name, gzip=gzip, origin=borrowed_origin),
                digest(f"{file.version}{borrowed_origin}".encode()) if borrowed_origin else file.version,
                CONTENT_TYPES[name.rpartition(".")[2]],
                settings.ttl,
            )
        return response or not_found(request)


def not_found(request: Request) -> Response:
    return notice(request, 404, "There is no such sitemap.")
