"""The robots.txt that a site serves, ready to be asked about any client and any path."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from .._base.errors import PolicyError, log
from .._base.http import digest
from .._base.reloading import Reloading
from ..bots import _long_tail
from ..bots._catalogue import catalogue
from ..bots._options import Enforce
from ..bots._reading import Reading, Why, read_as
from ..robots_txt._compose import Part, check_parts, compose
from ..robots_txt._lines import SITEMAP, read_lines
from ..robots_txt._sections import Rule, Section, Sections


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
            lambda user_agent: read_as(user_agent, sections.names, sections.written, long_tail)
        )

    def judge(self, reading: Reading, target: str) -> Verdict:
        rule = self.sections[reading.group].winner(target)
        disallowed = reading.binding and rule is not None and not rule.allow
        breach = disallowed and not any(self.sections[name].allows(target) for name in reading.doubts)
        return Verdict(reading, rule, breach)

    def delay(self, reading: Reading) -> float | None:
        if not reading.binding or (reading.bot and reading.bot.purpose == "search" and reading.why != Why.NAMED):
            return None
        return self.sections.delays.get(reading.group)

    def search_sections(self) -> Iterator[Section]:
        """The section of `*`, and those of the search engines that the file names."""
        yield self.sections["*"]
        for name, entry in catalogue().items():
            if entry.bot.purpose == "search" and name in self.sections.names:
                yield self.sections[name]


class Rulebook(Rules):
    def __init__(self, parts: tuple[Part, ...], *, indexable: bool, enforce: Enforce | None) -> None:
        self.parts = parts
        self.text = compose(parts, sitemaps=indexable)
        self.version = digest(self.text.encode())
        lines = read_lines(self.text.encode())
        self.sitemap_urls = {line.value for line in lines if line.kind == SITEMAP}
        sections = Sections(lines, routed=True)
        long_tail = enforce is not None and (sections["*"].restricts or (enforce._throttle and bool(sections.delays)))
        if long_tail:
            _long_tail.load()
        super().__init__(sections, long_tail=long_tail)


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
