"""What happens to a request for a costly URL. Loaded only with `costly`."""

from collections.abc import Callable
from functools import lru_cache

from .._plumbing.errors import log
from .._plumbing.request import Request, asking
from .._plumbing.responses import Response, notice, uncached
from .._plumbing.urls import host_of, split_url
from .._plumbing.waiting import Steps
from .._site.group_match import judge
from .._site.matcher import ServedMatcher
from .._site.site import Site
from ..bots import _long_tail
from ..bots._roles import Role, role_of
from ..costly import _pass
from .bot_check import FIRST_RULES_PATIENCE, BotCheck
from .enforcer import MESSAGES
from .settings import Settings

_PAGE_TYPE = "text/html; charset=utf-8"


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
        self, site: Site, settings: Settings, bots: BotCheck, is_exempt: Callable[[Request, ServedMatcher], bool]
    ) -> None:
        assert settings.costly is not None
        assert settings.budget is not None
        self._site, self._bots, self._is_exempt = site, bots, is_exempt
        self._options, self._budget, self._enforcer = settings.costly, settings.budget, settings.enforcer
        self._no_rules = settings.rules.compile(())
        self._log_once = lru_cache(maxsize=16)(lambda kind: log.exception("skip failed, so the request is served"))
        _long_tail.load()  # Now, so that no request waits for it.

    def take_pass_from_url(self, request: Request) -> None:
        """Before anything else reads the query, so that no pattern and no view ever sees our parameter."""
        query, value = _pass.split_off(request.query)
        if value is not None:
            request.replace_query(query)
            request.pass_in_url = value

    def check(self, request: Request) -> Response | Steps[Response | None] | None:
        try:
            return self._check(request)
        except Exception:
            log.exception("Could not decide on a costly request, so it is served")
            return None

    def _check(self, request: Request) -> Response | Steps[Response | None] | None:
        if request.pass_in_url is not None:
            if request.method() == "POST":
                return self._after_the_button(request)
            if request.method() in ("GET", "HEAD") and self._has_pass_in_cookie(request):
                return _redirect(request, 302, _pass.same_page(request))
        if not self._options._covers(request.target()) or request.method() not in ("GET", "HEAD"):
            return None
        role = role_of(request.user_agent)
        if role is Role.SERVICE or self._is_spared(request):
            return None
        if role is Role.SEARCH_ENGINE and getattr(request.bot, "verified", None) is not False:
            return self._check_search_engine(request)
        if not (wait := self._spend(request)):
            return None
        self._bots.note_turned_away(request, refused=not self._options._report_only)
        if self._options._report_only:
            return None
        page, headers = self._options._page, [("Retry-After", str(wait))]
        return uncached(
            request, 429, _PAGE_TYPE, page.render(_pass.same_page(request, _pass.PRESSED)), headers + page.headers
        )

    def _after_the_button(self, request: Request) -> Response:
        """The pass goes into both a cookie and the URL. If the cookie comes back, the URL is made clean again."""
        if request.pass_in_url != _pass.PRESSED:
            return _redirect(request, 303, _pass.same_page(request))
        value = _pass.make_pass(request.user_agent)
        return _redirect(request, 303, _pass.same_page(request, value), ("Set-Cookie", _pass.cookie_for(value)))

    def _has_pass_in_cookie(self, request: Request) -> bool:
        return _pass.is_pass(_pass.cookie_in(request, _pass.NAME), request.user_agent)

    def _is_spared(self, request: Request) -> bool:
        """Whether it is served whatever the budget, and costs that nothing."""
        return (
            _pass.is_pass(request.pass_in_url, request.user_agent)
            or self._has_pass_in_cookie(request)
            or _is_made_by_a_page(request)
            or self._is_exempt(request, self._rules_at_hand())
            or asking.get()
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

    def _spend(self, request: Request) -> int:
        """0 if the request may run. Otherwise, the seconds until one may."""
        if not (wait := self._budget.admit(request.path)):
            request.at_end(lambda end: self._budget.release())
        return wait

    def _check_search_engine(self, request: Request) -> Steps[Response | None]:
        """A 429 would slow its crawl of the whole host. It may still hold yesterday's robots.txt, so it gets some."""
        matcher = yield from self._site.rules(request, FIRST_RULES_PATIENCE)
        if matcher is None or judge(matcher.group_for(request.user_agent), request.target()).allowed:
            return None
        if not self._spend(request):
            return None
        self._bots.note_turned_away(request, refused=not self._options._report_only)
        status = self._enforcer.options._status if self._enforcer else 403
        # An owner's choice of status for refusals must not be one that slows it either.
        status = 403 if status == 429 or status >= 500 else status
        return None if self._options._report_only else notice(request, status, MESSAGES["disallowed"])


def _redirect(request: Request, status: int, location: str, *headers: tuple[str, str]) -> Response:
    return notice(request, status, "Your page is on its way.", ("Location", location), *headers)


def _is_made_by_a_page(request: Request) -> bool:
    """A script's fetch, a stylesheet or a frame. Our page would be no use to it, and could end up inside the site's."""
    if mode := request.header("sec-fetch-mode"):
        # A service worker that passes on a navigation gives it no destination. Node's fetch gives only a mode.
        destination = request.header("sec-fetch-dest")
        if destination not in ("document", "empty", "") or (
            mode != "navigate" and role_of(request.user_agent) is Role.BROWSER
        ):
            return True
    if (
        request.header("hx-request")
        or request.header("turbo-frame")
        or request.header("x-requested-with") == "XMLHttpRequest"
    ):
        return True
    accept = request.header("accept")
    if mode or "text/html" in accept:
        return False
    # Over plain HTTP, browsers send no Sec-Fetch headers. They do ask for HTML whenever they navigate.
    if accept.startswith(("text/event-stream", "text/css", "image/")):
        return True
    referer = split_url(request.header("referer"))
    is_from_this_site = bool(referer and host_of(referer[0]) == host_of(request.origin() or ""))
    return role_of(request.user_agent) is Role.BROWSER and (is_from_this_site or accept.startswith("application/json"))
