"""Run by `tox -e framework-suites`. Flask's and Starlette's own tests must fare the same with us on every app."""

import os
import re
import subprocess
import sys
import tarfile
from importlib.metadata import version
from pathlib import Path

import pytest

# Our middleware and the app refer to each other.
EXPECTED = {"flask": {"tests/test_basic.py::test_app_freed_on_zero_refcount"}, "starlette": set()}


def passing_tests(folder, *options):
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-rp",
        "--tb=no",
        "--continue-on-collection-errors",
        *options,
        "tests",
    ]
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parent)}
    output = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True).stdout
    return set(re.findall(r"(?m)^PASSED (.*)", output))


@pytest.mark.parametrize("name", EXPECTED)
def test_the_frameworks_own_suite(name, tmp_path):
    download = ["download", "-q", "--no-deps", "--no-binary", name, "-d", tmp_path, f"{name}=={version(name)}"]
    subprocess.run([sys.executable, "-m", "pip", *download], check=True)
    with tarfile.open(next(tmp_path.glob("*.tar.gz"))) as archive:
        archive.extractall(tmp_path, filter="data")
    folder = tmp_path / f"{name}-{version(name)}"
    # A few fail by themselves, with libraries that are newer than the release.
    alone, with_us = passing_tests(folder), passing_tests(folder, "-p", "on_every_app")
    print(f"{name}: {len(alone)} pass alone, and {len(alone & with_us)} of them with us")
    assert len(alone) > 400
    assert alone - with_us == EXPECTED[name]
