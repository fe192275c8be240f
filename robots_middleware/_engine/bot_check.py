"""What happens to a request from a client that is not a browser. Loaded only with `enforce`, `on_visit` or `costly`."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from .._plumbing.errors import log
from .._plumbing.request import Request, serving
from .._plumbing.responses import Response
from .._plumbing.waiting import Steps
from .._site.group_match import Verdict, judge
from .._site.matcher import ServedMatcher
from .._site.site import Site
from ..bots._catalogue import catalogue
from ..bots._identify import Client, identify, name_given
from ..bots._options import Decision, Reason
from ..bots._roles import Role, role_of
from ..tags._marks import Marks
from .settings import Settings

if TYPE_CHECKING:
    from .visits import PendingVisit

# How long a bot waits for a worker's first rules, counted from when they began to load.
FIRST_RULES_PATIENCE = 1.0


class BotCheck:
    identify = staticmethod(identify)

    def __init__(self, site: Site, settings: Settings, is_exempt: Callable[[Request, ServedMatcher], bool]) -> None:
        self._site, self._settings, self._is_exempt = site, settings, is_exempt
        self._enforcer = enforcer = settings.enforcer
        self._may_wait = bool(enforcer and enforcer.may_wait)
        self._only_refuses = not (self._may_wait or settings.on_visit or (enforcer and enforcer.options._on_decision))
        # Loaded now, so that no request waits for them.
        catalogue()
        if settings.on_visit:
            from ..bots import _long_tail, _visitors
            from .visits import PendingVisit

            _long_tail.load()
            self._new_visit, self._visitor = PendingVisit, _visitors.visitor

    def check(self, request: Request, client: Client) -> Response | Steps[Response | None] | None:
        """The refusal, if any, or the steps that lead to it where something has to be waited for."""
        try:
            matcher = self._site.fixed_rules
            if matcher and self._only_refuses:
                # Most bots' requests are simply allowed, and nobody wants to hear of them.
                group = matcher.group_for(request.claim)
                if not group.binding or group.section.allows(request.target()):
                    request.bot = group.bot
                    return None
            if outer := self.outer_request(request):
                request.bot = outer.bot
                return None
            visit = self._settings.on_visit and self._new_visit(request, self._settings.on_visit)
            if matcher is None or self._may_wait:
                return self._check_with_waits(request, client, visit)
            verdict, is_held = self._judge(request, matcher)
            return self._conclude(request, visit, verdict, "disallowed" if is_held and verdict.breach else None)
        except Exception:
            log.exception("Could not decide on a bot's request, so it is served")
            return None

    def _check_with_waits(
        self, request: Request, client: Client, visit: "PendingVisit | None"
    ) -> Steps[Response | None]:
        try:
            # An app on a phone has a person behind it, who must not wait.
            matcher = yield from self._site.rules(request, FIRST_RULES_PATIENCE if client.is_bot else 0)
            if matcher is None:
                return self._conclude(request, visit, None, None)
            verdict, is_held = self._judge(request, matcher)
            if self._enforcer and is_held and not verdict.breach:
                reason, wait = yield from self._enforcer.examine(request, verdict, self._site.host_key)
                return self._conclude(request, visit, verdict, reason, wait)
            return self._conclude(request, visit, verdict, "disallowed" if is_held else None)
        except Exception:
            log.exception("Could not decide on a bot's request, so it is served")
            return None

    def outer_request(self, request: Request) -> Request | None:
        """The same request as the policy has already met it, if that is also on the app that this one is mounted in."""
        outer = serving.get()
        return outer if outer and outer.native is request.native and outer.site.settings is self._settings else None

    def _judge(self, request: Request, matcher: ServedMatcher) -> tuple[Verdict, bool]:
        """The rules' verdict, and whether this client can be refused at this path at all."""
        verdict = judge(matcher.group_for(request.claim), request.target(), request.method())
        request.bot = self._enforcer and (verdict.group_match.bot or self._enforcer.signer_with_keys(request))
        if verdict.breach and matcher.stated is not matcher and not _is_held_to_costly_rules(request):
            stated = judge(matcher.stated.group_for(request.claim), request.target(), request.method())
            verdict = verdict._replace(breach=stated.breach)
        return verdict, bool(request.bot) and not self._is_exempt(request, matcher)

    def _conclude(
        self,
        request: Request,
        visit: "PendingVisit | None",
        verdict: Verdict | None,
        reason: Reason | None,
        wait: int = 0,
    ) -> Response | None:
        """Make the refusal if there is a reason, and tell those who asked to be told."""
        enforcer, refusal = self._enforcer, None
        if enforcer and verdict and request.bot:
            refusal = enforcer.refuse(request, verdict, reason, wait) if reason else None
            if enforcer.options._on_decision:
                marks = self._site.marks_for(request, "", self._site.routing.route_marks(request))
                enforcer.tell(self._decision(request, verdict, reason, marks))
        if visit:
            seen = self._visitor(request.claim, request.bot or (verdict and verdict.group_match.bot))
            visit.bot, visit.verdict, visit.reason, visit.refused = seen and seen.bot, verdict, reason, bool(refusal)
            if seen or reason:
                request.visit = visit
                request.at_end(visit.report)
        return refusal

    def note_turned_away(self, request: Request, *, refused: bool) -> None:
        """A request that is over the costly budget makes a visit, even if it is a browser's."""
        if on_visit := self._settings.on_visit:
            if request.visit is None:
                request.visit = self._new_visit(request, on_visit)
                request.at_end(request.visit.report)
                if matcher := self._site.fixed_rules:
                    request.visit.verdict = judge(matcher.group_for(request.claim), request.target())
            request.visit.reason, request.visit.refused = "costly", refused

    def explain(self, request: Request, matcher: ServedMatcher) -> Decision:
        """What `check` would decide, short of verifying or throttling, which need a real client."""
        verdict, is_held = self._judge(request, matcher)
        request.bot = verdict.group_match.bot or name_given(request.claim)
        marks = self._site.marks_expected(request, matcher)
        return self._decision(request, verdict, "disallowed" if is_held and verdict.breach else None, marks)

    def _decision(self, request: Request, verdict: Verdict, reason: Reason | None, marks: Marks) -> Decision:
        return Decision(
            allowed=verdict.allowed,
            refused=bool(reason and self._enforcer and not self._enforcer.options._report_only),
            rule=verdict.statement,
            bot=request.bot,
            tags=tuple(map(str, self._site.tags_from(marks))),
            reason=reason,
            path=request.target(),
            costly=bool(self._settings.costly and self._settings.costly._covers(request.target())),
        )


def _is_held_to_costly_rules(request: Request) -> bool:
    """Services are never turned away, and a search engine only while the budget is spent."""
    return role_of(request.user_agent) is Role.PROGRAM and request.method() in ("GET", "HEAD")
