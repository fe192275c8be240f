"""Changes in who is refused a GET, on paths that robots.txt disallows both before and after.

Where the verdict of robots.txt itself changes, that is a change of crawling, and enforcement follows it.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ..._plumbing.patterns import PatternIndex
from ..._site.exemptions import exempt_patterns
from ..._site.group_match import match_entry
from ...bots._catalogue import Entry
from ...bots._user_agent import PLATFORM_WORDS
from ...robots_txt._document import RobotsTxt
from .change import OTHERS, Change, Gravity, in_words, includes_search
from .crawling import GroupMatches
from .description import Enforcement
from .witnesses import OutOfSteps, Patterns, RuleSet, StepLimit, example_in, narrowed


class _Held(NamedTuple):
    """A bot is refused what all these sets disallow, apart from what is exempt."""

    rule_sets: tuple[RuleSet, ...]
    exempt: tuple[str, ...]


class _Side:
    def __init__(self, document: RobotsTxt, enforcement: Enforcement | None, group_matches: GroupMatches) -> None:
        self._sections, self._rule_set = document._sections, group_matches.rule_set
        self._enforcement = enforcement if enforcement and not enforcement.options["report_only"] else None
        licences = [line.value for line in document._lines if line.key.lower() == "license"]
        self._exempt = tuple(
            sorted(exempt_patterns(owners=enforcement.exempt if enforcement else (), licence_urls=licences))
        )

    def holds(self, key: str) -> _Held | None:
        """None if the client of this lower-case name is never refused."""
        if self._enforcement is None:
            return None
        sections, known = self._sections, self._enforcement.bots
        if key in known:
            group_match = match_entry(known[key], sections, known)
            obeyed = [group_match.section, *group_match.doubts] if group_match.binding else []
        elif key in sections.by_whole_name and key not in PLATFORM_WORDS:
            obeyed = [sections.by_whole_name[key], *([sections.by_token[key]] if key in sections.by_token else ())]
        else:
            # `*` stands for the crawlers that only the long tail knows. Any other name may be one that is not held.
            obeyed = [sections.everyone] if key == OTHERS else []
        return _Held(tuple(dict.fromkeys(map(self._rule_set, obeyed))), self._exempt) if obeyed else None


def refusal_changes(
    group_matches: GroupMatches, old: Enforcement | None, new: Enforcement | None, budget: StepLimit
) -> Iterator[Change]:
    sides = _Side(group_matches.old, old, group_matches), _Side(group_matches.new, new, group_matches)
    names = {name.lower(): name for name in group_matches.by_bot}
    for document, enforcement in ((group_matches.old, old), (group_matches.new, new)):
        names |= {key: name for key, name in document._sections.by_whole_name.written.items() if key not in names}
        names |= {
            key: entry.bot.token for key, entry in (enforcement.bots if enforcement else {}).items() if key not in names
        }
    cases: dict[tuple[bool, _Held, _Held | None, RuleSet], list[str]] = {}
    for key, name in names.items():
        held = [side.holds(key) for side in sides]
        obeyed = [
            group_matches.rule_set(group_match.section)
            for group_match in group_matches.by_bot.get(name, group_matches.by_bot[OTHERS])
        ]
        for refusing, serving in ((1, 0), (0, 1)):
            stricter, other = held[refusing], held[serving]
            # Held to its own section alone, with the same exemptions, a bot is refused whatever that disallows.
            is_same = stricter and other and other == _Held((obeyed[serving],), stricter.exempt)
            if stricter and not is_same and stricter != other:
                # An older catalogue may have held it to a section that, as we now know, it never obeyed.
                also_closed = obeyed[serving] if obeyed[refusing] in stricter.rule_sets else stricter.rule_sets[0]
                cases.setdefault((bool(refusing), stricter, other, also_closed), []).append(name)
    for (is_new, stricter, other, obeyed_set), bots in cases.items():
        try:
            yield from _compare(is_new, stricter, other, obeyed_set, bots, budget)
        except OutOfSteps:
            yield Change(
                "unproven", Gravity.UNPROVEN, f"{in_words(bots, 'is', 'are')} perhaps refused differently", bots
            )


def _compare(
    is_new: bool, stricter: _Held, other: _Held | None, obeyed: RuleSet, bots: list[str], budget: StepLimit
) -> Iterator[Change]:
    exempt = {held: PatternIndex((pattern, True) for pattern in held.exempt) for held in (stricter, other) if held}

    def refuses(held: _Held | None, target: str, budget: StepLimit | None) -> bool:
        return bool(
            held and not exempt[held].matches(target) and not any(s.allows(target, budget) for s in held.rule_sets)
        )

    def differs(target: str, budget: StepLimit | None = None) -> bool:
        return (
            refuses(stricter, target, budget)
            and not obeyed.allows(target, budget)
            and not refuses(other, target, budget)
        )

    # A witness matches a Disallow of each set that must close it, and perhaps a pattern for which the other serves it.
    closing = [rule_set.closing for rule_set in dict.fromkeys([*stricter.rule_sets, obeyed])]
    sparing = [Patterns(other.exempt), *(s.opening for s in other.rule_sets if s is not obeyed)] if other else []
    for shape in _intersections(["/*"], closing, budget):
        for candidate in (shape, *(s for patterns in sparing for s in _intersections([shape], [patterns], budget))):
            if example := example_in(candidate, lambda target: differs(target, budget), budget):
                summary = f"{in_words(bots, 'is', 'are')} {'now' if is_new else 'no longer'} refused at {example}"
                outcomes = ("served", "refused") if is_new else ("refused", "served")
                gravity = Gravity.LEAVES_SEARCH if is_new and includes_search(bots) else Gravity.OTHER_BOTS
                yield Change("refusal", gravity, f"{summary} and paths like it", bots, example, *outcomes, differs)
                return


def _intersections(shapes: Iterable[str], each_of: Sequence[Patterns], budget: StepLimit) -> Iterator[str]:
    for shape in shapes:
        if not each_of:
            yield shape
        for pattern in each_of[0].meeting(shape, budget) if each_of else ():
            yield from _intersections(narrowed([shape], pattern, budget), each_of[1:], budget)


def catalogue_changes(old: Enforcement, new: Enforcement) -> Iterator[Change]:
    """An upgrade may learn to verify a bot, or to know it by a signer. Either can change who is refused."""
    verifies = old.options["verify"] and new.options["verify"]
    for is_new, side, other in (True, new, old), (False, old, new):
        both = [(entry, other.bots.get(key) or Entry(entry.bot)) for key, entry in sorted(side.bots.items())]
        for kind, trait, bots in (
            ("setting", "verified", [a.bot.token for a, b in both if verifies and a.proof and not b.proof]),
            ("refusal", "known by a signer", [a.bot.token for a, b in both if set(a.signers) - set(b.signers)]),
        ):
            if bots:
                summary = f"{in_words(bots, 'is', 'are')} {'now' if is_new else 'no longer'} {trait}"
                yield Change(kind, Gravity.OTHER_BOTS, summary, bots, None, not is_new, is_new)
