"""Which group of a robots.txt a client obeys, going by each bot's own way of reading it."""

from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple

from ..bots import _long_tail
from ..bots._catalogue import CRAWLER_PURPOSES, Bot, Entry, catalogue
from ..bots._identify import ROLES, Client, Kind, identify
from ..bots._user_agent import PLATFORM_WORDS
from ..robots_txt._sections import Naming, Section, Sections

# A file with more names than this from outside the catalogue is taken for a public block list.
MOST_HAND_PICKED_NAMES = 20


class Why(StrEnum):
    NAMED = "named"
    FALLBACK = "fallback"
    STAR = "*"
    IGNORES_STAR = "ignores *"


class Reading(NamedTuple):
    bot: Bot | None
    why: Why
    # The name that selects its group, as the file spells it. None if no group applies.
    group: str | None
    section: Section
    delay: float | None
    # Whether we may refuse the client for what that section disallows.
    binding: bool = False
    # Other sections that the client might be obeying. It is refused only if these disallow the URL too.
    doubts: tuple[Section, ...] = ()


def _reading(bot: Bot | None, why: Why, groups: Naming, name: str, binding: bool = False, *doubts: Section) -> Reading:
    return Reading(bot, why, groups.written.get(name), groups[name], groups.delays.get(name), binding, doubts)


def read_as(user_agent: str, sections: Sections, long_tail: bool) -> Reading:
    """With `long_tail`, crawlers that the catalogue does not know are recognised too, and held to `*`."""
    client, groups = identify(user_agent), sections.by_token
    if client and client.entry:
        return read_as_entry(client.entry, sections)
    crawler = _long_tail.crawler(user_agent) if client and client.may_crawl and long_tail else None
    if client and (name := _own_name_in(sections.by_whole_name, client, is_crawler=bool(crawler))):
        bot = Bot(sections.by_whole_name.written[name], None, crawler and crawler.purpose)
        return _reading(bot, Why.NAMED, sections.by_whole_name, name, True, *([groups[name]] if name in groups else ()))
    if crawler is None:
        return _reading(None, Why.STAR, groups, "*")
    # We do not know an uncatalogued crawler's token. "coccocbot-image" may well obey a "coccocbot" group.
    text = user_agent.lower()
    resembling = (name for name in groups.blocks if len(name) > 2 and name in text and name not in PLATFORM_WORDS)
    return _reading(crawler, Why.STAR, groups, "*", True, *map(groups.__getitem__, resembling))


def read_as_token(name: str, sections: Sections) -> Reading:
    """For a crawler that has exactly this lower-case name, and no habits of its own."""
    is_named = name in sections.by_token and name != "*"
    return _reading(None, Why.NAMED if is_named else Why.STAR, sections.by_token, name if is_named else "*")


def read_as_entry(entry: Entry, sections: Sections, known: Mapping[str, Entry] | None = None) -> Reading:
    """`known` is the catalogue that the entry is from, if it is not today's."""
    bot, groups = entry.bot, sections.by_token
    crawls = bot.purpose in CRAWLER_PURPOSES and not entry.control_only
    doubts = [groups[name] for name, other in (known or catalogue()).items() if other.sent_as == bot and name in groups]
    if bot.lower() in groups:
        return _reading(bot, Why.NAMED, groups, bot.lower(), not entry.control_only, *doubts)
    for name in entry.fallback:
        if name in groups:
            return _reading(bot, Why.FALLBACK, groups, name, crawls, *doubts)
    if entry.ignores_star:
        return _reading(bot, Why.IGNORES_STAR, groups, "")
    return _reading(bot, Why.STAR, groups, "*", crawls, *doubts, *(groups[n] for n in entry.maybe if n in groups))


def is_block_list(groups: Naming) -> bool:
    return len(groups.blocks.keys() - catalogue().keys()) > MOST_HAND_PICKED_NAMES


def _own_name_in(groups: Naming, client: Client, *, is_crawler: bool) -> str | None:
    # An owner may name an app on purpose. A public list that holds "Bolt" does not mean the app of that name.
    if client.kind == Kind.APP and not is_crawler and is_block_list(groups):
        return None
    names = [name.lower() for name in client.names]
    if client.kind == Kind.DECLARED and client.may_crawl:
        # "Sogou inst spider" obeys a group for Sogou, as crawlers do that read only a name's first word.
        names += [word for name in names if (word := name.split()[0]) not in ROLES]
    return next((name for name in names if name in groups and name not in PLATFORM_WORDS), None)
