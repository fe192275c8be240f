"""One sitemap's place in a store: reading it, replacing it, and taking turns to build it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from .._plumbing.errors import log
from .._plumbing.reloading import Progress
from .._plumbing.responses import digest
from . import _snapshot
from ._plan import SitemapPlan
from ._snapshot import Fingerprint, Snapshot
from ._stores import Store, Stored


def _name(*parts: str) -> str:
    """Changing how names are made would orphan what users have stored."""
    return digest("\n".join(parts).encode())[:16]


class StoredSitemap:
    def __init__(self, store: Store, plan: SitemapPlan, mount: str, rules_host: str) -> None:
        self._store, self._plan = store, plan
        self._site = plan.site.settings.origin or "", plan.site.owner or plan.site.host_key, mount
        self._identity = *self._site, rules_host
        # The stamp of what was last read, and the fingerprint that it was then held against.
        self._last_read: tuple[object, Fingerprint | None] = None, None
        self.submissions = None
        if plan.options._submit_changes:
            from ._submissions import Submissions

            # Without the sources' names, so that a release with another source still sends what is waiting.
            self.submissions = Submissions(plan, mount, _name(*self._identity))

    @property
    def _key(self) -> str:
        return _name(*self._identity, *self._plan.source_names())

    def _latest_keys(self, *, on_any_host: bool) -> list[str]:
        """The key under which any release last stored this sitemap. A release with other sources has another."""
        key = self._store.latest(_name(*(self._site if on_any_host else self._identity)))
        return [key] if key and key.isalnum() else []

    def _read(self, keys: list[str], known_stamp: object = None) -> Stored:
        found = (self._store.read(key, known_stamp) for key in keys)
        return next((stored for stored in found if stored.stamp is not None), Stored())

    def news(self, wanted: Fingerprint) -> Snapshot | None:
        """The stored snapshot, unless it has been read already. A ConnectionError has been logged."""
        stamp, snapshot = self._last_read[0] if self._last_read[1] == wanted else None, None
        try:
            stored = self._store.read(self._key, stamp)
            if stored.stamp is None and self._plan.options._prebuilt:
                stored = self._read(self._latest_keys(on_any_host=True), stamp)
            stamp, data = stored
            snapshot = None if data is None else _snapshot.load(data)
        except ConnectionError:
            raise
        except Exception as error:
            log.warning("Ignoring the sitemap stored in %s, which cannot be read: %r", self._store, error)
        self._last_read = stamp, wanted
        return snapshot

    def last(self) -> Snapshot | None:
        """Whatever it was built for."""
        data = self._read([*self._latest_keys(on_any_host=False), self._key, *self._latest_keys(on_any_host=True)]).data
        try:
            return _snapshot.load(data) if data else None
        except Exception:
            return None  # `news` logs a damaged one

    @contextmanager
    def turn(self, progress: Progress, *, must_lock: bool) -> Iterator[None]:
        with ExitStack() as held:
            try:
                held.enter_context(self._store.lock(self._key, progress))
            except OSError as error:
                if must_lock:
                    raise
                if not isinstance(error, ConnectionError):
                    log.error("Cannot lock the sitemap store %s, so this worker builds its own: %s", self._store, error)
            yield

    def save(self, snapshot: Snapshot, progress: Progress) -> bool:
        """The caller has its turn, unless `progress` has hung and so lost it. False if a better one is stored."""
        store, key = self._store, self._key
        with ExitStack() as held:
            if progress.hung:
                held.enter_context(store.lock(key, Progress()))
                # What another has stored meanwhile was begun later.
                before = self.last()
                if before and not before.has_failures and min(p.age for p in before.portions.values()) < progress.age:
                    return False
            if self.submissions and (before := self.last()):
                self.submissions.keep(before, snapshot, progress)
            store.write(key, _snapshot.dump(snapshot))
            for parts in (self._identity, self._site):
                store.note_latest(_name(*parts), key)
        return True
