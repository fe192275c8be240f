"""What one site's code decides about crawlers, as plain values. Both a lock file and a live target become this."""

import re
from functools import cached_property
from typing import Any, NamedTuple
from urllib.parse import unquote

from ..._engine.routes import RouteTable
from ..._engine.rulebook import ServedRulebook
from ..._plumbing.errors import PolicyError
from ..._plumbing.patterns import PatternIndex
from ...bots._catalogue import Entry, catalogue
from ...policy import NoApp
from ...robots_txt._document import RobotsTxt
from ...tags._marks import Marks
from ..apps import SiteView

# Tried in turn as a route's arguments, to make a path that the route really accepts.
_ARGUMENTS = ("1", "x", "2026", "00000000-0000-0000-0000-000000000000", "1.0", "2026-01-01", "")
ARGUMENT = r"\{[^{}]*\}|<[^<>]*>"
_CONVERTERS = {"path": ".*", "int": "[0-9]+"}


class MarkedRoute(NamedTuple):
    # A path that reaches it.
    example: str
    # One list of directives for each of its marks, in the order in which they add up.
    tags: list[list[str]]
    # For a route with no tags: the marked route that would answer in its place, if it were gone.
    hides: str | None = None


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


class Description:
    def __init__(self, robots_txt: str | RobotsTxt | None, code: Code | None = None) -> None:
        """`robots_txt` is None for rules from a callable that was not run, and `code` for a plain file."""
        self.robots_txt, self.code = robots_txt, code

    @cached_property
    def document(self) -> RobotsTxt:
        return self.robots_txt if isinstance(self.robots_txt, RobotsTxt) else RobotsTxt.parse(self.robots_txt or "")


def describe(view: SiteView, rulebook: ServedRulebook | None) -> Description:
    settings, gate = view.settings, view.settings.gate
    enforcement = None
    if gate:
        enforce = gate.options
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
        routes = _marked_routes(view.route_table, view.mount, view.host) if sees_routes else None
    except Exception as error:
        raise PolicyError(f"the app's routes cannot be read: {error!r}") from error
    code = Code(
        settings.origin,
        settings.indexable,
        view.has_sitemap,
        [(pattern, list(map(str, mark.tags))) for pattern, mark in settings.tags.by_pattern],
        {kind: _texts(marks) for kind, marks in sorted(settings.tags.by_media_type.items())},
        routes,
        enforcement,
    )
    return Description(view.engine.files.robots_txt(rulebook, settings.origin, view.mount) if rulebook else None, code)


def _texts(marks: Marks) -> list[list[str]]:
    return [list(map(str, mark.tags)) for mark in marks if mark.tags]


def _marked_routes(table: RouteTable, mount: str, host: str) -> dict[str, MarkedRoute]:
    marked = {place: route for place, route in enumerate(table.routes) if any(mark.tags for mark in route.marks)}
    covering = PatternIndex((route.pattern, place) for place, route in marked.items()).matches
    found: dict[str, MarkedRoute] = {}
    for place, route in enumerate(table.routes):
        paths = [route.pattern.removesuffix("$").replace("*", argument) for argument in _ARGUMENTS]
        if place not in marked and not covering(paths[0]):
            continue
        example = next((path for path in paths if table.place_of(path, host) == place), None)
        if place in marked:
            entry = MarkedRoute(mount + (example or paths[0]), _texts(route.marks))
        else:
            behind = (marked[other] for other in sorted(covering(example or "")))
            hidden = next((other for other in behind if example and fits(other.template, example)), None)
            if hidden is None:
                continue
            entry = MarkedRoute(f"{mount}{example}", [], mount + hidden.template)
        # Two routes may have one template, for different methods or hosts. The one that a GET reaches counts.
        if example or mount + route.template not in found:
            found[mount + route.template] = entry
    return dict(sorted(found.items()))


def route_key(template: str) -> str:
    """Renaming an argument changes nothing for a crawler."""
    return re.sub(r"(?<=\{)\w+|\w+(?=>)", "", template)


def fits(template: str, path: str) -> bool:
    """Goes by the template alone, which is all that a lock has."""
    pieces = re.split(f"({ARGUMENT})", template)
    regex = "".join(
        re.escape(piece) if place % 2 == 0 else _CONVERTERS.get(route_key(piece).strip("{<:>}"), "[^/]+")
        for place, piece in enumerate(pieces)
    )
    return bool(re.fullmatch(regex, unquote(path)))
