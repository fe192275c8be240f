"""The pages that staff have taken out of search. Loaded only with the editor."""

from collections.abc import Iterable

from .._plumbing.patterns import PatternIndex, routed_spellings
from ._directives import Directive
from ._marks import Level, Mark


class HiddenPages:
    def __init__(self, patterns: Iterable[str]) -> None:
        """The patterns are normalised."""
        self.patterns = sorted(set(patterns))
        self._matches = PatternIndex(
            (s, pattern) for pattern in self.patterns for s in routed_spellings(pattern)
        ).matches

    def patterns_for(self, target: str) -> list[str]:
        return sorted(set(self._matches(target)))

    def marks_at(self, target: str) -> tuple[Mark, ...]:
        return _MARKS if self._matches(target) else ()


# Its level is the last, so that no `index` in the code undoes what staff have asked for.
_MARKS = (Mark(Level.EDITOR, "the editor's hidden pages", (Directive("", "noindex"),)),)
