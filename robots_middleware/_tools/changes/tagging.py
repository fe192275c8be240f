"""Changes in X-Robots-Tag: by path pattern, by media type and by route."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator
from functools import partial
from itertools import chain

from ..._plumbing.patterns import PatternIndex, routed_spellings
from ...tags._directives import Tags, parse
from ...tags._merge import combine, header_lines
from .change import OTHERS, Change, Gravity
from .description import Code
from .routes import Router, fits, route_key, template_shape
from .witnesses import GAP, Patterns, StepLimit, example_in, narrowed, shapes_of

Layers = tuple[Tags, ...]
# A directive may need one pattern to set it, one to lift it on the other side, and one to lift what would mask it.
_DEPTH = 3
# Stands for any page in an example.
_ANY_PAGE = "/x"
# So many routes with the same change are one entry. They come from one mark, on a router or an include.
_MANY_ROUTES = 5
# A route's template, an example, and whether a target is on it.
_OnRoute = tuple[str, str, Callable[[str], bool]]


def _layer(directives: list[str]) -> Tags:
    return tuple(directive for text in directives for directive in parse(text))


class Tagger:
    """The tags that one side gives, whether or not the site is hidden as a whole."""

    def __init__(self, code: Code, with_routes: bool) -> None:
        self.by_pattern = [
            (s, _layer(tags)) for pattern, tags in code.path_tags for s in sorted(routed_spellings(pattern))
        ]
        self._matches = PatternIndex((pattern, place) for place, (pattern, _) in enumerate(self.by_pattern)).matches
        self.by_media_type = {kind: tuple(map(_layer, layers)) for kind, layers in code.media_tags.items()}
        self.router = Router((code.routes or {}) if with_routes else {})
        self.by_route = {key: tuple(map(_layer, route.tags)) for key, (_, route) in self.router.routes.items()}

    def of_route(self, target: str, known_to_fit: Iterable[str] = ()) -> Layers:
        return self.by_route.get(self.router.reached_by(target, known_to_fit) or "", ())

    def about_route(self, key: str) -> tuple[Layers | None, set[str] | None]:
        """All that decides its paths' tags: its own, and the routes that it is ahead of."""
        return self.by_route.get(key), self.router.behind.get(key)

    def of_media_type(self, kind: str) -> Layers:
        return tuple(
            layer
            for key in dict.fromkeys([kind.partition("/")[0] + "/*", kind])
            for layer in self.by_media_type.get(key, ())
        )

    def at(self, target: str, media_type: str = "", route: Layers | None = None) -> Tags:
        by_path = tuple(self.by_pattern[place][1] for place in sorted(self._matches(target)))
        route = self.of_route(target) if route is None else route
        return combine(by_path + self.of_media_type(media_type) + route)


def tag_changes(old: Tagger, new: Tagger, budget: StepLimit) -> Iterator[Change]:
    yield from _by_route(old, new, budget)
    yield from _by_path(old, new, budget)
    yield from _by_media_type(old, new, budget)


def _by_path(old: Tagger, new: Tagger, budget: StepLimit) -> Iterator[Change]:
    if old.by_pattern == new.by_pattern:
        return
    everything = Patterns(dict.fromkeys(pattern for side in (old, new) for pattern, _ in side.by_pattern))
    changed = [pattern for pattern, _ in sorted({*old.by_pattern} ^ {*new.by_pattern})]
    # Patterns of one length apply in the order in which they are written, so a new order is a change too.
    kept = [[entry for entry in side.by_pattern if entry[0] not in changed] for side in (old, new)]
    changed += [first[0] for first, second in zip(*kept, strict=False) if first != second]

    def outcome(target: str, route: Layers | None = None) -> tuple[Tags, Tags]:
        budget.spend(20)
        return old.at(target, route=route), new.at(target, route=route)

    def differs(target: str) -> bool:
        # Both with and without routes' marks: one that moves into a pattern changes nothing on its own path.
        # A gap stands for any text, slashes too, so no route is sure to take that path.
        is_general = GAP in target.partition("?")[0]
        return len({*outcome(target, ())}) == 2 and (is_general or len({*outcome(target)}) == 2)

    explained: list[tuple[PatternIndex[bool], tuple[Tags, Tags]]] = []
    for pattern in sorted(dict.fromkeys(changed), key=len):
        shapes = _deepening(shapes_of(pattern, budget), everything, budget)
        example = next(filter(None, (example_in(shape, differs, budget) for shape in shapes)), None)
        if example is None or any(index.matches(example) and seen == outcome(example) for index, seen in explained):
            continue
        covered = PatternIndex([(pattern, True)])
        explained.append((covered, outcome(example)))
        place = "the whole site" if pattern in ("/", "/*") else pattern
        yield _change(place, example, *outcome(example), partial(_differs_within, covered, old, new))


def _differs_within(covered: PatternIndex[bool], old: Tagger, new: Tagger, target: str) -> bool:
    return bool(covered.matches(target)) and old.at(target) != new.at(target)


def _deepening(shapes: Iterable[str], patterns: Patterns, budget: StepLimit, depth: int = _DEPTH) -> Iterator[str]:
    """The shapes, then their overlaps with each pattern, and so on."""
    seen = dict.fromkeys(shapes)
    level = list(seen)
    yield from level
    for _ in range(depth - 1):
        previous, level = level, []
        for shape in previous:
            for deeper in chain.from_iterable(narrowed([shape], p, budget) for p in patterns.meeting(shape, budget)):
                if deeper not in seen:
                    seen[deeper] = None
                    level.append(deeper)
                    yield deeper


def _by_media_type(old: Tagger, new: Tagger, budget: StepLimit) -> Iterator[Change]:
    patterns = Patterns(pattern for pattern, _ in new.by_pattern)
    for kind in sorted({*old.by_media_type, *new.by_media_type}):
        if old.by_media_type.get(kind) == new.by_media_type.get(kind):
            continue

        # The path's tags are the new ones on both sides, since a change in those is reported by itself.
        def outcome(target: str, kind: str = kind) -> tuple[Tags, Tags]:
            by_path = new.at(target, route=())
            return combine((by_path, *old.of_media_type(kind))), combine((by_path, *new.of_media_type(kind)))

        shapes = _deepening([f"{_ANY_PAGE}*", "/*"], patterns, budget)
        examples = (example_in(shape, lambda target: len({*outcome(target)}) == 2, budget) for shape in shapes)
        if example := next(filter(None, examples), None):
            yield _change(f"every response of type {kind}", example, *outcome(example), None)


def _by_route(old: Tagger, new: Tagger, budget: StepLimit) -> Iterator[Change]:
    # The paths that a real router has shown to fit each route. They count for both sides.
    proven, rivals = defaultdict[str, dict[str, None]](dict), defaultdict[str, set[str]](set)
    for key, (template, route) in (*new.router.routes.items(), *old.router.routes.items()):
        proven[key][route.example] = None
        for other, path in route.ahead_of.items():
            proven[key][path] = proven[route_key(other)][path] = None
            rivals[key].add(f"{template_shape(other)}$")
            rivals[route_key(other)].add(f"{template_shape(template)}$")
    fitting = defaultdict[str, list[str]](list)
    for key, paths in proven.items():
        for path in paths:
            fitting[path].append(key)

    def outcome(target: str) -> tuple[Tags, Tags] | None:
        budget.spend(40)
        before, after = (side.of_route(target, fitting.get(target.partition("?")[0], ())) for side in (old, new))
        for kind in ("", *new.by_media_type) if before != after else ():
            tags = old.at(target, kind, before), new.at(target, kind, after)
            # Otherwise it is a change in the path's tags, and is reported as that.
            if tags[0] != tags[1] and tags != (old.at(target, kind, after), new.at(target, kind, before)):
                return tags
        return None

    by_path = Patterns(pattern for side in (old, new) for pattern, _ in side.by_pattern)
    templates = {key: template for key, (template, _) in (old.router.routes | new.router.routes).items()}
    reported: list[tuple[Callable[[str], bool], tuple[Tags, Tags]]] = []
    alike = defaultdict[tuple[Tags, Tags], list[_OnRoute]](list)
    # Of two routes that overlap, the one with fewer arguments names a change better.
    for key, template in sorted(templates.items(), key=lambda item: template_shape(item[1]).count("*")):
        if old.about_route(key) == new.about_route(key):
            continue
        is_on_route = partial(_is_on_route, template, proven[key])
        # A path argument also takes paths that are too deep for any rival.
        deepest = max((rival.count("/") for rival in rivals[key]), default=0)
        own = [*proven[key], template_shape(template), template_shape(template, deepest)]
        shapes = _deepening(own, Patterns(sorted(rivals[key])), budget, 2)
        shapes = _deepening((shape + query for shape in shapes for query in ("", "?*")), by_path, budget, 2)

        def differs(target: str, is_on_route: Callable[[str], bool] = is_on_route) -> bool:
            tags = is_on_route(target) and not target.endswith("?") and outcome(target)
            return bool(tags) and not any(seen == tags and covers(target) for covers, seen in reported)

        example = next(filter(None, (example_in(shape, differs, budget) for shape in shapes)), None)
        if example and (tags := outcome(example)):
            reported.append((is_on_route, tags))
            alike[tags].append((template, example, is_on_route))
    for tags, routes in alike.items():
        if len(routes) < _MANY_ROUTES:
            yield from (_change(template, example, *tags, is_on_it) for template, example, is_on_it in routes)
        else:
            yield _change_of_many(routes, *tags)


def _change_of_many(routes: list[_OnRoute], before: Tags, after: Tags) -> Change:
    place = f"Each of {len(routes)} routes"
    change = _change(place, routes[0][1], before, after, lambda target: any(route[2](target) for route in routes))
    return change._replace(summary=f"{change.summary}: {', '.join(route[0] for route in routes)}")


def _is_on_route(template: str, proven: Container[str], target: str) -> bool:
    return (path := target.partition("?")[0]) in proven or fits(template, path)


def _change(place: str, example: str, before: Tags, after: Tags, affects: Callable[[str], object] | None) -> Change:
    lost, gained = (tuple(d for d in these if d not in those) for these, those in ((before, after), (after, before)))
    words = [f"{verb} {'; '.join(header_lines(tags))}" for verb, tags in (("gets", gained), ("loses", lost)) if tags]
    hides, exposes = (any(d.name in ("noindex", "unavailable_after") for d in tags) for tags in (gained, lost))
    gravity = Gravity.LEAVES_SEARCH if hides else Gravity.EXPOSES if exposes else Gravity.MINOR
    bots = list(dict.fromkeys(directive.agent or OTHERS for directive in gained + lost))
    was, now = (", ".join(header_lines(tags)) for tags in (before, after))
    return Change("tags", gravity, f"{place} {' and '.join(words)}", bots, example, was, now, affects)
