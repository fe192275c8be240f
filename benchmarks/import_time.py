"""How long an import takes in a new interpreter, with compiled files already on disk."""

import subprocess
import sys

from .measure import table, target

TIMED = "import time; started = time.perf_counter(); import {}; print(time.perf_counter() - started)"
MODULES = ("starlette.applications", "robots_middleware")

if __name__ == "__main__":
    runs = [
        [float(subprocess.check_output([sys.executable, "-c", TIMED.format(m)])) for m in MODULES] for _ in range(20)
    ]
    theirs, ours = (min(times) * 1000 for times in zip(*runs, strict=True))
    table("Import", ["", "ms"], zip(MODULES, (theirs, ours), strict=True))
    target("Times faster than starlette.applications", theirs / ours, 2)
