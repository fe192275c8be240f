"""The report as one HTML page that loads nothing else."""

import base64
import hashlib
from importlib.resources import files
from typing import Any

from ..wording import counted
from . import charts, summary
from .cost import readable_time
from .markup import Markup, number, size, table, tag
from .report import Report

TITLE = "Bot traffic"
_MOST_BOTS, _MOST_HOTSPOTS = 300, 12
_BOT_COLUMNS = {
    "Bot": None,
    "Requests": None,
    "Bytes": None,
    "Time": "How long its requests took, if the log says.",
    "Disallowed": "Requests that robots.txt disallows for it.",
    "Disallowed bytes": "What it was sent for URLs that are closed to it, or to '*' if no group names it.",
    "Refusable": "Requests that enforcement refuses, or would if it were on. Some clients are never refused.",
    "Refused": "Disallowed requests that the log shows were refused.",
    "robots.txt": "How often it read the file.",
    "Crawl-delay": "Kept if at most 5% of its requests came too soon.",
    "Purpose": None,
    "Operator": None,
}


def is_report(start: bytes) -> bool:
    """Whether a file that starts with this is a page of ours."""
    return start.startswith(b'<!doctype html><html lang="en"><meta') and f'"noindex"><title>{TITLE}'.encode() in start


def _time(seconds: float | None) -> Markup:
    return number(seconds, readable_time(seconds or 0))


def _remedy(remedy: dict[str, Any]) -> list[Markup]:
    button = tag("button", "Copy", type="button", id="copy", class_="on-screen", aria_live="polite")
    return [tag("h2", "What to paste"), tag("p", remedy["where"]), tag("pre", remedy["text"], id="remedy"), button]


def _actions(report: Report) -> Markup:
    items = [
        tag(
            "li",
            tag("strong", action["message"]),
            *(tag("p", line, class_="quiet") for line in action["evidence"]),
            tag("p", action["advice"]),
            *([tag("pre", "\n".join(action["lines"]))] if action["lines"] else ()),
        )
        for action in report["actions"]
    ]
    return tag("ul", *items, class_="actions") if items else tag("p", summary.without_actions(report))


def _hotspots(report: Report) -> Markup:
    rows = (
        [
            tag("th", tag("code", summary.hotspot_name(row)), scope="row"),
            number(row["weight"], summary.share_of_load(report, row)),
            number(row["requests"]),
            size(row["bytes"]),
            _time(row["seconds"]),
            number(row["addresses"] or None),
            number(row["turned_away"] if row["costly"] else None),
            tag("td", summary.spenders(report, row)),
        ]
        for row in summary.hotspots(report, _MOST_HOTSPOTS)
    )
    headings = ["URLs", "Share of load", "Requests", "Bytes", "Time", "Addresses, about", "Turned away", "Who"]
    return table("Hot spots", headings, [0, 7], rows)


def _counts(title: str, counts: dict[str, int]) -> Markup:
    items = (tag("li", tag("code", name), f" ({count:,})") for name, count in counts.items())
    return tag("div", tag("h3", title), tag("ul", *items)) if counts else Markup()


def _bot_row(bot: dict[str, Any]) -> list[Markup]:
    pace, broken = bot["crawl_delay"], _counts("Rules broken", dict(list(bot["rules_broken"].items())[:20]))
    details = tag(
        "details",
        tag("summary", bot["name"]),
        _counts("Statuses", bot["statuses"]),
        broken,
        _counts("Top disallowed paths", bot["disallowed_paths"]),
        _counts("Top paths" if bot["top_paths_exact"] else "Top paths (approximate)", bot["top_paths"]),
        _counts("Verified", bot["verified"] or {}),
        _counts(f"Crawl-delay of {pace['seconds']:g} s", {"too soon": pace["too_soon"]}) if pace else Markup(),
    )
    return [
        tag("th", details, tag("div", broken, class_="on-paper"), scope="row", data_sort=bot["name"]),
        number(bot["requests"], None if bot["exact"] else f"at least {bot['requests']:,}"),
        size(bot["bytes"]),
        _time(bot["seconds"]),
        number(bot["disallowed"]),
        size(bot["disallowed_bytes"]),
        number(bot["would_refuse"]),
        number(bot["refused"]),
        number(bot["robots_txt"]),
        number(pace and int(pace["kept"]) + 1, pace and ("kept" if pace["kept"] else "ignored")),
        tag("td", bot["purpose"] or "unknown"),
        tag("td", bot["operator"] or "unknown"),
    ]


def _totals(label: str, rows: list[dict[str, Any]]) -> Markup:
    has_referrals = bool(rows and "referrals" in rows[0])
    headings = [label, "Requests", "Bytes", "Disallowed", *["Visits sent back"] * has_referrals]
    cells = (
        [
            tag("th", row["name"], scope="row"),
            number(row["requests"]),
            size(row["bytes"]),
            number(row["disallowed"]),
            *([number(row["referrals"])] if has_referrals else ()),
        ]
        for row in rows
    )
    return tag("section", tag("h2", f"By {label.lower()}"), table(f"By {label.lower()}", headings, [0], cells))


def _figures(report: Report) -> list[Markup]:
    meanings = _BOT_COLUMNS | {"Visits sent back": "People who arrived from that operator's search or assistant."}
    return [
        tag("h2", "Where the load goes"),
        tag("p", summary.KEY, class_="quiet"),
        _hotspots(report),
        tag("h2", "Over time"),
        *charts.over_time(report),
        tag("h2", "How much is AI"),
        tag("p", summary.ai(report) if report["judged"] else "The log cannot tell."),
        charts.ai_by_day(report),
        tag("h2", "Bots"),
        tag("p", f"From {summary.period(report)}, {summary.bots_share(report)}."),
        tag(
            "p",
            "Choose a heading to sort, and a name for its statuses, paths and broken rules. ",
            tag("a", "Skip the table", href="#after-bots"),
            class_="quiet on-screen",
        ),
        table("Bots", list(_BOT_COLUMNS), [0, 10, 11], map(_bot_row, summary.chief_bots(report, _MOST_BOTS))),
        tag(
            "div",
            _totals("Purpose", report["purposes"]),
            _totals("Operator", report["operators"]),
            class_="pair",
            id="after-bots",
            tabindex=-1,
        ),
        tag("h2", "The columns"),
        tag(
            "dl",
            *(
                tag(name, text)
                for pair in meanings.items()
                if pair[1]
                for name, text in zip(("dt", "dd"), pair, strict=True)
            ),
        ),
    ]


def render(report: Report, subject: str) -> str:
    """`subject` names the site and the logs."""
    style, script = (files(__package__).joinpath(name).read_text("utf-8") for name in ("page.css", "page.js"))
    hashes = [base64.b64encode(hashlib.sha256(text.encode()).digest()).decode() for text in (style, script)]
    policy = "default-src 'none'; style-src 'sha256-{}'; script-src 'sha256-{}'".format(*hashes)
    notes = [note for note in report["notes"] if note not in report["warnings"]]
    if len(report["bots"]) > _MOST_BOTS:
        notes.append(f"The table has the {_MOST_BOTS} costliest bots. --csv has them all.")
    lines = f"{counted(report['lines'], 'line')}, of which {report['unreadable']:,} could not be read."
    unreadable = [
        tag("p", "The first lines that could not be read, without their addresses:"),
        tag("pre", "\n".join(report["unreadable_examples"])),
    ]
    body = tag(
        "main",
        tag("h1", TITLE),
        tag("p", f"{subject}. {summary.period(report)}. {lines}", class_="quiet"),
        *(tag("p", warning, class_="warning") for warning in report["warnings"]),
        *(tag("p", sentence, class_="lead") for sentence in summary.opening(report)),
        *(_remedy(report["remedy"]) if report["remedy"] else ()),
        tag("h2", "What needs action"),
        _actions(report),
        *(_figures(report) if report["first"] else ()),
        tag("h2", "How to read this"),
        tag("ul", *(tag("li", note) for note in notes)),
        *(unreadable if report["unreadable"] else ()),
    )
    return (
        f'<!doctype html><html lang="en"><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1"><meta name="robots" content="noindex">'
        f"{tag('title', f'{TITLE}: {subject}')}<style>{style}</style>{body}<script>{script}</script></html>\n"
    )
