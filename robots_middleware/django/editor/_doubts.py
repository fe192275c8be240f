"""New lines of the hidden pages that are probably not what was meant."""

import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import NamedTuple
from urllib.parse import unquote

from django.utils.encoding import uri_to_iri

from ..._plumbing.errors import closest
from ..._tools.explanation import sample
from ...tags._hidden import HiddenPages
from ._draft import Draft
from ._hidden_lines import ADDRESS, PAGE, SECTION, HiddenLine

EXAMPLES = 3
_MOST_COMPARED = 2000


class Doubt(NamedTuple):
    line: HiddenLine
    text: str
    # A line to put in its place, and the label of the button that does it.
    better: HiddenLine | None = None
    offer: str = ""
    is_unknown: bool = False


def find_doubts(draft: Draft, typed: Sequence[HiddenLine], listed: Sequence[str]) -> Iterator[Doubt]:
    """`listed` are the targets that the sitemaps' sources give."""
    stored = {line.patterns for line in draft.saved_version.hidden_lines}
    new = [line for line in typed if line.patterns not in stored]
    for host, line in {line.host: line for line in new if line.host}.items():
        if others := draft.sites_besides(host):
            text = f"is from {host}, but this list also holds on {', '.join(others[:EXAMPLES])}."
            yield Doubt(line, f"{text} For one site alone, add a text for its host.")
    pages = _KnownPages(draft, listed, new)
    for line in new:
        if not pages.has(line):
            meant = pages.meant_by(line)
            offer = f"Hide {meant.name} instead" if meant else ""
            yield Doubt(line, "matches no page that we know of.", meant, offer, is_unknown=True)
        elif line.kind in (PAGE, SECTION) and (query := line.address.partition("?")[2]):
            text = f"would also be hidden without “{query:.80}”. For a link from an advert, that is right."
            yield Doubt(line, text, line.as_kind(ADDRESS), f"Hide only {line.address:.80}")


class _KnownPages:
    """What the sitemaps and the routes tell. No view is run."""

    def __init__(self, draft: Draft, listed: Sequence[str], lines: Sequence[HiddenLine]) -> None:
        self._mount, self._host, self._listed = draft.mount, draft.host, listed
        self._table = draft.view(draft.host).route_table
        self._has_listed_pages = cache(self._route_has_listed_pages)
        plain = (route for route in self._table.routes if not route.takes_arguments)
        self._pages = [*listed, *(self._mount + sample(route.pattern) for route in plain)] if lines else []
        hidden = HiddenPages(pattern for line in lines for pattern in line.patterns)
        self._matching_a_page = {pattern for page in self._pages for pattern in hidden.patterns_for(page)}

    @cached_property
    def _by_rough_spelling(self) -> dict[str, str]:
        return {_roughly(page): page for page in self._pages}

    def _route_of(self, target: str) -> int | None:
        path = target.partition("?")[0]
        is_ours = path.startswith(f"{self._mount}/")
        return self._table.place_of(path.removeprefix(self._mount), self._host) if is_ours else None

    def _route_has_listed_pages(self, place: int) -> bool:
        """A route such as /posts/<slug> takes any text, so its listed pages tell more than it does."""
        route = self._table.routes[place]
        start = self._mount + route.pattern.partition("*")[0]
        return route.takes_arguments and any(p.startswith(start) and self._route_of(p) == place for p in self._listed)

    def has(self, line: HiddenLine) -> bool:
        if not self._matching_a_page.isdisjoint(line.patterns):
            return True
        if line.kind in (PAGE, ADDRESS):
            place = self._route_of(sample(line.patterns[0]))
            return place is not None and not self._has_listed_pages(place) and _tidied(line.path) == line.path
        start = sample(line.patterns[-1].rstrip("*"))
        places = [n for n, route in enumerate(self._table.routes) if (self._mount + route.pattern).startswith(start)]
        places += [place for each in (start, f"{start}1") if (place := self._route_of(each)) is not None]
        return not all(map(self._has_listed_pages, places))

    def meant_by(self, line: HiddenLine) -> HiddenLine | None:
        if line.kind not in (PAGE, SECTION):
            return None
        path, known = _tidied(line.path), self._by_rough_spelling
        if page := known.get(_roughly(path)):
            return line.as_kind(line.kind, uri_to_iri(page))
        others = [line.as_kind(line.kind, each) for each in (path, path.rstrip("/") or "/", f"{path.rstrip('/')}/")]
        if found := next(filter(self.has, others), None):
            return found
        folder = _roughly(path).rpartition("/")[0]
        alike = [spelling for spelling in known if spelling.rpartition("/")[0] == folder][:_MOST_COMPARED]
        near = closest(_roughly(path), alike, 0.9)
        return line.as_kind(line.kind, uri_to_iri(known[near])) if near else None


def _tidied(path: str) -> str:
    """Without a stray space, or the words and marks that follow it in a sentence. A file's name may have spaces."""
    folder, _, name = path.rstrip(",;.").rpartition("/")
    folder = "/".join(map(str.strip, folder.split("/")))
    return f"{folder}/{name.strip() if '.' in name else name.partition(' ')[0]}"


def _roughly(path: str) -> str:
    return unicodedata.normalize("NFC", unquote(path)).casefold().rstrip("/")
