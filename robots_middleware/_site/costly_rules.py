"""Writes costly URLs into robots.txt, so that crawlers which obey it never ask for them."""

from collections.abc import Sequence, Set
from functools import cache

from .._plumbing.errors import PolicyError
from .._plumbing.training_signal import TRAINING_SIGNAL
from ..bots._catalogue import catalogue
from ..bots._roles import is_ad_or_store_crawler
from ..costly._options import ASSET_ENDINGS
from ..robots_txt._group import close_everything, written_rules
from ..robots_txt._lines import AGENT, ALLOW, DISALLOW, MAX_FILE_BYTES, Line, read_lines
from ..robots_txt._narrowing import allow_beside, lines_of
from ..robots_txt._sections import Section, Sections, name_in, specificity

# `.js` alone would open `.json` too.
_ENDINGS = [*(ending for ending in ASSET_ENDINGS if ending != ".js"), ".js$", ".js?"]


def with_costly_rules(text: str, patterns: Sequence[str]) -> str:
    """The lines join the first group of each name, since a simple parser reads no other."""
    lines = read_lines(text.encode())
    if "*" not in Sections(lines).by_token:
        lines = read_lines("\n".join(filter(None, [text, "User-agent: *\nDisallow:\n"])).encode())
    sections, assets, seen = Sections(lines, routed=True), _asset_patterns(patterns), set[str]()

    @cache
    def rules_for(section: Section) -> tuple[str, ...]:
        if close_everything(lines_of(section)):
            return ()
        allowed = (line for pattern in assets for line in allow_beside(section, pattern))
        return tuple(written_rules([*((DISALLOW, pattern) for pattern in patterns), *allowed]))

    written, done = list[str](), 0
    for block in sections.blocks:
        agents_by_rules: dict[tuple[str, ...], list[Line]] = {}
        for agent in block.agents:
            name = name_in(agent.value).lower()
            is_open = name in seen or name in ("", TRAINING_SIGNAL) or _checks_ads(name)
            agents_by_rules.setdefault(() if is_open else rules_for(sections.by_token[name]), []).append(agent)
        seen.update(name_in(agent.value).lower() for agent in block.agents)
        first = block.agents[0].number - 1
        last = max(line.number for line in (*block.rules, *block.delays, *block.fields))
        written += [line.render() for line in lines[done:first]]
        # Names that share a group but need different lines each get a copy of it.
        copies = [_with_rules(lines[first:last], set(agents), rules) for rules, agents in agents_by_rules.items()]
        written.append("\n\n".join(copies))
        done = last
    text = "\n".join([*written, *(line.render() for line in lines[done:]), ""])
    if len(text.encode()) > MAX_FILE_BYTES:
        raise PolicyError(
            "costly: with these patterns, robots.txt is over 500 KiB, where crawlers stop reading; use fewer"
        )
    return text


def _checks_ads(name: str) -> bool:
    """One that follows `*` is not spared, or giving it a group would open these URLs to it."""
    entry = catalogue().get(name)
    return bool(entry and entry.ignores_star and is_ad_or_store_crawler(entry.bot))


def _with_rules(group: Sequence[Line], agents: Set[Line], rules: Sequence[str]) -> str:
    """The group for these names alone, with the rules ahead of its own."""
    kept = [line for line in group if line.kind != AGENT or line in agents]
    start = next(place for place, line in enumerate(kept) if line.kind in (ALLOW, DISALLOW))
    own = [line for line in kept[start:] if not rules or line.render() != "Disallow:"]
    return "\n".join([*(line.render() for line in kept[:start]), *rules, *(line.render() for line in own)])


def _asset_patterns(patterns: Sequence[str]) -> list[str]:
    """For the stylesheets, scripts and images that these patterns would close."""
    # A pattern such as `/search?` is for one path, so no file can be under it.
    wide = [
        pattern for pattern in patterns if "*" in pattern.partition("?")[0] or not ("?" in pattern or "$" in pattern)
    ]
    starts = {pattern.partition("*")[0] for pattern in wide}
    found = []
    for start in sorted(start for start in starts if not any(start.startswith(other) for other in starts - {start})):
        longest = max(specificity(pattern) for pattern in wide if pattern.startswith(start))
        for ending in _ENDINGS:
            # Further stars match nothing more. They make the Allow as long as the Disallow, so that it wins.
            found.append(start + "*" * max(longest - specificity(start + ending), 1) + ending)
    return found
