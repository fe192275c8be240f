"""Ends a crawl where links make new URLs for ever: calendars, filters that combine, paths that grow.

Only URLs that the sitemap does not list are counted, so no listed page is ever skipped.
"""

import re
from collections import Counter

# Links in a row, none of them from a page that is listed or that leads to a listed one.
MOST_HOPS = 50
# URLs that differ only in their numbers: with a query or a date, and without.
MOST_VARIANTS, MOST_ALIKE = 1000, 25_000
MOST_IN_ALL = 250_000
MOST_REPEATS = 3
# URLs with several parameters, in one section of the site.
MOST_COMBINATIONS = 60

_DATE = re.compile(r"(?<!\d)\d{4}[/-]\d\d?(?!\d)")
_WITH_DIGIT = re.compile(r"(?<=/)[^/\d]*+\d[^/]*+")


def section_of(path: str) -> str:
    """`/shop/` for `/shop/tea/`, and `/search` for itself."""
    first, slash, _ = path[1:].partition("/")
    return f"/{first}{slash}"


class Traps:
    def __init__(self, most_hops: int = MOST_HOPS, most_alike: int = MOST_ALIKE) -> None:
        self._most_hops, self._most_alike = most_hops, most_alike
        # The shapes of the URLs that were found to go on for ever, and the segments that repeat in growing paths.
        self._endless: set[tuple[str, bool]] = set()
        self._repeating: set[str] = set()
        self._alike = Counter[tuple[str, bool]]()
        self._total = 0
        self._combinations = Counter[str]()
        # The sections in which links multiply by their query, each with whether that takes several parameters.
        self.by_query: dict[str, bool] = {}

    @property
    def is_full(self) -> bool:
        return self._total >= MOST_IN_ALL

    def admit(self, target: str, hops: int) -> bool:
        path, _, query = target.partition("?")
        if path.count("/") > MOST_REPEATS and (repeating := _repeats(path, MOST_REPEATS)):
            self._repeating |= repeating
            return False
        if len(target) > 2000 or self.is_full:
            return False
        if "&" in query:
            self._combinations[section := section_of(path)] += 1
            if self._combinations[section] > MOST_COMBINATIONS:
                self.by_query.setdefault(section, True)
                return False
        shape = _shape_of(target)
        if hops > self._most_hops or self._alike[shape] >= (MOST_VARIANTS if shape[1] else self._most_alike):
            self._endless.add(shape)
            if query and hops <= self._most_hops:
                self.by_query[section_of(path)] = False
            return False
        self._alike[shape] += 1
        self._total += 1
        return True

    def holds(self, target: str) -> bool:
        """Whether a URL that was admitted has turned out to be one of endless many."""
        path, _, query = target.partition("?")
        is_combined = bool(query) and section_of(path) in self.by_query
        is_growing = bool(self._repeating) and not self._repeating.isdisjoint(_repeats(path, 1))
        return is_combined or is_growing or (bool(self._endless) and _shape_of(target) in self._endless)


def _shape_of(target: str) -> tuple[str, bool]:
    """Its path without the segments that have digits, and whether it has a query or a date."""
    path, _, query = target.partition("?")
    return _WITH_DIGIT.sub("0", path), bool(query or _DATE.search(path))


def _repeats(path: str, most: int) -> set[str]:
    return {segment for segment, count in Counter(filter(None, path.split("/"))).items() if count > most}
