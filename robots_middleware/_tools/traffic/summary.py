"""The sentences and choices of rows that the terminal and the page share."""

from typing import Any

from ..wording import counted
from .cost import percent, readable_size, readable_time
from .hotspots import in_words
from .report import Report

Row = dict[str, Any]

_SPENDERS = {"swarm": "a swarm", "bots": "declared bots", "people": "people and others"}
KEY = (
    "A swarm is programs that pose as people's browsers. A declared bot says that it is one. In a URL, * stands for "
    "any text, ? for any query such as ?q=tea, and $ for the end. Load is time and bytes together."
)


def period(report: Report) -> str:
    days = report["ai"]["days"]
    return " to ".join(dict.fromkeys(day["day"] for day in days[:1] + days[-1:])) or "No requests"


def share_of_load(report: Report, row: Row) -> str:
    return percent(row["weight"] / (report["total"]["weight"] or 1))


def hotspots(report: Report, most: int) -> list[Row]:
    """With the home page among them."""
    return sorted([*report["hotspots"], *report["home_pages"]], key=lambda row: -row["weight"])[:most]


def hotspot_name(row: Row) -> str:
    return row["pattern"] + (f" on {row['host']}" if row["host"] else "")  # type: ignore[no-any-return]


def spenders(report: Report, row: Row) -> str:
    amounts = {name: cost["weight"] for name, cost in row["spent_by"].items()}
    names, total = _SPENDERS if report["judged"] else {"people": "unknown clients"}, sum(amounts.values())
    ranked = sorted((name for name in names if amounts[name] > total / 100), key=lambda name: -amounts[name])
    return ", ".join(f"{names[name]} {percent(amounts[name] / total)}" for name in ranked)


def opening(report: Report) -> list[str]:
    """What is wrong, and where the load is. The load comes first if it is far more than the first action's."""
    first = report["actions"][:1]
    sentences = [action["message"] for action in first]
    for row in hotspots(report, 0 if first and first[0]["kind"] == "swarm" else 1):
        measure = "seconds" if report["total"]["seconds"] and row["seconds"] else "bytes"
        amount = readable_time(row["seconds"]) if measure == "seconds" else readable_size(row["bytes"])
        share = percent(row[measure] / (report["total"][measure] or 1))
        whole = "the load" if report["has_people"] else "bots' load"
        place = in_words(row["pattern"]) + (f" on {row['host']}" if row["host"] else "")
        load = (
            f"The largest part of {whole} is {place}, with {share} of the {measure.replace('seconds', 'time')} "
            f"({amount}) in {counted(row['requests'], 'request')}."
        )
        load += f" Who spends it: {who}." if (who := spenders(report, row)) else ""
        sentences.insert(not first or row["weight"] < 2 * first[0]["weight"], load)
    return sentences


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
    days = f"{about['earlier']:,.0f} a day in the first half of the whole days, and {about['later']:,.0f} in the last"
    return f"{made}. Their requests are {about['trend']}: {days}."


def without_actions(report: Report) -> str:
    if not report["judged"]:
        return "Nothing could be judged."
    if report["warnings"]:
        return "No action was found, but see above for what could not be checked."
    return "Nothing in these lines calls for action."


def chief_bots(report: Report, most: int) -> list[Row]:
    return sorted(report["bots"], key=lambda bot: -bot["weight"])[:most]
