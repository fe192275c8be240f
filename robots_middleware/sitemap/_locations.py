"""Turns what a source gives into a URL: absolute, and percent-encoded exactly once."""

import re

from .._plumbing.patterns import CONTROL_CHARACTER
from .._plumbing.urls import PATH_DELIMITERS, percent_encode, split_url

MAX_URL_LENGTH = 2047

# A path that is the same in a URL, in XML and to a router, once its letters are percent-encoded.
# `\w` covers the ASCII ranges too, but takes twice as long to test.
is_simple_path = re.compile(r"/(?!/)[A-Za-z0-9/._~\-\w]*").fullmatch

_LONE_PERCENT = re.compile(r"%(?![0-9A-Fa-f]{2})")
_ESCAPE = re.compile(r"%[0-9A-Fa-f]{2}")
_SAFE = PATH_DELIMITERS.replace("[]", "") + "?%*$"


class Unusable(Exception):
    """The message completes "the URL is ..." and does not repeat the URL, so that like cases can be counted."""


def _as_text(loc: object) -> str:
    # Django's reverse_lazy gives an object that stands for a string.
    text = str(loc).strip() if isinstance(loc, str) or hasattr(loc, "startswith") else ""
    if isinstance(loc, bytes) or not text:
        raise Unusable("empty or not text")
    if CONTROL_CHARACTER.search(text):
        raise Unusable("broken by a control character")
    return text


def _encode(text: str) -> str:
    if "%" in text:
        text = _ESCAPE.sub(lambda escape: escape[0].upper(), _LONE_PERCENT.sub("%25", text))
    return percent_encode(text, _SAFE)


def split_location(loc: object, origin: str) -> tuple[str, str]:
    """A page's origin and its encoded path and query. A fragment names a place on the same page, and is dropped."""
    text = _as_text(loc).partition("#")[0]
    parts = (origin, text) if text.startswith("/") and not text.startswith("//") else split_url(text)
    if parts is None:
        raise Unusable("neither a path that starts with '/' nor an http(s) URL")
    origin, target = parts
    target = _encode(target if target.startswith("/") else "/" + target)
    if len(origin) + len(target) > MAX_URL_LENGTH:
        raise Unusable(f"longer than {MAX_URL_LENGTH:,} characters")
    return origin, target


def absolute(loc: object, origin: str) -> str:
    return "".join(split_location(loc, origin))


def media_url(loc: object, origin: str) -> str:
    """An image, a video or a player. It may leave out the scheme, as in a page, and its fragment matters."""
    text, mark, fragment = _as_text(loc).partition("#")
    scheme = origin.partition("//")[0] if text.startswith("//") else ""
    return absolute(scheme + text, origin) + mark + _encode(fragment)
