"""Mistakes in the value of a User-agent line."""

import re
import unicodedata
from functools import cache

from ..._plumbing.errors import closest
from ...bots import _long_tail
from ...bots._catalogue import catalogue
from ...bots._identify import identify
from ...robots_txt._sections import name_in

_EVERYONE = re.compile(r"(all|any|every)(one|body)?( ?(ro)?bots?| ?crawlers?| search engines)?|(ro)?bots|crawlers")
_ALL_AI = re.compile(r"(all )?(ai|llms?)([ _-]?(bots?|crawlers?|agents?|scrapers?))?")
_AI_CRAWLERS = ("GPTBot", "ClaudeBot", "Google-Extended", "CCBot")
# Companies and products, which people write in place of their crawlers' names.
CRAWLERS_OF = {
    **dict.fromkeys(["chatgpt", "chat gpt", "openai", "open ai", "gpt"], ("GPTBot", "OAI-SearchBot", "ChatGPT-User")),
    **dict.fromkeys(["claude", "anthropic"], ("ClaudeBot", "Claude-SearchBot", "Claude-User")),
    **dict.fromkeys(["gemini", "bard"], ("Google-Extended",)),
    **dict.fromkeys(["bing", "microsoft", "copilot"], ("bingbot",)),
    **dict.fromkeys(["common crawl", "commoncrawl"], ("CCBot",)),
    "ahrefs": ("AhrefsBot",),
    "amazon": ("Amazonbot",),
    "apple": ("Applebot",),
    "duckduckgo": ("DuckDuckBot",),
    "facebook": ("meta-externalagent", "facebookexternalhit"),
    "google": ("Googlebot",),
    "meta": ("meta-externalagent",),
    "perplexity": ("PerplexityBot", "Perplexity-User"),
    "semrush": ("SemrushBot",),
    "yahoo": ("Slurp",),
}


def as_typed_plainly(value: str) -> str:
    """Without the quotes, brackets and odd spaces that come along when text is pasted."""
    return unicodedata.normalize("NFKC", value).strip(" \t\"'`<>[]\u201c\u201d\u2018\u2019\u200b")


def write(*lines: str) -> str:
    quoted = [f"'{line:.100}'" for line in lines[:6]]
    return f"Write {quoted[0]}." if len(lines) == 1 else f"Write a line for each: {', '.join(quoted)}."


def _write_names(*names: str) -> str:
    return write(*(f"User-agent: {name}" for name in names))


@cache
def _other_real_names() -> set[str]:
    return {bot.lower() for _, _, bot, _ in _long_tail.load()}


def name_problem(value: str) -> str | None:
    name, plain = name_in(value), as_typed_plainly(value)
    if value.lower() in catalogue():
        return None
    if _EVERYONE.fullmatch(plain.lower()):
        return f"No crawler is called '{plain}'. To mean them all, w{_write_names('*')[1:]}"
    if _ALL_AI.fullmatch(plain.lower()):
        return f"No name stands for all AI crawlers. {_write_names(*_AI_CRAWLERS)}"
    if crawlers := CRAWLERS_OF.get(plain.lower()):
        return f"'{plain}' is not the name of a crawler. {_write_names(*crawlers)}"
    if several := _several_names(plain):
        return f"Only the first name in '{value:.60}' counts. {_write_names(*several)}"
    if plain.lower().startswith("mozilla/") and (client := identify(plain)) and client.is_bot and client.names:
        return f"Crawlers look for their name, and not for their whole User-Agent. {_write_names(client.names[0])}"
    if not name and "*" in plain and plain.strip("*. ").lower() not in ("", *catalogue()):
        return f"'{value:.60}' names no crawler, since a name has no wildcards. Give each bot's whole name."
    if not name:
        meant = name_in(plain) or name_in(plain.lstrip("*. "))
        return (
            f"'{value:.60}' names no crawler. {_write_names(meant if meant.lower() in catalogue() else meant or '*')}"
        )
    return None


def _several_names(value: str) -> list[str]:
    listed = [name for part in re.split(r"[,;|]", value) if (name := as_typed_plainly(part))]
    if len(listed) > 1 and "(" not in value:
        return listed
    words = [word for word in re.split(r"[\s/&+]+", value) if word.lower() not in ("and", "or", "")]
    known = [word for word in words if word == "*" or word.lower() in catalogue()]
    return words if len(known) > 1 and "(" not in value and value.lower() not in _other_real_names() else []


def near_miss(value: str) -> str | None:
    """Slow."""
    name = name_in(value)
    if name.lower() in catalogue() or name.lower() in _other_real_names():
        return None
    known = [entry.bot for entry in catalogue().values()]
    same_letters = [bot for bot in known if len(bot) == len(name) and sorted(bot.lower()) == sorted(name.lower())]
    meant = closest(name, known, 0.88) or closest(name, same_letters, 0.8)
    # "YandexNews" and "msnbot-media" extend a name; a slip keeps about the same length.
    # Nor is "SemrushBot-BA" a slip for its sibling "SemrushBot-SWA".
    family, _, member = name.lower().rpartition("-")
    is_sibling = family in catalogue() and len(member) <= 4
    if meant and abs(len(meant) - len(name)) <= 2 and not is_sibling:
        return f"No crawler that we know is called '{name}'. Did you mean 'User-agent: {meant}'?"
    return None
