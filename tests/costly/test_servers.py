"""The budget on real servers: across a worker's end, and when a client leaves."""

import os
import shutil
import subprocess
import sys

import httpx
import pytest

from robots_middleware.costly import _saved_state

from ..support.clients import BROWSER, eventually
from ..support.servers import ENVIRONMENT, ROOT, app_server, free_port, listening


def get(url):
    try:
        return httpx.get(url, headers={"User-Agent": BROWSER}, timeout=30).status_code
    except httpx.TransportError:
        return None


def test_the_debt_outlives_a_worker_that_is_recycled(tmp_path):
    pytest.importorskip("flask_wtf")
    with app_server(
        "gunicorn-sync", "tests.costly.apps:flask_site()", "--max-requests", "2", env={"TMPDIR": str(tmp_path)}
    ) as server:
        assert [get(f"{server.url}/search/slow") for _ in range(6)] == [200, *[429] * 5]
        assert (server.log().count("Booting worker") >= 3, server.log().count("over their budget")) == (True, 1)


def test_the_debt_outlives_a_worker_that_is_killed_for_a_slow_page(tmp_path):
    environment = {"PAGE_SECONDS": "30", "TMPDIR": str(tmp_path)}
    with app_server("gunicorn-sync", "benchmarks.costly_apps:wsgi()", "--timeout", "2", env=environment) as server:
        assert get(f"{server.url}/search") in (500, None)
        assert [get(server.url + path) for path in ("/search", "/")] == [429, 200]


def test_saved_budget_1_opens(tmp_path, monkeypatch):
    shutil.copy(ROOT / "tests" / "stored" / "budget.v1", tmp_path)
    monkeypatch.setattr(_saved_state, "_is_replaceable_worker", lambda: True)
    monkeypatch.setattr(_saved_state, "_lock_a_file", lambda name: os.open(tmp_path / "budget.v1", os.O_RDWR))
    assert _saved_state.SavedState("site").read() == _saved_state.State(-2.5, 1000.0, 1, 40, 999.5)


@pytest.mark.parametrize(
    ("server", "framework"),
    [("gunicorn", "flask"), ("gunicorn-gevent", "flask"), ("uvicorn", "fastapi"), ("uvicorn", "django")],
)
def test_a_stream_counts_until_its_client_leaves(server, framework, tmp_path):
    app = ["tests.costly.apps:streaming_from_the_environment", "--factory"]
    app = app if server == "uvicorn" else [f"{app[0]}()"]
    with app_server(server, *app, env={"FRAMEWORK": framework, "TMPDIR": str(tmp_path)}) as running:

        def count():
            return httpx.get(f"{running.url}/running", timeout=30).text

        with httpx.stream("GET", f"{running.url}/search", headers={"User-Agent": BROWSER}, timeout=30) as reply:
            next(chunks := reply.iter_bytes())
            assert count() == "1"
            del chunks
        eventually(lambda: count() == "0")


def test_the_example_stays_up_under_its_flood():
    port = str(free_port())
    with listening([sys.executable, "-m", "example_apps", "--port", port], int(port)):
        command = [sys.executable, "-m", "example_apps.flood", "--port", port, "--seconds", "3"]
        printed = subprocess.check_output(command, cwd=ROOT, env=ENVIRONMENT, text=True)
    assert ("no answer" in printed, printed.endswith("press the button: 1\n")) == (False, True), printed
