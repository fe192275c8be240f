"""Gathers a site's sitemap from its sources and routes."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from .._plumbing.sources import taking_turns
from .._plumbing.urls import UNKNOWN_ORIGIN, routed, target_of
from .._site.routes import Listing, Route
from ..tags._marks import Level
from ._build import Builder
from ._entries import Url
from ._plan import SitemapPlan

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

# Given the paths of some pages, it asks for them and returns those that may be listed.
Discover = Callable[[list[str]], Iterable[str]]


def why_not_asked(plan: SitemapPlan, route: Route) -> str | None:
    """Why `discover=True` leaves the route out without asking for it, if it does."""
    if route.reverse is None or route.takes_arguments:
        return route.unfit or ("it does not answer GET" if route.reverse is None else "it takes arguments")
    if route.template == "/robots.txt" or plan.owns(route.template):
        return "it is a file for crawlers"
    foreign = sorted(route.packages - {plan.site.settings.package})
    return route.unfit or (f"it belongs to {foreign[0]}" if foreign else None)


def listing_of(plan: SitemapPlan, route: Route) -> Listing | None:
    """None if the route is neither marked for the sitemap nor a candidate for discovery."""
    return route.listing or (Listing() if plan.options._discover and not why_not_asked(plan, route) else None)


def collect(
    plan: SitemapPlan,
    builder: Builder,
    name: str,
    mount: str,
    loop: "AbstractEventLoop | None",
    discover: Discover,
) -> None:
    """Run the source of this name. The caller has begun it in the builder."""
    site, options = plan.site, plan.options
    context = partial(site.framework.context, site.settings.origin or UNKNOWN_ORIGIN, mount)
    routes = site.framework.table().routes if name == options._routes_source else ()
    listed = [(route, listing) for route in taking_turns(routes) if (listing := listing_of(plan, route))]
    _report_unlistable(builder, routes)
    candidates: list[Url] = []
    with context():
        for route, listing in listed:
            if not route.listing:
                _add_pages(builder, candidates.extend, route, listing, mount, [{}])
    public = _public_among(candidates, builder, discover)
    with context():
        reader = site.framework.reader(loop, site.settings.origin, builder.drop)
        if name in options._sources:
            reader.drain(options._sources[name], builder.add)
        for route, listing in taking_turns(listed):
            singled_out = any(mark.listing and mark.level > Level.ROUTER for mark in route.marks)
            add = partial(builder.add, discovered=not singled_out)
            add_pages = partial(
                _add_pages,
                builder,
                add if route.listing else partial(_add_if_public, add, public),
                route,
                listing,
                mount,
            )
            if listing.params:
                reader.drain(listing.params, add_pages)
            elif not route.takes_arguments:
                add_pages([{}])
            elif singled_out:
                builder.drop("a route with arguments, whose @in_sitemap has no params=", route.template)


def _report_unlistable(builder: Builder, routes: Sequence[Route]) -> None:
    """A view may have several routes, so its @in_sitemap is in vain only if none of them can be listed."""
    in_effect = {mark for route in routes if route.reverse for mark in route.marks}
    for route in routes:
        if any(mark.listing and mark.level is Level.VIEW and mark not in in_effect for mark in route.marks):
            builder.drop("a route with @in_sitemap that does not answer GET on this host", route.template)


def _add_pages(
    builder: Builder,
    add: Callable[[list[Url]], None],
    route: Route,
    listing: Listing,
    mount: str,
    rows: Iterable[Any],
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
            given = {"lastmod": listing.lastmod, "changefreq": listing.changefreq, "priority": listing.priority}
            add([Url(loc, alternates=alternates, **given)])  # type: ignore[arg-type]


def _public_among(candidates: list[Url], builder: Builder, discover: Discover) -> set[str]:
    # A crawler would not ask for what is disallowed, and what we know to be noindex needs no asking.
    paths = [entry.loc for entry in candidates if not builder.excluded.reason(routed(target_of(entry.loc)))]
    return set(discover(list(dict.fromkeys(paths)))) if paths else set()


def _add_if_public(add: Callable[[list[Url]], None], public: set[str], entries: list[Url]) -> None:
    for entry in entries:
        entry.alternates = {code: loc for code, loc in (entry.alternates or {}).items() if loc in public} or None
    add([entry for entry in entries if entry.loc in public])
