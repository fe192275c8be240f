"""The part of a policy's settings that says what a site is. The engine adds the optional features."""

from typing import Any

from .._plumbing.errors import check_bool, check_number
from .._plumbing.urls import check_origin
from ..tags._table import tag_table
from .rules import RuleSource


class SiteSettings:
    rules: RuleSource
    # With a store, the `SharedRefreshes` through which other processes' calls of refresh() arrive.
    shared_refreshes: Any = None

    def __init__(self, origin: Any, tags: Any, indexable: Any, ttl: Any) -> None:
        self.origin = None if origin is None else check_origin(origin)
        self.tags = tag_table({} if tags is None else tags)
        self.indexable = check_bool(indexable, "indexable")
        self.ttl = check_number(ttl, "ttl", 0)
        # Whether a response that never meets the middleware, such as a static file, could be missing a tag.
        self.tags_any_response = bool(not self.indexable or self.tags.by_pattern or self.tags.by_media_type)
        # When this process last called refresh(), by the name of the source. The empty name stands for everything.
        self.refreshed_at: dict[str, float] = {}
