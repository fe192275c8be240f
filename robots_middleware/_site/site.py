"""One policy on one app: the rules that are in force there, and the tags that its pages get."""

from typing import TYPE_CHECKING

from .._plumbing import clock
from .._plumbing.request import Imagined, Request
from .._plumbing.urls import UNKNOWN_ORIGIN, host_of, split_url
from .._plumbing.waiting import Steps
from ..robots_txt._compose import check_parts
from ..tags._directives import Tags
from ..tags._marks import Marks, in_order
from ..tags._merge import combine
from ..tags._recording import marks_passed_on
from .framework import Framework
from .matcher import ServedMatcher
from .settings import SiteSettings

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

    from .routes import RouteTable

# How long robots.txt waits for new rules when it has recent ones to fall back on.
REFRESH_PATIENCE = 1.0


class Site:
    def __init__(self, settings: SiteSettings, framework: Framework, host_key: str = "") -> None:
        self.settings = settings
        self.framework = framework
        # Its key in a mapping of hosts, which keeps the sites that share a store apart.
        self.host_key = host_key
        # The rules, if they never change.
        self.fixed_rules = None if framework.editor else settings.rules.fixed

    # Rules

    def rules(self, request: Request, patience: float) -> Steps[ServedMatcher | None]:
        """None if they come from a callable or a database that has never answered."""
        matcher = self.settings.rules.fixed or (yield from self.rules_in_code(request, patience))
        if matcher is None or self.framework.editor is None:
            return matcher
        edits = yield from self.framework.editor.edits_for(request, self.settings.refreshed_at.get("", 0), patience)
        return edits and self.settings.rules.with_edits(matcher, edits)

    def rules_in_code(self, request: Request, patience: float) -> Steps[ServedMatcher | None]:
        source = self.settings.rules
        if source.fixed:
            return source.fixed
        not_before = self.settings.refreshed_at.get("", 0)
        if shared := self.settings.shared_refreshes:
            not_before = max(not_before, (yield from shared.heard_at(patience)))
        # A tool, whose requests are imagined, would sooner wait than answer from old rules.
        loaded = source.reloading.loaded
        if loaded and clock.steady() - loaded.finished < 2 * self.settings.ttl and not isinstance(request, Imagined):
            patience = min(patience, REFRESH_PATIENCE)
        return (
            yield from source.reloading.get(
                lambda: self.load_rules(request.mount, request.loop),
                not_before=not_before,
                patience=patience,
                inline=self.framework.must_load_inline(),
            )
        )

    def states_no_rules(self, matcher: ServedMatcher) -> bool:
        """If so, and the app has a robots.txt of its own, that one counts."""
        return not (matcher.parts or self.settings.rules.callable)

    def load_rules(self, mount: str, loop: "AbstractEventLoop | None") -> ServedMatcher:
        source, origin, returned = self.settings.rules, self.settings.origin, list[object]()
        with self.framework.context(origin or UNKNOWN_ORIGIN, mount):
            self.framework.reader(loop, origin, lambda reason, what: None).drain(source.callable, returned.extend)
        return source.compile(check_parts(returned))

    # Tags

    def marks_met(self, request: Request, content_type: str, route_marks: Marks) -> Marks:
        """All that bear on a response, in the order in which they add up. With no type, the path's ending tells it."""
        table = self.settings.tags
        by_type = table.for_content_type(content_type) if content_type else table.for_extension(request.given_path)
        from_views = marks_passed_on(request) + request.marks + route_marks
        return in_order(table.for_target(request.target()) + by_type + from_views)

    def marks_expected(self, request: Request, matcher: ServedMatcher, routes: "RouteTable | None" = None) -> Marks:
        """Those that are known without running the view. This lists the app's routes, unless they are given."""
        routes = routes or self.framework.table()
        hidden = matcher.hidden.marks_at(request.target()) if matcher.hidden else ()
        return self.marks_met(request, "", routes.marks_at(request.app_path, request.host()) + hidden)

    def tags_from(self, marks: Marks) -> Tags:
        return combine(tuple([mark.tags for mark in marks]), (), not self.settings.indexable)

    def imagine(self, url: str, user_agent: str = "", mount: str = "", host: str = "") -> Request:
        """The GET request that a server would hand us for this URL."""
        origin = (split_url(url) or (self.settings.origin or "",))[0]
        return Imagined(url, user_agent, mount, host or host_of(origin))
