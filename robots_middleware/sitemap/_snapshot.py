"""A built sitemap, and the form in which it is stored."""

import io
import json
import zlib
from typing import NamedTuple

from .._base.http import digest
from .._base.reloading import Loaded
from .._base.urls import host_of
from ._formats import ENTRY_LINE
from ._locations import UNKNOWN_ORIGIN

FORMAT_VERSION = 1
_GZIP = 31
# Higher levels save a few percent on sitemaps, for twice the time.
_LEVEL = 3


class File(NamedTuple):
    gzipped: bytes
    version: str  # a digest of the text


def compress(text: str) -> File:
    data = text.encode()
    return File(zlib.compress(data, _LEVEL, _GZIP), digest(data))


class Snapshot(NamedTuple):
    files: dict[str, File]
    # A digest of the rules and settings that it was built under.
    fingerprint: str
    has_absolute_urls: bool = False

    def read(self, name: str, *, gzip: bool, origin: str | None = None) -> bytes | None:
        """A file's bytes. `origin` is the request's, for a policy that has none; its URLs alone are kept."""
        gzipped = self.files[name].gzipped
        if gzip and origin is None:
            return gzipped
        data = zlib.decompress(gzipped, _GZIP)
        if origin is not None:
            data = data.replace(UNKNOWN_ORIGIN.encode(), origin.encode())
            if self.has_absolute_urls:
                host = host_of(origin).encode()
                data, entries = ENTRY_LINE.subn(lambda line: line[0] if line[1] == host else b"", data)
                if entries and not ENTRY_LINE.search(data):
                    return None
        return zlib.compress(data, _LEVEL, _GZIP) if gzip else data


def dump(built: Loaded[Snapshot]) -> bytes:
    """A zip archive of manifest.json and NAME.gz for each file."""
    import zipfile

    snapshot = built.value
    manifest = {
        "format": FORMAT_VERSION,
        "started": built.started,
        "finished": built.finished,
        "fingerprint": snapshot.fingerprint,
        "has_absolute_urls": snapshot.has_absolute_urls,
        "files": {name: file.version for name, file in snapshot.files.items()},
    }
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("manifest.json", json.dumps(manifest))
        for name, file in snapshot.files.items():
            archive.writestr(f"{name}.gz", file.gzipped)
    return buffer.getvalue()


def load(data: bytes) -> Loaded[Snapshot]:
    """Raises if the archive is damaged, which its checksums reveal, or is of another format."""
    import zipfile

    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        manifest = json.loads(archive.read("manifest.json"))
        if manifest["format"] != FORMAT_VERSION:
            raise ValueError(f"it is of format {manifest['format']!r}, and this release reads {FORMAT_VERSION}")
        files = {name: File(archive.read(f"{name}.gz"), version) for name, version in manifest["files"].items()}
    snapshot = Snapshot(files, manifest["fingerprint"], manifest["has_absolute_urls"])
    return Loaded(snapshot, float(manifest["started"]), float(manifest["finished"]))
