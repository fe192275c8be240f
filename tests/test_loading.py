"""What is not configured is not loaded."""

import json

import pytest

from .support.servers import python

pytestmark = pytest.mark.processes

WORKER = """
import json, sys
from tests.support.clients import GOOGLEBOT, Client
from robots_middleware import Group, Policy, Sitemap, noindex
import robots_middleware as package

stack, policy = sys.argv[1], Policy(origin="https://site.test", tags={{"/account/": "noindex"}}, {settings})
if stack == "starlette":
    import fastapi
    app = fastapi.FastAPI()
    app.add_middleware(package.starlette.RobotsMiddleware, policy=policy)
    app.get("/")(noindex(lambda: "page"))
elif stack == "flask":
    import flask
    app = flask.Flask("site")
    package.flask.Robots(app, policy)
    app.get("/")(noindex(lambda: "page"))
elif stack == "django":
    from django.conf import settings
    from django.core.wsgi import get_wsgi_application
    from django.http import HttpResponse
    from django.urls import path
    settings.configure(
        ROOT_URLCONF=__name__, ALLOWED_HOSTS=["*"], ROBOTS_POLICY=policy, INSTALLED_APPS=["robots_middleware.django"],
        MIDDLEWARE=["robots_middleware.django.RobotsMiddleware"],
    )
    urlpatterns, app = [path("", noindex(lambda request: HttpResponse()))], get_wsgi_application()
elif stack == "asgi":
    from starlette.responses import Response
    app = package.asgi.RobotsMiddleware(noindex(Response()), policy)
else:
    from werkzeug import Response
    app = package.wsgi.RobotsMiddleware(noindex(Response()), policy)
assert [Client(app).get("/", *agent).tags for agent in ((), (GOOGLEBOT,))] == [["noindex"]] * 2
print(json.dumps([name.partition(".")[2] for name in sys.modules if name.startswith("robots_middleware")]))
"""


RULES = 'rules=[Group("*", disallow="/cart/"), Group(package.bots.AI, disallow="/"), Group("bingbot", crawl_delay=5)]'
NEVER = (
    "_tools",
    "cli",
    "testing",
    "bots._verify",
    "bots._throttle",
    "_plumbing.redis",
    "django.editor",
    "sitemap._build",
)
# Each set-up, with the features that it does not use.
SET_UPS = {
    "tags": ("", ("costly", "_engine.bot_check", "_engine.visits", *NEVER)),
    "enforce and a sitemap": (
        f"{RULES}, enforce=True, sitemap=Sitemap(lambda: ['/'])",
        ("costly", "_engine.visits", *NEVER),
    ),
    "costly": ('costly="/search"', ("_engine.visits", *NEVER)),
}


@pytest.mark.parametrize("set_up", SET_UPS)
@pytest.mark.parametrize("adapter", ["asgi", "wsgi", "starlette", "flask", "django"])
def test_a_feature_that_is_not_configured_is_not_loaded(adapter, set_up):
    settings, unused = SET_UPS[set_up]
    result = python(WORKER.format(settings=settings), adapter)
    assert result.returncode == 0, result.stderr
    assert [name for name in json.loads(result.stdout) if name.startswith(unused)] == []


def test_a_worker_with_the_editor_loads_no_tool():
    script = """
import sys, django
from django.conf import settings
apps = [f"django.contrib.{name}" for name in ("admin", "auth", "contenttypes")]
settings.configure(INSTALLED_APPS=[*apps, "robots_middleware.django", "robots_middleware.django.editor"])
django.setup()
print("robots_middleware.django.editor.admin" in sys.modules, "robots_middleware._tools" in sys.modules)
"""
    assert python(script).stdout == "True False\n"
