"""Joins groups and existing files into the one robots.txt that a site serves."""

import os
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

from .._plumbing.errors import PolicyError
from ._document import RobotsTxt, is_oversized, named, render, why_unreadable
from ._group import Group, close_everything
from ._lines import MAX_FILE_BYTES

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


def read_file(path: "os.PathLike[str] | str") -> RobotsTxt:
    try:
        with open(path, "rb") as file:
            return named(file.read(MAX_FILE_BYTES + 1), os.fspath(path))
    except OSError as error:
        raise PolicyError(f"rules: cannot read {os.path.abspath(path)}: {error.strerror}; check the path") from None


def compose(parts: Sequence[Part], *, sitemaps: bool, inherit_by_default: bool = True) -> str:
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
    if any(isinstance(part, Group) and may_inherit(part) for part in parts):
        from ._inherit import Inheritance

        inheritance = Inheritance(RobotsTxt.parse(composed)._sections)
        composed = text(
            lambda group: inheritance.render(group) if inherit_by_default or group._inherit else group._render()
        )
    return composed or Group("*")._render()


def may_inherit(group: Group) -> bool:
    is_named = group._agents != ["*"]
    return group._inherit or (group._inherit is None and is_named and not close_everything(group._rules))
