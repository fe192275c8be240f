"""Mistakes in how a robots.txt is written. Where it is clear what was meant, the message has the corrected line."""

import re
from collections.abc import Callable, Iterator

from ..._plumbing.errors import closest
from ..._plumbing.typed_urls import WRAPPING, split_typed
from ..._plumbing.urls import split_url
from ...robots_txt._document import RobotsTxt, is_oversized, why_unreadable
from ...robots_txt._lines import (
    AGENT,
    ALLOW,
    BLANK,
    DELAY,
    DISALLOW,
    EXTENSION_KEYS,
    OTHER,
    SITEMAP,
    UNREADABLE,
    Line,
)
from ...robots_txt._sections import Block, delay_in
from .findings import Finding
from .names import as_typed_plainly, name_problem, near_miss, write

_KEYS = (AGENT, ALLOW, DISALLOW, SITEMAP, DELAY, *EXTENSION_KEYS)
_SYNONYMS = {
    **dict.fromkeys(["block", "deny", "exclude", "forbid", "hide", "not allow", "don't allow"], DISALLOW),
    **dict.fromkeys(["agent", "bot", "crawler", "robot"], AGENT),
}
# A key in the middle of a line: after a space, a separator, or a line break that was written out.
_NEXT_KEY = re.compile(
    r"(?:[\s;,]|\\n|<br ?/?>)(?=(?:user-agent|disallow|allow|sitemap|crawl-delay) ?:)"
    r"|(?<=[/*])(?=(?:user-agent|disallow):)",
    re.IGNORECASE,
)
_A_TAG = re.compile(r"\W*(?:no[ -]?index|x-robots|meta\b.*\b(?:robots|noindex)|\w+\s*:\s*noindex)", re.IGNORECASE)
# For each field: the keys that belong to another convention, and the values that it takes.
_SIGNALS = {
    "content-signal": (("train-ai", "ai-training", "ai-use"), ("yes", "no", "immediate", "reference", "full")),
    "content-usage": (("ai-train", "ai-training", "ai-input"), ("y", "n")),
}
# Looking for near misses is slow, and a file may be hostile.
_MOST_LOOKUPS = 2000


def check_syntax(document: RobotsTxt, note: Callable[[str], object] = lambda text: None) -> Iterator[Finding]:
    source = document._source
    if is_oversized(document):
        yield Finding("file-too-large", source, "Crawlers ignore whatever follows the first 500 KiB.")
    if why := why_unreadable(document):
        yield Finding("file-unreadable", source, f"No line can be read: {why}.")
        return
    yield from check_lines(document, note)
    for line in document._sections.strays:
        message = f"{quoted(line)} applies to no crawler. For all of them, write 'User-agent: *' above it."
        yield Finding("rule-outside-group", source, message, line.number)
    for block in document._sections.blocks:
        yield from _check_fusion(block, document)


def check_lines(document: RobotsTxt, note: Callable[[str], object] = lambda text: None) -> Iterator[Finding]:
    """Each line by itself."""
    source, lookups = document._source, 0
    for line in document._lines:
        lookups += line.kind in (AGENT, OTHER)
        for kind, message in _check_line(line, may_look_up=lookups <= _MOST_LOOKUPS):
            yield Finding(kind, source, message, line.number)
    if lookups > _MOST_LOOKUPS:
        note(f"Only the first {_MOST_LOOKUPS:,} names in {source} were checked for slips in spelling.")


def quoted(line: Line) -> str:
    return f"'{line.statement():.100}'"


def _check_line(line: Line, may_look_up: bool) -> Iterator[tuple[str, str]]:
    if len(joined := [part.strip(" \t;,") for part in _NEXT_KEY.split(line.text)]) > 1 and line.is_readable:
        yield "lines-joined", f"Crawlers do not see '{joined[1]:.60}' in the middle of a line. {write(*joined)}"
        return
    if line.kind in (OTHER, UNREADABLE) and _A_TAG.match(line.text):
        yield "noindex-line", f"'{line.text:.100}' does nothing in robots.txt: tags go on the page, or in its headers."
        return
    yield from _check_key(line, may_look_up)
    key = line.key.lower()
    if line.kind == AGENT:
        if problem := name_problem(line.value) or (may_look_up and near_miss(line.value)):
            yield "unknown-bot", problem
    elif line.kind in (ALLOW, DISALLOW) and line.value:
        yield from _check_pattern(line)
    elif line.kind == SITEMAP and line.value and not split_url(line.value):
        value = as_typed_plainly(line.value)
        has_host = re.match(r"(//)?[\w-]+(\.[\w-]+)+/", value)
        meant = value if split_url(value) else f"https://{'' if has_host else 'your.site/'}{value.lstrip('/')}"
        yield "relative-sitemap", f"Crawlers ignore {quoted(line)}. {write(f'Sitemap: {meant}')}"
    elif line.kind == DELAY and delay_in(line) is None:
        number = re.search(r"\d+(?:[.,]\d+)?", line.value)
        meant = number[0].replace(",", ".") if number else "5"
        yield "bad-crawl-delay", f"{quoted(line)} is not a plain number of seconds. {write(f'{DELAY}: {meant}')}"
    elif key in _SIGNALS:
        foreign_keys, values = _SIGNALS[key]
        for name, value in re.findall(r"(?<![\w/?&-])([\w-]+)\s*[=:]\s*([\w-]*)", line.value):
            if name in foreign_keys or value not in values or name != name.lower():
                yield "ai-signal-spelling", f"{line.key} does not understand '{name:.40}={value:.40}'."


def _check_key(line: Line, may_look_up: bool) -> Iterator[tuple[str, str]]:
    key = line.key.lower()
    if line.kind == UNREADABLE or line.text.startswith(("/", "http://", "https://")):
        meant = text = as_typed_plainly(line.text)
        if "sitemap" in text and split_url(text):
            meant = f"{SITEMAP}: {text}"
        elif text.startswith("/") or split_url(text):
            meant = f"{DISALLOW}: {_as_pattern(text)}"
        elif ":" not in text:
            meant = ""
        is_new = meant and meant != line.text and not line.text.startswith("//")
        yield "unreadable-line", f"Crawlers ignore '{line.text:.100}'. {write(meant) if is_new else ''}".rstrip()
    elif not line.is_readable:
        if meant_key := _SYNONYMS.get(key) or (key and may_look_up and closest(key, _KEYS, 0.75)):
            yield "misspelt-key", f"Crawlers ignore '{line.key:.40}'. Did you mean '{meant_key}: {line.value:.100}'?"
        elif key and ":" not in line.text:
            yield "unreadable-line", f"Crawlers ignore '{line.text:.100}'."
    elif (line.kind != OTHER and key != line.kind.lower()) or ":" not in line.text:
        yield "misspelt-key", f"Only some crawlers can read '{line.text:.100}'. {write(line.statement())}"


def _check_pattern(line: Line) -> Iterator[tuple[str, str]]:
    value = line.value
    meant = [
        _as_pattern(part)
        for part in re.split(r"\s*(?:[,;|]|\s(?:and|or))\s+|[,;|](?=/)|(?<=\S)\s+(?=[/*])", value)
        if part
    ]
    if not value.startswith(("/", "*")):
        kind, problem = "rule-without-slash", "matches nothing"
    elif remark := re.match(r"(\S+)\s+(?://|--|<!--|\()\s*(.*?)\)?$", value):
        kind, problem, meant = "rule-misread", "has a remark that is part of its path", [f"{remark[1]} # {remark[2]}"]
    elif meant[1:]:
        kind, problem = "rule-misread", "is read as one path"
    elif meant and meant[0] != value:
        kind, problem = "rule-misread", "is matched letter for letter"
    else:
        return
    yield (
        kind,
        f"'{line.text:.100}' {problem}. {write(*(f'{line.kind}: {pattern}'.strip() for pattern in meant or ['']))}",
    )


def _as_pattern(text: str) -> str:
    """What its author most likely meant."""
    text = text.strip(WRAPPING) if not text.isascii() else text
    host, target = split_typed(text) or ("", "")
    # A lone word with a dot in it is more likely a file than a host.
    if host and not text.startswith("//") and ("/" in text or text.startswith("www.")):
        text = target
    if not text.startswith(("/", "*")):
        text = as_typed_plainly(text).removeprefix("^").replace("\\", "/")
        if text.lower() in ("all", "everything", "none", "nothing"):
            return "/" if text.lower() in ("all", "everything") else ""
        text = (
            text.removeprefix(".") if text.startswith("./") else f"*{text}$" if re.fullmatch(r"\.\w+", text) else text
        )
        text = text if text.startswith("/") else f"/{'*' * text.startswith(('?', '&'))}{text}"
    # A space beside a slash, a separator at the end, and the escapes of regular expressions.
    return re.sub(r"(?<=/)\s+|(?<=/)[,;]$|\\(?=[.?/])", "", text)


def _check_fusion(block: Block, document: RobotsTxt) -> Iterator[Finding]:
    first, last = block.agents[0], block.agents[-1]
    if first.value.lower() == last.value.lower() or not any(r.kind == DISALLOW and r.value for r in block.rules):
        return
    between = (line for line in document._lines[first.number : last.number] if line.kind not in (AGENT, BLANK))
    if line := next((line for line in between if line.kind != UNREADABLE), None):
        key = line.statement().partition(":")[0]
        message = f"{key:.40} does not end a group, so '{first.value:.60}' also gets the rules for '{last.value:.60}'."
        yield Finding("groups-fused", document._source, message, line.number)
