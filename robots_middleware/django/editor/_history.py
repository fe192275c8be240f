"""A host's saved versions, each with how it differs from the one before."""

import difflib
from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple

from ._choices import Content
from .models import Revision

# Past this many changed lines, comparing is slow, and the two texts are shown one after the other.
_MOST_COMPARED = 2000


class Version(NamedTuple):
    number: int
    revision: Revision
    # Each line starts with "+", "-" or a space.
    difference: list[str]


def versions(host: str, skip: int, most: int) -> list[Version]:
    """The newest first."""
    revisions = Revision.objects.filter(host=host)
    found, newest = list(revisions[skip : skip + most + 1]), revisions.count() - skip
    return [
        Version(newest - place, revision, list(difference(earlier.content if earlier else Content(), revision.content)))
        for place, (revision, earlier) in enumerate(zip_longest(found, found[1:]))
    ][:most]


def difference(old: Content, new: Content) -> Iterator[str]:
    yield from (f"-Block: {label} (a ticked box)" for label in old.labels if label not in new.labels)
    yield from (f"+Block: {label} (a ticked box)" for label in new.labels if label not in old.labels)
    yield from (
        f"{line[0]}Hide: {line[1:]}" for line in _changed_lines(old.hidden, new.hidden, around=0) if line[0] != " "
    )
    yield from _changed_lines(old.text, new.text, around=2)


def _changed_lines(old: str, new: str, *, around: int) -> Iterator[str]:
    before, after = old.splitlines(), new.splitlines()
    if len(set(before) ^ set(after)) > _MOST_COMPARED:
        yield from (*(f"-{line}" for line in before), *(f"+{line}" for line in after))
        return
    # The first three lines are headings.
    for line in list(difflib.unified_diff(before, after, n=around, lineterm=""))[3:]:
        yield " …" if line.startswith("@@") else line
