"""Where a policy's rules come from: fixed parts or a callable, and the editor's text on top."""

from functools import partial
from typing import Any

from .._plumbing.errors import PolicyError, log
from .._plumbing.reloading import Reloading
from .._plumbing.responses import digest
from .._plumbing.sharing import shared
from ..robots_txt._compose import check_intent, check_parts, content_of
from .matcher import Edits, ServedMatcher

# How long robots.txt waits for rules before it answers 503, and how long a callable may take.
RULES_PATIENCE = 5.0


class RuleSource:
    def __init__(
        self, rules: Any, ttl: float, *, indexable: bool, refuses: bool, throttles: bool, costly: list[str]
    ) -> None:
        self.compile = partial(ServedMatcher, indexable=indexable, refuses=refuses, throttles=throttles, costly=costly)
        self.callable = rules if callable(rules) else None
        if isinstance(rules, list | tuple) and any(map(callable, rules)):
            raise PolicyError("rules: a callable must stand alone; have it return the fixed groups too")
        self.fixed: ServedMatcher | None = None
        if self.callable:
            self.reloading = Reloading[ServedMatcher]("the robots.txt rules", ttl, hang=RULES_PATIENCE)
        else:
            parts = check_intent(check_parts(rules))
            key = digest(repr([*map(content_of, parts), self.compile.keywords]).encode(errors="surrogatepass"))
            self.fixed = shared((ServedMatcher, key), lambda: self.compile(parts))

    def with_edits(self, matcher: ServedMatcher, edits: Edits) -> ServedMatcher:
        """The result is kept on the matcher, so that it goes when the rules in code are replaced."""
        if not any(edits):
            return matcher
        known = matcher.edited.get(edits.host)
        if known is None or known[0] != edits:
            try:
                edited = self.compile(matcher.parts + edits.parts)
            except PolicyError as error:
                log.error("The edited rules are left out: %s", error)
                edited = self.compile(matcher.parts)
            edited.host, edited.hidden, edited.is_whole_file = edits.host, edits.hidden, matcher.is_whole_file
            known = matcher.edited[edits.host] = edits, edited
        return known[1]
