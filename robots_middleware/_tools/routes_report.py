"""What the policy does to each route of an app."""

from collections import Counter
from importlib.metadata import packages_distributions
from typing import NamedTuple

from .._plumbing.urls import below_mount
from .._site.routes import Route
from ..sitemap._exclusion import exclusion
from .explanation import sample
from .site_view import SiteView


class RouteReport(NamedTuple):
    route: str
    allowed: bool
    rule: str | None
    tags: tuple[str, ...]
    sitemap_urls: int
    # Why none of its URLs is in the sitemap.
    left_out: str | None
    # False for a route of a framework or another installed package.
    own: bool
    # Whether its URLs, or those with some queries, are costly.
    costly: bool
    # Whether a tag pattern matches some of its URLs, and `tags` leaves that one out.
    tags_vary: bool


def _has_other_tags(view: SiteView, route: Route) -> bool:
    """Goes by the literal start of each, so it errs towards yes."""
    own, start = view.route_tags(route, view.matcher), view.mount + route.pattern.partition("*")[0]
    if route.pattern.endswith("$") and "*" not in route.pattern:
        return False
    for pattern, mark in view.settings.tags.by_pattern:
        literal, star, _ = pattern.partition("*")
        may_match = literal.startswith(start) or bool(star and start.startswith(literal))
        if may_match and not set(mark.tags) <= set(own):
            return True
    return False


def _may_be_costly(view: SiteView, route: Route) -> bool:
    costly, target = view.settings.costly, view.mount + sample(route.pattern)
    queries = [
        "",
        *("?" + sample(query) for p in (costly._patterns if costly else ()) if (query := p.partition("?")[2])),
    ]
    return bool(costly and any(costly._covers(target + query) for query in [*queries, "?q"]))


def report_routes(view: SiteView, agent: str, own_package: str) -> list[RouteReport]:
    table, excluded = view.route_table, exclusion(view.site, view.matcher, view.mount)
    # The app's own package may be installed too.
    installed = packages_distributions().keys() - {own_package, view.site.framework.package}
    paths = (below_mount(view.mount, target.partition("?")[0]) for target in view.listed_targets)
    counts = Counter(table.place_of(path, view.host) for path in paths)
    section, reports = view.matcher.group_for(agent).section, []
    for place, route in enumerate(table.routes):
        target = view.mount + sample(route.pattern)
        rule = section.winner(target)
        allowed, line = (rule.allow, rule.line.statement()) if rule else (True, None)
        is_on_a_listed_router = any(mark.listing for mark in route.marks)
        why = excluded.reason(target) or (is_on_a_listed_router and route.unlisted) or "no source gives it"
        left_out = None if counts[place] else why if view.has_sitemap else "the site has no sitemap"
        own = installed.isdisjoint((module or "").partition(".")[0] for module in route.modules)
        tags = tuple(map(str, view.route_tags(route, view.matcher)))
        reports.append(
            RouteReport(
                view.mount + route.template,
                allowed,
                line,
                tags,
                counts[place],
                left_out,
                own,
                _may_be_costly(view, route),
                _has_other_tags(view, route),
            )
        )
    return reports
