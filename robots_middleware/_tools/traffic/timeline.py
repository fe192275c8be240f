"""Requests over time, and whether AI's are growing."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from itertools import pairwise, repeat
from operator import floordiv
from typing import Any

AI_PURPOSES = ("ai-training", "ai-search", "ai-assistant")
_HOUR, _DAY = 3600, 86_400
_MOST_COUNTS = 100_000
_OTHERS = "(others)"


def moment(when: float) -> str:
    return datetime.fromtimestamp(when, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class Timeline:
    def __init__(self) -> None:
        self.first, self.last = math.inf, -math.inf
        # An hour, unless the log spans years.
        self.period = _HOUR
        # Requests by the number of their period, and for bots by purpose too.
        self.bots: dict[tuple[float, str | None], int] = defaultdict(int)
        self._all = Counter[float]()

    def add(self, times: Sequence[float]) -> None:
        """Those of all requests. The caller adds the bots' among them to `bots`."""
        self._all.update(map(floordiv, times, repeat(self.period)))
        self.first, self.last = min([self.first, *times]), max([self.last, *times])
        if len(self.bots) + len(self._all) > _MOST_COUNTS:
            bots, everyone = Counter[tuple[float, str | None]](), Counter[float]()
            for (period, purpose), count in self.bots.items():
                bots[period // 24, purpose] += count
            for period, count in self._all.items():
                everyone[period // 24] += count
            self.period, self.bots, self._all = self.period * 24, bots, everyone

    def _by(self, length: int) -> dict[int, Counter[str]]:
        counts: dict[int, Counter[str]] = {}
        for period, count in self._all.items():
            counts.setdefault(int(period * self.period // length), Counter())[_OTHERS] += count
        for (period, purpose), count in self.bots.items():
            counts[int(period * self.period // length)].update({purpose or "unknown": count, _OTHERS: -count})
        return counts

    def span(self) -> tuple[float, float, int]:
        """The start and end of the real days, and the number of requests with a stray date outside them."""
        totals = {period: counts.total() for period, counts in sorted(self._by(self.period).items())}
        periods, total, before = list(totals), sum(totals.values()), 0
        start, end = periods[0], periods[-1]
        for earlier, later in pairwise(periods):
            before += totals[earlier]
            days = (later - earlier) * self.period / _DAY
            most_strays = total / 2 if days > 5 * 365 else total / 100 if days > 30 else 0
            if before < most_strays:
                start = later
            elif total - before < most_strays:
                end = earlier
                break
        strays = sum(count for period, count in totals.items() if not start <= period <= end)
        return max(self.first, start * self.period), min(self.last, (end + 1) * self.period - 1), strays

    def steps(self, swarm_by_hour: Mapping[float, int]) -> dict[str, Any]:
        """At most about a hundred steps of a round length."""
        if self.first > self.last:
            return {"step_seconds": _HOUR, "steps": []}
        start, end, _ = self.span()
        lengths = (hours * _HOUR for hours in (1, 3, 6, 24, 7 * 24, 28 * 24))
        longest = math.ceil((end - start) / 100 / _DAY) * _DAY
        step = max(next((length for length in lengths if (end - start) / length <= 100), longest), self.period)
        counts, swarm, rows = self._by(step), Counter[float](), []
        for hour, count in swarm_by_hour.items():
            swarm[hour * _HOUR // step] += count
        for number in range(int(start // step), int(end // step) + 1):
            bots = counts.get(number, Counter())
            others = bots.pop(_OTHERS, 0)
            in_swarm = min(swarm[number], others)
            row = {"start": moment(number * step), "requests": dict(sorted(bots.items()))}
            is_partial = _is_partial(number, step, start, end)
            rows.append(row | {"swarm": in_swarm, "people": others - in_swarm, "partial": is_partial})
        return {"step_seconds": step, "steps": rows}

    def ai(self, *, has_people: bool) -> dict[str, Any]:
        """Its requests a day in the first half of the whole days are compared with those in the last half."""
        days = []
        start, end, _ = self.span() if self.first <= self.last else (0, 0, 0)
        for day, counts in sorted(self._by(_DAY).items()):
            if start // _DAY <= day <= end // _DAY:
                ai = sum(counts[purpose] for purpose in AI_PURPOSES)
                about = {"day": moment(day * _DAY)[:10], "requests": ai, "all": counts.total()}
                share = round(ai / counts.total(), 5) if has_people else None
                days.append(about | {"share": share, "partial": _is_partial(day, _DAY, start, end)})
        whole: list[dict[str, Any]] = [day for day in days if not day["partial"]]
        if not (half := len(whole) // 2):
            return {"trend": None, "earlier": None, "later": None, "days": days}
        earlier, later = (sum(day["requests"] for day in part) for part in (whole[:half], whole[-half:]))
        # A change must be a tenth, and more than chance would give in so few requests.
        is_change = abs(later - earlier) > max((earlier + later) / 20, 2 * math.sqrt(earlier + later))
        trend = "steady" if not is_change else "growing" if later > earlier else "falling"
        return {"trend": trend, "earlier": round(earlier / half, 1), "later": round(later / half, 1), "days": days}


def _is_partial(number: int, length: int, start: float, end: float) -> bool:
    return min(end, (number + 1) * length) - max(start, number * length) < 0.9 * length
