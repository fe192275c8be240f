"""The robots.txt that an app serves by itself. A policy that states no rules must not replace it."""

from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urljoin

from .._plumbing.errors import PolicyError
from .._plumbing.in_process import Reply
from .._plumbing.urls import host_of, split_url
from .._plumbing.waiting import Steps, Wait, run
from ..robots_txt._compose import check_parts
from ..robots_txt._document import RobotsTxt, named
from ..robots_txt._lines import MAX_FILE_BYTES
from . import asking
from .matcher import ServedMatcher
from .site import Site

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop
    from concurrent.futures import Future

_MOST_REDIRECTS = 3


class AppsFile(NamedTuple):
    # Whether it has one, or may have: it fails for now, or redirects to a file elsewhere.
    exists: bool
    # None if we could not read it.
    document: RobotsTxt | None = None


def ask_for_robots_txt(
    site: Site, origin: str, mount: str, loop: "AbstractEventLoop | None", *, inline: bool = False
) -> Steps[AppsFile]:
    framework = site.framework

    def get(path: str) -> Steps["Future[Reply]"]:
        asked = asking.ask(framework, origin, mount, path, _has_enough, loop, inline=inline)
        yield Wait(asked, asking.TIMEOUT)
        return asked

    def may_have_one(failed: "Future[Reply]") -> Steps[bool]:
        """An app that always fails on paths that it does not know has none, and its 5xx would stop all crawling."""
        if framework.has_served_robots_txt or not failed.done() or failed.cancelled():
            return True
        if not failed.exception() and failed.result().status != 500:
            return True  # It is down for maintenance, or overloaded.
        if (yield lambda: framework.table().place_of("/robots.txt", host_of(origin))) is not None:
            return True
        return asking.reply_in((yield from get(f"{mount}/no-such-file.txt"))) is not None

    if framework.app is None:
        return AppsFile(False)
    path = f"{mount}/robots.txt"
    for _ in range(1 + _MOST_REDIRECTS):
        asked = yield from get(path)
        if (reply := asking.reply_in(asked)) is None:
            return AppsFile((yield from may_have_one(asked)))
        parts = split_url(urljoin(origin + path, reply.header("location"))) if 300 <= reply.status < 400 else None
        if parts is None or not parts[1].partition("?")[0].endswith(".txt"):
            break
        if host_of(parts[0]) != host_of(origin) or not parts[1].startswith(f"{mount}/"):
            return AppsFile(True)
        origin, path = parts
    else:
        return AppsFile(True)
    document = named(bytes(reply.body), "the app's own robots.txt") if reply and reply.status == 200 else None
    # A page that answers every path is no robots.txt.
    if document is None or _is_markup(reply) or not any(line.is_readable for line in document._lines):
        return AppsFile(False)
    framework.has_served_robots_txt = True
    return AppsFile(True, document)


def _is_markup(reply: Reply) -> bool:
    return reply.body.lstrip().startswith((b"<", b"{"))


def _has_enough(reply: Reply) -> bool:
    is_stream = reply.header("content-type").startswith("text/event-stream")
    return reply.status != 200 or is_stream or _is_markup(reply) or len(reply.body) > MAX_FILE_BYTES


def joined(site: Site, document: RobotsTxt) -> ServedMatcher | None:
    """The app's file with what the policy adds to any rules. None if that is more than crawlers read."""
    try:
        return site.settings.rules.compile(check_parts(document))
    except PolicyError:
        return None


def as_published(
    site: Site, matcher: ServedMatcher, origin: str, mount: str, loop: "AbstractEventLoop | None"
) -> ServedMatcher:
    """The rules that crawlers read. It blocks while the app is asked."""
    if not site.states_no_rules(matcher):
        return matcher
    document = run(ask_for_robots_txt(site, origin, mount, loop)).document
    published = (document and joined(site, document)) or matcher
    published.hidden = matcher.hidden
    return published
