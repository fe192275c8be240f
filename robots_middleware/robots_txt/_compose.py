"""Joins groups and existing files into the one robots.txt that a site serves."""

import os
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

from .._plumbing.errors import PolicyError
from ._document import RobotsTxt, is_oversized, named, render, why_unreadable
from ._group import Group, close_everything, is_everything
from ._inherit import Inheritance
from ._lines import DISALLOW, MAX_FILE_BYTES
from ._sections import Sections

Part: TypeAlias = Group | RobotsTxt


def check_parts(rules: object) -> tuple[Part, ...]:
    several = isinstance(rules, Iterable) and not isinstance(rules, str | bytes)
    return tuple(map(_check_part, rules if several else [rules]))  # type: ignore[call-overload]


def _check_part(part: object) -> Part:
    if isinstance(part, os.PathLike):
        part = read_file(part)
    if isinstance(part, Group):
        return part
    if not isinstance(part, RobotsTxt):
        fix = "; use Path(name) for a file, or RobotsTxt.parse(text)" if isinstance(part, str | bytes) else ""
        raise PolicyError(f"rules: expected Group, RobotsTxt or pathlib.Path, not {part!r:.80}{fix}")
    if is_oversized(part):
        raise PolicyError(f"rules: {part._source} is over 500 KiB, where crawlers stop reading; shorten it")
    if why := why_unreadable(part):
        raise PolicyError(f"rules: {part._source} has no readable robots.txt line; {why}")
    return part


def content_of(part: Part) -> object:
    """Equal for parts that say the same."""
    return vars(part) if isinstance(part, Group) else (part._source, part._lines)


def read_file(path: "os.PathLike[str] | str") -> RobotsTxt:
    try:
        with open(path, "rb") as file:
            return named(file.read(MAX_FILE_BYTES + 1), os.fspath(path))
    except OSError as error:
        raise PolicyError(f"rules: cannot read {os.path.abspath(path)}: {error.strerror}; check the path") from None


def check_intent(parts: tuple[Part, ...]) -> tuple[Part, ...]:
    """On a closed site, a group that names a bot may be meant to let it in or to restrict it further."""
    if not any(map(_closes_the_site, parts)):
        return parts
    for group in (part for part in parts if isinstance(part, Group) and "*" not in part._agents):
        if group._inherit is None and not any(is_everything(path) for _, path in group._rules):
            raise PolicyError(
                f"rules: '*' has 'Disallow: /', so the group for {group._agents[0]} could mean two things. "
                "To let it in wherever its own lines do not disallow, add inherit=False. "
                "To keep the site closed to it, except where its own lines allow, add inherit=True"
            )
    return parts


def _closes_the_site(part: Part) -> bool:
    if isinstance(part, Group):
        return "*" in part._agents and any(kind == DISALLOW and is_everything(path) for kind, path in part._rules)
    return any(line.kind == DISALLOW and is_everything(line.value) for line in part._sections.everyone.lines)


def has_rules_for_everyone(part: Part) -> bool:
    """A group with only a delay or a field says nothing of what may be crawled."""
    if isinstance(part, Group):
        return "*" in part._agents and bool(part._rules or part._inherit is False or not part._fields)
    return any(block.rules for block in part._sections.by_token.blocks.get("*", ()))


def compose(
    parts: Sequence[Part],
    *,
    sitemaps: bool,
    inherit_by_default: bool = True,
    fallbacks: Callable[[str], Sequence[str]] = lambda name: (),
    base: RobotsTxt | None = None,
) -> str:
    """`base` is the app's own file, which the parts are added to."""
    parts = [base, *parts] if base else parts

    def text(render_group: Callable[[Group], str]) -> str:
        texts, size = [], -1
        for part in parts:
            if written := render_group(part) if isinstance(part, Group) else render(part, sitemaps=sitemaps):
                texts.append(written)
                # Counted as it grows, since inheriting can multiply a file's size by a thousand.
                if (size := size + len(written.encode()) + 1) > MAX_FILE_BYTES:
                    raise PolicyError(
                        "rules: together they are over 500 KiB, where crawlers stop reading; use wildcards"
                    )
        return "\n".join(texts)

    composed = text(Group._render)
    heirs = [name.lower() for part in parts if isinstance(part, Group) and may_inherit(part) for name in part._agents]
    if not heirs:
        return composed or Group("*")._render()
    own = RobotsTxt.parse(composed)._sections

    def inherited_from(parents: Sections) -> str:
        inheritance = Inheritance(own, parents, fallbacks, base._sections.by_token if base else ())
        return text(
            lambda group: inheritance.render(group) if inherit_by_default or group._inherit else group._render()
        )

    composed = inherited_from(own)
    # A bot that falls back on another's group gets what that one has inherited too.
    falls_back = any(other in own.by_token for name in heirs for other in fallbacks(name))
    return inherited_from(RobotsTxt.parse(composed)._sections) if falls_back else composed


def may_inherit(group: Group) -> bool:
    is_named = group._agents != ["*"]
    return group._inherit or (group._inherit is None and is_named and not close_everything(group._rules))
