"""The logs command."""

import math
from argparse import Namespace
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Any

from .._plumbing.errors import PolicyError
from .._plumbing.files import write_whole
from .._plumbing.urls import split_url
from .._tools.apps import AppTarget
from .._tools.files import FileTarget
from .._tools.targets import as_policy, open_target
from .._tools.traffic import summary
from .._tools.traffic.cost import readable_size, readable_time
from .._tools.traffic.format_string import given_format
from .._tools.traffic.page import is_report, render
from .._tools.traffic.report import Report, make_report
from .._tools.wording import counted
from ..bots._options import Verify
from ._output import Output

BOTS_SHOWN, ACTIONS_SHOWN, HOTSPOTS_SHOWN = 15, 8, 5
_CSV_COLUMNS = (
    "name",
    "known",
    "operator",
    "purpose",
    "requests",
    "bytes",
    "seconds",
    "disallowed",
    "would_refuse",
    "bytes_saved",
    "robots_txt",
)


def logs(options: Namespace, output: Output) -> int:
    """Report where the load in an access log goes, which bots it holds, and who ignores the rules.

    Exits with 1 if it has lines and none of them can be read.
    """
    if sum(map(bool, (options.json, options.csv, options.html))) > 1:
        raise PolicyError("give only one of --json, --csv and --html")
    if options.target == "-" and "-" in options.files:
        raise PolicyError("only one of TARGET and FILE can be standard input")
    page = options.html and Path(options.html)
    if page and page.exists() and not _may_be_replaced(page):
        what = "a folder" if page.is_dir() else "not an earlier report"
        raise PolicyError(f"--html: {page} is {what}, so it is left as it is; give another name, such as report.html")
    since, until = _moment(options.since, "--since", -math.inf), _moment(options.until, "--until", math.inf)
    if since >= until:
        raise PolicyError("--since must be before --until")
    line_format = None if options.format is None else given_format(options.format)
    given = open_target(options.target, host=options.host, mount=options.mount)
    target = as_policy(given)
    with target.started(), output.progress_bar("Reading") as show:
        report = make_report(
            target,
            options.files,
            file=_file_name(options.target) if isinstance(given, FileTarget) else None,
            line_format=line_format,
            since=since,
            until=until,
            verify=_verify_options(target) if options.verify else None,
            on_progress=show,
        )
    output.data(report)
    is_printed = not (page or options.csv or options.json) and report["first"]
    if page:
        write_whole(page.parent, [(page.name, render(report, _subject(options, target)).encode())])
        output.line(f"Wrote {page}.")
    elif options.csv:
        output.csv(*_as_rows(report))
    elif is_printed:
        _print(report, output)
    else:
        output.line("No requests in that period." if report["outside_period"] else "No requests.")
    if report["unreadable"]:
        output.note(f"{counted(report['unreadable'], 'line')} could not be read. The first, without their addresses:")
        for line in report["unreadable_examples"]:
            output.note(f"  {line}")
    for note in report["notes"][len(report["warnings"]) if is_printed else 0 :]:
        output.note(note)
    return 1 if (report["lines"] or report["damaged"]) and report["lines"] == report["unreadable"] else 0


def _file_name(target: str) -> str:
    """As the owner's app can open it. A file from a URL or a pipe has yet to be saved."""
    return target if Path(target).is_file() else "robots.txt"


def _may_be_replaced(path: Path) -> bool:
    """`--html access.log` and `--html index.html` are easy slips."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(1000)
    return not start or is_report(start)


def _subject(options: Namespace, target: AppTarget) -> str:
    """Without their folders, since the page is passed on."""
    origins = [view.settings.origin for view in target.views() if view.settings.origin]
    name = options.target if isinstance(options.target, str) else "This app"
    site = options.host or ", ".join(origins[:3]) or (split_url(name) or [Path(name).name])[0]
    logs = ["standard input" if name == "-" else Path(name).name for name in options.files]
    return f"{site}, from {', '.join(logs[:3])}" + (f" and {len(logs) - 3} more" if logs[3:] else "")


def _moment(text: str | None, flag: str, default: float) -> float:
    if text is None:
        return default
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        raise PolicyError(f"{flag}: expected a date such as 2026-11-30, or an ISO 8601 time, not {text!r}") from None
    # The day that --until names is the last that counts.
    is_last_day = flag == "--until" and len(text.strip()) <= len(date.min.isoformat())
    return (moment.replace(tzinfo=moment.tzinfo or UTC) + timedelta(days=is_last_day)).timestamp()


def _verify_options(target: AppTarget) -> Verify:
    given = (view.settings.enforcer.options._verify for view in target.views() if view.settings.enforcer)
    return next(filter(None, given), None) or Verify()


def _as_rows(report: Report) -> tuple[list[str], list[list[Any]]]:
    def pairs(counts: dict[str, int] | None) -> str:
        return "; ".join(f"{name} ({count})" for name, count in (counts or {}).items())

    lists = "statuses", "rules_broken", "top_paths", "verified"
    last = "top_paths_exact", "exact", "disallowed_bytes", "refused"
    rows = [
        [
            *(bot[key] for key in _CSV_COLUMNS),
            (bot["crawl_delay"] or {}).get("kept"),
            *(pairs(bot[key]) for key in lists),
            *(bot[key] for key in last),
        ]
        for bot in report["bots"]
    ]
    return [*_CSV_COLUMNS, "kept_crawl_delay", *lists, *last], rows


def _print(report: Report, output: Output) -> None:
    remedy = report["remedy"]
    block = ["", remedy["where"], "", *remedy["text"].split("\n")] if remedy else []
    for line in *report["warnings"], *summary.opening(report), *block:
        output.line(line)
    for action in report["actions"][:ACTIONS_SHOWN]:
        output.line("")
        output.line(f"* {action['message']}")
        for line in (*action["evidence"], action["advice"]):
            output.line(f"  {line}")
        for line in action["lines"]:
            output.line(f"    {line}")
    if report["judged"] and not report["actions"]:
        output.line(summary.without_actions(report))
    _print_hotspots(report, output)
    if report["judged"]:
        output.line("")
        output.line(f"{summary.period(report)}: {summary.bots_share(report)}.")
        output.line(summary.ai(report))
        _print_bots(report, output)


def _print_hotspots(report: Report, output: Output) -> None:
    rows = [
        [
            summary.hotspot_name(row),
            f"{row['requests']:,}",
            readable_size(row["bytes"]),
            "-" if row["seconds"] is None else readable_time(row["seconds"]),
            summary.share_of_load(report, row),
            summary.spenders(report, row),
        ]
        for row in summary.hotspots(report, HOTSPOTS_SHOWN)
    ]
    if rows:
        output.line("")
        output.table(["URLs", "requests", "bytes", "time", "load", "who"], rows)
        output.line(summary.KEY)


def _print_bots(report: Report, output: Output) -> None:
    bots = report["bots"]
    rows = [
        [
            bot["name"],
            bot["purpose"] or "unknown",
            f"{bot['requests']:,}" + "+" * (not bot["exact"]),
            readable_size(bot["bytes"]),
            f"{bot['disallowed']:,}",
            readable_size(bot["disallowed_bytes"]),
            f"{bot['would_refuse']:,}",
            "read" if bot["robots_txt"] else "not read",
            "-" if not bot["crawl_delay"] else "kept" if bot["crawl_delay"]["kept"] else "ignored",
        ]
        for bot in summary.chief_bots(report, BOTS_SHOWN)
    ]
    if rows:
        output.line("")
        headings = (
            "bot",
            "purpose",
            "requests",
            "bytes",
            "disallowed",
            "disallowed bytes",
            "refusable",
            "robots.txt",
            "delay",
        )
        output.table(headings, rows)
    if referrals := sorted((row for row in report["operators"] if row["referrals"]), key=lambda row: -row["referrals"]):
        output.line(
            "Visits sent back: " + ", ".join(f"{row['name']} {row['referrals']:,}" for row in referrals[:6]) + "."
        )
    more = [
        counted(len(items) - shown, noun)
        for items, shown, noun in ((bots, BOTS_SHOWN, "more bot"), (report["actions"], ACTIONS_SHOWN, "more action"))
        if len(items) > shown
    ]
    if more:
        output.line(f"--html, --csv and --json have {' and '.join(more)}.")
