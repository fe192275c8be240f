"""All that staff are told about a draft, and whether they must be asked before it is saved."""

from collections.abc import Mapping

from ._draft import Draft
from ._impact import Impact
from ._mistakes import find_mistakes
from ._reach import reach_of_new_lines


class Review:
    def __init__(self, draft: Draft, pasted_from: Mapping[str | None, str]) -> None:
        self.impact = Impact(draft)
        self.mistakes = find_mistakes(draft, self.impact.pages)
        self.reach = list(reach_of_new_lines(draft, self.impact.pages, pasted_from))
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
        return self.impact.is_grave or self.has_new_faults or any(reach.is_doubtful for reach in self.reach)
