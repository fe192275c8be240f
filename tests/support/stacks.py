"""The same small site on every adapter, so that each behaviour is tested once."""

import re
from collections.abc import Callable
from typing import NamedTuple

import fastapi
import flask
from django.core.handlers.asgi import ASGIHandler
from django.core.handlers.wsgi import WSGIHandler
from django.http import Http404, HttpResponse
from django.urls import get_resolver
from django.urls import path as django_path
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.routing import Route
from werkzeug.exceptions import NotFound
from werkzeug.wrappers import Request as WerkzeugRequest
from werkzeug.wrappers import Response as WerkzeugResponse

import robots_middleware

PLAIN = ("asgi", "wsgi")
FRAMEWORKS = ("starlette", "fastapi", "flask", "django-wsgi", "django-asgi")
METHODS = ["GET", "HEAD", "POST"]


class Page(NamedTuple):
    """`path` may hold {name}. `run` gives the body, or None to raise the framework's 404."""

    path: str
    decorators: tuple = ()
    run: Callable = lambda: "page"
    content_type: str = "text/html"
    headers: tuple = ()


CATCH_ALL = Page("/{rest}")


def _view(page, respond, missing):
    def view(request=None, **arguments):
        body = page.run()
        if body is None:
            raise missing
        return respond(body, {"Content-Type": page.content_type, **dict(page.headers)})

    return view


def _decorated(page, view):
    for decorator in page.decorators:
        view = decorator(view)
    return view


def _template(page, argument, rest):
    return rest if page is CATCH_ALL else re.sub(r"{(\w+)}", argument, page.path)


def _find(views, path):
    for page, view in views:
        if re.fullmatch(f"(?s){_template(page, '[^/]+', '.*')}", path):
            return view
    raise LookupError(path)


def asgi(policy, pages, configure):
    views = [(page, _decorated(page, _view(page, lambda *reply: (200, *reply), LookupError))) for page in pages]

    async def app(scope, receive, send):
        try:
            status, body, headers = _find(views, scope["path"].removeprefix(scope["root_path"]))()
        except LookupError:
            status, body, headers = 404, "", {}
        encoded = [(name.lower().encode(), value.encode()) for name, value in headers.items()]
        await send({"type": "http.response.start", "status": status, "headers": encoded})
        await send({"type": "http.response.body", "body": body.encode()})

    return robots_middleware.asgi.RobotsMiddleware(app, policy)


def wsgi(policy, pages, configure):
    def respond(body, headers):
        return WerkzeugResponse(body, headers=headers)

    views = [(page, _decorated(page, _view(page, respond, NotFound))) for page in pages]

    @WerkzeugRequest.application
    def app(request):
        try:
            view = _find(views, request.path)
        except LookupError:
            raise NotFound from None
        return view()

    return robots_middleware.wsgi.RobotsMiddleware(app, policy)


def _starlette_view(page):
    return _view(page, lambda body, headers: Response(body, headers=headers), HTTPException(404))


def starlette(policy, pages, configure):
    routes = [
        Route(_template(page, r"{\1}", "/{rest:path}"), _decorated(page, _starlette_view(page)), methods=METHODS)
        for page in pages
    ]
    app = Starlette(routes=routes)
    app.add_middleware(robots_middleware.starlette.RobotsMiddleware, policy=policy)
    return app


def fastapi_app(policy, pages, configure):
    app = fastapi.FastAPI()
    app.add_middleware(robots_middleware.starlette.RobotsMiddleware, policy=policy)
    for page in pages:
        endpoint = _decorated(page, (lambda view: lambda: view())(_starlette_view(page)))
        app.add_api_route(_template(page, r"{\1}", "/{rest:path}"), endpoint, methods=METHODS)
    return app


def flask_app(policy, pages, configure):
    app = flask.Flask(__name__, static_folder=None)
    if policy:
        robots_middleware.flask.Robots(app, policy)
    for number, page in enumerate(pages):
        view = _decorated(page, _view(page, lambda body, headers: (body, headers), NotFound))
        app.add_url_rule(_template(page, r"<\1>", "/<path:rest>"), f"view{number}", view, methods=METHODS)
    return app


def _behind_a_plain_adapter(build, adapter):
    def build_wrapped(policy, pages, configure):
        return getattr(robots_middleware, adapter).RobotsMiddleware(build(pages, configure), policy)

    return build_wrapped


def _bare_fastapi(pages, configure):
    app = fastapi_app(None, pages, configure)
    app.user_middleware.clear()
    return app


def _bare_django(handler):
    def build(pages, configure):
        configure(MIDDLEWARE=[])
        return _django(handler)(None, pages, configure)

    return build


def urlconf(*patterns):
    return type("Urls", (), {"urlpatterns": list(patterns)})


def _django(handler):
    def build(policy, pages, configure):
        def pattern(page):
            view = _view(page, lambda body, headers: HttpResponse(body, headers=headers), Http404)
            return django_path(_template(page, r"<\1>", "/<path:rest>")[1:], _decorated(page, view))

        configure(ROBOTS_POLICY=policy, ROOT_URLCONF=urlconf(*map(pattern, pages)))
        return handler()

    return build


def with_all_routes_listed(app, configure):
    inner = getattr(app, "app", app)
    if isinstance(inner, WSGIHandler | ASGIHandler):
        configure(ROOT_URLCONF=urlconf(*robots_middleware.in_sitemap(get_resolver().url_patterns)))
    else:
        robots_middleware.in_sitemap(inner)
    return app


BUILDERS = {
    "asgi": asgi,
    "wsgi": wsgi,
    "starlette": starlette,
    "fastapi": fastapi_app,
    "flask": flask_app,
    "django-wsgi": _django(WSGIHandler),
    "django-asgi": _django(ASGIHandler),
}
# Frameworks that we know, behind the adapters for any app.
WRAPPED = {
    "fastapi-wrapped": _behind_a_plain_adapter(_bare_fastapi, "asgi"),
    "flask-wrapped": _behind_a_plain_adapter(lambda pages, configure: flask_app(None, pages, configure), "wsgi"),
    "django-wsgi-wrapped": _behind_a_plain_adapter(_bare_django(WSGIHandler), "wsgi"),
    "django-asgi-wrapped": _behind_a_plain_adapter(_bare_django(ASGIHandler), "asgi"),
}
