"""Adds an Allow to a group without opening anything that the group's own lines close."""

from collections.abc import Iterator
from itertools import product

from .._plumbing.patterns import PatternIndex, normalize_pattern
from ._group import RuleLine
from ._lines import ALLOW, DISALLOW
from ._sections import Section, specificity


def allow_beside(section: Section, pattern: str) -> list[RuleLine]:
    """The lines that allow the pattern, except where the section's own lines say otherwise.

    The longer line wins. So each own line that would lose is written again, longer, for the paths that both match.
    """
    if not section.allows(normalize_pattern(pattern).removesuffix("$")):
        return []
    lines, longest = [(ALLOW, pattern)], {ALLOW: specificity(pattern), DISALLOW: 0}
    for kind, own in sorted(lines_of(section), key=lambda line: (specificity(line[1]), line[0] == ALLOW)):
        needed = longest[DISALLOW] if kind == ALLOW else longest[ALLOW] + 1  # Allow wins a tie.
        for overlap in _overlaps(pattern, own) if specificity(own) < needed else ():
            lines.append((kind, padded := _padded(overlap, needed)))
            longest[kind] = max(longest[kind], specificity(padded))
    return lines


def lines_of(section: Section) -> list[RuleLine]:
    usable = (line for line in section.lines if line.value.startswith(("/", "*")))
    return [(line.kind, line.statement().partition(": ")[2]) for line in usable]


def _padded(pattern: str, length: int) -> str:
    """Further stars match nothing more, and make the line longer."""
    stars, (head, star, tail) = "*" * (length - specificity(pattern)), pattern.rpartition("*")
    return head + star + stars + tail if star else pattern + stars * (not pattern.endswith("$"))


def _overlaps(*both: str) -> Iterator[str]:
    """Patterns for the paths that match both. `/*.css$` and `/docs/` give `/docs/*.css$`."""
    shorter, start = sorted((pattern.removesuffix("$").partition("*")[0] for pattern in both), key=len)
    if not start.startswith(shorter):
        return
    for one, other in product(*(_rests_after(start, pattern) for pattern in both)):
        for first, second in ((one, other), (other, one)):
            yield from (start + rest for rest in _one_after_the_other(first, second))


def _one_after_the_other(first: str, second: str) -> list[str]:
    """The same characters may serve both: `*.jpg` and `*.jpg$` give `*.jpg$`."""
    text = second.lstrip("*")
    if not second or (text != second and text in first):
        return [first]
    if text == second or not first or first.endswith("$"):
        return []
    shared = (size for size in range(1, len(text)) if first.endswith(text[:size]))
    return [first + second, *(first + text[size:] for size in shared)]


def _rests_after(start: str, pattern: str) -> list[str]:
    """The ways in which the pattern can go on, once it has matched this text."""
    if "*" not in pattern:
        return [pattern.removeprefix(start)] if pattern.startswith(start) else [""] * start.startswith(pattern)
    rests = []
    for cut in range(1, len(pattern.removesuffix("$")) + 1):
        if pattern[cut : cut + 1] != "*" and PatternIndex([(pattern[:cut] + "$", True)]).matches(start):
            rests.append(pattern[cut - (pattern[cut - 1] == "*") :])
    return [""] if PatternIndex([(pattern + "*", True)]).matches(start) else rests
