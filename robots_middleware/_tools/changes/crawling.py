"""Changes in what robots.txt tells each crawler."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import islice
from typing import TypeVar

from ..._plumbing.training_signal import TRAINING_SIGNAL
from ..._site.group_match import GroupMatch, match_entry, match_token
from ...bots._catalogue import catalogue
from ...robots_txt._document import RobotsTxt
from ...robots_txt._lines import OTHER, SITEMAP, Line
from ...robots_txt._sections import Section
from .change import OTHERS, Change, Gravity, in_words, includes_search
from .witnesses import OutOfSteps, RankedRule, RuleSet, StepLimit, cause, closures

T = TypeVar("T")

# Of one direction, for one set of bots; and in all. Past these, the rest is reported as not examined.
MOST_ALIKE, MOST_CHANGES = 200, 2000
_GROUP_FIELDS = ("content-signal", "content-usage", "noarchive", "nofollow", "noindex", "request-rate", "visit-time")
_FIRST = ("Googlebot", "bingbot")


class GroupMatches:
    """How each crawler that matters to a comparison reads the two files."""

    def __init__(self, old: RobotsTxt, new: RobotsTxt) -> None:
        self.old, self.new = old, new
        names = {name.lower(): name for name in _FIRST} | {key: entry.bot.token for key, entry in catalogue().items()}
        for document in (old, new):
            names |= {key: name for key, name in document._sections.by_token.written.items() if key not in names}
        names[OTHERS] = names.pop(OTHERS, OTHERS)
        self.by_bot = {name: (self._read(key, old), self._read(key, new)) for key, name in names.items()}
        by_content: dict[frozenset[RankedRule], RuleSet] = {}
        # Sections with the same rules get the same object, so each pair of meanings is compared once.
        self.rule_set: Callable[[Section], RuleSet] = cache(
            lambda section: by_content.setdefault((made := RuleSet(section)).rules, made)
        )

    @staticmethod
    def _read(key: str, document: RobotsTxt) -> GroupMatch:
        entry = catalogue().get(key)
        return match_entry(entry, document._sections) if entry else match_token(key, document._sections)

    def differing(self, aspect: Callable[[GroupMatch, RobotsTxt], T]) -> dict[tuple[T, T], list[str]]:
        """The bots for which an aspect of their group has changed, by its old and new value."""
        found: dict[tuple[T, T], list[str]] = {}
        for name, (before, after) in self.by_bot.items():
            pair = aspect(before, self.old), aspect(after, self.new)
            if pair[0] != pair[1]:
                found.setdefault(pair, []).append(name)
        return found


def crawl_changes(group_matches: GroupMatches, budget: StepLimit) -> Iterator[Change]:
    pairs = group_matches.differing(lambda group_match, _: group_matches.rule_set(group_match.section))
    found: dict[tuple[bool, str, str], list[tuple[RuleSet, RuleSet, RankedRule]]] = {}
    unfinished: dict[tuple[RuleSet, RuleSet], None] = {}
    for closes in (True, False):
        for pair in pairs:
            opened, closed = pair if closes else pair[::-1]
            try:
                budget.spend((len(opened.rules) + len(closed.rules)) // 10)
                witnesses = closures(opened, closed, budget)
                for rule, example in islice(witnesses, min(MOST_ALIKE, max(MOST_CHANGES - len(found), 0))):
                    found.setdefault((closes, rule.pattern, example), []).append((opened, closed, rule))
                if next(witnesses, None):
                    unfinished[pair] = None
            except OutOfSteps:
                unfinished[pair] = None
    order = {name: place for place, name in enumerate(group_matches.by_bot)}

    def bots_of(chosen: Iterable[tuple[RuleSet, RuleSet]]) -> list[str]:
        return sorted({name for pair in chosen for name in pairs[pair]}, key=order.__getitem__)

    for (closes, pattern, example), causes in found.items():
        yield _crawl_change(
            closes, pattern, example, causes, bots_of((a, b) if closes else (b, a) for a, b, _ in causes)
        )
    if unfinished:
        bots = bots_of(unfinished)
        summary = f"{in_words(bots, 'has', 'have')} rules that differ too much to be compared to the end"
        yield Change("unproven", Gravity.UNPROVEN, summary, bots)


def _crawl_change(
    closes: bool, pattern: str, example: str, causes: list[tuple[RuleSet, RuleSet, RankedRule]], bots: list[str]
) -> Change:
    def affects(target: str) -> bool:
        return any(cause(opened, closed, target) == rule for opened, closed, rule in causes)

    is_everything = pattern in ("/", "/*", "*")
    has_exceptions = any(rule.allow for _, closed, _ in causes for rule in closed.rules) if is_everything else False
    place = {"/$": "the home page"}.get(pattern, pattern)
    place = place if not is_everything else "the site, with exceptions" if has_exceptions else "the whole site"
    summary = f"{in_words(bots, *(('loses', 'lose') if closes else ('gains', 'gain')))} {place}"
    gravity = Gravity.OTHER_BOTS if not includes_search(bots) else Gravity.LEAVES_SEARCH if closes else Gravity.EXPOSES
    verdicts = ("allowed", "disallowed") if closes else ("disallowed", "allowed")
    return Change("crawl", gravity, summary, bots, example, *verdicts, affects)


def line_changes(group_matches: GroupMatches, *, sitemaps: bool) -> Iterator[Change]:
    """The lines that are neither Allow nor Disallow. Without `sitemaps`, Sitemap lines are left out."""
    for (before, after), bots in group_matches.differing(lambda group_match, _: group_match.delay).items():
        was, now = (f"{delay:g} s" if delay else "none" for delay in (before, after))
        yield Change(
            "setting",
            Gravity.MINOR,
            f"{in_words(bots, 'has', 'have')} a Crawl-delay of {now}, and had {was}",
            bots,
            None,
            before,
            after,
        )

    @cache
    def group_fields(group: str | None, document: RobotsTxt) -> tuple[str, ...]:
        blocks = document._sections.by_token.blocks.get((group or "").lower(), ())
        return _meanings(line for block in blocks for line in block.fields if line.key.lower() in _GROUP_FIELDS)

    for (old, new), bots in group_matches.differing(
        lambda group_match, document: group_fields(group_match.group, document)
    ).items():
        yield from _lines_changed(old, new, bots)

    def general(document: RobotsTxt) -> tuple[str, ...]:
        in_group = {
            line.number
            for block in document._sections.blocks
            for line in block.fields
            if line.key.lower() in _GROUP_FIELDS
        }
        others = (
            line for line in document._lines if line.kind == OTHER and line.number not in in_group and line.is_readable
        )
        return _meanings([*others, *(line for line in document._lines if line.kind == SITEMAP and sitemaps)])

    yield from _lines_changed(general(group_matches.old), general(group_matches.new), [])
    was_named, is_named = (
        TRAINING_SIGNAL in document._sections.by_token for document in (group_matches.old, group_matches.new)
    )
    named = group_matches.by_bot[TRAINING_SIGNAL][is_named].section
    # An open path is the same verdict as no group at all, but only a group makes it a consent.
    if was_named != is_named and (named.allows("/~") or any(rule.allow for _, rule in named.patterns())):
        summary = (
            f"robots.txt {'now' if is_named else 'no longer'} consents to AI training on the paths that it leaves open"
        )
        yield Change("setting", Gravity.OTHER_BOTS, summary, [TRAINING_SIGNAL], None, was_named, is_named)


def _meanings(lines: Iterable[Line]) -> tuple[str, ...]:
    """The lines in a spelling that is the same for all that mean the same."""
    meanings = set()
    for line in lines:
        key, _, value = line.statement().partition(": ")
        if key in ("Content-Signal", "Content-Usage"):
            path, _, rest = value.partition(" ") if value.startswith("/") else ("", "", value)
            meanings |= {f"{key}: {path} {''.join(item.split())}".replace("  ", " ") for item in rest.split(",")}
        elif value:
            meanings.add(f"{key}: {value}")
    return tuple(sorted(meanings))


def _lines_changed(old: tuple[str, ...], new: tuple[str, ...], bots: list[str]) -> Iterator[Change]:
    removed, added = sorted({*old} - {*new}), sorted({*new} - {*old})
    for key in dict.fromkeys(line.partition(":")[0] for line in removed + added):
        gone, come = ([line for line in lines if line.partition(":")[0] == key] for lines in (removed, added))
        words = [
            f"{verb} '{lines[0]:.200}'" + f" and {len(lines) - 1:,} more" * bool(lines[1:])
            for verb, lines in (("loses", gone), ("gains", come))
            if lines
        ]
        summary = f"robots.txt {' and '.join(words)}" + (f", for {in_words(bots, '', '').strip()}" if bots else "")
        yield Change("setting", Gravity.MINOR, summary, bots, None, gone, come)
