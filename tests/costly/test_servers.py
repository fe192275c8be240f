"""The budget on real servers: across a worker's end, and when a client leaves."""

import re
import subprocess
import sys

import httpx
import pytest

from ..support.clients import BROWSER, eventually
from ..support.servers import ENVIRONMENT, ROOT, app_server, free_port, listening

pytestmark = pytest.mark.processes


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


def test_one_killed_worker_is_an_accident_and_two_in_a_row_are_a_flood(tmp_path):
    options = {"env": {"PAGE_SECONDS": "0.02", "TMPDIR": str(tmp_path)}}
    with app_server("gunicorn-sync", "benchmarks.costly_apps:wsgi()", "--timeout", "1", **options) as server:
        statuses = [
            get(server.url + path) for path in ("/report/9", "/search", "/report/9", "/report/9", "/search", "/")
        ]
    assert [status or 500 for status in statuses] == [500, 200, 500, 500, 429, 200]
    assert len(list(tmp_path.glob("robots_middleware-*/*"))) == 1


@pytest.mark.parametrize(
    ("server", "framework"),
    [("gunicorn", "flask"), ("gunicorn-gevent", "flask"), ("uvicorn", "fastapi"), ("uvicorn", "django")],
)
def test_a_slow_download_costs_nothing(server, framework, tmp_path):
    app = ["tests.costly.apps:streaming_from_the_environment", "--factory"]
    app = app if server == "uvicorn" else [f"{app[0]}()"]
    with (
        app_server(server, *app, env={"FRAMEWORK": framework, "TMPDIR": str(tmp_path)}) as running,
        httpx.stream("GET", f"{running.url}/search", headers={"User-Agent": BROWSER}, timeout=30) as reply,
    ):
        next(chunks := reply.iter_bytes())
        assert httpx.get(f"{running.url}/running", timeout=30).text == "0"
        del chunks


def test_a_django_view_that_runs_on_after_its_client_has_left_is_counted(tmp_path):
    app = "tests.costly.apps:streaming_from_the_environment"
    with app_server("uvicorn", app, "--factory", env={"FRAMEWORK": "django"}) as running:

        def ask(path):
            return httpx.get(running.url + path, timeout=30).text

        ask("/running")
        with pytest.raises(httpx.ReadTimeout):
            httpx.get(f"{running.url}/search/stuck", headers={"User-Agent": BROWSER}, timeout=0.5)
        assert [ask("/running") for _ in range(5)] == ["1"] * 5
        ask("/unstick")
        eventually(lambda: ask("/running") == "0")


def test_the_examples_flood_is_turned_away():
    port = str(free_port())
    with listening([sys.executable, "-m", "example_apps", "--port", port], int(port)):
        command = [sys.executable, "-m", "example_apps.flood", "--port", port, "--seconds", "9"]
        printed = subprocess.check_output(command, cwd=ROOT, env=ENVIRONMENT, text=True)
    assert re.search(r"(?m)^ +\d+ +\d+ +[1-9]\d+ ", printed), printed  # It turned some away.
