"""What the policy does to each route of an app."""

from collections import Counter
from typing import NamedTuple

from .._plumbing.request import below_mount
from .._plumbing.urls import routed
from .._site.routes import Route
from ..sitemap._collect import why_not_asked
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
    # What it answered when discovery asked for it, such as "200 text/html". None if it was not asked.
    answer: str | None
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


def report_routes(view: SiteView, agent: str) -> list[RouteReport]:
    table, excluded = view.route_table, exclusion(view.site, view.published, view.mount)
    if view.has_sitemap and view.settings.sitemap._discover:
        view.build()  # A stored sitemap does not say what each page answered.
    answers = view.cached_sitemap.renewal.discovery.answers
    answered = {
        table.place_of(below_mount(view.mount, routed(path)), view.host): each for path, each in answers.items()
    }
    paths = (below_mount(view.mount, target.partition("?")[0]) for target in view.listed_targets)
    counts = Counter(table.place_of(path, view.host) for path in paths)
    section, reports = view.published.group_for(agent).section, []
    for place, route in enumerate(table.routes):
        target = view.mount + sample(route.pattern)
        rule = section.winner(target)
        allowed, line = (rule.allow, rule.line.statement()) if rule else (True, None)
        unfit = why_not_asked(view.plan, route) if view.settings.sitemap._discover else None
        answer = answered.get(place)
        why = excluded.reason(target) or (answer and answer.left_out) or unfit or "no source gives it"
        left_out = None if counts[place] else why if view.has_sitemap else "the site has no sitemap"
        own = not route.packages - {view.settings.package}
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
                answer and answer.summary,
                _may_be_costly(view, route),
                _has_other_tags(view, route),
            )
        )
    return reports
