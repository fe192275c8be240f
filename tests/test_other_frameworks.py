"""Marks work, and the lock sees them, on frameworks whose routes we cannot read."""

import importlib
import sys

import pytest
from django.core.handlers.wsgi import WSGIHandler

from robots_middleware import Policy, PolicyError, asgi

from .support.clients import Client

START = "from robots_middleware import Policy, asgi, noindex, wsgi\n"
NINJA = """
from django.urls import path
from ninja import NinjaAPI, Schema
api = NinjaAPI(urls_namespace=__name__)
class Member(Schema):
    name: str
{}
def members(request): return [{{"name": "a", "secret": "b"}}]
api.get("/open")(lambda request: "page")
urlpatterns = [path("", api.urls)]
"""
SITES = {
    "bottle": """
import bottle
site = bottle.Bottle()
def add():
    @site.get("/members")
    MARK
    def members(): return "page"
add()
site.get("/open")(lambda: "page")
app = wsgi.RobotsMiddleware(site, Policy())
""",
    "falcon": """
import falcon
class Open:
    def on_get(self, request, response): ...
MARK
class members(Open): ...
site = falcon.App()
site.add_route("/members", members())
site.add_route("/open", Open())
app = wsgi.RobotsMiddleware(site, Policy())
""",
    "litestar": """
import litestar
@litestar.get("/members")
MARK
async def members() -> str: return "page"
@litestar.get("/open")
async def public() -> str: return "page"
app = asgi.RobotsMiddleware(litestar.Litestar([members, public], logging_config=None), Policy())
""",
    "quart": """
import quart
app = quart.Quart(__name__)
app.asgi_app = asgi.RobotsMiddleware(app.asgi_app, Policy())
@app.get("/members")
MARK
async def members(): return "page"
@app.get("/open")
async def public(): return "page"
""",
    "pyramid": """
from pyramid.config import Configurator
from pyramid.view import view_config
@view_config(name="members", renderer="json")
MARK
def members(request): return []
with Configurator() as config:
    config.add_view(lambda request: [], name="open", renderer="json")
    config.scan(__name__)
    app = wsgi.RobotsMiddleware(config.make_wsgi_app(), Policy())
""",
    "ninja": NINJA.format('@api.get("/members", response=list[Member])\nMARK'),
    "ninja above": NINJA.format('MARK\n@api.get("/members", response=list[Member])'),
}


@pytest.fixture(params=SITES)
def load(request, tmp_path, monkeypatch, configure):
    pytest.importorskip(request.param.split()[0])
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def load(mark):
        (tmp_path / "club.py").write_text(START + SITES[request.param].replace("MARK", mark))
        sys.modules.pop("club", None)
        importlib.invalidate_caches()
        module = importlib.import_module("club")
        if hasattr(module, "app"):
            return module.app
        configure(ROOT_URLCONF=module, ROBOTS_POLICY=Policy())
        return WSGIHandler()

    yield load
    sys.modules.pop("club", None)


def test_a_mark_is_served_and_taking_it_off_is_a_change(load, run, tmp_path):
    app, lock = load("@noindex"), tmp_path / "robots.lock"
    replies = [Client(app).get(path) for path in ("/members", "/open")]
    assert [(reply.status, reply.tags) for reply in replies] == [(200, ["noindex"]), (200, [])]
    run("lock", "--out", lock, app=app)
    assert run("diff", lock, app=load("@noindex"))[0] == 0
    status, said, _ = run("diff", lock, app=load(""))
    assert (status, "members now has no tag, and had noindex" in said) == (1, True)


@pytest.mark.parametrize("module", ["aiohttp.web", "tornado.web"])
def test_an_app_of_another_protocol_is_refused_at_once(module):
    with pytest.raises(PolicyError, match="neither an ASGI nor a WSGI app"):
        asgi.RobotsMiddleware(pytest.importorskip(module).Application(), Policy())
