"""A policy as look-up tables, which both nginx and Caddy have and call maps.

Each joins some values into one text, and gives the value of the first row whose regular expression is found in it.
The expressions keep to what both servers read, so they have no look-around.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from urllib.parse import unquote

from ..._plumbing.urls import PATH_DELIMITERS

NONE = "none"
# nginx refuses a word of more than about 4,000 bytes.
LONGEST_REGEX = 3500
_ESCAPES = re.compile(r"(%[0-7][0-9A-F]|(?:%[89A-F][0-9A-F])+)")
# After a wildcard, text that could be the end of an escape; or an escape that is not whole.
_SPLITS_AN_ESCAPE = re.compile(r"\*[0-9A-F]|%(?![0-9A-F]{2})")


class Row(NamedTuple):
    regex: str
    value: str
    comment: str = ""


class Table(NamedTuple):
    name: str
    about: str
    # With names in braces: those of other tables, and those that each server has its own word for.
    subject: str
    rows: list[Row]
    default: str = NONE


def literal(text: str) -> str:
    """Whatever could end a string or start a variable in a server's configuration is written as its code."""

    def spelt(character: str) -> str:
        if character in ".?+()[]^|*":
            return f"\\{character}"
        is_safe = character.isalnum() or character in "/_-~=&,:@%!; " or not character.isascii()
        return character if is_safe else f"\\x{ord(character):02X}"

    return "".join(map(spelt, text))


def any_of(choices: Iterable[str]) -> str:
    listed = list(dict.fromkeys(choices))
    return listed[0] if len(listed) == 1 else f"(?:{'|'.join(listed)})"


def in_batches(choices: Iterable[str], room: int = 1500) -> Iterator[str]:
    """As few alternations as will each fit into one row."""
    batch, size = list[str](), 0
    for choice in choices:
        if batch and size + len(choice) >= room:
            yield any_of(batch)
            batch, size = [], 0
        batch.append(choice)
        size += len(choice) + 1
    if batch:
        yield any_of(batch)


def pattern_regex(pattern: str, *, backtracks: bool) -> str:
    """For a normalised pattern, against a decoded path followed by its query as it was sent."""
    is_anchored = pattern.endswith("$")
    first, *rest = map(_piece_regex, re.sub(r"\*+", "*", pattern.removesuffix("$")).split("*"))
    last = f".*{rest.pop()}$" if rest and is_anchored else "$" * is_anchored
    # The first place for each piece is the best, and saying so keeps nginx from trying all the others.
    return first + "".join(f"(?>.*?{piece})" if backtracks else f".*{piece}" for piece in rest if piece) + last


def _piece_regex(piece: str) -> str:
    def escaped(escapes: str) -> str:
        text = unquote(escapes)
        if text in PATH_DELIMITERS or _is_lost_in_decoding(text):
            return f"(?i:{escapes})"
        return f"(?:{literal(text)}|(?i:{escapes}))"

    return "".join(escaped(part) if place % 2 else literal(part) for place, part in enumerate(_ESCAPES.split(piece)))


def _is_lost_in_decoding(character: str) -> bool:
    return character in "?%" or (character.isascii() and not character.isprintable()) or "\ufffd" in character


def misses_paths(pattern: str) -> bool:
    """Whether its path has an escape that a server, which has decoded the path, can no longer tell."""
    return any(_is_lost_in_decoding(unquote(escape)) for escape in _ESCAPES.findall(pattern.partition("?")[0]))


def may_match_inside_an_escape(pattern: str) -> bool:
    """`/*20` matches `/a%20b` for the middleware, but not for a server, which has decoded the path."""
    decoded = unquote(pattern)
    return bool(_SPLITS_AN_ESCAPE.search(pattern)) or "\ufffd" in decoded or not decoded.isprintable()


def fits(regex: str) -> bool:
    return len(regex.encode()) <= LONGEST_REGEX - 1500
