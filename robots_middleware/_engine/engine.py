"""The life of a request. An adapter calls:

- `decide`, which may answer in the app's place;
- `tag`, when the response begins;
- `request.end.reach`, when it is over, if anything has set `request.end`.
"""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, AnyStr, TypeAlias

from .._plumbing.lazy import lazy
from .._plumbing.patterns import PatternIndex
from .._plumbing.request import MAX_USER_AGENT, Request
from .._plumbing.responses import Response
from .._plumbing.waiting import Steps
from .._site.exemptions import exempt_patterns
from .._site.framework import Framework
from .._site.matcher import ServedMatcher
from .._site.site import Site
from ..tags._directives import Directive
from ..tags._marks import Level, Mark, Marks, in_order
from ..tags._merge import HEADER, combine, header_lines
from ..tags._recording import marks_passed_on
from .own_files import ENDINGS, OwnFiles
from .settings import Settings

if TYPE_CHECKING:
    from ..costly._guard import Guard
    from .bot_check import BotCheck
    from .costly_check import CostlyCheck

# Content-Type and X-Robots-Tag, in the type that each protocol gives its headers.
TEXT_NAMES = ("content-type", "x-robots-tag")
BYTE_NAMES = (b"content-type", b"x-robots-tag")

# Recent User-Agents that need no check: any at all, for a site that checks no bots; and browsers', for one that does.
_BROWSERS: tuple[set[str | bytes], set[str | bytes]] = set(), set()
_MOST_BROWSERS = 2048
_LETTER_X = frozenset([*"xX", *b"xX"])
_HAS_A_PASS = Mark(Level.ADD_TAGS, "a pass in the URL", (Directive("", "noindex"),))

# Our own response, or None if the app is to answer, or the steps to either where something has to be waited for.
Outcome: TypeAlias = Response | Steps[Response | None] | None


class Engine:
    def __init__(
        self, settings: Settings, framework: Framework, host_key: str = "", guard: "Guard | None" = None
    ) -> None:
        """`guard` is that of another of the app's hosts, to share."""
        self.settings, self.guard = settings, guard or settings.guard
        self.site = Site(settings, framework, host_key)
        self.files = OwnFiles(self.site, settings)
        self._tags, self.route_marks = settings.tags, framework.routing.route_marks
        self._identify = self.bots.identify if settings.enforcer or settings.on_visit else None
        # An adapter may skip `decide`, which would have nothing to do, for an ordinary request. That is one from a
        # client in `browsers`, with no signer, query or prefix, whose path this matches. The match tells its marks.
        self.match_ordinary_path = _unless_own_file(settings.tags.simple_path).fullmatch
        self.path_marks = settings.tags.simple_path_marks
        self.browsers = set() if settings.costly or settings.tags.by_media_type else _BROWSERS[bool(self._identify)]
        self._is_indexable, self._has_met_a_prefix = settings.indexable, False
        self._costly = self._make_costly_check() if settings.costly else None
        # Few, since a client may be able to make up a mount prefix.
        self._exempt_index = lru_cache(maxsize=16)(
            lambda matcher, mount: PatternIndex((pattern, True) for pattern in self.exempt_patterns(matcher, [mount]))
        )

    @lazy
    def bots(self) -> "BotCheck":
        from .bot_check import BotCheck

        return BotCheck(self.site, self.settings, self.is_exempt)

    def _make_costly_check(self) -> "CostlyCheck":
        from .costly_check import CostlyCheck

        assert self.guard is not None
        return CostlyCheck(self.site, self.settings, self.guard, self.bots, self.is_exempt)

    def note_user_agent(self, request: Request, as_sent: str | bytes) -> None:
        """Told of a request that `decide` has left to the app."""
        is_browser = not (self._identify and self._identify(request.user_agent))
        if is_browser and self.browsers is _BROWSERS[bool(self._identify)] and len(as_sent) <= MAX_USER_AGENT:
            if len(self.browsers) >= _MOST_BROWSERS:
                self.browsers.clear()
            self.browsers.add(as_sent)

    def decide(self, request: Request, bot_is_admitted: bool = False) -> Outcome:
        # 1. A pass to costly URLs may ride in the query, and is no part of the URL.
        if (costly := self._costly) and request.query:
            costly.take_press_from_url(request)
        # 2. A bot may be refused.
        identify = self._identify
        client = identify(request.claim) if identify and not bot_is_admitted else None
        if client and (refusal := self.bots.check(request, client)):
            return refusal if isinstance(refusal, Response) else self._decide_after(refusal, request)
        # 3. The path may be one of our own files.
        if request.given_path.endswith(ENDINGS) and self.files.may_be_at(request.app_path):
            return self.files.serve(request)
        # 4. A costly URL may be overloaded. Otherwise the app answers.
        return costly.check(request) if costly else None

    def _decide_after(self, check: Steps[Response | None], request: Request) -> Steps[Response | None]:
        outcome = (yield from check) or self.decide(request, bot_is_admitted=True)
        return outcome if outcome is None or isinstance(outcome, Response) else (yield from outcome)

    def exempt_patterns(self, matcher: ServedMatcher, mounts: Iterable[str]) -> list[str]:
        return exempt_patterns(
            owners=self.settings.enforcer.options._exempt_patterns if self.settings.enforcer else (),
            licence_urls=matcher.licence_urls,
            origin=self.settings.origin,
            own_files=self.files.fixed,
            mounts=mounts,
        )

    def is_exempt(self, request: Request, matcher: ServedMatcher) -> bool:
        return bool(self._exempt_index(matcher, request.mount).matches(request.target()))

    def tag(
        self, request: Request, status: int | str, headers: list[tuple[AnyStr, AnyStr]], names: tuple[AnyStr, AnyStr]
    ) -> list[tuple[AnyStr, AnyStr]] | None:
        """A response's headers with X-Robots-Tag merged in, or None if they can stay as they are."""
        table = self._tags
        simple = not (request.query or request.given_mount) and table.simple_path.fullmatch(request.given_path)
        marks: Marks = table.simple_path_marks[simple.lastindex or 0] if simple else table.for_target(request.target())
        if request.given_mount and not self._has_met_a_prefix:
            self._has_met_a_prefix = True
            table.check_prefix(request.mount)
        if table.by_media_type:
            marks += table.for_content_type(next((_text(v) for name, v in headers if name.lower() == names[0]), ""))
        if request.calls or request.marks or request.press:
            marks += _marks_from_running(request, status)
            headers = (
                _with_more(headers, request.more_headers, names[0])
                if request.press and not request.is_ours
                else headers
            )
        if not request.is_ours:
            marks += self.route_marks(request)
        return self.with_marks(marks, headers, names[1])

    def with_marks(
        self, marks: Marks, headers: list[tuple[AnyStr, AnyStr]], tag_name: AnyStr
    ) -> list[tuple[AnyStr, AnyStr]] | None:
        if not marks and self._is_indexable:
            return None
        for name, _ in headers:
            # X-Robots-Tag or X-Accel-Redirect, perhaps.
            if len(name) in (12, 16) and name[0] in _LETTER_X:
                return _merged(marks, headers, self._is_indexable, tag_name)
        lines: list[tuple[AnyStr, AnyStr]] | None = _header_lines(marks, (), self._is_indexable, tag_name)
        return None if lines is None else headers + lines


def _unless_own_file(path: re.Pattern[str]) -> re.Pattern[str]:
    return re.compile(path.pattern + "".join(f"(?<!{re.escape(ending)})" for ending in ENDINGS))


def _marks_from_running(request: Request, status: int | str) -> Marks:
    request.marks, request.calls = marks_passed_on(request, status) + request.marks, ()
    return () if request.is_ours else request.marks + (_HAS_A_PASS,) * bool(request.press)


def _merged(
    marks: Marks, headers: list[tuple[AnyStr, AnyStr]], indexable: bool, tag_name: AnyStr
) -> list[tuple[AnyStr, AnyStr]] | None:
    """For a response that may have tags of its own."""
    own_lines = tuple(_text(value) for name, value in headers if name.lower() == tag_name)
    lines: list[tuple[AnyStr, AnyStr]] | None = _header_lines(marks, own_lines, indexable, tag_name)
    if lines and len(lines) > 1 and any(_text(name).lower() == "x-accel-redirect" for name, _ in headers):
        # nginx before 1.23 can pass only one line on to the file that it sends in the response's place.
        comma: Any = b", " if isinstance(tag_name, bytes) else ", "
        lines = [(lines[0][0], comma.join(value for _, value in lines))]
    return None if lines is None else [header for header in headers if header[0].lower() != tag_name] + lines


def _with_more(
    headers: list[tuple[AnyStr, AnyStr]], more: Sequence[tuple[str, str]], any_name: AnyStr
) -> list[tuple[AnyStr, AnyStr]]:
    ours: Any = (
        [(name.lower().encode(), value.encode()) for name, value in more] if isinstance(any_name, bytes) else more
    )
    kept: Any = [header for header in headers if _text(header[0]).lower() != "cache-control"]
    return [*kept, *ours]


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
