"""A policy's settings, checked, and the state that all of its apps share."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .._plumbing.errors import PolicyError, check_bool, check_callback, check_number, require_extra
from .._plumbing.urls import check_origin
from ..bots._options import Enforce
from ..sitemap._options import Sitemap
from ..tags._table import TagTable
from .gate import Gate
from .rules import RuleSource
from .visits import Visit

if TYPE_CHECKING:
    from .._plumbing.redis import SharedRedis
    from ..sitemap._stores import Store


class Settings:
    def __init__(
        self,
        origin: Any,
        rules: Any,
        tags: Any,
        sitemap: Any,
        enforce: Any,
        indexable: Any,
        ttl: Any,
        store: Any,
        on_visit: Any,
        package: str,
    ) -> None:
        self.origin = None if origin is None else check_origin(origin)
        self.tags = TagTable({} if tags is None else tags)
        self.indexable = check_bool(indexable, "indexable")
        self.ttl = check_number(ttl, "ttl", 0)
        if not isinstance(sitemap, Sitemap | None):
            raise PolicyError(f"sitemap: expected a Sitemap, not {sitemap!r:.80}; wrap it: Sitemap(...)")
        self.sitemap = sitemap or Sitemap()
        self.store, redis = _open_store(store)
        if not isinstance(enforce, Enforce):
            enforce = Enforce() if check_bool(enforce, "enforce") else None
        self.gate = enforce and Gate(enforce, redis, self.origin or "")
        self.rules = RuleSource(rules, self.ttl, indexable=self.indexable, enforce=enforce)
        self.on_visit: Callable[[Visit], object] | None = check_callback(on_visit, "on_visit", "Visit")
        # The top-level package that made the policy. Its routes are the site's own, even if it is installed.
        self.package = package
        # When this process last called refresh(), by the name of the source. The empty name stands for everything.
        self.refreshed_at: dict[str, float] = {}
        self._check_sitemap_needs()

    def _check_sitemap_needs(self) -> None:
        if self.sitemap._prebuilt and not self.store:
            raise PolicyError("store: Sitemap(prebuilt=True) needs one, for `robots-middleware build` to fill")
        if self.sitemap._submit_changes and not (self.store and self.origin):
            raise PolicyError("store, origin: Sitemap(submit_changes=True) needs both")


def _open_store(store: object) -> "tuple[Store | None, SharedRedis | None]":
    if store is None:
        return None, None
    from pathlib import Path

    from ..sitemap._stores import DirectoryStore, RedisStore

    if isinstance(store, os.PathLike):
        directory = Path(store).absolute()
        if directory.exists() and not directory.is_dir():
            raise PolicyError(f"store: {directory} is a file; give a directory")
        return DirectoryStore(directory), None
    if not isinstance(store, str) or not store.startswith(("redis://", "rediss://", "unix://")):
        raise PolicyError("store: expected a 'redis://' URL, or a directory as pathlib.Path(...)")
    require_extra("redis", "redis", "store")
    from .._plumbing.redis import SharedRedis

    redis = SharedRedis(store)
    return RedisStore(redis), redis
