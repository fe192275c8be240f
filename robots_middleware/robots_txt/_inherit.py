"""Repeats the lines of `*` in a named group, since a bot that has a group of its own reads no other."""

from functools import cache

from ._group import Group, RuleLine, close_everything, is_everything
from ._lines import ALLOW
from ._narrowing import allow_beside, lines_of
from ._sections import Section, Sections, name_in

# They say what a crawler may do with the pages, and hold only for their own group.
_FIELDS = ("content-signal", "content-usage")


class Inheritance:
    def __init__(self, sections: Sections) -> None:
        """`sections` are those of the whole file, before any group has inherited."""
        self._sections = sections
        self._rules = lines_of(sections.everyone)
        fields = (line for block in sections.by_token.blocks.get("*", ()) for line in block.fields)
        self._fields = list(dict.fromkeys(line.statement() for line in fields if line.key.lower() in _FIELDS))
        self._by_default = cache(self._inherited_by_default)

    def render(self, group: Group) -> str:
        if group._inherit:
            own = {pattern for _, pattern in group._rules}
            return group._render(None, [rule for rule in self._rules if rule[1] not in own], self._fields)
        # Where `*` closes the home page, naming a bot is the way to let it in.
        if group._inherit is False or not self._sections.everyone.allows("/"):
            return group._render()
        # Another group may name some of these bots too, so they need not all inherit the same.
        names_by_rules: dict[tuple[RuleLine, ...] | None, list[str]] = {}
        for name in group._agents:
            section = self._sections.by_token[name_in(name).lower()]
            names_by_rules.setdefault(None if name == "*" else self._by_default(section), []).append(name)
        if not (self._fields or any(names_by_rules)):
            return group._render()
        texts = (
            group._render(names) if rules is None else group._render(names, rules, self._fields)
            for rules, names in names_by_rules.items()
        )
        return "\n".join(filter(None, texts))

    def _inherited_by_default(self, section: Section) -> tuple[RuleLine, ...] | None:
        """What `*` closes, without opening anything that the bot's own lines close. None if it takes nothing."""
        own = lines_of(section)
        opens_everything = not section.restricts and any(is_everything(pattern) for _, pattern in own)
        if opens_everything or close_everything(own):
            return None
        own_patterns = {pattern for _, pattern in own}
        return tuple(
            line
            for kind, pattern in self._rules
            if pattern not in own_patterns
            for line in (allow_beside(section, pattern) if kind == ALLOW else [(kind, pattern)])
        )
