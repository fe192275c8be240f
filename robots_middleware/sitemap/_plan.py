"""What one site's sitemap consists of, and which paths it has. This much is known without building anything."""

import re
from typing import TYPE_CHECKING

from .._plumbing.errors import PolicyError
from .._site.site import Site
from ..tags import _registry
from ._options import Sitemap, is_django_sitemap

if TYPE_CHECKING:
    from ._stores import Store

FILE_PATH = re.compile(r"/sitemap(?:\.(xml|txt|rss|atom)|-(.+)-[0-9]+\.xml)")


class SitemapPlan:
    def __init__(self, site: Site, options: Sitemap, store: "Store | None") -> None:
        self.site, self.options, self.store = site, options, store
        if any(map(is_django_sitemap, options._sources.values())) and not site.framework.reads_django_sitemaps:
            raise PolicyError("sources: a django.contrib.sitemaps class needs robots_middleware.django")

    def _may_list_routes(self) -> bool:
        """Quick, and false for sure if no route is listed."""
        return self.site.framework.knows_routes and bool(_registry.first_listing)

    def needs_routes(self, *, for_robots_txt: bool) -> bool:
        """Whether `exists` or `owns` would have to list the app's routes."""
        return self._may_list_routes() and not (for_robots_txt and self.options._sources)

    def source_names(self) -> list[str]:
        options, names = self.options, list(self.options._sources)
        if options._routes_source in names or not self._may_list_routes():
            return names
        try:
            lists_routes = self.site.framework.table().has_listings
        except Exception:
            # The sitemap's path stays ours, and a request for it logs why the routes cannot be read.
            lists_routes = True
        return [*names, options._routes_source] if lists_routes else names

    def exists(self) -> bool:
        return bool(self.options._sources or self.source_names())

    def owns(self, app_path: str) -> bool:
        match = FILE_PATH.fullmatch(app_path)
        if match is None or not (names := self.source_names()):
            return False
        return match[2] in names or match[1] in ("xml", *self.options._formats)
