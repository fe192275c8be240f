"""Which rules apply to which name, and which rule wins for a URL."""

import math
import re
import string
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from .._base.patterns import PatternIndex, normalize_pattern, routed_spellings
from .._base.urls import decode_escapes, percent_encode
from ._lines import AGENT, ALLOW, DELAY, DISALLOW, Line

_NAME = re.compile(r"[A-Za-z0-9_.-]+(?:[ \t]+[A-Za-z0-9_.-]+)*")
_EVERYONE = re.compile(r"\*(?:[ \t\v\f]|$)")


def name_in(value: str) -> str:
    """The name that a User-agent value gives: `Googlebot` for `Googlebot/2.1`. Empty if it gives none."""
    if _EVERYONE.match(value):
        return "*"
    match = _NAME.match(value)
    return " ".join(match[0].split()).rstrip(". ") if match else ""


def specificity(pattern: str) -> int:
    """A pattern's length in octets, once non-ASCII is encoded and needless escapes are decoded."""
    if pattern.isascii() and pattern.isprintable() and "%" not in pattern:
        return len(pattern)
    return len(decode_escapes(percent_encode(pattern, string.punctuation + " \t")))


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


class Section:
    """The rules of all the blocks that give one name."""

    def __init__(self, blocks: Iterable[Block], routed: bool) -> None:
        self.lines = [line for block in blocks for line in block.rules if line.value]
        self.restricts = any(line.kind == DISALLOW for line in self.lines)
        self._routed = routed

    def patterns(self) -> Iterator[tuple[str, Rule]]:
        for line in self.lines:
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
        rule = self.winner(target)
        return rule is None or rule.allow


class Sections:
    """A file's groups by lower-case name. `routed` says which normal form of a target they will be given."""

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

        # Whole names, each with its spelling in the file.
        self.written: dict[str, str] = {}
        self.delays: dict[str, float] = {}
        blocks_by_name: dict[str, dict[Block, None]] = {}
        for block in self.blocks:
            delays = [(line.number, seconds) for line in block.delays if (seconds := delay_in(line))]
            for agent in block.agents:
                if not (name := name_in(agent.value)):
                    continue
                self.written.setdefault(name.lower(), name)
                # A delay is meant for the names above it, even where their group runs on into the next.
                delay = next((seconds for number, seconds in delays if number > agent.number), None)
                for key in (name.lower(), name.lower().split()[0].rstrip(".")):
                    blocks_by_name.setdefault(key, {})[block] = None
                    if delay:
                        self.delays.setdefault(key, delay)
        blocks_by_name.pop("", None)
        self._blocks_by_name = {name: tuple(blocks) for name, blocks in blocks_by_name.items()}
        self.names = self._blocks_by_name.keys()
        self._routed = routed
        self._sections: dict[tuple[Block, ...], Section] = {}

    def __getitem__(self, name: str) -> Section:
        """The section for exactly this name. It has no rules if the file does not give the name."""
        blocks = self._blocks_by_name.get(name, ())
        if blocks not in self._sections:
            self._sections[blocks] = Section(blocks, self._routed)
        return self._sections[blocks]


def delay_in(line: Line) -> float | None:
    try:
        seconds = float(line.value)
    except ValueError:
        return None
    return seconds if 0 <= seconds < math.inf else None
