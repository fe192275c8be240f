"""The page's bar charts, each with a scale, a legend and the same figures as a table."""

import math
from datetime import date, timedelta
from typing import NamedTuple

from .markup import Markup, number, table, tag
from .report import Report

# The series of the chart of bots, each with the purposes that it stands for. The rest are "Other".
_SERIES = {
    "Search": ("search",),
    "AI training": ("ai-training",),
    "AI search and assistants": ("ai-search", "ai-assistant"),
    "SEO": ("seo",),
}
_COLOURS = {"Search": 0, "AI training": 1, "AI search and assistants": 2, "SEO": 3, "Other": 4}
_COLOURS |= {"People": 0, "Declared bots": 2, "Swarm": 1, "AI": 1}


class _Bar(NamedTuple):
    start: str
    is_partial: bool
    amounts: dict[str, float]


def _chart(about: str, bars: list[_Bar]) -> Markup:
    highest = max((sum(bar.amounts.values()) for bar in bars), default=0)
    if not highest:
        return Markup()
    # The scale ends at a round figure whose half is round too.
    power = 10 ** math.floor(math.log10(highest))
    top = next(power * times for times in (2, 4, 6, 8, 10) if power * times >= highest)
    names, groups = list(bars[0].amounts), []
    for place, bar in enumerate(bars):
        level, rectangles = 100.0, []
        for name, amount in filter(lambda each: each[1], bar.amounts.items()):
            level -= (height := 100 * amount / top)
            box = {"x": place + 0.1, "y": f"{level:.2f}", "width": 0.8, "height": f"{height:.2f}"}
            rectangles.append(tag("rect", **box, class_=f"s{_COLOURS[name]}"))
        title = tag("title", _label(bar), *(f"\n{name}: {amount:,}" for name, amount in bar.amounts.items() if amount))
        groups.append(tag("g", title, *rectangles, class_="part" * bar.is_partial))
    about += " A pale bar is for a time of which the log has only a part." * any(bar.is_partial for bar in bars)
    rows = ([tag("th", _label(bar), scope="row"), *map(number, bar.amounts.values())] for bar in bars)
    return tag(
        "figure",
        tag("figcaption", about),
        tag("div", *(tag("span", f"{top * part:,.0f}") for part in (1, 0.5, 0)), class_="scale"),
        tag("svg", *groups, viewBox=f"0 0 {len(bars)} 100", preserveAspectRatio="none", role="img", aria_label=about),
        tag("div", tag("span", bars[0].start), tag("span", f"{bars[-1].start} UTC"), class_="axis"),
        tag("ul", *(tag("li", name, class_=f"s{_COLOURS[name]}") for name in names), class_="legend"),
        tag("details", tag("summary", "The chart as a table"), table(about, ["From", *names], [0], rows)),
    )


def _label(bar: _Bar) -> str:
    return bar.start + " (part)" * bar.is_partial


def over_time(report: Report) -> list[Markup]:
    hours = report["timeline"]["step_seconds"] // 3600
    unit = {1: "hour", 24: "day", 168: "week"}.get(hours) or (f"{hours} hours" if hours < 24 else f"{hours // 24} days")
    series_of = {purpose: name for name, purposes in _SERIES.items() for purpose in purposes}
    everyone, bots = [], []
    for step in report["timeline"]["steps"]:
        start = step["start"][: 16 if hours < 24 else 10].replace("T", " ")
        amounts = {"People": step["people"], "Declared bots": sum(step["requests"].values()), "Swarm": step["swarm"]}
        everyone.append(_Bar(start, step["partial"], amounts))
        bots.append(_Bar(start, step["partial"], dict.fromkeys([*_SERIES, "Other"], 0)))
        for purpose, count in step["requests"].items():
            bots[-1].amounts[series_of.get(purpose, "Other")] += count
    shows_everyone = report["has_people"] and report["judged"]
    return [_chart(f"All requests per {unit}.", everyone * shows_everyone), _chart(f"Bots' requests per {unit}.", bots)]


def ai_by_day(report: Report) -> Markup:
    known = {date.fromisoformat(day["day"]): day for day in report["ai"]["days"]}
    # A day that the log lacks is a gap.
    days = [max(known) - timedelta(ago) for ago in range(min((max(known) - min(known)).days, 400), -1, -1)]
    about = (known.get(day, {"partial": True, "requests": 0}) for day in days)
    bars = [_Bar(str(day), each["partial"], {"AI": each["requests"]}) for day, each in zip(days, about, strict=True)]
    return _chart("AI's requests a day.", bars)
