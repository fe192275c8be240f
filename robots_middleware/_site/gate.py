"""Decides whether a bot's request is refused."""

import zlib
from typing import TYPE_CHECKING

from .._base.errors import log
from .._base.http import Request, Response, notice
from .._base.steps import Steps
from ..bots._catalogue import Bot, catalogue
from ..bots._options import Decision, Enforce, Reason
from .reading import Why
from .rulebook import Rules, Verdict

if TYPE_CHECKING:
    from .._base.redis import SharedRedis

_MESSAGES = {
    "disallowed": "This site's /robots.txt disallows this request.",
    "impostor": "This address does not belong to the crawler that the request names. See /robots.txt.",
    "throttled": "Too many requests. Keep to the Crawl-delay in /robots.txt.",
}
# Unverified claimants are counted by address, in this many lots, so that counts stay bounded.
_ADDRESS_LOTS = 256


class Gate:
    def __init__(self, options: Enforce, redis: "SharedRedis | None", site_name: str) -> None:
        self.options = options
        self._site_name = site_name
        self._verifier = self._throttle = None
        catalogue()
        if options._verify:
            from ..bots._verify import Verifier

            self._verifier = Verifier(options._verify, redis)
        if options._throttle:
            from ..bots._throttle import Throttle

            self._throttle = Throttle(redis)

    def is_exempt(self, request: Request) -> bool:
        return (
            request.app_path == "/robots.txt"
            or request.app_path.startswith("/.well-known/")
            or bool(self.options._exempt.matches(request.target))
        )

    def breach(self, request: Request, verdict: Verdict) -> Reason | None:
        return "disallowed" if verdict.breach and _is_held(request, verdict) else None

    def examine(self, request: Request, rules: Rules, verdict: Verdict) -> Steps[tuple[Reason | None, int]]:
        """The reason to refuse, if any, and the seconds that a throttled bot should wait."""
        bot = verdict.reading.bot
        if reason := self.breach(request, verdict):
            return reason, 0
        if bot is None:
            return None, 0
        if self._verifier and (verified := (yield from self._verifier.check(bot, request))) is not None:
            request.bot = bot = Bot(bot, bot.operator, bot.purpose, verified)
            if not verified:
                return "impostor", 0
        if self._throttle and _is_held(request, verdict) and (delay := rules.delay(verdict.reading)):
            wait = yield from self._throttle.spend(self._allowance(request, bot), delay)
            return "throttled" if wait else None, wait
        return None, 0

    def _allowance(self, request: Request, bot: Bot) -> str:
        name = f"{self._site_name}|{request.site.host_key}|{bot.lower()}"
        entry = catalogue().get(bot.lower())
        if self._verifier and entry and entry.proof and not bot.verified:
            # It may be an impostor that could not be exposed, so it must not spend the real bot's allowance.
            return f"{name}|{zlib.crc32(request.client_address().encode(errors='replace')) % _ADDRESS_LOTS}"
        return name

    def conclude(self, request: Request, decision: Decision, wait: int) -> Response | None:
        if decision.reason:
            outcome = "Refused" if decision.refused else "Would refuse"
            fields = {
                "bot": decision.bot,
                "rule": decision.rule,
                "reason": decision.reason,
                "path": request.path,
            }
            cause = decision.rule if decision.reason == "disallowed" else decision.reason
            log.warning("%s %s at %.200s (%s)", outcome, decision.bot, request.path, cause, extra=fields)
        if self.options._on_decision:
            try:
                self.options._on_decision(decision)
            except Exception:
                log.exception("on_decision failed")
        if not (decision.reason and decision.refused):
            return None
        if wait:
            return notice(request, 429, _MESSAGES[decision.reason], ("Retry-After", str(wait)))
        return notice(request, self.options._status, _MESSAGES[decision.reason])


def _is_held(request: Request, verdict: Verdict) -> bool:
    """Crawlers only read, so anything else that falls under `*` is no crawl."""
    return verdict.reading.why != Why.STAR or request.method in ("GET", "HEAD")
