"""Counts all of a site's requests by the area that their URLs are in, in bounded memory."""

import re
import sys
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import count
from typing import NamedTuple
from zlib import crc32

from ..._plumbing.patterns import CONTROL_CHARACTER
from ..._plumbing.urls import is_plain_path, routed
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
REFUSALS = frozenset({401, 403, 429, 444, 451})
# A redirect or a missing page is a short link's or a scanner's, unless it took this long to answer.
_NO_PAGE, _SLOW_SECONDS = frozenset({301, 302, 303, 307, 308, 404}), 0.3
_EXAMPLE_ADDRESSES = 300
# The first half are given to any area. The rest go to those that prove to be busy.
MOST_AREAS = 1600
_BUSY_REQUESTS, _MOST_WAITING = 30, 20_000
_MOST_SAMPLED, _MOST_CACHED = 60_000, 60_000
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
_numbers = count()


class Place(NamedTuple):
    """`/shop/red/42/?a=1` is ("shop", "red", 4, "?")."""

    first: str
    second: str
    slashes: int
    query: str


def distinct(slots: "array[int]") -> int:
    """Estimates how many different things there were, to about 3%, from the least of their hashes in each slot."""
    return round(_SLOTS * (_SLOTS - slots.count(_EMPTY[0])) * _EMPTY[0] / max(sum(slots), 1))


def _merged(parts: list["array[int]"]) -> "array[int]":
    used = [part for part in parts if part != _EMPTY]
    return array("I", map(min, *used)) if used[1:] else (used or parts)[0][:]


class Area:
    """ "Browsed" are the GET requests for pages from clients that look like browsers."""

    __slots__ = (
        "addresses",
        "bots",
        "browsed",
        "covered",
        "in_search",
        "number",
        "others",
        "referred",
        "refused",
        "turned_away",
        "urls",
    )

    def __init__(self) -> None:
        self.number = next(_numbers)
        self.others, self.bots = Cost(), Cost()
        self.addresses, self.urls = _EMPTY[:], _EMPTY[:]
        self.browsed = self.referred = self.covered = self.refused = self.turned_away = 0
        # Whether a search engine fetched a page here, or sent a visitor.
        self.in_search = False

    @property
    def all(self) -> Cost:
        return total_of([self.others, self.bots])

    def absorb(self, others: Iterable["Area"]) -> "Area":
        others = list(others)
        for other in others:
            self.others.include(other.others)
            self.bots.include(other.bots)
            for name in ("browsed", "referred", "covered", "refused", "turned_away"):
                setattr(self, name, getattr(self, name) + getattr(other, name))
            self.in_search |= other.in_search
        self.addresses = _merged([area.addresses for area in (self, *others)])
        self.urls = _merged([area.urls for area in (self, *others)])
        return self


# Its area; its kind of file, if it is no page; whether it is costly; the operator in its utm_source;
# its hash's slot and remainder.
_Page = tuple[Area, str, bool, str | None, int, int]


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
        self._pages: dict[str, _Page] = {}
        self._clients: dict[str, tuple[int, int, int]] = {}
        # For what a scanner sends in place of a path.
        self._not_a_page: _Page = Area(), "download", False, None, 0, _EMPTY[0]
        self._waiting: dict[tuple[str, str, int, str], float] = {}

    def places(self) -> Iterator[tuple[Place, Area]]:
        return ((Place(*place), area) for place, area in sorted(self.by_place.items()))

    def add(self, entries: Iterable[Entry], kind: str) -> None:
        """`kind` is "browser", "search engine", "bot" or "other". This runs for every line, so it makes few calls."""
        pages, clients, sampled, sample_below = self._pages, self._clients, self.sampled, self.sample_below
        is_browser, is_bot = kind == "browser", kind in ("bot", "search engine")
        browsed: list[int] = []
        for when, _, status, size, referer, method, target, _, address, seconds in entries:
            area, file, is_covered, source, url_slot, url = pages.get(target) or self._page(target, size, seconds)
            client, slot, low = clients.get(address) or self._client(address)
            cost = area.bots if is_bot else area.others
            cost.requests += 1
            cost.bytes += size
            if seconds is not None:
                cost.timed += 1
                cost.seconds += seconds
            if low < area.addresses[slot]:
                area.addresses[slot] = low
            if is_covered and status == 429:
                area.turned_away += 1
            if is_bot:
                if status == 200 and kind != "bot":
                    area.in_search = True
            elif file == "static":
                self.static_requests += 1
                if client < sample_below:
                    sampled[client, self.STATIC] += 1
            elif method == "GET" and not file:
                # A link within the site may carry utm_source on, and then has a Referer.
                sender = sender_in_referer(referer) if (is_referred := len(referer) > 1) else source
                if sender and status not in NO_ARRIVAL:
                    self.referrals[sender] += 1
                    area.in_search = True
                if is_browser and (status not in _NO_PAGE or (seconds or 0) > _SLOW_SECONDS):
                    area.browsed += 1
                    area.covered += is_covered
                    if status in REFUSALS:
                        area.refused += 1
                    area.referred += is_referred
                    browsed += area.number, int(when)
                    if url < area.urls[url_slot]:
                        area.urls[url_slot] = url
                    if client < sample_below:
                        sampled[client, area.number] += 1
        self._ledger.add_browsed(browsed)
        while len(self.sampled) > _MOST_SAMPLED:
            self.sample_below //= 2
            self.sampled = defaultdict(int, {key: n for key, n in self.sampled.items() if key[0] < self.sample_below})

    def _client(self, address: str) -> tuple[int, int, int]:
        """Its hash, and that hash's slot and remainder."""
        if len(self._clients) >= _MOST_CACHED:
            self._clients.clear()
        client, is_given = crc32(address.encode("utf-8", "replace")) * _MIXER & 0xFFFFFFFF, len(address) > 1
        if is_given and len(self.some_addresses) < _EXAMPLE_ADDRESSES:
            self.some_addresses.add(address[:100])
        found = self._clients[address[:100]] = (
            client,
            client >> _SLOT_BITS,
            client & _SLOT_MASK if is_given else _EMPTY[0],
        )
        return found

    def _page(self, target: str, size: int, seconds: float | None) -> _Page:
        if len(self._pages) >= _MOST_CACHED:
            self._pages.clear()
        if not target.startswith("/"):
            return self._not_a_page
        # As the middleware will see it, so that the pattern matches there too.
        normal = target if is_plain_path(target) else routed(target)
        path, mark, _ = normal.partition("?")
        segments, ending = path.split("/"), path[path.rfind(".") :].lower()
        slashes = len(segments) - 1
        place = segments[1], ANY if slashes < 2 or segments[2].isdigit() else segments[2], slashes, mark
        own = self.by_place.get(place)
        url = crc32((_NOISE.sub("", target) if mark else target).encode("utf-8", "replace")) * _MIXER & 0xFFFFFFFF
        page = (
            own or self._area_for(place, size, seconds),
            "static" if ending in _STATIC_ENDINGS else "download" if ending in _DOWNLOAD_ENDINGS else "",
            self._costly is not None and self._costly._covers(normal),
            sender_in_query(target) if "utm_" in target else None,
            url >> _SLOT_BITS,
            url & _SLOT_MASK,
        )
        # Until a place has its own area, each request must count towards one.
        if own and len(target) < 200:
            self._pages[target] = page
        return page

    def _area_for(self, place: tuple[str, str, int, str], size: int, seconds: float | None) -> Area:
        """A place that has no area of its own is counted in the next wider one."""
        first, second, slashes, mark = place
        if area := self.by_place.get(place):
            return area
        if first == second == ANY:
            place = ANY, ANY, min(slashes, 20), mark
            return self.by_place.get(place) or self.by_place.setdefault(place, Area())
        busy = self._waiting[place] = self._waiting.get(place, 0) + 1 + (seconds or 0) * 5 + size / 1e6
        if busy >= _BUSY_REQUESTS or len(self.by_place) < MOST_AREAS // (4 if second != ANY else 2):
            if _may_be_named(first, second):
                self._make_room()
                return self.by_place.setdefault(place, Area())
            self._waiting[place] = -sys.maxsize
        if len(self._waiting) > _MOST_WAITING:
            self._waiting.clear()
        return self._area_for((first if second != ANY else ANY, ANY, slashes, mark), size, seconds)

    def _make_room(self) -> None:
        if len(self.by_place) < MOST_AREAS:
            return
        named = (place for place in self.by_place if place[0] != ANY)
        for place in sorted(named, key=lambda place: self.by_place[place].all.weight)[: MOST_AREAS // 4]:
            area = self.by_place.pop(place)
            wider = self.by_place.get((place[0], ANY, *place[2:])) or self._area_for((ANY, ANY, *place[2:]), 0, None)
            wider.absorb([area])
        self._pages.clear()
        self._waiting.clear()


def _may_be_named(first: str, second: str) -> bool:
    """Whether these segments can stand in a pattern, in a report that is passed on."""
    text = f"/{first}/{second}".removesuffix(f"/{ANY}")
    is_plain = len(text) < 120 and not re.search(r"[*$\s#]", text) and not CONTROL_CHARACTER.search(text)
    return is_plain and path_to_show(text) == text
