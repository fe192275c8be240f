"""Who a client is, going by what it claims. The rules play no part."""

import re
import string
from enum import StrEnum
from functools import cache, lru_cache
from typing import NamedTuple

from .._plumbing.signer import name_of
from ._catalogue import CRAWLER_PURPOSES, Bot, Entry, by_name_sent, by_signer, peoples_names, tools
from ._user_agent import BOT_WORD, BROWSER_STARTS, Parts, take_apart

_WORD_CHARACTERS = (string.ascii_lowercase + string.digits + "_.-").encode()
_TO_WORDS = bytes(byte if byte in _WORD_CHARACTERS else 32 for byte in range(256))
_HINTS = ("bot", "crawl", "spider", "http", "www.", "@")
# The networking code of phone and desktop apps.
APP_STACK = re.compile(r"cfnetwork|alamofire|okhttp|dalvik|electron/")
PHONE = re.compile(r"android|iphone|ipad|\bios\b")
COMPUTER = re.compile(r"windows|macintosh|mac ?os|os x|darwin|linux|x11|browser|midp")
_BROWSER_NAME = re.compile(r"\b(?:chrome|firefox|version|msie|opera|midp)\b")
_OPERATOR = re.compile(r"\+ ?(?:http|www)|@")
ROLES = ("bot", "robot", "crawler", "spider")
NOT_CRAWLING = re.compile(
    r"hook|feed(?!back)|rss|reader|monitor|uptime|health|status|\bprobe|preview|unfurl|proxy|screenshot|-user\b"
)


class Kind(StrEnum):
    CATALOGUED = "catalogued"
    # Software that anyone may point at a site, such as Scrapy or Wget.
    TOOL = "tool"
    # It says that it is automatic: by a word such as "bot", or by an address at which to reach its operator.
    DECLARED = "declared"
    # It gives a name and nothing else, so it may be a script or a person's program.
    UNDECLARED = "undeclared"
    # It gives a name, and runs on a person's phone or computer.
    APP = "app"
    # It gives a signer that the catalogue does not have.
    SIGNER = "signer"


class Client(NamedTuple):
    """Anything but a browser."""

    kind: Kind
    # The names that it gives as its own, as written. The first is the one to call it by.
    names: tuple[str, ...]
    # Its name in the catalogue, for a catalogued bot or a tool.
    bot: Bot | None = None
    entry: Entry | None = None
    # Nothing about it suggests a phone app, a feed reader, a monitor or a webhook.
    may_crawl: bool = False

    @property
    def is_bot(self) -> bool:
        return self.kind not in (Kind.UNDECLARED, Kind.APP)


def _split(text: str) -> list[bytes]:
    return text.encode("ascii", "replace").translate(_TO_WORDS).split()


@cache
def _known_by_first_word() -> dict[bytes, list[str]]:
    """The names of bots and tools. Of two that start alike, the longer comes first."""
    names: dict[bytes, list[str]] = {}
    for name in sorted([*by_name_sent(), *tools()], key=len, reverse=True):
        names.setdefault(_split(name)[0], []).append(name)
    return names


@lru_cache(maxsize=2048)
def identify(claim: str) -> Client | None:
    """None for a browser, and for no User-Agent at all."""
    user_agent, _, signer = claim.partition("\n")
    if signer:
        # One signer may have several bots, so a catalogued name says more.
        if (client := identify(user_agent)) and client.entry:
            return client
        if entry := by_signer().get(signer):
            return Client(Kind.CATALOGUED, (entry.bot,), entry.bot, entry)
        return Client(Kind.SIGNER, (name_of(signer),))
    text = user_agent.lower().lstrip(" '\"")
    browser_shaped = text.startswith(BROWSER_STARTS)
    # Nearly every browser is cleared here, without being taken apart.
    if browser_shaped and _known_by_first_word().keys().isdisjoint(_split(text)):
        for hint in _HINTS:
            if hint in text:
                break
        else:
            return None
    return _examine(text, take_apart(user_agent), browser_shaped)


def _examine(text: str, parts: Parts, browser_shaped: bool) -> Client | None:
    # Internet Explorer is "compatible" too.
    says_compatible = "compatible" in text and "msie" not in text
    has_bot_word = bool(BOT_WORD.search(parts.text))
    hints_at_bot = has_bot_word or bool(parts.contacts)
    # An app may be called Tweetbot, and may give its maker's address. It does not do both.
    in_app = bool(APP_STACK.search(text)) and not says_compatible and not (has_bot_word and parts.contacts)
    on_phone = bool(PHONE.search(text) or in_app) and not says_compatible
    on_device = on_phone or (not says_compatible and (browser_shaped or bool(COMPUTER.search(text))))

    known = _catalogued_name(parts.text)
    entry = by_name_sent().get(known)
    if entry and entry.bot.purpose in CRAWLER_PURPOSES and NOT_CRAWLING.search(parts.text.replace(known, "")):
        # Feed readers and monitors add a crawler's name to their own, to be let in where it is.
        parts = parts._replace(introduced=[name for name in parts.introduced if known not in name.lower()])
    elif entry:
        # A name that is an ordinary word needs more than its presence: Daum is an app too.
        is_expected = entry.in_browser and not on_phone and known in map(str.lower, parts.products)
        is_doubtful = on_device and not (hints_at_bot or is_expected or known.endswith("preview"))
        is_person = known.isalpha() and ((in_app and not parts.contacts) or is_doubtful)
        return None if is_person else Client(Kind.CATALOGUED, (entry.bot,), entry.bot, entry)

    leading = [parts.leading] if parts.leading else []
    may_crawl = not NOT_CRAWLING.search(parts.text) and (bool(parts.contacts) or not in_app)
    may_crawl &= hints_at_bot or not on_phone
    if tool := _tool(parts):
        return Client(Kind.TOOL, _distinct([tool, *leading, *parts.introduced]), tool, may_crawl=may_crawl)
    if browser_shaped and not hints_at_bot:
        return None
    # A stray "bot" in a browser's string vouches for that product, and not for the others.
    vouched = bool(parts.contacts) or (has_bot_word and "compatible" in parts.text)
    names = _distinct([*leading, *(name for name in parts.introduced if vouched or BOT_WORD.search(name))])
    # People's programs link to their maker too. On a device, it takes the "+" or the e-mail address of a bot.
    gives_operator = parts.contacts and (not on_device or (not on_phone and _OPERATOR.search(text)))
    # An app's name may hold such a word too: Spider Solitaire.
    is_app = in_app or (on_phone and not browser_shaped and not parts.contacts)
    if not is_app and (gives_operator or BOT_WORD.search(" ".join([parts.text, *parts.contacts]))):
        return Client(Kind.DECLARED, names, may_crawl=may_crawl)
    names = tuple(name for name in names if name.lower() not in peoples_names())
    return (
        Client(Kind.APP if on_device else Kind.UNDECLARED, names, may_crawl=may_crawl) if names or may_crawl else None
    )


def _distinct(names: list[str]) -> tuple[str, ...]:
    """A bare role is a name only for a client that has no other: "Acme (spider)" is not the bot called Spider."""
    proper = [name for name in names if name.lower() not in ROLES]
    return tuple(dict.fromkeys(proper or names))


def _catalogued_name(text: str) -> str:
    """The first of the catalogue's names that stands in the text as whole words. Empty if there is none."""
    words = [word.strip(b".") for word in _split(text)]
    for place, word in enumerate(words):
        for name in _known_by_first_word().get(word, ()):
            if name in by_name_sent() and words[place : place + name.count(" ") + 1] == name.encode().split():
                return name
    return ""


def _tool(parts: Parts) -> Bot | None:
    """A tool that an app or a bot is merely built on does not count: `MyApp/1.0 Wget/1.21`."""
    if parts.leading:
        # Some give their language first: `Python/3.11 aiohttp/3.9`.
        own = parts.products[1::-1] if parts.leading.lower() in ("python", "ruby") else [parts.leading]
    else:
        # A scripted browser puts its name where a person's browser has its own.
        own = parts.introduced + ([] if _BROWSER_NAME.search(parts.text) else parts.products[:1])
    return next((tools()[name.lower()] for name in own if name.lower() in tools()), None)


def name_given(claim: str) -> Bot | None:
    """The name of a catalogued bot or of a signer, whatever the rules are."""
    client = identify(claim)
    if client and client.kind == Kind.SIGNER:
        return Bot(client.names[0])
    return client.entry.bot if client and client.entry else None


def lists_pages(user_agent: str) -> bool:
    """Whether it is a bot that lists pages, and so must never get a hidden one without its tag."""
    client = identify(user_agent)
    return bool(client and client.entry and client.entry.bot.purpose in ("search", "ai-search"))
