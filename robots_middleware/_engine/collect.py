"""Gathers a site's sitemap from its sources and routes, leaving out what the policy hides."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from .._plumbing.patterns import PatternIndex, routed_spellings
from .._plumbing.responses import digest
from .._plumbing.sources import taking_turns
from .._plumbing.urls import host_of, routed, target_of
from ..sitemap._build import Builder, Exclusion
from ..sitemap._formats import ALTERNATE, ENTRY_LINE, unescape_url
from ..sitemap._locations import UNKNOWN_ORIGIN
from ..sitemap._options import Listing
from ..sitemap._report import DISALLOWED, NOINDEX
from ..sitemap._snapshot import File, Fingerprint, compress
from ..tags import _idle
from ..tags._marks import Level
from ..tags._merge import bears_on_indexing, is_noindex
from .routes import Route
from .rulebook import ServedRulebook
from .site import Site

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop
    from re import Match


def may_list_routes(site: Site) -> bool:
    """Quick, and false for sure if no route is listed."""
    return site.framework.knows_routes and bool(site.settings.sitemap._discover or _idle.listings)


def source_names(site: Site) -> list[str]:
    options = site.settings.sitemap
    names = list(options._sources)
    if options._routes_source not in names and may_list_routes(site):
        return [*names, options._routes_source] if options._discover or site.framework.table().has_listings else names
    return names


def why_undiscovered(site: Site, route: Route) -> str | None:
    """Why `discover=True` would leave the route out, if it would."""
    if route.reverse is None or route.takes_arguments:
        return route.unfit or ("it does not answer GET" if route.reverse is None else "it takes arguments")
    foreign = sorted(route.packages - {site.settings.package})
    return route.unfit or (f"it belongs to {foreign[0]}" if foreign else None)


def _listing(site: Site, route: Route) -> Listing | None:
    is_discovered = site.settings.sitemap._discover and not why_undiscovered(site, route)
    return route.listing or (Listing() if is_discovered else None)


def fingerprint(site: Site, rulebook: ServedRulebook) -> Fingerprint:
    options, table = site.settings.sitemap, site.framework.table()
    # Stored snapshots carry this digest, so a change to how it is made would have them all built again.
    tags = [(pattern, list(map(str, mark.tags))) for pattern, mark in site.settings.tags.by_pattern]
    shape = [options._discover, sorted(options._formats), options._max_urls, options._max_bytes]
    routes = [
        (route.pattern, [str(tag) for mark in route.marks for tag in mark.tags], bool(listing))
        for route in table.routes
        if (listing := _listing(site, route)) or any(bears_on_indexing(mark.tags) for mark in route.marks)
    ]
    return Fingerprint(
        digest(repr([rulebook.version, tags, shape, table.hiding]).encode()), digest(repr(routes).encode())
    )


def exclusion(site: Site, rulebook: ServedRulebook, mount: str) -> Exclusion:
    sections, routes = list(rulebook.search_sections()), site.framework.table()
    suspects = [pattern for pattern, rule in sections[0].patterns() if not rule.allow]
    for pattern, mark in site.settings.tags.by_pattern:
        if bears_on_indexing(mark.tags):
            suspects += routed_spellings(pattern)
    for pattern in routes.hiding:
        suspects += [mount + pattern, f"{mount}{pattern.removesuffix('$')}?"]
    host = host_of(site.settings.origin or UNKNOWN_ORIGIN)

    def reason(target: str) -> str | None:
        if not any(section.allows(target) for section in sections):
            return DISALLOWED
        marks = site.marks_expected(site.imagine(target, "", mount, host), routes)
        return NOINDEX if is_noindex(site.tags_from(marks)) else None

    return Exclusion(PatternIndex((pattern, True) for pattern in suspects).matches, reason)


def without_hidden(file: File, excluded: Exclusion, origin: str) -> File | None:
    """A file that was built for other rules or marks, less what these hide. None if no URL is left."""

    def unless_hidden(found: "Match[bytes]") -> bytes:
        url = unescape_url(found[1].decode())
        is_ours = origin == UNKNOWN_ORIGIN or url.startswith(f"{origin}/")
        return b"" if is_ours and excluded.reason(routed(target_of(url))) else found[0]

    text = b"".join(ALTERNATE.sub(unless_hidden, ENTRY_LINE.sub(unless_hidden, c)) for c in taking_turns(file.chunks()))
    if len(text) == sum(map(len, file.chunks())):
        return file
    return compress(text) if ENTRY_LINE.search(text) else None


def collect(site: Site, builder: Builder, names: list[str], mount: str, loop: "AbstractEventLoop | None") -> None:
    """Run these sources."""
    with site.framework.context(site.settings.origin or UNKNOWN_ORIGIN, mount):
        for name in names:
            _run_source(site, builder, name, mount, loop)


def _run_source(site: Site, builder: Builder, name: str, mount: str, loop: "AbstractEventLoop | None") -> None:
    options = site.settings.sitemap
    reader = site.framework.reader(loop, site.settings.origin, builder.drop)
    builder.begin(name)
    if name in options._sources:
        reader.drain(options._sources[name], builder.add)
    for route in taking_turns(site.framework.table().routes) if name == options._routes_source else ():
        if (listing := _listing(site, route)) is None:
            continue
        singled_out = any(mark.listing and mark.level > Level.ROUTER for mark in route.marks)
        add = partial(_add_route, builder, route, listing, mount, singled_out)
        if listing.params:
            reader.drain(listing.params, add)
        elif not route.takes_arguments:
            add([{}])
        elif singled_out:
            builder.drop("a route with arguments, whose @in_sitemap has no params=", route.template)


def _add_route(
    builder: Builder, route: Route, listing: Listing, mount: str, singled_out: bool, rows: Iterable[Any]
) -> None:
    assert route.reverse is not None
    for row in [rows] if isinstance(rows, Mapping) else rows:
        try:
            arguments = dict(getattr(row, "_mapping", row))  # SQLAlchemy's rows
            loc = route.reverse(arguments, mount)
            alternates = {code: reverse(arguments, mount) for code, reverse in (route.translations or {}).items()}
        except Exception as error:
            # Each framework has its own errors for arguments that do not fit, assertions among them.
            builder.drop(f"arguments that do not fit {route.template} ({type(error).__name__})", row)
        else:
            builder.add([listing.entry(loc, alternates)], discovered=not singled_out)
