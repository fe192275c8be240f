"""Joins areas into hot spots, each with a pattern, and tells a swarm of scrapers from a crowd of people."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ..._plumbing.patterns import check_pattern
from .areas import ANY, Area, Areas, Place, distinct
from .cdn import is_a_cdns
from .cost import Cost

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

Places = dict[Place, Area]


@dataclass
class Swarm:
    cost: Cost
    urls: int
    # The share of the requests that come from addresses which load nothing else. None if addresses tell nothing.
    alone: float | None
    # Sentences that say why it is only likely.
    doubts: list[str]
    # The number of each area that it crawls, with its share of the browsing there.
    shares: dict[int, float] = field(default_factory=dict)
    is_covered: bool = False
    refused: int = 0


@dataclass
class Hotspot:
    pattern: str
    area: Area
    swarm: Swarm | None = None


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
        readers = with_static = shared = shared_in_company = 0
        for requests_in in by_client.values():
            total, has_static = sum(requests_in.values()), Areas.STATIC in requests_in
            elsewhere = sum(requests for number, requests in requests_in.items() if number not in self.once_asked)
            shared += total * (total >= _SHARED_REQUESTS)
            if has_static or elsewhere > total / 5:
                self._in_company.update(requests_in)
                shared_in_company += total * (total >= _SHARED_REQUESTS)
                readers, with_static = readers + 1, with_static + has_static
        self.has_static_files = with_static > min(readers / 2, 50)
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
        if area.number not in self.once_asked:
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

    def doubts(self, area: Area) -> list[str] | None:
        """Why this crawling may yet be something else. None if it probably is."""
        seconds = area.others.seconds / area.others.timed if area.others.timed else None
        is_refused, doubts = area.refused > area.browsed / 2, []
        if seconds is not None and seconds < _CHEAP_SECONDS and not is_refused:
            return None
        if area.referred > area.browsed / 2:
            doubts.append("They have a Referer, as would requests from a page that is served elsewhere.")
        if distinct(area.addresses) < _LEAST_ADDRESSES and not self.hides_addresses:
            doubts.append("They come from a few addresses, as would a monitor's.")
        everyone = sum(each.others.requests for each in self._areas.by_place.values())
        is_dear = area.browsed > everyone / 2 if seconds is None else seconds > _DEAR_SECONDS or is_refused
        if doubts and not is_dear:
            return None
        return [*doubts, *([f"The log lacks {' and '.join(self.missing)}."] if self.missing else ())]

    @property
    def missing(self) -> list[str]:
        lacks = {"the clients' own addresses": self.hides_addresses, "static files": not self.has_static_files}
        return [name for name, is_lacking in lacks.items() if is_lacking]


def find_hotspots(areas: Areas, evidence: Evidence) -> Iterator[Hotspot]:
    """Each request counts in one of them. Those in small, scattered areas are in none."""
    families: dict[tuple[str, bool, str], Places] = defaultdict(dict)
    for place, area in areas.places():
        families[place.first, place.slashes > 1 and place.first != ANY, place.query][place] = area
    for (first, _, _), family in families.items():
        if first != ANY and (found := _swarm_in(family, evidence)):
            yield found
    # A swarm may be spread over many first segments, as on a site of repositories.
    for query in ("?", ""):
        rest = {
            place: area for (*_, mark), family in families.items() if mark == query for place, area in family.items()
        }
        before = set(rest)
        if found := _swarm_in(rest, evidence):
            yield found
        for place in before - rest.keys():
            del families[place.first, place.slashes > 1 and place.first != ANY, query][place]
    for (first, _, _), family in families.items():
        yield from _ordinary_hotspots(family) if family and first != ANY else ()


def _swarm_in(places: Places, evidence: Evidence) -> Hotspot | None:
    """The places that its pattern matches are taken out."""
    shares = {place: share for place, area in places.items() if (share := evidence.crawled_share(area))}
    if sum(places[place].browsed for place in shares) < LEAST_URLS:
        return None
    # A few strays must not widen the pattern.
    ranked = sorted(shares, key=lambda place: places[place].browsed)
    spare = sum(places[place].browsed for place in ranked) / 50
    while (spare := spare - places[ranked[0]].browsed) > 0:
        del ranked[0]
    common = _common_place(ranked)
    inside = [place for place in places if _is_within(place, common)]
    crawled = {places[place]: shares[place] for place in inside if place in shares}
    joined = Area().absorb(crawled)
    if distinct(joined.urls) < LEAST_URLS or (doubts := evidence.doubts(joined)) is None:
        return None
    cost = Cost()
    for area, share in crawled.items():
        cost.include(area.others, share * area.browsed / area.others.requests)
    alone = sum(evidence.share_alone(area) * area.browsed for area in crawled) / joined.browsed
    swarm = Swarm(
        cost,
        min(distinct(joined.urls), joined.browsed),
        None if evidence.hides_addresses else alone,
        doubts,
        {area.number: share for area, share in crawled.items()},
        joined.covered >= 0.9 * joined.browsed,
        joined.refused,
    )
    return Hotspot(_pattern(common, inside), Area().absorb(map(places.pop, inside)), swarm)


def _ordinary_hotspots(family: Places) -> Iterator[Hotspot]:
    weights = Counter[str]()
    for place, area in family.items():
        weights[place.second] += area.all.weight  # type: ignore[assignment]
    ((second, weight),) = weights.most_common(1)
    # A second segment that has most of the cost is worth naming.
    is_named = second != ANY and weight >= 0.6 * weights.total()
    for is_that in (True, False):
        if places := [place for place in family if (is_named and place.second == second) == is_that]:
            common = _common_place(places)
            yield Hotspot(_pattern(common, places), Area().absorb(map(family.__getitem__, places)))


def _common_place(places: list[Place]) -> Place:
    first = places[0].first if len({place.first for place in places}) == 1 else ANY
    second = places[0].second if len({place[:2] for place in places}) == 1 else ANY
    return Place(first, second, min(place.slashes for place in places), places[0].query)


def _is_within(place: Place, common: Place) -> bool:
    is_as_deep = place.slashes >= common.slashes
    return common.first in (ANY, place.first) and common.second in (ANY, place.second) and is_as_deep


def _pattern(common: Place, places: Iterable[Place]) -> str:
    segments = [common.first, common.second, *[ANY] * common.slashes][: common.slashes]
    path = "/" + "/".join(segments)
    is_one_path = ANY not in segments and all(place.slashes == common.slashes for place in places)
    if is_one_path:
        return check_pattern(path + (common.query or "$"), "pattern")
    path = path.removesuffix(ANY)
    return check_pattern(path + "*?" if common.query else path if path.endswith("/") else path + "*", "pattern")
