"""What the two benchmarks of costly URLs share: the servers, and a figure for a person's wait."""

import asyncio
import statistics
import sys
import tempfile
from contextlib import contextmanager

from example_apps.flood import PATIENCE, ask
from tests.support.servers import free_port, listening

SYNC = "gunicorn benchmarks.costly_apps:wsgi() --bind 127.0.0.1:{port} --log-level warning"
SERVERS = {
    "sync": SYNC,
    "8 threads": f"{SYNC} --threads 8",
    "gevent": f"{SYNC} --worker-class gevent",
    "uvicorn": "uvicorn --factory benchmarks.costly_apps:asgi --port {port} --log-level warning",
}


@contextmanager
def serving(command, **environment):
    port = free_port()
    with (
        tempfile.TemporaryDirectory() as bytecode,
        listening(
            [sys.executable, "-m", *command.format(port=port).split()],
            port,
            # As on a deployed site, a new worker finds its modules compiled.
            env=environment | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": bytecode},
        ),
    ):
        while asyncio.run(ask(port, "/")).status != 200:
            pass
        yield port


def percentile_95(answers):
    waits = [answer.seconds if answer.status == 200 else PATIENCE for answer in answers]
    wait = statistics.quantiles(waits, n=20, method="inclusive")[-1]
    return f"over {PATIENCE}" if wait >= PATIENCE else f"{wait:.2f}"
