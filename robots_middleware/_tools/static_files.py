"""Writes a site's own files into a directory, for nginx or a CDN to serve."""

import os
from collections.abc import Iterator
from pathlib import Path

from .._engine.own_files import OwnFile
from .._plumbing.errors import PolicyError
from .._plumbing.files import write_whole
from ..robots_txt._compose import read_file
from ..robots_txt._document import RobotsTxt
from ..sitemap._snapshot import Snapshot
from .site_view import SiteView


def refuse_to_overwrite_rules(view: SiteView, directory: Path) -> None:
    """The robots.txt in the directory may be one that the owner wrote, and the only copy of its rules."""
    if view.apps_robots_txt:
        raise PolicyError(
            "--out: the app serves a robots.txt of its own, whose lines the static file would lack; "
            "save them as a file, and add that to the policy as rules=Path(...)"
        )
    path = directory / "robots.txt"
    if not path.is_file() or path.read_bytes() == view.robots_txt().encode():
        return
    existing = read_file(path)
    for part in view.matcher.parts:
        if isinstance(part, RobotsTxt):
            is_from_a_file = "_source" in vars(part) and os.path.isfile(part._source)
            if path.samefile(part._source) if is_from_a_file else part.render() == existing.render():
                raise PolicyError(
                    f"--out: the policy reads its rules from {path}, which would be overwritten; "
                    "move that file out of the directory, or give another"
                )
    has_rules = any(line.value for block in existing._sections.blocks for line in block.rules)
    if has_rules and not view.matcher.parts:
        raise PolicyError(
            f"--out: {path} has rules, and the policy states none, so they would be lost; "
            "move the file and give it as rules=Path(...), or delete it"
        )


def write_static_files(view: SiteView, snapshot: Snapshot | None, directory: Path) -> None:
    """Pages are replaced before the index that lists them."""
    written = write_whole(directory, _files(view, snapshot))
    for path in directory.glob("sitemap*"):
        if path.name not in written and view.engine.files.at(f"/{path.name}"):
            path.unlink()


def _files(view: SiteView, snapshot: Snapshot | None) -> Iterator[tuple[str, bytes]]:
    for name, file in snapshot.files.items() if snapshot else ():
        yield name, b"".join(file.chunks())
    for path, kind in view.engine.files.fixed.items():
        yield path[1:], (view.robots_txt() if kind is OwnFile.ROBOTS_TXT else path[1:-4]).encode()
