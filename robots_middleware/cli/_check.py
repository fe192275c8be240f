"""The check command."""

from argparse import Namespace

from .._plumbing.errors import PolicyError
from .._plumbing.urls import target_of
from .._tools.apps import AppTarget
from .._tools.audit import run as audit
from .._tools.audit.fetching import Fetching
from .._tools.audit.findings import ERROR, MOST_OF_A_KIND, Finding, by_kind
from .._tools.audit.ignoring import Ignoring
from .._tools.crawling.traps import section_of
from .._tools.targets import open_target
from .._tools.wording import counted
from ._output import Output

_FIELDS = ("id", "level", "place", "line", "message", "remedy", "url")
_MOST_ROUTES, _MOST_EXAMPLES = 20, 3


def check(options: Namespace, output: Output) -> int:
    """Look for mistakes.

    Exits with 1 if there are errors or, with --strict, warnings.
    """
    ignoring = Ignoring(options.ignore, "--ignore")
    if options.json and options.csv:
        raise PolicyError("give only one of --json and --csv")
    target, notes = open_target(options.target, host=options.host, mount=options.mount), list[str]()
    fetches = options.fetch or options.crawl
    if (fetches or options.expect) and not (target.running if isinstance(target, AppTarget) else target.origin):
        flag = "--crawl" if options.crawl else "--fetch" if options.fetch else "--expect"
        raise PolicyError(f"{flag} needs a site's URL or an app, not a file or a policy")
    with target.started(), output.progress_bar("Requesting") as show:
        fetching = Fetching(options.crawl, options.limit, show) if fetches else None
        groups = by_kind(
            filter(ignoring.keeps, dict.fromkeys(audit.check(target, fetching, notes.append, options.expect)))
        )
    for note in (*notes, *(f"--ignore {text} matched nothing." for text in ignoring.unused)):
        output.note_once(note)
    findings = [finding for group in groups for finding in group]
    errors = sum(finding.level == ERROR for finding in findings)
    if options.json:
        output.data([{field: getattr(finding, field) for field in _FIELDS} for finding in findings])
    elif options.csv:
        output.csv(_FIELDS, [[getattr(finding, field) for field in _FIELDS] for finding in findings])
    else:
        for group in groups:
            _print_kind(group, output)
        total = f"{counted(errors, 'error')}, {counted(len(findings) - errors, 'warning')}."
        output.line((total if findings else "No findings.") + f" {ignoring.count:,} ignored." * bool(ignoring.count))
    return 1 if errors or (findings and options.strict) else 0


def _print_kind(findings: list[Finding], output: Output) -> None:
    """One entry for each route. Where routes are not known, a section of the site stands for one."""
    entries: dict[object, list[Finding]] = {}
    for finding in findings:
        section = finding.url and section_of(target_of(finding.url).partition("?")[0])
        entries.setdefault(finding.route or section or finding, []).append(finding)
    shown = list(entries.items())[: _MOST_ROUTES if findings[0].url else MOST_OF_A_KIND]
    for route, (first, *others) in shown:
        output.line(f"{first.place}: ", first.level, f" [{first.id}] {first.message}")
        if others:
            examples = ", ".join(each.place for each in others[:_MOST_EXAMPLES])
            output.line(f"  {route} has {len(others) + 1:,} of these. Others are at {examples}")
    if more := len(findings) - sum(len(entry) for _, entry in shown):
        output.line(f"  There are {more:,} more like it. --csv and --json have them all.")
    output.line(f"  {findings[0].remedy}")
