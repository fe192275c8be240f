"""Mistakes that show only when the rules, the tags, the routes and the sitemap are put side by side."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from urllib.parse import unquote

from ..._site.matcher import ServedMatcher
from ...robots_txt._document import RobotsTxt, named
from ...robots_txt._lines import DISALLOW
from ...tags._marks import Level
from ...tags._merge import is_noindex
from ...tags._registry import unused_marks
from ..crawling.markup import hides_from
from ..explanation import sample
from ..site_view import SiteView
from .findings import Finding
from .meaning import ANY_PAGE, MAIN_ENGINES, check_meaning, check_sitemaps_open, section_of
from .syntax import check_syntax, quoted

SERVED = "/robots.txt"
_LANGUAGE = re.compile(r"(/[a-z]{2}(?:-[A-Za-z]{2,4})?)(/.*)")
_ROUTE_ARGUMENT = re.compile(r"(?<=/)(?:\{[\w:]+\}|<[\w:]+>)")


def check_policy(
    view: SiteView, matcher: ServedMatcher | None, note: Callable[[str], object] = lambda text: None
) -> Iterator[Finding]:
    """Runs none of the user's callables. Without a matcher, the checks that need the rules are left out."""
    site, settings, mount = view.site, view.settings, view.mount
    if settings.indexable and settings.origin is None:
        message = "Absolute URLs take each request's scheme and host, which a proxy may have changed."
        yield Finding("no-origin", "Policy(origin=...)", message)
    if settings.indexable:
        yield from _check_all_noindex(view)
    yield from _check_shadows(view)
    yield from _check_tag_patterns(view)
    yield from _check_marks()
    if matcher is None:
        return
    files = [part for part in matcher.parts if isinstance(part, RobotsTxt)]
    yield from (finding for file in files for finding in check_syntax(file))
    # A file's mistakes are reported at its own lines, and not again as they are served. The rest came from a Group.
    known = {(f.id, f.message) for file in files for f in check_syntax(RobotsTxt.parse(file.render()))}
    yield from (f for f in check_syntax(named(matcher.text, SERVED), note) if (f.id, f.message) not in known)
    assets = [mount + prefix for prefix in site.framework.static_prefixes()]
    yield from check_meaning(matcher, SERVED, live=settings.indexable, assets=assets, note=note)
    first_by_line: dict[int | None, Finding] = {}
    for _, finding in unseen_noindex(view, matcher):
        first_by_line.setdefault(finding.line, finding)
    yield from first_by_line.values()
    yield from _check_route_syntax(matcher)
    yield from _check_languages(view, matcher)
    yield from check_sitemaps_open(matcher, SERVED, [f"{mount}/sitemap.xml"] if view.has_sitemap else [])


def _check_all_noindex(view: SiteView) -> Iterator[Finding]:
    site, routes = view.site, view.route_table.routes
    # A mark on the app itself is one that every route has.
    on_app = tuple(
        mark
        for mark in (routes[0].marks if routes else ())
        if mark.level is Level.ROUTER and all(mark in route.marks for route in routes)
    )
    on_app = on_app if view.route_table.place_of("/", view.host) is not None else ()
    pages = [
        site.tags_from(site.marks_for(site.simulate(view.mount + path, "", view.mount), "text/html", marks))
        for path, marks in (("/", view.route_table.marks_at("/", view.host)), (ANY_PAGE, on_app))
    ]
    if all(hides_from("", tags) for tags in pages):
        yield Finding("site-closed", "Policy(tags=...)", "The whole site is noindex.")
    elif engines := [bot for bot in MAIN_ENGINES if all(hides_from(bot, tags) for tags in pages)]:
        yield Finding("engine-blocked", "Policy(tags=...)", f"The whole site is noindex for {' and '.join(engines)}.")


def _check_marks() -> Iterator[Finding]:
    return (Finding("mark-unused", source, problem[0].upper() + problem[1:]) for source, problem in unused_marks())


def unseen_noindex(view: SiteView, matcher: ServedMatcher, pages: Iterable[str] = ()) -> Iterator[tuple[str, Finding]]:
    """Each noindex target that a search engine may not fetch. `pages` are known to exist, besides the routes."""
    site, routes = view.site, view.route_table.routes
    sections = list(dict.fromkeys(section_of(matcher, engine) for engine in MAIN_ENGINES))

    def is_hidden(target: str) -> bool:
        marks = site.marks_expected(site.simulate(target, "", view.mount), matcher, view.route_table)
        return is_noindex(site.tags_from(marks))

    # A hidden page has a second pattern for its address with a query. The page itself is what must be fetched.
    by_staff = set(matcher.hidden_patterns)
    patterns = [each for each in matcher.hidden_patterns if each[-1] not in "?&" or f"{each[:-1]}$" not in by_staff]
    patterns += [pattern for pattern, _ in site.settings.tags.by_pattern]
    # Not the lines of `costly`: they close only the endless URLs of a hidden section, whose pages stay open.
    stated = dict.fromkeys(section_of(matcher.stated, engine) for engine in MAIN_ENGINES)
    patterns += [pattern for section in stated for pattern, rule in section.patterns() if not rule.allow]
    hidden = [(view.mount + sample(r.pattern), r.template) for r in routes if is_noindex(view.route_tags(r, matcher))]
    hidden += [(sample(pattern), pattern.removesuffix("$")) for pattern in patterns if is_hidden(sample(pattern))]
    hidden += [(page, page) for page in pages if matcher.hiding(page)]
    for section in sections:
        for target, name in hidden:
            rule = section.winner(target)
            if rule and not rule.allow:
                message = f"{quoted(rule.line)} hides the noindex on {name}, so links alone can get it listed."
                yield target, Finding("noindex-hidden", SERVED, message, rule.line.number)


def _check_route_syntax(matcher: ServedMatcher) -> Iterator[Finding]:
    for block in matcher.sections.blocks:
        for line in block.rules:
            if argument := _ROUTE_ARGUMENT.search(unquote(line.value)):
                message = f"{quoted(line)} matches '{argument[0]:.40}' as text: robots.txt has no arguments."
                yield Finding("route-in-rule", SERVED, message, line.number)


def _check_languages(view: SiteView, matcher: ServedMatcher) -> Iterator[Finding]:
    routes, costly = [route.pattern for route in view.route_table.routes], view.settings.costly
    translated = [found for route in routes if (found := _LANGUAGE.match(route))]

    def missed_by(pattern: str, is_covered: Callable[[str], bool]) -> str:
        """The pattern under each language's prefix, if it would match only there."""
        path, mark, query = pattern.partition("?")
        start = path.removesuffix("$")
        if len(start) < 2 or any(route.startswith(start) for route in routes):
            return ""
        similar = (found for found in translated if found[2].startswith(start))
        missed = (found for found in similar if not is_covered(sample(found[0]) + mark + sample(query)))
        return ", ".join(dict.fromkeys(found[1] + pattern for found in missed))

    def is_disallowed(target: str) -> bool:
        return not matcher.sections.everyone.allows(target)

    for line in matcher.stated.sections.everyone.lines if translated else ():
        if line.kind == DISALLOW and (missed := missed_by(line.value, is_disallowed)):
            message = f"{quoted(line)} matches no route. Those pages are at {missed:.300}."
            yield Finding("rule-misses-languages", SERVED, message, line.number)
    if costly:
        for pattern in costly._paths:
            if missed := missed_by(pattern, costly._covers):
                message = f"The costly path {pattern} matches no route. Those pages are at {missed:.300}."
                yield Finding("rule-misses-languages", "Policy(costly=...)", message)


def _check_shadows(view: SiteView) -> Iterator[Finding]:
    site, fixed = view.site, view.settings.rules.fixed

    def is_ours(path: str) -> object:
        return view.engine.files.at(path) and not (path == SERVED and not (fixed and fixed.is_whole_file))

    for route in view.route_table.routes:
        if is_ours(route.template):
            yield Finding(
                "shadowed", f"route {route.template}", "The policy answers this path, so the view never runs."
            )
    for directory in filter(os.path.isdir, site.framework.root_directories()):
        for name in sorted(os.listdir(directory)):
            if is_ours(f"/{name}"):
                message = "The policy answers this path, so the file is never served."
                yield Finding("shadowed", os.path.join(directory, name), message)


def _check_tag_patterns(view: SiteView) -> Iterator[Finding]:
    site, mount = view.site, view.mount
    reachable = [mount + route.pattern for route in view.route_table.routes]
    if not reachable:
        return
    reachable += [f"{prefix}*" for prefix in site.framework.static_prefixes()]
    reachable += [f"{mount}{path}$" for path in view.engine.files.fixed] + [f"{mount}/sitemap*"] * view.has_sitemap
    for pattern, mark in site.settings.tags.by_pattern:
        if not any(_may_overlap(pattern, route) for route in reachable):
            yield Finding("unused-tag-pattern", mark.source, "No route has a path that this pattern matches.")


def _may_overlap(pattern: str, route: str) -> bool:
    """Goes by their literal starts, so it errs towards yes."""
    start = pattern.partition("?")[0].partition("*")[0].removesuffix("$")
    route_start = route.partition("*")[0].removesuffix("$")
    open_ended = "*" in route or not route.endswith("$")
    return route_start.startswith(start) or (open_ended and start.startswith(route_start))
