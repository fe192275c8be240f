"""What kind of treatment a client needs at a costly URL, going by its User-Agent."""

import re
from enum import Enum
from functools import lru_cache

from . import _long_tail
from ._catalogue import Bot
from ._identify import APP_STACK, NOT_CRAWLING, Kind, identify
from ._visitors import visitor


class Role(Enum):
    # A person's, an agent's that browses for one, or a scraper's that says the same.
    BROWSER = "browser"
    SEARCH_ENGINE = "search engine"
    # It cannot press a button, and does not crawl: an app, a link preview, a feed reader, a monitor. Or it checks ads.
    # Or it is Google's, whose crawlers share one crawl rate, so that turning one away would slow them all.
    SERVICE = "service"
    # Any other crawler, or an HTTP library.
    PROGRAM = "program"


_SERVICE_PURPOSES = ("ads", "preview", "service", "ai-assistant")
_SERVICE_TAGS = frozenset({"advertising", "feed-reader", "monitoring", "social-preview"})
# The usual browsers, with nothing added. A flood has many of these, and they need no closer look.
_is_plain_browser = re.compile(
    r"Mozilla/5\.0 \((?:Windows|Macintosh|X11|Linux|iPhone|iPad|Android)[^()]*\)(?: \(KHTML, like Gecko\)"
    r"| Mobile| (?:AppleWebKit|Chrome|CriOS|Edg|Firefox|Gecko|Mobile|OPR|Safari|Version)/[\w.]+)+"
).fullmatch


def is_ad_or_store_crawler(bot: Bot) -> bool:
    """What they may not fetch cannot be advertised or sold."""
    return bot.purpose == "ads" or bot == "Storebot-Google"


@lru_cache(maxsize=1024)
def role_of(user_agent: str) -> Role:
    client = identify(user_agent)
    if client is None and (not user_agent or _is_plain_browser(user_agent)):
        return Role.BROWSER
    if client and client.entry:
        bot = client.entry.bot
        if client.entry.in_browser and bot.purpose == "ai-assistant":
            return Role.BROWSER
        if bot.purpose in _SERVICE_PURPOSES or bot.operator == "Google":
            return Role.SERVICE
        return Role.SEARCH_ENGINE if bot.purpose == "search" else Role.PROGRAM
    # The last is our own audit.
    if (
        (client and client.kind == Kind.APP)
        or APP_STACK.search(user_agent.lower())
        or user_agent == "robots-middleware"
    ):
        return Role.SERVICE
    if (seen := visitor(user_agent, None)) and seen.bot and seen.bot.purpose == "search":
        return Role.SEARCH_ENGINE
    if NOT_CRAWLING.search(user_agent.lower()) or not _SERVICE_TAGS.isdisjoint(_long_tail.tags_of(user_agent)):
        return Role.SERVICE
    return Role.PROGRAM if client else Role.BROWSER
