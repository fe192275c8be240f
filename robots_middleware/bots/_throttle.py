"""Makes Crawl-delay real: a small burst, then one request for each delay."""

import math
import threading
from collections import defaultdict, deque
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from limits import RateLimitItemPerSecond
from limits.storage import RedisStorage
from limits.strategies import MovingWindowRateLimiter

from .._plumbing import clock
from .._plumbing.waiting import PerProcess, Steps

if TYPE_CHECKING:
    from .._plumbing.redis import SharedRedis

BURST = 5
MAX_DELAY = 86_400


@lru_cache(maxsize=8)
def _limiter(client: Any, prefix: str) -> MovingWindowRateLimiter:
    class OnOurClient(RedisStorage):
        def get_connection(self, readonly: bool = False) -> Any:
            return client

    return MovingWindowRateLimiter(OnOurClient("redis://", key_prefix=prefix))


class Throttle(PerProcess):
    def __init__(self, redis: "SharedRedis | None") -> None:
        self._redis = redis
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
        assert self._redis is not None
        limit, shared = (
            RateLimitItemPerSecond(amount, window),
            _limiter(self._redis.client, self._redis.key("throttle")),
        )
        if shared.hit(limit, allowance):
            return 0
        wait = math.ceil(shared.get_window_stats(limit, allowance).reset_time - clock.now())
        if wait > window + 1:
            # The requests were counted in what is now the future, so a clock has been set back.
            shared.clear(limit, allowance)
            return 0
        return max(1, wait)
