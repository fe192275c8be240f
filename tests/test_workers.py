"""Pages are served while a sitemap is built, under every worker model."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from .support.clients import eventually
from .support.servers import app_server

pytestmark = pytest.mark.processes


@pytest.mark.parametrize(
    "server", ["gunicorn-sync", "gunicorn", "gunicorn-gevent", "uvicorn", "granian-asgi", "granian-wsgi"]
)
def test_a_build_neither_fails_nor_stalls_a_page(server):
    app = "asgi" if server in ("uvicorn", "granian-asgi") else "wsgi"
    with app_server(server, f"tests.support.building_app:{app}") as running, ThreadPoolExecutor() as pool:

        def get(path):
            return httpx.get(running.url + path, timeout=60)

        crawl = pool.submit(eventually, lambda: get("/sitemap.xml").status_code == 200, 60)
        while not crawl.done():
            assert get("/").text == "page"
        crawl.result()
        assert "/async</loc>" in get("/sitemap-async-1.xml").text
