"""Finds the engine for a request's host. The hosts of a mapping are known from the start, and tenants are not."""

import math
from collections.abc import Mapping
from typing import Any

from .._plumbing import clock
from .._plumbing.errors import log
from .._plumbing.lazy import lazy
from .._plumbing.public_origin import is_internal, is_upstream_name
from .._plumbing.request import Request
from .._plumbing.responses import unavailable
from .._plumbing.urls import split_host
from .._plumbing.waiting import Steps
from .._site.framework import Framework
from .._site.host_keys import most_specific
from ..bots._identify import lists_pages
from .engine import Engine, Outcome
from .settings import Settings

_MOST_RECENT = 10_000


class KnownHost:
    __slots__ = ("engine", "expires")

    def __init__(self, engine: Engine | None, expires: float = math.inf) -> None:
        self.engine, self.expires = engine, expires


class UnknownSite(Engine):
    """Serves a request whose site we cannot know. Any answer to a search engine might be the wrong one."""

    def __init__(self, framework: Framework) -> None:
        nothing = dict.fromkeys(("origin", "tags", "sitemap", "store", "on_visit", "costly"))
        super().__init__(Settings(rules=(), enforce=False, indexable=True, ttl=0, **nothing), framework)

    def decide(self, request: Request, bot_is_admitted: bool = False) -> Outcome:
        is_refused = lists_pages(request.user_agent) or self.files.may_be_at(request.app_path)
        return unavailable(request) if is_refused else None


class Hosts:
    # Whether there are hosts besides those in `by_host`, which have to be asked for.
    is_open_ended = False

    def __init__(self, by_host: Mapping[str, Engine], framework: Framework) -> None:
        self.by_host, self.framework = by_host, framework
        # Set if there is nothing to choose.
        self.only = by_host["*"] if len(by_host) == 1 else None
        # By the Host header as it was sent.
        self._recent: dict[str | bytes, KnownHost] = {}
        self._has_explained = False

    @lazy
    def unknown(self) -> Engine:
        return UnknownSite(self.framework)

    def at_hand(self, as_sent: str | bytes) -> Engine | None:
        known = self._recent.get(as_sent)
        return known.engine if known and known.expires > clock.monotonic() else None

    def for_request(self, request: Request, as_sent: str | bytes) -> Steps[Engine]:
        host, scheme = request.host(), request.scheme()
        name = (split_host(host) or ("",))[0]
        if not self._names(scheme, host) and is_upstream_name(request):
            self._explain_once(host)
            return self.unknown
        known = yield from self.find(scheme, host, request.loop)
        if as_sent and not (is_internal(name) or self._depends_on_scheme):
            if len(self._recent) >= _MOST_RECENT:
                self._recent.clear()
            self._recent[as_sent] = known
        return known.engine or self.unknown

    def _explain_once(self, host: str) -> None:
        if not self._has_explained:
            self._has_explained = True
            log.error(
                "The Host header is %r, this server's internal name, so it does not tell which site a request is for. "
                "Search engines get 503. Have your proxy pass Host on; in nginx: proxy_set_header Host $host;",
                host,
            )

    # Tenants override these.

    @lazy
    def _depends_on_scheme(self) -> bool:
        return any(key.endswith((":80", ":443")) for key in self.by_host)

    def _names(self, scheme: str, host: str) -> bool:
        return most_specific(self.by_host, scheme, host) is not None

    def find(self, scheme: str, host: str, loop: Any) -> Steps[KnownHost]:
        yield from ()
        return KnownHost(self.choose(scheme, host))

    def choose(self, scheme: str, host: str) -> Engine:
        """For the tools, which wait for as long as it takes, and want to hear of an error."""
        return most_specific(self.by_host, scheme, host) or self.by_host["*"]
