"""Runs the tests that use Django's database once more, on a real PostgreSQL."""

import subprocess
import sys

import pytest

from .support.postgres import postgres
from .support.servers import ENVIRONMENT, ROOT

pytestmark = pytest.mark.processes


def test_on_postgresql():
    tests = "tests/django_adapter tests/editor --ignore tests/editor/test_browser.py"
    with postgres() as server:
        result = subprocess.run(
            [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *tests.split()],
            cwd=ROOT,
            env=ENVIRONMENT | {"ROBOTS_TEST_POSTGRES_PORT": str(server.port)},
            capture_output=True,
            text=True,
        )
    assert result.returncode == 0, result.stdout
    assert "skipped" not in result.stdout
