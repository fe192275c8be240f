"""The life of a request. An adapter calls these in turn:

- `has_work`, which is false for a person who asks for a page, so that the next is skipped;
- `before_app`, which may answer in the app's place;
- `tag`, when the app's response begins;
- `end` on the meter, if `before_app` gave one, when the response is over.
"""

from functools import lru_cache
from typing import AnyStr

from .._plumbing.errors import log
from .._plumbing.request import Request, serving
from .._plumbing.responses import Response
from .._plumbing.waiting import Steps
from ..bots import _long_tail
from ..bots._catalogue import catalogue
from ..bots._identify import identify
from ..bots._options import Decision, Reason
from ..bots._visitors import visitor
from ..tags._marks import Marks, in_order
from ..tags._merge import HEADER, combine, header_lines
from .own_files import ENDINGS, OwnFiles
from .rulebook import ServedRulebook, Verdict, judge
from .site import Site
from .visits import Meter

# Content-Type and X-Robots-Tag, in the type that each protocol gives its headers.
TEXT_NAMES = ("content-type", "x-robots-tag")
BYTE_NAMES = (b"content-type", b"x-robots-tag")


class Engine:
    def __init__(self, site: Site) -> None:
        self.site = site
        self.files = OwnFiles(site)
        self._settings = settings = site.settings
        self._route_marks = site.framework.route_marks
        self._watches_bots = bool(settings.gate or settings.on_visit)
        # Loaded now, so that no request waits for them.
        if self._watches_bots:
            catalogue()
        if settings.on_visit:
            _long_tail.load()

    def has_work(self, request: Request) -> bool:
        return request.given_path.endswith(ENDINGS) or (self._watches_bots and identify(request.user_agent) is not None)

    def before_app(self, request: Request) -> Steps[tuple[Response | None, Meter | None]]:
        """Our own response, if the app is not to run, and the meter for a bot's visit."""
        response = meter = None
        if self._watches_bots and identify(request.user_agent):
            try:
                response, meter = yield from self._meet_bot(request)
            except Exception:
                log.exception("Could not decide on a bot's request, so it is served")
        response = response or (yield from self.files.serve(request))
        if response:
            headers = self.tag(request, response.headers, TEXT_NAMES, ours=True)
            response = response._replace(headers=headers or response.headers)
        return response, meter

    def _meet_bot(self, request: Request) -> Steps[tuple[Response | None, Meter | None]]:
        if (outer := serving.get()) and outer[0].native is request.native and outer[1].settings is self._settings:
            # The policy is also on the app that this one is mounted in, and has met the bot there.
            request.bot = outer[0].bot
            return None, None
        gate, on_visit = self._settings.gate, self._settings.on_visit
        meter = Meter(request, on_visit) if on_visit else None
        response = verdict = reason = None
        if rulebook := (yield from self.site.rules(request, patience=0)):
            verdict = judge(rulebook.reading(request.user_agent), request.target(), request.method())
            if gate and verdict.reading.bot:
                request.bot, wait = verdict.reading.bot, 0
                if not self.is_exempt(request, rulebook):
                    reason, wait = yield from gate.examine(request, verdict, self.site.host_key)
                if reason:
                    response = gate.refuse(request, verdict, reason, wait)
                if gate.options._on_decision:
                    marks = self.site.marks_met(request, "", self.site.framework.route_marks(request))
                    gate.tell(self._decision(request, verdict, reason, marks))
        if meter is None:
            return response, None
        seen = visitor(request.user_agent, request.bot or (verdict and verdict.reading.bot))
        meter.bot, meter.verdict, meter.reason, meter.refused = seen and seen.bot, verdict, reason, bool(response)
        return response, meter if seen or reason else None

    def is_exempt(self, request: Request, rulebook: ServedRulebook) -> bool:
        """Whether no bot is refused this path, whatever the rules say."""
        gate = self._settings.gate
        return (
            request.app_path in self.files.fixed
            or request.app_path.startswith("/.well-known/")
            or bool(gate and gate.options._exempt.matches(request.target()))
            or rulebook.is_licence(request, self._settings.origin)
        )

    def tag(
        self,
        request: Request,
        headers: list[tuple[AnyStr, AnyStr]],
        names: tuple[AnyStr, AnyStr],
        ours: bool = False,
    ) -> list[tuple[AnyStr, AnyStr]] | None:
        """A response's headers with X-Robots-Tag merged in, or None if they can stay as they are."""
        table, indexable = self._settings.tags, self._settings.indexable
        simple = not (request.query or request.given_mount) and table.match_simple_path(request.given_path)
        marks = table.simple_path_marks[simple.lastindex or 0] if simple else table.for_target(request.target())
        if table.by_media_type:
            for name, value in headers:
                if name.lower() == names[0]:
                    marks += table.for_content_type(_text(value))
        if not ours:
            marks += request.marks + self._route_marks(request)
        if not marks and indexable:
            return None
        own_lines: tuple[str, ...] = ()
        for name, value in headers:
            if len(name) == 12 and name.lower() == names[1]:
                own_lines += (_text(value),)
        lines: list[tuple[AnyStr, AnyStr]] | None = _header_lines(marks, own_lines, indexable, names[1])
        if own_lines:
            headers = [header for header in headers if header[0].lower() != names[1]]
        return None if lines is None else list(headers) + lines

    def explain(self, request: Request, rulebook: ServedRulebook) -> tuple[Decision, Verdict]:
        """What `before_app` would decide, short of verifying or throttling, which need a real client."""
        verdict = judge(rulebook.reading(request.user_agent), request.target())
        request.bot = verdict.reading.bot
        is_refused = self._settings.gate and verdict.breach and not self.is_exempt(request, rulebook)
        marks = self.site.marks_expected(request)
        return self._decision(request, verdict, "disallowed" if is_refused else None, marks), verdict

    def _decision(self, request: Request, verdict: Verdict, reason: Reason | None, marks: Marks) -> Decision:
        gate = self._settings.gate
        return Decision(
            allowed=verdict.allowed,
            refused=bool(reason and gate and not gate.options._report_only),
            rule=verdict.statement,
            bot=request.bot,
            tags=tuple(map(str, self.site.tags_from(marks))),
            reason=reason,
            path=request.target(),
        )


@lru_cache(maxsize=512)
def _header_lines(
    marks: Marks, own: tuple[str, ...], indexable: bool, name: AnyStr
) -> list[tuple[AnyStr, AnyStr]] | None:
    """None if the marks hold no tags, as those of @in_sitemap do not."""
    layers = tuple([mark.tags for mark in in_order(marks)])
    if indexable and not any(layers):
        return None
    lines = header_lines(combine(layers, own, not indexable))
    return [(name, line.encode("latin-1")) if isinstance(name, bytes) else (HEADER, line) for line in lines]


def _text(value: str | bytes) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else value
