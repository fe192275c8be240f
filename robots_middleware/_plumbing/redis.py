"""A Redis that workers share, and can do without."""

from collections.abc import Callable
from typing import TypeVar

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from . import clock
from .errors import PolicyError, log
from .waiting import Steps, Wait, submit

T = TypeVar("T")

# The version of everything stored under it.
PREFIX = "robots_middleware:v1"
TIMEOUT = 0.25
# Sitemap snapshots run to megabytes.
BULK_TIMEOUT = 5.0
RETRY_PAUSE = 2.0


class SharedRedis:
    def __init__(self, url: str) -> None:
        try:
            self.client = _connect(url, TIMEOUT)
            self.bulk_client = _connect(url, BULK_TIMEOUT)
        except ValueError:
            # The URL may hold a password, so it is not repeated.
            raise PolicyError("store: not a valid Redis URL; write it as 'redis://host:6379/0'") from None
        self._retry_at: float | None = None

    @staticmethod
    def key(name: str) -> str:
        return f"{PREFIX}:{name}"

    def in_time(self, work: Callable[[], T]) -> Steps[T | None]:
        """As `attempt`, but the time limit covers all of the work's commands, and its wait for a free thread."""
        outcome = submit(lambda: self.attempt(work))
        yield Wait(outcome, TIMEOUT)
        if outcome.done():
            return outcome.result()
        outcome.cancel()
        return None

    def attempt(self, work: Callable[[], T]) -> T | None:
        """The result of the work, or None if Redis fails or has failed in the last moments."""
        if self._retry_at is not None:
            if clock.monotonic() < self._retry_at:
                return None
            # This call is the probe. The others keep away until it is known how it went.
            self._retry_at = clock.monotonic() + RETRY_PAUSE
        try:
            result = work()
        except (redis.RedisError, OSError) as error:
            was_up, self._retry_at = self._retry_at is None, clock.monotonic() + RETRY_PAUSE
            if was_up:
                log.warning("Redis is not answering (%s). This worker carries on from its own memory.", error)
            return None
        if self._retry_at is not None:
            self._retry_at = None
            log.info("Redis is answering again.")
        return result


def _connect(url: str, timeout: float) -> redis.Redis:
    # A connection that Redis has dropped is opened again at once. A slow one is not waited for twice.
    retry = Retry(NoBackoff(), 1, supported_errors=(redis.ConnectionError,))
    client = redis.Redis.from_url(url, socket_connect_timeout=TIMEOUT, socket_timeout=timeout, retry=retry)
    # A site's own URL often ends in ?decode_responses=True, and what we store is not text.
    client.connection_pool.connection_kwargs["decode_responses"] = False
    return client
