"""The directives of X-Robots-Tag, and reading them from text."""

import math
import re
from collections.abc import Iterator
from datetime import UTC, date, datetime, time
from email.utils import parsedate_to_datetime
from typing import NamedTuple, TypeAlias

from .._plumbing.errors import PolicyError, closest, suggest

FLAGS = (
    *("noindex", "nofollow", "noarchive", "nosnippet", "nocache", "noimageindex", "notranslate"),
    *("indexifembedded", "noyaca", "nosourceinfo", "noai", "noimageai"),
)
LIFTS = {"index": "noindex", "follow": "nofollow", "archive": "noarchive"}
# From the most permissive value to the strictest.
_CHOICES = {
    "max-image-preview": ("large", "standard", "none"),
    "ai-training": ("allow", "disallow"),
    "ai-grounding": ("allow", "disallowextended", "disallow"),
}
VALUED = ("max-snippet", "max-video-preview", "unavailable_after", *_CHOICES)
_WORDS = (*FLAGS, *LIFTS, "all", "none")

_AGENT = re.compile(r"[a-z0-9][a-z0-9_.-]*")
# The comma after a weekday belongs to a date.
_SEPARATOR = re.compile(r",(?!\s*\d{1,2}[ -][A-Za-z]{3})")


class Directive(NamedTuple):
    agent: str  # empty for every crawler
    name: str
    value: str = ""
    strictness: float = 0

    @property
    def text(self) -> str:
        if self.name == "unavailable_after" and self.value:
            return f"{self.name}: {self.value}"
        return f"{self.name}:{self.value}" if self.value else self.name

    def __str__(self) -> str:
        return f"{self.agent}: {self.text}" if self.agent else self.text


Tags: TypeAlias = tuple[Directive, ...]


def check_agent(agent: object) -> str:
    name = agent.strip(" ").lower() if isinstance(agent, str) else ""
    if name in ("*", "robots"):
        return ""
    if not _AGENT.fullmatch(name) or name in (*_WORDS, *VALUED):
        raise PolicyError(f"agent: {agent!r} is not a crawler's name; use one such as 'googlebot'")
    return name


def parse(text: str, agent: str = "", *, lenient: bool = False) -> Iterator[Directive]:
    """Read a header's value. With `lenient`, what is not understood is kept as it is."""
    for item in filter(None, (item.strip(" \t") for item in _SEPARATOR.split(text))):
        name, colon, rest = (part.strip(" \t") for part in item.partition(":"))
        # A word before a colon names a crawler, unless it is a directive or a slip for one.
        if colon and _AGENT.fullmatch(name.lower()) and not closest(name, (*VALUED, *_WORDS), cutoff=0.85):
            agent, item = check_agent(name), rest
            name, colon, rest = (part.strip(" \t") for part in item.partition(":"))
        try:
            yield from [valued(agent, name.lower(), rest)] if colon else _word(agent, name.lower())
        except PolicyError:
            if not lenient:
                raise
            yield Directive(agent, item)


def _word(agent: str, name: str) -> list[Directive]:
    if name in VALUED:
        raise PolicyError(f"the directive {name!r} needs a value after a colon")
    if name not in _WORDS:
        words = name.split()
        if len(words) > 1 and all(word in _WORDS for word in words):
            raise PolicyError(f"unknown directive {name!r}; did you mean {', '.join(words)!r}?")
        raise PolicyError(f"unknown directive {name!r}; {suggest(name, _WORDS + VALUED)}")
    return [Directive(agent, flag) for flag in (("noindex", "nofollow") if name == "none" else (name,))]


def valued(agent: str, name: str, value: object) -> Directive:
    if name not in VALUED:
        raise PolicyError(f"unknown directive {name!r} with a value; {suggest(name, VALUED)}")
    argument = name.replace("-", "_")
    if name in _CHOICES:
        choice = str(value).lower()
        if not isinstance(value, str) or choice not in _CHOICES[name]:
            raise PolicyError(f"{argument}: {value!r} is not one of {', '.join(map(repr, _CHOICES[name]))}")
        return Directive(agent, name, choice, _CHOICES[name].index(choice))
    if name == "unavailable_after":
        return _deadline(agent, value)
    if not re.fullmatch(r"-1|[0-9]{1,9}", str(value)):
        raise PolicyError(f"{argument}: expected a whole number of 0 or more, or -1 for no limit, not {value!r}")
    limit = int(str(value))
    return Directive(agent, name, str(limit), -math.inf if limit == -1 else -limit)


def _deadline(agent: str, value: object) -> Directive:
    when = _read_date(value) if isinstance(value, str) else value
    if not isinstance(when, date):
        raise PolicyError(f"unavailable_after: expected a date, a datetime or '2027-01-31', not {value!r}")
    moment = when if isinstance(when, datetime) else datetime.combine(when, time())
    moment = moment.replace(tzinfo=moment.tzinfo or UTC, microsecond=0)
    # ISO 8601, because the other accepted forms hold a comma, which separates directives.
    text = (moment if isinstance(when, datetime) else when).isoformat()
    return Directive(agent, "unavailable_after", text, -moment.timestamp())


def _read_date(text: str) -> date | None:
    for read in (date.fromisoformat, datetime.fromisoformat, parsedate_to_datetime):
        try:
            return read(text)
        except (ValueError, OverflowError):
            continue
    return None
