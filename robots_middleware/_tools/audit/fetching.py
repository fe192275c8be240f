"""`check --fetch` and `--crawl`: reads the sitemaps, requests the pages, and says how much that covered."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from ..._plumbing.fetch import Fetched
from ..._plumbing.urls import split_url
from ..crawling.client import GetEach, TooBusy
from ..crawling.crawl import Crawl
from ..crawling.markup import Markup, bytes_wanted, hides_from, is_html
from ..crawling.sitemap_files import SitemapFile, is_on, read_all
from .findings import Finding
from .meaning import MAIN_ENGINES
from .pages import check_pages

NO_SUCH_PAGE = "/robots-middleware-asks-for-no-such-page"


class Fetching(NamedTuple):
    follows_links: bool = False
    # 0 for all.
    limit: int = 500
    on_progress: Callable[[int, int], object] = lambda done, total: None


class Reachable(NamedTuple):
    """A site, as a crawler can reach it."""

    origin: str
    get_each: GetEach
    # Whether the bot of this name may fetch a target.
    allows: Callable[[str, str], bool]
    # The URLs in its Sitemap lines, less that of `built`.
    sitemaps: list[str]
    # The files of a policy's own sitemap, which need not be requested. None if it has none.
    built: Iterable[SitemapFile] | None = None
    mount: str = ""
    is_in_process: bool = False
    knows_origin: bool = True
    is_meant_to_be_hidden: bool = False


def check_by_fetching(site: Reachable, how: Fetching, note: Callable[[str], None]) -> Iterator[Finding]:
    crawl = Crawl(site.origin, site.mount, site.allows, follows_links=how.follows_links)
    for url in site.sitemaps:
        if split_url(url) and not is_on(url, site.origin):
            message = "This sitemap is on another origin, so it was not read. For a local app, give module:attribute."
            yield Finding("fetch-incomplete", url, message)
    problems, is_missing, is_all_read = _read_sitemaps(site, crawl, how.limit)
    crawl.run(site.get_each, how.limit, how.on_progress)

    hidden_from = [bot for bot in MAIN_ENGINES if hides_from(bot, crawl.home_tags)]
    is_hidden = len(hidden_from) == len(MAIN_ENGINES)
    if hidden_from and not site.is_meant_to_be_hidden:
        whom = "" if is_hidden else f" to {hidden_from[0]}"
        yield Finding("site-hidden", crawl.home.url, f"The home page says noindex{whom}.")
    if is_missing and (is_hidden or site.is_in_process):
        note("There is no sitemap.")
    else:
        yield from problems
    knows_all_listed = is_all_read and bool(crawl.listed) and all(is_on(url, site.origin) for url in site.sitemaps)
    yield from check_pages(crawl, knows_all_listed=knows_all_listed, knows_origin=site.knows_origin)
    if how.follows_links and not crawl.is_too_busy:
        yield from _check_missing_page(site)
    if crawl.stopped:
        left = f"At least {crawl.waiting:,} more were not requested"
        message = f"Stopped after {crawl.requested:,} URLs, since {crawl.stopped}. {left}."
        yield Finding("fetch-incomplete", site.origin, message)
    if page := crawl.first_in_trap:
        message = f"Links seem to go on for ever, so some were left, such as {page.url:.200}. Disallow such URLs."
        yield Finding("fetch-incomplete", page.linked_from.url if page.linked_from else site.origin, message)
    if how.follows_links:
        note(_coverage(crawl, is_all_read))


def _check_missing_page(site: Reachable) -> Iterator[Finding]:
    url = site.origin + site.mount + NO_SUCH_PAGE
    (answer,) = site.get_each([url], bytes_wanted) if site.allows("Googlebot", site.mount + NO_SUCH_PAGE) else [None]
    if not (isinstance(answer, Fetched) and answer.status == 200 and is_html(answer.headers)):
        return
    if not hides_from("googlebot", Markup(url, answer).tags):
        yield Finding("soft-404", url, "This URL cannot exist, but it answers 200 with an indexable page.", url=url)


def _read_sitemaps(site: Reachable, crawl: Crawl, limit: int) -> tuple[list[Finding], bool, bool]:
    """Its problems, whether the only one is that a site which names no sitemap has none, and whether all was read."""
    is_guess = not site.sitemaps and site.built is None
    urls = [f"{site.origin}{site.mount}/sitemap.xml"] if is_guess else site.sitemaps
    problems, is_all_read, last = list[Finding](), True, None
    try:
        for files in (site.built or (), read_all(site.get_each, urls, site.origin)):
            for file in files:
                if limit and (crawl.listed > limit or crawl.stop_if_late()):
                    return problems, False, False
                problems += _check_file(file, site.origin)
                if is_guess and file.is_missing and file.url == urls[0]:
                    return problems, True, False
                is_all_read, last = is_all_read and file.problem is None, file
                crawl.add_listed([] if file.is_index else file.entries, file.url)
    except TooBusy as error:
        crawl.stopped, is_all_read = str(error), False
    if last and last.is_index and is_all_read and not (crawl.listed or problems):
        problems.append(Finding("sitemap-empty", last.url, "This index leads to no page's URL.", url=last.url))
    return problems, False, is_all_read


def _check_file(file: SitemapFile, origin: str) -> Iterator[Finding]:
    if file.problem:
        yield Finding("sitemap-failed", file.url, f"It cannot be read: {file.problem}.", url=file.url)
    elif not file.entries:
        yield Finding("sitemap-empty", file.url, "It has no URLs.", url=file.url)
    for flaw in file.flaws if not file.problem else ():
        yield Finding("sitemap-invalid", file.url, flaw, url=file.url)
    if file.without_url:
        element = "sitemap" if file.is_index else "url"
        message = f"{file.without_url:,} of its entries are not a <{element}> with a <loc> inside, and were not read."
        yield Finding("sitemap-dropped", file.url, message, url=file.url)
    if elsewhere := [url for url, _ in file.entries if not is_on(url, origin)]:
        message = f"{len(elsewhere):,} of its URLs are not on {origin}, and were not requested: {elsewhere[0]!r:.200}."
        yield Finding("sitemap-dropped", file.url, message, url=file.url)


def _coverage(crawl: Crawl, is_all_read: bool) -> str:
    pages = crawl.pages.values()
    listed = sum(bool(page.listed_in and (page.status or page.failure)) for page in pages)
    total = f"{'' if is_all_read or not crawl.listed else 'at least '}{crawl.listed:,}"
    text = f"Requested {listed:,} of {total} listed URLs, and {crawl.requested - listed:,} more."
    left = [page for page in pages if page.is_referred_to and not page.is_queued]
    disallowed = sum(not page.is_allowed for page in left)
    nofollow = sum(page.is_allowed and not page.linked_from for page in left)
    return f"{text} Left {disallowed:,} that robots.txt disallows, and {nofollow:,} behind nofollow."
