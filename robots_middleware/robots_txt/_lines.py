"""Splits a robots.txt into lines, accepting the mistakes that Google's parser accepts, and writes them back."""

import codecs
import re
from functools import lru_cache
from typing import NamedTuple

from .._plumbing.urls import percent_encode

MAX_FILE_BYTES = 500 * 1024
MAX_LINE_BYTES = 16_663

AGENT, ALLOW, DISALLOW, SITEMAP, DELAY = "User-agent", "Allow", "Disallow", "Sitemap", "Crawl-delay"
# A line with a key that the protocol does not use, one with no key, and one that is empty but for a comment.
OTHER, UNREADABLE, BLANK = "other", "unreadable", "blank"

# Keys are matched by prefix.
_SPELLINGS = {
    AGENT: ("user-agent", "useragent", "user agent"),
    ALLOW: ("allow",),
    DISALLOW: ("disallow", "dissallow", "dissalow", "disalow", "diasllow", "disallaw"),
    SITEMAP: ("sitemap", "site-map"),
    DELAY: ("crawl-delay",),
}
EXTENSION_KEYS = (
    *("Clean-param", "Content-Signal", "Content-Usage", "Domain", "Host", "License", "Noarchive"),
    *("Nofollow", "Noindex", "Request-rate", "Revisit-after", "Visit-time"),
)
_EXTENSIONS = {key.lower(): key for key in EXTENSION_KEYS}

_SPACE = " \t\v\f"
_TWO_WORDS = re.compile(r"([^ \t]+)[ \t]+([^ \t]+)")
# Invalid bytes, and what some other parser would take for a line end or a byte-order mark.
_UNPRINTABLE = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029\ufeff\ud800-\udfff]")
_NOT_ASCII = re.compile("[^\t -~]+")


class Line(NamedTuple):
    number: int
    kind: str
    key: str  # as it was written
    value: str
    text: str  # without its comment
    comment: str  # with its "#"

    @property
    def is_readable(self) -> bool:
        return self.kind in _SPELLINGS or self.key.lower() in _EXTENSIONS

    def statement(self) -> str:
        """The line in its standard spelling, without its comment."""
        if self.is_readable:
            value = self.value
            if self.kind in (ALLOW, DISALLOW):
                value = _NOT_ASCII.sub(lambda run: percent_encode(run[0], ""), value)
            elif self.kind == AGENT and value.startswith(("*\v", "*\f")):
                # Only white space after the star lets it stand for everyone, and these two are not printed.
                value = f"* {value[2:]}"
            key = self.kind if self.kind in _SPELLINGS else _EXTENSIONS[self.key.lower()]
            standard = f"{key}: {_printable(value)}".rstrip(" ")
            # Past the limit a reader would cut the line, and so change its meaning.
            if len(standard.encode()) <= MAX_LINE_BYTES:
                return standard
        return _printable(self.text)

    def render(self) -> str:
        return f"{self.statement()} {_printable(self.comment)}".strip(" ")


def _printable(text: str) -> str:
    return _UNPRINTABLE.sub("\ufffd", text)


def kind_of(key: str) -> str:
    lowered = key.lower()
    return next((kind for kind, spellings in _SPELLINGS.items() if lowered.startswith(spellings)), OTHER)


def read_lines(data: bytes) -> list[Line]:
    lines = enumerate(data.removeprefix(codecs.BOM_UTF8).splitlines(), 1)
    return [(_shared_line if number < 500 and len(raw) < 100 else _read_line)(number, raw) for number, raw in lines]


def _read_line(number: int, raw: bytes) -> Line:
    text, mark, comment = raw[:MAX_LINE_BYTES].decode("utf-8", "surrogateescape").partition("#")
    text = text.strip(_SPACE)
    key, colon, value = text.partition(":")
    if not colon:
        words = _TWO_WORDS.fullmatch(text)
        key, value = words.groups() if words else ("", "")
    key = key.strip(_SPACE)
    kind = kind_of(key) if key else UNREADABLE if text else BLANK
    return Line(number, kind, key, value.strip(_SPACE), text, (mark + comment).rstrip(_SPACE))


# Tenants' files have most of their lines in common.
_shared_line = lru_cache(maxsize=4096)(_read_line)
