"""What is wrong with the pages that a crawl has seen."""

import json
import re
from collections.abc import Iterator

from ..._plumbing.urls import routed, target_of
from ..crawling.client import it_answers
from ..crawling.crawl import Crawl, Page
from .findings import Finding
from .sitemap_entries import hreflang_problem

# The page is there, but is not for a crawler.
_GUARDED = (401, 402, 403, 405, 407, 451)
_FOR_ACCOUNTS = re.compile(r"(?i)/(?:(?:log|sign)[-_]?(?:in|on|up)|register|password[-_/]reset|forgot[-_]password)/?$")


def check_pages(crawl: Crawl, *, knows_all_listed: bool, knows_origin: bool = True) -> Iterator[Finding]:
    """Without `knows_origin`, the crawl's origin is made up, so only a canonical's path can be judged."""
    home = crawl.home.way()[-1]
    began = isinstance(home, Page) and 200 <= home.status < 300
    if crawl.follows_links and not began:
        yield _about_home(crawl.home, home)
    elif isinstance(home, Page) and not home.listed_in and (home.failure or home.status >= 500):
        yield _finding("fetch-incomplete", home, f"The home page's tags were not checked, since {_outcome(home)}.")
    unread = [page for page in crawl.pages.values() if page.unread]
    for page in unread:
        yield _finding("fetch-incomplete", page, f"Its tags and links were not all read, since {page.unread}.")
    yield from _check_links_in_general(crawl)
    left_some = crawl.stopped or crawl.first_in_trap or crawl.traps.by_query or crawl.home_has_only_scripts or unread
    is_whole = crawl.follows_links and began and not left_some
    # A link to a redirect is a link to where that leads.
    referred = {
        step for page in crawl.pages.values() if page.redirect and page.is_referred_to for step in page.way()
    } | set(crawl.home.way())
    linked = {step: page for page in crawl.pages.values() if page.linked_from for step in page.way()[-1:]}
    by_body: dict[int, Page] = {}
    for page in crawl.pages.values():
        is_own_canonical = is_canonical(page, knows_origin)
        is_indexable = page.status == 200 and not (page.is_noindex or page.redirect) and is_own_canonical
        if page.listed_in:
            yield from _check_listed(page, is_own_canonical)
            may_repeat = crawl.follows_links and is_indexable and not page.canonicals
            if may_repeat and page.body_hash and (twin := by_body.setdefault(page.body_hash, page)) is not page:
                yield _finding("url-duplicate", page, f"It is the same page as {twin.url}, and both are listed.")
            if is_whole and 200 <= page.status < 300 and not page.is_referred_to and page not in referred:
                yield _finding("url-orphan", page, f"{page.listed_in} lists it, but no page links to it.")
        elif crawl.follows_links and is_indexable and page.is_html and page in linked:
            if _FOR_ACCOUNTS.search(page.url.partition("?")[0]):
                yield _finding("login-indexable", page, f"{_how_found(linked[page])}, and search engines may list it.")
            elif knows_all_listed and not crawl.is_in_query_trap(page):
                yield _finding("url-unlisted", page, f"{_how_found(linked[page])}, but it is not in the sitemap.")
        if page.has_stray_canonical and not page.is_noindex:
            yield _finding("canonical-ignored", page, "Its canonical is in the body, where search engines ignore it.")
        if page in linked and _is_dead(page):
            through = "" if linked[page] is page else f" through {linked[page].url}"
            yield _finding("link-broken", page, f"{_how_found(linked[page])}{through}, but {_outcome(page)}.")
        if page.redirect and (page.listed_in or page.linked_from or page is crawl.home):
            yield from _check_redirects(page)
        if is_indexable:
            yield from _check_alternates(page)
    for code, url in crawl.languages.items():
        if problem := hreflang_problem(code):
            yield Finding("hreflang-unsupported", url, f"Google ignores its hreflang {code!r:.40}: {problem}.", url=url)


def _check_links_in_general(crawl: Crawl) -> Iterator[Finding]:
    if crawl.home_has_only_scripts:
        yield _finding("links-unseen", crawl.home, "It has scripts and no links, so orphans could not be judged.")
    traps = crawl.traps.by_query
    calls = [f"with_query({json.dumps(section)}{', more_than=1' * several})" for section, several in traps.items()]
    line = "".join(calls) if len(calls) == 1 else f"[{', '.join('*' + call for call in calls)}]"
    for section in traps:
        message = f"Links here multiply by their query, so not all were followed. Give the policy costly={line}"
        yield Finding("crawl-trap", crawl.origin + section, message, url=crawl.origin + section)
    for url, page in crawl.closed_previews.items():
        yield _finding("preview-blocked", page, f"robots.txt keeps link previews from its image, {url:.200}.")


def _finding(kind: str, page: Page, message: str) -> Finding:
    return Finding(kind, page.url, message, url=page.url)


def _url(step: Page | str) -> str:
    return step.url if isinstance(step, Page) else f"{step:.200}"


def _how_found(page: Page) -> str:
    if page.linked_from:
        return f"{page.linked_from.url} links to it"
    return f"{page.listed_in} lists it" if page.listed_in else "It is the home page"


def _is_dead(page: Page) -> bool:
    return bool(page.failure) or (page.status >= 400 and page.status not in _GUARDED)


def _outcome(page: Page) -> str:
    return f"the request failed: {page.failure}" if page.failure else it_answers(page.status)


def is_canonical(page: Page, knows_origin: bool) -> bool:
    return all(
        named is page or (not knows_origin and routed(target_of(_url(named))) == routed(target_of(page.url)))
        for named in page.canonicals
    )


def _about_home(start: Page, end: Page | str) -> Finding:
    if isinstance(end, Page) and _is_dead(end) and not end.listed_in:
        return _finding("url-error", end, f"The crawl starts at this home page, but {_outcome(end)}.")
    if isinstance(end, str):
        why = f"it redirects to another origin, {end:.200}"
    else:
        why = _outcome(end) if end.is_queued else "robots.txt disallows it"
    return Finding("fetch-incomplete", start.url, f"No link of the home page could be followed: {why}.")


def _check_listed(page: Page, is_own_canonical: bool) -> Iterator[Finding]:
    listed = f"{page.listed_in} lists it"
    if not page.is_allowed:
        yield _finding("url-disallowed", page, f"{listed}, but robots.txt keeps Googlebot from it.")
    end = page.way()[-1]
    if isinstance(end, Page) and end is not page and (end.failure or end.status >= 400):
        yield _finding("url-error", page, f"{listed}, but it redirects to {end.url}, and {_outcome(end)}.")
    elif isinstance(end, Page) and end is not page and end.is_noindex:
        yield _finding("url-noindex", page, f"{listed}, but it redirects to {end.url}, which says noindex.")
    elif page.redirect is not None:
        yield _finding("url-redirects", page, f"{listed}, but it redirects to {_url(page.redirect)}.")
    elif page.failure or page.status not in (0, 200):
        yield _finding("url-error", page, f"{listed}, but {_outcome(page)}.")
    elif page.is_noindex:
        yield _finding("url-noindex", page, f"{listed}, but it says noindex.")
    elif not is_own_canonical:
        named = " and ".join(_url(url) or "no valid URL" for url in page.canonicals[:3])
        what = "it has canonicals that conflict:" if page.canonicals[1:] else "its canonical is"
        yield _finding("url-canonical", page, f"{listed}, but {what} {named}.")


def _check_redirects(page: Page) -> Iterator[Finding]:
    way = page.way()
    is_loop = way[-1] in way[:-1]
    if is_loop or len(way) > 2:
        steps = " -> ".join([*map(_url, way[1:6]), *["..."] * (len(way) > 6)])
        what = "redirects in a loop" if is_loop else f"redirects {len(way) - 1} times"
        yield _finding("redirect-chain", page, f"{_how_found(page)}, and it {what}: {steps}.")


def _check_alternates(page: Page) -> Iterator[Finding]:
    for other in page.alternates:
        # A dead one that a page names, or that is listed, has been reported as that.
        if _is_dead(other) and not (other.linked_from or other.listed_in):
            yield _finding("link-broken", other, f"It is an alternate of {page.url}, but {_outcome(other)}.")
        elif other is not page and 200 <= other.status < 400 and page not in other.alternates:
            why = "redirects" if other.redirect else "does not name it back"
            yield _finding("hreflang-no-return", page, f"Its alternate {other.url} {why}.")
