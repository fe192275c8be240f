"""Works out which names a client gives as its own. A browser gives none."""

import re
import string
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import NamedTuple

from ._catalogue import CRAWLER_PURPOSES, Entry, catalogue

_BROWSER_STARTS = (
    *("mozilla", "opera", "dalvik/", "lynx/", "w3m/", "links ", "elinks", "dillo/", "netsurf/", "ucweb"),
    *("nokia", "blackberry", "samsung", "sonyericsson", "docomo/", "kddi-", "mqqbrowser"),
)
# Bots send these as browsers do, so they are never a bot's own name.
PLATFORM_WORDS = frozenset(
    """mozilla opera compatible applewebkit khtml gecko like chrome chromium safari firefox edge edg msie trident
    version mobile windows nt win64 wow64 x64 x11 x86_64 linux android macintosh intel mac os x iphone ipad cpu
    u rv en en-us build dalvik cfnetwork darwin""".split()  # noqa: SIM905
)
# People's apps send these as their name, and the same companies' crawlers have been known by them.
_BRANDS = frozenset(
    """google naver pinterest duckduckgo bing yandex baidu daum yahoo sogou ecosia brave flipboard facebook
    instagram twitter linkedin snapchat tiktok reddit kakaotalk line slack discord chatgpt claude
    perplexity""".split()  # noqa: SIM905
)
_ROLES = frozenset({"bot", "robot", "crawler", "spider"})

_WORD_CHARACTERS = (string.ascii_lowercase + string.digits + "_.-").encode()
_TO_WORDS = bytes(byte if byte in _WORD_CHARACTERS else 32 for byte in range(256))
_HINTS = ("bot", "crawl", "spider", "http", "www.", "@")
_CONTACT = re.compile(r"(?:https?:/|www\.)[^\s;)]*|(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)*\.[a-z]{2,}")
_COMPARISON = re.compile(r"\b(?:like|not|following|similar to|compatible with|based on)\s+[\w.-]+")
# Where a phone's make and model go, and these may be anything: CUBOT, Yeti.
_DEVICE = re.compile(r"\((?![^()]*compatible)[^()]*android[^()]*\)|android \([^()]*\)|\[fb[^\]]*\]", re.IGNORECASE)
_PHONE_APP = re.compile(r"cfnetwork|alamofire|okhttp|android|iphone|\bios\b")
BOT_WORD = re.compile(r"(?<!cu)bot(?![a-z])|crawl|spider")
NOT_CRAWLING = re.compile(
    r"hook|feed(?!back)|rss|reader|monitor|uptime|health|status|\bprobe|preview|unfurl|proxy|screenshot|-user\b"
)


class Client(NamedTuple):
    """Something other than a browser."""

    entry: Entry | None
    # The words that may be its name, in lower case and in order.
    words: tuple[str, ...]
    # It says that it is a bot: by such a word, or by an address at which to reach its operator.
    declared: bool

    @property
    def is_phone_app(self) -> bool:
        return not self.declared and bool(_PHONE_APP.search(" ".join(self.words)))

    def first_of(self, names: Iterable[str]) -> str | None:
        return _first_of(self.words, names)


def _first_of(words: Iterable[str], names: Iterable[str]) -> str | None:
    """The name that comes first among the words, whole. Of two that start together, the longer."""
    phrase = f" {' '.join(words)} "
    found = ((place, -len(name), name) for name in names if (place := phrase.find(f" {name} ")) >= 0)
    return min(found, default=(0, 0, None))[2]


def without_device(user_agent: str) -> str:
    return _DEVICE.sub(lambda device: device[0] if _CONTACT.search(device[0]) else " ; ", user_agent)


def _split(text: str) -> list[bytes]:
    return text.encode("ascii", "replace").translate(_TO_WORDS).split()


@cache
def _catalogue_by_first_word() -> dict[bytes, list[str]]:
    names: dict[bytes, list[str]] = {}
    for name in catalogue():
        names.setdefault(name.split()[0].encode(), []).append(name)
    return names


@lru_cache(maxsize=2048)
def identify(user_agent: str) -> Client | None:
    """None for a browser, and for no User-Agent at all."""
    text = user_agent.lower().lstrip(" '\"")
    browser_shaped = text.startswith(_BROWSER_STARTS)
    if browser_shaped and _catalogue_by_first_word().keys().isdisjoint(_split(text)):
        for hint in _HINTS:
            if hint in text:
                break
        else:
            return None

    # Internet Explorer is "compatible" too.
    is_compatible = "compatible" in text and "msie" not in text
    may_be_person = (browser_shaped or bool(_PHONE_APP.search(text))) and not is_compatible
    text, contacts = _CONTACT.subn(" ; ", without_device(text))
    text = _COMPARISON.sub(" ; ", text)
    split = [word.strip(b".") for word in _split(text)]
    words = [word.decode() for word in split]
    bot_word = bool(BOT_WORD.search(text))
    declared = bool(contacts) or bot_word

    known = _first_of(words, (name for word in split for name in _catalogue_by_first_word().get(word, ())))
    if known and catalogue()[known].bot.purpose in CRAWLER_PURPOSES and NOT_CRAWLING.search(text.replace(known, "")):
        # Feed readers and monitors add a crawler's name to their own, to be let in where it is.
        words = [word for word in words if word not in known.split()]
    elif known:
        # A name that is an ordinary word needs more than its presence: Daum is an app too.
        is_person = may_be_person and known.isalpha() and not declared
        return None if is_person else Client(catalogue()[known], (), True)

    if browser_shaped and not (contacts or (bot_word and "compatible" in words)):
        # A stray "bot" in a browser's string vouches for that word, and not for the others.
        if not bot_word:
            return None
        words = [word if BOT_WORD.search(word) else ";" for word in words]
    return Client(None, tuple(words), declared) if words or declared else None


def can_be_own(name: str, client: Client) -> bool:
    """Whether a name in robots.txt, found among the client's words, is the client's own."""
    if name in PLATFORM_WORDS or (name in _BRANDS and not client.declared):
        return False
    # "Acme Test Spider" is not the bot called Spider, and "1.0" is a version.
    return client.words[:1] == (name,) or not (name in _ROLES or name.replace(".", "").isdigit())
