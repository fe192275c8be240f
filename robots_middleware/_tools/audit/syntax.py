"""Mistakes in how a robots.txt is written."""

import re
from collections.abc import Iterator
from functools import cache

from ..._plumbing.errors import closest
from ..._plumbing.urls import split_url
from ...bots import _long_tail
from ...bots._catalogue import catalogue
from ...robots_txt._document import RobotsTxt, is_oversized, is_unreadable
from ...robots_txt._lines import AGENT, ALLOW, DELAY, DISALLOW, EXTENSION_KEYS, OTHER, SITEMAP, UNREADABLE, Line
from ...robots_txt._sections import Block, delay_in, name_in
from .findings import Finding

_KEYS = (AGENT, ALLOW, DISALLOW, SITEMAP, DELAY, *EXTENSION_KEYS)
# For each field: the keys that belong to another convention, and the values that it takes.
_SIGNALS = {
    "content-signal": (("train-ai", "ai-training", "ai-use"), ("yes", "no", "immediate", "reference", "full")),
    "content-usage": (("ai-train", "ai-training", "ai-input"), ("y", "n")),
}
# Looking for near misses is slow, and a file may be hostile.
_MOST_LOOKUPS = 2000


def check_syntax(document: RobotsTxt) -> Iterator[Finding]:
    source = document._source
    if is_oversized(document):
        yield Finding("file-too-large", source, "Crawlers ignore whatever follows the first 500 KiB.")
    if is_unreadable(document):
        yield Finding("file-unreadable", source, "No line can be read: is it an HTML page, or UTF-16?")
        return
    lookups = 0
    for line in document._lines:
        lookups += line.kind in (AGENT, OTHER)
        if lookups <= _MOST_LOOKUPS or line.kind not in (AGENT, OTHER):
            for kind, message in _check_line(line):
                yield Finding(kind, source, message, line.number)
    for line in document._sections.strays:
        yield Finding("rule-outside-group", source, f"{quoted(line)} applies to no crawler.", line.number)
    for block in document._sections.blocks:
        yield from _check_fusion(block, source)


def quoted(line: Line) -> str:
    return f"'{line.statement():.100}'"


def _check_line(line: Line) -> Iterator[tuple[str, str]]:
    key = line.key.lower()
    if line.kind == UNREADABLE:
        yield "unreadable-line", f"Crawlers ignore {quoted(line)}."
    elif not line.is_readable:
        if key and (meant := closest(key, _KEYS, 0.75)):
            yield "misspelt-key", f"Crawlers ignore '{line.key:.40}'. Did you mean '{meant}'?"
    elif (line.kind != OTHER and key != line.kind.lower()) or ":" not in line.text:
        yield "misspelt-key", f"Google reads '{line.text:.100}' as {quoted(line)}, but other crawlers may not."

    if line.kind == AGENT and (problem := _name_problem(line.value)):
        yield "unknown-bot", problem
    elif line.kind in (ALLOW, DISALLOW) and line.value and not line.value.startswith(("/", "*")):
        yield "rule-without-slash", f"{quoted(line)} matches nothing."
    elif line.kind == SITEMAP and line.value and not split_url(line.value):
        yield "relative-sitemap", f"Crawlers ignore {quoted(line)}."
    elif line.kind == DELAY and delay_in(line) is None:
        yield "bad-crawl-delay", f"{quoted(line)} gives no number."
    elif key == "noindex":
        yield "noindex-line", f"{quoted(line)} has no effect: noindex is not part of robots.txt."
    elif key in _SIGNALS:
        foreign_keys, values = _SIGNALS[key]
        for name, value in re.findall(r"(?<![\w/?&-])([\w-]+)\s*[=:]\s*([\w-]*)", line.value):
            if name in foreign_keys or value not in values or name != name.lower():
                yield "ai-signal-spelling", f"{line.key} does not understand '{name:.40}={value:.40}'."


@cache
def _other_real_names() -> set[str]:
    return {bot.lower() for _, _, bot, _ in _long_tail.load()}


def _name_problem(value: str) -> str | None:
    name = name_in(value)
    if not name:
        return f"'{value:.60}' names no crawler."
    if value[len(name) :].lstrip().startswith(","):
        return f"Only the first name in '{value:.60}' counts."
    if name.lower() in catalogue() or name.lower() in _other_real_names():
        return None
    known = [entry.bot for entry in catalogue().values()]
    same_letters = [bot for bot in known if len(bot) == len(name) and sorted(bot.lower()) == sorted(name.lower())]
    meant = closest(name, known, 0.88) or closest(name, same_letters, 0.8)
    # "YandexNews" and "msnbot-media" extend a name; a slip keeps about the same length.
    if meant and abs(len(meant) - len(name)) <= 2:
        return f"No crawler that we know is called '{name}'. Did you mean '{meant}'?"
    return None


def _check_fusion(block: Block, source: str) -> Iterator[Finding]:
    delay = next((line for line in block.delays if line.number < block.agents[-1].number), None)
    if delay and any(rule.kind == DISALLOW and rule.value for rule in block.rules):
        first, last = block.agents[0].value, block.agents[-1].value
        message = f"Crawl-delay does not end a group, so '{first:.60}' also gets the rules for '{last:.60}'."
        yield Finding("groups-fused", source, message, delay.number)
