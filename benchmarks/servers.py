"""Starts a server on loopback, and loads it with wrk."""

import re
import shutil
import subprocess
import sys
from contextlib import contextmanager

from tests.support.servers import free_port, listening

APPS = "benchmarks.served_apps"
UVICORN = "uvicorn --factory {apps}:{app} --port {port} --no-access-log --log-level warning"
GUNICORN = "gunicorn {apps}:{app}() --bind 127.0.0.1:{port} --log-level warning"
GRANIAN = "granian --factory {apps}:{app} --port {port} --log-level warning"


@contextmanager
def serving(command, app):
    port = free_port()
    with listening([sys.executable, "-m", *command.format(apps=APPS, app=app, port=port).split()], port) as server:
        yield server


def wrk(url, seconds, *options, arguments=()):
    """The number of requests answered, their rate, and all that wrk printed."""
    program = shutil.which("wrk") or sys.exit("This benchmark needs wrk on the PATH.")
    report = subprocess.check_output([program, "-t1", "-c16", f"-d{seconds}s", *options, url, *arguments], text=True)
    return (
        int(re.search(r"(\d+) requests in", report)[1]),
        float(re.search(r"Requests/sec:\s*(\S+)", report)[1]),
        report,
    )
