"""Makes Crawl-delay real: a small burst, then one request for each delay."""

import math
from typing import TYPE_CHECKING

from limits import RateLimitItemPerSecond
from limits.storage import MemoryStorage, RedisStorage
from limits.strategies import MovingWindowRateLimiter

from .._plumbing import clock
from .._plumbing.waiting import PerProcess, Steps

if TYPE_CHECKING:
    from .._plumbing.redis import SharedRedis

BURST = 5
MAX_DELAY = 86_400


class Throttle(PerProcess):
    def __init__(self, redis: "SharedRedis | None") -> None:
        self._redis = redis
        self._shared = redis and MovingWindowRateLimiter(
            RedisStorage("redis://", connection_pool=redis.client.connection_pool, key_prefix=redis.key("throttle"))
        )
        super().__init__()

    def _reset(self) -> None:
        self._local = MovingWindowRateLimiter(MemoryStorage())

    def spend(self, allowance: str, delay: float) -> Steps[int]:
        """Count a request. The result is 0, or else the seconds until the next one may be made."""
        # Windows are whole seconds. Rounding the amount up means a bot that keeps the delay is never slowed.
        delay = min(max(delay, 0.001), MAX_DELAY)
        window = max(1, math.floor(delay * BURST))
        limit = RateLimitItemPerSecond(math.ceil(window / delay), window)

        def spend_from(limiter: MovingWindowRateLimiter) -> int:
            if limiter.hit(limit, allowance):
                return 0
            return max(1, math.ceil(limiter.get_window_stats(limit, allowance).reset_time - clock.now()))

        redis, shared = self._redis, self._shared
        wait: int | None = None
        if redis and shared:
            wait = yield from redis.in_time(lambda: spend_from(shared))
        return spend_from(self._local) if wait is None else wait
