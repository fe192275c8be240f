"""A built sitemap, and the form in which it is stored."""

import io
import json
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from .._plumbing import clock
from .._plumbing.responses import Content, digest
from .._plumbing.urls import UNKNOWN_ORIGIN, host_of
from ._formats import ENTRY_LINE, FeedItem, unescape_url

# Keys that are added to the manifest leave this as it is: older releases pass over them, and they may be absent.
FORMAT_VERSION = 1
_GZIP = 31
# Higher levels save a few percent on sitemaps, for twice the time.
_LEVEL = 3
_CHUNK = 64 * 1024
_ENTRY = re.compile(rb"^<url><loc>([^<]*)</loc>(?:<lastmod>([^<]*))?", re.MULTILINE)


class File(NamedTuple):
    gzipped: bytes
    version: str  # a digest of the text

    @property
    def size(self) -> int:
        """Of the text. A gzip file ends with that."""
        return int.from_bytes(self.gzipped[-4:], "little")

    def chunks(self) -> Iterator[bytes]:
        """The text in small pieces, each of whole lines."""
        unpacker, rest = zlib.decompressobj(_GZIP), b""
        for offset in range(0, len(self.gzipped), _CHUNK):
            packed = self.gzipped[offset : offset + _CHUNK]
            while text := unpacker.decompress(packed, _CHUNK):
                lines, newline, rest = (rest + text).rpartition(b"\n")
                packed = unpacker.unconsumed_tail
                yield lines + newline
        yield rest

    def entries(self) -> Iterator[tuple[bytes, bytes]]:
        """Each page's URL, still escaped for XML, and its lastmod. An index has none."""
        for chunk in self.chunks():
            yield from _ENTRY.findall(chunk)


def compress(text: str | bytes) -> File:
    data = text.encode() if isinstance(text, str) else text
    return File(zlib.compress(data, _LEVEL, _GZIP), digest(data))


class Fingerprint(NamedTuple):
    """Digests of what a snapshot was built for."""

    # The rules, the tag patterns and the options.
    settings: str
    # The routes' marks, and which routes are listed. None in a snapshot from before this was recorded.
    routes: str | None = None


class SourceResult(NamedTuple):
    """What one source gave, and when. With this, the other sources can be run again without it."""

    # By the builder's wall clock.
    started: float
    finished: float
    urls: int
    # The names of its files, each with its newest lastmod.
    pages: dict[str, str | None]
    recent: list[FeedItem]
    # The refresh marks, for all sources and for this one, that were known when it was last tried. None if not recorded.
    marks: Sequence[float] | None = None
    # Whether it gave a URL that was listed already, perhaps by another source.
    has_repeats: bool = True
    # The first of those URLs, as they are written.
    repeats: Sequence[str] = ()
    # How many tries in a row have failed since it gave these URLs, and when the last one did.
    failures: int = 0
    failed_at: float = 0
    # When it was last tried, by this process's steady clock. It is not stored.
    tried_here: float = 0

    @property
    def has_ever_succeeded(self) -> bool:
        return bool(self.started)

    @property
    def age(self) -> float:
        return clock.steady() - self.tried_here

    def is_refreshed(self, name: str, marks: Mapping[str, float]) -> bool:
        """A mark that has expired in the store is 0, and is no refresh."""
        if self.marks is None:
            return any(self.started < mark for source, mark in marks.items() if not name or source in ("", name))
        return any(marks.get(source, 0) not in (0, seen) for source, seen in zip(("", name), self.marks, strict=True))


_STORED_FIELDS = [field for field in SourceResult._fields if field != "tried_here"]


class Snapshot(NamedTuple):
    files: dict[str, File]
    fingerprint: Fingerprint
    # By the name of the source. A snapshot from before these were recorded has one for all, with the empty name.
    portions: dict[str, SourceResult]
    # With no origin set, whether an absolute URL is ours depends on the request.
    has_absolute_urls: bool = False

    @property
    def has_failures(self) -> bool:
        return any(portion.failures for portion in self.portions.values())

    @property
    def lacks_a_source(self) -> bool:
        return not all(portion.has_ever_succeeded for portion in self.portions.values())

    def files_of(self, source: str) -> dict[str, File]:
        """A site's only page is served as sitemap.xml itself."""
        return {name: self.files.get(name) or self.files["sitemap.xml"] for name in self.portions[source].pages}

    def fits(self, wanted: Fingerprint) -> bool:
        return self.fingerprint.settings == wanted.settings and self.fingerprint.routes in (None, wanted.routes)

    def pages(self) -> list[File]:
        return [file for name, file in self.files.items() if name.endswith(".xml")]

    def urls(self) -> Iterator[str]:
        return (unescape_url(url.decode()) for file in self.pages() for url, _ in file.entries())


def content_of(file: File, *, gzip: bool, origin: str | None = None, other_hosts: bool = False) -> Content | None:
    """A file as it is sent. `origin` is the request's, for a policy that has none.

    With `other_hosts`, the file may hold their URLs too, and those are left out. None if that leaves no URL.
    """
    packed = file.gzipped
    if origin is None and gzip:
        return Content(len(packed), (packed[start : start + _CHUNK] for start in range(0, len(packed), _CHUNK)))
    if origin is None:
        return Content(file.size, file.chunks())

    def for_origin() -> Iterator[bytes]:
        host = host_of(origin).encode()
        for chunk in file.chunks():
            chunk = chunk.replace(UNKNOWN_ORIGIN.encode(), origin.encode())
            yield ENTRY_LINE.sub(lambda line: line[0] if line[2] == host else b"", chunk) if other_hosts else chunk

    def as_sent() -> Iterator[bytes]:
        return _gzipped(for_origin()) if gzip else for_origin()

    if other_hosts and any(map(ENTRY_LINE.search, file.chunks())) and not any(map(ENTRY_LINE.search, for_origin())):
        return None
    # Made twice, first for its length, so that no reader holds a whole copy.
    return Content(sum(map(len, as_sent())), as_sent())


def _gzipped(chunks: Iterable[bytes]) -> Iterator[bytes]:
    packer = zlib.compressobj(_LEVEL, wbits=_GZIP)
    yield from map(packer.compress, chunks)
    yield packer.flush()


def dump(snapshot: Snapshot) -> bytes:
    """A zip archive of manifest.json and NAME.gz for each file."""
    manifest = {
        "format": FORMAT_VERSION,
        "started": min(portion.started for portion in snapshot.portions.values()),
        "finished": min(portion.finished for portion in snapshot.portions.values()),
        "fingerprint": snapshot.fingerprint.settings,
        "routes_fingerprint": snapshot.fingerprint.routes,
        "has_absolute_urls": snapshot.has_absolute_urls,
        "files": {name: file.version for name, file in snapshot.files.items()},
        "sources": {name: {key: getattr(p, key) for key in _STORED_FIELDS} for name, p in snapshot.portions.items()},
    }
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("manifest.json", json.dumps(manifest))
        for name, file in snapshot.files.items():
            archive.writestr(f"{name}.gz", file.gzipped)
    return buffer.getvalue()


def load(data: bytes) -> Snapshot:
    """Raises if the archive is damaged, which its checksums reveal, or is of another format."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        manifest = json.loads(archive.read("manifest.json"))
        if manifest["format"] != FORMAT_VERSION:
            raise ValueError(f"it is of format {manifest['format']!r}, and this release reads {FORMAT_VERSION}")
        files = {name: File(archive.read(f"{name}.gz"), version) for name, version in manifest["files"].items()}
    as_one = {"started": manifest["started"], "finished": manifest["finished"], "urls": 0, "pages": {}, "recent": []}
    portions = {name: _portion(stored) for name, stored in (manifest.get("sources") or {"": as_one}).items()}
    fingerprint = Fingerprint(manifest["fingerprint"], manifest.get("routes_fingerprint"))
    return Snapshot(files, fingerprint, portions, manifest["has_absolute_urls"])


def _portion(stored: dict[str, Any]) -> SourceResult:
    portion = SourceResult(**{key: stored[key] for key in _STORED_FIELDS if key in stored})
    # A time in the future means that one of the two clocks is wrong. It then counts as that far in the past.
    age = abs(clock.now() - (portion.failed_at or portion.finished))
    return portion._replace(recent=[FeedItem(*item) for item in portion.recent], tried_here=clock.steady() - age)
