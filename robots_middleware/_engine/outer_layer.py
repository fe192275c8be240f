"""For responses that are made outside our middleware: by WhiteNoise, a password gate or the framework's error page."""

from typing import AnyStr

from .._plumbing.request import Request
from .._site.hosts import Hosts
from .engine import Engine


def tag_from_outside(
    hosts: Hosts[Engine],
    request: Request,
    chosen: list[Engine],
    status: int | str,
    headers: list[tuple[AnyStr, AnyStr]],
    names: tuple[AnyStr, AnyStr],
) -> list[tuple[AnyStr, AnyStr]] | None:
    """As `Engine.tag`. `chosen` starts with the engine that our middleware chose, if the request got that far."""
    if chosen:
        engine = chosen[0]
        # Its response has its tags. An error page that took its place needs them only where the site is hidden.
        if engine.settings.indexable:
            return None
    else:
        engine = hosts.for_request(request)
        # Out here, a proxy's headers may not have been applied yet. In doubt, a live site must not be hidden.
        if not engine.settings.indexable and (forwarded := request.header("x-forwarded-host")):
            engine = hosts.choose(request.scheme(), forwarded.rpartition(",")[2].strip())
    request.site = engine.site
    return engine.tag(request, status, headers, names)
