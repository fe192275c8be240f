"""The ways in which code asks for tags."""

import threading
from collections.abc import Iterable
from datetime import date
from functools import cache

from .._plumbing.errors import PolicyError, as_strings, log, suggest
from .._plumbing.request import serving
from ._directives import LIFTS, VALUED, Tags, check_agent, parse, valued
from ._marker import Marker
from ._marks import Level, shared_mark
from ._recording import record

_BY_KEYWORD = {name.replace("-", "_"): name for name in VALUED}


def make_tags(texts: Iterable[object], agent: str | None, values: dict[str, int | str | date | None]) -> Tags:
    name = "" if agent is None else check_agent(agent)
    tags = [tag for text in texts for item in as_strings(text, "directives") for tag in parse(item, name)]
    if not tags and not values:
        raise PolicyError("directives: give at least one, such as 'noindex'")
    for unknown in values.keys() - _BY_KEYWORD.keys():
        raise PolicyError(f"unknown directive {unknown!r} with a value; {suggest(unknown, _BY_KEYWORD)}")
    tags += [valued(name, _BY_KEYWORD[key], value) for key, value in values.items() if value is not None]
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
    mark = shared_mark(Level.ADD_TAGS, "add_tags()", make_tags(directives, agent, values))
    if not mark.tags:
        return
    request = serving.get()
    if request and request.is_too_late_for_tags and mark not in request.marks:
        raise RuntimeError(
            "add_tags() came after the response's headers were sent. Call it before the view returns its stream, "
            "or decorate the view."
        )
    if request is None and threading.current_thread() is not threading.main_thread():
        _explain_threads()
    record(mark)


@cache
def _explain_threads() -> None:
    log.warning(
        "add_tags() was called on a thread that has no request, so it tags nothing. If a view started that work, "
        "start it with asyncio.to_thread() or contextvars.copy_context().run()."
    )


noindex = robots_tag("noindex")
nofollow = robots_tag("nofollow")
noarchive = robots_tag("noarchive")
nosnippet = robots_tag("nosnippet")
