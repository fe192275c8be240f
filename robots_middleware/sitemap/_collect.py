"""Gathers a site's sitemap from its sources and routes."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from .._plumbing.sources import taking_turns
from .._plumbing.urls import UNKNOWN_ORIGIN
from .._site.routes import Listing, Route
from ..tags._marks import Level
from ._build import Builder
from ._entries import Url
from ._plan import FILE_PATH, SitemapPlan

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop


def collect(plan: SitemapPlan, builder: Builder, name: str, mount: str, loop: "AbstractEventLoop | None") -> None:
    """Run the source of this name. The caller has begun it in the builder."""
    site, options = plan.site, plan.options
    routes = site.framework.table().routes if name == options._routes_source else ()
    _report_unlistable(builder, routes)
    with site.framework.context(site.settings.origin or UNKNOWN_ORIGIN, mount):
        reader = site.framework.reader(loop, site.settings.origin, builder.drop)
        if name in options._sources:
            reader.drain(options._sources[name], builder.add)
        for route in taking_turns(routes):
            if not (listing := route.listing) or route.template == "/robots.txt" or FILE_PATH.fullmatch(route.template):
                continue
            singled_out = any(mark.listing and mark.level > Level.ROUTER for mark in route.marks)
            add = partial(builder.add, may_be_hidden=not singled_out)
            add_pages = partial(_add_pages, builder, add, route, listing, mount)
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
