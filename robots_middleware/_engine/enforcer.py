"""Verifies, throttles and refuses bots, for all the apps of one policy."""

import zlib
from typing import TYPE_CHECKING

from .._plumbing.errors import log
from .._plumbing.request import Request
from .._plumbing.responses import Response, notice
from .._plumbing.sharing import shared
from .._plumbing.signer import name_of, signer_in
from .._plumbing.waiting import Steps
from .._site.group_match import Verdict, delay_for, is_held
from ..bots._catalogue import Bot, catalogue
from ..bots._options import Decision, Enforce, Reason

if TYPE_CHECKING:
    from .._plumbing.redis import SharedRedis

MESSAGES = {
    "disallowed": "This site's /robots.txt disallows this request.",
    "impostor": "This address does not belong to the crawler that the request names. See /robots.txt.",
    "throttled": "Too many requests. Keep to the Crawl-delay in /robots.txt.",
}
# Unverified claimants are counted by address, in this many lots, so that counts stay bounded.
_ADDRESS_LOTS = 256


class Enforcer:
    def __init__(self, options: Enforce, redis: "SharedRedis | None", site_name: str) -> None:
        self.options = options
        self._site_name = site_name
        self._verifier = self._throttle = None
        if verify := options._verify:
            from ..bots._verify import Verifier

            self._verifier = shared((Verifier, repr(vars(verify)), id(redis)), lambda: Verifier(verify, redis))
        if options._throttle:
            from ..bots._throttle import Throttle

            self._throttle = Throttle(redis)
        self.may_wait = bool(self._verifier or self._throttle)

    def signer_with_keys(self, request: Request) -> Bot | None:
        """The owner has named a signer by giving its keys, even if no group does."""
        verify, signer = self.options._verify, signer_in(request.claim)
        return Bot(name_of(signer)) if verify and signer in verify._keys else None

    def examine(self, request: Request, verdict: Verdict, host_key: str) -> Steps[tuple[Reason | None, int]]:
        """For a request that the rules allow: the reason to refuse it all the same, if any, and the seconds to wait."""
        bot: Bot = request.bot
        if self._verifier and (verified := (yield from self._verifier.check(bot, request))) is not None:
            request.bot = bot = Bot(bot, bot.operator, bot.purpose, verified)
            if not verified:
                return "impostor", 0
        if (
            self._throttle
            and is_held(verdict.group_match, request.method())
            and (delay := delay_for(verdict.group_match))
        ):
            wait = yield from self._throttle.spend(self._allowance(request, bot, host_key), delay)
            return "throttled" if wait else None, wait
        return None, 0

    def _allowance(self, request: Request, bot: Bot, host_key: str) -> str:
        name = f"{self._site_name}|{host_key}|{bot.lower()}"
        entry = catalogue().get(bot.lower())
        if self._verifier and entry and entry.proof and not bot.verified:
            # It may be an impostor that could not be exposed, so it must not spend the real bot's allowance.
            return f"{name}|{zlib.crc32(request.client_address().encode(errors='replace')) % _ADDRESS_LOTS}"
        return name

    def tell(self, decision: Decision) -> None:
        if self.options._on_decision:
            try:
                self.options._on_decision(decision)
            except Exception:
                log.exception("on_decision failed")

    def refuse(self, request: Request, verdict: Verdict, reason: Reason, wait: int) -> Response | None:
        """None in report-only mode."""
        fields = {"bot": request.bot, "rule": verdict.statement, "reason": reason, "path": request.path}
        outcome = "Would refuse" if self.options._report_only else "Refused"
        cause = verdict.statement if reason == "disallowed" else reason
        log.warning("%s %s at %.200s (%s)", outcome, request.bot, request.path, cause, extra=fields)
        if self.options._report_only:
            return None
        if wait:
            return notice(request, 429, MESSAGES[reason], ("Retry-After", str(wait)))
        return notice(request, self.options._status, self.options._message or MESSAGES[reason])
