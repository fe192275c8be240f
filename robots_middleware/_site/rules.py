"""Where a policy's rules come from: fixed parts or a callable, and the editor's text on top."""

from functools import partial
from typing import Any

from .._plumbing.errors import PolicyError, log
from ..robots_txt._compose import Part, check_parts
from .matcher import ServedMatcher

# How long robots.txt waits for rules before it answers 503, and how long a callable may take.
RULES_PATIENCE = 5.0


class RuleSource:
    def __init__(
        self, rules: Any, ttl: float, *, indexable: bool, refuses: bool, throttles: bool, costly: list[str]
    ) -> None:
        self._compile = partial(ServedMatcher, indexable=indexable, refuses=refuses, throttles=throttles, costly=costly)
        self.callable = rules if callable(rules) else None
        if isinstance(rules, list | tuple) and any(map(callable, rules)):
            raise PolicyError("rules: a callable must stand alone; have it return the fixed groups too")
        self.fixed = None if self.callable else self.compile(check_parts(rules))
        if self.callable:
            from .._plumbing.reloading import Reloading

            self.reloading = Reloading[ServedMatcher]("the robots.txt rules", ttl, hang=RULES_PATIENCE)

    def compile(self, parts: tuple[Part, ...], host: str = "") -> ServedMatcher:
        return self._compile(parts, host=host)

    def with_edits(self, matcher: ServedMatcher, host: str, edited: tuple[Part, ...]) -> ServedMatcher:
        """The result is kept on the matcher, so that it goes when the rules in code are replaced."""
        if not edited:
            return matcher
        known = matcher.edited.get(host)
        if known is None or known[0] != edited:
            try:
                known = edited, self.compile(matcher.parts + edited, host)
            except PolicyError as error:
                log.error("The edited rules are left out: %s", error)
                known = edited, matcher
            matcher.edited[host] = known
        return known[1]
