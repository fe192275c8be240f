"""Writes a site's own files into a directory, for nginx or a CDN to serve."""

import os
from collections.abc import Iterator
from pathlib import Path

from ..audit._apps import SiteView
from ..sitemap._snapshot import Snapshot
from ..sitemap._stores import stage


def export(view: SiteView, snapshot: Snapshot | None, directory: Path) -> None:
    """Nothing is replaced until everything has been written. Pages go before the index that lists them."""
    directory.mkdir(parents=True, exist_ok=True)
    staged: dict[str, Path] = {}
    try:
        for name, data in _files(view, snapshot):
            staged[name] = stage(directory / name, data)
        for name, partial in staged.items():
            os.replace(partial, directory / name)
    finally:
        for partial in staged.values():
            partial.unlink(missing_ok=True)
    for path in directory.glob("sitemap*"):
        if path.name not in staged and view.site.sitemaps.owns(f"/{path.name}"):
            path.unlink()


def _files(view: SiteView, snapshot: Snapshot | None) -> Iterator[tuple[str, bytes]]:
    settings = view.site.settings
    if snapshot:
        for name in snapshot.files:
            yield name, snapshot.read(name, gzip=False) or b""
    if settings.indexable and (key := settings.sitemap._indexnow_key):
        yield f"{key}.txt", key.encode()
    yield "robots.txt", view.site.robots_txt(view.in_force().rulebook, settings.origin, view.mount).encode()
