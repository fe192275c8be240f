"""A mark belongs to a response, and a tag is never lost in silence."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import flask
import httpx
import pytest
from django.http import Http404, HttpResponse, StreamingHttpResponse
from django.urls import path
from django.views.decorators.cache import cache_page
from fastapi import APIRouter, Depends, FastAPI, HTTPException
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.responses import PlainTextResponse, StreamingResponse
from werkzeug.exceptions import NotFound

from robots_middleware import Enforce, Group, Policy, PolicyError, add_tags, asgi, current_bot, noindex, wsgi
from robots_middleware._plumbing.request import in_progress, serving
from robots_middleware.flask import Robots
from robots_middleware.starlette import RobotsMiddleware

from .support.clients import GOOGLEBOT, GPTBOT, Client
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

        def serve(self, **views):
            app = BUILDERS[request.param](Policy(), [], configure)
            if self.name == "django":
                patterns = (path(name, lambda _, name=name: views[name]()) for name in views)
                configure(ROOT_URLCONF=urlconf(*patterns))
            for name, view in views.items() if self.name != "django" else ():
                app.get(f"/{name}")(view)
            if self.name == "fastapi":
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
def test_add_tags_as_the_first_line_of_a_generator(stack):
    def chunks():
        add_tags("noindex")
        yield "one "
        yield "two"

    reply = stack.serve(page=lambda: stack.stream(chunks())).get("/page")
    assert (reply.tags, reply.text) == (["noindex"], "one two")


@pytest.mark.filterwarnings("ignore:StreamingHttpResponse must consume")
def test_add_tags_after_the_headers_is_an_error(stack):
    def chunks():
        yield "one"
        add_tags("noindex")

    with pytest.raises(RuntimeError, match="before the view returns its stream"):
        stack.serve(page=lambda: stack.stream(chunks())).get("/page")


def test_add_tags_in_a_generator_under_djangos_gzip(configure):
    def chunks():
        add_tags("noindex")
        yield "page"

    configure(MIDDLEWARE=["robots_middleware.django.RobotsMiddleware", "django.middleware.gzip.GZipMiddleware"])
    client = Client(BUILDERS["django-wsgi"](Policy(), [], configure))
    configure(ROOT_URLCONF=urlconf(path("page", lambda _: StreamingHttpResponse(chunks()))))
    assert tags(client, "page") == ["noindex"]


def test_a_slow_streams_headers_are_not_held_for_long():
    app, started = FastAPI(), asyncio.Event()

    async def chunks():
        await asyncio.wait_for(started.wait(), 20)
        yield "page"

    async def server(scope, receive, send):
        await wrapped(scope, receive, lambda message: started.set() or send(message))

    app.get("/")(lambda: StreamingResponse(chunks()))
    wrapped = RobotsMiddleware(app, Policy())
    assert Client(server).get("/").text == "page"


def test_add_tags_on_a_thread_that_has_no_request_is_an_error(site):
    def page():
        with ThreadPoolExecutor() as pool:
            return str(pool.submit(add_tags, "noindex").exception())

    assert "asyncio.to_thread" in site(Policy(), Page("/", run=page)).get("/").text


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
    configure(ROOT_URLCONF=urlconf(*(path(route, cache_page(60)(view)) for route, view in views.items())))
    assert tags(client, *views, *views) == ["noindex"] * 4


def test_nothing_of_a_request_is_left_behind():
    def failing(*arguments):
        raise KeyError

    async def call_asgi():
        with pytest.raises(KeyError):
            await asgi.RobotsMiddleware(failing, Policy())({"type": "http", "path": "/", "headers": []}, None, None)
        return serving.get()

    before = len(in_progress)
    with pytest.raises(KeyError):
        wsgi.RobotsMiddleware(failing, Policy())({}, None)
    assert (serving.get(), asyncio.run(call_asgi()), len(in_progress)) == (None, None, before)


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
