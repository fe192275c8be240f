"""Where a policy's rules come from: fixed parts or a callable, and the editor's text on top."""

from typing import Any

from .._plumbing.errors import PolicyError, log
from .._plumbing.reloading import Reloading
from ..bots._options import Enforce
from ..robots_txt._compose import Part, check_parts
from .rulebook import ServedRulebook

# How long robots.txt waits for the first rules before it answers 503, and how long a callable may take.
RULES_PATIENCE = 5.0


class RuleSource:
    def __init__(self, rules: Any, ttl: float, *, indexable: bool, enforce: Enforce | None) -> None:
        self._indexable, self._enforce = indexable, enforce
        self.callable = rules if callable(rules) else None
        if isinstance(rules, list | tuple) and any(map(callable, rules)):
            raise PolicyError("rules: a callable must stand alone; have it return the fixed groups too")
        self.fixed = None if self.callable else self.compile(check_parts(rules))
        self.reloading = Reloading[ServedRulebook]("the robots.txt rules", ttl, hang=RULES_PATIENCE)

    def compile(self, parts: tuple[Part, ...], host: str = "") -> ServedRulebook:
        refuses, throttles = self._enforce is not None, bool(self._enforce and self._enforce._throttle)
        return ServedRulebook(parts, indexable=self._indexable, refuses=refuses, throttles=throttles, host=host)

    def with_edits(self, rulebook: ServedRulebook, host: str, edited: tuple[Part, ...]) -> ServedRulebook:
        """The result is kept on the rulebook, so that it goes when the rules in code are replaced."""
        if not edited:
            return rulebook
        known = rulebook.edited.get(host)
        if known is None or known[0] != edited:
            try:
                known = edited, self.compile(rulebook.parts + edited, host)
            except PolicyError as error:
                log.error("The edited rules are left out: %s", error)
                known = edited, rulebook
            rulebook.edited[host] = known
        return known[1]
