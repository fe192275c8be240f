"""A million requests with ever-new paths, hosts and User-Agents under each server: errors, and memory. Linux only."""

import re
import sys
from pathlib import Path

import httpx

from .measure import table
from .servers import GRANIAN, GUNICORN, UVICORN, serving, wrk

REQUESTS = 1_000_000
# By then every cache is full.
WARM = 100_000
SCRIPT = str(Path(__file__).with_suffix(".lua"))
SERVERS = {
    "uvicorn, FastAPI": (UVICORN, "soaked_fastapi"),
    "gunicorn with 4 threads, Flask": (f"{GUNICORN} --threads 4", "soaked_flask"),
    "gunicorn with `--preload` and 2 workers, Flask": (f"{GUNICORN} --preload --workers 2", "soaked_flask"),
    "granian, FastAPI": (f"{GRANIAN} --interface asgi", "soaked_fastapi"),
}


def resident_megabytes(pid):
    """Of the process and its descendants."""
    process = Path(f"/proc/{pid}")
    children = [child for task in process.glob("task/*/children") for child in task.read_text().split()]
    own = int(re.search(r"VmRSS:\s*(\d+)", (process / "status").read_text())[1]) / 1024
    return own + sum(map(resident_megabytes, children))


def soak(command, app):
    with serving(command, app) as server:
        httpx.get(server.url, timeout=30)
        answered = errors = 0
        memory = []
        for goal in (WARM, REQUESTS // 2, REQUESTS):
            while answered < goal:
                # Doubled, so as to start past the requests that the last run left unanswered.
                count, _, report = wrk(server.url, 5, "-s", SCRIPT, "--timeout", "5s", arguments=[str(answered * 2)])
                assert count, report
                answered += count
                errors += int(re.search(r"errors: (\d+)$", report)[1])
            memory.append(resident_megabytes(server.pid))
        return [answered, errors + server.log().count("Traceback"), *memory]


if __name__ == "__main__":
    rows = [[name, *soak(*server)] for name, server in SERVERS.items()]
    table("Soak", ["", "Requests", "Errors", "MB at 100,000", "at 500,000", "at the end"], rows)
    sys.exit(any(row[2] for row in rows))
