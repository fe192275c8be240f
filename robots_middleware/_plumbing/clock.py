"""The one place that tells the time. Call these through the module, so that a test or a replay can replace them."""

import time

# Seconds since 1970, for times that pass between processes.
now = time.time
# Seconds from any starting point, for durations.
monotonic = time.monotonic
