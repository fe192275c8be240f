"""The ways in which code asks for tags."""

from collections.abc import Iterable
from datetime import date

from .._plumbing.errors import PolicyError, as_strings
from ._directives import LIFTS, VALUED, Tags, check_agent, parse, valued
from ._marker import Marker
from ._marks import Level, Mark, record

_BY_KEYWORD = {name.replace("-", "_"): name for name in VALUED}


def make_tags(texts: Iterable[object], agent: str | None, values: dict[str, int | str | date | None]) -> Tags:
    name = "" if agent is None else check_agent(agent)
    tags = [tag for text in texts for item in as_strings(text, "directives") for tag in parse(item, name)]
    if not tags and not values:
        raise PolicyError("directives: give at least one, such as 'noindex'")
    tags += [valued(name, _BY_KEYWORD.get(key, key), value) for key, value in values.items() if value is not None]
    given = {(tag.agent, tag.name) for tag in tags}
    for tag in tags:
        if (tag.agent, LIFTS.get(tag.name)) in given:
            raise PolicyError(f"directives: {tag.name!r} contradicts {LIFTS[tag.name]!r}; keep one of them")
    return tuple(tags)


def robots_tag(*directives: str, agent: str | None = None, **values: int | str | date | None) -> Marker:
    """A decorator that sets X-Robots-Tag: `@robots_tag("noarchive", max_snippet=50, agent="googlebot")`.

    The keywords are max_snippet, max_image_preview, max_video_preview, unavailable_after, ai_training and
    ai_grounding.
    """
    return Marker(make_tags(directives, agent, values))


def add_tags(*directives: str, agent: str | None = None, **values: int | str | date | None) -> None:
    """Tag the current response, from inside a view. Outside a request it only checks its arguments."""
    if tags := make_tags(directives, agent, values):
        record(Mark(Level.ADD_TAGS, "add_tags()", tags))


noindex = robots_tag("noindex")
nofollow = robots_tag("nofollow")
noarchive = robots_tag("noarchive")
nosnippet = robots_tag("nosnippet")
