"""A mark belongs to a response, and a tag is never lost in silence."""

import asyncio
import contextvars
import gc
import itertools
import json
import weakref
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import flask
import httpx
import pytest
from django.http import Http404, HttpResponse, StreamingHttpResponse
from django.urls import path
from django.utils.decorators import method_decorator
from django.views import View
from django.views.decorators.cache import cache_page
from fastapi import APIRouter, Depends, FastAPI, HTTPException
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.responses import JSONResponse, PlainTextResponse, StreamingResponse
from pydantic import BaseModel
from werkzeug.exceptions import NotFound

from robots_middleware import (
    Enforce,
    Group,
    Policy,
    PolicyError,
    add_tags,
    asgi,
    current_bot,
    noindex,
    robots_meta,
    robots_tag,
    wsgi,
)
from robots_middleware._plumbing.request import serving
from robots_middleware.flask import Robots
from robots_middleware.starlette import RobotsMiddleware

from .support.clients import BROWSER, GOOGLEBOT, GPTBOT, Client
from .support.stacks import BUILDERS, Page, urlconf


@pytest.fixture(params=["fastapi", "flask", "django-wsgi", "django-asgi"])
def stack(request, configure):
    """A framework's kinds of response, and a function that serves views which take no arguments."""

    class Stack:
        name = request.param.partition("-")[0]
        respond, stream, missing = {
            "fastapi": (PlainTextResponse, StreamingResponse, HTTPException(404)),
            "flask": (flask.Response, flask.Response, NotFound()),
            "django": (HttpResponse, StreamingHttpResponse, Http404()),
        }[name]

        def serve(self, gzip=True, **views):
            app = BUILDERS[request.param](Policy(), [], configure)
            if self.name == "django":
                patterns = (path(name, lambda _, name=name: views[name]()) for name in views)
                configure(ROOT_URLCONF=urlconf(*patterns))
            for name, view in views.items() if self.name != "django" else ():
                app.get(f"/{name}")(view)
            if self.name == "fastapi" and gzip:
                app.user_middleware.append(type(app.user_middleware[0])(GZipMiddleware, minimum_size=1))
            return Client(app)

    return Stack()


def tags(client, *names):
    return [", ".join(client.get(f"/{name}", accept_encoding="gzip").tags) for name in names]


def test_tags_go_with_a_response_that_is_passed_on_and_not_with_one_that_is_used(stack):
    @noindex
    def private():
        return stack.respond("private")

    @noindex
    def data():
        return {"title": "Hello"}

    @noindex
    def raising():
        raise stack.missing

    def changed():
        response = private()
        response.headers["X-Changed"] = "yes"
        return response

    def caught():
        try:
            raising()
        except Exception:
            return stack.respond("public")

    def alias():
        return private()

    def failing():
        return raising()

    def looked():
        return stack.respond(str(private().status_code))

    def quoted():
        return stack.respond(data()["title"])

    views = {view.__name__: view for view in (alias, changed, failing, looked, quoted, caught)}
    assert tags(stack.serve(**views), *views) == ["noindex"] * 3 + [""] * 3


@pytest.mark.parametrize("stack", ["fastapi", "flask"], indirect=True)
def test_data_that_is_passed_on(stack):
    @noindex
    def data():
        return {"title": "Hello"}

    def alias():
        return data()

    def quoted():
        return {"heading": data()["title"]}

    assert tags(stack.serve(alias=alias, quoted=quoted), "alias", "quoted") == ["noindex", ""]


def test_data_that_fastapi_reshapes_keeps_its_tag():
    class Summary(BaseModel):
        title: str

    class Indented(JSONResponse):
        def render(self, content):
            return json.dumps(content, indent=4).encode()

    app, router, data = FastAPI(), APIRouter(), noindex(lambda: {"title": "Héllo", "on": date(2030, 1, 1)})
    app.get("/model", response_model=Summary)(lambda: data())
    router.get("/indented")(lambda: data())
    app.include_router(router, default_response_class=Indented)
    app.get("/page", response_model=Summary)(lambda: PlainTextResponse(data()["title"]))
    assert tags(Client(RobotsMiddleware(app, Policy())), "model", "indented", "page") == ["noindex", "noindex", ""]


def test_a_view_that_another_calls_lifts_nothing(routed_site):
    lifting = robots_tag("index")(lambda: "help")
    client = routed_site(Policy(tags={"/": "noindex"}), Page("/me", run=lambda: lifting()))
    assert client.get("/me").tags == ["noindex"]


def test_a_response_that_is_passed_on_and_then_rebuilt_by_middleware():
    app, private = FastAPI(), noindex(lambda: PlainTextResponse("private"))

    @app.middleware("http")
    async def rebuild(request, call_next):
        await call_next(request)
        return PlainTextResponse("rebuilt")

    app.get("/alias")(lambda: private())
    assert tags(Client(RobotsMiddleware(app, Policy())), "alias") == ["noindex"]


def test_a_dependency_and_a_request_of_the_views_own_leave_no_marks():
    app, other, router = FastAPI(), FastAPI(), noindex(APIRouter())
    app.add_middleware(RobotsMiddleware, policy=Policy())

    @router.get("/data")
    @noindex
    def data():
        add_tags("nofollow")
        return 1

    other.include_router(router)
    app.mount("/other", other)
    app.get("/depends", dependencies=[Depends(noindex(lambda: 2))])(lambda: "page")

    @app.get("/asks")
    async def asks():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(other), base_url="http://other") as client:
            return (await client.get("/data")).json()

    site, api = flask.Flask("site"), flask.Flask("api")
    Robots(site, Policy())
    api.get("/data")(noindex(lambda: add_tags("nofollow") or "data"))
    site.get("/asks")(lambda: api.test_client().get("/data").text)
    assert tags(Client(app), "depends", "asks") + tags(Client(site), "asks") == ["", "", ""]


@pytest.mark.filterwarnings("ignore:StreamingHttpResponse must consume")
@pytest.mark.parametrize("pieces_before", [0, 1])
def test_add_tags_in_a_generator_is_an_error(stack, pieces_before):
    def chunks():
        yield from ["one"] * pieces_before
        add_tags("noindex")
        yield "two"

    with pytest.raises(RuntimeError, match="before the view returns its stream"):
        stack.serve(page=lambda: stack.stream(chunks()), gzip=False).get("/page")


@pytest.mark.parametrize("stack", ["fastapi", "django-asgi"], indirect=True)
def test_a_streams_headers_do_not_wait_for_its_first_piece(stack):
    events = []

    async def chunks():
        events.append("piece")
        yield "page"

    async def server(scope, receive, send):
        await app(scope, receive, lambda message: events.append(message["type"]) or send(message))

    app = stack.serve(page=noindex(lambda: stack.stream(chunks())), gzip=False).app
    assert (Client(server).get("/page").tags, events[:2]) == (["noindex"], ["http.response.start", "piece"])


def test_add_tags_outside_a_request_is_the_same_whatever_else_is_running(site):
    def on_a_thread():
        with ThreadPoolExecutor() as pool:
            return repr(pool.submit(add_tags, "noindex").exception())

    reply = site(Policy(), Page("/", run=on_a_thread)).get("/")
    assert (reply.text, reply.tags) == (on_a_thread(), []) == ("None", [])


def test_add_tags_behind_middleware_that_makes_a_new_scope():
    def rebuilding(app):
        def call(scope, receive, send):
            kept = {key: value for key, value in scope.items() if not key.startswith("robots")}
            return app({**kept, "server": ("other.test", 443), "headers": [*scope["headers"]]}, receive, send)

        call.app = app
        return call

    app = FastAPI()
    app.add_middleware(rebuilding)
    app.add_middleware(RobotsMiddleware, policy=Policy())
    app.get("/")(lambda: add_tags("noindex"))
    assert tags(Client(app), "") == ["noindex"]


def test_flask_caching_keeps_no_page_whose_tags_a_hit_would_lose():
    app, runs = flask.Flask(__name__), []
    Robots(app, Policy())
    cache = pytest.importorskip("flask_caching").Cache(app, config={"CACHE_TYPE": "SimpleCache"})

    @app.get("/<slug>")
    @cache.cached(60)
    def post(slug):
        runs.append(slug)
        if slug == "draft":
            add_tags("noindex")
            cache.set("own", "value")
        return slug

    assert tags(Client(app), *["draft", "public"] * 2) == ["noindex", ""] * 2
    assert (runs, cache.get("own")) == (["draft", "public", "draft"], "value")


@pytest.mark.parametrize("name", ["django-wsgi", "django-asgi"])
def test_djangos_caches_stacked(name, configure):
    cache = "django.middleware.cache."
    ours = "robots_middleware.django.RobotsMiddleware"
    configure(MIDDLEWARE=[ours, f"{cache}UpdateCacheMiddleware", f"{cache}FetchFromCacheMiddleware"])
    client, private = Client(BUILDERS[name](Policy(), [], configure)), noindex(lambda _: HttpResponse())
    views = {"added": lambda _: add_tags("noindex") or HttpResponse(), "alias": lambda request: private(request)}

    class Draft(View):
        get = method_decorator(cache_page(60))(lambda self, request: HttpResponse())

        def dispatch(self, request):
            add_tags("noindex")
            return super().dispatch(request)

    patterns = (path(route, cache_page(60)(view)) for route, view in views.items())
    configure(ROOT_URLCONF=urlconf(*patterns, path("draft", Draft.as_view())))
    assert tags(client, *[*views, "draft"] * 3) == ["noindex"] * 9


def test_nothing_of_a_request_is_left_behind():
    def failing(*arguments):
        raise KeyError

    async def call_asgi():
        with pytest.raises(KeyError):
            await asgi.RobotsMiddleware(failing, Policy())({"type": "http", "path": "/", "headers": []}, None, None)
        return serving.get()

    with pytest.raises(KeyError):
        wsgi.RobotsMiddleware(failing, Policy())({}, None)
    assert (serving.get(), asyncio.run(call_asgi())) == (None, None)


@pytest.mark.parametrize("name", ["flask", "django-wsgi"])
def test_no_request_is_current_after_a_page(name, configure):
    Client(BUILDERS[name](Policy(), [Page("/")], configure)).get("/", GPTBOT)
    assert (serving.get(), current_bot()) == (None, None)


def test_a_policy_that_is_also_on_a_mounted_app_meets_the_bot_once():
    decisions, outer, inner = [], FastAPI(), FastAPI()
    policy = Policy(rules=Group("Custom", disallow="/x"), enforce=Enforce(on_decision=decisions.append))
    inner.get("/")(lambda: current_bot())
    outer.mount("/inner", RobotsMiddleware(inner, policy))
    assert (Client(RobotsMiddleware(outer, policy)).get("/inner/", "Custom/1.0").text, len(decisions)) == (
        '"Custom"',
        1,
    )


def test_a_bot_that_leaves_in_the_middle_of_a_stream_has_the_status_that_was_sent():
    visits, app = [], FastAPI()
    app.get("/")(lambda: StreamingResponse(iter(["one", "two"])))
    wrapped = RobotsMiddleware(app, Policy(on_visit=visits.append))

    async def server(scope, receive, send):
        async def leaving(message):
            if message.get("body") == b"two":
                raise OSError
            await send(message)

        with pytest.raises(Exception):  # noqa: B017, PT011
            await wrapped({**scope, "asgi": {"spec_version": "2.4"}}, receive, leaving)

    Client(server).get("/", GOOGLEBOT)
    assert [(visit.status, visit.bytes) for visit in visits] == [(200, 3)]


def test_a_callback_that_would_never_run_is_refused():
    class Sink:
        async def __call__(self, visit): ...

    for callback in (Sink(), lambda visit: (yield)):
        with pytest.raises(PolicyError, match="on_visit: "):
            Policy(on_visit=callback)


def test_a_browsers_later_requests_are_answered_as_its_first_was(site):
    """Only a User-Agent that has been seen takes the short path."""
    pages = [
        Page("/marked", (noindex,), robots_meta),
        Page("/adds", run=lambda: add_tags("nofollow") or str(current_bot())),
        Page("/account/own", headers=[("X-Robots-Tag", "noarchive")]),
    ]
    paths = "/marked", "/adds", "/account/own", "/account/a%20b", "/?sort=1", "/robots.txt", "/none"
    for enforce in (True, False):
        tags = {"/account/": "noindex", "/*?sort": "nosnippet"}
        client = site(Policy(rules=Group("GPTBot", disallow="/"), tags=tags, enforce=enforce), *pages)
        for path_, agent in itertools.product(paths, (BROWSER, GPTBOT)):
            first, second = (client.get(path_, f"{agent} {enforce}/{paths.index(path_)}") for _ in range(2))
            assert (first.status, first.tags, first.body) == (second.status, second.tags, second.body)


def test_a_task_that_outlives_its_request_keeps_none_of_it():
    class Scope(dict): ...

    kept, app = [], FastAPI()
    app.get("/")(noindex(lambda: kept.append(contextvars.copy_context())))
    wrapped = RobotsMiddleware(app, Policy())

    async def server(scope, receive, send):
        await wrapped(scope := Scope(scope), receive, send)
        kept.append(weakref.ref(scope))

    for _ in range(2):
        Client(server).get("/", GPTBOT)
    gc.collect()
    assert [scope() for scope in kept[1::2]] == [None, None]
    assert [context.run(lambda: (current_bot(), robots_meta())) for context in kept[::2]] == [("GPTBot", "")] * 2
