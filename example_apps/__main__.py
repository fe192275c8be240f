"""Serves one of the example blogs on this machine."""

import argparse
import importlib
import sys

ASGI = ("fastapi", "starlette", "asgi")
WSGI = ("flask", "django", "werkzeug")

parser = argparse.ArgumentParser(prog="python -m example_apps", description=__doc__)
parser.add_argument("name", nargs="?", default="fastapi", choices=ASGI + WSGI)
parser.add_argument("--port", type=int, default=8000)
options = parser.parse_args()

example = importlib.import_module(f"example_apps.{options.name}_app")
app, url = example.app, f"http://127.0.0.1:{options.port}"
if options.name == "django":
    app, password = example.with_editor()
    print(f"The editor is at {url}/admin/robots_editor/robotstext/add/\nLog in as admin, with password {password}")
    print("Its database is temporary: what you save there is gone when you stop this server.\n")
print(
    f"""The {options.name} blog is at {url}. In another terminal, try:

  curl {url}/robots.txt
  curl {url}/sitemap.xml
  curl -i {url}/posts/next-week           # a draft: noindex
  curl -i {url}/account/                  # @noindex
  curl -i -A GPTBot {url}/posts/hello     # 403
  curl -i -A GPTBot {url}/robots.txt      # 200
  curl -i -A Googlebot {url}/posts/hello  # 200

To see it stay up while a scraper floods its search page:

  {sys.executable} -m example_apps.flood --port {options.port}
""",
    flush=True,
)
if options.name in ASGI:
    import uvicorn

    uvicorn.run(app, host="127.0.0.1", port=options.port)
else:
    from werkzeug.serving import run_simple

    run_simple("127.0.0.1", options.port, app, threaded=True)
