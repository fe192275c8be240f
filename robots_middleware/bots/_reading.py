"""Which group of a robots.txt a client obeys, going by each bot's own way of reading it."""

from collections.abc import Collection, Mapping
from enum import StrEnum
from typing import NamedTuple

from . import _long_tail
from ._catalogue import CRAWLER_PURPOSES, Bot, Entry, catalogue
from ._identify import PLATFORM_WORDS, can_be_own, identify


class Why(StrEnum):
    NAMED = "named"
    FALLBACK = "fallback"
    STAR = "*"
    IGNORES_STAR = "ignores *"


class Reading(NamedTuple):
    bot: Bot | None
    group: str  # a lower-case name or "*"; empty when no group applies
    why: Why
    # Whether we may refuse the client for what that group disallows.
    binding: bool = False
    # Other groups that the client might be obeying. It is refused only if these disallow the URL too.
    doubts: tuple[str, ...] = ()


_UNIDENTIFIED = Reading(None, "*", Why.STAR)


def read_as(user_agent: str, names: Collection[str], written: Mapping[str, str], long_tail: bool) -> Reading:
    """`names` holds every name that selects a group. `written` holds the whole ones, with their spelling.

    They differ for a name of several words, whose first word also selects the group. A crawler reads it so,
    but "ChatGPT Agent" is no reason to refuse the app that calls itself "ChatGPT".
    """
    client = identify(user_agent)
    if client is None:
        return _UNIDENTIFIED
    if client.entry:
        return read_as_entry(client.entry, names)
    crawler = _long_tail.crawler(user_agent, client) if long_tail else None
    name = client.first_of(name for name in (names if crawler else written) if can_be_own(name, client))
    if name:
        return Reading(Bot(written.get(name, name), None, crawler and crawler.purpose), name, Why.NAMED, True)
    if crawler is None:
        return _UNIDENTIFIED
    return Reading(crawler, "*", Why.STAR, True, _names_resembling(user_agent, names))


def read_as_entry(entry: Entry, names: Collection[str]) -> Reading:
    bot = entry.bot
    crawls = bot.purpose in CRAWLER_PURPOSES and not entry.control_only
    doubts = tuple(name for name, other in catalogue().items() if other.sent_as == bot and name in names)
    if bot.lower() in names:
        return Reading(bot, bot.lower(), Why.NAMED, not entry.control_only, doubts)
    for name in entry.fallback:
        if name in names:
            return Reading(bot, name, Why.FALLBACK, crawls, doubts)
    if entry.ignores_star:
        return Reading(bot, "", Why.IGNORES_STAR)
    return Reading(bot, "*", Why.STAR, crawls, doubts + tuple(name for name in entry.maybe if name in names))


def _names_resembling(user_agent: str, names: Collection[str]) -> tuple[str, ...]:
    """We do not know an uncatalogued crawler's token. "coccocbot-image" may well obey a "coccocbot" group."""
    text = user_agent.lower()
    return tuple(name for name in names if len(name) > 2 and name in text and name not in PLATFORM_WORDS)
