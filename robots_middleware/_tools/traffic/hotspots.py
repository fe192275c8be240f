"""Joins areas into hot spots, each with a pattern, and tells a swarm of scrapers from a crowd of people."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ..._plumbing.patterns import PatternIndex, check_pattern
from ..._plumbing.urls import routed
from ..explanation import sample
from .areas import ANY, Area, Areas, Place, distinct, joined
from .cdn import is_a_cdns
from .cost import Cost, percent, total_of

# A swarm asks for at least this many different URLs, and they are at least this share of its requests.
LEAST_URLS, LEAST_NEW = 300, 0.4
# An address with this many requests may be a proxy's, with any number of clients behind it.
_SHARED_REQUESTS = 100
# Fewer addresses than this may be a monitor's, or those of a few open tabs.
_LEAST_ADDRESSES = 10
# A pixel or a cached answer takes less than this, and a page that is worth a swarm's while takes more than the second.
_CHEAP_SECONDS, _DEAR_SECONDS = 0.02, 0.25
_IS_POLLED = re.compile(
    r"(?i)_*(healthz?|(health.?)?check|ping|status|readyz?|readiness|live(z|ness)|up|metrics|poll|socket\.io)"
).fullmatch

# Past this many sections, a swarm gets one pattern for them all.
_MOST_PATTERNS = 60

Places = dict[Place, Area]


class Hotspot(NamedTuple):
    pattern: str
    area: Area
    # The part of its cost that is a swarm's.
    swarm: Cost


class Swarm(NamedTuple):
    """All the scrapers that pose as browsers on one site."""

    cost: Cost
    # The areas that it crawls, joined, and their numbers.
    area: Area
    numbers: set[int]
    # The costliest first, each with whether it may be disallowed.
    patterns: dict[str, bool]
    examples: list[str]
    urls: int
    evidence: list[str]
    # Sentences that say why it is only likely.
    doubts: list[str]


class Evidence:
    """What the sample of browsers' addresses shows."""

    def __init__(self, areas: Areas) -> None:
        self._areas = areas
        self.once_asked = {
            area.number
            for place, area in areas.places()
            if area.browsed
            and distinct(area.urls) >= LEAST_NEW * area.browsed
            and not (
                place.slashes < 4 and _IS_POLLED(place.second if place.slashes > 1 and place.second else place.first)
            )
        }
        by_client: dict[int, dict[int, int]] = defaultdict(dict)
        for (client, number), requests in areas.sampled.items():
            by_client[client][number] = requests
        # By area: the requests from addresses that load other things too.
        self._in_company = Counter[int]()
        self._readers = set[int]()
        with_static = shared = shared_in_company = 0
        for client, requests_in in by_client.items():
            total, has_static = sum(requests_in.values()), Areas.STATIC in requests_in
            elsewhere = sum(requests for number, requests in requests_in.items() if number not in self.once_asked)
            shared += total * (total >= _SHARED_REQUESTS)
            if has_static or elsewhere > total / 5:
                self._in_company.update(requests_in)
                shared_in_company += total * (total >= _SHARED_REQUESTS)
                self._readers.add(client)
                with_static += has_static
        self.has_static_files = with_static > min(len(self._readers) / 2, 50)
        # A scraper may have few addresses too. Behind a proxy, so do the people.
        is_proxied = shared > 0.8 * sum(areas.sampled.values()) and shared_in_company > self._in_company.total() / 2
        behind_a_cdn = sum(map(is_a_cdns, areas.some_addresses)) >= 0.8 * len(areas.some_addresses)
        self.hides_addresses = is_proxied or behind_a_cdn or not areas.some_addresses
        browsed = sum(area.browsed for area in areas.by_place.values())
        self._has_few_static_files = areas.static_requests < 0.9 * browsed
        self._has_referers = any(area.referred for area in areas.by_place.values())

    def share_alone(self, area: Area) -> float:
        return max(1 - self._in_company[area.number] * (1 << 32) / self._areas.sample_below / area.browsed, 0)

    def crawled_share(self, area: Area) -> float:
        """The share of the browsing in this area that is a crawler's. 0 if that is not most of it."""
        is_cheap = area.others.seconds < _CHEAP_SECONDS * area.others.timed and area.refused <= area.browsed / 2
        if is_cheap or area.number not in self.once_asked:
            return 0
        unreferred = 1 - area.referred / area.browsed
        if self.hides_addresses:
            # A person comes by a link or a form, and the page then loads its files.
            is_crawl = self._has_referers and unreferred >= 0.8 and self._has_few_static_files
            return unreferred * is_crawl
        alone = self.share_alone(area)
        if unreferred > 0.5:
            share = alone if self.has_static_files else min(alone, unreferred)
            return share * (share > 0.5)
        # One who comes by a link to read one page may load nothing else either. But then some others would.
        return alone * (self.has_static_files and alone > 0.9)

    def doubts(self, area: Area, parts: Iterable[Area]) -> list[str] | None:
        """Why this crawling may yet be something else. None if it probably is."""
        doubts = []
        if area.referred > area.browsed / 2:
            doubts.append("They have a Referer, as would requests from a page that is served elsewhere.")
        if distinct(area.addresses) < _LEAST_ADDRESSES and not self.hides_addresses:
            doubts.append("They come from a few addresses, as would a monitor's.")
        # Cheap pages must not hide the dear ones that are crawled beside them.
        if doubts and not any(self._is_dear(each) for each in (area, *parts) if each.browsed >= LEAST_URLS):
            return None
        return [*doubts, *([f"The log lacks {' and '.join(self.missing)}."] if self.missing else ())]

    def _is_dear(self, area: Area) -> bool:
        if not area.others.timed:
            return area.browsed > sum(each.others.requests for each in self._areas.by_place.values()) / 2
        return area.others.seconds > _DEAR_SECONDS * area.others.timed or area.refused > area.browsed / 2

    def spread(self, swarm: Swarm) -> tuple[Counter[float], Counter[str]]:
        """Its requests by hour, and by the operator that their Referer names."""
        hours, senders = Counter[float](), Counter[str]()
        may_be_referred = not self.hides_addresses and self.has_static_files
        for number, when, client, is_referred, sender in self._areas.browsed():
            is_alone = self.hides_addresses or client not in self._readers
            if number in swarm.numbers and is_alone and (may_be_referred or not is_referred):
                hours[when // 3600] += 1
                senders[sender] += bool(sender)
        scale = swarm.cost.requests / (hours.total() or 1)
        return Counter({k: round(n * scale) for k, n in hours.items()}), Counter(
            {k: round(n * scale) for k, n in senders.items()}
        )

    @property
    def missing(self) -> list[str]:
        lacks = {"the clients' own addresses": self.hides_addresses, "static files": not self.has_static_files}
        return [name for name, is_lacking in lacks.items() if is_lacking]


def find_hotspots(areas: Areas, evidence: Evidence) -> tuple[list[Hotspot], Swarm | None]:
    """Each request counts in one hot spot. Those in small, scattered areas are in none."""
    places = dict(areas.places())
    crawls, doubts = _crawls(places, evidence)
    costs = {
        area: Cost().include(area.others, evidence.crawled_share(area) * area.browsed / area.others.requests)
        for crawled in crawls
        for area in crawled.values()
    }
    spots, examples = [], []
    # The widest first, so that no pattern stands beside one that covers it.
    for common in sorted(
        (c for crawled in crawls for c in _sections_of(crawled)), key=lambda c: (c.first != ANY, c.slashes)
    ):
        inside = {place: places.pop(place) for place in list(places) if _is_within(place, common)}
        if crawled_here := [area for area in inside.values() if area in costs]:
            spots.append(
                Hotspot(
                    _pattern(common, inside), joined(inside.values()), total_of(map(costs.__getitem__, crawled_here))
                )
            )
            examples.append(routed(max(crawled_here, key=lambda area: area.browsed).example))
    spots.sort(key=lambda spot: -spot.swarm.weight)
    ordinary = [spot for family in _families(places).values() for spot in _ordinary_hotspots(family)]
    if not spots:
        return ordinary, None
    whole, cost = joined(costs), total_of(costs.values())
    alone = sum(evidence.share_alone(area) * area.browsed for area in costs) / whole.browsed
    sign = f"{percent(alone)} of the requests came from addresses that load nothing else, not even a stylesheet."
    if evidence.hides_addresses:
        sign = "Few of the requests have a Referer, and few static files were loaded with them."
    index = PatternIndex((spot.pattern, spot.pattern) for spot in spots)
    patterns = {s.pattern: _may_be_disallowed(s) for s in spots if set(index.matches(sample(s.pattern))) <= {s.pattern}}
    urls = min(distinct(whole.urls), cost.requests)
    return spots + ordinary, Swarm(
        cost, whole, {area.number for area in costs}, patterns, examples, urls, [sign], doubts
    )


def _crawls(places: Places, evidence: Evidence) -> tuple[list[Places], list[str]]:
    """The places that are crawled alike, and the doubts about them. One scraper may be spread over many sections."""
    alike: dict[tuple[str, bool, bool], Places] = defaultdict(dict)
    for place, area in places.items():
        if evidence.crawled_share(area):
            has_few_addresses = distinct(area.addresses) < min(_LEAST_ADDRESSES, area.browsed / 10)
            alike[place.query, area.referred > area.browsed / 2, has_few_addresses][place] = area
    crawls, all_doubts = [], list[str]()
    for crawled in alike.values():
        whole = joined(crawled.values())
        is_large = min(distinct(whole.urls), whole.browsed) >= LEAST_URLS
        if is_large and (doubts := evidence.doubts(whole, crawled.values())) is not None:
            crawls.append(crawled)
            all_doubts += doubts
    return crawls, list(dict.fromkeys(all_doubts))


def _families(places: Places) -> dict[tuple[str, bool, str], Places]:
    families: dict[tuple[str, bool, str], Places] = defaultdict(dict)
    for place, area in places.items():
        if place.first != ANY:
            families[place.first, place.slashes > 1, place.query][place] = area
    return families


def _sections_of(crawled: Places) -> list[Place]:
    """One for each first segment or, where those are many or have no name, one for all."""
    ranked, total = sorted(crawled, key=lambda place: crawled[place].browsed), sum(a.browsed for a in crawled.values())
    # A few strays must not widen the pattern.
    spare, unnamed = total / 50, sum(area.browsed for place, area in crawled.items() if place.first == ANY)
    while (spare := spare - crawled[ranked[0]].browsed) > 0 and crawled[ranked[0]].browsed < total / len(crawled) / 2:
        del ranked[0]
    families = _families({place: crawled[place] for place in ranked})
    if unnamed > total / 4 or len(families) > _MOST_PATTERNS:
        return [_common_place(ranked)]
    return [_common_place(list(family)) for family in families.values()]


def _may_be_disallowed(spot: Hotspot) -> bool:
    """Only a query on a named path is taken for a search or a filter, and only if nothing shows otherwise."""
    is_used = spot.area.in_search or spot.area.referred > spot.area.browsed / 2
    return spot.pattern.endswith("?") and not spot.pattern.startswith(("/*", "/?")) and not is_used


def in_words(pattern: str) -> str:
    path = pattern.rstrip("?$*")
    if pattern.endswith("$"):
        return path
    where = f"of {path}" if pattern.endswith("?") and ANY not in pattern else f"under {path.partition(ANY)[0]}"
    return f"the search or filter pages {where}" if pattern.endswith("?") else f"the pages {where}"


def _ordinary_hotspots(family: Places) -> Iterator[Hotspot]:
    weights: dict[str, float] = defaultdict(float)
    for place, area in family.items():
        weights[place.second] += area.all.weight
    second = max(weights, key=weights.__getitem__)
    # A second segment that has most of the cost is worth naming.
    is_named = second != ANY and weights[second] >= 0.6 * sum(weights.values())
    for is_that in (True, False):
        if places := [place for place in family if (is_named and place.second == second) == is_that]:
            yield Hotspot(_pattern(_common_place(places), places), joined(map(family.__getitem__, places)), Cost())


def _common_place(places: list[Place]) -> Place:
    first = places[0].first if len({place.first for place in places}) == 1 else ANY
    second = places[0].second if len({place[:2] for place in places}) == 1 else ANY
    return Place(first, second, min(place.slashes for place in places), places[0].query)


def _is_within(place: Place, common: Place) -> bool:
    is_alike = place.query == common.query and place.slashes >= common.slashes
    is_one_page = common.slashes == 1 and common.first != ANY
    return (
        is_alike
        and common.first in (ANY, place.first)
        and common.second in (ANY, place.second)
        and not (is_one_page and place.slashes > 1)
    )


def _pattern(common: Place, places: Iterable[Place]) -> str:
    segments = [common.first, common.second, *[ANY] * common.slashes][: common.slashes]
    path = "/" + "/".join(segments)
    is_one_path = ANY not in segments and all(place.slashes == common.slashes for place in places)
    if is_one_path:
        return check_pattern(path + (common.query or "$"), "pattern")
    path = path.removesuffix(ANY)
    return check_pattern(path + "*?" if common.query else path if path.endswith("/") else path + "*", "pattern")
