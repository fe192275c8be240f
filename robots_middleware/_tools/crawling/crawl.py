"""Requests a site's listed pages, follows their links if asked to, and keeps a small record of each URL."""

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ..._plumbing import clock
from ..._plumbing.fetch import Fetched
from ..._plumbing.urls import normalize, routed, split_url
from ...tags._directives import Tags
from .client import Answer, GetEach, TooBusy, is_redirect, politely
from .links import resolve
from .markup import Markup, bytes_wanted, hides_from, is_html
from .sitemap_files import ListedUrl
from .traps import Traps, section_of

# It does not apply where there is no limit on URLs.
TOTAL_SECONDS = 300
MOST_REDIRECTS = 10  # as many as Googlebot follows
_BATCH = 32
_MOST_REMEMBERED_LINKS = 100_000


@dataclass(slots=True, eq=False)
class Page:
    url: str
    is_allowed: bool
    # The sitemap file that lists it.
    listed_in: str | None = None
    # The first other page that links to it, with a link that may be followed.
    linked_from: "Page | None" = None
    # Whether anything leads here: a nofollow link, a redirect, a canonical or an alternate will do.
    is_referred_to: bool = False
    is_queued: bool = False
    # How far it is from the nearest page that is listed or that leads to a listed one.
    hops: int = 0
    # The rest is known once it has been requested. 0 if it has not, or if that failed.
    status: int = 0
    failure: str | None = None
    is_html: bool = False
    is_noindex: bool = False
    has_stray_canonical: bool = False
    # Of its HTML, to tell two URLs that have the same page.
    body_hash: int | None = None
    # Why its HTML was not read to the end.
    unread: str | None = None
    # A URL on another origin is a string.
    redirect: "Page | str | None" = None
    canonicals: "tuple[Page | str, ...]" = ()
    alternates: "tuple[Page, ...]" = ()

    def way(self) -> "list[Page | str]":
        """Itself, and each URL that it redirects to in turn. A loop ends with the first that comes twice."""
        way: list[Page | str] = [self]
        while (
            isinstance(last := way[-1], Page) and last.redirect and last not in way[:-1] and len(way) <= MOST_REDIRECTS
        ):
            way.append(last.redirect)
        return way


class Crawl:
    def __init__(
        self,
        origin: str,
        mount: str,
        allows: Callable[[str, str], bool],
        *,
        follows_links: bool,
        traps: Traps | None = None,
    ) -> None:
        """`allows` takes a bot's name and a target."""
        self.origin, self.follows_links = origin, follows_links
        # By target, so that two spellings of one URL are one page.
        self.pages: dict[str, Page] = {}
        self.listed = self.requested = 0
        # Each hreflang code, with the first page that has it.
        self.languages: dict[str, str] = {}
        # The first URL that was left because it seemed to be one of endless many.
        self.first_in_trap: Page | None = None
        self.home_tags: Tags = ()
        self.home_has_only_scripts = self.is_too_busy = False
        # Each image for link previews that robots.txt closes to those bots, with the first page that names it.
        self.closed_previews: dict[str, Page] = {}
        # Why it ended early, if it did.
        self.stopped: str | None = None
        self._allows, self.traps = allows, traps or Traps()
        self._deadline = clock.monotonic() + TOTAL_SECONDS
        self._queue: deque[Page] = deque()
        self._by_link: dict[str, Page | str] = {}
        home = self._at(f"{origin}{mount}/")
        assert isinstance(home, Page)
        self.home = home
        self._enqueue(home, 0)

    @property
    def waiting(self) -> int:
        return len(self._queue)

    def _at(self, url: str) -> Page | str:
        parts = (self.origin, url[len(self.origin) :]) if url.startswith(f"{self.origin}/") else split_url(url)
        # Cloudflare writes such links into pages, and answers them itself.
        if parts is None or parts[0] != self.origin or parts[1].startswith("/cdn-cgi/"):
            return url
        target = parts[1].partition("#")[0]
        target = target if target.startswith("/") else f"/{target}"
        if (key := routed(target)) not in self.pages:
            target = normalize(target)
            self.pages[key] = Page(self.origin + target, self._allows("Googlebot", target))
        return self.pages[key]

    def _linked(self, base: str, href: str) -> Page | str:
        # Most links are the same on every page, and resolving one is slow.
        if (page := self._by_link.get(href)) is None or not base.startswith(self.origin + "/"):
            page = self._at(resolve(base, href))
            is_from_root = href.startswith(("/", "http://", "https://")) and base.startswith(self.origin + "/")
            if is_from_root and len(self._by_link) < _MOST_REMEMBERED_LINKS:
                self._by_link[href] = page
        return page

    def add_listed(self, entries: Iterable[ListedUrl], sitemap: str) -> None:
        for url, alternates in entries:
            if isinstance(page := self._at(url), Page):
                self.listed += page.listed_in is None
                page.listed_in = page.listed_in or sitemap
                self._enqueue(page, 0)
                self._add_alternates(page, url, alternates)

    def _add_alternates(self, page: Page, base: str, alternates: list[tuple[str, str]]) -> None:
        for code, href in alternates:
            if len(self.languages) < 1000:
                self.languages.setdefault(code, page.url)
            if isinstance(other := self._linked(base, href), Page) and other not in page.alternates:
                page.alternates += (other,)

    def is_in_query_trap(self, page: Page) -> bool:
        path, _, query = page.url[len(self.origin) :].partition("?")
        return bool(query) and section_of(path) in self.traps.by_query

    def _enqueue(self, page: Page, hops: int, *, next_: bool = False) -> None:
        # Without following links, an owner may check the listed pages of a site that is closed to crawlers.
        if page.is_queued or not (page.is_allowed or (page.listed_in and not self.follows_links)):
            return
        if hops and not self.traps.admit(page.url[len(self.origin) :], hops):
            self.first_in_trap = self.first_in_trap or (None if self.is_in_query_trap(page) else page)
            return
        page.is_queued, page.hops = True, hops
        (self._queue.appendleft if next_ else self._queue.append)(page)

    def stop_if_late(self) -> bool:
        if clock.monotonic() > self._deadline:
            self.stopped = f"{TOTAL_SECONDS} s have passed (--limit 0 allows more)"
        return bool(self.stopped)

    def run(self, get_each: GetEach, limit: int, on_progress: Callable[[int, int], object]) -> None:
        """`limit` is 0 for none. The home page and its redirects do not count, unless they are listed."""
        extra = 0
        while self._queue and not self.stopped:
            is_extra = self._queue[0] in self.home.way() and not self._queue[0].listed_in
            room = 1 if is_extra else limit + extra - self.requested if limit else _BATCH
            if room <= 0:
                self.stopped = f"the limit is {limit:,} (--limit 0 lifts it)"
                return
            extra += is_extra
            batch = [self._queue.popleft() for _ in range(min(room, _BATCH, len(self._queue)))]
            try:
                for answer in politely(get_each, [page.url for page in batch], bytes_wanted):
                    self._read(batch.pop(0), answer)
                    self.requested += 1
                    on_progress(self.requested, self.requested + len(batch) + self.waiting)
                    if limit and (batch or self._queue) and self.stop_if_late():
                        break
            except TooBusy as error:
                self.stopped, self.is_too_busy = str(error), True
            self._queue += batch

    def _read(self, page: Page, answer: Answer) -> None:
        if not isinstance(answer, Fetched):
            page.failure = f"{answer!r:.200}"
            return
        page.status = answer.status
        if is_redirect(answer):
            # Header values arrive as Latin-1.
            location = answer.headers["Location"].encode("latin-1", "replace").decode("utf-8", "surrogateescape")
            self._redirect(page, self._linked(page.url, location))
        elif 200 <= answer.status < 300:
            self._read_content(page, answer)

    def _redirect(self, page: Page, to: Page | str) -> None:
        page.redirect = to
        if isinstance(to, Page):
            to.is_referred_to |= page.is_referred_to or page is self.home
            self._enqueue(to, page.hops + 1, next_=True)

    def _read_content(self, page: Page, response: Fetched) -> None:
        markup = Markup(page.url, response)
        if markup.refresh and (to := self._linked(markup.base, markup.refresh)) is not page:
            self._redirect(page, to)
            return
        page.is_html, page.is_noindex = is_html(response.headers), hides_from("googlebot", markup.tags)
        page.body_hash = hash(response.body) if page.is_html and response.body else None
        page.unread, page.has_stray_canonical = markup.unread, markup.has_stray_canonical and not markup.canonicals
        for url in (resolve(markup.base, href) for href in markup.preview_images):
            if url.startswith(f"{self.origin}/") and not self._allows("Twitterbot", url[len(self.origin) :]):
                self.closed_previews.setdefault(url, page)
        page.canonicals = tuple(dict.fromkeys(self._linked(markup.base, href) for href in markup.canonicals))
        self._add_alternates(page, markup.base, markup.alternates)
        links = [(self._linked(markup.base, href), follow) for href, follow in markup.links if self.follows_links]
        if page is self.home.way()[-1]:
            self.home_tags = markup.tags
            has_links = any(isinstance(other, Page) and other is not page for other, _ in links)
            self.home_has_only_scripts = self.follows_links and markup.has_scripts and not has_links
        if any(tag.name == "nofollow" and tag.agent in ("", "googlebot") for tag in markup.tags):
            links = [(other, False) for other, _ in links]
        links += [(self._linked(markup.base, href), True) for _, href in markup.alternates]
        links += [(other, True) for other in page.canonicals if self.follows_links]
        hops, found = 1 if page.listed_in else page.hops + 1, []
        for other, follow in links:
            if isinstance(other, Page) and other is not page:
                if not other.is_referred_to:
                    other.is_referred_to = True
                    hops = 1 if other.listed_in else hops
                if follow and other.linked_from is None:
                    other.linked_from = page
                    found.append(other)
        for other in (*found, *page.alternates):
            self._enqueue(other, hops)
