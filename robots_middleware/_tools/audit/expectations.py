"""`check --expect`: whether a site, as it is really served, is hidden from search or open to it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..._plumbing.fetch import Fetched
from ..._plumbing.urls import target_of
from ..crawling.client import Answer, follow, is_redirect, it_answers
from ..crawling.crawl import MOST_REDIRECTS
from ..crawling.links import may_act, resolve
from ..crawling.markup import Markup, bytes_wanted, hides_from
from ..crawling.sitemap_files import is_on
from .fetching import NO_SUCH_PAGE, Reachable
from .findings import Finding
from .meaning import MAIN_ENGINES

MOST_URLS = 2000
_LOGIN = re.compile(r"(?i)(?:^|[^a-z])(?:log[-_]?[io]n|sign[-_]?in|sso|oauth2?|authorize)(?:[^a-z]|$)")


class _Outcome(NamedTuple):
    url: str
    # None if there is no answer to read. `why` then says what happened.
    markup: Markup | None = None
    status: int = 0
    why: str = ""
    is_guarded: bool = False

    @property
    def hidden_from(self) -> list[str]:
        return [bot for bot in MAIN_ENGINES if self.markup and hides_from(bot, self.markup.tags)]

    @property
    def is_hidden(self) -> bool:
        return self.is_guarded or len(self.hidden_from) == len(MAIN_ENGINES)


def _follow(site: Reachable, start: str, refreshes: int = 3) -> _Outcome:
    def is_login(location: str) -> bool:
        # The site's own name says nothing: it may be login.example.com.
        before, after = (_LOGIN.search(url.removeprefix(site.origin).partition("?")[0]) for url in (start, location))
        return bool(after and not before)

    def get(location: str) -> Answer:
        return next(iter(site.get_each([location], bytes_wanted)))

    url, answer = follow(
        get, start, MOST_REDIRECTS, lambda location: is_on(location, site.origin) and not is_login(location)
    )
    if not isinstance(answer, Fetched):
        return _Outcome(url, why=f"the request failed: {answer!r:.200}")
    if is_redirect(answer):
        is_noindex = hides_from("", answer.headers.getlist("X-Robots-Tag"))
        return _Outcome(url, why=f"it redirects to {url:.200}", is_guarded=is_login(url) or is_noindex)
    markup = Markup(url, answer)
    if (
        refreshes
        and markup.refresh
        and (onward := resolve(markup.base, markup.refresh)) != url
        and is_on(onward, site.origin)
    ):
        return _follow(site, onward, refreshes - 1)
    # A firewall that answers 403 to this tool may well let a search engine in. A password is asked of everyone.
    return _Outcome(url, markup, answer.status, it_answers(answer.status), answer.status == 401)


def _home_of(site: Reachable) -> str:
    return f"{site.origin}{site.mount}/"


def is_hidden(site: Reachable) -> bool:
    return _follow(site, _home_of(site)).is_hidden


def expect_hidden(site: Reachable) -> Iterator[Finding]:
    """It pays robots.txt no heed, since a disallowed URL can still be listed."""
    outcomes = {_home_of(site): (home := _follow(site, _home_of(site)))}
    urls = [site.origin + site.mount + NO_SUCH_PAGE]
    if markup := home.markup:
        hrefs = markup.linked_and_loaded()
        urls += [
            url for href in hrefs if is_on(url := resolve(markup.base, href), site.origin) and "/cdn-cgi/" not in url
        ]
    urls = [url for url in dict.fromkeys(urls) if url not in outcomes]
    if left := [url for url in urls if may_act(target_of(url).partition("?")[0]) and "." not in url.rpartition("/")[2]]:
        message = "It was not requested, since a GET of it might change something."
        yield from (Finding("fetch-incomplete", url, message, url=url) for url in left)
        urls = [url for url in urls if url not in left]
    outcomes |= {url: _follow(site, url) for url in urls[:MOST_URLS]}
    for url, outcome in outcomes.items():
        if not outcome.is_hidden:
            how = f"{outcome.why} without noindex" if outcome.markup else outcome.why
            doubt = " That refusal may be for this tool alone, so it proves nothing." * (outcome.status == 403)
            yield Finding("site-exposed", url, f"It should be hidden, but {how}.{doubt}", url=url)
    if urls[MOST_URLS:]:
        yield Finding(
            "site-exposed", site.origin, f"Only {MOST_URLS} of the home page's {len(urls):,} URLs were tried."
        )


def expect_indexable(site: Reachable) -> Iterator[Finding]:
    start = _home_of(site)
    home, whys = _follow(site, start), []
    targets = [target_of(url) for url in (start, home.url) if is_on(url, site.origin)]
    if closed := [bot for bot in MAIN_ENGINES if not all(site.allows(bot, target) for target in targets)]:
        whys.append(f"robots.txt disallows it for {' and '.join(closed)}")
    if home.hidden_from:
        whys.append(f"it says noindex to {' and '.join(home.hidden_from)}")
    if whys := whys + [home.why] * (home.status != 200):
        yield Finding("home-not-indexable", start, f"It should be indexable, but {', and '.join(whys)}.", url=start)
