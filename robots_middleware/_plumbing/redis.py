"""A Redis that workers share, and can do without."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

import redis
from redis.backoff import NoBackoff
from redis.exceptions import AskError, RedisClusterException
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
        # A site's own URL often ends in ?decode_responses=True, and what we store is not text.
        self._url = re.sub(r"(?<=[?&])decode_responses=[^&]*&?", "", url)
        # The URL may hold a password, so no message repeats it.
        try:
            self._connect(redis.Redis)
            pool = self.client.connection_pool
            pool.connection_class(**pool.connection_kwargs)  # It does not connect, but it refuses an unknown option.
        except ValueError as error:
            cause = f" ({error})" if "Invalid value for" in str(error) else ""
            raise PolicyError(f"store: not a valid Redis URL{cause}; write it as 'redis://host:6379/0'") from None
        except (TypeError, redis.RedisError) as error:
            cause = str(error).rpartition("got ")[2]
            hint = "; options for TLS need 'rediss://'" if "ssl" in cause else "; correct it"
            raise PolicyError(f"store: an option in the Redis URL cannot be used ({cause}){hint}") from None
        self._retry_at: float | None = None
        self.last_failure = ""

    def _connect(self, kind: Any) -> None:
        # A connection that Redis has dropped is opened again at once. A slow one is not waited for twice.
        retry = Retry(NoBackoff(), 1, supported_errors=(redis.ConnectionError,))
        self.client, self.bulk_client = [
            kind.from_url(self._url, socket_connect_timeout=TIMEOUT, socket_timeout=timeout, retry=retry)
            for timeout in (TIMEOUT, BULK_TIMEOUT)
        ]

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
            result = self._on_the_right_node(work)
        except (redis.RedisError, RedisClusterException, OSError) as error:
            self._failed(error)
            return None
        if self._retry_at is not None:
            self._retry_at, self.last_failure = None, ""
            log.info("Redis is answering again.")
        return result

    def _on_the_right_node(self, work: Callable[[], T]) -> T:
        """`work` must look the client up anew. A URL does not tell whether it is a cluster's, but the answer does."""
        try:
            return work()
        except redis.ResponseError as error:
            if not (isinstance(error, AskError) or "MOVED" in str(error)):
                raise
        self._connect(redis.RedisCluster)
        return work()

    def _failed(self, error: Exception) -> None:
        refuses = isinstance(error, redis.ResponseError | redis.AuthenticationError)
        failure = f"Redis {'refuses' if refuses else 'is not answering'} ({type(error).__name__}: {error})"
        if self._retry_at is None and failure != self.last_failure:
            log.warning("%s. This process carries on from its own memory.", failure)
        self.last_failure = failure
        # One that is full or read-only refuses a write at once, and can still be read.
        self._retry_at = None if isinstance(error, redis.ResponseError) else clock.monotonic() + RETRY_PAUSE
