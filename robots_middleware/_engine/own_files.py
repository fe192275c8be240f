"""The files that a policy serves itself, by path. Serving, exemption, export and the audit all ask here."""

from collections.abc import Callable
from enum import Enum
from functools import lru_cache
from typing import TYPE_CHECKING

from .._plumbing.lazy import lazy
from .._plumbing.public_origin import public_origin
from .._plumbing.request import Request
from .._plumbing.responses import Response, digest, not_found, text_file, unavailable, wrong_method
from .._plumbing.urls import split_url
from .._plumbing.waiting import Steps
from .._site.matcher import ServedMatcher
from .._site.rules import RULES_PATIENCE
from .._site.site import Site
from ..robots_txt._document import named
from ..robots_txt._group import Group
from ..sitemap._locations import absolute
from ..sitemap._plan import FILE_PATH, SitemapPlan
from .apps_robots_txt import AppsRobotsTxt
from .settings import Settings

if TYPE_CHECKING:
    from ..sitemap._serving import SitemapServer

# A path with any other ending is not ours.
ENDINGS = (".txt", ".xml", ".rss", ".atom")
_NO_LINES = Group("*")._render()


class OwnFile(Enum):
    ROBOTS_TXT = "robots.txt"
    INDEXNOW_KEY = "the IndexNow key"
    SITEMAP = "a sitemap"


class OwnFiles:
    """Paths are those below the mount prefix."""

    def __init__(self, site: Site, settings: Settings) -> None:
        self._site, self._settings = site, settings
        self.sitemap = SitemapPlan(site, settings.sitemap, settings.store)
        # The files that have one path for good. No bot is refused these.
        self.fixed = {"/robots.txt": OwnFile.ROBOTS_TXT}
        if settings.indexable and (key := settings.sitemap._indexnow_key):
            self.fixed[f"/{key}.txt"] = OwnFile.INDEXNOW_KEY

    @lazy
    def sitemap_server(self) -> "SitemapServer":
        from ..sitemap._serving import SitemapServer

        return SitemapServer(self.sitemap)

    def may_be_at(self, path: str) -> bool:
        return path in self.fixed or bool(FILE_PATH.fullmatch(path))

    def at(self, path: str) -> OwnFile | None:
        """For a path like a sitemap's, this may list the app's routes."""
        return self.fixed.get(path) or (OwnFile.SITEMAP if self.sitemap.owns(path) else None)

    def serve(self, request: Request) -> Steps[Response | None]:
        path, settings = request.app_path, self._settings
        # Whether there is a sitemap, and what its files are called, may depend on the routes.
        if self.sitemap.needs_routes(for_robots_txt=path in self.fixed):
            file, has_sitemap = yield lambda: (self.at(path), self.sitemap.exists())
        else:
            file, has_sitemap = self.at(path), self.sitemap.exists()
        if file is None:
            return None
        if file is OwnFile.SITEMAP and not settings.indexable:
            return not_found(request)
        if response := wrong_method(request):
            return response
        if file is OwnFile.INDEXNOW_KEY:
            return text_file(request, key := path[1:-4].encode(), digest(key), settings.ttl)
        matcher = yield from self._site.rules(request, RULES_PATIENCE)
        if matcher is None:
            return unavailable(request)
        if file is OwnFile.SITEMAP:
            # Its code is loaded now, and that must not hold up an event loop.
            server: SitemapServer = vars(self).get("sitemap_server") or (yield lambda: self.sitemap_server)
            return (yield from server.serve(request, matcher))
        return self._serve_robots_txt(request, matcher, has_sitemap)

    def _serve_robots_txt(self, request: Request, matcher: ServedMatcher, has_sitemap: bool) -> Response | None:
        origin = self._settings.origin
        if origin is None and (has_sitemap or self._settings.sitemap._external):
            origin = public_origin(request)
        ours = self._robots_txt(matcher, origin, request.mount, has_sitemap)
        if matcher.is_whole_file:
            return text_file(request, body := ours.encode(), digest(body), self._settings.ttl)

        def added_to(apps_file: bytes) -> str:
            return self._robots_txt(self._joined(matcher, apps_file), origin, request.mount, has_sitemap)

        has_lines = ours != _NO_LINES or bool(matcher.parts)
        request.apps_robots_txt = AppsRobotsTxt(request, ours, added_to if has_lines else None, self._settings.ttl)
        return None

    @lazy
    def _joined(self) -> Callable[[ServedMatcher, bytes], ServedMatcher]:
        return lru_cache(maxsize=2)(self._join)

    def _join(self, matcher: ServedMatcher, apps_file: bytes) -> ServedMatcher:
        return self._settings.rules.compile(matcher.parts, base=named(apps_file, "the app's own robots.txt"))

    def robots_txt(self, matcher: ServedMatcher, origin: str | None, mount: str) -> str:
        return self._robots_txt(matcher, origin, mount, self.sitemap.exists())

    def _robots_txt(self, matcher: ServedMatcher, origin: str | None, mount: str, has_sitemap: bool) -> str:
        lines = self._sitemap_lines(matcher, origin, mount, has_sitemap)
        return "".join([matcher.text, "\n", *lines]) if lines else matcher.text

    def _sitemap_lines(self, matcher: ServedMatcher, origin: str | None, mount: str, has_sitemap: bool) -> list[str]:
        if not self._settings.indexable:
            return []
        urls = [f"{origin}{mount}/sitemap.xml"] if origin and has_sitemap else []
        if external := self._settings.sitemap._external:
            urls += [absolute(url, origin or "") for url in external if origin or split_url(url)]
        return [f"Sitemap: {url}\n" for url in dict.fromkeys(urls) if url not in matcher.sitemap_urls]
