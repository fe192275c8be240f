"""For responses that are made outside our middleware: by WhiteNoise, a password gate or the framework's error page."""

from typing import AnyStr

from .._engine.hosts import Hosts
from .._plumbing.public_origin import is_upstream_name
from .._plumbing.request import Request
from .._plumbing.waiting import Steps
from .engine import Engine


def tag_from_outside(
    hosts: Hosts,
    request: Request,
    chosen: list[Engine],
    status: int | str,
    headers: list[tuple[AnyStr, AnyStr]],
    names: tuple[AnyStr, AnyStr],
) -> Steps[list[tuple[AnyStr, AnyStr]] | None]:
    """As `Engine.tag`. `chosen` starts with the engine that our middleware chose, if the request got that far."""
    if chosen:
        engine = chosen[0]
        # Its response has its tags. An error page that took its place needs them only where the site is hidden.
        if engine.settings.indexable:
            return None
    elif hosts.only:
        engine = hosts.only
    else:
        # Out here, a proxy's headers may not have been applied yet. In doubt, a live site must not be hidden.
        forwarded, scheme = request.header("x-forwarded-host").rpartition(",")[2].strip(), request.scheme()
        found = None
        for host in filter(None, ["" if is_upstream_name(request) else request.host(), forwarded]):
            if not (found and found.settings.indexable):
                found = (yield from hosts.find(scheme, host, None)).engine
        engine = found or hosts.unknown
    request.site = engine.site
    return engine.tag(request, status, headers, names)
