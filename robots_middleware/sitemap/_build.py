"""Writes entries into sitemap files as they arrive. Only the page in hand is held uncompressed."""

import heapq
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from datetime import UTC, date, datetime
from functools import partial
from itertools import count, islice
from typing import NamedTuple
from urllib.parse import quote

from .._plumbing import clock
from .._plumbing.errors import log
from .._plumbing.reloading import Progress
from .._plumbing.sources import taking_turns
from .._plumbing.urls import UNKNOWN_ORIGIN, routed
from . import _formats as formats
from ._entries import Url
from ._formats import FeedItem
from ._locations import MAX_URL_LENGTH, Unusable, is_simple_path, media_url, split_location
from ._options import Sitemap
from ._report import CLOSED, DUPLICATE, HIDDEN, MOST_LANGUAGES, Report
from ._seen import Seen
from ._snapshot import File, Fingerprint, Snapshot, SourceResult, compress

MAX_NEWS_URLS = 1000
MAX_PAGES = 50_000
FEED_LENGTH = 50
MOST_REPEATS = 50_000
# A year outside these stands for "unknown" or "never". Search Console is reported to reject the early ones.
FIRST_YEAR, LAST_YEAR = 1970, 2999
_UNDATED = datetime.min.replace(tzinfo=UTC)


class Exclusion(NamedTuple):
    """Which URLs the policy keeps out of the sitemap. Both are given a routed path and query."""

    # Quick, and false for nearly every URL that may be listed.
    is_suspect: Callable[[str], object]
    reason_for_suspect: Callable[[str], str | None]

    def reason(self, target: str) -> str | None:
        return self.reason_for_suspect(target) if self.is_suspect(target) else None


class _Page:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.size = len(formats.EXTENDED_URLSET) + len(formats.URLSET_END)
        # Each lastmod, as it is written. Many entries share one, and writing it is slow.
        self.days: dict[date, str] = {}
        self.times: list[datetime] = []
        self.extended = False
        self.has_news = False

    def newest(self) -> str | None:
        latest = [max(moments) for moments in (self.days, self.times) if moments]
        return formats.timestamp(max(latest, key=formats.instant)) if latest else None


class Builder:
    """Call `keep` for each source that is not run again, `begin`, `add` and `end` for the others, and then `finish`."""

    def __init__(self, options: Sitemap, origin: str, mount: str, exclusion: Exclusion, progress: Progress) -> None:
        self.report = Report()
        self.count = 0
        self.on_page: Callable[[], object] = lambda: None
        self._options, self._origin, self._mount = options, origin, mount
        self.excluded, self._progress = exclusion, progress
        self._wants_feed = not options._formats.isdisjoint(("rss", "atom"))
        self._has_absolute_urls = False
        self._files: dict[str, File] = {}
        self._portions: dict[str, SourceResult] = {}
        # The URLs that are listed, as they are written.
        self.seen = Seen()
        # By source: what it raised, if the build went on without it.
        self.failures: dict[str, Exception] = {}
        # Of the source in hand:
        self._source = ""
        self._page = _Page()
        self._count_before = 0
        self._repeats: dict[str, None] = {}
        self._recent: list[tuple[datetime, int, FeedItem]] = []

    def keep(self, source: str, portion: SourceResult, files: dict[str, File], *, has_absolute_urls: bool) -> None:
        self._portions[source] = portion
        self._files |= files
        self._has_absolute_urls |= has_absolute_urls
        self._remember(files)
        self.count += portion.urls

    def _remember(self, pages: Iterable[str]) -> None:
        for url in taking_turns(self._urls_in(pages)):
            self._progress.count += 1
            self.seen.add(url)

    def begin(self, source: str) -> None:
        self._source, self._count_before, self._recent, self._repeats = source, self.count, [], {}
        self._portions[source] = SourceResult(clock.now(), 0, 0, {}, [])

    def end(self) -> None:
        self._close_page()
        self._portions[self._source] = self._portions[self._source]._replace(
            urls=self.count - self._count_before,
            recent=[item for *_, item in sorted(self._recent, reverse=True)],
            has_repeats=(self._source, DUPLICATE) in self.report.dropped,
            repeats=list(self._repeats),
        )

    def abandon(self) -> None:
        """Forget all that the source in hand has given."""
        for name in self._portions.pop(self._source).pages:
            del self._files[name]
        self._page, self.count, self.seen = _Page(), self._count_before, Seen()
        self._remember(self._files)

    def drop(self, reason: str, what: object) -> None:
        self._progress.count += 1
        self.report.drop(self._source, reason, what)

    def add(self, items: Iterable[object], *, may_be_hidden: bool = False) -> None:
        """Invalid or hidden entries are dropped and counted, except that a router's hidden pages are no mistake."""
        origin, (is_suspect, reason_for), is_new, progress = self._origin, self.excluded, self.seen.add, self._progress
        longest_path, folder = MAX_URL_LENGTH - len(origin), self._mount and f"{origin}{self._mount}/"
        for item in items:
            progress.count += 1
            entry = item if isinstance(item, Url) else Url(item)  # type: ignore[arg-type]
            loc = entry.loc
            # Nearly every URL is simple, and is spared the work that `_examine` does.
            path = (loc if loc.isascii() else quote(loc)) if type(loc) is str and is_simple_path(loc) else ""
            if 0 < len(path) <= longest_path:
                url, reason = origin + path, is_suspect(path) and reason_for(path)
            else:
                url, reason = self._examine(loc)
            if reason or not is_new(url):
                if not reason and len(self._repeats) < MOST_REPEATS:
                    self._repeats[url] = None
                if not (may_be_hidden and reason in HIDDEN):
                    self.drop(str(reason or DUPLICATE), loc)
            elif self._write(url, entry):
                self.count += 1
                if folder and not url.startswith(folder):
                    self.report.outside_mount += 1
                    self.report.outside_example = url

    def _examine(self, loc: object) -> tuple[str, str | None]:
        """The URL, escaped for XML, and the reason to leave it out."""
        try:
            origin, target = split_location(loc, self._origin)
        except Unusable as problem:
            return "", str(problem)
        if origin != self._origin:
            if self._origin != UNKNOWN_ORIGIN:
                return "", "on another origin"
            self._has_absolute_urls = True
        return formats.escape_url(origin + target), self.excluded.reason(routed(target))

    def _locate(self, hidden_as: Container[str | None], loc: object) -> str | None:
        """The URL of an image, a video or an alternate. None if it is left out."""
        try:
            url = media_url(loc, self._origin)
        except Unusable as problem:
            self.drop(f"an image, video or alternate that is {problem}", loc)
            return None
        is_ours = url.startswith(f"{self._origin}/")
        reason = self.excluded.reason(routed(url.removeprefix(self._origin).partition("#")[0])) if is_ours else None
        if reason in CLOSED:
            self.drop(f"an image, video or alternate that is {reason}", loc)
        return None if reason in hidden_as else url

    def _fields(self, entry: Url) -> str:
        fields = f"<changefreq>{entry.changefreq}</changefreq>" if entry.changefreq else ""
        if entry.priority is not None:
            fields += f"<priority>{formats.decimal(entry.priority)}</priority>"
        for language in entry.alternates or ():
            if len(self.report.languages) < MOST_LANGUAGES:
                self.report.languages.setdefault(language, entry.loc)
        # A video's player is often a page that is noindex by itself.
        return fields + "".join(formats.extensions(entry, partial(self._locate, HIDDEN), partial(self._locate, CLOSED)))

    def _write(self, url: str, entry: Url) -> bool:
        page, options, lastmod = self._page, self._options, entry.lastmod
        extended = entry.alternates or entry.images or entry.videos or entry.news
        fields = self._fields(entry) if extended or entry.changefreq or entry.priority is not None else ""
        if lastmod and not FIRST_YEAR <= lastmod.year <= LAST_YEAR:
            self.drop("a lastmod that cannot be true (the URL stays, without it)", entry.loc)
            lastmod = None
        if lastmod:
            when = (
                (page.days.get(lastmod) or lastmod.isoformat()) if type(lastmod) is date else formats.timestamp(lastmod)
            )
            line = f"<url><loc>{url}</loc><lastmod>{when}</lastmod>{fields}</url>\n"
        else:
            line = f"<url><loc>{url}</loc>{fields}</url>\n"
        size = len(line.encode()) if extended else len(line)

        held = len(page.lines)
        full = held >= options._max_urls or ((page.has_news or entry.news) and held >= MAX_NEWS_URLS)
        if full or page.size + size > options._max_bytes:
            if _Page().size + size > options._max_bytes:
                self.drop("too large for one file", entry.loc)
                return False
            self._close_page()
            page = self._page
        page.lines.append(line)
        page.size += size
        if isinstance(lastmod, datetime):
            page.times.append(lastmod)
        elif lastmod:
            page.days[lastmod] = when
        if extended:
            page.extended = True
            page.has_news |= entry.news is not None
        if self._wants_feed:
            self._add_to_feed(url, entry, formats.instant(lastmod) if lastmod else _UNDATED)
        return True

    def _add_to_feed(self, url: str, entry: Url, moment: datetime) -> None:
        if len(self._recent) < FEED_LENGTH or moment > self._recent[0][0]:
            title = formats.escape(entry.news.title) if entry.news else url
            item = moment, -self.count, FeedItem(url, title, None if moment is _UNDATED else formats.timestamp(moment))
            (heapq.heappush if len(self._recent) < FEED_LENGTH else heapq.heappushpop)(self._recent, item)

    def _close_page(self) -> None:
        page, self._page = self._page, _Page()
        if not page.lines:
            return
        if len(self._files) == MAX_PAGES:
            raise ValueError(f"the sitemap needs more than {MAX_PAGES:,} files; raise max_urls or max_bytes")
        pages = self._portions[self._source].pages
        name = next(name for n in count(len(pages) + 1) if (name := f"sitemap-{self._source}-{n}.xml") not in pages)
        start = formats.EXTENDED_URLSET if page.extended else formats.URLSET
        self._files[name] = compress("".join([start, *page.lines, formats.URLSET_END]))
        pages[name] = page.newest()
        self.on_page()

    def list_repeats(self, source: str) -> None:
        """A source that has failed still gives the URLs that another has listed for it until now."""
        portion, before = self._portions[source], self.count
        self._source, self._portions[source] = source, portion._replace(pages=dict(portion.pages))
        lost = [formats.unescape_url(url) for url in portion.repeats if url not in self.seen]
        self.add([url.removeprefix(UNKNOWN_ORIGIN) for url in lost], may_be_hidden=True)
        self._close_page()
        self._portions[source] = self._portions[source]._replace(urls=portion.urls + self.count - before)

    def _urls_in(self, pages: Iterable[str]) -> Iterator[str]:
        return (url.decode() for name in pages for url, _ in self._files[name].entries())

    def finish(self, sources: list[str], fingerprint: Fingerprint, marks: Mapping[str, float]) -> Snapshot:
        """`sources` gives their order. An empty sitemap is not valid, so with no entries there are no files."""
        portions = {name: self._portions[name] for name in sources}
        for name, portion in portions.items():
            if not portion.tried_here:
                # All that were run expire together, so that the next build runs them together.
                seen_marks = marks.get("", 0), marks.get(name, 0)
                finished = portion.finished or clock.now()
                portions[name] = portion._replace(finished=finished, tried_here=clock.steady(), marks=seen_marks)
        pages = {name: lastmod for portion in portions.values() for name, lastmod in portion.pages.items()}
        files, base = {name: self._files[name] for name in pages}, self._origin + self._mount
        if len(sources) == len(files) == 1:
            files = {"sitemap.xml": files.popitem()[1]}
        elif files:
            files["sitemap.xml"] = compress(formats.index((f"{base}/{name}", when) for name, when in pages.items()))
        if files and "txt" in self._options._formats:
            files["sitemap.txt"] = self._text_file(pages)
        items = (item for portion in portions.values() for item in portion.recent)
        recent = heapq.nlargest(FEED_LENGTH, items, key=lambda item: item.moment or _UNDATED)
        for kind, write in (("rss", formats.rss), ("atom", formats.atom)):
            if files and kind in self._options._formats and (feed := write(base, recent)):
                files[f"sitemap.{kind}"] = compress(feed)
        return Snapshot(files, fingerprint, portions, self._has_absolute_urls)

    def _text_file(self, pages: Iterable[str]) -> File:
        lines, room = [], self._options._max_bytes
        for url in map(formats.unescape_url, islice(self._urls_in(pages), self._options._max_urls)):
            if (room := room - len(url) - 1) < 0:
                break
            lines.append(f"{url}\n")
        if len(lines) < self.count:
            log.warning(
                "Sitemap: sitemap.txt is full at %d of %d URLs, and that format has no index. "
                "The XML files hold them all.",
                *(len(lines), self.count),
            )
        return compress("".join(lines))
