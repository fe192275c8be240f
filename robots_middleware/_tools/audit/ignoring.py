"""Leaves out the findings that the user has accepted: a whole kind, or a kind at some URLs."""

from collections.abc import Iterable

from ..._plumbing.errors import PolicyError, suggest
from ..._plumbing.patterns import PatternIndex, check_pattern, normalize_pattern
from ..._plumbing.urls import normal_target
from .findings import KINDS, Finding


class Ignoring:
    def __init__(self, given: Iterable[str], argument: str) -> None:
        """Each is `ID` or `ID:PATTERN`."""
        self.count = 0
        self.unused = dict.fromkeys(given)
        self._ignores: list[tuple[str, str, PatternIndex[bool] | None]] = []
        for text in self.unused:
            kind, colon, pattern = (part.strip() for part in text.partition(":"))
            if kind not in KINDS:
                raise PolicyError(f"{argument}: no finding is called {kind!r}; {suggest(kind, KINDS)}")
            index = PatternIndex([(normalize_pattern(check_pattern(pattern, argument)), True)]) if colon else None
            self._ignores.append((text, kind, index))

    def keeps(self, finding: Finding) -> bool:
        is_kept = True
        for text, kind, index in self._ignores:
            if kind == finding.id and (index is None or (finding.url and index.matches(normal_target(finding.url)))):
                self.unused.pop(text, None)
                is_kept = False
        self.count += not is_kept
        return is_kept
