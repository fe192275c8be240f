"""Which marked route a path reaches, in a form that a lock can hold.

A lock cannot run the router. So it has the routes' templates, and for each two that overlap, the router's own choice.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

from ..._plumbing.patterns import PatternIndex
from ..._plumbing.urls import PATH_DELIMITERS, percent_encode
from ..._site.routes import Route, RouteTable
from ...tags._marks import Marks
from .witnesses import GAP, Patterns, StepLimit, overlaps, shape_of

# Tried in turn as a route's arguments, to make a path that the route really accepts.
_VALUES = ("1", "x", "2026", "00000000-0000-0000-0000-000000000000", "1.0", "2026-01-01", "")
_ARGUMENT = r"\{[^{}]*\}|<[^<>]*>"
_SEGMENT = "[^/]+"
_CONVERTERS = {
    **dict.fromkeys(("", "str", "string"), _SEGMENT),
    "path": ".+",
    "int": f"[0-9{GAP}]+",
    "slug": f"[a-zA-Z0-9_{GAP}-]+",
    "uuid": f"[0-9a-fA-F-]{{32,36}}|{GAP}",
}


class MarkedRoute(NamedTuple):
    """One that has tags, or that answers in the place of one that has."""

    # A path that reaches it. If none is known, its template, written as a path.
    example: str
    # One list of directives for each of its marks, in the order in which they add up.
    tags: list[list[str]]
    # The templates of the routes that it takes paths from, each with one such path.
    ahead_of: dict[str, str]


def directives_of(marks: Marks) -> list[list[str]]:
    return [list(map(str, mark.tags)) for mark in marks if mark.tags]


def marked_routes(table: RouteTable, mount: str, host: str) -> dict[str, MarkedRoute]:
    routes = table.routes
    tags = [directives_of(route.marks) for route in routes]
    ahead_of: list[dict[str, str]] = [{} for _ in routes]
    examples = [
        next((path for path in _filled(_guesses(route)) if table.place_of(path, host) == place), None)
        for place, route in enumerate(routes if any(tags) else ())
    ]

    def may_take(place: int, path: str) -> bool:
        """Flask's routes accept only the paths that they win, so the template is asked too, if it can be trusted."""
        template = routes[place].template
        is_understood = examples[place] or all(_converter(a) in _CONVERTERS for a in re.findall(_ARGUMENT, template))
        return bool((is_understood and fits(template, path)) or routes[place].accepts(unquote(path), host))

    for pair in _rivals(routes, [place for place in range(len(routes)) if tags[place]]):
        shapes = [*_common_shapes(*(routes[n].template for n in pair))]
        if any(_is_regex(routes[n].template) for n in pair):
            shapes = [shape for n in pair for shape in _guesses(routes[n])]
        for path in _filled(shapes):
            if all(may_take(n, path) for n in pair) and (winner := table.place_of(path, host)) in pair:
                ahead_of[winner][mount + routes[sum(pair) - winner].template] = mount + path
                break

    found: dict[str, tuple[str, MarkedRoute]] = {}
    marked = {mount + route.template for route, its_tags in zip(routes, tags, strict=True) if its_tags}
    for place, route in enumerate(routes):
        key = route_key(template := mount + route.template)
        # Two routes may have one template, for different methods or hosts. The one that a GET reaches counts.
        if (tags[place] or not marked.isdisjoint(ahead_of[place])) and (examples[place] or key not in found):
            path = examples[place] or percent_encode(route.template, PATH_DELIMITERS)
            others = {other: at for other, at in sorted(ahead_of[place].items()) if route_key(other) != key}
            found[key] = template, MarkedRoute(mount + path, tags[place], others)
    return dict(sorted(found.values()))


def _guesses(route: Route) -> list[str]:
    """Shapes that some of its paths may have."""
    shapes = [route.pattern.removesuffix("$")]
    if _is_regex(route.template):
        without_groups = re.sub(r"\((?:[^()]|\([^()]*\))*\)", "*", route.template)
        shapes.append(re.sub(r"[\\?^$]", "", without_groups))
    return shapes


def _filled(shapes: Iterable[str]) -> Iterable[str]:
    return dict.fromkeys(shape.replace("*", value) for shape in shapes for value in _VALUES)


def _rivals(routes: Sequence[Route], marked: list[int]) -> Iterator[tuple[int, int]]:
    """Pairs of routes that may share a path, of which at least one is marked."""
    by_pattern, by_segment = defaultdict[str, set[int]](set), defaultdict[tuple[int, int, str], set[int]](set)
    # For the routes that have a fixed number of segments: each one's fixed ones, with that number and their position.
    fixed: dict[int, list[tuple[int, int, str]]] = {}
    for place, route in enumerate(routes):
        by_pattern[route.pattern].add(place)
        length = route.template.count("/") + 1
        if (segments := _segments(route.template, length)) and not _segments(route.template, length + 1):
            keys = [(length, position, "*" if "*" in text else text) for position, text in enumerate(segments)]
            fixed[place] = [key for key in keys if key[2] != "*"]
            for key in keys:
                by_segment[key].add(place)
    index, stretchy, done = Patterns(by_pattern), set(range(len(routes))) - fixed.keys(), set[int]()
    for place in marked:
        done.add(place)
        if place in fixed:
            others = stretchy | set.intersection(*(by_segment[key] | by_segment[*key[:2], "*"] for key in fixed[place]))
        else:
            others = set[int]().union(
                *map(by_pattern.__getitem__, index.meeting(shape_of(routes[place].pattern), StepLimit()))
            )
        yield from ((place, other) for other in sorted(others - done))


@lru_cache(maxsize=4096)
def _is_regex(template: str) -> bool:
    """Only the router can tell which paths such a route takes."""
    return bool(re.search(r"[(\[\\^$*+?|]", re.sub(_ARGUMENT, "", template)))


def _common_shapes(first: str, second: str) -> Iterator[str]:
    """The shapes of paths that fit both templates."""
    lengths = first.count("/") + 1, second.count("/") + 1
    for length in range(max(lengths), sum(lengths) + 1):
        ours, theirs = _segments(first, length), _segments(second, length)
        if not (ours and theirs):
            return
        if all(one == other or "*" in one + other for one, other in zip(ours, theirs, strict=True)):
            both = [_common_segment(one, other) for one, other in zip(ours, theirs, strict=True)]
            if None not in both:
                yield "/".join(map(str, both))


@lru_cache(maxsize=4096)
def _common_segment(first: str, second: str) -> str | None:
    return max(overlaps(first, second, StepLimit()), key=lambda shape: (shape.count("*"), shape), default=None)


@lru_cache(maxsize=16_384)
def _segments(template: str, length: int) -> list[str] | None:
    """With a path argument drawn out until there are this many. None if there cannot be."""
    extra, pieces = length - template.count("/") - 1, re.split(f"({_ARGUMENT})", template)
    for place, piece in enumerate(pieces):
        if place % 2 == 0:
            pieces[place] = percent_encode(piece, PATH_DELIMITERS)
        elif _converter(piece) == "path":
            pieces[place], extra = "*" + "/*" * extra, 0
        else:
            pieces[place] = "*"
    return None if extra or _is_regex(template) else "".join(pieces).split("/")


def template_shape(template: str, deeper: int = 0) -> str:
    """`deeper` adds segments to a path argument, if there is one. Empty for a regular expression."""
    length = template.count("/") + 1
    return "/".join(_segments(template, length + deeper) or _segments(template, length) or ())


def route_key(template: str) -> str:
    """Renaming an argument changes nothing for a crawler."""
    return re.sub(r"(?<=\{)\w+|\w+(?=>)", "", template)


def _converter(argument: str) -> str:
    return route_key(argument).strip("{<:>}")


@lru_cache(maxsize=4096)
def _regex(template: str) -> re.Pattern[str]:
    pieces = re.split(f"({_ARGUMENT})", template)
    # Only in Starlette's templates, which have braces, may a path argument be empty.
    converters = _CONVERTERS | {"path": ".*"} if "{" in template else _CONVERTERS
    return re.compile(
        "".join(
            f"(?:{converters.get(_converter(piece), _SEGMENT)})" if place % 2 else re.escape(piece)
            for place, piece in enumerate(pieces)
        )
    )


def fits(template: str, path: str) -> bool:
    return not _is_regex(template) and bool(_regex(template).fullmatch(unquote(path)))


class Router:
    """Routes are known by their `route_key`."""

    def __init__(self, routes: Mapping[str, MarkedRoute]) -> None:
        self.routes = {route_key(template): (template, route) for template, route in routes.items()}
        self.behind = {key: set(map(route_key, route.ahead_of)) for key, (_, route) in self.routes.items()}
        self._by_shape = PatternIndex((f"{template_shape(t)}$", key) for key, (t, _) in self.routes.items()).matches
        self._by_example = {route.example: key for key, (_, route) in self.routes.items()}

    def reached_by(self, target: str, known_to_fit: Iterable[str] = ()) -> str | None:
        path = target.partition("?")[0]
        keys = {key for key in self._by_shape(path) if fits(self.routes[key][0], path)}
        keys |= {key for key in (self._by_example.get(path), *known_to_fit) if key in self.routes}
        winners = keys.difference(*(self.behind[key] for key in keys)) or keys
        return min(winners, key=lambda key: (self.routes[key][1].example != path, key), default=None)
