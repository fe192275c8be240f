"""The sentences and choices of rows that the terminal and the page share."""

from typing import Any

from ..wording import counted
from .cost import percent, readable_size, readable_time, weight_of
from .report import Report

Row = dict[str, Any]

_SPENDERS = {"swarm": "a swarm", "bots": "declared bots", "people": "people and others"}


def period(report: Report) -> str:
    days = report["ai"]["days"]
    return " to ".join(dict.fromkeys(day["day"] for day in days[:1] + days[-1:])) or "No requests"


def measure(report: Report) -> str:
    return "seconds" if report["total"]["seconds"] else "requests"


def share_of_load(report: Report, row: Row) -> float:
    return float((row[measure(report)] or 0) / report["total"][measure(report)])


def hotspots(report: Report, most: int) -> list[Row]:
    """With the home page among them."""
    rows = [*report["hotspots"], *report["home_pages"]]
    return sorted(rows, key=lambda row: -share_of_load(report, row))[:most]


def hotspot_name(row: Row) -> str:
    return row["pattern"] + (f" on {row['host']}" if row["host"] else "")  # type: ignore[no-any-return]


def spenders(report: Report, row: Row) -> str:
    """Who spends the time there, or makes the requests."""
    amounts = {name: cost[measure(report)] or 0 for name, cost in row["spent_by"].items()}
    total = sum(amounts.values())
    names = _SPENDERS if report["judged"] else {"people": "unknown clients"}
    ranked = sorted((name for name in names if amounts[name] > total / 100), key=lambda name: -amounts[name])
    return ", ".join(f"{names[name]} {percent(amounts[name] / total)}" for name in ranked)


def load(report: Report) -> str | None:
    if not (rows := hotspots(report, 1)):
        return None
    (row,), whole = rows, "the load" if report["has_people"] else "bots' load"
    figures, share = (
        f"{counted(row['requests'], 'request')} ({readable_size(row['bytes'])})",
        share_of_load(report, row),
    )
    if measure(report) == "seconds":
        time = readable_time(row["seconds"] or 0)
        figures = f"{percent(share)} of the time ({time}), in {figures}"
    else:
        figures += f", {percent(share)} of all"
    who = f" Who spends it: {spent_by}." if (spent_by := spenders(report, row)) else ""
    return f"The largest part of {whole} is {hotspot_name(row)} with {figures}.{who}"


def bots_share(report: Report) -> str:
    requests, size = (sum(bot[key] for bot in report["bots"]) for key in ("requests", "bytes"))
    if not report["has_people"]:
        return f"bots made {counted(requests, 'request')} ({readable_size(size)})"
    return f"bots made {requests:,} of {counted(report['total']['requests'], 'request')} ({readable_size(size)})"


def ai(report: Report) -> str:
    about, total = report["ai"], report["total"]
    made = f"AI bots that declare themselves made {counted(about['requests'], 'request')}"
    if about["share"] is not None:
        of_bytes = about["bytes"] / (total["bytes"] or 1)
        made += f", {percent(about['share'])} of all, and took {percent(of_bytes)} of the bytes"
    if not about["requests"]:
        return "No AI bot declared itself."
    if about["trend"] is None:
        return f"{made}. It takes two whole days to tell whether that is growing."
    earlier, later = (
        f"{about[half]:,.0f} a day" if about["share"] is None else percent(about[half]) for half in ("earlier", "later")
    )
    return f"{made}. That is {about['trend']}: {earlier} in the first half of the whole days, and {later} in the last."


def without_actions(report: Report) -> str:
    if not report["judged"]:
        return "Nothing could be judged."
    if report["warnings"]:
        return "No action was found, but see above for what could not be checked."
    return "Nothing in these lines calls for action."


def _weight(row: Row) -> float:
    return weight_of(row["requests"] * (row["seconds"] is None), row["bytes"], row["seconds"] or 0)


def chief_bots(report: Report, most: int) -> list[Row]:
    """The costliest, in the order of their requests."""
    kept = set(map(id, sorted(report["bots"], key=_weight, reverse=True)[:most]))
    return [bot for bot in report["bots"] if id(bot) in kept]
