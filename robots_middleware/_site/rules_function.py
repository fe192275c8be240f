"""Rules that come from a function: when it is called, and how long a request waits for it."""

from typing import TYPE_CHECKING

from .._plumbing import clock
from .._plumbing.request import Request
from .._plumbing.simulated_request import SimulatedRequest
from .._plumbing.urls import UNKNOWN_ORIGIN
from .._plumbing.waiting import Steps
from ..robots_txt._compose import check_intent, check_parts
from .framework import Framework
from .matcher import ServedMatcher
from .settings import SiteSettings

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

# How long robots.txt waits for new rules when it has recent ones to fall back on.
REFRESH_PATIENCE = 1.0


def latest_rules(
    settings: SiteSettings, framework: Framework, request: Request, patience: float
) -> Steps[ServedMatcher | None]:
    """None if the function has never answered."""
    reloading, not_before = settings.rules.reloading, settings.refreshed_at.get("", 0)
    if shared := settings.shared_refreshes:
        not_before = max(not_before, (yield from shared.heard_at(patience)))
    # A tool, whose requests are imagined, would sooner wait than answer from old rules.
    loaded = reloading.loaded
    if loaded and clock.steady() - loaded.finished < 2 * settings.ttl and not isinstance(request, SimulatedRequest):
        patience = min(patience, REFRESH_PATIENCE)
    return (
        yield from reloading.get(
            lambda: load_rules(settings, framework, request.mount, request.loop),
            not_before=not_before,
            patience=patience,
            inline=framework.must_load_inline(),
        )
    )


def load_rules(
    settings: SiteSettings, framework: Framework, mount: str, loop: "AbstractEventLoop | None"
) -> ServedMatcher:
    returned: list[object] = []
    with framework.context(settings.origin or UNKNOWN_ORIGIN, mount):
        framework.reader(loop, settings.origin, lambda reason, what: None).drain(
            settings.rules.callable, returned.extend
        )
    return settings.rules.compile(check_intent(check_parts(returned)))
