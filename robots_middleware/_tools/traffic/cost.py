"""What requests cost, and how that is put into words."""

from collections.abc import Iterable
from typing import Self

from ..wording import counted

# To rank clients by one figure: a request whose time is unknown counts as 20 ms, and sending 5 MB as a second.
_SECONDS_A_REQUEST, _BYTES_A_SECOND = 0.02, 5_000_000


class Cost:
    __slots__ = ("bytes", "requests", "seconds", "timed")

    def __init__(self) -> None:
        self.requests = self.bytes = self.timed = 0
        self.seconds = 0.0

    def add(self, size: int, seconds: float | None) -> None:
        self.requests += 1
        self.bytes += size
        if seconds is not None:
            self.timed += 1
            self.seconds += seconds

    def include(self, other: "Cost", share: float = 1) -> Self:
        self.requests += round(other.requests * share)
        self.bytes += round(other.bytes * share)
        self.timed += round(other.timed * share)
        self.seconds += other.seconds * share
        return self

    @property
    def weight(self) -> float:
        return self.seconds + (self.requests - self.timed) * _SECONDS_A_REQUEST + self.bytes / _BYTES_A_SECOND

    def figures(self) -> dict[str, float | None]:
        return {
            "requests": self.requests,
            "bytes": self.bytes,
            "seconds": round(self.seconds, 3) if self.timed else None,
            "weight": round(self.weight, 3),
        }

    def __str__(self) -> str:
        time = f", {readable_time(self.seconds)}" if self.timed else ""
        return f"{counted(self.requests, 'request')} ({readable_size(self.bytes)}{time})"


def total_of(costs: Iterable[Cost]) -> Cost:
    total = Cost()
    for cost in costs:
        total.include(cost)
    return total


def readable_size(size: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:,.1f} TB"


def readable_time(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.3g} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"


def percent(share: float) -> str:
    """Never 0% or 100% unless it is just that."""
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "under 0.1%" if share < 0.5 else "over 99.9%"
    return f"{share:.1%}" if 0 < share < 0.095 or 0.99 < share < 1 else f"{share:.0%}"
