"""Takes a User-Agent apart, without knowing any bot.

A User-Agent is a list of products, each a name with an optional version, and of comments in brackets:
`Mozilla/5.0 (compatible; AcmeBot/1.0; +https://acme.test)`. Most of these describe the device, or the software that
the client is built on or imitates. Only a few places hold the client's own name.
"""

import re
from itertools import pairwise
from typing import NamedTuple

# What browsers send about themselves and the device. Bots copy it, so it is never a bot's own name.
PLATFORM_WORDS = frozenset(
    """mozilla opera compatible applewebkit khtml gecko like chrome chromium safari firefox edge edg msie trident
    version mobile windows nt win64 wow64 x64 x11 x86_64 linux android macintosh intel mac os x iphone ipad cpu
    u rv en en-us build dalvik cfnetwork darwin""".split()  # noqa: SIM905
)
BROWSER_STARTS = (
    *("mozilla", "opera", "dalvik/", "lynx/", "w3m/", "links ", "elinks", "dillo/", "netsurf/", "ucweb"),
    *("nokia", "blackberry", "samsung", "sonyericsson", "docomo/", "kddi-", "mqqbrowser"),
)
BOT_WORD = re.compile(r"(?<!cu)bot(?![a-z])|crawl|spider", re.IGNORECASE)

_CONTACT = re.compile(r"(?:https?:/|www\.)[^\s;)]*|(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)*\.[a-z]{2,}", re.IGNORECASE)
_COMPARISON = re.compile(r"\b(?:like|not|following|similar to|compatible with|based on)\s+[\w.-]+", re.IGNORECASE)
# Where a phone's make and model go, and these may be anything: CUBOT, Yeti.
_DEVICE = re.compile(r"\((?![^()]*compatible)[^()]*android[^()]*\)|android \([^()]*\)|\[fb[^\]]*\]", re.IGNORECASE)
# A model is followed by its build, so a product that comes after the build is something else.
_AFTER_BUILD = re.compile(r"build/[^;]*;\s*([\w.-]+/\d[^;)]*)\)", re.IGNORECASE)
_SEPARATOR = re.compile(r"[;,()\[\]|]|\s-\s")
_PRODUCT = re.compile(r"([^/]+?)(?:/\S*|\sv?\d[\w.*-]*(?=\s|$)|$)")
_CONTACT_MARK = "@"


class Parts(NamedTuple):
    # In lower case, without the device, the contact addresses and whatever the client compares itself to.
    text: str
    # Where to reach its operator: URLs and e-mail addresses.
    contacts: list[str]
    # The names of all its products, as written.
    products: list[str]
    # The product that it starts with, unless that is a browser's.
    leading: str | None
    # The products in the places where a bot names itself: after "compatible", with a word such as "bot" in them,
    # or just before a contact address.
    introduced: list[str]


def without_device(user_agent: str) -> str:
    def replacement(device: re.Match[str]) -> str:
        return device[0] if _CONTACT.search(device[0]) else f" ; {''.join(_AFTER_BUILD.findall(device[0]))} ; "

    return _DEVICE.sub(replacement, user_agent)


def take_apart(user_agent: str) -> Parts:
    user_agent = without_device(user_agent.lstrip(" '\""))
    text = _COMPARISON.sub(" ; ", _CONTACT.sub(f" ;{_CONTACT_MARK}; ", user_agent))
    names = [
        name
        for item in _SEPARATOR.split(text)
        for product in _PRODUCT.findall(" ".join(item.split()))
        if (name := product.strip(" +-:.'\"")) and (name.lower() == "compatible" or not _is_platform(name))
    ]
    products = [name for name in names if name.lower() not in ("compatible", _CONTACT_MARK)]
    introduced = [
        *(name for name in products if BOT_WORD.search(name)),
        *(name for before, name in pairwise(names) if before.lower() == "compatible"),
        *(name for name, after in pairwise(names) if after == _CONTACT_MARK),
    ]
    starts_with_name = products and text.startswith(products[0][:3]) and not text.lower().startswith(BROWSER_STARTS)
    return Parts(
        text.lower(),
        _CONTACT.findall(user_agent),
        products,
        products[0] if starts_with_name else None,
        [name for name in dict.fromkeys(introduced) if name in products],
    )


def _is_platform(name: str) -> bool:
    return all(word in PLATFORM_WORDS or not word[0].isalpha() for word in name.lower().split()) and (
        name != _CONTACT_MARK and not re.search(r"\d[A-Za-z]{3}", name)  # 80legs and 360Spider are names
    )
