"""Runs the tests that use Django's database once more, on a real PostgreSQL."""

import glob
import os
import shutil
import subprocess
import sys
import tempfile

import pytest

from .support.clients import eventually
from .support.servers import ENVIRONMENT, ROOT, free_port, listening

pytestmark = pytest.mark.processes


def test_on_postgresql():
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
            tests = "tests/django_adapter tests/editor --ignore tests/editor/test_browser.py"
            result = subprocess.run(
                [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *tests.split()],
                cwd=ROOT,
                env=ENVIRONMENT | {"ROBOTS_TEST_POSTGRES_PORT": str(port)},
                capture_output=True,
                text=True,
            )
            # Shut down in order, so that it gives back its shared memory.
            server.terminate()
            server.wait(60)
    assert result.returncode == 0, result.stdout
    assert "skipped" not in result.stdout
