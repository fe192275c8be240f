"""Makes Crawl-delay real: a small burst, then one request for each delay."""

import math
import threading
from collections import defaultdict, deque
from typing import TYPE_CHECKING

from limits import RateLimitItemPerSecond
from limits.storage import RedisStorage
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
        if redis:
            pool = redis.client.connection_pool
            self._shared = MovingWindowRateLimiter(
                RedisStorage("redis://", connection_pool=pool, key_prefix=redis.key("throttle"))
            )
        super().__init__()

    def _reset(self) -> None:
        self._lock = threading.Lock()
        # By allowance, the times of the requests in the window. Not the wall clock's, which may be set back.
        self._recent: defaultdict[str, deque[float]] = defaultdict(deque)

    def spend(self, allowance: str, delay: float) -> Steps[int]:
        """Count a request. The result is 0, or else the seconds until the next one may be made."""
        # Windows are whole seconds. Rounding the amount up means a bot that keeps the delay is never slowed.
        delay = min(max(delay, 0.001), MAX_DELAY)
        window = max(1, math.floor(delay * BURST))
        amount, redis, wait = math.ceil(window / delay), self._redis, None
        if redis:
            wait = yield from redis.in_time(lambda: self._spend_shared(allowance, amount, window))
        return self._spend_here(allowance, amount, window) if wait is None else wait

    def _spend_here(self, allowance: str, amount: int, window: int) -> int:
        with self._lock:
            now, recent = clock.monotonic(), self._recent[allowance]
            while recent and recent[0] <= now - window:
                recent.popleft()
            if len(recent) >= amount:
                return max(1, math.ceil(recent[0] + window - now))
            recent.append(now)
            return 0

    def _spend_shared(self, allowance: str, amount: int, window: int) -> int:
        limit = RateLimitItemPerSecond(amount, window)
        if self._shared.hit(limit, allowance):
            return 0
        wait = math.ceil(self._shared.get_window_stats(limit, allowance).reset_time - clock.now())
        if wait > window + 1:
            # The requests were counted in what is now the future, so a clock has been set back.
            self._shared.clear(limit, allowance)
            return 0
        return max(1, wait)
