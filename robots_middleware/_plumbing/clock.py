"""The one place that tells the time. Call these through the module, so that a test or a replay can replace them."""

import time

# Seconds since 1970, for times that pass between processes.
now = time.time
# Seconds from any starting point, for durations.
monotonic = time.monotonic

_lead = _last_gap = now() - monotonic()


def steady() -> float:
    """For times that stay in this process. It never goes back, and it counts the time that a machine was suspended."""
    global _lead, _last_gap
    gap = now() - (ticks := monotonic())
    if gap > _last_gap + 1:
        _lead += gap - _last_gap
    _last_gap = gap
    return ticks + _lead
