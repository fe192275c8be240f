"""The list of hidden pages: its lines as they are stored, and as staff type and paste them.

A stored line is `page: /about`, `section: /blog/`, `address: /shop?id=3`, or a pattern in robots.txt syntax. Releases
before 0.4.0 stored only patterns, so a stored path with no word before it hides all that starts with it.
"""

import re
from collections.abc import Container, Iterator
from typing import NamedTuple

from ..._plumbing.errors import PolicyError
from ..._plumbing.patterns import MAX_PATTERN_LENGTH, check_pattern, normalize_pattern
from ..._plumbing.typed_urls import WRAPPING, split_typed

PAGE, SECTION, ADDRESS, PATTERN = "page", "section", "address", ""
IN_WORDS = {PAGE: "this page", SECTION: "this page and everything below it", ADDRESS: "only this very address"}

_KIND = re.compile(f"(?i)({'|'.join(IN_WORDS)}) *:")
_SEVERAL = re.compile(r"[\s,;|]https?://|\s[/*]|[,;|]/")
# What comes along from a spreadsheet's row or a Markdown link.
_NOT_IN_A_PATH = re.compile(r"\t|://|\]\(")


class HiddenLine(NamedTuple):
    number: int
    # A path with any query, in the spelling that was typed. For a line that hides nothing, all of that line.
    address: str
    kind: str = PATTERN
    remark: str = ""
    # Normalised. There are none for a blank line, a remark, or a line that cannot be used.
    patterns: tuple[str, ...] = ()
    # That of a pasted address.
    host: str = ""
    problem: str = ""

    @property
    def path(self) -> str:
        return self.address.partition("?")[0]

    @property
    def name(self) -> str:
        """The address, without a query that makes no difference."""
        return self.path if self.kind in (PAGE, SECTION) else self.address

    @property
    def text(self) -> str:
        """As it is stored."""
        return f"{self.kind}: {self.name}{self.remark}" if self.kind else self.name + self.remark

    @property
    def has_wildcard(self) -> bool:
        return any("*" in pattern.rstrip("*") for pattern in self.patterns)

    @property
    def meaning(self) -> str:
        if self.kind or self.has_wildcard:
            return IN_WORDS.get(self.kind, "every address that fits this pattern")
        if self.address.endswith("$"):
            return "this page, unless its address has more after it"
        return IN_WORDS[SECTION] if self.address.rstrip("*").endswith("/") else "every address that starts like this"

    def as_kind(self, kind: str, address: str = "") -> "HiddenLine":
        """The same line with another meaning, and perhaps for another address."""
        address = address or (self.address if self.kind else self.address.rstrip("*$"))
        return self._replace(kind=kind, address=address, patterns=_patterns(kind, address))


def read_stored(text: str) -> Iterator[HiddenLine]:
    return (_read(number, line, PATTERN) for number, line in enumerate(text.splitlines(), 1))


def read_typed(text: str, stored: Container[str]) -> Iterator[HiddenLine]:
    """An address means that page, except in a line that is stored already."""
    lines = enumerate((line.strip(WRAPPING) for line in text.splitlines()), 1)
    return (_read(number, line, PATTERN if line in stored else PAGE) for number, line in lines)


def for_typing(text: str, stored: Container[str]) -> str:
    """A list that was stored once, spelt so that `read_typed` gives each line the meaning that it had."""
    return "\n".join(
        f"{old.address}*{old.remark}" if new.patterns != old.patterns else old.text
        for old, new in zip(read_stored(text), read_typed(text, stored), strict=True)
    )


def _read(number: int, line: str, kind: str) -> HiddenLine:
    """`kind` is that of a line which has neither a word before it nor the signs of a pattern."""
    line = line.strip(WRAPPING)
    if not line or line.startswith("#"):
        return HiddenLine(number, line)
    written = line[: found.start()].rstrip() if (found := re.search(r"\s#", line)) else line
    word, remark = _KIND.match(written), line[len(written) :]
    written = written[word.end() :].strip(WRAPPING) if word else written
    too_long = HiddenLine(number, line, problem="is too long, or holds a character that no address has")
    if len(written) > 2 * MAX_PATTERN_LENGTH:
        return too_long
    parts = split_typed(written) if written else None
    if parts is None or (re.search(r"\s", written) and not (parts[0] or written.startswith("/"))):
        return HiddenLine(number, line, problem="is not a page's address. Paste one, or type a path such as /thanks/")
    if _SEVERAL.search(written):
        return HiddenLine(number, line, problem="holds more than one address. Give each a line of its own")
    # Stored with two slashes at its start, a path would be read back as a host.
    host, address = parts[0], "/" + parts[1].lstrip("/")
    if _NOT_IN_A_PATH.search(written.partition("?")[0].split("://", bool(host))[-1]):
        return HiddenLine(number, line, problem="holds more than a page's address. Leave only the address on the line")
    # The query of a pasted address may have stars of its own, as Google's `_gl` does.
    signs = address.partition("?")[0] if host else address
    kind = word[1].lower() if word else PATTERN if "*" in signs or signs.endswith("$") else kind
    try:
        return HiddenLine(number, address, kind, remark, _patterns(kind, address), host)
    except PolicyError:
        return too_long


def _patterns(kind: str, address: str) -> tuple[str, ...]:
    """The first is for the address itself."""
    if kind == PATTERN:
        return (normalize_pattern(check_pattern(address, "hidden")),)
    literal = address.replace("*", "%2A").replace("$", "%24")
    start = normalize_pattern(check_pattern(literal if kind == ADDRESS else literal.partition("?")[0], "hidden"))
    if kind == SECTION:
        return (start,) if start.endswith("/") else (f"{start}$", f"{start}?", f"{start}/")
    # An advert or a newsletter adds parameters of its own to any address.
    return f"{start}$", start + ("&" if "?" in start else "?")
