"""One difference between two policies."""

from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

from ..._plumbing.training_signal import TRAINING_SIGNAL
from ...bots._catalogue import catalogue

# In a list of bots: any crawler that is not named in it.
OTHERS = "*"


class Gravity(IntEnum):
    """The order in which changes are shown."""

    LEAVES_SEARCH = 0
    EXPOSES = 1
    UNPROVEN = 2
    OTHER_BOTS = 3
    MINOR = 4


class Change(NamedTuple):
    # crawl, tags, refusal, setting or unproven.
    kind: str
    gravity: Gravity
    summary: str
    bots: Sequence[str] = ()
    # A path for which the change really holds.
    example: str | None = None
    before: Any = None
    after: Any = None
    # Whether it holds for a target, where that can be told from the target alone.
    affects: Callable[[str], object] | None = None
    urls: int | None = None
    # How many URLs were counted.
    urls_in_all: int | None = None
    # The key in the mapping of hosts, if there are several.
    host: str | None = None

    def __str__(self) -> str:
        count = "" if self.urls is None else f" ({self.urls:,} of {self.urls_in_all:,} listed URLs)"
        return f"{f'[{self.host}] ' if self.host else ''}{self.summary}{count}"

    def as_data(self) -> dict[str, Any]:
        shown = {name: getattr(self, name) for name in ("kind", "bots", "example", "before", "after", "urls", "host")}
        return shown | {"summary": str(self)}


def includes_search(bots: Sequence[str]) -> bool:
    return any((entry := catalogue().get(name.lower())) and entry.bot.purpose == "search" for name in bots)


def in_words(bots: Sequence[str], singular: str = "", plural: str = "") -> str:
    """A few of the names, and the verb that fits their number: "Googlebot, bingbot and 14 more lose"."""
    # No crawler has the signal's name, so it is shown only if there is nothing else to show.
    bots = [name for name in bots if name != TRAINING_SIGNAL] or ["the signal on AI training"]
    names = ["any other crawler" if name == OTHERS else name for name in bots[:3]]
    if len(bots) > 3:
        names[2] = f"{len(bots) - 2:,} more"
    subject = f"{', '.join(names[:-1])} and {names[-1]}" if names[1:] else names[0]
    return f"{subject} {plural if names[1:] else singular}".strip()
