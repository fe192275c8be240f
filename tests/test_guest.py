"""We change only what the owner hands over, and other software that steps into a framework still works."""

import json

import pytest
from flask import Flask, get_template_attribute
from jinja2 import DictLoader

from robots_middleware import Policy
from robots_middleware.flask import Robots

from .support.servers import python

UNCHANGED = """
import json, sys, types
import django, django.core.asgi, django.core.wsgi, django.template, fastapi, flask, starlette, werkzeug
import django.conf

django.conf.settings.configure(
    ALLOWED_HOSTS=["*"], INSTALLED_APPS=["robots_middleware.django"],
    MIDDLEWARE=["django.middleware.common.CommonMiddleware", "robots_middleware.django.RobotsMiddleware"],
)

FUNCTIONS = types.FunctionType, classmethod, staticmethod, property

def functions():
    found = {}
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] in ("django", "fastapi", "flask", "starlette", "werkzeug"):
            holders = [module, *(each for each in vars(module).values() if issubclass(type(each), type))]
            for holder in holders:
                for key, value in vars(holder).items():
                    if type(value) in FUNCTIONS or key == "default_builtins":
                        found[f"{name}.{getattr(holder, '__name__')}.{key}"] = value
    return found

before = functions()
from robots_middleware import Policy, add_tags, noindex
from tests.support.clients import Client
from tests.support.stacks import BUILDERS, Page

def configure(**settings):
    django.test.override_settings(**settings).enable()

import django.test
django.setup()
data = noindex(lambda: "data")
for name, build in BUILDERS.items():
    pages = [Page("/", (noindex,)), Page("/a", run=lambda: data()), Page("/b", run=lambda: add_tags("none") or "")]
    client = Client(build(Policy(indexable=False), pages, configure))
    assert {client.get(page.path).status for page in pages} == {200}, name
after = functions()
print(json.dumps([len(before), [name for name in before if after.get(name) is not before[name]]]))
"""

UNDER_SENTRY = """
import fastapi, flask, sentry_sdk
from sentry_sdk.transport import Transport
from starlette.responses import PlainTextResponse
from robots_middleware import Policy, noindex, starlette
from robots_middleware.flask import Robots
from tests.support.clients import Client

events = []

class Kept(Transport):
    def capture_envelope(self, envelope):
        events.extend(filter(None, [envelope.get_event()]))

site, api, policy = flask.Flask("site"), fastapi.FastAPI(), Policy(tags={"/none": "noarchive"})
Robots(site, policy)
inner = site.wsgi_app
site.wsgi_app = lambda *request: inner(*request)
api.add_middleware(starlette.RobotsMiddleware, policy=policy)
sentry_sdk.init(dsn="http://key@127.0.0.1/1", transport=Kept, traces_sample_rate=1)

for app, respond in (site, flask.Response), (api, PlainTextResponse):
    @app.get("/below")
    @noindex
    def below(): return {"a": 1}

    @noindex
    @app.get("/above")
    def above(): return respond("page")

    @app.get("/data")
    def data(): return below()

    @app.get("/response")
    def response(): return above()

    @app.get("/public")
    def public():
        sentry_sdk.capture_message("seen")
        return respond(str(below()["a"]))

    for _ in range(2):
        found = [Client(app).get(path).tags for path in ("/below", "/above", "/data", "/response", "/public")]
        assert found == [["noindex"]] * 4 + [[]], found
print([event["request"]["url"].rpartition("/")[2] for event in events])
"""


@pytest.mark.processes
def test_no_function_of_a_framework_is_changed():
    result = python(UNCHANGED)
    assert result.returncode == 0, result.stderr
    looked_at, changed = json.loads(result.stdout)
    assert (looked_at > 5000, changed) == (True, [])


@pytest.mark.processes
def test_marks_work_under_sentry_and_it_sees_each_request():
    pytest.importorskip("sentry_sdk")
    result = python(UNDER_SENTRY)
    assert result.stdout == f"{['public'] * 4}\n", result.stderr


def test_flasks_settings_for_templates_count_although_they_come_later():
    Robots(app := Flask(__name__), Policy())
    app.config["TEMPLATES_AUTO_RELOAD"] = True
    app.jinja_loader = DictLoader({"a": "{% macro head() %}<head>{{ robots_meta() }}{% endmacro %}"})
    with app.app_context():
        assert (app.jinja_env.auto_reload, get_template_attribute("a", "head")()) == (True, "<head>")
