"""What `on_visit` is told about a bot's request."""

import json
import logging
from collections.abc import Callable
from datetime import UTC, datetime
from typing import NamedTuple

from .._plumbing import clock
from .._plumbing.errors import log
from .._plumbing.request import Request
from .._plumbing.response_end import ResponseEnd
from .._plumbing.signer import signer_in
from .._site.group_match import Verdict
from ..bots._catalogue import Bot
from ..bots._options import Reason

_visits_log = logging.getLogger("robots_middleware.visits")


class Visit(NamedTuple):
    """One request from a bot, after its response has ended. Read it by attribute: later releases may add some."""

    time: datetime
    seconds: float
    # None if we have no name for it. A name never comes from the request, so it is safe as a label.
    bot: Bot | None
    user_agent: str
    address: str
    host: str
    method: str
    path: str
    status: int
    # None if the size of the body is unknown.
    bytes: int | None
    allowed: bool
    rule: str | None
    refused: bool
    reason: Reason | None
    # The host in its Signature-Agent header. A client chooses it, so it is not safe as a label.
    signer: str | None = None


def log_visit(visit: Visit) -> None:
    """An `on_visit` that writes a line of JSON at INFO to the logger robots_middleware.visits."""
    # `robots-middleware logs` reads these. A line with no "format" key is of format 1.
    if _visits_log.isEnabledFor(logging.INFO):
        time = visit.time.isoformat(timespec="milliseconds").replace("+00:00", "Z")
        _visits_log.info("%s", json.dumps(visit._asdict() | {"time": time, "seconds": round(visit.seconds, 6)}))


class PendingVisit:
    """A visit whose response has yet to end. The engine fills in the verdict."""

    def __init__(self, request: Request, on_visit: Callable[[Visit], object]) -> None:
        self._on_visit = on_visit
        self._began, self._time = clock.monotonic(), clock.now()
        # Read now, since the app may change them.
        self._sent = request.user_agent, request.client_address(), request.host(), request.method(), request.target()
        self._signer = signer_in(request.claim) or None
        self.bot: Bot | None = None
        self.verdict: Verdict | None = None
        self.reason: Reason | None = None
        self.refused = False

    def report(self, end: ResponseEnd) -> None:
        verdict, is_head = self.verdict, self._sent[3] == "HEAD"
        visit = Visit(
            datetime.fromtimestamp(self._time, UTC),
            clock.monotonic() - self._began,
            self.bot,
            *self._sent,
            end.status,
            # An app may answer HEAD with a body, which the server then drops.
            0 if is_head else end.bytes,
            verdict.allowed if verdict else True,
            verdict.statement if verdict else None,
            self.refused,
            self.reason,
            self._signer,
        )
        try:
            self._on_visit(visit)
        except Exception:
            log.exception("on_visit failed")
