"""The logs command."""

import math
from argparse import Namespace
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Any

from .._plumbing.errors import PolicyError
from .._plumbing.files import write_whole
from .._tools.apps import AppTarget
from .._tools.targets import as_policy, open_target
from .._tools.traffic.actions import readable_size
from .._tools.traffic.page import render
from .._tools.traffic.report import Report, make_report
from ..bots._options import Verify
from ._output import Output, counted

BOTS_SHOWN, ACTIONS_SHOWN = 15, 8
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
    """Report which bots an access log holds, what they cost, and who ignores the rules.

    Exits with 1 if it has lines and none of them can be read.
    """
    if sum(map(bool, (options.json, options.csv, options.html))) > 1:
        raise PolicyError("give only one of --json, --csv and --html")
    if options.target == "-" and "-" in options.files:
        raise PolicyError("only one of TARGET and FILE can be standard input")
    page = options.html and Path(options.html)
    if page and page.exists() and not _is_page(page):
        raise PolicyError(f"--html: {page} is not an HTML page, so it is left as it is; give another name")
    since, until = _moment(options.since, "--since", -math.inf), _moment(options.until, "--until", math.inf)
    if since >= until:
        raise PolicyError("--since must be before --until")
    target = as_policy(open_target(options.target, host=options.host, mount=options.mount))
    verify = _verify_options(target) if options.verify else None
    with target.started(), output.progress_bar("Reading") as show:
        report = make_report(target, options.files, since=since, until=until, verify=verify, on_progress=show)
    output.data(report)
    if page:
        write_whole(page.parent, [(page.name, render(report).encode())])
        output.line(f"Wrote {page}.")
    elif options.csv:
        output.csv(*_as_rows(report))
    else:
        _print(report, output)
    if report["unreadable"]:
        output.note(f"{counted(report['unreadable'], 'line')} could not be read. The first, without their addresses:")
        for line in report["unreadable_examples"]:
            output.note(f"  {line}")
    for note in report["notes"]:
        output.note(note)
    return 1 if report["lines"] and report["lines"] == report["unreadable"] else 0


def _is_page(path: Path) -> bool:
    """`--html access.log` is an easy slip, and must not replace the log."""
    with path.open("rb") as file:
        return b"<!doctype html".startswith(file.read(100).lower().lstrip()[:14])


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
    rows = [
        [
            *(bot[key] for key in _CSV_COLUMNS),
            (bot["crawl_delay"] or {}).get("kept"),
            *(pairs(bot[key]) for key in lists),
            bot["top_paths_exact"],
            bot["exact"],
        ]
        for bot in report["bots"]
    ]
    return [*_CSV_COLUMNS, "kept_crawl_delay", *lists, "top_paths_exact", "exact"], rows


def _print(report: Report, output: Output) -> None:
    bots, others = report["bots"], report["others"]["requests"]
    requests, size = (sum(bot[key] for bot in bots) for key in ("requests", "bytes"))
    if not report["first"]:
        output.line("No requests." if not report["outside_period"] else "No requests in that period.")
        return
    period = f"{report['first'][:10]} to {report['last'][:10]}"
    output.line(f"{period}: bots made {requests:,} of {counted(requests + others, 'request')} ({readable_size(size)}).")
    for action in report["actions"][:ACTIONS_SHOWN]:
        output.line("")
        output.line(f"* {action['message']} {action['advice']}")
        for line in action["lines"]:
            output.line(f"    {line}")
    rows = [
        [
            bot["name"],
            bot["purpose"] or "unknown",
            f"{bot['requests']:,}" + "+" * (not bot["exact"]),
            readable_size(bot["bytes"]),
            f"{bot['disallowed']:,}",
            f"{bot['would_refuse']:,}",
            "read" if bot["robots_txt"] else "not read",
            "-" if not bot["crawl_delay"] else "kept" if bot["crawl_delay"]["kept"] else "ignored",
        ]
        for bot in bots[:BOTS_SHOWN]
    ]
    if rows:
        output.line("")
        output.table(["bot", "purpose", "requests", "bytes", "disallowed", "refusable", "robots.txt", "delay"], rows)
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
