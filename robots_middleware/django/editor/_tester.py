"""Judges one URL for a bot, and explains the verdict to someone who does not know robots.txt."""

from typing import NamedTuple

from ..._plumbing.typed_urls import split_typed
from ..._site.group_match import Why
from ..._site.matcher import ServedMatcher
from ..._tools.audit.names import CRAWLERS_OF
from ..._tools.crawling.markup import hides_from
from ..._tools.explanation import Explanation, explain_rules
from ...bots._options import Decision
from ._draft import Draft
from ._hosts import applies


class Result(NamedTuple):
    allowed: bool
    agent: str
    reasons: list[str]
    # The deciding line, if it is in the file that the page shows.
    served_line: int | None


class Test(NamedTuple):
    host: str
    path: str
    is_hidden: bool
    about_hiding: str
    # One for each bot that is meant: a company may have several.
    results: list[Result]


class NotOurUrl(ValueError):
    """Its message is for staff."""


def judge(draft: Draft, typed_url: str, typed_agent: str) -> Test:
    if (parts := split_typed(typed_url)) is None:
        raise NotOurUrl(
            f"'{typed_url:.100}' is not a web address. Paste a page's address, or type a path such as /cart/."
        )
    host, url = parts[0] or draft.host, parts[1]
    if host != draft.host and draft.hosts.is_refused(host):
        raise NotOurUrl(f"{host} is not one of this site's hosts, so its rules are not known here.")
    view, matcher = draft.view(host), draft.rules(host, draft.after)
    results, decisions = [], []
    for agent in CRAWLERS_OF.get(typed_agent.lower(), [typed_agent]):
        decisions.append(
            decision := view.engine.bots.explain(view.site.simulate(url, agent, draft.mount, host), matcher)
        )
        found = explain_rules(matcher, url, decision.path, agent)
        reasons = [_about_group(found), _about_rule(found, draft.own_lines(matcher))]
        if decision.bot is None and found.why == Why.STAR:
            reasons.insert(0, f"'{agent:.80}' is not a bot that we know by name. Check its spelling.")
        if not draft.rules_apply_on(host):
            reasons.append(f"The rules on this page do not apply on {host}.")
        if decision.refused:
            reasons.append("If the bot asks for the page anyway, the site refuses it.")
        elif not found.allowed:
            reasons.append("This is a request, which well-behaved bots obey. The site does not refuse the others.")
        results.append(
            Result(found.allowed, agent, reasons, found.line if matcher.text == draft.matcher.text else None)
        )
    decision = decisions[0]
    is_hidden = hides_from(decision.bot or "", decision.tags)
    why = _why_hidden(draft, host, matcher, decision) if is_hidden else "Nothing that is known here marks it noindex."
    engines_see_it = any(section.allows(decision.path) for section in matcher.search_sections())
    if not (engines_see_it and matcher.group_for("Googlebot").section.allows(decision.path)):
        why += " But it is disallowed, so the tag is not seen." if is_hidden else " Disallow does not hide it."
        why += " Its address can stay in the results."
    return Test(host, decision.path, is_hidden, why, results)


def _why_hidden(draft: Draft, host: str, matcher: ServedMatcher, decision: Decision) -> str:
    patterns = matcher.hiding(decision.path)
    for line in draft.hidden_lines if applies(draft.key, host) else ():
        if set(line.patterns) & set(patterns):
            return f"Line {line.number} of the hidden pages, {line.name:.200}, marks it noindex."
    if patterns:
        return "It is among the hidden pages that were saved for another host, or for all hosts."
    return "The site's code marks it noindex." if draft.view(host).settings.indexable else "This whole host is hidden."


def _about_group(found: Explanation) -> str:
    agent, group = f"{found.agent:.80}", f"'User-agent: {found.group}'"
    if found.why == Why.NAMED:
        return f"{agent} follows only the rules under {group}."
    if found.why == Why.FALLBACK:
        return f"No rules name {agent}, so it follows those under {group}."
    if found.why == Why.IGNORES_STAR:
        return f"No rules name {agent}, and it ignores those for all bots."
    return f"No rules name {agent}, so it follows those for all bots, under 'User-agent: *'."


def _about_rule(found: Explanation, own_lines: dict[int, int]) -> str:
    if found.line is None:
        return "No rule covers this path, and whatever is not disallowed is allowed."
    line = own_lines.get(found.line)
    place = f"on line {line} of this text" if line else "which comes from a ticked box, another text or the site's code"
    return f"The longest rule that matches decides. That is '{found.rule:.200}', {place}."
