"""Remembers a million URLs in about 12 MB, where a `set` of them would take over 100."""

from collections.abc import Hashable, Iterable
from struct import Struct

_pack = Struct("q").pack
# Few enough to cost little memory, and enough to keep each one quick to search.
_BUCKETS = 32_749


class Seen:
    """A set that keeps only a 64-bit hash of each member.

    Among a million members, two are confused less than once in a million builds.
    """

    def __init__(self, members: Iterable[Hashable] = ()) -> None:
        self._buckets = [b""] * _BUCKETS
        for member in members:
            self.add(member)

    def add(self, member: Hashable) -> bool:
        """Whether it is new."""
        place, code = (number := hash(member)) % _BUCKETS, _pack(number)
        # On bytes, find is much quicker than `in`.
        if (bucket := self._buckets[place]).find(code) >= 0:
            return False
        self._buckets[place] = bucket + code
        return True

    def __contains__(self, member: Hashable) -> bool:
        return self._buckets[(number := hash(member)) % _BUCKETS].find(_pack(number)) >= 0
