"""A robots.txt on its own, from a file or from a live site."""

from collections.abc import Callable, Iterator
from urllib.parse import urljoin

from .._base.fetch import Fetched, fetch
from .._base.urls import normalize, target_of
from .._site.rulebook import Rules
from ..robots_txt._document import RobotsTxt, named
from ..robots_txt._lines import MAX_FILE_BYTES, SITEMAP
from ._explanation import Explanation, explain_rules
from ._findings import MOST_OF_A_KIND, Finding
from ._meaning import check_meaning
from ._pages import TIMEOUT, check_pages, is_on, listed_urls
from ._syntax import check_syntax

MAX_REDIRECTS = 5


class FileTarget:
    """`problem` says why a site's file could not be had; the document then stands for what that means."""

    def __init__(self, document: RobotsTxt, origin: str | None = None, problem: Finding | None = None) -> None:
        self.origin = origin
        self.problem = problem
        self._document = document
        self._rules = Rules(document._sections, long_tail=False)

    def explain(self, url: str, agent: str) -> Explanation:
        explanation = explain_rules(self._rules, url, normalize(target_of(url)), agent)
        if self.problem is None:
            return explanation
        allowed = self.problem.id == "file-missing" or target_of(url) == "/robots.txt"
        return explanation._replace(allowed=allowed, rule=self.problem.message)

    def check(self, fetch_limit: int, note: Callable[[str], None]) -> Iterator[Finding]:
        if self.problem:
            yield self.problem
        yield from check_syntax(self._document)
        yield from check_meaning(self._rules, self._document._source)
        if fetch_limit and self.origin:
            sitemaps = [line.value for line in self._document._lines if line.kind == SITEMAP]
            for url in [url for url in sitemaps if not is_on(url, self.origin)][:MOST_OF_A_KIND]:
                note(f"Not read, because it is on another origin: {url:.200}. For a local app, give module:attribute.")
            problems: list[Finding] = []
            urls = listed_urls(_get, sitemaps or [f"{self.origin}/sitemap.xml"], self.origin, problems)
            yield from check_pages(_get, urls, fetch_limit, note)
            yield from problems


def _get(url: str, limit: int) -> Fetched:
    return fetch(url, limit=limit, timeout=TIMEOUT)


def from_site(origin: str) -> FileTarget:
    """Statuses and redirects mean what RFC 9309 says they do."""
    url = source = f"{origin}/robots.txt"

    def without_file(kind: str, cause: str) -> FileTarget:
        meaning = "everything is allowed" if kind == "file-missing" else "everything is disallowed"
        problem = Finding(kind, source, f"robots.txt {cause}, so {meaning}.")
        return FileTarget(named(b"", source), origin, problem)

    for _ in range(MAX_REDIRECTS + 1):
        try:
            response = _get(url, MAX_FILE_BYTES + 1)
        except OSError as error:
            return without_file("file-unreachable", f"cannot be fetched ({getattr(error, 'reason', error)})")
        if 200 <= response.status < 300:
            return FileTarget(named(response.body, source), origin)
        if not (300 <= response.status < 400 and "Location" in response.headers):
            kind = "file-missing" if response.status < 500 else "file-unreachable"
            return without_file(kind, f"answers {response.status}")
        url = urljoin(url, response.headers["Location"])
    return without_file("file-missing", f"redirects more than {MAX_REDIRECTS} times")
