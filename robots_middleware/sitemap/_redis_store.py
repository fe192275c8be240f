"""A store in Redis, for a fleet. Each command names one key, so that a cluster accepts it."""

from collections.abc import Callable, Iterable
from typing import Any

from .._plumbing.redis import SharedRedis
from .._plumbing.responses import digest
from . import _stores
from ._stores import Held, Store, Stored

KEEP_SECONDS = 30 * 86_400


class RedisStore(Store):
    """A failure is logged once, where Redis is reached. Here it is a ConnectionError that names the cause."""

    is_remote = True

    def __init__(self, redis: SharedRedis) -> None:
        self._redis = redis

    def __str__(self) -> str:
        return "Redis"

    def _do(self, name: str, work: Callable[[Any, str], object], *, bulk: bool = False) -> Any:
        """`work` is given a client and the whole key."""
        redis = self._redis
        result = redis.attempt(lambda: [work(redis.bulk_client if bulk else redis.client, redis.key(name))])
        if result is None:
            raise ConnectionError(redis.last_failure)
        return result[0]

    def _set(self, name: str, value: str | float) -> None:
        self._do(name, lambda client, key: client.set(key, value, ex=KEEP_SECONDS))

    def _get(self, name: str) -> bytes:
        return bytes(self._do(name, lambda client, key: client.get(key)) or b"")

    def _set_fields(self, name: str, fields: dict[str, Any]) -> None:
        self._do(name, lambda client, key: client.hset(key, mapping=fields), bulk=True)
        self._do(name, lambda client, key: client.expire(key, KEEP_SECONDS))

    def _get_field(self, name: str, field: str, *, bulk: bool = False) -> Any:
        return self._do(name, lambda client, key: client.hget(key, field), bulk=bulk)

    def read(self, key: str, known_stamp: object = None) -> Stored:
        stamp = self._get_field(f"sitemap:{key}", "stamp")
        is_new = stamp not in (None, known_stamp)
        return Stored(stamp, self._get_field(f"sitemap:{key}", "data", bulk=True) if is_new else None)

    def write(self, key: str, data: bytes) -> None:
        self._set_fields(f"sitemap:{key}", {"stamp": digest(data), "data": data})

    def note_latest(self, site: str, key: str) -> None:
        self._set(f"latest:{site}", key)

    def latest(self, site: str) -> str | None:
        return self._get(f"latest:{site}").decode("ascii", "replace") or None

    def note_refresh(self, source: str, when: float) -> float:
        self._set(_refresh_name(source), when)
        return when

    def refreshed(self, sources: Iterable[str]) -> dict[str, float]:
        """In one round trip. It is not MGET, which a cluster refuses for keys in different slots."""
        names = list(sources)

        def read_all(client: Any, prefix: str) -> object:
            commands = client.pipeline(transaction=False)
            for source in names:
                commands.get(prefix + _refresh_name(source))
            return commands.execute()

        return {source: float(when or 0) for source, when in zip(names, self._do("", read_all), strict=True)}

    def put_unsent(self, key: str, name: str, batch: bytes | None) -> None:
        if batch is None:
            self._do(f"unsent:{key}", lambda client, key: client.hdel(key, name))
        else:
            self._set_fields(f"unsent:{key}", {name: batch})

    def list_unsent(self, key: str) -> list[str]:
        return sorted(map(bytes.decode, self._do(f"unsent:{key}", lambda client, key: client.hkeys(key))))

    def get_unsent(self, key: str, name: str) -> bytes:
        return bytes(self._get_field(f"unsent:{key}", name, bulk=True) or b"")

    def _try_lock(self, key: str, waiting_since: float) -> Held | None:
        def acquire(client: Any, key: str) -> object:
            lock = client.lock(key, timeout=_stores.LOCK_SECONDS, thread_local=False)
            return lock if lock.acquire(blocking=False) else None

        redis, lock = self._redis, self._do(f"lock:{key}", acquire)
        if lock is None:
            return None
        return Held(
            lambda: redis.attempt(lambda: lock.owned() and lock.reacquire()),
            lambda: redis.attempt(lambda: lock.owned() and lock.release()),
        )


def _refresh_name(source: str) -> str:
    return f"refreshed:{source}" if source else "refreshed"
