"""The lock and diff commands."""

from argparse import Namespace
from pathlib import Path

from .._plumbing.errors import PolicyError
from .._tools.changes import sides
from .._tools.targets import check_url
from .._tools.wording import counted
from ._output import Output

MOST_SHOWN = 50


def lock(options: Namespace, output: Output) -> int:
    """Write what the code decides about crawlers to a file, for `diff` to compare with."""
    sides.lock(options.target, Path(options.out), output.note_once, hosts=options.host, mount=options.mount)
    output.data({"written": options.out})
    output.line(f"Wrote {options.out}.")
    return 0


def diff(options: Namespace, output: Output) -> int:
    """Say which crawlers would be treated differently, and where.

    Exits with 0 if none would, and otherwise with 1.
    """
    new = options.new or options.target
    if options.old == new == "-":
        raise PolicyError("only one side can be standard input")
    urls = None if options.urls is None else _read_urls(options.urls)
    for url in options.url:
        check_url(url)
    changes = sides.diff(
        options.old, new, output.note_once, host=options.host, mount=options.mount, urls=urls, to_ask=options.url
    )
    output.data([change.as_data() for change in changes])
    for change in changes[:MOST_SHOWN]:
        output.line(str(change))
        if change.example and change.kind != "setting":
            output.line(f"  {change.example}: {change.before or 'no tags'} -> {change.after or 'no tags'}")
    if changes:
        output.line(f"{counted(len(changes), 'change')}." + " --json has them all." * (len(changes) > MOST_SHOWN))
    else:
        output.line("No change in what was compared." if output.has_noted else "No change in who may crawl or index.")
    return 1 if changes else 0


def _read_urls(name: str) -> list[str]:
    try:
        lines = [line.strip() for line in Path(name).read_text("utf-8-sig").splitlines()]
        for number, line in enumerate(lines, 1):
            try:
                if line and not line.startswith("#"):
                    check_url(line)
            except PolicyError as error:
                raise PolicyError(f"--urls: line {number} of {name}: {error!s:.300}") from None
    except (OSError, UnicodeError) as error:
        raise PolicyError(f"--urls: cannot read {name} as UTF-8 text: {getattr(error, 'strerror', error)}") from None
    return list(dict.fromkeys(line for line in lines if line and not line.startswith("#")))
