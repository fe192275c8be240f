"""Which group of a robots.txt a client obeys, going by each bot's own way of reading it, and the verdict."""

from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple

from .._plumbing.signer import name_of
from ..bots import _long_tail
from ..bots._catalogue import CRAWLER_PURPOSES, Bot, Entry, by_signer, catalogue
from ..bots._identify import ROLES, Client, Kind, identify
from ..bots._user_agent import PLATFORM_WORDS
from ..robots_txt._sections import Naming, Rule, Section, Sections

# A file with more names than this from outside the catalogue is taken for a public block list.
MOST_HAND_PICKED_NAMES = 20


class Why(StrEnum):
    NAMED = "named"
    FALLBACK = "fallback"
    STAR = "*"
    IGNORES_STAR = "ignores *"


class GroupMatch(NamedTuple):
    bot: Bot | None
    why: Why
    # The name that selects its group, as the file spells it. None if no group applies.
    group: str | None
    section: Section
    delay: float | None
    # Whether we may refuse the client for what that section disallows.
    binding: bool = False
    # Other sections that the client might be obeying. It is refused only if these disallow the URL too.
    # For a client that `*` does not bind, such as a webhook, one is its group without what that inherits from `*`.
    doubts: tuple[Section, ...] = ()


def _group_match(
    bot: Bot | None, why: Why, groups: Naming, name: str, binding: bool = False, *doubts: Section
) -> GroupMatch:
    return GroupMatch(bot, why, groups.written.get(name), groups[name], groups.delays.get(name), binding, doubts)


def match_group(claim: str, sections: Sections, long_tail: bool) -> GroupMatch:
    """With `long_tail`, crawlers that the catalogue does not know are recognised too, and held to `*`."""
    user_agent, _, signer = claim.partition("\n")
    match, client = _match_user_agent(user_agent, sections, long_tail), identify(claim)
    if not (signer and client) or match.why == Why.NAMED:
        return match
    entry = client.entry
    # A catalogued bot obeys its own groups, whatever signer it shares with its operator's others.
    if entry and entry is not by_signer().get(signer):
        return match
    if entry and entry.bot.lower() in sections.by_token:
        return match_entry(entry, sections)
    # Its host goes on naming a signer once the catalogue has it. Public lists write "ChatGPT Agent".
    for name in name_of(signer), *([entry.bot.lower().replace("-", " ")] if entry else ()):
        if name in sections.by_whole_name and name not in PLATFORM_WORDS:
            return _match_name(name, entry.bot if entry else Bot(name), sections, is_crawler=False)
    return match_entry(entry, sections) if entry and not match.binding else match


def _match_name(name: str, bot: Bot, sections: Sections, *, is_crawler: bool) -> GroupMatch:
    doubts = [sections.by_token[name]] if name in sections.by_token else []
    if sections.as_written and not is_crawler:
        doubts.append(sections.as_written.by_whole_name[name])
    return _group_match(bot, Why.NAMED, sections.by_whole_name, name, True, *doubts)


def _match_user_agent(user_agent: str, sections: Sections, long_tail: bool) -> GroupMatch:
    client, groups = identify(user_agent), sections.by_token
    if client and client.entry:
        return match_entry(client.entry, sections)
    crawler = _long_tail.crawler(user_agent) if client and client.may_crawl and long_tail else None
    if client and (name := _own_name_in(sections.by_whole_name, client, is_crawler=bool(crawler))):
        bot = Bot(sections.by_whole_name.written[name], None, crawler and crawler.purpose)
        return _match_name(name, bot, sections, is_crawler=bool(crawler))
    if crawler is None:
        return _group_match(None, Why.STAR, groups, "*")
    # We do not know an uncatalogued crawler's token. "coccocbot-image" may well obey a "coccocbot" group.
    text = user_agent.lower()
    resembling = (name for name in groups.blocks if len(name) > 2 and name in text and name not in PLATFORM_WORDS)
    return _group_match(crawler, Why.STAR, groups, "*", True, *map(groups.__getitem__, resembling))


def match_token(name: str, sections: Sections) -> GroupMatch:
    """For a crawler that has exactly this lower-case name, and no habits of its own."""
    is_named = name in sections.by_token and name != "*"
    return _group_match(None, Why.NAMED if is_named else Why.STAR, sections.by_token, name if is_named else "*")


def match_entry(entry: Entry, sections: Sections, known: Mapping[str, Entry] | None = None) -> GroupMatch:
    """`known` is the catalogue that the entry is from, if it is not today's."""
    bot, groups = entry.bot, sections.by_token
    crawls = bot.purpose in CRAWLER_PURPOSES and not entry.control_only
    doubts = [groups[name] for name, other in (known or catalogue()).items() if other.sent_as == bot and name in groups]
    if bot.lower() in groups:
        if sections.as_written and (entry.ignores_star or not crawls):
            doubts.append(sections.as_written.by_token[bot.lower()])
        return _group_match(bot, Why.NAMED, groups, bot.lower(), not entry.control_only, *doubts)
    for name in entry.fallback:
        if name in groups:
            return _group_match(bot, Why.FALLBACK, groups, name, crawls, *doubts)
    if entry.ignores_star:
        return _group_match(bot, Why.IGNORES_STAR, groups, "")
    return _group_match(bot, Why.STAR, groups, "*", crawls, *doubts, *(groups[n] for n in entry.maybe if n in groups))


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


class Verdict(NamedTuple):
    group_match: GroupMatch
    rule: Rule | None
    # True if enforcement applies to this client and every group that it might obey disallows the path.
    breach: bool

    @property
    def allowed(self) -> bool:
        return self.rule is None or self.rule.allow

    @property
    def statement(self) -> str | None:
        return self.rule.line.statement() if self.rule else None


def judge(group_match: GroupMatch, target: str, method: str = "GET") -> Verdict:
    rule = group_match.section.winner(target)
    disallowed = rule is not None and not rule.allow and is_held(group_match, method)
    return Verdict(group_match, rule, disallowed and not any(section.allows(target) for section in group_match.doubts))


def is_held(group_match: GroupMatch, method: str) -> bool:
    """Whether we hold the client to its group. Crawlers only read, so under `*` any other method is no crawl."""
    return group_match.binding and (group_match.why != Why.STAR or method in ("GET", "HEAD"))


def delay_for(group_match: GroupMatch) -> float | None:
    """The Crawl-delay that throttling enforces. A search engine is slowed only by a group that names it."""
    is_search = group_match.bot and group_match.bot.purpose == "search"
    return None if is_search and group_match.why != Why.NAMED else group_match.delay
