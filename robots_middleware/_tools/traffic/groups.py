"""The group that the report advises for a bot: as Python for a policy, and as text for a file."""

import json
import re
from typing import NamedTuple

from ..._site.group_match import Why, match_entry, match_group
from ...bots._catalogue import catalogue
from ...bots._roles import Role, role_of
from ...robots_txt._document import RobotsTxt
from ...robots_txt._narrowing import lines_of
from ..site_view import SiteView
from .bot_tally import BotTally, Stay

_CRAWLING_TOOLS = ("Scrapy", "HTTrack", "Nutch", "Heritrix", "colly", "crawler4j")
_NEVER_ADVISED = ("search", "ads", "service")
# What a monitor, a feed reader or a check of certificates asks for.
_NO_PAGE = re.compile(r"(?i)^/\.well-known/|^/robots\.txt$|^/favicon|feed|rss|atom|\.xml$|health|status|ping")
_LEAST_PAGES = 5


class Advice(NamedTuple):
    where: str
    lines: list[str]


def may_be_shut_out(bot: BotTally, stay: Stay) -> bool:
    """False for whatever might be a webhook, a monitor, a feed reader, a search engine or a person's program."""
    # The name comes from the log, and goes into lines that the owner will paste.
    if bot.purpose in _NEVER_ADVISED or not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]*(?: [A-Za-z0-9_.-]+)*", bot.name):
        return False
    if bot.known:
        return bot.name in _CRAWLING_TOOLS if bot.purpose == "tool" else bot.name.lower() in catalogue()
    if not bot.may_crawl or stay.other_methods or role_of(stay.agent) is not Role.PROGRAM:
        return False
    pages = sum(not _NO_PAGE.search(path) for path in bot.paths)
    return pages >= (1 if bot.purpose or re.search("(?i)crawl|spider|scrap", stay.agent) else _LEAST_PAGES)


def group_for(name: str, agent: str, view: SiteView, file: RobotsTxt | None, *, everywhere: bool) -> Advice | None:
    """It closes the whole site to the bot, or else holds it to the rules for `*`.

    `file` is the robots.txt, if that is what the owner edits. None if no group would touch this bot alone.
    """
    before = file._sections if file else view.matcher.stated.sections
    rules = ["Disallow: /"] if everywhere else [f"{kind}: {path}" for kind, path in lines_of(before.everyone)]
    delay = (
        [f"Crawl-delay: {before.by_token.delays['*']:g}"] if "*" in before.by_token.delays and not everywhere else []
    )
    # Crawlers join User-agent lines until they meet a rule, so a last group that has none would take ours.
    ending = ["Disallow:"] if before.blocks and not before.blocks[-1].rules else []
    lines = [*ending, f"User-agent: {name}", *delay, *(rules or ["Disallow:"])]
    old_lines = (line.statement() for line in file._lines) if file else [view.matcher.stated.text]
    after = RobotsTxt.parse("\n".join([*old_lines, *lines]))._sections
    names = {name.lower(), name.lower().partition(" ")[0]}
    related = (entry for key, entry in catalogue().items() if key != name.lower() and names & {key, *entry.fallback})
    followers = [entry.bot for entry in related if match_entry(entry, before).group != match_entry(entry, after).group]
    if match_group(agent, after, True).why != Why.NAMED or any(bot.purpose in _NEVER_ADVISED for bot in followers):
        return None
    also = f" ({', '.join(followers)} will follow it too)" if followers else ""
    if file:
        first = ", the first of which closes the group before them" if ending else ""
        return Advice(f"put these lines at the very end of robots.txt{first}{also}", lines)
    arguments = 'disallow="/"' if everywhere else "inherit=True"
    return Advice(f"add this to the policy's rules{also}", [f"Group({json.dumps(name)}, {arguments})"])
