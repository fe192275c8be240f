"""What each new line of the hidden pages matches, since a path also matches all that starts with it."""

import re
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from ...tags._hidden import HiddenPages
from ._draft import Draft
from ._hidden_lines import HiddenLine, read_hidden

MOST_LINES = 20
EXAMPLES = 3
# A word or a punctuation mark that follows an address in a sentence or a list. A file's name may have a space in it.
_AFTER_AN_ADDRESS = re.compile(r"\s(?!.*\.\w+\$?$).*|[,;.]+$")


class Reach(NamedTuple):
    line: HiddenLine
    text: str
    # A line to put in its place, and the label of the button that does it.
    better: str = ""
    offer: str = ""
    # Whether it is probably not what was meant, so that staff are asked before it is saved.
    is_doubtful: bool = False


def reach_of_new_lines(draft: Draft, listed: list[str], pasted_from: Mapping[str | None, str]) -> Iterator[Reach]:
    """`pasted_from` has the host of each pattern that was pasted as a whole address."""
    known = {line.pattern for line in read_hidden(draft.saved_version.content.hidden)}
    new = {
        line.pattern: line for line in read_hidden(draft.content.hidden) if line.pattern and line.pattern not in known
    }
    routes = draft.view(draft.host).route_table.routes if new else ()
    pages = [
        *listed,
        *(draft.mount + route.template for route in routes if route.reverse and not route.takes_arguments),
    ]
    matched: dict[str, list[str]] = {pattern: [] for pattern in new}
    hidden = HiddenPages(new)
    for page in dict.fromkeys(pages):
        for pattern in hidden.patterns_for(page):
            matched[pattern].append(page)
    by_spelling = {_roughly(page): page for page in pages} if not all(matched.values()) else {}
    found = [_reach(new[pattern], pattern, matched[pattern], by_spelling, bool(listed)) for pattern in new]
    for host, line in {pasted_from[pattern]: line for pattern, line in new.items() if pasted_from.get(pattern)}.items():
        if others := draft.sites_besides(host):
            text = f"is from {host}, but this list also holds on {', '.join(others[:EXAMPLES])}."
            found.append(Reach(line, f"{text} For one site alone, add a text for its host.", is_doubtful=True))
    return islice(sorted(filter(None, found), key=lambda reach: not reach.is_doubtful), MOST_LINES)


def _roughly(path: str) -> str:
    return path.lower().removesuffix("$").rstrip("/")


def _reach(
    line: HiddenLine, pattern: str, pages: list[str], by_spelling: dict[str, str], can_tell: bool
) -> Reach | None:
    if not pages and (meant := by_spelling.get(_roughly(pattern))):
        better = meant + "$" * (not pattern.endswith("/") or not meant.endswith("/"))
        text = f"matches no page that the site lists, but {meant} is one."
        return Reach(line, text, better, f"Hide {meant} instead", is_doubtful=True)
    path = line.text.partition(" #")[0].strip()
    if not pages and (address := _AFTER_AN_ADDRESS.sub("", path)) != path:
        text = f"matches only an address that really has '{path.removeprefix(address):.80}' in it."
        return Reach(line, text, address, f"Hide {address} instead", is_doubtful=True)
    unknown = "matches no page that the site lists. It" if can_tell and not pages else ""
    if "*" in pattern or pattern.endswith(("$", "?")):
        return Reach(line, f"{unknown} is saved all the same.") if unknown else None
    others = [page for page in pages if page != pattern]
    # In /about-us, /about ends in the middle of a word.
    strangers = [] if pattern.endswith("/") else [page for page in others if page[len(pattern) :][:1] not in "/?"]
    examples = list(dict.fromkeys([*strangers, *others]))[:EXAMPLES] or [path + ("more" if path[-1] == "/" else "-us")]
    text = f"{unknown} also hides every address that starts with it, such as {', '.join(examples)}."
    page = f"{path}/" if pattern not in pages and f"{pattern}/" in pages else path
    text = f"{text.strip()} For that page alone, write {page}$."
    return Reach(line, text, f"{page}$", f"Hide only {'the home page' if page == '/' else page}", bool(strangers))
