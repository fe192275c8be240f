"""Recognises the crawlers that the catalogue does not name, with the crawler-user-agents package.

That package lists everything that is not a browser, and its tags are loose: `seo` includes webhooks, and
patterns such as "Sonic" match people's apps. So a match alone is never enough.
"""

import json
import os
import re
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from importlib.util import find_spec
from typing import Any

from ._catalogue import Bot
from ._user_agent import BOT_WORD, take_apart, without_device

_PURPOSES = {"search-engine": "search", "archiver": "archiver", "ai-crawler": "crawler", "seo": "seo"}
_REGEX_SYNTAX = re.compile(r"[\[\]()|*+?^$]|\\[A-Za-z]")
_EITHER_CASE = re.compile(r"\[(\w)\w\]")
_START = 4
_LIBRARY_TAG = "http-library"
_Entry = tuple[str, Callable[[str], object] | None, Bot, list[str]]


def _listed() -> list[dict[str, Any]]:
    # Importing the package would read this file in the locale's encoding, and fail in some.
    package = find_spec("crawleruseragents")
    assert package is not None
    with open(os.path.join(os.path.dirname(package.origin or ""), "crawler-user-agents.json"), "rb") as file:
        return list(json.load(file))


def known_user_agents() -> list[str]:
    return [agent for entry in _listed() for agent in entry.get("instances", ())]


@cache
def load() -> list[_Entry]:
    """Each entry's literal text, or the search function for the few that are real regular expressions."""
    entries: list[_Entry] = []
    for entry in _listed():
        pattern, tags = entry["pattern"], entry.get("tags", [])
        literal = not _REGEX_SYNTAX.search(pattern)
        name = (pattern if literal else _EITHER_CASE.sub(r"\1", pattern)).replace("\\", "").strip("^$/ ")
        purpose = next((purpose for tag, purpose in _PURPOSES.items() if tag in tags), None)
        text, search = (pattern.replace("\\", ""), None) if literal else ("", re.compile(pattern).search)
        entries.append((text, search, Bot(name, None, purpose), tags))
    return entries


@cache
def _by_start() -> dict[str, list[int]]:
    """The entries' places, by the first letters of their text. The empty key has those that must always be tried."""
    places: dict[str, list[int]] = {}
    for place, (text, *_) in enumerate(load()):
        places.setdefault(text[:_START] if len(text) >= _START else "", []).append(place)
    return places


def _matching(user_agent: str) -> Iterator[tuple[Bot, list[str]]]:
    starts = {"", *(user_agent[place : place + _START] for place in range(len(user_agent)))} & _by_start().keys()
    for text, search, bot, tags in map(load().__getitem__, sorted(p for start in starts for p in _by_start()[start])):
        if text in user_agent and (search is None or search(user_agent)):
            yield bot, tags


def tags_of(user_agent: str) -> set[str]:
    """Loose as they are, they are good enough as a reason to serve."""
    return {tag for _, tags in _matching(without_device(user_agent)) for tag in tags}


@lru_cache(maxsize=1024)
def crawler(user_agent: str) -> Bot | None:
    """Ask it only about a client that `may_crawl`."""
    found, user_agent = None, without_device(user_agent)
    for bot, tags in _matching(user_agent):
        # A crawler may be built on an HTTP library. Any other tag raises a doubt.
        if any(tag not in _PURPOSES and tag not in (_LIBRARY_TAG, "academic") for tag in tags):
            return None
        if bot.purpose in ("search", "archiver") or (bot.purpose and BOT_WORD.search(take_apart(user_agent).text)):
            found = found or bot
    return found
