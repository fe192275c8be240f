"""Repeats the lines of `*` in a named group, since a bot that has a group of its own reads no other.

A bot that would otherwise follow another's group, as Applebot follows Googlebot's, inherits from that one.
"""

from collections import Counter
from collections.abc import Callable, Container, Sequence
from functools import cache

from ._document import RobotsTxt
from ._group import Group, RuleLine, close_everything, is_everything, written_rules
from ._lines import ALLOW
from ._narrowing import allow_beside, lines_of
from ._sections import Section, Sections, name_in

# From a bot's name to those whose group it follows if it has none, in lower case.
Fallbacks = Callable[[str], Sequence[str]]

# They say what a crawler may do with the pages, and hold only for their own group.
_FIELDS = ("content-signal", "content-usage")


class Inheritance:
    def __init__(self, own: Sections, parents: Sections, fallbacks: Fallbacks, settled: Container[str]) -> None:
        """`own` are the file's sections before any group has inherited, and `parents` are those to inherit from.

        The `settled` names have a group that never followed `*`, so they take nothing by default.
        """
        self._own, self._parents, self._fallbacks, self._settled = own, parents, fallbacks, settled
        fields = (line for block in own.by_token.blocks.get("*", ()) for line in block.fields)
        self._fields = list(dict.fromkeys(line.statement() for line in fields if line.key.lower() in _FIELDS))
        self._inherited = cache(inherited_lines)

    def render(self, group: Group) -> str:
        if group._inherit is False:
            return group._render()
        # Another group may name some of these bots too, so they need not all inherit the same.
        names_by_rules: dict[tuple[RuleLine, ...] | None, list[str]] = {}
        for name in group._agents:
            names_by_rules.setdefault(self._rules_for(name_in(name).lower(), group), []).append(name)
        if not (self._fields or any(names_by_rules)):
            return group._render()
        texts = (
            group._render(names) if rules is None else group._render(names, rules, self._fields)
            for rules, names in names_by_rules.items()
        )
        return "\n".join(filter(None, texts))

    def _rules_for(self, name: str, group: Group) -> tuple[RuleLine, ...] | None:
        if name == "*" or (name in self._settled and not group._inherit):
            return None
        groups = self._parents.by_token
        parent = groups[next((other for other in self._fallbacks(name) if other in groups), "*")]
        return self._inherited(parent, self._own.by_token[name], group if group._inherit else None)


def inherited_lines(parent: Section, section: Section, by_choice: Group | None) -> tuple[RuleLine, ...] | None:
    """What the parent closes, without opening anything that the bot's own lines close. None if it takes nothing.

    The lines of a group with `inherit=True` are the exception: the longest line wins there, whoever wrote it.
    """
    own = lines_of(section)
    if by_choice:
        of_other_groups = written_rules((Counter(own) - Counter(set(by_choice._rules))).elements())
        section = RobotsTxt.parse("\n".join(["User-agent: *", *of_other_groups]))._sections.everyone
    elif close_everything(own) or (not section.restricts and any(is_everything(pattern) for _, pattern in own)):
        return None
    own_patterns = {pattern for _, pattern in own}
    return tuple(
        line
        for kind, pattern in lines_of(parent)
        if pattern not in own_patterns
        for line in (allow_beside(section, pattern) if kind == ALLOW else [(kind, pattern)])
    )
