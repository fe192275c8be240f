"""Mistakes that show only when the rules, the tags, the routes and the sitemap are put side by side."""

import os
import re
from collections.abc import Iterator
from urllib.parse import unquote

from .._site.routes import Route
from .._site.rulebook import Rulebook
from .._site.site import Site
from ..robots_txt._document import RobotsTxt, named
from ..sitemap._build import DUPLICATE, Builder
from ..tags._directives import Tags
from ..tags._merge import combine, is_noindex
from ._findings import Finding
from ._meaning import ANY_PAGE, check_meaning, sample, section_of
from ._syntax import check_syntax, quoted

SERVED = "/robots.txt"
_ROUTE_ARGUMENT = re.compile(r"(?<=/)(?:\{[\w:]+\}|<[\w:]+>)")


def check_policy(site: Site, rulebook: Rulebook | None, mount: str = "") -> Iterator[Finding]:
    """Runs none of the user's callables. Without a rulebook, the checks that need the rules are left out."""
    settings = site.settings
    if settings.indexable and settings.origin is None:
        message = "Absolute URLs take each request's scheme and host, which a proxy may have changed."
        yield Finding("no-origin", "Policy(origin=...)", message)
    if settings.indexable and all(is_noindex(site.tags_of(site.imagine(path, ""))) for path in ("/", ANY_PAGE)):
        yield Finding("site-closed", "Policy(tags=...)", "The whole site is noindex.")
    yield from _check_shadows(site)
    yield from _check_tag_patterns(site, mount)
    if rulebook is None:
        return
    in_files = [finding for part in rulebook.parts if isinstance(part, RobotsTxt) for finding in check_syntax(part)]
    yield from in_files
    # A file's mistakes are reported at the file's own lines. What is left came from a Group.
    known = {(finding.id, finding.message) for finding in in_files}
    yield from (f for f in check_syntax(named(rulebook.text, SERVED)) if (f.id, f.message) not in known)
    assets = [mount + prefix for prefix in site.framework.static_prefixes()]
    yield from check_meaning(rulebook, SERVED, live=settings.indexable, assets=assets)
    yield from _check_hidden_noindex(site, rulebook, mount)
    yield from _check_route_syntax(rulebook)
    crawlable = section_of(rulebook, "Googlebot")
    rule = crawlable.winner(f"{mount}/sitemap.xml")
    if rule and not rule.allow and crawlable.allows("/") and settings.indexable and site.sitemaps.exists():
        yield Finding("sitemap-blocked", SERVED, f"{quoted(rule.line)} covers the sitemap.", rule.line.number)


def route_tags(site: Site, route: Route, mount: str) -> Tags:
    marks = site.settings.tags.for_target(mount + sample(route.pattern)) + route.marks("GET")
    return combine(tuple(mark.tags for mark in marks), (), not site.settings.indexable)


def _check_hidden_noindex(site: Site, rulebook: Rulebook, mount: str) -> Iterator[Finding]:
    section = section_of(rulebook, "Googlebot")
    routes = site.framework.table().routes
    hidden = [(mount + sample(r.pattern), r.template) for r in routes if is_noindex(route_tags(site, r, mount))]
    patterns = [pattern for pattern, _ in site.settings.tags.by_pattern]
    patterns += [pattern for pattern, rule in section.patterns() if not rule.allow]
    hidden += [(sample(p), p) for p in patterns if is_noindex(site.tags_of(site.imagine(sample(p), "", mount)))]
    reported = set()
    for target, name in hidden:
        rule = section.winner(target)
        if rule and not rule.allow and rule.line not in reported:
            reported.add(rule.line)
            message = f"{quoted(rule.line)} hides the noindex on {name}, so links alone can get it listed."
            yield Finding("noindex-hidden", SERVED, message, rule.line.number)


def _check_route_syntax(rulebook: Rulebook) -> Iterator[Finding]:
    for block in rulebook.sections.blocks:
        for line in block.rules:
            if argument := _ROUTE_ARGUMENT.search(unquote(line.value)):
                message = f"{quoted(line)} matches '{argument[0]:.40}' as text: robots.txt has no arguments."
                yield Finding("route-in-rule", SERVED, message, line.number)


def _check_shadows(site: Site) -> Iterator[Finding]:
    def is_ours(path: str) -> bool:
        return path == SERVED or site.sitemaps.owns(path)

    for route in site.framework.table().routes:
        if is_ours(route.template):
            yield Finding(
                "shadowed", f"route {route.template}", "The policy answers this path, so the view never runs."
            )
    for directory in filter(os.path.isdir, site.framework.root_directories()):
        for name in sorted(os.listdir(directory)):
            if is_ours(f"/{name}"):
                message = "The policy answers this path, so the file is never served."
                yield Finding("shadowed", os.path.join(directory, name), message)


def _check_tag_patterns(site: Site, mount: str) -> Iterator[Finding]:
    reachable = [mount + route.pattern for route in site.framework.table().routes]
    if not reachable:
        return
    reachable += [f"{prefix}*" for prefix in site.framework.static_prefixes()]
    for pattern, mark in site.settings.tags.by_pattern:
        if not any(_may_overlap(pattern, route) for route in reachable):
            yield Finding("unused-tag-pattern", mark.source, "No route has a path that this pattern matches.")


def _may_overlap(pattern: str, route: str) -> bool:
    """Goes by their literal starts, so it errs towards yes."""
    start = pattern.partition("?")[0].partition("*")[0].removesuffix("$")
    route_start = route.partition("*")[0].removesuffix("$")
    open_ended = "*" in route or not route.endswith("$")
    return route_start.startswith(start) or (open_ended and start.startswith(route_start))


def check_built(builder: Builder) -> Iterator[Finding]:
    if not builder.count:
        yield Finding("sitemap-empty", "/sitemap.xml", "The sitemap has no URLs.")
    for source, reason in builder.dropped.counts:
        if reason != DUPLICATE:
            yield Finding("sitemap-dropped", "/sitemap.xml", f"{builder.dropped.describe(source, reason)}.")
