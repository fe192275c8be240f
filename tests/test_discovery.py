"""discover=True errs toward leaving out, and `routes` says why."""

import json

import pytest
from django.http import HttpResponse
from django.urls import path
from django.views.generic import RedirectView, TemplateView
from fastapi import FastAPI
from fastapi.responses import RedirectResponse
from flask import Flask

from robots_middleware import Policy, Sitemap, cli, in_sitemap
from robots_middleware.flask import Robots
from robots_middleware.starlette import RobotsMiddleware

from .support.clients import ORIGIN, Client
from .support.stacks import BUILDERS, Page, urlconf


def discovering():
    return Policy(origin=ORIGIN, sitemap=Sitemap(discover=True))


def listed(app):
    return [loc.removeprefix(ORIGIN) for loc in Client(app).get("/sitemap.xml").locs]


def test_login_logout_and_admin_pages_unless_they_are_asked_for(routed_site, capsys):
    paths = "/", "/login", "/user/sign-out/", "/admin/", "/blog/login-tips", "/administration"
    app = routed_site(discovering(), *map(Page, paths), Page("/signin", (in_sitemap,))).app
    assert listed(app) == ["/", "/blog/login-tips", "/administration", "/signin"]
    cli.run(["routes", "--json", "--own"], program="test", app=app)
    assert [row["left_out"] for row in json.loads(capsys.readouterr().out)] == [
        *(None, "it is a login or logout page", "it is a login or logout page", "it is an admin page", None, None, None)
    ]


def test_declared_redirects(configure):
    api, site = FastAPI(), Flask(__name__)

    @api.get("/by-annotation")
    def moved() -> RedirectResponse: ...

    api.get("/new")(lambda: "page")
    api.get("/by-class", response_class=RedirectResponse)(lambda: "/new")
    api.get("/by-status", status_code=301)(lambda: RedirectResponse("/new", 301))
    site.add_url_rule("/new", "new", lambda: "page")
    site.add_url_rule("/alias", "new", alias=True)
    site.add_url_rule("/moved", "moved", redirect_to="/new")
    Robots(site, discovering())
    project = BUILDERS["django-wsgi"](discovering(), [], configure)
    patterns = path("new", TemplateView.as_view()), path("old", RedirectView.as_view(url="/new"))
    configure(ROOT_URLCONF=urlconf(*patterns, path("<int:n>", HttpResponse)))
    assert [listed(app) for app in (RobotsMiddleware(api, discovering()), site, project)] == [["/new"]] * 3


def test_sqladmin():
    sqladmin = pytest.importorskip("sqladmin")
    from sqlalchemy import create_engine

    class Report(sqladmin.BaseView):
        @sqladmin.expose("/report")
        async def report(self, request): ...

    app = FastAPI()
    app.get("/")(lambda: "page")
    sqladmin.Admin(app, create_engine("sqlite://"), base_url="/backstage").add_view(Report)
    assert listed(RobotsMiddleware(app, discovering())) == ["/"]


def test_flask_admin():
    flask_admin = pytest.importorskip("flask_admin")

    class Report(flask_admin.BaseView):
        @flask_admin.expose("/")
        def report(self): ...

    app = Flask(__name__)
    app.get("/")(lambda: "page")
    flask_admin.Admin(app, url="/backstage").add_view(Report(endpoint="report"))
    Robots(app, discovering())
    assert listed(app) == ["/"]
