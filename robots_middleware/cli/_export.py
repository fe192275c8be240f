"""The export command."""

from argparse import Namespace
from pathlib import Path

from .._plumbing.errors import PolicyError
from .._plumbing.files import write_whole
from .._tools.apps import AppTarget
from .._tools.export.plan import make_plan
from .._tools.export.servers import SERVERS
from .._tools.targets import open_target
from ._output import Output


def export(options: Namespace, output: Output) -> int:
    """Write the policy as configuration for nginx or Caddy, so that it holds for the files that they send.

    With --check it writes nothing, and exits with 1 if the files are out of date.
    """
    target = open_target(options.target, host=options.host, mount=options.mount)
    if not isinstance(target, AppTarget):
        raise PolicyError("export needs an app or a policy, since a robots.txt alone has no tags and refuses nobody")
    server, directory = SERVERS[options.to], Path(options.out)
    with target.started():
        files = server.write(make_plan(target, output.note_once, backtracks=server.backtracks))
    stale = [name for name, text in files.items() if _text_in(directory / name) != text]
    output.data({"files": [str(directory / name) for name in files], "out_of_date": stale})
    if options.check:
        output.line(f"Out of date in {directory}: {', '.join(stale)}." if stale else f"{directory} is up to date.")
        return 1 if stale else 0
    first, *others = files
    if others and first in stale and (old := _text_in(directory / first)):
        # The others use what the first defines. Until they are replaced, it defines both the old and the new.
        write_whole(directory, [(first, (old + files[first]).encode())])
    write_whole(directory, [(name, files[name].encode()) for name in (*others, first)])
    output.line(f"Wrote {', '.join(files)} to {directory}.")
    for line in server.usage:
        output.line(line.format(directory.absolute()))
    return 0


def _text_in(path: Path) -> str | None:
    return path.read_text("utf-8-sig", "replace") if path.is_file() else None
