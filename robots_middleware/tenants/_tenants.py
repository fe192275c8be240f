"""One app's tenants: when the function is asked about a host, who waits for it, and which hosts are kept."""

import threading
from collections.abc import Awaitable, Callable, Hashable
from concurrent.futures import Future
from typing import Any
from weakref import WeakValueDictionary

from .._engine.engine import Engine
from .._engine.hosts import Hosts, KnownHost
from .._plumbing import clock
from .._plumbing.errors import PolicyError, log
from .._plumbing.reloading import Attempt, pause_after
from .._plumbing.urls import split_host
from .._plumbing.waiting import PerProcess, Steps, Wait
from .._site.framework import Framework
from ..policy import Policy
from ._likeness import content_of, is_all_plain, owner_of, plain_part, say_the_same
from ._workers import Workers

# The longest that a request waits for the function, counted from when that was called.
PATIENCE = 2.0
# After this, one more call is made beside the one that hangs.
HANG_SECONDS = 30.0
MOST_HOSTS, MOST_SITEMAP_BYTES = 5000, 200_000_000
# A host that has had no request for this long waits for a new answer, and is the first to be dropped.
_IDLE_SECONDS = 3600
_MOST_ERRORS_A_MINUTE = 20


class Tenant(KnownHost):
    __slots__ = ("attempts", "failures", "has_complained", "loaded_from", "refreshed_at")

    def __init__(self) -> None:
        super().__init__(None, 0)
        # The calls that have not ended.
        self.attempts: list[Attempt] = []
        self.failures, self.has_complained = 0, False
        # When the call that gave its policy began, and when refresh() last named it.
        self.loaded_from = self.refreshed_at = 0.0

    @property
    def sitemap_bytes(self) -> int:
        server = self.engine and vars(self.engine.files).get("sitemap_server")
        return int(server.size()) if server else 0


class Tenants(Hosts, PerProcess):
    is_open_ended = True

    def __init__(
        self, function: Callable[[str], Any], ttl: float, framework: Framework, adopt: Callable[[Policy], None]
    ) -> None:
        """`adopt` is told of each policy that gets an engine."""
        if framework.editor:
            raise PolicyError(
                "PerHost cannot be used with the editor, whose one table would let any tenant's staff change every "
                "site. Remove robots_middleware.django.editor, and keep each tenant's choices in its own row"
            )
        Hosts.__init__(self, {}, framework)
        self.function, self._ttl, self._adopt = function, ttl, adopt
        self._tenants: dict[str, Tenant] = {}
        self._engines: WeakValueDictionary[Hashable, Engine] = WeakValueDictionary()
        self._workers = Workers()
        self._guard: Any = None
        self._minute_began, self._errors = clock.monotonic(), 0
        PerProcess.__init__(self)

    def _reset(self) -> None:
        self._lock = threading.Lock()
        for tenant in self._tenants.values():
            tenant.attempts = []

    def find(self, scheme: str, host: str, loop: Any) -> Steps[KnownHost]:
        if (parts := split_host(host)) is None:
            return Tenant()
        name, asked = parts[0], clock.monotonic()
        while True:
            tenant, attempt = self._ask_if_due(name, loop or self.framework.loop)
            # After a long quiet, the site may have gone live or been hidden.
            is_recent = tenant.loaded_from >= tenant.refreshed_at and asked - tenant.expires < _IDLE_SECONDS
            if attempt is None or (tenant.engine and is_recent):
                return tenant
            yield Wait(attempt.done, attempt.started + PATIENCE - clock.monotonic())
            if not attempt.done.done():
                self._complain(name, tenant, f"has not answered in {PATIENCE:g} s")
            # Go round again only after a call that was already under way when refresh() was called.
            if not attempt.done.done() or attempt.started >= min(tenant.refreshed_at, asked):
                return tenant

    def choose(self, scheme: str, host: str) -> Engine:
        if (parts := split_host(host)) is None:
            raise PolicyError("the policy depends on the host, so name one: give --host, or a whole URL")
        try:
            return self._engine_for(self._call(parts[0], self.framework.loop), None)
        except Exception as error:
            raise PolicyError(f"the function of PerHost failed for {parts[0]}: {error!r}") from error

    def refresh(self, names: list[str]) -> None:
        """With no names, all."""
        with self._lock:
            tenants = [self._tenants.get(name) for name in names] if names else list(self._tenants.values())
        for tenant in filter(None, tenants):
            tenant.refreshed_at, tenant.expires = clock.monotonic(), 0
            if tenant.engine:
                tenant.engine.settings.note_refresh([""])

    # Asking

    def _ask_if_due(self, name: str, loop: Any) -> tuple[Tenant, Attempt | None]:
        """With the call that is under way, if any."""
        with self._lock:
            tenant, now = self._tenants.setdefault(name, Tenant()), clock.monotonic()
            if len(self._tenants) > MOST_HOSTS or now - self._minute_began > 60:
                self._make_room(keep=name)
            if tenant.attempts and now - tenant.attempts[-1].started > PATIENCE:
                self._complain(name, tenant, f"has not answered in {PATIENCE:g} s")
            if tenant.attempts and (tenant.attempts[1:] or now - tenant.attempts[0].started < HANG_SECONDS):
                return tenant, tenant.attempts[-1]
            if tenant.expires > now:
                return tenant, None
            tenant.attempts.append(attempt := Attempt(Future(), now))
            attempt.done.set_running_or_notify_cancel()  # A waiter that is cancelled must not cancel it for the others.
        if self.framework.must_load_inline():
            self._load(name, tenant, attempt, loop)
        elif not self._workers.submit(lambda: self._load(name, tenant, attempt, loop)):
            self._complain(name, tenant, "was not called, since too many hosts are waiting for it")
            self._end(tenant, attempt, 0)
        return tenant, attempt

    def _load(self, name: str, tenant: Tenant, attempt: Attempt, loop: Any) -> None:
        try:
            policy = self._call(name, loop)
            # A call that hung may end long after the one that replaced it.
            if attempt.started >= tenant.loaded_from:
                tenant.engine, tenant.loaded_from = self._engine_for(policy, tenant.engine), attempt.started
            tenant.failures, tenant.has_complained = 0, False
        except BaseException as error:  # gevent's Timeout is not an Exception
            tenant.failures += 1
            self._complain(name, tenant, f"failed ({error!r:.200})", error)
        self._end(tenant, attempt, pause_after(tenant.failures) if tenant.failures else self._ttl)

    def _end(self, tenant: Tenant, attempt: Attempt, seconds: float) -> None:
        with self._lock:
            tenant.attempts.remove(attempt)
            tenant.expires = clock.monotonic() + seconds if attempt.started >= tenant.refreshed_at else 0
        attempt.done.set_result(None)

    def _call(self, name: str, loop: Any) -> Policy:
        async def when_done(result: Awaitable[object]) -> list[object]:
            return [await result]

        def as_a_source() -> object:
            return when_done(result) if isinstance(result := self.function(name), Awaitable) else [result]

        returned: list[object] = []
        loop = loop if loop and loop.is_running() else None
        with self.framework.context(f"https://{name}", self.framework.mount):
            self.framework.reader(loop, None, lambda reason, what: None).drain(as_a_source, returned.extend)
        if not isinstance(returned[0], Policy):
            raise TypeError(f"it must return a Policy, and returned {returned[0]!r:.80}")
        return returned[0]

    def _engine_for(self, policy: Policy, last: Engine | None) -> Engine:
        """One that serves the same already, if there is one. It keeps its sitemap and its throttle."""
        settings = policy._settings
        for engine in list(policy._engines):
            if engine.site.framework is self.framework:
                return engine
        if is_all_plain(settings):
            key = plain_part(settings)
            return self._engines.get(key) or self._engines.setdefault(key, self._new_engine(policy))
        if last and say_the_same(last.settings, last.files.sitemap.options, settings):
            last.files.sitemap.options = settings.sitemap  # Its sources hold the rows as they are now.
            return last
        return self._new_engine(policy)

    def _new_engine(self, policy: Policy) -> Engine:
        settings = policy._settings
        self._adopt(policy)
        # The budget is the worker's, and its file must have the same name whichever tenant comes first.
        self._guard = self._guard or (settings.guard and type(settings.guard)("tenants"))
        engine = Engine(settings, self.framework, "", self._guard)
        engine.site.owner, engine.site.content = owner_of(settings.sitemap), content_of(settings.sitemap)
        policy._engines.add(engine)
        return engine

    def _complain(self, name: str, tenant: Tenant, what: str, error: BaseException | None = None) -> None:
        """Once, until the function has answered for this host again."""
        if tenant.has_complained or self._errors > _MOST_ERRORS_A_MINUTE:
            return
        tenant.has_complained, self._errors = True, self._errors + 1
        outcome = "The last good policy stays in use" if tenant.engine else "Search engines get 503 there"
        more = ". No more hosts are reported in this minute" * (self._errors > _MOST_ERRORS_A_MINUTE)
        log.error("For %s, the function of PerHost %s. %s%s.", name, what, outcome, more, exc_info=error)

    # Forgetting

    def _make_room(self, keep: str) -> None:
        """Made-up hosts go first: they have no policy or a hidden one, and no crawler has fetched their sitemap."""
        now = clock.monotonic()
        if now - self._minute_began > 60:
            self._minute_began, self._errors = now, 0

        def worth(name: str) -> tuple[float, ...]:
            tenant = self._tenants[name]
            is_live = bool(tenant.engine and tenant.engine.settings.indexable)
            is_idle = 0 < tenant.expires < now - _IDLE_SECONDS
            return name == keep or bool(tenant.attempts), not is_idle, sizes[name] > 0, is_live, tenant.expires

        sizes = {name: tenant.sitemap_bytes for name, tenant in self._tenants.items()}
        # A tenth goes at a time, so that this is seldom done.
        too_many = len(sizes) - MOST_HOSTS * 9 // 10 if len(sizes) > MOST_HOSTS else 0
        too_large = sum(sizes.values()) - MOST_SITEMAP_BYTES
        for name in sorted(sizes, key=worth) if too_many or too_large > 0 else ():
            if name != keep and (too_many > 0 or (too_large > 0 and sizes[name])):
                too_many, too_large = too_many - 1, too_large - sizes[name]
                del self._tenants[name]
                self._recent.clear()
