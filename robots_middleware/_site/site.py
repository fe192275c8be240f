"""One policy on one app: the rules that are in force there, and the tags that its pages get."""

from typing import TYPE_CHECKING

from .._plumbing.request import Request
from .._plumbing.signer import typed_claim
from .._plumbing.simulated_request import SimulatedRequest
from .._plumbing.urls import host_of, split_url
from .._plumbing.waiting import Steps
from ..tags._directives import Tags
from ..tags._marks import Marks, in_order
from ..tags._merge import combine
from ..tags._recording import marks_passed_on
from .framework import Framework
from .matcher import ServedMatcher
from .rules_function import latest_rules
from .settings import SiteSettings

if TYPE_CHECKING:
    from .routes import RouteTable


class Site:
    def __init__(self, settings: SiteSettings, framework: Framework, host_key: str = "") -> None:
        self.settings = settings
        self.framework, self.routing = framework, framework.routing
        # Its key in a mapping of hosts, which keeps the sites that share a store apart.
        self.host_key = host_key
        # For a tenant, digests of whose its sitemap's sources are, and of the URLs that they hold themselves.
        self.owner = self.content = ""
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
        if fixed := self.settings.rules.fixed:
            return fixed
        return (yield from latest_rules(self.settings, self.framework, request, patience))

    # Tags

    def marks_for(self, request: Request, content_type: str, route_marks: Marks) -> Marks:
        """All that bear on a response, in the order in which they add up. With no type, the path's ending tells it."""
        table = self.settings.tags
        by_type = table.for_content_type(content_type) if content_type else table.for_extension(request.given_path)
        from_views = marks_passed_on(request) + request.marks + route_marks
        return in_order(table.for_target(request.target()) + by_type + from_views)

    def marks_expected(self, request: Request, matcher: ServedMatcher, routes: "RouteTable | None" = None) -> Marks:
        """Those that are known without running the view. This lists the app's routes, unless they are given."""
        routes = routes or self.framework.table()
        hidden = matcher.hidden_marks(request.target())
        return self.marks_for(request, "", routes.marks_at(request.app_path, request.host()) + hidden)

    def tags_from(self, marks: Marks) -> Tags:
        return combine(tuple([mark.tags for mark in marks]), (), not self.settings.indexable)

    def simulate(self, url: str, user_agent: str = "", mount: str = "", host: str = "") -> Request:
        """The GET request that a server would hand us for this URL."""
        origin = (split_url(url) or (self.settings.origin or "",))[0]
        request = SimulatedRequest(url, user_agent, mount, host or host_of(origin))
        request.claim = typed_claim(request.user_agent)
        return request
