"""An app for real worker processes, set up through the environment.

Each build appends its process id to the file `builds`, and waits while the file `hold` exists.
"""

import os
import time
from pathlib import Path

from robots_middleware import Enforce, Group, Policy, Sitemap, wsgi

directory = Path(os.environ["WORK"])
store = os.environ.get("STORE")


def urls():
    with open(directory / "builds", "a") as builds:
        print(os.getpid(), file=builds)
    yield f"/built-by-{os.getpid()}-at-{time.time_ns()}"
    while (directory / "hold").exists():
        time.sleep(0.02)


def page(environ, start_response):
    start_response("200 OK", [("Content-Type", "text/plain")])
    return [b"page"]


policy = Policy(
    origin="https://site.test",
    rules=Group("AhrefsBot", crawl_delay=600),
    sitemap=Sitemap(urls),
    enforce=Enforce(throttle=True),
    store=store if not store or "://" in store else Path(store),
)
app = wsgi.RobotsMiddleware(page, policy)

if os.environ.get("BUILD_BEFORE_FORK"):
    import threading

    environ = {"REQUEST_METHOD": "GET", "PATH_INFO": "/sitemap.xml"}
    threading.Thread(target=app, args=[environ, lambda *reply: None], daemon=True).start()
    while not (directory / "builds").exists():
        time.sleep(0.02)
