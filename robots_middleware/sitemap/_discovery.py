"""`discover=True`: finds out which pages a stranger can see, by asking the app for each."""

from collections.abc import Callable, Iterable
from concurrent import futures
from contextlib import suppress
from html.parser import HTMLParser
from typing import TYPE_CHECKING, NamedTuple

from .._plumbing import clock
from .._plumbing.errors import log
from .._plumbing.in_process import Reply
from .._plumbing.reloading import Progress
from .._plumbing.sources import LoopClosed
from .._site import asking
from .._site.framework import Framework
from ..tags._merge import combine, hides_page

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

# Pages are asked one at a time, but one that takes longer than this does not hold up the next.
_LONGEST_TURN = 0.5
_MOST_HEAD_BYTES = 256 * 1024


class Answer(NamedTuple):
    # For a person to read: "200 text/html", "302", "no answer".
    summary: str
    # Why the page is not listed. None if it is.
    left_out: str | None


class Discovery:
    """Kept from one build to the next, so that a page which never answers costs one thread, and not one each time."""

    def __init__(self, framework: Framework, mount: str) -> None:
        self._framework, self._mount = framework, mount
        self._unanswered: dict[str, futures.Future[Reply]] = {}
        self._failed: set[str] = set()
        # Of the last build, by path.
        self.answers: dict[str, Answer] = {}

    def ask(
        self,
        paths: Iterable[str],
        origin: str,
        loop: "AbstractEventLoop | None",
        progress: Progress,
        was_listed: Callable[[str], bool],
    ) -> None:
        asked, deadline = {}, 0.0
        # Where the app limits its rate, those that were cut off last time get their turn.
        for path in sorted(paths, key=lambda path: path not in self._failed):
            if (earlier := self._unanswered.get(path)) and not earlier.done():
                asked[path] = earlier
                continue
            asked[path] = self._ask_for(origin, path, loop)
            secure, reply = origin.replace("http:", "https:", 1), asking.reply_in(asked[path])
            if secure != origin and reply and reply.header("location") == secure + path:
                asked[path] = self._ask_for(origin := secure, path, loop)
            deadline = clock.monotonic() + asking.TIMEOUT
            progress.count += 1
            if asked[path].cancelled() or (loop and loop.is_closed()):
                raise LoopClosed
        futures.wait(asked.values(), max(deadline - clock.monotonic(), 0))
        self._unanswered = {path: each for path, each in asked.items() if not each.done()}
        self._failed = {path for path, each in asked.items() if not asking.reply_in(each)}
        self.answers = _judge(asked, was_listed)

    def _ask_for(self, origin: str, path: str, loop: "AbstractEventLoop | None") -> "futures.Future[Reply]":
        asked = asking.ask(self._framework, origin, self._mount, path, _has_enough, loop)
        futures.wait([asked], _LONGEST_TURN)
        return asked


def _judge(asked: dict[str, "futures.Future[Reply]"], was_listed: Callable[[str], bool]) -> dict[str, Answer]:
    replies = {path: asking.reply_in(each) for path, each in asked.items()}
    objections = {path: _objection(reply) for path, reply in replies.items() if reply}
    has_html = any(reply and _is_html(reply) and not objections[path] for path, reply in replies.items())
    # A page that is failing may be the only HTML there is.
    may_have_html = any(reply is None and was_listed(path) for path, reply in replies.items())
    answers = {}
    for path, reply in replies.items():
        if reply is None:
            summary = _failure(asked[path])
            outcome = "stays listed" if was_listed(path) else "is not listed"
            log.warning("Sitemap: %s failed when it was asked for (%s), and %s", path, summary, outcome)
            answers[path] = Answer(summary, None if was_listed(path) else f"it failed: {summary}")
            continue
        is_no_page = not _is_html(reply) and (has_html or (may_have_html and not was_listed(path)))
        summary = f"200 {_media_type(reply)}".strip() if reply.status == 200 else str(reply.status)
        answers[path] = Answer(summary, objections[path] or ("it is not HTML" if is_no_page else None))
    return answers


def _failure(asked: "futures.Future[Reply]") -> str:
    if not asked.done() or asked.cancelled():
        return f"no answer in {asking.TIMEOUT:g} s"
    error = asked.exception()
    return type(error).__name__ if error else str(asked.result().status)


def _objection(reply: Reply) -> str | None:
    if reply.status != 200:
        return f"it answers {reply.status} to a stranger"
    if _media_type(reply) == "text/event-stream":
        return "it is an event stream"
    head = _Head(reply.body if _is_html(reply) else b"")
    if head.redirects:
        return "it redirects by a meta tag"
    return "noindex" if hides_page(combine((), (*reply.lines("x-robots-tag"), *head.robots))) else None


def _media_type(reply: Reply) -> str:
    return reply.header("content-type").partition(";")[0].strip().lower()


def _is_html(reply: Reply) -> bool:
    return _media_type(reply) in ("text/html", "application/xhtml+xml")


def _has_enough(reply: Reply) -> bool:
    """Only the head of an HTML page matters, for its meta tags."""
    if reply.status != 200 or not _is_html(reply) or len(reply.body) >= _MOST_HEAD_BYTES:
        return True
    return any(end in reply.body for end in (b"</head>", b"</HEAD>", b"<body", b"<BODY"))


class _Head(HTMLParser):
    """Reads the meta tags that keep a page out of search."""

    def __init__(self, body: bytes | bytearray) -> None:
        super().__init__()
        self.robots: list[str] = []
        self.redirects = self._has_noscript = False
        text = body[:_MOST_HEAD_BYTES].decode("latin-1")
        # Parsing is slow, so it stops at the end of the last tag that could be one.
        if (last := max(map(text.lower().rfind, ("robots", "refresh")))) >= 0:
            with suppress(AssertionError):  # Its way to reject a malformed declaration.
                self.feed(text[: text.find(">", last) + 1])

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        values = dict(attrs)
        if tag == "meta" and (values.get("name") or "").strip().lower() == "robots":
            self.robots.append(values.get("content") or "")
        if tag == "meta" and (values.get("http-equiv") or "").lower() == "refresh" and not self._has_noscript:
            self.redirects |= "url" in (values.get("content") or "").lower()
        self._has_noscript |= tag == "noscript"
