"""A robots.txt, ready to be asked about any client and any path. The middleware and every tool ask this."""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import NamedTuple

from .._plumbing.request import Request
from .._plumbing.responses import digest
from .._plumbing.urls import host_of, routed, split_url, target_of
from ..bots import _long_tail
from ..bots._catalogue import catalogue
from ..robots_txt._compose import Part, compose
from ..robots_txt._lines import SITEMAP, read_lines
from ..robots_txt._sections import Rule, Section, Sections
from .reading import Reading, Why, read_as


class Verdict(NamedTuple):
    reading: Reading
    rule: Rule | None
    # True if enforcement applies to this client and every group that it might obey disallows the path.
    breach: bool

    @property
    def allowed(self) -> bool:
        return self.rule is None or self.rule.allow

    @property
    def statement(self) -> str | None:
        return self.rule.line.statement() if self.rule else None


def judge(reading: Reading, target: str, method: str = "GET") -> Verdict:
    rule = reading.section.winner(target)
    disallowed = rule is not None and not rule.allow and is_held(reading, method)
    return Verdict(reading, rule, disallowed and not any(section.allows(target) for section in reading.doubts))


def is_held(reading: Reading, method: str) -> bool:
    """Whether we hold the client to its group. Crawlers only read, so under `*` any other method is no crawl."""
    return reading.binding and (reading.why != Why.STAR or method in ("GET", "HEAD"))


def delay_for(reading: Reading) -> float | None:
    """The Crawl-delay that throttling enforces. A search engine is slowed only by a group that names it."""
    is_search = reading.bot and reading.bot.purpose == "search"
    return None if is_search and reading.why != Why.NAMED else reading.delay


class Rulebook:
    def __init__(self, sections: Sections, *, long_tail: bool = False) -> None:
        """With `long_tail`, crawlers that the catalogue does not know are recognised too."""
        self.sections = sections
        if long_tail:
            _long_tail.load()
        self.reading: Callable[[str], Reading] = lru_cache(maxsize=1024)(
            partial(read_as, sections=sections, long_tail=long_tail)
        )

    def search_sections(self) -> Iterator[Section]:
        """The section of `*`, and those of the search engines that the file names."""
        yield self.sections.everyone
        for name, entry in catalogue().items():
            if entry.bot.purpose == "search" and name in self.sections.by_token:
                yield self.sections.by_token[name]


class ServedRulebook(Rulebook):
    """The rulebook of a policy. Its parts are rendered into one text, and that very text is parsed."""

    def __init__(
        self, parts: tuple[Part, ...], *, indexable: bool, refuses: bool, throttles: bool, host: str = ""
    ) -> None:
        self.parts = parts
        # The host whose edited text is among the parts. Empty if the rules are the same for all.
        self.host = host
        # By host: the edited parts that were last added to these, and the result.
        self.edited: dict[str, tuple[tuple[Part, ...], ServedRulebook]] = {}
        self.text = compose(parts, sitemaps=indexable)
        self.version = digest(self.text.encode())
        lines = read_lines(self.text.encode())
        self.sitemap_urls = {line.value for line in lines if line.kind == SITEMAP}
        self.licence_urls = [line.value for line in lines if line.key.lower() == "license"]
        sections = Sections(lines, routed=True)
        star_matters = (refuses and sections.everyone.restricts) or (throttles and bool(sections.by_token.delays))
        super().__init__(sections, long_tail=star_matters)

    def is_licence(self, request: Request, origin: str | None) -> bool:
        """Whether a License line names this file. A bot must be able to read the terms that shut it out."""
        for url in self.licence_urls:
            own_hosts = (host_of(origin or ""), host_of(request.origin() or ""))
            on_this_site = not (parts := split_url(url)) or host_of(parts[0]) in own_hosts
            if on_this_site and routed(target_of(url)).partition("?")[0] == request.path:
                return True
        return False
