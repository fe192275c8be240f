"""Gathers a site's sitemap from its sources and routes, leaving out what the policy hides."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from .._base.patterns import PatternIndex, routed_spellings
from .._base.urls import host_of
from ..sitemap._build import DISALLOWED, NOINDEX, Builder
from ..sitemap._locations import UNKNOWN_ORIGIN
from ..sitemap._options import ROUTES, UNNAMED, Listing
from ..tags._marks import Level
from ..tags._merge import bears_on_indexing, is_noindex
from .routes import Route
from .rulebook import Rulebook

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

    from .site import Site


def exclusion(site: "Site", rulebook: Rulebook, mount: str) -> Callable[[str], str | None]:
    """A function from a routed target to the reason for leaving it out of the sitemap."""
    sections = list(rulebook.search_sections())
    suspects = [pattern for pattern, rule in sections[0].patterns() if not rule.allow]
    for pattern, mark in site.settings.tags.by_pattern:
        if bears_on_indexing(mark.tags):
            suspects += routed_spellings(pattern)
    for pattern in site.framework.table().hiding:
        suspects += [mount + pattern, f"{mount}{pattern.removesuffix('$')}?"]
    # One look-up clears nearly every URL.
    suspected = PatternIndex((pattern, True) for pattern in suspects).matches
    host = host_of(site.settings.origin or UNKNOWN_ORIGIN)

    def excluded(target: str) -> str | None:
        if not suspected(target):
            return None
        if not any(section.allows(target) for section in sections):
            return DISALLOWED
        return NOINDEX if is_noindex(site.tags_of(site.imagine(target, "", mount, host))) else None

    return excluded


def source_names(site: "Site") -> list[str]:
    """Routes join a lone unnamed source, so that a small site still has a single file."""
    options = site.settings.sitemap
    names = list(options._sources)
    if options._discover or site.framework.table().has_listings:
        names.append(ROUTES if options._named else UNNAMED)
    return list(dict.fromkeys(names))


def new_builder(site: "Site", rulebook: Rulebook, mount: str) -> Builder:
    origin = site.settings.origin or UNKNOWN_ORIGIN
    return Builder(site.settings.sitemap, origin, mount, exclusion(site, rulebook, mount))


def collect(site: "Site", builder: Builder, mount: str, loop: "AbstractEventLoop | None") -> None:
    if failure := site.framework.table().failure:
        raise RuntimeError(f"the app's routes cannot be read: {failure!r}")
    options = site.settings.sitemap
    reader = site.framework.reader(loop, builder.drop)
    for name in source_names(site):
        builder.begin(name)
        if name in options._sources:
            reader.drain(options._sources[name], builder.add)
        if name != (ROUTES if options._named else UNNAMED):
            continue
        for route in site.framework.table().routes:
            if (listing := route.listing(options._discover)) is None:
                continue
            singled_out = any(mark.listing and mark.level > Level.ROUTER for mark in route.marks("GET"))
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
            builder.add([listing.entry(loc, alternates)], asked_for=singled_out)
