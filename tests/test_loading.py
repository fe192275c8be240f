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
ours = {{name: module for name, module in sys.modules.items() if name.startswith("robots_middleware")}}
print(json.dumps({{name.partition(".")[2]: len(open(m.__file__, "rb").readlines()) for name, m in ours.items()}}))
"""


def modules(**by_package):
    return {
        name for package, names in by_package.items() for name in [package, *(f"{package}.{n}" for n in names.split())]
    }


ALWAYS = {"", "policy"} | modules(
    _engine="engine own_files settings",
    _plumbing="clock errors packages patterns request response_end responses training_signal urls waiting wrapping",
    _site="framework hosts matcher rules settings site",
    bots="",
    robots_txt="_compose _document _group _lines _sections",
    sitemap="_options _plan",
    tags="_call_site _decorators _directives _marker _marks _merge _recording _registry _table _wrappers",
)
BY_ADAPTER = {
    "asgi": {"asgi", "_known_apps"} | modules(_protocols="asgi"),
    "wsgi": {"wsgi", "_known_apps"} | modules(_protocols="wsgi"),
    "starlette": modules(_protocols="asgi", starlette="_framework _hooks _tree"),
    "flask": modules(_protocols="wsgi", flask="_framework"),
    "django": modules(django="_middleware _project _responses _route_marks _tree apps"),
}
FOR_BOTS = modules(
    _engine="bot_check enforcer", _site="group_match", bots="_catalogue _identify _long_tail _options _user_agent"
)
RULES = 'rules=[Group("*", disallow="/cart/"), Group(package.bots.AI, disallow="/"), Group("bingbot", crawl_delay=5)]'
SET_UPS = {
    "tags": ("", set(), 4400),
    "rules, enforce and a sitemap": (
        f"{RULES}, enforce=True, sitemap=Sitemap(lambda: ['/'])",
        {*FOR_BOTS, "robots_txt._inherit", "robots_txt._narrowing"},
        5400,
    ),
    "costly": (
        'costly="/search"',
        FOR_BOTS
        | modules(_engine="costly_check", _site="costly_rules", bots="_roles _visitors", robots_txt="_narrowing")
        | modules(costly="_budget _button _guard _options _overload _page _pass _quick_paths _saved_state _spared"),
        6600,
    ),
}


@pytest.mark.parametrize("set_up", SET_UPS)
@pytest.mark.parametrize("adapter", BY_ADAPTER)
def test_what_a_worker_loads(adapter, set_up):
    settings, optional, most_lines = SET_UPS[set_up]
    result = python(WORKER.format(settings=settings), adapter)
    assert result.returncode == 0, result.stderr
    lines = json.loads(result.stdout)
    assert lines.keys() - ALWAYS - BY_ADAPTER[adapter] - optional == set()
    assert sum(lines.values()) <= most_lines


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
