"""What one site's code decides about crawlers, as plain values. Both a lock file and a live target become this."""

from functools import cached_property
from typing import Any, NamedTuple

from ..._plumbing.errors import PolicyError
from ..._site.matcher import ServedMatcher
from ...bots._catalogue import Entry, catalogue
from ...costly._options import Costly
from ...policy import NoApp
from ...robots_txt._document import RobotsTxt
from ...tags import _registry
from ...tags._unseen_routes import marks_in
from ..site_view import SiteView
from .routes import MarkedRoute, directives_of, marked_routes


class Enforcement(NamedTuple):
    # report_only, status, verify and throttle.
    options: dict[str, Any]
    exempt: list[str]
    # How the catalogue stood, by lower-case name. An upgrade can change who is refused.
    bots: dict[str, Entry]


class Code(NamedTuple):
    """All but robots.txt."""

    origin: str | None
    indexable: bool
    has_sitemap: bool
    # Directives by path pattern, from short to long, and by media type.
    path_tags: list[tuple[str, list[str]]]
    media_tags: dict[str, list[list[str]]]
    # By template. None if the app's routes cannot be seen.
    routes: dict[str, MarkedRoute] | None
    enforcement: Enforcement | None
    # paths, budget, disallow, report_only and whether there is a skip. None without costly URLs.
    costly: dict[str, Any] | None = None
    # None in a lock from a release that left them out.
    sitemap_sources: list[str] | None = None
    # Whether the app is seen to have a robots.txt of its own, which the policy's lines are added to.
    adds_to_apps_file: bool = False
    # The directives of marked views that no readable route shows, by qualified name. None if they are not known.
    view_tags: dict[str, list[str]] | None = None


class Description:
    def __init__(self, robots_txt: str | RobotsTxt | None, code: Code | None = None) -> None:
        """`robots_txt` is None in an old lock whose rules came from a callable, and `code` for a plain file."""
        self.robots_txt, self.code = robots_txt, code

    @cached_property
    def document(self) -> RobotsTxt:
        return self.robots_txt if isinstance(self.robots_txt, RobotsTxt) else RobotsTxt.parse(self.robots_txt or "")


def describe(view: SiteView, matcher: ServedMatcher) -> Description:
    settings, enforcer = view.settings, view.settings.enforcer
    enforcement = None
    if enforcer:
        enforce = enforcer.options
        options = {
            "report_only": enforce._report_only,
            "status": enforce._status,
            "verify": bool(enforce._verify),
            "throttle": enforce._throttle,
        }
        enforcement = Enforcement(options, enforce._exempt_patterns, catalogue())
    framework = view.site.framework
    try:
        sees_routes = framework.knows_routes and not isinstance(framework, NoApp)
        routes = marked_routes(view.route_table, view.mount, view.host) if sees_routes else None
    except Exception as error:
        raise PolicyError(f"the app's routes cannot be read: {error!r}") from error
    code = Code(
        settings.origin,
        settings.indexable,
        view.has_sitemap,
        [(pattern, list(map(str, mark.tags))) for pattern, mark in settings.tags.by_pattern],
        {kind: directives_of(marks) for kind, marks in sorted(settings.tags.by_media_type.items())},
        routes,
        enforcement,
        _costly(settings.costly) if settings.costly else None,
        _sitemap_sources(view),
        bool(view.apps_robots_txt),
    )
    return Description(view.engine.files.robots_txt(matcher, settings.origin, view.mount), code)


def with_view_tags(description: Description, view: SiteView) -> Description:
    """Apart from `describe`, since it looks through all that the app holds."""
    if description.code is None or isinstance(view.site.framework, NoApp):
        return description
    routed = {mark.owner for route in view.route_table.routes for mark in route.marks}
    by_name: dict[str, set[str]] = {}
    for mark in marks_in(view.site.framework.objects()) if _registry.has_marks else ():
        if mark.owner and mark.tags and mark.owner not in routed:
            by_name.setdefault(mark.owner, set()).update(map(str, mark.tags))
    view_tags = {name: sorted(by_name[name]) for name in sorted(by_name)}
    return Description(description.robots_txt, description.code._replace(view_tags=view_tags))


def _sitemap_sources(view: SiteView) -> list[str]:
    """Not the names of the sitemap's files, since a source with no name shares one with the routes."""
    options = view.settings.sitemap
    return sorted([*options._sources, *["@in_sitemap"] * view.route_table.has_listings])


def _costly(costly: Costly) -> dict[str, Any]:
    return {
        "paths": sorted(costly._patterns),
        "budget": costly._budget,
        "disallow": bool(costly._disallowed),
        "report_only": costly._report_only,
        "skip": bool(costly._skip),
    }
