"""The report as one HTML page that loads nothing else."""

import base64
import hashlib
from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files
from typing import Any

from .actions import readable_size
from .report import Report

# The chart's series, each with the purposes that it stands for. The rest are "Other".
_SERIES = {
    "Search": ("search",),
    "AI training": ("ai-training",),
    "AI search and assistants": ("ai-search", "ai-assistant"),
    "SEO": ("seo",),
}
_OTHER = "Other"
_MOST_BOTS = 300
_BOT_TEXTS = "Bot", "Operator", "Purpose"
_BOT_NUMBERS = "Requests", "Bytes", "Time", "Disallowed", "Refusable", "Bytes saved", "robots.txt", "Crawl-delay"


class _Markup(str):
    """Anything else that goes into the page is escaped."""


def _tag(name: str, *content: object, **attributes: object) -> _Markup:
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(str(value))}"' for key, value in attributes.items()
    )
    return _Markup(f"<{name}{written}>{''.join(map(_text, content))}</{name}>")


def _text(content: object) -> str:
    if isinstance(content, _Markup):
        return content
    # Control codes, and those that turn text round, could disguise one name as another.
    return escape("".join(c if c.isprintable() or c == "\n" else "\ufffd" for c in str(content)))


def _number(value: float | None, shown: str | None = None) -> _Markup:
    return _tag("td", "–" if value is None else shown or f"{value:,}", data_sort=value or 0, class_="number")  # noqa: RUF001


def _size(value: int) -> _Markup:
    return _number(value, readable_size(value))


def _table(label: str, headings: Sequence[str], text_columns: int, rows: Iterable[Sequence[_Markup]]) -> _Markup:
    head = (
        _tag(
            "th", _tag("button", heading, type="button"), scope="col", class_="number" if place >= text_columns else ""
        )
        for place, heading in enumerate(headings)
    )
    table = _tag("table", _tag("thead", _tag("tr", *head)), _tag("tbody", *(_tag("tr", *row) for row in rows)))
    return _tag("div", table, class_="scroll", tabindex=0, role="region", aria_label=label)


def _summary(report: Report) -> _Markup:
    requests, size, refusable = (
        sum(bot[key] for bot in report["bots"]) for key in ("requests", "bytes", "would_refuse")
    )
    everyone = requests + report["others"]["requests"]
    cards = [
        (f"{requests:,}", f"requests from bots, {requests / (everyone or 1):.0%} of all"),
        (readable_size(size), "sent to bots"),
        (f"{len(report['bots']):,}", "different bots"),
        (f"{refusable:,}", "requests that could be refused"),
    ]
    return _tag("ul", *(_tag("li", _tag("strong", figure), meaning) for figure, meaning in cards), class_="cards")


def _actions(report: Report) -> _Markup:
    items = [
        _tag(
            "li",
            _tag("strong", action["message"]),
            " ",
            action["advice"],
            *([_tag("pre", "\n".join(action["lines"]))] if action["lines"] else ()),
        )
        for action in report["actions"]
    ]
    return _tag("ul", *items, class_="actions") if items else _tag("p", "Nothing in these lines calls for action.")


def _chart(report: Report) -> _Markup:
    timeline = report["timeline"]
    hours = timeline["step_seconds"] // 3600
    series_of = {purpose: name for name, purposes in _SERIES.items() for purpose in purposes}
    names, steps = [*_SERIES, _OTHER], {}
    for step in timeline["steps"]:
        counts = steps[step["start"][: 16 if hours < 24 else 10].replace("T", " ")] = dict.fromkeys(names, 0)
        for purpose, count in step["requests"].items():
            counts[series_of.get(purpose, _OTHER)] += count
    if not steps:
        return _tag("p", "No bot made a request.")
    highest = max(sum(counts.values()) for counts in steps.values())
    bars = []
    for place, (start, counts) in enumerate(steps.items()):
        top, rectangles = 100.0, []
        for series, count in enumerate(counts.values()):
            top -= (height := 100 * count / highest)
            rectangles += [
                _tag("rect", x=place + 0.1, y=f"{top:.2f}", width=0.8, height=f"{height:.2f}", class_=f"s{series}")
            ] * bool(count)
        bars.append(
            _tag(
                "g",
                _tag("title", start, *(f"\n{name}: {count:,}" for name, count in counts.items() if count)),
                *rectangles,
            )
        )
    unit = {1: "hour", 24: "day", 168: "week"}.get(hours) or (f"{hours} hours" if hours < 24 else f"{hours // 24} days")
    about = f"Bots' requests per {unit}. The highest bar is {highest:,}."
    rows = ([_tag("th", start, scope="row"), *map(_number, counts.values())] for start, counts in steps.items())
    return _tag(
        "figure",
        _tag("figcaption", about),
        _tag("svg", *bars, viewBox=f"0 0 {len(steps)} 100", preserveAspectRatio="none", role="img", aria_label=about),
        _tag("div", _tag("span", next(iter(steps))), _tag("span", f"{next(reversed(steps))} UTC"), class_="axis"),
        _tag("ul", *(_tag("li", name, class_=f"s{series}") for series, name in enumerate(names)), class_="legend"),
        _tag(
            "details", _tag("summary", "The chart as a table"), _table("Requests over time", ["From", *names], 1, rows)
        ),
    )


def _counts(title: str, counts: dict[str, int]) -> _Markup:
    items = (_tag("li", _tag("code", name), f" ({count:,})") for name, count in counts.items())
    return _tag("div", _tag("h3", title), _tag("ul", *items)) if counts else _Markup()


def _bot_row(bot: dict[str, Any]) -> list[_Markup]:
    pace = bot["crawl_delay"]
    details = _tag(
        "details",
        _tag("summary", bot["name"]),
        _counts("Statuses", bot["statuses"]),
        _counts("Rules broken", dict(list(bot["rules_broken"].items())[:20])),
        _counts("Top paths" if bot["top_paths_exact"] else "Top paths (approximate)", bot["top_paths"]),
        _counts("Verified", bot["verified"] or {}),
        _counts(f"Crawl-delay of {pace['seconds']:g} s", {"too soon": pace["too_soon"]}) if pace else _Markup(),
    )
    return [
        _tag("th", details, scope="row", data_sort=bot["name"]),
        _tag("td", bot["operator"] or "unknown"),
        _tag("td", bot["purpose"] or "unknown"),
        _number(bot["requests"], None if bot["exact"] else f"at least {bot['requests']:,}"),
        _size(bot["bytes"]),
        _number(bot["seconds"], f"{bot['seconds'] or 0:,.1f} s"),
        _number(bot["disallowed"]),
        _number(bot["would_refuse"]),
        _size(bot["bytes_saved"]),
        _number(bot["robots_txt"]),
        _number(pace and int(pace["kept"]) + 1, pace and ("kept" if pace["kept"] else "ignored")),
    ]


def _totals(label: str, rows: list[dict[str, Any]]) -> _Markup:
    headings = [
        label,
        "Requests",
        "Bytes",
        "Disallowed",
        *(["Visits sent back"] if rows and "referrals" in rows[0] else ()),
    ]
    cells = (
        [
            _tag("th", row["name"], scope="row"),
            _number(row["requests"]),
            _size(row["bytes"]),
            _number(row["disallowed"]),
            *([_number(row["referrals"])] if "referrals" in row else ()),
        ]
        for row in rows
    )
    return _tag("section", _tag("h2", f"By {label.lower()}"), _table(f"By {label.lower()}", headings, 1, cells))


def render(report: Report) -> str:
    style, script = (files(__package__).joinpath(name).read_text("utf-8") for name in ("page.css", "page.js"))
    hashes = [base64.b64encode(hashlib.sha256(text.encode()).digest()).decode() for text in (style, script)]
    policy = "default-src 'none'; style-src 'sha256-{}'; script-src 'sha256-{}'".format(*hashes)
    period = (
        f"{report['first']} to {report['last']}. ".replace("T", " ").replace("Z", " UTC") if report["first"] else ""
    )
    notes = [*report["notes"]]
    if len(report["bots"]) > _MOST_BOTS:
        notes.append(f"The table has the {_MOST_BOTS} busiest bots. --csv has them all.")
    examples = [_tag("pre", "\n".join(report["unreadable_examples"]))] if report["unreadable"] else []
    body = _tag(
        "main",
        _tag("h1", "Bot traffic"),
        _tag(
            "p",
            f"{period}{report['lines']:,} lines, of which {report['unreadable']:,} could not be read.",
            class_="quiet",
        ),
        _summary(report),
        _tag("h2", "What needs action"),
        _actions(report),
        _tag("h2", "Over time"),
        _chart(report),
        _tag("h2", "Bots"),
        _tag("p", "Choose a heading to sort, and a name for its statuses, paths and broken rules.", class_="quiet"),
        _table("Bots", [*_BOT_TEXTS, *_BOT_NUMBERS], len(_BOT_TEXTS), map(_bot_row, report["bots"][:_MOST_BOTS])),
        _tag("div", _totals("Purpose", report["purposes"]), _totals("Operator", report["operators"]), class_="pair"),
        _tag("h2", "How to read this"),
        _tag("ul", *(_tag("li", note) for note in notes)),
        *(
            [_tag("p", "The first lines that could not be read, without their addresses:"), *examples]
            if examples
            else ()
        ),
    )
    return (
        f'<!doctype html><html lang="en"><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1"><meta name="robots" content="noindex">'
        f"<title>Bot traffic</title><style>{style}</style>{body}<script>{script}</script></html>\n"
    )
