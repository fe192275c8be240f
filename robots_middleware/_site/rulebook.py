"""The robots.txt that a site serves, ready to be asked about any client and any path."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from .._base.errors import PolicyError, log
from .._base.http import Request, digest
from .._base.reloading import Reloading
from .._base.urls import host_of, routed, split_url, target_of
from ..bots import _long_tail
from ..bots._catalogue import catalogue
from ..bots._options import Enforce
from ..robots_txt._compose import Part, check_parts, compose
from ..robots_txt._lines import SITEMAP, read_lines
from ..robots_txt._sections import Rule, Section, Sections
from .reading import Reading, Why, read_as


class Verdict(NamedTuple):
    reading: Reading
    rule: Rule | None
    # The client is one that we hold to the file, and on no reading of it is the path allowed.
    breach: bool

    @property
    def allowed(self) -> bool:
        return self.rule is None or self.rule.allow


class Rules:
    """Answers for one set of sections."""

    def __init__(self, sections: Sections, *, long_tail: bool) -> None:
        self.sections = sections
        self.reading: Callable[[str], Reading] = lru_cache(maxsize=1024)(
            lambda user_agent: read_as(user_agent, sections, long_tail)
        )

    def judge(self, reading: Reading, target: str) -> Verdict:
        rule = reading.section.winner(target)
        disallowed = reading.binding and rule is not None and not rule.allow
        breach = disallowed and not any(section.allows(target) for section in reading.doubts)
        return Verdict(reading, rule, breach)

    def delay(self, reading: Reading) -> float | None:
        if not reading.binding or (reading.bot and reading.bot.purpose == "search" and reading.why != Why.NAMED):
            return None
        return reading.delay

    def search_sections(self) -> Iterator[Section]:
        """The section of `*`, and those of the search engines that the file names."""
        yield self.sections.everyone
        for name, entry in catalogue().items():
            if entry.bot.purpose == "search" and name in self.sections.by_token:
                yield self.sections.by_token[name]


class Rulebook(Rules):
    def __init__(self, parts: tuple[Part, ...], *, indexable: bool, enforce: Enforce | None) -> None:
        self.parts = parts
        self.text = compose(parts, sitemaps=indexable)
        self.version = digest(self.text.encode())
        lines = read_lines(self.text.encode())
        self.sitemap_urls = {line.value for line in lines if line.kind == SITEMAP}
        sections = Sections(lines, routed=True)
        self._licences = [line.value for line in lines if line.key.lower() == "license"]
        delays = sections.by_token.delays
        long_tail = enforce is not None and (sections.everyone.restricts or (enforce._throttle and bool(delays)))
        if long_tail:
            _long_tail.load()
        super().__init__(sections, long_tail=long_tail)

    def is_licence(self, request: Request, origin: str | None) -> bool:
        """Whether a License line names this file. A bot must be able to read the terms that shut it out."""
        for url in self._licences:
            own_hosts = (host_of(origin or ""), host_of(request.origin() or ""))
            on_this_site = not (parts := split_url(url)) or host_of(parts[0]) in own_hosts
            if on_this_site and routed(target_of(url)).partition("?")[0] == request.path:
                return True
        return False


class RuleSource:
    """Fixed rules, or a callable and the last good rules that it gave."""

    def __init__(self, rules: Any, ttl: float, *, indexable: bool, enforce: Enforce | None) -> None:
        self._indexable, self._enforce = indexable, enforce
        self.callable = rules if callable(rules) else None
        if isinstance(rules, list | tuple) and any(map(callable, rules)):
            raise PolicyError("rules: a callable must stand alone; have it return the fixed groups too")
        self.fixed = None if self.callable else self.compile(check_parts(rules))
        self.reloading = Reloading[Rulebook]("the robots.txt rules", ttl)
        self.extended = lru_cache(maxsize=256)(self._extend)

    def compile(self, parts: tuple[Part, ...]) -> Rulebook:
        return Rulebook(parts, indexable=self._indexable, enforce=self._enforce)

    def _extend(self, rulebook: Rulebook, more: tuple[Part, ...]) -> Rulebook:
        try:
            return self.compile(rulebook.parts + more) if more else rulebook
        except PolicyError as error:
            log.error("The edited rules are left out: %s", error)
            return rulebook
