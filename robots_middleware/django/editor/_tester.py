"""Judges one URL for one bot, and explains the verdict to someone who does not know robots.txt."""

import re
from typing import NamedTuple

from django.conf import settings
from django.http.request import split_domain_port, validate_host

from ..._plumbing.urls import host_of, split_url
from ..._site.group_match import Why
from ..._tools.crawling.markup import hides_from
from ..._tools.explanation import Explanation, explain_rules
from ._draft import Draft

# These end a file's name, and not a host's.
_EXTENSIONS = (
    r"(?:html?|php|aspx?|pdf|txt|xml|json|css|js|jpe?g|png|gif|svg|web[pm]|avif|ico|docx?|xlsx?|pptx?|csv|zip|gz|rss)"
)
_STARTS_WITH_HOST = re.compile(
    rf"(?:localhost|\d+(?:\.\d+){{3}}|(?:[^/?#.]+\.)+(?!{_EXTENSIONS}\b)(?:[^\W\d_]+|xn--[\w-]+))(?::\d+)?(?:[/?#]|$)",
    re.I,
)
# What a word processor or a chat program puts around an address: spaces, invisible marks and quotation marks.
_WRAPPING = " \t\r\n\u00a0\u200b\u200e\u200f\ufeff\"'`<>\u2018\u2019\u201c\u201d\u201e\u00ab\u00bb"


class Result(NamedTuple):
    allowed: bool
    agent: str
    host: str
    path: str
    reasons: list[str]
    # The deciding line, if it is in the file that the page shows.
    served_line: int | None


class NotOurUrl(ValueError):
    """Its message is for staff."""


def judge(draft: Draft, typed: str, agent: str) -> Result:
    host, url = _locate(typed.strip(_WRAPPING), draft.host)
    view, matcher = draft.view(host), draft.rules(host, draft.after)
    request = view.site.imagine(url, agent, draft.mount, host)
    decision = view.engine.bots.explain(request, matcher)
    found = explain_rules(matcher, url, request.target(), agent)
    reasons = [_about_group(found), _about_rule(found, draft.own_lines(matcher))]
    if decision.bot is None and found.why == Why.STAR:
        reasons.insert(0, f"'{agent:.80}' is not a bot that we know by name. Check its spelling.")
    if not draft.applies_on(host):
        reasons.append(f"The rules on this page do not apply on {host}.")
    if decision.refused:
        reasons.append("If the bot asks for the page anyway, the site refuses it.")
    elif not found.allowed:
        reasons.append("This is a request, which well-behaved bots obey. The site does not refuse the others.")
    elif hides_from(decision.bot or "", decision.tags):
        reasons.append("The page is marked noindex, so search engines do not show it.")
    is_shown = matcher.text == draft.matcher.text
    return Result(found.allowed, agent, host, request.target(), reasons, found.line if is_shown else None)


def _locate(text: str, own_host: str) -> tuple[str, str]:
    """The host, and the path or whole URL."""
    has_scheme = re.match(r"[A-Za-z][A-Za-z+-]*:(?!\d)", text)
    if not (has_scheme or text.startswith("//") or _STARTS_WITH_HOST.match(text)):
        return own_host, "/" + text.lstrip("/")
    url = text if has_scheme else "https://" + text.lstrip("/")
    if (parts := split_url(url)) is None:
        raise NotOurUrl(f"'{text:.100}' is not a web address. Paste a page's address, or type a path such as /cart/.")
    host = host_of(parts[0])
    if (
        host != own_host
        and settings.ALLOWED_HOSTS
        and not validate_host(split_domain_port(host)[0], settings.ALLOWED_HOSTS)
    ):
        raise NotOurUrl(f"{host} is not one of this site's hosts, so its rules are not known here.")
    return host, url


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
