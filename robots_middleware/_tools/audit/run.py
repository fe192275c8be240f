"""Runs the checks that suit a target."""

import os
import sys
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path

from ..._plumbing.request import below_mount
from ..._plumbing.urls import UNKNOWN_ORIGIN, normal_target, routed, target_of
from ..._site.matcher import ServedMatcher
from ...sitemap._snapshot import Snapshot
from ..apps import AppTarget
from ..crawling import sitemap_files
from ..crawling.client import over_the_network
from ..files import FileTarget
from ..site_view import SiteView
from .expectations import expect_hidden, expect_indexable, is_hidden
from .fetching import Fetching, Reachable, check_by_fetching
from .findings import Finding
from .meaning import check_meaning, check_sitemaps_open, section_of
from .policy import check_policy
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
        matcher = view.published
    except Exception as error:
        matcher = None
        yield Finding("rules-failed", "Policy(rules=...)", f"The rules cannot be loaded: {error!r}.")
    yield from check_policy(view, matcher, note)
    if matcher is None:
        return
    snapshot = None
    if view.has_sitemap:
        try:
            snapshot, builder = view.build()
        except Exception as error:
            yield Finding("sitemap-failed", "/sitemap.xml", f"A source failed: {error!r}{_raised_at(error)}.")
        else:
            yield from check_built(builder, view.mount)
    if expect:
        yield from EXPECTATIONS[expect](_in_process(view, matcher, snapshot))
    if fetching:
        found = check_by_fetching(_in_process(view, matcher, snapshot), fetching, note)
        # `check_built` has seen the sitemap's own codes.
        known = builder.report.languages if snapshot else {}
        yield from (f for f in found if f.id != "hreflang-unsupported" or not any(repr(c) in f.message for c in known))


def _in_process(view: SiteView, matcher: ServedMatcher, snapshot: Snapshot | None) -> Reachable:
    assert view.running is not None
    host = view.host or view.site.host_key.replace("*", "localhost" if view.site.host_key == "*" else "www")
    origin = view.settings.origin or f"https://{host or 'localhost'}"
    own = f"{origin}{view.mount}/sitemap.xml"
    texts = (b"".join(file.chunks()) for file in (snapshot.pages() if snapshot else ()))
    built = (sitemap_files.parse(own, text.replace(UNKNOWN_ORIGIN.encode(), origin.encode())) for text in texts)
    advertised = {
        url if "://" in url else origin + url for url in view.settings.sitemap._external
    } | matcher.sitemap_urls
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
