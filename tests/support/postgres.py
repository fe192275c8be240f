"""A PostgreSQL of the tests' own."""

import glob
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager

import pytest

from .clients import eventually
from .servers import free_port, listening


@contextmanager
def postgres():
    """Gives the server's process, with its `port`."""
    pytest.importorskip("psycopg")
    initdb = max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=None) or shutil.which("initdb")
    if initdb is None:
        pytest.skip("PostgreSQL is not installed")
    programs, port = os.path.dirname(os.path.realpath(initdb)), free_port()
    # PostgreSQL refuses to run as root.
    user = "postgres" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as directory:
        if user:
            shutil.chown(directory, user)
        create = [initdb, "-D", directory, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run(create, user=user, cwd=directory, check=True, capture_output=True)
        serve = [f"{programs}/postgres", "-D", directory, "-h", "127.0.0.1", "-p", str(port), "-k", directory, "-F"]
        with listening(serve, port, cwd=directory, user=user) as server:
            eventually(lambda: "ready to accept connections" in server.log())
            server.port = port
            try:
                yield server
            finally:
                stop(server)


def stop(server):
    """In order, so that it gives back its shared memory, but without waiting for its clients."""
    server.send_signal(signal.SIGINT)
    server.wait(60)
