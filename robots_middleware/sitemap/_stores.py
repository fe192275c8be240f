"""Where workers share snapshots, and the changes that IndexNow has yet to accept: a directory, or Redis."""

import os
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from .._plumbing import clock
from .._plumbing.errors import log
from .._plumbing.files import write_whole
from .._plumbing.reloading import Progress
from .._plumbing.responses import digest
from .._plumbing.waiting import start
from ._snapshot import FORMAT_VERSION

if TYPE_CHECKING:
    from .._plumbing.redis import SharedRedis

T = TypeVar("T")

# A builder that has made no progress for this long no longer holds the others back.
HANG_SECONDS = 30.0
# A builder renews its lock in Redis, so this is how long the others wait for one that was killed.
LOCK_SECONDS = 6
KEEP_SECONDS = 30 * 86_400


class Stored(NamedTuple):
    stamp: object = None  # changes whenever the data does
    data: bytes | None = None  # None if there is none, or if the caller has it already


class _Held(NamedTuple):
    renew: Callable[[], object] = lambda: None
    release: Callable[[], object] = lambda: None


class Store(ABC):
    """`key` names one sitemap. A method that fails raises OSError, unless it says otherwise."""

    @abstractmethod
    def read(self, key: str, known_stamp: object = None) -> Stored: ...

    @abstractmethod
    def write(self, key: str, data: bytes) -> None:
        """Replace the snapshot whole, or leave the previous one."""

    @abstractmethod
    def note_refresh(self, source: str, when: float) -> None:
        """The empty name stands for every source."""

    @abstractmethod
    def refreshed(self, sources: Iterable[str]) -> dict[str, float]: ...

    @abstractmethod
    def note_start(self, key: str) -> int:
        """Returns how many builds in a row have begun and not ended."""

    @abstractmethod
    def note_end(self, key: str) -> None: ...

    @abstractmethod
    def put_unsent(self, key: str, name: str, batch: bytes | None) -> None:
        """None removes the batch."""

    @abstractmethod
    def list_unsent(self, key: str) -> list[str]: ...

    @abstractmethod
    def get_unsent(self, key: str, name: str) -> bytes: ...

    @abstractmethod
    def _try_lock(self, key: str, waiting_since: float) -> _Held | None: ...

    @contextmanager
    def lock(self, key: str, progress: Progress) -> Iterator[None]:
        """Wait to be the only one at work. A holder that dies or hangs loses the lock."""
        waiting_since = clock.now()
        while (held := self._try_lock(key, waiting_since)) is None:
            progress.count += 1
            time.sleep(0.05)
        finished = threading.Event()

        def keep() -> None:
            try:
                while not (finished.wait(min(LOCK_SECONDS, HANG_SECONDS) / 12) or progress.hung):
                    held.renew()
            finally:
                held.release()

        keeper = start(keep)
        try:
            yield
        finally:
            finished.set()
            keeper.result()


class DirectoryStore(Store):
    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def __str__(self) -> str:
        return str(self._directory)

    def _snapshot(self, key: str) -> Path:
        return self._directory / f"sitemap-{key}.v{FORMAT_VERSION}.zip"

    def _refresh_mark(self, source: str) -> Path:
        return self._directory / (f"refreshed-{source}.v1" if source else "refreshed.v1")

    def _build_mark(self, key: str) -> Path:
        """Its size counts the builds that have not ended."""
        return self._directory / f"building-{key}.v1"

    def read(self, key: str, known_stamp: object = None) -> Stored:
        with suppress(FileNotFoundError), open(self._snapshot(key), "rb") as file:
            status = os.fstat(file.fileno())
            stamp = status.st_ino, status.st_mtime_ns, status.st_size
            return Stored(stamp, None if stamp == known_stamp else file.read())
        return Stored()

    def write(self, key: str, data: bytes) -> None:
        write_whole(self._directory, [(self._snapshot(key).name, data)])

    def note_refresh(self, source: str, when: float) -> None:
        self._directory.mkdir(parents=True, exist_ok=True)
        self._refresh_mark(source).touch()
        os.utime(self._refresh_mark(source), (when, when))

    def refreshed(self, sources: Iterable[str]) -> dict[str, float]:
        return {source: _modified(self._refresh_mark(source)) for source in sources}

    def note_start(self, key: str) -> int:
        with open(self._build_mark(key), "ab") as mark:
            return mark.tell() + mark.write(b".") - 1

    def note_end(self, key: str) -> None:
        self._build_mark(key).unlink(missing_ok=True)

    def put_unsent(self, key: str, name: str, batch: bytes | None) -> None:
        if batch is None:
            (self._directory / f"unsent-{key}-{name}.v1.gz").unlink(missing_ok=True)
        else:
            write_whole(self._directory, [(f"unsent-{key}-{name}.v1.gz", batch)])

    def list_unsent(self, key: str) -> list[str]:
        paths = self._directory.glob(f"unsent-{key}-*.v1.gz")
        return sorted(path.name.removeprefix(f"unsent-{key}-").removesuffix(".v1.gz") for path in paths)

    def get_unsent(self, key: str, name: str) -> bytes:
        return (self._directory / f"unsent-{key}-{name}.v1.gz").read_bytes()

    def _try_lock(self, key: str, waiting_since: float) -> _Held | None:
        from filelock import FileLock, Timeout

        lock = FileLock(self._directory / f"sitemap-{key}.lock", thread_local=False)
        # Its time is the holder's last sign of life. Those who wait would change that of the lock's own file.
        mark = self._directory / f"alive-{key}.v1"

        def show_life() -> None:
            with suppress(OSError):
                mark.touch()

        def release() -> None:
            with suppress(OSError):
                mark.unlink()
            lock.release()

        try:
            lock.acquire(blocking=False)
        except Timeout:
            # A process that is frozen as a whole can neither show life nor let go.
            if clock.now() - max(_modified(mark), waiting_since) < HANG_SECONDS:
                return None
            log.warning(
                "The process that holds %s has made no progress for %g s. Going on without it.",
                lock.lock_file,
                HANG_SECONDS,
            )
            return _Held()
        show_life()
        return _Held(show_life, release)


def _modified(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except FileNotFoundError:
        return 0


class RedisStore(Store):
    """That Redis is away is logged once, where it is reached. Here it is a ConnectionError."""

    def __init__(self, redis: "SharedRedis") -> None:
        self._redis = redis

    def __str__(self) -> str:
        return "Redis"

    def _do(self, work: Callable[[], T]) -> Any:
        result = self._redis.attempt(lambda: [work()])
        if result is None:
            raise ConnectionError("Redis is not answering")
        return result[0]

    def _set_fields(self, name: str, fields: dict[str, Any]) -> None:
        key = self._redis.key(name)
        transaction: Any = self._redis.bulk_client.pipeline()
        self._do(transaction.hset(key, mapping=fields).expire(key, KEEP_SECONDS).execute)

    def _refresh_key(self, source: str) -> str:
        return self._redis.key(f"refreshed:{source}" if source else "refreshed")

    def read(self, key: str, known_stamp: object = None) -> Stored:
        redis, name = self._redis, self._redis.key(f"sitemap:{key}")
        stamp = self._do(lambda: redis.client.hget(name, "stamp"))
        is_new = stamp not in (None, known_stamp)
        return Stored(stamp, self._do(lambda: redis.bulk_client.hget(name, "data")) if is_new else None)

    def write(self, key: str, data: bytes) -> None:
        self._set_fields(f"sitemap:{key}", {"stamp": digest(data), "data": data})

    def note_refresh(self, source: str, when: float) -> None:
        redis = self._redis
        # The caller may be serving a person, who must not wait for Redis. A script's exit does wait.
        threading.Thread(
            target=redis.attempt,
            args=[lambda: redis.client.set(self._refresh_key(source), when, ex=KEEP_SECONDS)],
            daemon=False,
        ).start()

    def refreshed(self, sources: Iterable[str]) -> dict[str, float]:
        keys = {source: self._refresh_key(source) for source in sources}
        times = self._do(lambda: self._redis.client.mget(list(keys.values())))
        return {source: float(when or 0) for source, when in zip(keys, times, strict=True)}

    def note_start(self, key: str) -> int:
        name = self._redis.key(f"building:{key}")
        transaction: Any = self._redis.client.pipeline()
        return int(self._do(transaction.incr(name).expire(name, KEEP_SECONDS).execute)[0]) - 1

    def note_end(self, key: str) -> None:
        self._do(lambda: self._redis.client.delete(self._redis.key(f"building:{key}")))

    def put_unsent(self, key: str, name: str, batch: bytes | None) -> None:
        if batch is None:
            self._do(lambda: self._redis.client.hdel(self._redis.key(f"unsent:{key}"), name))
        else:
            self._set_fields(f"unsent:{key}", {name: batch})

    def list_unsent(self, key: str) -> list[str]:
        return sorted(map(bytes.decode, self._do(lambda: self._redis.client.hkeys(self._redis.key(f"unsent:{key}")))))

    def get_unsent(self, key: str, name: str) -> bytes:
        return bytes(self._do(lambda: self._redis.bulk_client.hget(self._redis.key(f"unsent:{key}"), name)) or b"")

    def _try_lock(self, key: str, waiting_since: float) -> _Held | None:
        redis = self._redis
        lock = redis.client.lock(redis.key(f"lock:{key}"), timeout=LOCK_SECONDS, thread_local=False)
        if not self._do(lambda: lock.acquire(blocking=False)):
            return None
        return _Held(
            lambda: redis.attempt(lambda: lock.owned() and lock.reacquire()),
            lambda: redis.attempt(lambda: lock.owned() and lock.release()),
        )
