"""Assertions for your own tests. They answer offline, and a failure carries the whole explanation.

`target` is an app, a policy, or "module:attribute" naming either.
"""

import os
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ._plumbing.errors import PolicyError, as_strings
from ._tools.apps import AppTarget
from ._tools.audit.findings import condense
from ._tools.audit.ignoring import Ignoring
from ._tools.audit.run import check
from ._tools.changes import lock_file
from ._tools.changes.sides import diff
from ._tools.crawling.markup import hides_from
from ._tools.explanation import Explanation
from ._tools.targets import check_url, open_target

__all__ = [
    "assert_allowed",
    "assert_disallowed",
    "assert_indexable",
    "assert_matches_lock",
    "assert_no_findings",
    "assert_noindex",
]

# pytest and unittest leave this module's frames out of a failure's traceback.
__tracebackhide__ = __unittest = True


def _explain(target: Any, url: str, agent: str) -> Explanation:
    check_url(url)
    opened = open_target(target)
    if isinstance(opened, AppTarget):
        return opened.view(url).explain(url, agent, sitemap=False)
    return opened.explain(url, agent)


def _expect(holds: bool, expectation: str, explanation: Explanation) -> None:
    if not holds:
        raise AssertionError(f"Expected {explanation.url} to be {expectation}.\n{explanation}")


def _with_tags(target: Any, url: str, response: Any) -> tuple[Explanation, bool]:
    explanation = _explain(target, url, "Googlebot")
    if explanation.tags is None:
        raise PolicyError("target: a robots.txt alone has no tags; give an app or a policy")
    if response is not None:
        headers = response.headers
        sent = (
            ", ".join(headers.getlist("X-Robots-Tag")) if hasattr(headers, "getlist") else headers.get("X-Robots-Tag")
        )
        sources = (*explanation.tag_sources, ("the response", sent or "nothing"))
        explanation = explanation._replace(tags=(sent,) if sent else (), tag_sources=sources)
    return explanation, hides_from("googlebot", explanation.tags or ())


def assert_allowed(target: Any, url: str, agent: str) -> None:
    """robots.txt lets this bot, given by name or User-Agent, fetch the URL."""
    explanation = _explain(target, url, agent)
    _expect(explanation.allowed, f"allowed for {agent}", explanation)


def assert_disallowed(target: Any, url: str, agent: str) -> None:
    explanation = _explain(target, url, agent)
    _expect(not explanation.allowed, f"disallowed for {agent}", explanation)


def assert_indexable(target: Any, url: str, *, response: Any = None) -> None:
    """Googlebot may crawl the URL, and it is not noindex. Pass the page's `response` to count `add_tags` too."""
    explanation, hidden = _with_tags(target, url, response)
    _expect(explanation.allowed and not hidden, "indexable", explanation)
    status = getattr(response, "status_code", 200)
    _expect(status == 200, f"indexable, but it answers {status}", explanation)


def assert_noindex(target: Any, url: str, *, response: Any = None) -> None:
    """The URL is noindex, and Googlebot may crawl it and so find that out."""
    explanation, hidden = _with_tags(target, url, response)
    _expect(hidden, "noindex", explanation)
    _expect(explanation.allowed, "crawlable, or its noindex is never seen", explanation)


def assert_matches_lock(target: Any, path: "str | os.PathLike[str]" = "robots.lock") -> None:
    """No crawler would be treated otherwise than the lock file says. It runs no sitemap source."""
    if not os.path.isfile(path):
        raise AssertionError(
            f"There is no lock file at {os.path.abspath(path)}. Make it with `robots-middleware lock`."
        )
    lock_file.read(Path(path))  # Any other file would be taken for a robots.txt.
    notes: dict[str, None] = {}
    changes = diff(path, target, notes.setdefault, count=False)
    if changes:
        advice = "If that is meant, approve it with `robots-middleware lock`."
        raise AssertionError("\n".join([f"Expected no change from {path}.", *map(str, changes), *notes, advice]))
    # What a lock never holds is no surprise. That the rules themselves went unchecked would be.
    for note in notes:
        if "plain robots.txt" in note:
            warnings.warn(note, stacklevel=2)


def assert_no_findings(target: Any, *, ignore: str | Iterable[str] = ()) -> None:
    """`robots-middleware check --strict` would pass. It runs the sitemap's sources."""
    ignoring = Ignoring(as_strings(ignore, "ignore"), "ignore")
    findings = condense(filter(ignoring.keeps, check(open_target(target), None, lambda note: None)))
    if findings:
        raise AssertionError("\n".join(["Expected no findings.", *map(str, findings)]))
