"""Counts all of a site's requests by the area that their URLs are in, in bounded memory."""

import math
import re
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import count
from typing import NamedTuple
from zlib import crc32

from ..._plumbing.patterns import CONTROL_CHARACTER
from ..._plumbing.urls import routed
from ...costly._options import ASSET_ENDINGS, Costly
from .cost import Cost, total_of
from .fields import Entry
from .ledger import Ledger
from .privacy import path_to_show
from .referrals import NO_ARRIVAL, sender_in_query, sender_in_referer

ANY = "*"
# What a page loads. Some scrapers fetch the site's icon too, so that shows nothing.
_STATIC_ENDINGS = frozenset({*ASSET_ENDINGS, ".woff", ".woff2", ".ttf"}) - {".ico"}
_DOWNLOAD_ENDINGS = frozenset({".ico", ".map", ".pdf", ".epub", ".zip", ".gz", ".mp3", ".mp4", ".webm", ".m3u8", ".ts"})
_FILES = dict.fromkeys(_STATIC_ENDINGS, "static") | dict.fromkeys(_DOWNLOAD_ENDINGS, "download")
REFUSALS = frozenset({401, 403, 429, 444, 451})
# A redirect or a missing page is a short link's or a scanner's, unless it took this long to answer.
_NO_PAGE, _SLOW_SECONDS = frozenset({301, 302, 303, 307, 308, 404}), 0.3
_EXAMPLE_ADDRESSES = 300
# This many places get an area at their first request. The others must prove to be busy, and ever busier as areas grow.
FREE_AREAS, _BUSY_REQUESTS, _MOST_WAITING = 800, 30, 20_000
_MOST_SAMPLED, _MOST_CACHED = 60_000, 30_000
_SLOTS, _SLOT_BITS, _SLOT_MASK = 1024, 22, (1 << 22) - 1
_EMPTY = array("I", [1 << _SLOT_BITS] * _SLOTS)
# A checksum's bits are too regular to estimate from. Multiplying by this mixes them.
_MIXER = 0x9E3779B1
# Parameters that make a URL new but not a different page: those of ads and newsletters, and a time that beats caches.
_NOISE = re.compile(
    r"""(?x) [?&] (?:
        (?: utm_\w+ | \w*clid | \w+_cid | [gw]braid | igsh\w* | mc_\w+ | _ | _ga | _gl | _hs\w+ | _rsc | si
          | \w*token | robots_pass | cb | rand\w* | no_?cache ) = [^&]*
      | (?: (?: t | ts | _t | time\w* | v | r ) = )? 1\d{9} [\d.]* (?![^&])
      | (?: \w+= )? (?: 1\d{12} | 0\.\d{6,} ) (?![^&])
      # A long random value, but not a commit's name.
      | \w+= (?! [0-9a-f]{40} (?![^&]) )
        (?: (?= [A-Za-z]*\d ) [A-Za-z\d]{16} | [\da-f]{8}(?:-[\da-f]{4}){3} ) [^&]*
    )"""
)
_quiet_query = lru_cache(maxsize=1024)(partial(_NOISE.sub, ""))


class Place(NamedTuple):
    """`/shop/red/42/?a=1` is ("shop", "red", 4, "?")."""

    first: str
    second: str
    slashes: int
    query: str


def distinct(slots: "array[int]") -> int:
    """Estimates how many different things there were, to about 3%, from the least of their hashes in each slot."""
    return round(_SLOTS * (_SLOTS - slots.count(_EMPTY[0])) * _EMPTY[0] / max(sum(slots), 1))


@dataclass(slots=True, eq=False)
class Area:
    number: int = field(default_factory=count().__next__)
    others: Cost = field(default_factory=Cost)
    bots: Cost = field(default_factory=Cost)
    addresses: "array[int]" = field(default_factory=_EMPTY.__copy__)
    # Whether a search engine fetched a page here, or sent a visitor.
    in_search: bool = False
    turned_away: int = 0
    # The GET requests for pages from clients that look like browsers. The rest is about those.
    browsed: int = 0
    referred: int = 0
    covered: int = 0
    refused: int = 0
    urls: "array[int]" = field(default_factory=_EMPTY.__copy__)
    example: str = ""

    @property
    def all(self) -> Cost:
        return total_of([self.others, self.bots])


def joined(areas: Iterable[Area]) -> Area:
    whole, areas = Area(), list(areas)
    if len(areas) == 1:
        return areas[0]
    whole.others, whole.bots = total_of(area.others for area in areas), total_of(area.bots for area in areas)
    for name in ("in_search", "turned_away", "browsed", "referred", "covered", "refused"):
        setattr(whole, name, sum(getattr(area, name) for area in areas))
    whole.addresses = array("I", map(min, _EMPTY, *(area.addresses for area in areas)))
    whole.urls = array("I", map(min, _EMPTY, _EMPTY, *(area.urls for area in areas if area.browsed)))
    return whole


class Areas:
    # In `sampled`, it stands for static files in place of an area's number.
    STATIC = -1

    def __init__(self, ledger: Ledger, costly: Costly | None) -> None:
        self.by_place: dict[tuple[str, str, int, str], Area] = {}
        self.static_requests = 0
        self.some_addresses: set[str] = set()
        # For the browsers' addresses whose hash is below `sample_below`: their requests, by hash and area.
        self.sampled: dict[tuple[int, int], int] = defaultdict(int)
        self.sample_below = 1 << 32
        self.referrals: dict[str, int] = defaultdict(int)
        self._ledger, self._costly = ledger, costly
        # By target: its area, and its kind of file if it is no page.
        self._pages: dict[str, tuple[Area, str | None]] = {}
        self._clients: dict[str, tuple[int, int, int]] = {}
        self._waiting: dict[tuple[str, str, int, str], float] = {}
        # For what a scanner sends in place of a path.
        self._not_a_page = Area(), "download"

    def places(self) -> Iterator[tuple[Place, Area]]:
        return ((Place(*place), area) for place, area in sorted(self.by_place.items()))

    def add(self, entries: Iterable[Entry], kind: str) -> None:
        """`kind` is "browser", "search engine", "bot" or "other". This runs for every line, so it makes few calls."""
        pages, clients, sampled, sample_below = self._pages, self._clients, self.sampled, self.sample_below
        is_browser, is_bot, costly = kind == "browser", kind in ("bot", "search engine"), self._costly
        browsed = []
        for when, _, status, size, referer, method, target, _, address, seconds in entries:
            area, file = pages.get(target) or self._page(target, size, seconds)
            client, slot, low = clients.get(address) or self._client(address)
            cost = area.bots if is_bot else area.others
            cost.requests += 1
            cost.bytes += size
            if seconds is not None:
                cost.timed += 1
                cost.seconds += seconds
            if low < area.addresses[slot]:
                area.addresses[slot] = low
            if costly and status == 429:
                area.turned_away += costly._covers(routed(target))
            if is_bot:
                if status == 200 and kind != "bot":
                    area.in_search = True
            elif file == "static":
                self.static_requests += 1
                if client < sample_below:
                    sampled[client, self.STATIC] += 1
            elif method == "GET" and not file:
                # A link within the site may carry utm_source on, and then has a Referer.
                is_referred = len(referer) > 1
                sender = sender_in_referer(referer) if is_referred else "utm_" in target and sender_in_query(target)
                if sender := status not in NO_ARRIVAL and sender:
                    self.referrals[sender] += 1
                    area.in_search = True
                if is_browser and (status not in _NO_PAGE or (seconds or 0) > _SLOW_SECONDS):
                    area.browsed += 1
                    area.referred += is_referred
                    area.example = target
                    if costly:
                        area.covered += costly._covers(routed(target))
                    if status in REFUSALS:
                        area.refused += 1
                    url = _hash(_without_noise(target) if "?" in target else target)
                    if url & _SLOT_MASK < area.urls[url >> _SLOT_BITS]:
                        area.urls[url >> _SLOT_BITS] = url & _SLOT_MASK
                    if client < sample_below:
                        sampled[client, area.number] += 1
                        browsed.append((area.number, when, client, is_referred, sender))
        self._ledger.keep(("browsed", id(self)), browsed)
        while len(self.sampled) > _MOST_SAMPLED:
            self.sample_below //= 2
            self.sampled = defaultdict(int, {key: n for key, n in self.sampled.items() if key[0] < self.sample_below})

    def browsed(self) -> Iterator[tuple[int, float, int, bool, str]]:
        """The sample's requests for pages: area, time, client, whether it has a Referer, and who sent it."""
        return (row for row in self._ledger.kept(("browsed", id(self))) if row[2] < self.sample_below)

    def _client(self, address: str) -> tuple[int, int, int]:
        """Its hash, and that hash's slot and remainder."""
        if len(self._clients) >= _MOST_CACHED:
            self._clients.clear()
        client, is_given = _hash(address), len(address) > 1
        if is_given and len(self.some_addresses) < _EXAMPLE_ADDRESSES:
            self.some_addresses.add(address[:100])
        found = client, client >> _SLOT_BITS, client & _SLOT_MASK if is_given else _EMPTY[0]
        self._clients[address[:100]] = found
        return found

    def _page(self, target: str, size: int, seconds: float | None) -> tuple[Area, str | None]:
        path, mark, query = target.partition("?")
        if path[:1] != "/":
            return self._not_a_page
        if "%" in path or "//" in path or not path.isascii():
            path = routed(path)  # As the middleware will see it, so that the pattern matches there too.
        segments = path.split("/")
        slashes = len(segments) - 1
        place = segments[1], ANY if slashes < 2 or segments[2].isdigit() else segments[2], slashes, query and mark
        own = self.by_place.get(place)
        page = (
            own or self._area_for(place, 1 + (seconds or 0) * 5 + size / 1e6),
            _FILES.get(path[path.rfind(".") :].lower()),
        )
        # Until a place has its own area, each request must count towards one.
        if own and len(target) < 200:
            if len(self._pages) >= _MOST_CACHED:
                self._pages.clear()
            self._pages[target] = page
        return page

    def _area_for(self, place: tuple[str, str, int, str], weight: float) -> Area:
        """A place that has no area of its own is counted in the next wider one."""
        first, second, slashes, mark = place
        if first == second == ANY:
            return self.by_place.get(place) or self.by_place.setdefault(place, Area())
        if len(self._waiting) > _MOST_WAITING:
            self._waiting.clear()
        busy = self._waiting[place] = self._waiting.get(place, 0) + weight
        crowding = len(self.by_place) / FREE_AREAS
        if crowding < (1 if second == ANY else 0.5) or (
            busy >= _BUSY_REQUESTS and busy >= _BUSY_REQUESTS * crowding**4
        ):
            if _may_be_named(first, second):
                return self.by_place.setdefault(place, Area())
            self._waiting[place] = -math.inf
        wider = (first, ANY, slashes, mark) if second != ANY else (ANY, ANY, min(slashes, 20), mark)
        return self.by_place.get(wider) or self._area_for(wider, weight)


def _hash(text: str) -> int:
    return crc32(text.encode("utf-8", "replace")) * _MIXER & 0xFFFFFFFF


def _without_noise(target: str) -> str:
    start = target.index("?")
    return target[:start] + (_quiet_query(target[start:]) if len(target) < 200 else _NOISE.sub("", target[start:]))


def _may_be_named(first: str, second: str) -> bool:
    """Whether these segments can stand in a pattern, in a report that is passed on."""
    text = f"/{first}/{second}".removesuffix(f"/{ANY}")
    is_plain = len(text) < 120 and not re.search(r'[*$\s#"\\<>^`{|}]', text) and not CONTROL_CHARACTER.search(text)
    return is_plain and path_to_show(text) == text
