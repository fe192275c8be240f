"""Reads the list of hidden pages, as staff type and paste it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..._plumbing.errors import PolicyError
from ..._plumbing.patterns import check_pattern, normalize_pattern
from ..._plumbing.typed_urls import WRAPPING, split_typed

# A search engine, an advert or a newsletter adds these to a link. The page itself has another address.
_TRACKING = re.compile(r"(?<=[?&])(?:utm_\w+|gclid|gad_\w+|fbclid|msclkid|srsltid|mc_[ce]id|_gl?a?)=[^&]*&?")
_SEVERAL = re.compile(r"[\s,;|]\s*https?://|\s[/*]|[,;|]/")
# What comes along from a spreadsheet's row or a Markdown link.
_NOT_IN_A_PATH = re.compile(r"\t|://|\]\(")
_REMARK = re.compile(r"\s+#.*")


class HiddenLine(NamedTuple):
    number: int
    # As it is stored: a pasted address without its scheme and host, and any other line as it was typed.
    text: str
    # Normalised. None for a blank line, a remark, or a line that cannot be used.
    pattern: str | None = None
    # That of a pasted address.
    host: str = ""
    problem: str = ""


def read_hidden(text: str) -> Iterator[HiddenLine]:
    for number, line in enumerate(text.splitlines(), 1):
        yield _read(number, line.strip(WRAPPING))


def _read(number: int, line: str) -> HiddenLine:
    if not line or line.startswith("#"):
        return HiddenLine(number, line)
    remark = found[0] if (found := _REMARK.search(line)) else ""
    address = line.removesuffix(remark)
    parts = split_typed(address)
    if parts is None or (re.search(r"\s", address) and not (parts[0] or address.startswith("/"))):
        return HiddenLine(number, line, problem="is not a page's address. Paste one, or type a path such as /thanks/")
    if _SEVERAL.search(address):
        return HiddenLine(number, line, problem="holds more than one address. Give each a line of its own")
    # Stored with two slashes at its start, a path would be read back as a host.
    host, path = parts[0], "/" + parts[1].lstrip("/")
    if _NOT_IN_A_PATH.search(address.partition("?")[0].split("://", bool(host))[-1]):
        return HiddenLine(number, line, problem="holds more than a page's address. Leave only the address on the line")
    if "?" in path:
        path = _TRACKING.sub("", path).rstrip("?&")
    try:
        return HiddenLine(number, path + remark, normalize_pattern(check_pattern(path, "hidden")), host)
    except PolicyError:
        return HiddenLine(number, line, problem="is too long, or holds a character that no address has")
