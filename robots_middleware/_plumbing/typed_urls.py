"""Addresses as people type and paste them: with or without a scheme and host, and with whatever came along."""

import re

from .urls import host_of, split_url, target_of

# These end a file's name, and not a host's.
_EXTENSIONS = (
    r"(?:html?|php|aspx?|pdf|txt|xml|json|css|js|jpe?g|png|gif|svg|web[pm]|avif|ico|docx?|xlsx?|pptx?|csv|zip|gz|rss)"
)
_STARTS_WITH_HOST = re.compile(
    rf"(?:localhost|\d+(?:\.\d+){{3}}|(?:[^/?#.*\s]+\.)+(?!{_EXTENSIONS}\b)(?:[^\W\d_]+|xn--[\w-]+))(?::\d+)?(?:[/?#]|$)",
    re.I,
)
_STARTS_WITH_SCHEME = re.compile(r"[A-Za-z][A-Za-z+-]*:(?!\d)")
# What a word processor or a chat program puts around an address: spaces, invisible marks and quotation marks.
WRAPPING = " \t\r\n\u00a0\u200b\u200e\u200f\ufeff\"'`<>\u2018\u2019\u201c\u201d\u201e\u00ab\u00bb"


def split_typed(typed: str) -> tuple[str, str] | None:
    """The host, which is empty for a bare path, and the path with its query. None if it is not a web address."""
    text = typed.strip(WRAPPING)
    if re.match(r"(?i)/+https?://", text):
        text = text.lstrip("/")  # Its author was told that a path starts with a slash.
    if not _STARTS_WITH_SCHEME.match(text):
        if not (text.startswith("//") or _STARTS_WITH_HOST.match(text)):
            return "", target_of("/" + text.lstrip("/"))
        text = "https://" + text.lstrip("/")
    parts = split_url(text)
    return parts and (host_of(parts[0]), target_of(text))
