"""Writes a site's own files into a directory, for nginx or a CDN to serve."""

from collections.abc import Iterator
from pathlib import Path

from .._engine.own_files import OwnFile
from .._plumbing.files import write_whole
from ..sitemap._snapshot import Snapshot
from .apps import SiteView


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
