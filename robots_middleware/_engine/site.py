"""One policy on one app: the rules that are in force there, and the tags that its pages get."""

from typing import TYPE_CHECKING

from .._plumbing.errors import PolicyError
from .._plumbing.request import Imagined, Request
from .._plumbing.urls import host_of, split_url
from .._plumbing.waiting import Steps
from ..robots_txt._compose import check_parts
from ..sitemap._locations import UNKNOWN_ORIGIN
from ..sitemap._options import is_django_sitemap
from ..tags._directives import Tags
from ..tags._marks import Marks, in_order
from ..tags._merge import combine
from .framework import Framework
from .routes import RouteTable
from .rulebook import ServedRulebook
from .settings import Settings

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

# How long robots.txt waits for new rules when it has older ones to fall back on.
REFRESH_PATIENCE = 1.0


class Site:
    def __init__(self, settings: Settings, framework: Framework, host_key: str = "") -> None:
        self.settings = settings
        self.framework = framework
        # Its key in a mapping of hosts, which keeps the sites that share a store apart.
        self.host_key = host_key
        if settings.sitemap._discover and not framework.knows_routes:
            raise PolicyError(
                "discover=True needs the app's routes, which the plain adapters cannot see; use "
                "robots_middleware.starlette (also for FastAPI), robots_middleware.flask or robots_middleware.django"
            )
        if any(map(is_django_sitemap, settings.sitemap._sources.values())) and not framework.reads_django_sitemaps:
            raise PolicyError("sources: a django.contrib.sitemaps class needs robots_middleware.django")

    # Rules

    def rules(self, request: Request, patience: float) -> Steps[ServedRulebook | None]:
        """None if they come from a callable or a database that has never answered."""
        rulebook = self.settings.rules.fixed or (yield from self.rules_in_code(request, patience))
        if rulebook is None or not self.framework.has_editor:
            return rulebook
        edited = yield from self.framework.edited_rules(request, self.settings.refreshed_at.get("", 0), patience)
        return edited and self.settings.rules.with_edits(rulebook, *edited)

    def rules_in_code(self, request: Request, patience: float) -> Steps[ServedRulebook | None]:
        source = self.settings.rules
        if source.fixed:
            return source.fixed
        # A tool, whose requests are imagined, would sooner wait than answer from old rules.
        if source.reloading.loaded and not isinstance(request, Imagined):
            patience = min(patience, REFRESH_PATIENCE)
        return (
            yield from source.reloading.get(
                lambda: self.load_rules(request.mount, request.loop),
                not_before=self.settings.refreshed_at.get("", 0),
                patience=patience,
                inline=self.framework.must_load_inline(),
            )
        )

    def load_rules(self, mount: str, loop: "AbstractEventLoop | None") -> ServedRulebook:
        source, origin, returned = self.settings.rules, self.settings.origin, list[object]()
        with self.framework.context(origin or UNKNOWN_ORIGIN, mount):
            self.framework.reader(loop, origin, lambda reason, what: None).drain(source.callable, returned.extend)
        return source.compile(check_parts(returned))

    # Tags

    def marks_met(self, request: Request, content_type: str, route_marks: Marks) -> Marks:
        """All that bear on a response, in the order in which they add up."""
        table = self.settings.tags
        by_type = table.for_content_type(content_type) if content_type else ()
        return in_order(table.for_target(request.target()) + by_type + request.marks + route_marks)

    def marks_expected(self, request: Request, routes: RouteTable | None = None) -> Marks:
        """Those that are known without running the view. This lists the app's routes, unless they are given."""
        routes = routes or self.framework.table()
        return self.marks_met(request, "", routes.marks_at(request.app_path, request.host()))

    def tags_from(self, marks: Marks) -> Tags:
        return combine(tuple([mark.tags for mark in marks]), (), not self.settings.indexable)

    def imagine(self, url: str, user_agent: str = "", mount: str = "", host: str = "") -> Request:
        """The GET request that a server would hand us for this URL."""
        origin = (split_url(url) or (self.settings.origin or "",))[0]
        return Imagined(url, user_agent, mount, host or host_of(origin))
