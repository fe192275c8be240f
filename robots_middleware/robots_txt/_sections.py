"""Which rules apply to which name, and which rule wins for a URL."""

import math
import re
import sys
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

from .._plumbing.patterns import PatternIndex, normalize_pattern, routed_spellings
from .._plumbing.urls import decode_escapes, percent_encode
from ._lines import AGENT, ALLOW, DELAY, DISALLOW, OTHER, Line

_NAME = re.compile(r"[A-Za-z0-9_.-]+(?:[ \t]+[A-Za-z0-9_.-]+)*")
_VERSION = re.compile(r"(?:/(?:v?[0-9*]|$)|[ \t]v?[0-9][0-9.x]*(?![^ \t(])|\().*")
_PRINTABLE = "\t" + bytes(range(32, 127)).decode()
_EVERYONE = re.compile(r"\*(?:[ \t\v\f]|$)")


def name_in(value: str) -> str:
    """The name that a User-agent value gives: `Googlebot` for `Googlebot/2.1`. Empty if it gives none."""
    if _EVERYONE.match(value):
        return "*"
    match = _NAME.match(value)
    return " ".join(match[0].split()).rstrip(". ") if match else ""


def whole_name_in(value: str) -> str:
    """The name that its author meant, without a version. `HTTP::Lite` stays whole, where `name_in` gives `HTTP`."""
    return " ".join(_VERSION.sub("", value, 1).split()).rstrip("*. ")


def specificity(pattern: str) -> int:
    """A pattern's length in octets, once non-ASCII is encoded and needless escapes are decoded."""
    if pattern.isascii() and pattern.isprintable() and "%" not in pattern:
        return len(pattern)
    return len(decode_escapes(percent_encode(pattern, _PRINTABLE)))


class Rule(NamedTuple):
    """Ordered so that the greatest wins: the longest, then Allow, then the first in the file."""

    length: int
    allow: bool
    earliness: int
    line: Line


class Block:
    """One group as the file has it: User-agent lines, then the lines that follow them."""

    def __init__(self) -> None:
        self.agents: list[Line] = []
        self.rules: list[Line] = []
        self.delays: list[Line] = []
        # Lines that the protocol does not define, such as Content-Signal.
        self.fields: list[Line] = []
        # The blocks of a name that only this block gives. All such names share this one tuple, to save memory.
        self.alone = (self,)


class Section:
    """The rules of all the blocks that give one name."""

    def __init__(self, blocks: Iterable[Block], routed: bool) -> None:
        self.lines = [line for block in blocks for line in block.rules if line.value]
        self.restricts = any(line.kind == DISALLOW for line in self.lines)
        self._routed = routed

    def patterns(self) -> Iterator[tuple[str, Rule]]:
        # Of lines that say the same, the first always wins.
        for line in reversed({(line.kind, line.value): line for line in reversed(self.lines)}.values()):
            allow = line.kind == ALLOW
            written = [line.value]
            directory, slash, file = line.value.rpartition("/")
            if allow and slash and file.startswith("index.htm"):
                written.append(f"{directory}/$")
            for pattern in written:
                rule = Rule(specificity(pattern), allow, -line.number, line)
                normal = normalize_pattern(pattern)
                for spelling in routed_spellings(normal, generous=allow) if self._routed else (normal,):
                    yield spelling, rule

    @cached_property
    def index(self) -> PatternIndex[Rule]:
        return PatternIndex(self.patterns())

    def winner(self, target: str) -> Rule | None:
        found = self.index.matches(target)
        return max(found) if found and target.partition("?")[0] != "/robots.txt" else None

    def allows(self, target: str) -> bool:
        found = self.index.matches(target)
        return not found or max(found).allow or target.partition("?")[0] == "/robots.txt"


class Naming:
    """Which blocks each lower-case name selects, under one way of reading User-agent lines."""

    def __init__(self, section_of: Callable[[tuple[Block, ...]], Section]) -> None:
        self._section_of = section_of
        self.blocks: dict[str, Sequence[Block]] = {}
        self.delays: dict[str, float] = {}
        # Each name as the file first spells it.
        self.written: Mapping[str, str] = {}
        self._sections: dict[str, Section] = {}

    def add(self, name: str, block: Block, delay: float | None) -> None:
        # The files of a thousand tenants give the same names, most of them once. So this takes little memory for each.
        if key := sys.intern(name.lower()):
            known = self.blocks.setdefault(key, block.alone)
            if known[-1] is not block:
                several = self.blocks[key] = known if isinstance(known, list) else list(known)
                several.append(block)
            if delay:
                self.delays.setdefault(key, delay)

    def __contains__(self, name: object) -> bool:
        return name in self.blocks

    def __getitem__(self, name: str) -> Section:
        """The section for exactly this name. It has no rules if the file does not give the name."""
        key = name if name in self.blocks else ""
        if key not in self._sections:
            self._sections[key] = self._section_of(tuple(self.blocks.get(key, ())))
        return self._sections[key]


class Sections:
    """A file's groups. `routed` says which normal form of a target they will be given."""

    # The same groups without the lines that they inherit by default, if they inherit any.
    as_written: "Sections | None" = None

    def __init__(self, lines: Iterable[Line], *, routed: bool = False) -> None:
        self.blocks: list[Block] = []
        self.strays: list[Line] = []
        for line in lines:
            if line.kind == AGENT:
                if not self.blocks or self.blocks[-1].rules:
                    self.blocks.append(Block())
                self.blocks[-1].agents.append(line)
            elif line.kind in (ALLOW, DISALLOW):
                (self.blocks[-1].rules if self.blocks else self.strays).append(line)
            elif line.kind == DELAY:
                (self.blocks[-1].delays if self.blocks else self.strays).append(line)
            elif line.kind == OTHER and self.blocks:
                self.blocks[-1].fields.append(line)

        self._section_of = cache(lambda blocks: Section(blocks, routed))
        # As a crawler reads them: up to the first odd character, and a name of several words also by its first.
        self.by_token = self._naming(lambda value: (name := name_in(value), name.partition(" ")[0].rstrip(".")))
        self.everyone = self.by_token["*"]

    @cached_property
    def by_whole_name(self) -> Naming:
        """As their author meant them. Only these can refuse a client that the catalogue does not know."""
        return self._naming(lambda value: () if name_in(value) == "*" else (whole_name_in(value),))

    def _naming(self, names_in: Callable[[str], Iterable[str]]) -> Naming:
        naming, names = Naming(self._section_of), []
        for block in self.blocks:
            delays = [(line.number, seconds) for line in block.delays if (seconds := delay_in(line))]
            for agent in block.agents:
                # A delay is meant for the names above it, even where their group runs on into the next.
                place = bisect_right(delays, (agent.number, math.inf))
                for name in names_in(agent.value):
                    naming.add(name, block, delays[place][1] if place < len(delays) else None)
                    names.append(name)
        naming.written = _first_spellings(tuple(names))
        return naming


# Tenants whose files name the same bots share one mapping.
@lru_cache(maxsize=8)
def _first_spellings(names: tuple[str, ...]) -> Mapping[str, str]:
    spellings: dict[str, str] = {}
    for name in filter(None, names):
        spellings.setdefault(name.lower(), name)
    return spellings


def delay_in(line: Line) -> float | None:
    try:
        seconds = float(line.value)
    except ValueError:
        return None
    return seconds if 0 <= seconds < math.inf else None
