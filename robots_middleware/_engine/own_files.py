"""The files that a policy serves itself, by path. Serving, exemption, export and the audit all ask here."""

from enum import Enum

from .._plumbing.request import Request
from .._plumbing.responses import Response, digest, text_file, unavailable, wrong_method
from .._plumbing.urls import split_url
from .._plumbing.waiting import Steps
from ..sitemap._locations import absolute
from .rulebook import ServedRulebook
from .rules import RULES_PATIENCE
from .site import Site
from .sitemaps import FILE_PATH, Sitemaps, not_found

# A path with any other ending is not ours.
ENDINGS = (".txt", ".xml", ".rss", ".atom")


class OwnFile(Enum):
    ROBOTS_TXT = "robots.txt"
    INDEXNOW_KEY = "the IndexNow key"
    SITEMAP = "a sitemap"


class OwnFiles:
    """Paths are those below the mount prefix."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self.sitemaps = Sitemaps(site)
        # The files that have one path for good. No bot is refused these.
        self.fixed = {"/robots.txt": OwnFile.ROBOTS_TXT}
        if site.settings.indexable and (key := site.settings.sitemap._indexnow_key):
            self.fixed[f"/{key}.txt"] = OwnFile.INDEXNOW_KEY

    def at(self, path: str) -> OwnFile | None:
        """For a path like a sitemap's, this may list the app's routes."""
        return self.fixed.get(path) or (OwnFile.SITEMAP if self.sitemaps.owns(path) else None)

    def serve(self, request: Request) -> Steps[Response | None]:
        path, settings = request.app_path, self._site.settings
        if path not in self.fixed and not FILE_PATH.fullmatch(path):
            return None
        # Whether there is a sitemap, and what its files are called, may depend on the routes.
        if self.sitemaps.needs_routes(for_robots_txt=path in self.fixed):
            file, has_sitemap = yield lambda: (self.at(path), self.sitemaps.exists())
        else:
            file, has_sitemap = self.at(path), self.sitemaps.exists()
        if file is None:
            return None
        if file is OwnFile.SITEMAP and not settings.indexable:
            return not_found(request)
        if response := wrong_method(request):
            return response
        if file is OwnFile.INDEXNOW_KEY:
            return text_file(request, key := path[1:-4].encode(), digest(key), settings.ttl)
        rulebook = yield from self._site.rules(request, RULES_PATIENCE)
        if rulebook is None:
            return unavailable(request)
        if file is OwnFile.SITEMAP:
            return (yield from self.sitemaps.serve(request, rulebook))
        body = self._robots_txt(rulebook, settings.origin or request.origin(), request.mount, has_sitemap).encode()
        return text_file(request, body, digest(body), settings.ttl)

    def robots_txt(self, rulebook: ServedRulebook, origin: str | None, mount: str) -> str:
        return self._robots_txt(rulebook, origin, mount, self.sitemaps.exists())

    def _robots_txt(self, rulebook: ServedRulebook, origin: str | None, mount: str, has_sitemap: bool) -> str:
        settings = self._site.settings
        if not settings.indexable:
            return rulebook.text
        urls = [f"{origin}{mount}/sitemap.xml"] if origin and has_sitemap else []
        urls += [absolute(url, origin or "") for url in settings.sitemap._external if origin or split_url(url)]
        lines = [f"Sitemap: {url}\n" for url in dict.fromkeys(urls) if url not in rulebook.sitemap_urls]
        return "".join([rulebook.text, "\n", *lines]) if lines else rulebook.text
