"""Writes costly URLs into robots.txt, so that crawlers which obey it never ask for them."""

from collections.abc import Sequence
from functools import cache

from .._plumbing.errors import PolicyError
from .._plumbing.training_signal import TRAINING_SIGNAL
from ..bots._catalogue import catalogue
from ..bots._roles import is_ad_or_store_crawler
from ..costly._options import ASSET_ENDINGS
from ..robots_txt._group import close_everything, written_rules
from ..robots_txt._lines import DISALLOW, MAX_FILE_BYTES
from ..robots_txt._narrowing import allow_beside, lines_of
from ..robots_txt._sections import Section, Sections, name_in, specificity

# `.js` alone would open `.json` too.
_ENDINGS = [*(ending for ending in ASSET_ENDINGS if ending != ".js"), ".js$", ".js?"]


def with_costly_rules(text: str, sections: Sections, patterns: Sequence[str]) -> str:
    """`sections` are those of the text. Crawlers join the groups that have one name, so ours can stand at the end."""
    assets = _asset_patterns(patterns)

    @cache
    def rules_for(section: Section) -> tuple[str, ...]:
        if close_everything(lines_of(section)):
            return ()
        allowed = (line for pattern in assets for line in allow_beside(section, pattern))
        return tuple(written_rules([*((DISALLOW, pattern) for pattern in patterns), *allowed]))

    agents_by_rules = {rules_for(sections.everyone): {"User-agent: *": None}}
    for line in (line for block in sections.blocks for line in block.agents):
        name = name_in(line.value).lower()
        entry = catalogue().get(name)
        if name not in ("", "*", TRAINING_SIGNAL) and not (entry and is_ad_or_store_crawler(entry.bot)):
            agents_by_rules.setdefault(rules_for(sections.by_token[name]), {})[line.statement()] = None
    groups = ["\n".join(["# Costly URLs", *agents, *rules, ""]) for rules, agents in agents_by_rules.items() if rules]
    text = "\n".join(filter(None, [text, *groups]))
    if len(text.encode()) > MAX_FILE_BYTES:
        raise PolicyError(
            "costly: with these patterns, robots.txt is over 500 KiB, where crawlers stop reading; use fewer"
        )
    return text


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
