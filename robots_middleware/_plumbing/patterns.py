"""Path patterns in robots.txt syntax: a prefix, with `*` for any text and a final `$` for the end."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from typing import Generic, TypeVar

from .errors import PolicyError
from .urls import PATH_DELIMITERS, decode_escapes, normalize, percent_encode

T = TypeVar("T")

MAX_PATTERN_LENGTH = 8_000
CONTROL_CHARACTER = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def check_pattern(pattern: str, argument: str) -> str:
    """A pattern from the user's code, spelt as it is written into robots.txt."""
    if CONTROL_CHARACTER.search(pattern):
        raise PolicyError(f"{argument}: {pattern!r} holds a line break or a control character; remove it")
    pattern = pattern.strip()
    if pattern.startswith("*"):
        pattern = "/" + pattern
    if not pattern.startswith("/"):
        fix = "leave out the scheme and host" if "://" in pattern else f"did you mean {'/' + pattern!r}?"
        raise PolicyError(f"{argument}: the pattern {pattern!r} must start with '/'; {fix}")
    pattern = percent_encode(pattern, PATH_DELIMITERS + "?%*$")
    if len(pattern) > MAX_PATTERN_LENGTH:
        raise PolicyError(f"{argument}: a pattern is over {MAX_PATTERN_LENGTH:,} characters; shorten it")
    return pattern


def normalize_pattern(pattern: str) -> str:
    body = pattern.removesuffix("$")
    return "*".join(map(normalize, body.split("*"))) + pattern[len(body) :]


def routed_spellings(pattern: str, *, generous: bool = False) -> set[str]:
    """A normalised pattern, and the spelling of it that can match a path which the server has decoded.

    Decoding widens a pattern: `/*%2F` would become `/*/`. So only the literal start is decoded, slashes
    excepted, unless a wider match does no harm (`generous`).
    """
    if "%" not in pattern:
        return {pattern}
    start = re.split(r"\?" if generous else r"[?*]", pattern, maxsplit=1)[0]
    characters = frozenset(PATH_DELIMITERS) - frozenset("" if generous else "/")
    return {pattern, decode_escapes(start, characters) + pattern[len(start) :]}


class _Tail:
    """What a pattern requires after its literal prefix."""

    __slots__ = ("exact", "middle", "start", "suffix")

    def __init__(self, start: int, pieces: list[str], anchored: bool) -> None:
        self.start = start
        self.exact = not pieces
        self.suffix = pieces[-1] if anchored and pieces else ""
        self.middle = [piece for piece in (pieces[:-1] if anchored else pieces) if piece]

    def fits(self, target: str) -> bool:
        # The leftmost place for a piece leaves the most room for the rest, so nothing is ever retried.
        position = self.start
        if self.exact:
            return len(target) == position
        for piece in self.middle:
            position = target.find(piece, position)
            if position < 0:
                return False
            position += len(piece)
        return target.endswith(self.suffix, position)


class _Node(Generic[T]):
    """A literal prefix, with all that applies to a target which starts with it."""

    __slots__ = ("parent", "plain", "prefix", "wild", "wild_without_query")

    def __init__(
        self, prefix: str, parent: "_Node[T] | None", plain: list[T], wild: list[tuple[str, _Tail, T]]
    ) -> None:
        self.prefix = prefix
        self.parent: _Node[T] = parent or self
        self.plain: tuple[T, ...] = (parent.plain if parent else ()) + tuple(plain)
        self.wild: tuple[list[tuple[str, _Tail, T]], ...] = parent.wild if parent else ()
        if wild:
            self.wild += (wild,)
        # Most wildcards in real files are about the query, and most targets have none.
        self.wild_without_query: tuple[list[tuple[str, _Tail, T]], ...] = parent.wild_without_query if parent else ()
        if about_path := [candidate for candidate in wild if "?" not in candidate[0]]:
            self.wild_without_query += (about_path,)


class PatternIndex(Generic[T]):
    """Finds the values of all the normalised patterns that match a normalised target.

    Patterns are sorted by literal prefix. The prefix that sorts just before a target is either a prefix of
    the target or an extension of one, so a binary search and a short climb find every candidate.
    """

    def __init__(self, entries: Iterable[tuple[str, T]]) -> None:
        by_prefix: dict[str, tuple[list[T], list[tuple[str, _Tail, T]]]] = {"": ([], [])}
        for pattern, value in entries:
            anchored = pattern.endswith("$")
            prefix, *pieces = pattern.removesuffix("$").split("*")
            plain, wild = by_prefix.setdefault(prefix, ([], []))
            if any(pieces) or (anchored and not pieces):
                wild.append((max(pieces, key=len, default=""), _Tail(len(prefix), pieces, anchored), value))
            else:
                plain.append(value)
        self._prefixes = sorted(by_prefix)
        self._nodes = [_Node("", None, *by_prefix[""])]
        for prefix in self._prefixes[1:]:
            parent = self._nodes[-1]
            while not prefix.startswith(parent.prefix):
                parent = parent.parent
            self._nodes.append(_Node(prefix, parent, *by_prefix[prefix]))

    def effort(self, target: str) -> int:
        """How many patterns with wildcards `matches` would have to try."""
        node = self._nodes[bisect_right(self._prefixes, target) - 1]
        while not target.startswith(node.prefix):
            node = node.parent
        return sum(map(len, node.wild if "?" in target else node.wild_without_query))

    def matches(self, target: str) -> tuple[T, ...]:
        node = self._nodes[bisect_right(self._prefixes, target) - 1]
        while not target.startswith(node.prefix):
            node = node.parent
        found = node.plain
        for candidates in node.wild if "?" in target else node.wild_without_query:
            for longest_piece, tail, value in candidates:
                if longest_piece in target and tail.fits(target):
                    found += (value,)
        return found
