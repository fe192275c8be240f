"""Which URLs are costly, and what unknown clients may spend on them."""

import os
import re
from collections.abc import Callable, Iterable
from typing import Any
from urllib.parse import quote, quote_plus

from .._plumbing.errors import PolicyError, as_strings, check_bool, check_callback, check_int, check_number
from .._plumbing.patterns import PatternIndex, check_pattern, normalize_pattern, routed_spellings
from ._page import ButtonPage

# Stylesheets, scripts and images are never costly, whatever their query. A page cannot be shown without them.
ASSET_ENDINGS = (".css", ".js", ".mjs", ".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp", ".avif", ".ico")
_MOST_PARAMETERS = 20


class Costly:
    """URLs that are dear to serve and endless in number, such as those of search, filters, sorting and exports.

    `budget` is how many requests for them, from clients without a pass, one worker may have in progress on average.
    Without one, nobody is turned away until requests are queueing.
    """

    def __init__(
        self,
        paths: str | Iterable[str],
        *,
        budget: float | None = None,
        disallow: bool | list[str] = True,
        skip: Callable[[Any], object] | None = None,
        page: "str | os.PathLike[str] | None" = None,
        report_only: bool = False,
    ) -> None:
        given = self._paths = [check_pattern(path, "paths") for path in as_strings(paths, "paths")]
        if not given:
            raise PolicyError("paths: give at least one, such as '/search'")
        self._patterns = list(dict.fromkeys(pattern for path in given for pattern in _patterns_for(path)))
        self._index = PatternIndex(
            (spelling, True) for pattern in self._patterns for spelling in routed_spellings(normalize_pattern(pattern))
        )
        self._budget = None if budget is None else check_number(budget, "budget", 0)
        if budget == 0:
            raise PolicyError("budget: expected a number above 0, such as 0.25 for a quarter of a worker's time")
        self._disallowed = disallow if isinstance(disallow, list) else given * check_bool(disallow, "disallow")
        if any(path not in given for path in self._disallowed):
            raise PolicyError(f"disallow: expected True, False or a list of some of the paths, not {disallow!r:.80}")
        self._report_only = check_bool(report_only, "report_only")
        published = (pattern for path in self._disallowed for pattern in _published_for(path))
        self._published = [] if report_only else list(dict.fromkeys(published))
        if PatternIndex((normalize_pattern(pattern), True) for pattern in self._published).matches("/"):
            raise PolicyError(
                "paths: one of them would disallow the home page, and so take the site out of search; "
                "to guard pages that must stay crawlable, write Costly(..., disallow=False)"
            )
        self._skip: Callable[[Any], object] | None = check_callback(skip, "skip", "request")
        self._page = ButtonPage(page)
        # For the traffic report, whose remedy repeats them.
        self._arguments = {"budget": budget, "skip": skip, "page": page}

    def _covers(self, target: str) -> bool:
        return bool(self._index.matches(target)) and not target.partition("?")[0].lower().endswith(ASSET_ENDINGS)


def _patterns_for(path: str) -> list[str]:
    """A plain path means that page, its queries and what is below it, and not `/search-tips` too."""
    return [path] if path.endswith("/") or _is_pattern(path) else [f"{path}$", f"{path}?", f"{path}/"]


def _published_for(path: str) -> list[str]:
    """Of a plain path's URLs, only those with a query are endless. The others may be pages that belong in search."""
    return [path] if _is_pattern(path) else with_query(path)


def _is_pattern(path: str) -> bool:
    return path.endswith("$") or "*" in path or "?" in path


def with_query(path: str, *names: str, more_than: int | None = None) -> list[str]:
    """Patterns for the URLs under `path` that have one of these parameters, or more than that many.

    With neither, they are for any query.
    """
    if not isinstance(path, str) or "?" in path:
        raise PolicyError(f"path: expected one path with no query, such as '/shop/', not {path!r:.80}")
    queries = []
    for name in names:
        if not isinstance(name, str) or not name or re.search(r"[=&?#*$]", name):
            raise PolicyError(
                f"names: expected a parameter's bare name in each argument, such as 'color', not {name!r:.80}"
            )
        # A link may have `filter[color]` as it is, while a form sends it encoded.
        for spelling in dict.fromkeys([quote(name, safe="[]:,/"), quote(name, safe=""), quote_plus(name)]):
            queries += [f"?{spelling}=", f"?*&{spelling}="]
    if more_than is not None:
        queries.append("?" + "*&" * check_int(more_than, "more_than", 0, _MOST_PARAMETERS))
    starts = [
        pattern.removesuffix("$") if pattern.endswith("$") else pattern.rstrip("*") + "*"
        for pattern in _patterns_for(check_pattern(path, "path"))
        if not pattern.endswith("?")
    ]
    return [start + query for start in starts for query in queries or ["?"]]
