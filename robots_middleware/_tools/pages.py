"""Lists the pages that a search engine would find by following links from the home page, on any site."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from .._plumbing.urls import routed, target_of
from .audit.meaning import section_of
from .audit.pages import is_canonical
from .crawling.client import GetEach, it_answers
from .crawling.crawl import Crawl, Page
from .crawling.traps import MOST_IN_ALL, Traps
from .files import from_site

# With no sitemap to start from, a long archive is reached only by one "older posts" link after another.
_MOST_HOPS = 1000


class Found(NamedTuple):
    paths: list[str]
    # Sentences on what was left out.
    notes: list[str]
    # Why there may be more pages. None if the crawl reached its end.
    cut_short: str | None


def find_pages(
    origin: str,
    mount: str,
    get_each: GetEach,
    *,
    is_in_process: bool,
    knows_origin: bool,
    limit: int,
    on_progress: Callable[[int, int], object],
) -> Found:
    robots = from_site(origin, get_each, mount) if is_in_process else from_site(origin)
    if robots.problem and not robots.problem.allows:
        return Found([], [], str(robots.problem).removesuffix("."))

    def allows(bot: str, target: str) -> bool:
        return section_of(robots.matcher, bot).allows(routed(target))

    crawl = Crawl(origin, mount, allows, follows_links=True, traps=Traps(_MOST_HOPS, MOST_IN_ALL))
    crawl.run(get_each, limit, on_progress)
    paths, counts, examples = [], Counter[str](), dict[str, str]()
    for page in crawl.pages.values():
        target = page.url.removeprefix(origin)
        if why := _why_left_out(crawl, page, knows_origin):
            counts[why] += 1
            examples.setdefault(why, target)
        elif page.status:
            paths.append(target)
    notes = [f"Left out {count:,} {why}, such as {examples[why]:.200}" for why, count in counts.most_common()]
    if crawl.home_has_only_scripts:
        notes.append("The home page has scripts and no links. Links that scripts make are not followed.")
    return Found(sorted(paths), notes, _why_cut_short(crawl))


def _why_left_out(crawl: Crawl, page: Page, knows_origin: bool) -> str | None:
    if not page.is_allowed:
        return "that robots.txt disallows"
    if crawl.traps.holds(target_of(page.url)):
        return "that seem to go on for ever"
    if page.failure or page.status >= 500:
        return "that failed"
    if not page.status:
        return None if page.is_queued or page.linked_from else "behind nofollow"
    if page.redirect is not None:
        return "that redirect"
    if page.status != 200:
        return f"that answer {page.status}"
    if page.is_noindex or not page.is_html:
        return "that are noindex" if page.is_noindex else "that are not HTML"
    return None if is_canonical(page, knows_origin) else "whose canonical is elsewhere"


def _why_cut_short(crawl: Crawl) -> str | None:
    home = crawl.home.way()[-1]
    if isinstance(home, str):
        return f"the home page redirects to {home:.200}; give that site's URL, or its host with --host"
    if not 200 <= home.status < 300:
        outcome = home.failure or (it_answers(home.status) if home.status else "robots.txt disallows it")
        return f"no link of the home page could be followed: {outcome}"
    if failed := next((page for page in crawl.pages.values() if page.failure or page.status >= 500), None):
        return f"{failed.url:.200} failed ({failed.failure or failed.status}), so its links are unknown"
    return crawl.stopped or (f"it has over {MOST_IN_ALL:,} URLs" if crawl.traps.is_full else None)
