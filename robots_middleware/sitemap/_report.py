"""What a build has to say about its entries: for the log, and for `check`."""

import logging
from collections import Counter
from collections.abc import Iterator

from .._plumbing.errors import log

NOINDEX, DISALLOWED, DUPLICATE = "noindex", "disallowed by robots.txt", "a duplicate"
EXPIRED = "past its unavailable_after"
COSTLY = "costly, and so disallowed"
BY_STAFF = "hidden in the editor"
# The policy itself hides these.
HIDDEN = NOINDEX, DISALLOWED, EXPIRED, COSTLY, BY_STAFF
CLOSED = DISALLOWED, COSTLY
MOST_LANGUAGES = 1000


class Report:
    def __init__(self) -> None:
        # What was left out, by source and reason, with a few examples of each.
        self.dropped: Counter[tuple[str, str]] = Counter()
        self._examples: dict[tuple[str, str], list[str]] = {}
        # Each hreflang code that was written, with a page that has it.
        self.languages: dict[str, str] = {}
        # URLs that are listed although they lie outside the sitemap's folder.
        self.outside_mount = 0
        self.outside_example = ""

    def drop(self, source: str, reason: str, what: object) -> None:
        self.dropped[source, reason] += 1
        if self.dropped[source, reason] <= 3:
            self._examples.setdefault((source, reason), []).append(f"{what!r:.200}")

    def drops(self) -> Iterator[tuple[str, str]]:
        """Each reason, and a sentence about it."""
        for (source, reason), count in self.dropped.items():
            yield reason, f"{count:,} left out of {source!r} as {reason}: {', '.join(self._examples[source, reason])}"

    def write_to_log(self) -> None:
        for reason, sentence in self.drops():
            level = logging.INFO if reason in (*HIDDEN, DUPLICATE) else logging.WARNING
            log.log(level, "Sitemap: %s", sentence)
