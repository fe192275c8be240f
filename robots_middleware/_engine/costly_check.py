"""What happens to a request for a costly URL. Loaded only with `costly`."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import lru_cache, partial

from .._plumbing.errors import log
from .._plumbing.request import Request
from .._plumbing.responses import Response, notice
from .._plumbing.waiting import Steps, Wait
from .._site.group_match import judge
from .._site.matcher import ServedMatcher
from .._site.site import Site
from ..bots import _long_tail
from ..bots._roles import Role, role_of
from ..costly import _button, _pass
from ..costly._guard import HELD, Guard
from ..costly._overload import Place
from ..costly._spared import cannot_press_the_button
from .bot_check import FIRST_RULES_PATIENCE, BotCheck
from .enforcer import MESSAGES
from .settings import Settings

# How often a request that is held back asks again.
_ASK_EVERY = 0.1


class SkipRequest:
    """What `Costly(skip=...)` is given. It is the same on every framework."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self.path, self.address = request.path, request.client_address()

    def header(self, name: str) -> str | None:
        return self._request.header(name.lower()) or None

    def cookie(self, name: str) -> str | None:
        return _pass.cookie_in(self._request, name)


class CostlyCheck:
    def __init__(
        self,
        site: Site,
        settings: Settings,
        guard: Guard,
        bots: BotCheck,
        is_exempt: Callable[[Request, ServedMatcher], bool],
    ) -> None:
        assert settings.costly is not None
        self._site, self._guard, self._bots, self._is_exempt = site, guard, bots, is_exempt
        self._options, self._enforcer = settings.costly, settings.enforcer
        self._no_rules = settings.rules.compile(())
        self._log_once = lru_cache(maxsize=16)(lambda kind: log.exception("skip failed, so the request is served"))
        _long_tail.load()  # Now, so that no request waits for it.

    def take_press_from_url(self, request: Request) -> None:
        if _pass.NAME in request.query:
            _button.take_press_from_url(request, self._options)

    def check(self, request: Request) -> Response | Steps[Response | None] | None:
        try:
            return self._check(request)
        except Exception:
            log.exception("Could not decide on a costly request, so it is served")
            return None

    def _check(self, request: Request) -> Response | Steps[Response | None] | None:
        if not self._options._covers(request.target()) or request.method() not in ("GET", "HEAD"):
            return None
        if redirect := _button.redirect_to_clean_url(request):
            return redirect
        role = role_of(request.user_agent)
        if _button.has_pass(request) or role is Role.SERVICE or self._is_spared(request, role):
            return None
        place = Place(_pass.checksum(request.path), request.connection())
        request.on_start = partial(self._guard.release, place)
        if role is Role.SEARCH_ENGINE and getattr(request.bot, "verified", None) is not False:
            return self._check_search_engine(request, place)
        wait = self._admit(request, place)
        return self._hold(request, place) if wait == HELD else self._button_if(wait, request)

    def _is_spared(self, request: Request, role: Role) -> bool:
        """Whether it is served whatever the load, and is not counted."""
        return (
            cannot_press_the_button(request, is_program=role is Role.PROGRAM)
            or self._is_exempt(request, self._rules_at_hand())
            or self._bots.outer_request(request) is not None
            or self._is_skipped(request)
        )

    def _rules_at_hand(self) -> ServedMatcher:
        """A person's request waits for no rules. They matter here only for the licence file that they may name."""
        source = self._site.settings.rules
        return source.fixed or (source.reloading.loaded.value if source.reloading.loaded else self._no_rules)

    def _is_skipped(self, request: Request) -> bool:
        try:
            return bool(self._options._skip and self._options._skip(SkipRequest(request)))
        except Exception as error:
            self._log_once(type(error).__name__)
            return True

    def _admit(self, request: Request, place: Place) -> int:
        return self._guard.admit(place, self._options._budget, request.path, self._options._report_only)

    def _admit_when_not_held(self, request: Request, place: Place) -> Steps[int]:
        try:
            while (wait := self._admit(request, place)) == HELD:
                yield Wait(Future(), _ASK_EVERY)
        except GeneratorExit:  # Its client has left.
            request.response_started()
            raise
        return wait

    def _hold(self, request: Request, place: Place) -> Steps[Response | None]:
        return self._button_if((yield from self._admit_when_not_held(request, place)), request)

    def _button_if(self, wait: int, request: Request) -> Response | None:
        return _button.page_with_button(request, self._options, wait) if self._turns_away(wait, request) else None

    def _turns_away(self, wait: int, request: Request) -> bool:
        if wait:
            self._bots.note_turned_away(request, refused=not self._options._report_only)
        return bool(wait) and not self._options._report_only

    def _check_search_engine(self, request: Request, place: Place) -> Steps[Response | None]:
        """A 429 would slow its crawl of the whole host. It may still hold yesterday's robots.txt, so it gets some."""
        matcher = yield from self._site.rules(request, FIRST_RULES_PATIENCE)
        if matcher is None or judge(matcher.group_for(request.claim), request.target()).allowed:
            return None
        if not self._turns_away((yield from self._admit_when_not_held(request, place)), request):
            return None
        status = self._enforcer.options._status if self._enforcer else 403
        # An owner's choice of status for refusals must not be one that slows it either.
        return notice(request, 403 if status == 429 or status >= 500 else status, MESSAGES["disallowed"])
