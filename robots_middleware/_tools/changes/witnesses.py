"""Finds a path on which two sets of rules differ, or proves that there is none.

The method is exact, and samples nothing. Say that a path is closed by one rule in the new set, and opened by another,
or by none, in the old. Keep only the characters that those two rules match, and put a character that no rule has into
each gap. The result matches both rules still, and no rule that the path did not, so it has the same two winners. It is
therefore enough to try the finitely many ways in which two patterns can lie along one path.

A *shape* is a pattern that must match a whole path: one without `$` gets a final `*`.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from ..._plumbing.urls import normal_target
from ...robots_txt._sections import Rule, Section

# A step takes about a microsecond.
MOST_STEPS = 3_000_000
# It stands in the gaps. No normalised pattern holds it.
GAP = "\0"
_FILLERS = ("x", "1", "~", "-", "_", "zq~", "a/b")


class OutOfSteps(Exception):
    """The comparison has used up its budget."""


class StepLimit:
    def __init__(self) -> None:
        self._left = MOST_STEPS
        # A difference was found in principle, but no real path could be made for it.
        self.doubts: list[str] = []

    def spend(self, steps: int) -> None:
        self._left -= steps
        if self._left < 0:
            raise OutOfSteps


def shape_of(pattern: str) -> str:
    return re.sub(r"\*+", "*", pattern[:-1] if pattern.endswith("$") else pattern + "*")


def overlaps(first: str, second: str, budget: StepLimit) -> Iterator[str]:
    """Shapes that together match exactly the paths which match both of these."""
    pending, seen = [(0, 0, "")], set()
    while pending:
        state = i, j, made = pending.pop()
        budget.spend(2 + len(made) // 200)
        if state in seen:
            continue
        seen.add(state)
        # Up to its next star, each has literal text.
        left, right = first[i:].partition("*")[0], second[j:].partition("*")[0]
        if left and right:
            common = min(left, right, key=len)
            if left.startswith(common) and right.startswith(common):
                pending.append((i + len(common), j + len(common), made + common))
            continue
        at_star = first[i : i + 1] == "*", second[j : j + 1] == "*"
        if all(at_star):
            made = made.removesuffix("*") + "*"
        elif not any(at_star) and not left and not right:
            yield made
        # A star ends here, or takes the other's next character.
        if at_star[0]:
            pending.append((i + 1, j, made))
            if right:
                pending.append((i, j + 1, made + right[0]))
        if at_star[1]:
            pending.append((i, j + 1, made))
            if left:
                pending.append((i + 1, j, made + left[0]))


def narrowed(shapes: Iterable[str], pattern: str, budget: StepLimit) -> Iterator[str]:
    return (both for shape in shapes for both in overlaps(shape, shape_of(pattern), budget))


def shapes_of(pattern: str, budget: StepLimit) -> Iterable[str]:
    """Every path starts with a slash, which a pattern need not."""
    return [shape_of(pattern)] if pattern.startswith("/") else list(narrowed(["/*"], pattern, budget))


def example_in(shape: str, holds: Callable[[str], object], budget: StepLimit) -> str | None:
    """A real path of this shape for which the test holds, if it holds for the most general one."""
    if not holds(shape.replace("*", GAP)):
        return None
    # The shortest reads best: /blog/ sooner than /blog/x.
    forms = [form.replace("*", filler) for filler in _FILLERS for form in (shape.removesuffix("*"), shape)]
    example = next(filter(holds, map(normal_target, forms)), None)
    if example is None:
        budget.doubts.append(shape)
    return example


class Patterns:
    """Finds the patterns that may share a path with a shape, by their literal starts."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self._by_start: dict[str, list[str]] = {}
        for pattern in patterns:
            self._by_start.setdefault(pattern.removesuffix("$").partition("*")[0], []).append(pattern)
        self._starts = sorted(self._by_start)
        self._lengths = sorted(set(map(len, self._starts)))

    def meeting(self, shape: str, budget: StepLimit) -> Iterator[str]:
        start = shape.partition("*")[0]
        shorter = self._lengths[: bisect_left(self._lengths, len(start))]
        budget.spend(1 + len(shorter) // 4)
        for length in shorter:
            yield from self._by_start.get(start[:length], ())
        for place in range(bisect_left(self._starts, start), len(self._starts)):
            if not self._starts[place].startswith(start):
                return
            yield from self._by_start[self._starts[place]]


class RankedRule(NamedTuple):
    """A rule, without its place in a file. Ordered so that the greatest wins."""

    length: int
    allow: bool
    pattern: str


class RuleSet:
    """What a section means. Two with equal `rules` give the same verdict everywhere."""

    def __init__(self, section: Section) -> None:
        self._section = section
        self._weighed: dict[Rule, RankedRule] = {r: RankedRule(r.length, r.allow, p) for p, r in section.patterns()}
        self.rules = frozenset(RankedRule(r.length, r.allow, p) for p, r in section.patterns())

    def winner(self, target: str, budget: StepLimit | None = None) -> RankedRule | None:
        if budget:
            budget.spend(3 + self._section.index.effort(target) * (8 + len(target) // 32) // 64)
        rule = self._section.winner(target)
        return rule and self._weighed[rule]

    def allows(self, target: str, budget: StepLimit | None = None) -> bool:
        rule = self.winner(target, budget)
        return rule is None or rule.allow

    @cached_property
    def opening(self) -> Patterns:
        return Patterns(sorted({rule.pattern for rule in self.rules if rule.allow}))

    @cached_property
    def closing(self) -> Patterns:
        return Patterns(sorted({rule.pattern for rule in self.rules if not rule.allow}))


def cause(before: RuleSet, after: RuleSet, target: str, budget: StepLimit | None = None) -> RankedRule | None:
    """If the target is open before and closed after, the rule to blame: a new Disallow, or else a lost Allow."""
    closer = after.winner(target, budget)
    if closer is None or closer.allow:
        return None
    opener = before.winner(target, budget)
    if opener and not opener.allow:
        return None
    return opener if closer in before.rules else closer


def closures(before: RuleSet, after: RuleSet, budget: StepLimit) -> Iterator[tuple[RankedRule, str]]:
    """Each rule that is to blame for some path being closed, with such a path. The widest rules come first."""
    new_disallows = (rule for rule in after.rules - before.rules if not rule.allow)
    lost_allows = (rule for rule in before.rules - after.rules if rule.allow)
    for rule in sorted([*new_disallows, *lost_allows]):

        def is_to_blame(target: str, rule: RankedRule = rule) -> bool:
            return cause(before, after, target, budget) == rule

        for shape in _shapes_to_try(rule, after.closing if rule.allow else before.opening, budget):
            if example := example_in(shape, is_to_blame, budget):
                yield rule, example
                break


def _shapes_to_try(rule: RankedRule, opponents: Patterns, budget: StepLimit) -> Iterator[str]:
    for shape in shapes_of(rule.pattern, budget):
        yield shape
        for opponent in opponents.meeting(shape, budget):
            yield from narrowed([shape], opponent, budget)
