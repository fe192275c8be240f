"""A mark that is put on a view after its route counts for that route, however it is spelt, and never lifts a tag."""

import types

import pytest
from django.http import HttpResponse
from django.urls import path
from fastapi import FastAPI
from flask import Flask

from robots_middleware import Policy, nofollow, noindex, robots_tag
from robots_middleware.starlette import RobotsMiddleware

from .support.clients import Client
from .support.stacks import BUILDERS, urlconf


@pytest.fixture(params=["fastapi", "flask", "django-wsgi", "django-asgi"])
def stack(request, configure):
    """Makes views, and serves them by path."""
    is_django = request.param.startswith("django")

    def new_view(run=lambda: None):
        return (lambda request: run() or HttpResponse()) if is_django else (lambda: run() or "page")

    def serve(views, **policy):
        app = BUILDERS[request.param](Policy(**policy), [], configure)
        if is_django:
            configure(ROOT_URLCONF=urlconf(*(path(name, view) for name, view in views.items())))
        for name, view in () if is_django else views.items():
            app.get(f"/{name}", **({"endpoint": name} if isinstance(app, Flask) else {}))(view)
        return lambda *names: [", ".join(Client(app).get(f"/{name}").tags) for name in names]

    return types.SimpleNamespace(new_view=new_view, serve=serve)


@pytest.mark.parametrize(
    "spelling",
    [
        "noindex(view)",
        "view = (lambda view: noindex(view))(view)",
        "for each in [view]: each = noindex(each)",
        "views.page = noindex(views.page)",
    ],
)
def test_every_spelling(stack, spelling):
    tags = stack.serve({"page": (view := stack.new_view()), "other": stack.new_view()})
    assert tags("page") == [""]
    exec(spelling, {"view": view, "views": types.SimpleNamespace(page=view), "noindex": noindex})
    assert tags("page", "other") == ["noindex", ""]


def test_a_wrapper_with_a_route_of_its_own_counts_only_there_in_each_app_of_a_factory(stack):
    view = stack.new_view()
    for _ in range(2):
        assert stack.serve({"page": view, "print": noindex(view)})("page", "print") == ["", "noindex"]


def test_it_lifts_nothing(stack):
    tags = stack.serve({"page": (view := stack.new_view())}, tags={"/": "noindex"})
    robots_tag("index", "nosnippet")(view)
    assert tags("page") == ["noindex, nosnippet"]


def test_a_mark_that_is_made_during_a_request_is_not_remembered(stack):
    view = stack.new_view()
    tags = stack.serve({"page": view, "marking": stack.new_view(lambda: nofollow(view) and None)})
    noindex(view)
    assert tags(*["marking"] * 25, "page")[-1] == "noindex"


@pytest.mark.parametrize("is_mounted_first", [True, False])
def test_in_a_mounted_app_that_rewrites_a_copy_of_the_scope(is_mounted_first):
    def without_language(app):
        return lambda scope, *rest: app({**scope, "path": scope["path"].replace("/fr", "")}, *rest)

    outer, inner = FastAPI(), FastAPI()
    inner.add_middleware(without_language)
    noindex(inner.get("/page")(lambda: "page"))
    if is_mounted_first:
        outer.mount("/sub", inner)
    client = Client(RobotsMiddleware(outer, Policy()))
    if not is_mounted_first:
        outer.mount("/sub", inner)
    assert client.get("/sub/fr/page").tags == ["noindex"]
