"""Repeats the lines of `*` in a named group, since a bot that has a group of its own reads no other."""

from collections.abc import Iterator
from functools import cache
from itertools import product

from .._plumbing.patterns import PatternIndex, normalize_pattern
from ._group import Group, RuleLine, close_everything, is_everything
from ._lines import ALLOW, DISALLOW
from ._sections import Section, Sections, name_in, specificity

# They say what a crawler may do with the pages, and hold only for their own group.
_FIELDS = ("content-signal", "content-usage")


class Inheritance:
    def __init__(self, sections: Sections) -> None:
        """`sections` are those of the whole file, before any group has inherited."""
        self._sections = sections
        self._rules = _lines_of(sections.everyone)
        fields = (line for block in sections.by_token.blocks.get("*", ()) for line in block.fields)
        self._fields = list(dict.fromkeys(line.statement() for line in fields if line.key.lower() in _FIELDS))
        self._by_default = cache(self._inherited_by_default)

    def render(self, group: Group) -> str:
        if group._inherit:
            own = {pattern for _, pattern in group._rules}
            return group._render(None, [rule for rule in self._rules if rule[1] not in own], self._fields)
        # Where `*` closes the home page, naming a bot is the way to let it in.
        if group._inherit is False or not self._sections.everyone.allows("/"):
            return group._render()
        # Another group may name some of these bots too, so they need not all inherit the same.
        names_by_rules: dict[tuple[RuleLine, ...] | None, list[str]] = {}
        for name in group._agents:
            section = self._sections.by_token[name_in(name).lower()]
            names_by_rules.setdefault(None if name == "*" else self._by_default(section), []).append(name)
        if not (self._fields or any(names_by_rules)):
            return group._render()
        texts = (
            group._render(names) if rules is None else group._render(names, rules, self._fields)
            for rules, names in names_by_rules.items()
        )
        return "\n".join(filter(None, texts))

    def _inherited_by_default(self, section: Section) -> tuple[RuleLine, ...] | None:
        """What `*` closes, without opening anything that the bot's own lines close. None if it takes nothing."""
        own = _lines_of(section)
        opens_everything = not section.restricts and any(is_everything(pattern) for _, pattern in own)
        if opens_everything or close_everything(own):
            return None
        own_patterns = {pattern for _, pattern in own}
        closed = [pattern for kind, pattern in own if kind == DISALLOW]
        closes = PatternIndex((normalize_pattern(pattern), True) for pattern in closed).matches
        inherited: list[RuleLine] = []
        for kind, pattern in self._rules:
            if pattern in own_patterns or (kind == ALLOW and closes(normalize_pattern(pattern).removesuffix("$"))):
                continue
            inherited.append((kind, pattern))
            if kind == ALLOW:
                # The longer line wins, so the bot's own Disallow is written again where the two overlap.
                beaten = (other for other in closed if specificity(other) <= specificity(pattern))
                inherited += [(DISALLOW, overlap) for other in beaten for overlap in _overlaps(pattern, other)]
        return tuple(inherited)


def _lines_of(section: Section) -> list[RuleLine]:
    usable = (line for line in section.lines if line.value.startswith(("/", "*")))
    return [(line.kind, line.statement().partition(": ")[2]) for line in usable]


def _overlaps(opened: str, closed: str) -> Iterator[str]:
    """Patterns for the paths that match both, each longer than `opened`. `/*.css$` and `/docs/` give `/docs/*.css$`."""
    shorter, start = sorted((pattern.removesuffix("$").partition("*")[0] for pattern in (opened, closed)), key=len)
    if not start.startswith(shorter):
        return
    for one, other in product(_rests_after(start, opened), _rests_after(start, closed)):
        for first, second in ((one, other), (other, one)):
            if not second or (second.startswith("*") and first and not first.endswith("$")):
                overlap = start + first + second
                # Further stars match nothing more, and make the line longer.
                stars = "*" * (specificity(opened) + 1 - specificity(overlap))
                head, star, tail = overlap.rpartition("*")
                yield head + star + stars + tail if star else overlap + stars * (not overlap.endswith("$"))


def _rests_after(start: str, pattern: str) -> list[str]:
    """The ways in which the pattern can go on, once it has matched this text."""
    if "*" not in pattern:
        return [pattern.removeprefix(start)] if pattern.startswith(start) else [""] * start.startswith(pattern)
    rests = []
    for cut in range(1, len(pattern.removesuffix("$")) + 1):
        if pattern[cut : cut + 1] != "*" and PatternIndex([(pattern[:cut] + "$", True)]).matches(start):
            rests.append(pattern[cut - (pattern[cut - 1] == "*") :])
    return [""] if PatternIndex([(pattern + "*", True)]).matches(start) else rests
