"""Runs the checks that suit a target."""

import os
import sys
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path

from ..._plumbing.urls import UNKNOWN_ORIGIN, below_mount, normal_target, routed, target_of
from ..._site.matcher import Matcher, ServedMatcher
from ...sitemap._options import PageList
from ...sitemap._snapshot import Snapshot
from ..apps import AppTarget
from ..crawling import sitemap_files
from ..crawling.client import over_the_network
from ..files import FileTarget, from_site
from ..site_view import SiteView
from .expectations import expect_hidden, expect_indexable, is_hidden
from .fetching import Fetching, Reachable, check_by_fetching
from .findings import Finding
from .meaning import check_meaning, check_sitemaps_open, section_of
from .policy import SERVED, check_policy
from .sitemap_entries import check_built
from .syntax import check_syntax

Note = Callable[[str], None]
EXPECTATIONS = {"hidden": expect_hidden, "indexable": expect_indexable}


def check(
    target: FileTarget | AppTarget, fetching: Fetching | None, note: Note, expect: str | None = None
) -> Iterator[Finding]:
    """`expect` is a key of `EXPECTATIONS`."""
    if isinstance(target, FileTarget):
        yield from _check_file(target, fetching, expect, note)
        return
    if target.lacks_app:
        note(f"{target.lacks_app}.")
    if target.unwired_app:
        yield Finding("not-wired", target.unwired_app, "This app is beside the policy, but does not use it.")
    views = target.views()
    for view in views:
        label = f"[{view.site.host_key}] " if views[1:] else ""
        for finding in _check_view(view, fetching, expect, lambda text: note(label + text)):  # noqa: B023
            yield finding._replace(source=label + finding.source, route=_route_of(view, finding.url))


def _raised_at(error: Exception) -> str:
    """The last line of the project's own code that it came through."""
    ours = str(Path(__file__).parents[2])
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(ours)]
    own = [frame for frame in frames if not frame.filename.startswith((sys.prefix, sys.base_prefix, "<"))]
    return f", in {own[-1].name} at {os.path.relpath(own[-1].filename)}:{own[-1].lineno}" if own else ""


def _route_of(view: SiteView, url: str | None) -> str | None:
    path = url and below_mount(view.mount, routed(target_of(url)).partition("?")[0])
    place = view.route_table.place_of(path, view.host) if path else None
    return None if place is None else view.mount + view.route_table.routes[place].template


def _check_file(target: FileTarget, fetching: Fetching | None, expect: str | None, note: Note) -> Iterator[Finding]:
    document, origin, problem = target.document, target.origin, target.problem
    if problem and not (problem.allows and expect == "hidden"):
        yield Finding("file-missing" if problem.allows else "file-unreachable", document._source, str(problem))
    yield from check_syntax(document, note)
    yield from check_meaning(target.matcher, document._source, note=note)
    own_sitemaps = [url for url in target.sitemap_urls if origin and sitemap_files.is_on(url, origin)]
    yield from check_sitemaps_open(target.matcher, document._source, own_sitemaps)
    if origin is None:
        return
    is_reachable = not problem or problem.allows

    def allows(bot: str, url: str) -> bool:
        return is_reachable and section_of(target.matcher, bot).allows(normal_target(url))

    site = Reachable(
        origin, over_the_network(origin), allows, target.sitemap_urls, is_meant_to_be_hidden=expect == "hidden"
    )
    if expect:
        yield from EXPECTATIONS[expect](site._replace(mount=target.mount))
    elif is_reachable and not fetching and is_hidden(site._replace(mount=target.mount)):
        note(
            "This site is hidden: its home page is noindex, or behind a login. --expect checks that it is as you mean."
        )
    if fetching and not is_reachable:
        yield Finding("fetch-incomplete", origin, "Nothing was requested, since robots.txt cannot be had.")
    elif fetching:
        yield from check_by_fetching(site, fetching, note)


def _check_view(view: SiteView, fetching: Fetching | None, expect: str | None, note: Note) -> Iterator[Finding]:
    if not view.settings.indexable:
        note("This site is hidden: with indexable=False, every page is noindex and there is no sitemap.")
    try:
        matcher = view.matcher
    except Exception as error:
        matcher = None
        yield Finding("rules-failed", "Policy(rules=...)", f"The rules cannot be loaded: {error!r}.")
    yield from check_policy(view, matcher, note)
    if matcher is None:
        return
    snapshot, has_own_file = None, view.apps_robots_txt
    if (fetching or expect) and not matcher.is_whole_file:
        assert view.running is not None
        served = from_site(view.origin, view.running.get_each, view.mount)
        has_own_file = served.problem is None and _lines_in(served.matcher) != _lines_in(matcher)
        yield from _check_served(served, matcher, note) if has_own_file or served.problem else ()
        published: Matcher = served.matcher if has_own_file else matcher
    else:
        view.note_apps_robots_txt(note)
        published = matcher
    if has_own_file and view.settings.enforcer and view.settings.indexable and not matcher.parts:
        yield Finding(
            "nothing-enforced", "Policy(enforce=...)", "It goes by the policy's rules, and not by the app's own file."
        )
    if view.has_sitemap:
        try:
            snapshot, builder = view.build()
        except Exception as error:
            yield Finding("sitemap-failed", "/sitemap.xml", f"A source failed: {error!r}{_raised_at(error)}.")
        else:
            yield from check_built(builder, view.mount)
    if expect:
        yield from EXPECTATIONS[expect](_in_process(view, published, snapshot))
    if fetching:
        found = _with_stale_list(check_by_fetching(_in_process(view, published, snapshot), fetching, note), view)
        # `check_built` has seen the sitemap's own codes.
        known = builder.report.languages if snapshot else {}
        yield from (f for f in found if f.id != "hreflang-unsupported" or not any(repr(c) in f.message for c in known))


def _with_stale_list(findings: Iterator[Finding], view: SiteView) -> Iterator[Finding]:
    lists = [source.path for source in view.settings.sitemap._sources.values() if isinstance(source, PageList)]
    for finding in findings:
        if lists and finding.id in ("url-unlisted", "url-error", "url-redirects", "url-noindex", "url-orphan"):
            advice = f"{os.path.basename(lists[0])} may be stale: `pages` writes it anew."
            finding = finding._replace(message=f"{finding.message} {advice}")
        yield finding


def _lines_in(matcher: Matcher) -> set[tuple[str, str]]:
    blocks = matcher.sections.blocks
    return {(a.statement(), r.statement()) for block in blocks for a in block.agents for r in block.rules if r.value}


def _check_served(served: FileTarget, ours: ServedMatcher, note: Note) -> Iterator[Finding]:
    """The app's own robots.txt, with whatever was added to it."""
    if served.problem:
        yield Finding("file-missing" if served.problem.allows else "file-unreachable", SERVED, str(served.problem))
        return
    if {agent for agent, _ in _lines_in(ours)} - {agent for agent, _ in _lines_in(served.matcher)}:
        yield Finding("rules-not-served", SERVED, "The app's own file goes out without the policy's groups.")
    yield from check_syntax(served.document, note)
    yield from check_meaning(served.matcher, SERVED, note=note)


def _in_process(view: SiteView, matcher: Matcher, snapshot: Snapshot | None) -> Reachable:
    assert view.running is not None
    origin = view.origin
    own = f"{origin}{view.mount}/sitemap.xml"
    texts = (b"".join(file.chunks()) for file in (snapshot.pages() if snapshot else ()))
    built = (sitemap_files.parse(own, text.replace(UNKNOWN_ORIGIN.encode(), origin.encode())) for text in texts)
    advertised = {
        url if "://" in url else origin + url for url in view.settings.sitemap._external
    } | view.matcher.sitemap_urls
    return Reachable(
        origin,
        view.running.get_each,
        lambda bot, target: section_of(matcher, bot).allows(routed(target)),
        sorted(advertised - {own} if view.has_sitemap else advertised),
        built if view.has_sitemap else None,
        view.mount,
        is_in_process=True,
        knows_origin=bool(view.settings.origin),
        is_meant_to_be_hidden=not view.settings.indexable,
    )
