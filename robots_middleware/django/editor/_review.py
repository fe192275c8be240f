"""All that staff are told about a draft, and whether they must be asked before it is saved."""

from collections.abc import Sequence
from itertools import islice

from ._doubts import find_doubts
from ._draft import Draft
from ._hidden_lines import HiddenLine
from ._impact import Impact
from ._missing_lines import missing_lines
from ._mistakes import find_mistakes

MOST_DOUBTS = 20


class Review:
    def __init__(self, draft: Draft, typed: Sequence[HiddenLine]) -> None:
        self.impact = Impact(draft)
        self.mistakes = find_mistakes(draft, self.impact.pages)
        self.doubts = list(islice(find_doubts(draft, typed, self.impact.pages), MOST_DOUBTS))
        unknown = {doubt.line.patterns: doubt.line.name for doubt in self.doubts if doubt.is_unknown}
        self.changes = [
            each._replace(text=f"{unknown[each.patterns]} is on the list, but may hide nothing")
            if each.patterns in unknown
            else each
            for each in self.impact.changes
        ]
        self.missing_lines = list(dict.fromkeys(line for lines in missing_lines(draft).values() for line in lines))
        # What is saved has been asked about already. A host is new only when its row is.
        is_saved = draft.key in draft.before.contents
        known = (
            {mistake.message for mistake in find_mistakes(draft.saved_version, self.impact.pages)} if is_saved else ()
        )
        self.new_mistakes = [mistake for mistake in self.mistakes if mistake.message not in known]

    @property
    def has_new_faults(self) -> bool:
        return any(mistake.defeats for mistake in self.new_mistakes)

    @property
    def needs_confirming(self) -> bool:
        return self.impact.is_grave or self.has_new_faults or bool(self.doubts or self.missing_lines)
