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
    def __init__(self) -> None:
        self._alike = Counter[tuple[str, bool]]()
        self._total = 0
        self._combinations = Counter[str]()
        # The sections in which links multiply by their query, each with whether that takes several parameters.
        self.by_query: dict[str, bool] = {}

    def admit(self, target: str, hops: int) -> bool:
        path, _, query = target.partition("?")
        segments = path.split("/")
        if hops > MOST_HOPS or len(target) > 2000 or self._total >= MOST_IN_ALL:
            return False
        if len(segments) > MOST_REPEATS + 1 and max(Counter(filter(None, segments)).values(), default=0) > MOST_REPEATS:
            return False
        if "&" in query:
            self._combinations[section := section_of(path)] += 1
            if self._combinations[section] > MOST_COMBINATIONS:
                self.by_query.setdefault(section, True)
                return False
        varies = bool(query or _DATE.search(path))
        shape = _WITH_DIGIT.sub("0", path), varies
        if self._alike[shape] >= (MOST_VARIANTS if varies else MOST_ALIKE):
            if query:
                self.by_query[section_of(path)] = False
            return False
        self._alike[shape] += 1
        self._total += 1
        return True
