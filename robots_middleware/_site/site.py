"""One policy on one app: what happens before the app runs, and what is added to its response."""

from collections.abc import Callable, Iterable
from operator import itemgetter
from typing import TYPE_CHECKING, AnyStr, NamedTuple, TypeVar
from urllib.parse import unquote

from .._base.errors import PolicyError, log
from .._base.http import Request, Response, digest, text_file, unavailable, wrong_method
from .._base.reloading import timed
from .._base.sources import LoopClosed
from .._base.steps import Steps
from .._base.urls import host_of, routed, split_url, target_of
from ..bots._identify import identify
from ..bots._options import Decision, Reason
from ..robots_txt._compose import check_parts
from ..sitemap._locations import UNKNOWN_ORIGIN, absolute
from ..sitemap._options import is_django_sitemap
from ..tags._directives import Tags
from ..tags._marks import Marks
from ..tags._merge import HEADER, combine, header_lines
from .routes import Framework
from .rulebook import Rulebook, Verdict
from .settings import Settings
from .sitemaps import FILE_PATH, Sitemaps, not_found

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

T = TypeVar("T")

# How long robots.txt waits for the first result of a rules callable, before it answers 503.
RULES_PATIENCE = 5.0
_OWN_ENDINGS = (".txt", ".xml", ".rss", ".atom")


class InForce(NamedTuple):
    rulebook: Rulebook
    # The host that the rules are special to; empty if they are the same for all.
    host: str = ""


class _Imagined(Request):
    """A request that nobody sent. Its native value is the host."""

    def host(self) -> str:
        return str(self.native)


class Site:
    def __init__(self, settings: Settings, framework: Framework, host_key: str = "") -> None:
        self.settings = settings
        self.framework = framework
        # Its key in a mapping of hosts, which keeps the sites that share a store apart.
        self.host_key = host_key
        self.sitemaps = Sitemaps(self)
        key = settings.sitemap._indexnow_key
        self._key_path = f"/{key}.txt" if key and settings.indexable else None
        if settings.sitemap._discover and not framework.knows_routes:
            raise PolicyError(
                "discover=True needs the app's routes, which the plain adapters cannot see; use "
                "robots_middleware.starlette (also for FastAPI), robots_middleware.flask or robots_middleware.django"
            )
        if any(map(is_django_sitemap, settings.sitemap._sources.values())) and not framework.reads_django_sitemaps:
            raise PolicyError("sources: a django.contrib.sitemaps class needs robots_middleware.django")

    # Before the app runs

    def screen(self, request: Request) -> Steps[Response | None] | None:
        """None for nearly every request: a browser asking for a page. Otherwise steps that may answer it."""
        request.site = self
        if request.app_path.endswith(_OWN_ENDINGS) or (self.settings.gate and identify(request.user_agent)):
            return self._screen(request)
        return None

    def _screen(self, request: Request) -> Steps[Response | None]:
        response = yield from self._enforce(request)
        if response is None:
            response = yield from self._serve_own_file(request)
        if response and not self.settings.indexable:
            response.headers.extend((HEADER, line) for line in header_lines(combine((), (), True)))
        return response

    def _enforce(self, request: Request) -> Steps[Response | None]:
        gate = self.settings.gate
        if gate is None or identify(request.user_agent) is None:
            return None
        try:
            in_force = yield from self.rules(request, patience=0)
            if in_force is None:
                return None
            verdict = in_force.rulebook.judge(in_force.rulebook.reading(request.user_agent), request.target)
            request.bot = verdict.reading.bot
            if request.bot is None:
                return None
            reason, wait = None, 0
            if not self._is_exempt(request, in_force.rulebook):
                reason, wait = yield from gate.examine(request, in_force.rulebook, verdict)
            if not (reason or gate.options._on_decision):
                return None
            return gate.conclude(request, self._decision(request, verdict, reason), wait)
        except Exception:
            log.exception("Could not decide on a bot's request, so it is served")
            return None

    def _is_exempt(self, request: Request, rulebook: Rulebook) -> bool:
        gate = self.settings.gate
        if gate is None or gate.is_exempt(request) or request.app_path == self._key_path:
            return True
        return rulebook.is_licence(request, self.settings.origin)

    def _decision(self, request: Request, verdict: Verdict, reason: Reason | None) -> Decision:
        gate = self.settings.gate
        return Decision(
            allowed=verdict.allowed,
            refused=bool(reason and gate and not gate.options._report_only),
            rule=verdict.rule.line.statement() if verdict.rule else None,
            bot=request.bot,
            tags=tuple(map(str, self.tags_of(request))),
            reason=reason,
            path=request.target,
        )

    def _serve_own_file(self, request: Request) -> Steps[Response | None]:
        path = request.app_path
        if path == self._key_path:
            key = path[1:-4].encode()
            return wrong_method(request) or text_file(request, key, digest(key), self.settings.ttl)
        if path != "/robots.txt" and not FILE_PATH.fullmatch(path):
            return None
        if self.framework.knows_routes and self.framework.cached_table is None:
            yield self.framework.table
        if path != "/robots.txt":
            if not self.sitemaps.owns(path):
                return None
            if not self.settings.indexable:
                return not_found(request)
        if response := wrong_method(request):
            return response
        in_force = yield from self.rules(request, RULES_PATIENCE)
        if in_force is None:
            return unavailable(request)
        if path != "/robots.txt":
            return (yield from self.sitemaps.serve(request, *in_force))
        body = self.robots_txt(in_force.rulebook, self.settings.origin or request.origin(), request.mount).encode()
        return text_file(request, body, digest(body), self.settings.ttl)

    def robots_txt(self, rulebook: Rulebook, origin: str | None, mount: str) -> str:
        if not self.settings.indexable:
            return rulebook.text
        urls = [f"{origin}{mount}/sitemap.xml"] if origin and self.sitemaps.exists() else []
        urls += [absolute(url, origin or "") for url in self.settings.sitemap._external if origin or split_url(url)]
        lines = [f"Sitemap: {url}\n" for url in dict.fromkeys(urls) if url not in rulebook.sitemap_urls]
        return "".join([rulebook.text, "\n", *lines]) if lines else rulebook.text

    # The rules

    def rules(self, request: Request, patience: float) -> Steps[InForce | None]:
        """None if they come from a callable or a database that has never answered."""
        rulebook = self.settings.rules.fixed or (yield from self.rules_in_code(request, patience))
        if rulebook is None:
            return None
        if not self.framework.has_editor:
            return InForce(rulebook)
        extra = yield from self.framework.extra_rules(request, patience)
        return extra and InForce(self.settings.rules.extended(rulebook, extra[1]), extra[0])

    def rules_in_code(self, request: Request, patience: float) -> Steps[Rulebook | None]:
        return self.settings.rules.fixed or (
            yield from self.settings.rules.reloading.get(
                lambda: timed(lambda: self.in_app(self.load_rules, request.mount, request.loop)),
                not_before=self.settings.refreshed_at,
                patience=patience,
                inline=self.framework.must_load_inline(),
            )
        )

    def load_rules(self, loop: "AbstractEventLoop | None") -> Rulebook:
        returned: list[object] = []
        self.framework.reader(loop, lambda reason, what: None).drain(self.settings.rules.callable, returned.extend)
        return self.settings.rules.compile(check_parts(returned))

    def in_app(
        self, work: "Callable[[AbstractEventLoop | None], T]", mount: str, loop: "AbstractEventLoop | None"
    ) -> T:
        """Run work that calls the user's code, inside the framework's context."""
        with self.framework.context(self.settings.origin or UNKNOWN_ORIGIN, mount):
            try:
                return work(loop)
            except LoopClosed:
                # Test clients make a loop for each request, and close it while we are still reading.
                return work(None)

    # After the app has run

    def marks_of(self, request: Request, content_type: str = "") -> Marks:
        table = self.settings.tags
        marks = table.for_target(request.target)
        if content_type:
            marks += table.for_content_type(content_type)
        own = request.marks + self.framework.marks_for(request)
        return marks + tuple(sorted(own, key=itemgetter(0))) if own else marks

    def tags_of(self, request: Request, content_type: str = "") -> Tags:
        layers = tuple([mark.tags for mark in self.marks_of(request, content_type)])
        return combine(layers, (), not self.settings.indexable)

    def tag(
        self, request: Request, headers: Iterable[tuple[AnyStr, AnyStr]], names: tuple[AnyStr, AnyStr]
    ) -> list[tuple[AnyStr, AnyStr]] | None:
        """The response's headers with X-Robots-Tag merged in, or None if they can stay as they are.

        `names` is Content-Type and X-Robots-Tag, in lower case and in the type that the headers have.
        """
        table, content_type = self.settings.tags, ""
        if table.by_media_type:
            for name, value in headers:
                if name.lower() == names[0]:
                    content_type = _text(value)
        # Most responses get no tag, and this is all that they pay.
        if self.settings.indexable and not (
            request.marks
            or table.index.matches(request.target)
            or (content_type and table.for_content_type(content_type))
            or self.framework.marks_for(request)
        ):
            return None
        layers = tuple([mark.tags for mark in self.marks_of(request, content_type)])
        if self.settings.indexable and not any(layers):
            return None
        kept, own_lines = [], []
        for name, value in headers:
            if name.lower() == names[1]:
                own_lines.append(_text(value))
            else:
                kept.append((name, value))
        for line in header_lines(combine(layers, tuple(own_lines), not self.settings.indexable)):
            kept.append((names[1], line.encode("latin-1")) if isinstance(names[1], bytes) else (HEADER, line))
        return kept

    # Offline

    def imagine(self, url: str, user_agent: str, mount: str = "", host: str = "") -> Request:
        """The GET request that a server would hand us for this URL."""
        path, _, query = routed(target_of(url)).partition("?")
        if not f"{path}/".startswith(f"{mount}/"):
            mount = ""
        origin = (split_url(url) or (self.settings.origin or "",))[0]
        path = unquote(path[len(mount) :])
        request = _Imagined(host or host_of(origin), "GET", unquote(mount), path, query, user_agent)
        request.site = self
        return request

    def explain(self, request: Request, rulebook: Rulebook) -> tuple[Decision, Verdict]:
        """What `screen` would decide, short of verifying or throttling, which need a real client."""
        verdict = rulebook.judge(rulebook.reading(request.user_agent), request.target)
        request.bot = verdict.reading.bot
        gate = self.settings.gate
        reason = None if gate is None or self._is_exempt(request, rulebook) else gate.breach(request, verdict)
        return self._decision(request, verdict, reason), verdict


def _text(value: str | bytes) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else value
