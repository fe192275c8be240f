import pytest

from robots_middleware import Costly, Policy
from robots_middleware._plumbing import clock

from ..support.clients import ORIGIN
from ..support.stacks import Page


@pytest.fixture
def elapse(monkeypatch):
    """Stops the clock that the budget goes by, and gives the function that moves it on."""
    now = [float(int(clock.monotonic()))]
    monkeypatch.setattr(clock, "monotonic", lambda: now[0])
    return lambda seconds: now.__setitem__(0, now[0] + seconds)


@pytest.fixture
def overloaded(site, elapse):
    """Makes a client for a site whose budget one long search has just spent. `costly` has arguments for Costly."""

    def make(*pages, costly=None, **settings):
        costly = Costly(**{"paths": "/search", "budget": 0.25, **(costly or {})})
        slow = Page("/search/slow", run=lambda: elapse(20) or "page")
        client = site(Policy(origin=ORIGIN, costly=costly, **settings), slow, *pages)
        assert client.get("/search/slow").status == 200
        return client

    return make
