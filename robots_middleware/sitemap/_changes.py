"""`submit_changes`: finds what differs between two snapshots, and tells IndexNow.

Changes go into the store before the snapshot that has them does, and leave it only when they have been accepted.
So a failure at any point may send a URL twice, but cannot lose one.
"""

import gzip
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from secrets import token_hex

from .._plumbing import clock
from .._plumbing.reloading import Progress
from .._plumbing.sources import taking_turns
from ._formats import unescape_url
from ._indexnow import BATCH
from ._seen import Seen
from ._snapshot import File, Snapshot
from ._stores import Store

# Tells of a batch that is not sent: in the log, or on the terminal.
Complain = Callable[[str], object]


def changed_urls(before: Snapshot, after: Snapshot, progress: Progress) -> Iterator[str]:
    """Those that were added or given another lastmod, and then those that were removed."""
    # A file that is in both cannot hold a change.
    unchanged = {file.version for file in before.pages()} & {file.version for file in after.pages()}
    old, new = ([file for file in snapshot.pages() if file.version not in unchanged] for snapshot in (before, after))

    def entries(files: list[File]) -> Iterable[tuple[bytes, bytes]]:
        for file in files:
            progress.count += 1
            yield from taking_turns(file.entries())

    known = Seen(entries(old))
    yield from (unescape_url(entry[0].decode()) for entry in entries(new) if entry not in known)
    known = Seen(url for url, _ in entries(new))
    yield from (unescape_url(url.decode()) for url, _ in entries(old) if url not in known)


def keep_for_sending(store: Store, key: str, urls: Iterable[str]) -> None:
    urls = iter(urls)
    while batch := list(islice(urls, BATCH)):
        store.put_unsent(key, f"{clock.now():017.6f}-{token_hex(4)}", gzip.compress("\n".join(batch).encode(), 3))


def send_kept(store: Store, key: str, folder: str, submit: Callable[[list[str]], None], complain: Complain) -> int:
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
            batch = _read_batch(store, key, name, folder, complain)
            if not batch:
                continue
            if len(urls) + len(batch) > BATCH:
                sent, names, urls = sent + flush(), [], {}
            names.append(name)
            urls |= dict.fromkeys(batch)
        return sent + flush()


def _read_batch(store: Store, key: str, name: str, folder: str, complain: Complain) -> list[str]:
    """Empty for one that cannot be sent. A damaged one is set aside, where it blocks no other."""
    try:
        data = store.get_unsent(key, name)
    except ConnectionError:
        raise
    except OSError as error:
        complain(f"The changes in batch {name} cannot be read, so they stay in {store}: {error}")
        return []
    with suppress(OSError, EOFError, zlib.error, UnicodeError):
        batch = gzip.decompress(data).decode().split()
        if batch and all(url.startswith(folder) for url in batch):
            return batch
    store.put_unsent(f"damaged-{key}", name, data)
    store.put_unsent(key, name, None)
    complain(
        f"A damaged batch of changes was not sent to IndexNow. It is set aside in {store} as damaged-{key}-{name}."
    )
    return []
