"""Where workers share snapshots: a directory, or Redis."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from .._base.http import digest
from .._base.steps import start
from ._snapshot import FORMAT_VERSION

if TYPE_CHECKING:
    from .._base.redis import SharedRedis

# A builder renews its lock, so this is how long the others wait for one that was killed.
LOCK_SECONDS = 6
KEEP_SECONDS = 30 * 86_400


class Stored(NamedTuple):
    stamp: object = None  # changes whenever the data does
    data: bytes | None = None  # None if there is none, or if the caller has it already
    refreshed_at: float = 0


class Store(Protocol):
    def read(self, key: str, known_stamp: object) -> Stored: ...
    def write(self, key: str, data: bytes) -> None:
        """Replace the snapshot whole, or raise OSError and leave the previous one."""

    def lock(self, key: str) -> AbstractContextManager[Any]:
        """Wait to be the only builder. A holder that dies loses the lock."""

    def note_refresh(self, when: float) -> None: ...


def write_whole(path: Path, data: bytes) -> None:
    """Readers see the old content or the new, never a part. Writers of one path must take turns."""
    partial = stage(path, data)
    os.replace(partial, path)


def stage(path: Path, data: bytes) -> Path:
    """Write the data beside the path. The name is fixed, so killed writers do not leave a pile of these."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with open(partial, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
    except BaseException:
        partial.unlink(missing_ok=True)
        raise
    return partial


class DirectoryStore:
    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._refreshed = directory / f"refreshed.v{FORMAT_VERSION}"

    def __str__(self) -> str:
        return str(self._directory)

    def _path(self, key: str) -> Path:
        return self._directory / f"sitemap-{key}.v{FORMAT_VERSION}.zip"

    def read(self, key: str, known_stamp: object) -> Stored:
        refreshed_at = 0.0
        with suppress(FileNotFoundError):
            refreshed_at = self._refreshed.stat().st_mtime
        with suppress(FileNotFoundError), open(self._path(key), "rb") as file:
            status = os.fstat(file.fileno())
            stamp = status.st_ino, status.st_mtime_ns, status.st_size
            return Stored(stamp, None if stamp == known_stamp else file.read(), refreshed_at)
        return Stored(refreshed_at=refreshed_at)

    def write(self, key: str, data: bytes) -> None:
        self._directory.mkdir(parents=True, exist_ok=True)
        write_whole(self._path(key), data)

    def lock(self, key: str) -> AbstractContextManager[Any]:
        from filelock import FileLock

        return FileLock(self._directory / f"sitemap-{key}.lock")

    def note_refresh(self, when: float) -> None:
        self._directory.mkdir(parents=True, exist_ok=True)
        self._refreshed.touch()
        os.utime(self._refreshed, (when, when))


class RedisStore:
    def __init__(self, redis: "SharedRedis") -> None:
        self._redis = redis

    def __str__(self) -> str:
        return "Redis"

    def read(self, key: str, known_stamp: object) -> Stored:
        redis, name = self._redis, self._redis.key(f"sitemap:{key}")

        def read() -> Stored:
            queries = redis.client.pipeline(transaction=False)
            queries.hget(name, "stamp")
            queries.get(redis.key("refreshed"))
            stamp, refreshed_at = queries.execute()
            data: Any = None if stamp in (None, known_stamp) else redis.bulk_client.hget(name, "data")
            return Stored(stamp, data, float(refreshed_at or 0))

        return redis.attempt(read) or Stored(known_stamp)

    def write(self, key: str, data: bytes) -> None:
        name = self._redis.key(f"sitemap:{key}")
        transaction = self._redis.bulk_client.pipeline()
        transaction.hset(name, mapping={"stamp": digest(data), "data": data})
        transaction.expire(name, KEEP_SECONDS)
        if self._redis.attempt(transaction.execute) is None:
            raise ConnectionError("Redis is not answering")

    @contextmanager
    def lock(self, key: str) -> Iterator[None]:
        redis = self._redis
        lock = redis.client.lock(redis.key(f"lock:{key}"), timeout=LOCK_SECONDS, thread_local=False)
        while (held := redis.attempt(lambda: lock.acquire(blocking=False))) is False:
            time.sleep(0.05)
        if not held:
            # Redis is away, and each worker builds for itself.
            yield
            return
        finished = threading.Event()

        def keep() -> None:
            while not finished.wait(LOCK_SECONDS / 6):
                redis.attempt(lambda: lock.owned() and lock.reacquire())

        start(keep)
        try:
            yield
        finally:
            finished.set()
            redis.attempt(lambda: lock.owned() and lock.release())

    def note_refresh(self, when: float) -> None:
        redis = self._redis
        # The caller may be serving a person, who must not wait for Redis. A script's exit does wait.
        threading.Thread(
            target=redis.attempt,
            args=[lambda: redis.client.set(redis.key("refreshed"), when, ex=KEEP_SECONDS)],
            daemon=False,
        ).start()
