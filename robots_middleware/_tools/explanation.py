"""The answer to "may this bot fetch this page?", with its reasons."""

from typing import NamedTuple

from .._plumbing.signer import typed_claim
from .._site.group_match import Why, judge, match_token
from .._site.matcher import Matcher
from ..robots_txt._sections import name_in

_WHY = {
    Why.NAMED: "named",
    Why.FALLBACK: "fallback: no group names this bot",
    Why.STAR: "no group names this bot",
    Why.IGNORES_STAR: "ignores *, and no group names it",
}


class Explanation(NamedTuple):
    url: str
    agent: str
    allowed: bool
    group: str | None
    why: str
    rule: str | None
    line: int | None
    # The rest are known only for an app or a policy.
    refused: bool | None = None
    tags: tuple[str, ...] | None = None
    # What each source contributed, in the order in which they add up.
    tag_sources: tuple[tuple[str, str], ...] = ()
    in_sitemap: bool | None = None
    sitemap_note: str = ""
    # For a running site: the status that the page answers with. The tags are then those that it sent.
    answer: str | None = None
    # Whether the URL is one of the policy's costly ones. None for a robots.txt alone.
    costly: bool | None = None

    @property
    def verdict(self) -> str:
        return "allowed" if self.allowed else "disallowed"

    @property
    def rule_text(self) -> str:
        return f"line {self.line}: {self.rule}" if self.line else self.rule or "none matches"

    def about_bot(self, *, brief: bool = False) -> list[tuple[str, str]]:
        why = self.why if brief else _WHY[Why(self.why)]
        group = self.group or "none"
        facts = [("group", group if why == Why.STAR else f"{group} ({why})"), ("rule", self.rule_text)]
        return facts if self.refused is None else [*facts, ("refused", "yes" if self.refused else "no")]

    def about_page(self) -> list[tuple[str, str]]:
        facts = [("answer", self.answer)] if self.answer else []
        if self.tags is None:
            return facts
        facts += [("tags", ", ".join(self.tags) or ("none" if self.answer else "none known before the view runs"))]
        facts += [("", f"{tags} from {source}") for source, tags in self.tag_sources]
        if self.answer:
            return facts
        if self.costly:
            facts.append(("costly", "yes: in an overload, a client without a pass gets a page with a button"))
        listed = "listed" if self.in_sitemap else "unknown" if self.in_sitemap is None else "not listed"
        return [*facts, ("sitemap", f"{listed} ({self.sitemap_note})" if self.sitemap_note else listed)]

    def __str__(self) -> str:
        facts = (f"  {label:8} {text}" for label, text in self.about_bot() + self.about_page())
        return "\n".join([f"{self.url} is {self.verdict} for {self.agent}", *facts])


def sample(pattern: str) -> str:
    """A target that a normalised pattern matches."""
    return pattern.removesuffix("$").replace("*", "~").replace("~", "/", pattern.startswith("*"))


def explain_rules(rules: Matcher, url: str, target: str, agent: str) -> Explanation:
    group_match = rules.group_for(typed_claim(agent))
    if group_match.bot is None and name_in(agent) == agent and agent.lower() in rules.sections.by_token:
        # Given as a bare name, even a word such as "Pinterest" means the crawler.
        group_match = match_token(agent.lower(), rules.sections)
    verdict = judge(group_match, target)
    line = verdict.rule.line if verdict.rule else None
    rule, number = (line.statement(), line.number) if line else (None, None)
    return Explanation(url, agent, verdict.allowed, group_match.group, group_match.why.value, rule, number)
