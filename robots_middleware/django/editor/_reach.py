"""What each new line of the hidden pages matches, since a path also matches all that starts with it."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from ...tags._hidden import HiddenPages
from ._draft import Draft
from ._hidden_lines import HiddenLine, read_hidden

MOST_LINES = 20
EXAMPLES = 3


class Reach(NamedTuple):
    line: HiddenLine
    text: str
    # A line to put in its place, and the label of the button that does it.
    better: str = ""
    offer: str = ""
    # Whether it hides a known page that merely starts with the same letters, as /about does /about-us.
    overreaches: bool = False


def reach_of_new_lines(draft: Draft, listed: list[str]) -> Iterator[Reach]:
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
    found = (_reach(new[pattern], pattern, matched[pattern], by_spelling, bool(listed)) for pattern in new)
    return islice(sorted(filter(None, found), key=lambda reach: not reach.overreaches), MOST_LINES)


def _roughly(path: str) -> str:
    return path.lower().removesuffix("$").rstrip("/")


def _reach(
    line: HiddenLine, pattern: str, pages: list[str], by_spelling: dict[str, str], can_tell: bool
) -> Reach | None:
    if not pages and (meant := by_spelling.get(_roughly(pattern))):
        better = meant + "$" * (not pattern.endswith("/") or not meant.endswith("/"))
        return Reach(line, f"matches no page that the site lists, but {meant} is one.", better, f"Hide {meant} instead")
    unknown = "matches no page that the site lists. It" if can_tell and not pages else ""
    if "*" in pattern or pattern.endswith(("$", "?")):
        return Reach(line, f"{unknown} is saved all the same.") if unknown else None
    path = line.text.partition(" #")[0].strip()
    others = [page for page in pages if page != pattern]
    # In /about-us, /about ends in the middle of a word.
    strangers = [] if pattern.endswith("/") else [page for page in others if page[len(pattern) :][:1] not in "/?"]
    examples = list(dict.fromkeys([*strangers, *others]))[:EXAMPLES] or [path + ("more" if path[-1] == "/" else "-us")]
    text = f"{unknown} also hides every address that starts with it, such as {', '.join(examples)}."
    text = f"{text.strip()} For that page alone, write {path}$."
    return Reach(line, text, f"{path}$", f"Hide only {path}", bool(strangers))
