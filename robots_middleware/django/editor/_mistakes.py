"""Whatever in the form will not do what it seems to, in words for someone who does not write Python."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ..._tools.audit.findings import ERROR, WARNING, Finding
from ..._tools.audit.meaning import is_closed
from ..._tools.audit.policy import SERVED, check_policy, unseen_noindex
from ..._tools.audit.syntax import check_lines, check_syntax, quoted
from ..._tools.changes.change import in_words
from ..._tools.explanation import sample
from ...bots._catalogue import tokens_for
from ...robots_txt._document import RobotsTxt
from ...robots_txt._lines import OTHER, Line
from ._choices import CHOICES
from ._draft import Draft

TO_HIDE = "To take a page out of the results, put its address under “Keep pages out of search results”."
# In place of the remedies that speak of Python.
_REMEDIES = {
    "site-closed": "Remove the line, or name a folder after it, as in 'Disallow: /private/'.",
    "engine-blocked": "Remove the line, unless you mean to leave that search engine.",
    "group-escapes": "A bot that has a group of its own ignores 'User-agent: *'. Copy those lines into its group.",
    "noindex-line": f"Remove the line. {TO_HIDE}",
    "noindex-hidden": "Remove the Disallow: a search engine has to fetch a page to see that it is hidden.",
}
_ELSEWHERE = "That line is in the site's code or in another text, so it cannot be changed on this page."


class Mistake(NamedTuple):
    # In the text that is being edited. None if it is elsewhere.
    line: int | None
    level: str
    message: str
    remedy: str = ""
    # Whether something that staff have asked for does not happen. The others are advice.
    defeats: bool = True


def in_lines(document: RobotsTxt, findings: Iterable[Finding] | None = None) -> Iterator[Mistake]:
    """Those that show in the text alone."""
    found = list(check_lines(document) if findings is None else findings)
    for finding in found:
        is_an_address = finding.id == "unreadable-line" and "Disallow: /" in finding.message
        yield Mistake(finding.line, finding.level, finding.message, TO_HIDE if is_an_address else _remedy(finding))
    explained = {finding.line for finding in found}
    # Other people's files have keys of their own. In this box, an unknown key is a slip.
    for line in document._lines:
        if line.kind == OTHER and not line.is_readable and line.number not in explained:
            yield Mistake(line.number, WARNING, f"Crawlers ignore '{line.text:.100}'.", "Remove the line.")


def _remedy(finding: Finding) -> str:
    has_the_fix = any(words in finding.message.lower() for words in ("write '", "write a line", "did you mean"))
    return "" if has_the_fix else _REMEDIES.get(finding.id, finding.remedy)


def find_mistakes(draft: Draft, pages: Sequence[str] = ()) -> list[Mistake]:
    """`pages` are the targets that the site is known to have."""
    own_lines = draft.own_lines(draft.matcher)
    found = [
        *in_lines(draft.document, check_syntax(draft.document)),
        *_boxes_that_lose(draft, own_lines),
        *_host(draft),
    ]
    found += (unseen := list(_disallowed_and_hidden(draft, pages)))
    told = {mistake.message for mistake in unseen}
    for finding in check_policy(draft.view(draft.host), draft.matcher):
        if finding.source == SERVED and finding.message not in told:
            line = own_lines.get(finding.line or 0)
            found.append(Mistake(line, finding.level, finding.message, _remedy(finding) if line else _ELSEWHERE, False))
    return sorted(dict.fromkeys(found), key=lambda mistake: (not mistake.defeats, not mistake.line, mistake.line or 0))


def _disallowed_and_hidden(draft: Draft, pages: Sequence[str]) -> Iterator[Mistake]:
    """One for each hidden line whose tag a search engine would not get to see, on any host."""
    told: set[str] = set()
    for host, label in draft.hosts_reached.items():
        matcher = draft.rules(host, draft.after)
        own_lines = draft.own_lines(matcher)
        for target, finding in unseen_noindex(draft.view(host), matcher, pages) if matcher.hidden else ():
            if untold := set(matcher.hiding(target)) - told:
                told |= untold
                line, place = own_lines.get(finding.line or 0), "" if host == draft.host else f"On {label}, "
                remedy = _REMEDIES[finding.id] + ("" if line else f" {_ELSEWHERE}")
                yield Mistake(line, finding.level, place + finding.message, remedy)


def _boxes_that_lose(draft: Draft, own_lines: dict[int, int]) -> Iterator[Mistake]:
    """A box writes 'Disallow: /', and any Allow for the same bot wins over that."""
    groups = draft.matcher.sections.by_token
    for purpose in draft.content.purposes:
        let_in: dict[Line, list[str]] = {}
        for name in sorted(tokens_for(purpose), key=str.lower):
            if not is_closed(section := groups[name.lower()]):
                winners = (section.winner(sample(pattern)) for pattern, rule in section.patterns() if rule.allow)
                if rule := next((rule for rule in winners if rule and rule.allow), None):
                    let_in.setdefault(rule.line, []).append(name)
        for line, names in let_in.items():
            who = in_words(names, "is", "are")
            message = f"{quoted(line)} wins over the box for {CHOICES[purpose].label}, so {who} still allowed there."
            own = own_lines.get(line.number)
            yield Mistake(own, WARNING, message, "Remove the line, unless you mean it." if own else _ELSEWHERE)


def _host(draft: Draft) -> Iterator[Mistake]:
    hosts = draft.hosts
    meant = hosts.meant_by(draft.host) if draft.key else None
    remedy = f"Did you mean {meant}?" if meant else "Check its spelling, or leave the host empty for all hosts."
    if draft.key and hosts.is_refused(draft.host):
        yield Mistake(
            None, ERROR, f"This site does not serve {draft.key}, so no crawler would see any of this.", remedy
        )
    elif meant or (draft.key and hosts.is_foreign(draft.host)):
        message = (
            f"The host {draft.key} is not among this site's known ones. Unless the site serves it, this does nothing."
        )
        yield Mistake(None, WARNING, message, remedy, defeats=False)
