"""Joins groups and existing files into the one robots.txt that a site serves."""

import os
from collections.abc import Iterable, Sequence
from typing import TypeAlias

from .._plumbing.errors import PolicyError
from ._document import RobotsTxt, is_oversized, named, render, why_unreadable
from ._group import Group
from ._lines import MAX_FILE_BYTES

Part: TypeAlias = Group | RobotsTxt

# They say what a crawler may do with the pages, and hold only for their own group.
_INHERITED_FIELDS = ("content-signal", "content-usage")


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


def compose(parts: Sequence[Part], *, sitemaps: bool) -> str:
    def text(rules: Sequence[tuple[str, str]] = (), fields: Sequence[str] = ()) -> str:
        texts, size = [], -1
        for part in parts:
            if written := part._render(rules, fields) if isinstance(part, Group) else render(part, sitemaps=sitemaps):
                texts.append(written)
                # Counted as it grows, since inheriting can multiply a file's size by a thousand.
                if (size := size + len(written.encode()) + 1) > MAX_FILE_BYTES:
                    raise PolicyError(
                        "rules: together they are over 500 KiB, where crawlers stop reading; use wildcards"
                    )
        return "\n".join(texts)

    composed = text()
    if any(isinstance(part, Group) and part._inherit for part in parts):
        sections = RobotsTxt.parse(composed)._sections
        usable = (line for line in sections.everyone.lines if line.value.startswith(("/", "*")))
        fields = (line for block in sections.by_token.blocks.get("*", ()) for line in block.fields)
        composed = text(
            [(line.kind, line.statement().partition(": ")[2]) for line in usable],
            list(dict.fromkeys(line.statement() for line in fields if line.key.lower() in _INHERITED_FIELDS)),
        )
    return composed or Group("*")._render()
