"""The check command."""

from argparse import Namespace

from .._plumbing.errors import PolicyError, suggest
from .._tools.apps import AppTarget
from .._tools.audit import run as audit
from .._tools.audit.fetching import Fetching
from .._tools.audit.findings import ERROR, KINDS, MOST_OF_A_KIND, by_kind
from .._tools.targets import open_target
from .._tools.wording import counted
from ._output import Output

_FIELDS = ("id", "level", "place", "line", "message", "remedy", "url")


def check(options: Namespace, output: Output) -> int:
    """Look for mistakes.

    Exits with 1 if there are errors or, with --strict, warnings.
    """
    for unknown in set(options.ignore).difference(KINDS):
        raise PolicyError(f"--ignore: no finding is called {unknown!r}; {suggest(unknown, KINDS)}")
    if options.json and options.csv:
        raise PolicyError("give only one of --json and --csv")
    target, notes = open_target(options.target, host=options.host, mount=options.mount), list[str]()
    fetches = options.fetch or options.crawl
    if fetches and not (target.running if isinstance(target, AppTarget) else target.origin):
        flag = "--crawl" if options.crawl else "--fetch"
        raise PolicyError(f"{flag} needs a site's URL or an app, not a file or a policy")
    with target.started(), output.progress_bar("Requesting") as show:
        found = audit.check(target, Fetching(options.crawl, options.limit, show) if fetches else None, notes.append)
        groups = by_kind(finding for finding in found if finding.id not in options.ignore)
    for note in notes:
        output.note_once(note)
    findings = [finding for group in groups for finding in group]
    errors = sum(finding.level == ERROR for finding in findings)
    if options.json:
        output.data([{field: getattr(finding, field) for field in _FIELDS} for finding in findings])
    elif options.csv:
        output.csv(_FIELDS, [[getattr(finding, field) for field in _FIELDS] for finding in findings])
    else:
        for group in groups:
            for finding in group[:MOST_OF_A_KIND]:
                output.line(f"{finding.place}: ", finding.level, f" [{finding.id}] {finding.message}")
            if len(group) > MOST_OF_A_KIND:
                output.line(
                    f"  There are {len(group) - MOST_OF_A_KIND:,} more like it. --csv and --json have them all."
                )
            output.line(f"  {group[0].remedy}")
        total = f"{counted(errors, 'error')}, {counted(len(findings) - errors, 'warning')}."
        output.line(total if findings else "No findings.")
    return 1 if errors or (findings and options.strict) else 0
