"""A policy's settings, checked, and the state that all of its apps share."""

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from .._plumbing import clock
from .._plumbing.errors import PolicyError, check_bool, check_callback, require_extra
from .._plumbing.sharing import shared
from .._site.rules import RuleSource
from .._site.settings import SiteSettings
from ..sitemap._options import Sitemap

if TYPE_CHECKING:
    from .._plumbing.redis import SharedRedis
    from ..costly._guard import Guard
    from ..costly._options import Costly
    from ..sitemap._stores import Store
    from .enforcer import Enforcer
    from .visits import Visit


class Settings(SiteSettings):
    def __init__(
        self, *, rules: Any, sitemap: Any, enforce: Any, store: Any, on_visit: Any, costly: Any, **of_the_site: Any
    ) -> None:
        super().__init__(**of_the_site)
        if not isinstance(sitemap, Sitemap | None):
            raise PolicyError(f"sitemap: expected a Sitemap, not {sitemap!r:.80}; wrap it: Sitemap(...)")
        self.sitemap = sitemap or Sitemap()
        self.store_as_given = store
        self.store, redis = _open_store(store)
        if self.store:
            from ..sitemap._refreshes import SharedRefreshes

            self.shared_refreshes = SharedRefreshes(self.store)
        self.enforcer = _make_enforcer(enforce, redis, self.origin or "")
        self.costly: Costly | None = None
        self.guard: Guard | None = None
        if costly is not None:
            self.costly, self.guard = _costly_with_guard(costly, self.origin or "")
        published = self.costly._published if self.costly else []
        throttles = bool(self.enforcer and self.enforcer.options._throttle)
        self.rules = RuleSource(
            rules,
            self.ttl,
            indexable=self.indexable,
            refuses=bool(self.enforcer),
            throttles=throttles,
            costly=published,
        )
        self.on_visit: Callable[[Visit], object] | None = check_callback(on_visit, "on_visit", "Visit")
        self._check_store()

    def note_refresh(self, names: Sequence[str]) -> None:
        """The empty name stands for everything."""
        # A new mapping, because other threads may be reading the old one.
        self.refreshed_at = self.refreshed_at | dict.fromkeys(names, clock.steady())
        if self.shared_refreshes:
            self.shared_refreshes.tell(names)

    def _check_store(self) -> None:
        if self.sitemap._prebuilt and not self.store:
            raise PolicyError("store: Sitemap(prebuilt=True) needs one, for `robots-middleware build` to fill")
        if self.sitemap._submit_changes and not (self.store and self.origin):
            raise PolicyError("store, origin: Sitemap(submit_changes=True) needs both")
        if self.store and not self.origin:
            raise PolicyError(
                "origin: a policy with a store needs one, which keeps the sites that share the store apart; "
                "set origin='https://your.site'"
            )


def _costly_with_guard(costly: Any, site_name: str) -> "tuple[Costly, Guard]":
    from ..costly._guard import Guard
    from ..costly._options import Costly

    if not isinstance(costly, Costly):
        if not isinstance(costly, str | list | tuple | set | frozenset):
            raise PolicyError(
                f"costly: expected a path such as '/search', a list of them or a Costly, not {costly!r:.80}"
            )
        try:
            costly = Costly(costly)
        except PolicyError as error:
            raise PolicyError(f"costly: {str(error).removeprefix('paths: ')}") from None
    return costly, Guard(repr([site_name, costly._patterns]))


def _make_enforcer(enforce: object, redis: "SharedRedis | None", site_name: str) -> "Enforcer | None":
    if enforce is False:
        return None
    from ..bots._options import Enforce
    from .enforcer import Enforcer

    if not isinstance(enforce, Enforce):
        check_bool(enforce, "enforce")
        enforce = Enforce()
    return Enforcer(enforce, redis, site_name)


def _open_store(store: object) -> "tuple[Store | None, SharedRedis | None]":
    if store is None:
        return None, None
    if isinstance(store, os.PathLike):
        from ..sitemap._directory_store import DirectoryStore

        return DirectoryStore(store), None
    if not isinstance(store, str) or not store.startswith(("redis://", "rediss://", "unix://")):
        raise PolicyError("store: expected a 'redis://' URL, or a directory as pathlib.Path(...)")
    require_extra("redis", "redis", "store")
    from .._plumbing.redis import SharedRedis
    from ..sitemap._redis_store import RedisStore

    redis = shared((SharedRedis, store), lambda: SharedRedis(store))
    return RedisStore(redis), redis
