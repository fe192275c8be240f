"""The kinds of finding. Their ids are stable: users pass them to --ignore and silence them in Django."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

ERROR, WARNING = "error", "warning"
MOST_OF_A_KIND = 5

# id: level, remedy
KINDS = {
    "site-closed": (ERROR, "Remove the rule. For a staging site, use Policy(indexable=False) instead."),
    "engine-blocked": (WARNING, "Remove the rule, unless you mean to leave that search engine."),
    "groups-fused": (ERROR, "End the first group with a rule line; an empty 'Disallow:' will do."),
    "group-escapes": (WARNING, "A named group replaces '*'. Repeat those rules in it, or use Group(inherit=True)."),
    "assets-blocked": (WARNING, "Allow CSS and scripts: search engines render a page before they rank it."),
    "misspelt-key": (WARNING, "Write the key as the standard does, followed by a colon."),
    "unreadable-line": (WARNING, "Write it as 'Key: value', or start it with '#'."),
    "unknown-bot": (WARNING, "Give one name on each User-agent line, spelt as the bot's operator spells it."),
    "name-not-enforced": (WARNING, "Remove the name, or give the one that the bot's operator documents."),
    "training-consent": (
        WARNING,
        "Give this name 'Disallow: /' alone to object everywhere, or leave it out to say nothing.",
    ),
    "rule-outside-group": (ERROR, "Put a User-agent line above it."),
    "rule-without-slash": (ERROR, "Start the pattern with '/', and leave out the scheme and host."),
    "bad-crawl-delay": (WARNING, "Give a number of seconds, such as 5 or 0.5."),
    "noindex-line": (WARNING, "Remove it, and send the header with @noindex or Policy(tags=...)."),
    "relative-sitemap": (ERROR, "Give the whole URL, with scheme and host."),
    "ai-signal-spelling": (WARNING, "Content-Signal takes ai-train=no; Content-Usage takes train-ai=n."),
    "file-too-large": (ERROR, "Shorten it below 500 KiB, with wildcards for instance."),
    "file-unreadable": (ERROR, "Serve or save the rules as plain UTF-8 text."),
    "file-unreachable": (ERROR, "Make /robots.txt answer 200, or 404 if there are no rules."),
    "file-missing": (WARNING, "Serve /robots.txt with status 200 if you meant to have rules."),
    "no-origin": (WARNING, "Set Policy(origin='https://your.site')."),
    "noindex-hidden": (WARNING, "Remove the Disallow: a crawler has to fetch a page to see its noindex."),
    "shadowed": (WARNING, "Delete it, or move its content into the policy."),
    "unused-tag-pattern": (WARNING, "Correct the pattern, or remove it."),
    "mark-unused": (WARNING, "Remove the mark, and say it in the way that the message names."),
    "route-in-rule": (WARNING, "Write '*' in place of the argument, or end the pattern before it."),
    "rules-failed": (ERROR, "Mend the callable given as rules=."),
    "sitemap-blocked": (WARNING, "Allow the sitemap's path: crawlers obey robots.txt when they fetch it."),
    "sitemap-failed": (ERROR, "Mend the source, or whatever serves the sitemap."),
    "sitemap-empty": (WARNING, "Give the sitemap at least one URL that may be indexed. Until then it is a 404."),
    "sitemap-dropped": (WARNING, "Correct these entries, or stop the source from giving them."),
    "sitemap-scope": (
        WARNING,
        "List them in a sitemap at the root. A sitemap, like an IndexNow key, covers its own folder.",
    ),
    "hreflang-unsupported": (WARNING, "Write a language such as 'en', or a language and a region such as 'en-GB'."),
    "url-error": (ERROR, "Mend the page, or take it out of the sitemap."),
    "url-redirects": (WARNING, "List the URL that it redirects to."),
    "url-noindex": (ERROR, "Take the page out of the sitemap, or remove its noindex."),
}


class Finding(NamedTuple):
    id: str
    source: str
    message: str
    line: int | None = None

    @property
    def level(self) -> str:
        return KINDS[self.id][0]

    @property
    def remedy(self) -> str:
        return KINDS[self.id][1]

    @property
    def place(self) -> str:
        return f"{self.source}:{self.line}" if self.line else self.source

    def __str__(self) -> str:
        return f"{self.place}: {self.level} [{self.id}] {self.message} {self.remedy}"


def condense(findings: Iterable[Finding]) -> list[Finding]:
    """Errors first, and only the first few of each kind."""
    unique = list(dict.fromkeys(findings))
    totals, seen = Counter(finding.id for finding in unique), Counter[str]()
    kept = []
    for finding in unique:
        seen[finding.id] += 1
        if seen[finding.id] == MOST_OF_A_KIND and (more := totals[finding.id] - MOST_OF_A_KIND):
            kept.append(finding._replace(message=f"{finding.message} There are {more:,} more like it."))
        elif seen[finding.id] <= MOST_OF_A_KIND:
            kept.append(finding)
    return sorted(kept, key=lambda finding: finding.level != ERROR)
