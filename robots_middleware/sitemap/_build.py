"""Writes entries into sitemap files as they arrive. Only the page in hand is held uncompressed."""

import heapq
import logging
from collections import Counter
from collections.abc import Callable, Iterable
from datetime import UTC, date, datetime
from urllib.parse import quote

from .._base.errors import log
from .._base.urls import routed
from . import _formats as formats
from ._entries import Url
from ._locations import MAX_URL_LENGTH, UNKNOWN_ORIGIN, Unusable, absolute, is_simple_path, split_location
from ._options import Sitemap
from ._snapshot import File, compress

MAX_NEWS_URLS = 1000
MAX_PAGES = 50_000
FEED_LENGTH = 50
# Remembering every URL of a very large site would take more memory than the rest of the build.
DUPLICATE_MEMORY = 100_000
NOINDEX, DISALLOWED, DUPLICATE = "noindex", "disallowed by robots.txt", "a duplicate"
_UNDATED = datetime.min.replace(tzinfo=UTC)


class Dropped:
    """Counts what was left out, by source and reason, with a few examples of each."""

    def __init__(self) -> None:
        self.counts: Counter[tuple[str, str]] = Counter()
        self.examples: dict[tuple[str, str], list[str]] = {}

    def add(self, source: str, reason: str, what: object) -> None:
        self.counts[source, reason] += 1
        if self.counts[source, reason] <= 3:
            self.examples.setdefault((source, reason), []).append(f"{what!r:.200}")

    def describe(self, source: str, reason: str) -> str:
        examples = ", ".join(self.examples[source, reason])
        return f"{self.counts[source, reason]:,} left out of {source!r} as {reason}: {examples}"

    def report(self) -> None:
        for source, reason in self.counts:
            level = logging.INFO if reason in (NOINDEX, DISALLOWED, DUPLICATE) else logging.WARNING
            log.log(level, "Sitemap: %s", self.describe(source, reason))


class _Page:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.size = len(formats.EXTENDED_URLSET) + len(formats.URLSET_END)
        self.lastmods: list[date] = []
        self.extended = False
        self.has_news = False

    def newest(self) -> date | None:
        if len(set(map(type, self.lastmods))) > 1:
            return max(self.lastmods, key=formats.instant)
        return max(self.lastmods, default=None)


class Builder:
    """Call `begin` and `add` for each source, then `finish`.

    `excluded` is given a URL's routed path and query, and gives the reason to leave it out, if there is one.
    """

    def __init__(self, options: Sitemap, origin: str, mount: str, excluded: Callable[[str], str | None]) -> None:
        self.dropped = Dropped()
        self.count = 0
        # With no origin set, whether an absolute URL is ours depends on the request.
        self.has_absolute_urls = False
        self.on_page: Callable[[], object] = lambda: None
        self._options = options
        self._origin = origin
        self._base = origin + mount
        self._excluded = excluded
        self._sources: list[str] = []
        self._page = _Page()
        self._page_number = 0
        self._files: dict[str, File] = {}
        self._newest: dict[str, date | None] = {}
        self._seen: set[str] = set()
        self._text_lines: list[str] = []
        self._text_room = options._max_bytes if "txt" in options._formats else 0
        self._wants_feed = not options._formats.isdisjoint(("rss", "atom"))
        self._recent: list[tuple[datetime, int, str, Url]] = []

    def begin(self, source: str) -> None:
        self._close_page()
        self._sources.append(source)
        self._page_number = 0

    def drop(self, reason: str, what: object) -> None:
        self.dropped.add(self._sources[-1], reason, what)

    def add(self, items: Iterable[object], *, asked_for: bool = True) -> None:
        """Hiding a page that was only discovered is the way to leave it out, so that is not reported."""
        origin, excluded, seen = self._origin, self._excluded, self._seen
        longest_path = MAX_URL_LENGTH - len(origin)
        for item in items:
            entry = item if isinstance(item, Url) else Url(item)  # type: ignore[arg-type]
            loc = entry.loc
            # Nearly every URL is simple, and is spared the work that `_examine` does.
            path = (loc if loc.isascii() else quote(loc)) if type(loc) is str and is_simple_path(loc) else ""
            if 0 < len(path) <= longest_path:
                url = escaped = origin + path
                reason = excluded(path)
            else:
                url, reason = self._examine(loc)
                escaped = formats.escape_url(url)
            if reason or url in seen:
                if asked_for or reason not in (NOINDEX, DISALLOWED):
                    self.drop(reason or DUPLICATE, loc)
            elif self._write(escaped, entry):
                self.count += 1
                if self.count <= DUPLICATE_MEMORY:
                    seen.add(url)
                if self._text_room:
                    self._add_to_text(url)
                if self._wants_feed:
                    self._add_to_feed(url, entry)

    def _examine(self, loc: object) -> tuple[str, str | None]:
        try:
            origin, target = split_location(loc, self._origin)
        except Unusable as problem:
            return "", str(problem)
        if origin != self._origin:
            if self._origin != UNKNOWN_ORIGIN:
                return "", "on another origin"
            self.has_absolute_urls = True
        return origin + target, self._excluded(routed(target))

    def _locate_part(self, loc: object) -> str | None:
        try:
            return absolute(loc, self._origin)
        except Unusable as problem:
            self.drop(f"an image, video or alternate that is {problem}", loc)
            return None

    def _write(self, escaped_url: str, entry: Url) -> bool:
        lastmod, fields = entry.lastmod, ""
        if entry.changefreq:
            fields += f"<changefreq>{entry.changefreq}</changefreq>"
        if entry.priority is not None:
            fields += f"<priority>{formats.decimal(entry.priority)}</priority>"
        extended = entry.alternates or entry.images or entry.videos or entry.news
        if extended:
            fields += "".join(formats.extensions(entry, self._locate_part))
        if lastmod:
            when = lastmod.isoformat() if type(lastmod) is date else formats.timestamp(lastmod)
            line = f"<url><loc>{escaped_url}</loc><lastmod>{when}</lastmod>{fields}</url>\n"
        else:
            line = f"<url><loc>{escaped_url}</loc>{fields}</url>\n"
        size = len(line.encode()) if extended else len(line)

        page, options = self._page, self._options
        held = len(page.lines)
        full = held >= options._max_urls or (held >= MAX_NEWS_URLS and (page.has_news or entry.news))
        if full or page.size + size > options._max_bytes:
            if _Page().size + size > options._max_bytes:
                self.drop("too large for one file", entry.loc)
                return False
            self._close_page()
            page = self._page
        page.lines.append(line)
        page.size += size
        if lastmod:
            page.lastmods.append(lastmod)
        if extended:
            page.extended = True
            page.has_news |= entry.news is not None
        return True

    def _close_page(self) -> None:
        page, self._page = self._page, _Page()
        if not page.lines:
            return
        if len(self._files) == MAX_PAGES:
            raise ValueError(f"the sitemap needs more than {MAX_PAGES:,} files; raise max_urls or max_bytes")
        self._page_number += 1
        name = f"sitemap-{self._sources[-1]}-{self._page_number}.xml"
        start = formats.EXTENDED_URLSET if page.extended else formats.URLSET
        self._files[name] = compress("".join([start, *page.lines, formats.URLSET_END]))
        self._newest[name] = page.newest()
        self.on_page()

    def _add_to_text(self, url: str) -> None:
        if len(url) < self._text_room and len(self._text_lines) < self._options._max_urls:
            self._text_lines.append(f"{url}\n")
            self._text_room -= len(url) + 1
        else:
            self._text_room = 0

    def _add_to_feed(self, url: str, entry: Url) -> None:
        item = formats.instant(entry.lastmod) if entry.lastmod else _UNDATED, -self.count, url, entry
        (heapq.heappush if len(self._recent) < FEED_LENGTH else heapq.heappushpop)(self._recent, item)

    def finish(self) -> dict[str, File]:
        """The files by name. An empty sitemap is not valid, so with no entries there are none."""
        self._close_page()
        if not self._files:
            return {}
        if len(self._sources) == len(self._files) == 1:
            files = {"sitemap.xml": self._files.popitem()[1]}
        else:
            pages = ((f"{self._base}/{name}", lastmod) for name, lastmod in self._newest.items())
            files = {**self._files, "sitemap.xml": compress(formats.index(pages))}
        if self._text_lines:
            files["sitemap.txt"] = compress("".join(self._text_lines))
            if len(self._text_lines) < self.count:
                log.warning(
                    "Sitemap: sitemap.txt is full at %d of %d URLs, and that format has no index. "
                    "The XML files hold them all.",
                    *(len(self._text_lines), self.count),
                )
        recent = [(url, entry) for _, _, url, entry in sorted(self._recent, reverse=True)]
        for kind, write in (("rss", formats.rss), ("atom", formats.atom)):
            if kind in self._options._formats and (feed := write(self._base, recent)):
                files[f"sitemap.{kind}"] = compress(feed)
        return files
