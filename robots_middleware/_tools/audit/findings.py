"""The kinds of finding. Their ids are stable: users pass them to --ignore and silence them in Django."""

from collections.abc import Iterable
from typing import NamedTuple

ERROR, WARNING = "error", "warning"
MOST_OF_A_KIND = 5

# id: level, remedy
KINDS = {
    "site-closed": (ERROR, "Remove the rule or the tag. For a staging site, use Policy(indexable=False) instead."),
    "engine-blocked": (WARNING, "Remove the rule or the tag, unless you mean to leave that search engine."),
    "groups-fused": (ERROR, "End the first group with a rule line; an empty 'Disallow:' will do."),
    "disallow-void": (ERROR, "Remove one of the two. A CDN may be adding the Allow to your file; see its settings."),
    "group-escapes": (
        WARNING,
        "A named group replaces '*'. Repeat those rules in it; in code, Group(inherit=True) does.",
    ),
    "assets-blocked": (WARNING, "Allow CSS and scripts: search engines render a page before they rank it."),
    "misspelt-key": (WARNING, "Write the key as the standard does, followed by a colon."),
    "unreadable-line": (WARNING, "Write it as 'Key: value', or start it with '#'."),
    "unknown-bot": (WARNING, "Give one name on each User-agent line, spelt as the bot's operator spells it."),
    "name-not-enforced": (WARNING, "Remove the name, or give the one that the bot's operator documents."),
    "service-blocked": (WARNING, "Remove the name, unless you mean to do without that service."),
    "training-consent": (
        WARNING,
        "Give this name 'Disallow: /' alone to object everywhere, or leave it out to say nothing.",
    ),
    "rule-outside-group": (ERROR, "Put a User-agent line above it."),
    "rule-without-slash": (ERROR, "Start the pattern with '/', and leave out the scheme and host."),
    "rule-misread": (WARNING, "Give one path on each line, spelt as it is in the URL."),
    "lines-joined": (WARNING, "Give each key a line of its own."),
    "bad-crawl-delay": (WARNING, "Give a number of seconds, such as 5 or 0.5."),
    "noindex-line": (WARNING, "Remove it, and send the header with @noindex or Policy(tags=...)."),
    "relative-sitemap": (ERROR, "Give the whole URL, with scheme and host."),
    "ai-signal-spelling": (WARNING, "Content-Signal takes ai-train=no; Content-Usage takes train-ai=n."),
    "file-too-large": (ERROR, "Shorten it below 500 KiB, with wildcards for instance."),
    "file-unreadable": (ERROR, "A robots.txt is plain text: User-agent lines, each followed by its rules."),
    "file-unreachable": (ERROR, "Make /robots.txt answer 200, or 404 if there are no rules."),
    "file-missing": (WARNING, "Serve /robots.txt with status 200 if you meant to have rules."),
    "no-origin": (WARNING, "Set Policy(origin='https://your.site')."),
    "noindex-hidden": (WARNING, "Remove the Disallow: a crawler has to fetch a page to see its noindex."),
    "shadowed": (WARNING, "Delete it, or move its content into the policy."),
    "nothing-enforced": (WARNING, "To enforce that file, save it and give it to the policy as rules=Path(...)."),
    "rules-not-served": (WARNING, "Have the app answer /robots.txt itself, or give its file as rules=Path(...)."),
    "unused-tag-pattern": (WARNING, "Correct the pattern, or remove it."),
    "mark-unused": (WARNING, "Remove the mark, and say it in the way that the message names."),
    "route-in-rule": (WARNING, "Write '*' in place of the argument, or end the pattern before it."),
    "rule-misses-languages": (WARNING, "Write it once for each language's path."),
    "not-wired": (WARNING, "Add the middleware to the app. If another module does, give the app in that one."),
    "rules-failed": (ERROR, "Mend the callable given as rules=."),
    "sitemap-blocked": (WARNING, "Allow the sitemap's path: crawlers obey robots.txt when they fetch it."),
    "sitemap-failed": (ERROR, "Mend the source, or whatever serves the sitemap."),
    "sitemap-empty": (WARNING, "Give the sitemap at least one URL that may be indexed. Until then it is a 404."),
    "sitemap-dropped": (WARNING, "Correct these entries, or stop the source from giving them."),
    "costly-listed": (
        ERROR,
        "Narrow the pattern, with with_query() for instance, or keep the pages crawlable with Costly(disallow=False).",
    ),
    "sitemap-scope": (
        WARNING,
        "List them in a sitemap at the root. A sitemap, like an IndexNow key, covers its own folder.",
    ),
    "hreflang-unsupported": (WARNING, "Write a language such as 'en', or a language and a region such as 'en-GB'."),
    "url-error": (ERROR, "Mend the page or, if it is listed, take it out of the sitemap."),
    "url-redirects": (WARNING, "List the URL that it redirects to."),
    "url-noindex": (ERROR, "Take the page out of the sitemap, or remove its noindex."),
    "url-disallowed": (WARNING, "Take the page out of the sitemap, or allow it in robots.txt."),
    "url-canonical": (WARNING, "List the canonical URL instead, or give the page one canonical that is its own URL."),
    "url-duplicate": (WARNING, "List only one of them, and give the page a canonical or redirect the other."),
    "url-unlisted": (WARNING, "List the page. If it is not meant for search, mark it noindex or give it a canonical."),
    "url-orphan": (WARNING, "Link to the page, or take it out of the sitemap."),
    "sitemap-invalid": (WARNING, "Correct it, or search engines may reject the file."),
    "login-indexable": (WARNING, "Mark it noindex: nobody searches for a login or sign-up page."),
    "canonical-ignored": (
        WARNING,
        "Put it in the head, above any element that does not belong there, such as a <div>.",
    ),
    "preview-blocked": (WARNING, "Allow the image, or shared links will show none."),
    "crawl-trap": (WARNING, "That disallows those URLs, and limits what scrapers can spend on them."),
    "soft-404": (WARNING, "Answer 404 for a page that does not exist, or else mark that answer noindex."),
    "links-unseen": (WARNING, "Render the main links on the server: many crawlers run no scripts."),
    "link-broken": (ERROR, "Mend the link, or the page that it leads to."),
    "redirect-chain": (WARNING, "Redirect straight to the last URL, and link to that one."),
    "hreflang-no-return": (WARNING, "Have each language's page name all the others, by their final URLs."),
    "site-exposed": (ERROR, "Use Policy(indexable=False). For files that the web server sends, export the policy."),
    "home-not-indexable": (ERROR, "See indexable=, tags= and the rules, and whatever stands in front of the app."),
    "site-hidden": (WARNING, "If this is the live site, remove the noindex: see indexable= and tags= in its policy."),
    "fetch-incomplete": (WARNING, "What was not read was not checked."),
}


class Finding(NamedTuple):
    id: str
    source: str
    message: str
    line: int | None = None
    url: str | None = None
    # The template of the route that serves the URL, where that is known.
    route: str | None = None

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


def by_kind(findings: Iterable[Finding]) -> list[list[Finding]]:
    """Errors first."""
    groups: dict[str, list[Finding]] = {}
    for finding in dict.fromkeys(findings):
        groups.setdefault(finding.id, []).append(finding)
    return sorted(groups.values(), key=lambda group: group[0].level != ERROR)


def condense(findings: Iterable[Finding]) -> list[Finding]:
    """Only the first few of each kind."""
    kept = []
    for group in by_kind(findings):
        kept += group[:MOST_OF_A_KIND]
        if more := len(group[MOST_OF_A_KIND:]):
            kept[-1] = kept[-1]._replace(message=f"{kept[-1].message} There are {more:,} more like it.")
    return kept
