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
        for path in paths:
            if (earlier := self._unanswered.get(path)) and not earlier.done():
                asked[path] = earlier
                continue
            asked[path] = asking.ask(self._framework, origin, self._mount, path, _has_enough, loop)
            deadline = clock.monotonic() + asking.TIMEOUT
            futures.wait([asked[path]], _LONGEST_TURN)
            progress.count += 1
            if asked[path].cancelled() or (loop and loop.is_closed()):
                raise LoopClosed
        futures.wait(asked.values(), max(deadline - clock.monotonic(), 0))
        self._unanswered = {path: each for path, each in asked.items() if not each.done()}
        self.answers = _judge(asked, was_listed)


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
    lines = [*reply.lines("x-robots-tag"), *(_Head(reply).robots if _is_html(reply) else ())]
    return "noindex" if hides_page(combine((), tuple(lines))) else None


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
    """Collects the content of each `<meta name="robots">`."""

    def __init__(self, reply: Reply) -> None:
        super().__init__()
        self.robots: list[str] = []
        text = reply.body[:_MOST_HEAD_BYTES].decode("latin-1")
        # Parsing is slow, so it stops at the end of the last tag that could be one.
        if (last := text.lower().rfind("robots")) >= 0:
            with suppress(AssertionError):  # Its way to reject a malformed declaration.
                self.feed(text[: text.find(">", last) + 1])

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        values = dict(attrs)
        if tag == "meta" and (values.get("name") or "").strip().lower() == "robots":
            self.robots.append(values.get("content") or "")
