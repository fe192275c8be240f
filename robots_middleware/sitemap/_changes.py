"""`submit_changes`: finds what differs between two snapshots, and tells IndexNow.

Changes go into the store before the snapshot that has them does, and leave it only when they have been accepted.
So a failure at any point may send a URL twice, but cannot lose one.
"""

import gzip
from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from secrets import token_hex

from .._plumbing import clock
from .._plumbing.reloading import Progress
from .._plumbing.sources import taking_turns
from ._formats import unescape_url
from ._indexnow import BATCH
from ._snapshot import File, Snapshot
from ._stores import Store


def changed_urls(before: Snapshot, after: Snapshot, progress: Progress) -> Iterator[str]:
    """Those that were added or given another lastmod, and then those that were removed."""
    # A file that is in both cannot hold a change.
    unchanged = {file.version for file in before.pages()} & {file.version for file in after.pages()}
    old, new = ([file for file in snapshot.pages() if file.version not in unchanged] for snapshot in (before, after))

    def entries(files: list[File]) -> Iterable[tuple[bytes, bytes]]:
        for file in files:
            progress.count += 1
            yield from taking_turns(file.entries())

    known = _Hashes(entries(old))
    yield from (unescape_url(entry[0].decode()) for entry in entries(new) if entry not in known)
    known = _Hashes(url for url, _ in entries(new))
    yield from (unescape_url(url.decode()) for url, _ in entries(old) if url not in known)


class _Hashes:
    """A set that keeps only a 64-bit hash of each member: 8 MB for a million, where a `set` of hashes takes 65."""

    def __init__(self, members: Iterable[object]) -> None:
        self._buckets = [array("q") for _ in range(256)]
        for number in map(hash, members):
            self._buckets[number & 255].append(number)
        self._buckets = [array("q", sorted(bucket)) for bucket in taking_turns(self._buckets)]

    def __contains__(self, member: object) -> bool:
        bucket = self._buckets[(number := hash(member)) & 255]
        place = bisect_left(bucket, number)
        return place < len(bucket) and bucket[place] == number


def keep_for_sending(store: Store, key: str, urls: Iterable[str]) -> None:
    urls = iter(urls)
    while batch := list(islice(urls, BATCH)):
        store.put_unsent(key, f"{clock.now():017.6f}-{token_hex(4)}", gzip.compress("\n".join(batch).encode(), 3))


def send_kept(store: Store, key: str, submit: Callable[[list[str]], None]) -> int:
    """Small batches are joined, and a URL that is in several of them goes once. Returns how many were sent."""
    sent, names, urls = 0, list[str](), dict[str, None]()

    def flush() -> int:
        submit(list(urls))
        for name in names:
            store.put_unsent(key, name, None)
        return len(urls)

    if not store.list_unsent(key):
        return 0
    # Sending has its own time limits, so nothing watches this progress.
    with store.lock(f"{key}-unsent", Progress()):
        for name in store.list_unsent(key):
            batch = gzip.decompress(store.get_unsent(key, name)).decode().split()
            if len(urls) + len(batch) > BATCH:
                sent, names, urls = sent + flush(), [], {}
            names.append(name)
            urls |= dict.fromkeys(batch)
        return sent + flush()
