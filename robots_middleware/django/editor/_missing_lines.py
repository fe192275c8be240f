"""The lines that a bot stops following when the text gives it a group of its own."""

from ...robots_txt._group import written_rules
from ...robots_txt._inherit import inherited_lines
from ...robots_txt._lines import DISALLOW
from ...robots_txt._sections import name_in
from ._draft import Draft


def missing_lines(draft: Draft) -> dict[int, list[str]]:
    """By the number of the line that they belong after."""
    before, after, missing = draft.rules(draft.host, draft.before).stated, draft.matcher.stated.sections, {}
    for block in draft.document._sections.blocks:
        names = [name_in(line.value).lower() for line in block.agents]
        for name in (name for name in names if name not in ("", "*") and name not in before.sections.by_token):
            followed = before.group_for(name).section
            followed = after.everyone if followed is before.sections.everyone else followed
            lines = inherited_lines(followed, after.by_token[name], None) or ()
            if any(kind == DISALLOW for kind, _ in lines):
                missing[block.agents[-1].number] = written_rules(lines)
    return missing


def with_missing_lines(draft: Draft) -> str:
    missing, lines = missing_lines(draft), enumerate(draft.content.text.split("\n"), 1)
    return "\n".join(each for number, line in lines for each in (line, *missing.get(number, ())))
