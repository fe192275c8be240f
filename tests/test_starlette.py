"""What is particular to Starlette and FastAPI."""

from __future__ import annotations

import inspect
from typing import Annotated

import fastapi
import httpx
import pytest
from fastapi import APIRouter, Depends, FastAPI, Query
from fastapi.security import HTTPBearer
from jinja2 import DictLoader, Environment
from pydantic import BaseModel
from starlette.applications import Starlette
from starlette.authentication import requires
from starlette.endpoints import HTTPEndpoint
from starlette.middleware import Middleware
from starlette.responses import PlainTextResponse
from starlette.routing import Host, Mount, Route, Router
from starlette.staticfiles import StaticFiles
from starlette.templating import Jinja2Templates

from robots_middleware import Policy, Sitemap, asgi, in_sitemap, nofollow, noindex, robots_meta, robots_tag
from robots_middleware.starlette import RobotsMiddleware

from .support.clients import ORIGIN, Client


class Item(BaseModel):
    name: str


def wired(app, **sitemap):
    app.add_middleware(RobotsMiddleware, policy=Policy(origin=ORIGIN, sitemap=Sitemap(**sitemap)))
    return Client(app)


def tags(client, *paths, **options):
    return [", ".join(client.get(path, **options).tags) for path in paths]


def listed(client, **options):
    return [loc.removeprefix(ORIGIN) for loc in client.get("/sitemap.xml", **options).locs]


def page():
    return lambda request: PlainTextResponse("page")


def test_above_or_below_the_route_decorator_and_on_a_422():
    app = FastAPI()

    @app.get("/below/{number}")
    @noindex
    async def below(number: int):
        return number

    @nofollow
    @noindex
    @app.get("/above/{number}")
    def above(number: int):
        return number

    client = wired(app)
    assert [client.get(path).status for path in ("/below/1", "/below/x", "/above/x")] == [200, 422, 422]
    assert tags(client, "/below/1", "/below/x", "/above/1", "/above/x") == ["noindex"] * 2 + ["noindex, nofollow"] * 2


def test_the_signature_and_openapi_are_unchanged():
    async def create(item: Item, limit: Annotated[int, Query(gt=0)] = 1) -> Item:
        """Makes one."""
        return item

    schemas = []
    for view in (create, noindex(in_sitemap(create))):
        app = FastAPI()
        app.post("/items")(view)
        schemas.append(app.openapi())
        assert inspect.iscoroutinefunction(view)
        assert inspect.signature(view) == inspect.signature(create)
    assert schemas[0] == schemas[1]


@pytest.mark.skipif(not hasattr(fastapi, "sse"), reason="this FastAPI has no generator endpoints")
def test_generator_endpoints_are_tagged_even_behind_the_plain_adapter():
    app = FastAPI()

    @app.get("/sync")
    @noindex
    def numbers():
        yield 1

    @app.get("/async")
    @nofollow
    @noindex
    async def async_numbers():
        yield 2

    client = Client(asgi.RobotsMiddleware(app, Policy()))
    assert inspect.isgeneratorfunction(numbers)
    assert inspect.isasyncgenfunction(async_numbers)
    assert [client.get(path).text.strip() for path in ("/sync", "/async")] == ["1", "2"]
    assert tags(client, "/sync", "/async") == ["noindex", "noindex, nofollow"]


def test_nested_routers_whenever_they_are_marked():
    app, outer, inner, late = FastAPI(), noindex(APIRouter(prefix="/outer")), APIRouter(), APIRouter()
    inner.get("/a")(lambda: "a")
    inner.get("/lifted")(robots_tag("index")(lambda: "b"))
    late.get("/c")(lambda: "c")
    outer.include_router(nofollow(inner), prefix="/inner")
    app.include_router(outer, prefix="/v1")
    app.include_router(inner, prefix="/direct")
    app.include_router(late, prefix="/late")
    noindex(late)
    app.get("/open")(lambda: "open")
    paths = "/v1/outer/inner/a", "/v1/outer/inner/lifted", "/direct/a", "/late/c", "/open"
    assert tags(wired(app), *paths) == ["noindex, nofollow", "nofollow", "nofollow", "noindex", ""]


def test_mounts_hosts_and_classes(tmp_path):
    @noindex
    class Private(HTTPEndpoint):
        @nofollow
        async def get(self, request):
            return PlainTextResponse("get")

        def post(self, request):
            return PlainTextResponse("post")

    (tmp_path / "a.txt").write_text("a")
    shared = page()
    routes = [
        Host("admin.test", noindex(Router([Route("/open", page())]))),
        Mount("/user/{id}", noindex(Starlette(routes=[Route("/post/{id}", page())]))),
        noindex(Mount("/listed", routes=[Route("/a", page())])),
        Mount("/files", noindex(StaticFiles(directory=tmp_path))),
        Route("/class", Private),
        Route("/open", shared),
        Route("/twin", noindex(shared)),
    ]
    client = wired(Starlette(routes=routes))
    assert tags(client, "/user/1/post/2", "/user/1/missing", "/listed/a", "/files/a.txt", "/twin") == ["noindex"] * 5
    assert tags(client, "/class", "/open") == ["noindex, nofollow", ""]
    assert tags(client, "/class", method="POST") + tags(client, "/open", host="admin.test") == ["noindex"] * 2
    assert tags(Client(asgi.RobotsMiddleware(Router([Route("/", Private)]), Policy())), "/") == ["noindex, nofollow"]


def test_an_inner_middleware_that_copies_the_scope_hides_nothing():
    class Copying:
        def __init__(self, app):
            self.app = app

        async def __call__(self, scope, receive, send):
            await self.app(dict(scope), receive, send)

    app = Starlette(routes=[noindex(Route("/a", page()))], middleware=[Middleware(Copying)])
    assert tags(wired(app), "/a") == ["noindex"]


@pytest.mark.parametrize("make", [Starlette, FastAPI])
def test_after_an_inner_middleware_rewrites_the_path_the_route_that_ran_counts(make):
    def without_language(app):
        async def middleware(scope, receive, send):
            scope["path"] = scope["path"].removeprefix("/fr")
            await app(scope, receive, send)

        middleware.app = app
        return middleware

    async def forward(scope, receive, send):
        scope["path"] = "/b"
        await PlainTextResponse()(scope, receive, send)

    routes = [noindex(Route("/é", page())), Route("/b", page()), nofollow(Route("/{code}/go", page()))]
    routes += [Route("/go", page()), noindex(Mount("/old", forward))]
    client = wired(make(routes=routes, middleware=[Middleware(without_language)]))
    assert tags(client, "/fr/é", "/é", "/fr/b") == ["noindex", "noindex", ""]
    assert tags(client, "/fr/go", "/x/go", "/fr/x/go", "/old/x") == ["", "nofollow", "nofollow", "noindex"]


def test_a_rewritten_path_keeps_its_tag_though_it_arrived_looking_like_another_route():
    app = FastAPI(routes=[noindex(Route("/me/x", page())), nofollow(Route("/{code}", page()))])

    @app.middleware("http")
    async def without_language(request, call_next):
        request.scope["path"] = request.scope["path"].removeprefix("/fr")
        return await call_next(request)

    assert tags(wired(app), "/fr/me/x") == ["noindex"]


@pytest.mark.filterwarnings("ignore:The `root_path` parameter is deprecated")
def test_fastapis_own_root_path_counts_when_the_app_is_wrapped():
    app = in_sitemap(FastAPI(root_path="/api"))
    noindex(app.get("/me")(lambda: ""))
    app.get("/about")(lambda: "")
    policy = Policy(origin=ORIGIN, tags={"/api/about": "nofollow"})
    client = Client(RobotsMiddleware(app, policy))
    assert (tags(client, "/me", "/api/me", "/about"), listed(client)) == (
        ["noindex", "noindex", "nofollow"],
        ["/api/about"],
    )


def test_wrapping_the_whole_app_tags_an_unhandled_error_too():
    app = RobotsMiddleware(Starlette(routes=[Route("/", lambda request: 1 / 0)]), Policy(indexable=False))

    async def server(scope, receive, send):
        with pytest.raises(ZeroDivisionError):
            await app(scope, receive, send)

    reply = Client(server).get("/")
    assert (reply.status, reply.tags) == (500, ["noindex, nofollow"])


def test_the_meta_tag_in_jinja():
    templates = Jinja2Templates(env=Environment(loader=DictLoader({"a": "{{ robots_meta() }}"}), autoescape=True))
    templates.env.globals["robots_meta"] = robots_meta
    app = Starlette(routes=[Route("/", noindex(lambda request: templates.TemplateResponse(request, "a")))])
    assert wired(app).get("/").text == '<meta name="robots" content="noindex">'


def test_a_listed_app_skips_docs_logins_arguments_and_other_methods(tmp_path):
    app, router, secured, mounted = FastAPI(), APIRouter(), APIRouter(), FastAPI()

    async def slugs():
        for slug in ("c#?", "100%", "a/b"):
            yield {"slug": slug}

    router.get("/item")(lambda: "")
    router.get("/item/{slug}")(in_sitemap(params=slugs)(lambda slug: ""))
    router.get("/other/{slug}")(lambda slug: "")
    router.post("/form")(lambda: "")
    secured.get("/me")(lambda: "")
    mounted.get("/inside")(lambda: "")
    app.include_router(router, prefix="/v1")
    app.include_router(secured, dependencies=[Depends(HTTPBearer())])
    app.add_route("/scoped", requires("user")(page()))
    app.mount("/sub", mounted)
    app.mount("/static", StaticFiles(directory=tmp_path))
    paths = ["/v1/item", "/v1/item/c%23%3F", "/v1/item/100%25", "/sub/inside"]
    assert listed(wired(in_sitemap(app)), mount="/api") == [f"/api{path}" for path in paths]


class Enforcer:
    """Middleware that answers by itself."""

    def __init__(self, app):
        self.app = app

    async def __call__(self, scope, receive, send):
        await PlainTextResponse("from the middleware")(scope, receive, send)


def test_a_mounted_apps_own_middleware_answers():
    app, marked, plain = FastAPI(), noindex(FastAPI()), FastAPI()
    plain.get("/private")(nofollow(lambda: ""))
    for name, mounted in ("/marked", marked), ("/plain", plain):
        mounted.add_middleware(Enforcer)
        app.mount(name, mounted)
    assert tags(wired(app), "/marked/any", "/plain/private", "/plain/other") == ["noindex", "nofollow", ""]


def test_a_late_route_in_an_inner_router_behind_middleware_that_answers():
    app, inner, late = FastAPI(), APIRouter(), noindex(lambda: "")
    app.mount("/inner", inner)
    app.add_middleware(Enforcer)
    client = wired(app)
    assert tags(client, "/inner/late") == [""]
    inner.get("/late")(late)
    assert tags(client, "/inner/late") == ["noindex"]


@pytest.mark.filterwarnings("ignore:starlette.middleware.wsgi")
def test_an_app_that_is_mounted_in_itself_and_one_of_another_framework():
    from starlette.middleware.wsgi import WSGIMiddleware

    bottle = pytest.importorskip("bottle").Bottle()
    bottle.route("/page")(lambda: "page")
    app = FastAPI()
    app.get("/")(lambda: "")
    app.get("/private")(noindex(lambda: ""))
    app.mount("/v1", app)
    app.mount("/old", WSGIMiddleware(bottle))
    client = wired(app, sources=["/", "/v1/private"])
    assert tags(client, "/", "/private", "/v1/private") == ["", "noindex", "noindex"]
    assert (client.get("/old/page").text, client.get("/sitemap.xml").locs) == ("page", [f"{ORIGIN}/"])


def test_a_request_that_a_view_makes_in_process_leaves_no_marks_on_the_page():
    app, api = FastAPI(), noindex(FastAPI())
    api.get("/data")(robots_tag("nosnippet")(lambda: "data"))
    app.mount("/api", api)

    @nofollow
    @app.get("/")
    async def home():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(api), base_url="http://api") as client:
            return (await client.get("/data")).json()

    assert tags(wired(app), "/", "/api/data") == ["nofollow", "noindex, nosnippet"]


def test_a_policy_on_an_app_and_on_the_app_mounted_in_it_meets_a_bot_once():
    visits, app, inner = [], FastAPI(), FastAPI()
    policy = Policy(on_visit=visits.append)
    for each in app, inner:
        each.add_middleware(RobotsMiddleware, policy=policy)
    app.mount("/inner", inner)
    Client(app).get("/inner/page", "GPTBot/1.2")
    assert [visit.path for visit in visits] == ["/inner/page"]
