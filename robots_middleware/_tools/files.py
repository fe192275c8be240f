"""A robots.txt on its own, from a file or from a live site."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from .._plumbing.fetch import Fetched, Limit, fetch
from .._plumbing.urls import normal_target, target_of
from .._site.matcher import Matcher
from ..robots_txt._document import RobotsTxt, named
from ..robots_txt._lines import MAX_FILE_BYTES, SITEMAP
from .crawling.client import ACCEPT, Answer, GetEach, follow, is_redirect, over_the_network
from .crawling.markup import Markup, bytes_wanted
from .crawling.sitemap_files import is_on, read_all
from .explanation import Explanation, explain_rules

MAX_REDIRECTS = 5
TIMEOUT = 10


class NoFile(NamedTuple):
    """Why a site's robots.txt could not be had, and what crawlers make of that."""

    cause: str
    allows: bool

    def __str__(self) -> str:
        return f"robots.txt {self.cause}, so everything is {'allowed' if self.allows else 'disallowed'}."


class FileTarget:
    def __init__(self, document: RobotsTxt, origin: str | None = None, problem: NoFile | None = None) -> None:
        self.document, self.origin, self.problem = document, origin, problem
        # The prefix that a running site's app is served under.
        self.mount = ""
        self.matcher = Matcher(document._sections)

    @contextmanager
    def started(self) -> Iterator[None]:
        yield

    @property
    def sitemap_urls(self) -> list[str]:
        return list(dict.fromkeys(line.value for line in self.document._lines if line.kind == SITEMAP and line.value))

    def listed_urls(self) -> list[str] | None:
        """Those of a running site. None for a file, or a site that names no sitemap of its own."""
        if self.origin is None:
            return None
        files, urls = read_all(over_the_network(self.origin), self.sitemap_urls, self.origin), None
        for file in files:
            if file.problem:
                raise OSError(f"{file.url}: {file.problem}")
            urls = urls or []
            urls += [] if file.is_index else [entry.url for entry in file.entries]
        return urls

    def with_live_tags(self, explanations: list[Explanation]) -> list[Explanation]:
        """Explanations of one URL, with the tags that the running site sends for it."""
        url = explanations[0].url
        if self.origin is None or not (url.startswith("/") or is_on(url, self.origin)):
            return explanations
        url = self.origin + normal_target(url)
        try:
            response = get(url, bytes_wanted)
        except OSError as error:
            return [each._replace(answer=f"none ({error})") for each in explanations]
        markup = Markup(url, response)
        sent = {"the X-Robots-Tag header": markup.header_tags, "a meta tag": markup.meta_tags}
        location = response.headers.get("Location", "") if 300 <= response.status < 400 else ""
        unread = f" (not all of it was read, since {markup.unread})" if markup.unread else ""
        facts: dict[str, Any] = {
            "answer": f"{response.status}" + (f", to {location:.200}" if location else "") + unread,
            "tags": tuple(dict.fromkeys(map(str, markup.tags))),
            "tag_sources": tuple((source, ", ".join(map(str, tags))) for source, tags in sent.items() if tags),
        }
        return [each._replace(**facts) for each in explanations]

    def explain(self, url: str, agent: str) -> Explanation:
        explanation = explain_rules(self.matcher, url, normal_target(url), agent)
        if self.problem is None:
            return explanation
        allowed = self.problem.allows or target_of(url) == "/robots.txt"
        return explanation._replace(allowed=allowed, rule=str(self.problem))


def get(url: str, limit: Limit) -> Fetched:
    return fetch(url, limit=limit, timeout=TIMEOUT, headers={"Accept": ACCEPT})


def from_site(origin: str, get_each: GetEach | None = None, mount: str = "") -> FileTarget:
    """Statuses and redirects mean what RFC 9309 says they do, and 429 what Google says.

    `get_each` reaches an app in this process, which cannot follow a redirect to another origin.
    """
    source = f"{origin}{mount}/robots.txt"

    def answer_to(url: str) -> Answer:
        return next(iter(get_each([url], MAX_FILE_BYTES + 1))) if get_each else get(url, MAX_FILE_BYTES + 1)

    def without_file(cause: str, *, allows: bool) -> FileTarget:
        return FileTarget(named(b"", source), origin, NoFile(cause, allows))

    try:
        last, response = follow(answer_to, source, MAX_REDIRECTS, lambda url: not get_each or is_on(url, origin))
    except OSError as error:
        return without_file(f"cannot be fetched ({error})", allows=False)
    if not isinstance(response, Fetched):
        return without_file(f"fails ({response!r:.200})", allows=False)
    if 200 <= response.status < 300:
        return FileTarget(named(response.body, source), origin)
    if response.status == 429:
        return without_file("answers 429, which Google treats as a server error", allows=False)
    if is_redirect(response):
        if get_each and not is_on(last, origin):
            return without_file(f"redirects to {last:.200}, which was not read", allows=True)
        return without_file(f"redirects more than {MAX_REDIRECTS} times", allows=True)
    return without_file(f"answers {response.status}", allows=response.status < 500)
