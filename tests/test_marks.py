"""Marks come from what ran, and from a look-up only where nothing did."""

import functools
import importlib.util

import pytest
from django.http import HttpResponse, StreamingHttpResponse
from django.urls import include, path, reverse
from fastapi import APIRouter, FastAPI
from flask import Blueprint, Flask
from starlette.responses import PlainTextResponse
from starlette.routing import Route
from werkzeug.middleware.dispatcher import DispatcherMiddleware

from robots_middleware import Group, Policy, Sitemap, asgi, nofollow, noindex, robots_meta, robots_tag, testing, wsgi
from robots_middleware._tools.apps import hosts_of
from robots_middleware._tools.running import RunningApp
from robots_middleware.flask import Robots
from robots_middleware.starlette import RobotsMiddleware

from .support.clients import GPTBOT, ORIGIN, Client
from .support.servers import ENVIRONMENT, python
from .support.stacks import BUILDERS, Page, urlconf


def tags(client, *paths, **options):
    return [", ".join(client.get(path, **options).tags) for path in paths]


def wired(app, policy=None):
    policy = policy or Policy(origin=ORIGIN)
    if isinstance(app, Flask):
        Robots(app, policy)
    else:
        app.add_middleware(RobotsMiddleware, policy=policy)
    return Client(app)


def with_account(framework):
    """An app with a marked router, a view that is marked from above, and two public pages."""
    is_flask = framework is Flask
    app, router = (Flask(__name__), Blueprint("account", __name__)) if is_flask else (FastAPI(), APIRouter())
    argument = "<name>" if is_flask else "{name}"

    def page(name: str = ""):
        return "page"

    router.get("/account")(page)
    router.get(f"/{argument}/about")(page)
    app.get("/about")(page)
    app.get("/new/about")(page)

    @nofollow
    @app.get("/above")
    def above():
        return "page"

    (app.register_blueprint if is_flask else app.include_router)(noindex(router))
    return app


class Inner:
    """Middleware inside ours. It strips /fr on a copy, and answers by itself if the query says so."""

    def __init__(self, app):
        self.app = app

    async def __call__(self, scope, receive, send):
        app = PlainTextResponse("cached") if scope["query_string"] else self.app
        await app({**scope, "path": scope["path"].removeprefix("/fr")}, receive, send)

    def wsgi(self, environ, start_response):
        if environ["QUERY_STRING"]:
            start_response("200 OK", [])
            return [b"cached"]
        return self.app({**environ, "PATH_INFO": environ["PATH_INFO"].removeprefix("/fr")}, start_response)


@pytest.fixture(params=[FastAPI, Flask])
def behind_middleware(request):
    app = with_account(request.param)
    if request.param is Flask:
        app.wsgi_app = Inner(app.wsgi_app).wsgi
    else:
        app.add_middleware(Inner)
    return wired(app)


def test_a_path_that_is_rewritten_on_a_copy(behind_middleware):
    assert tags(behind_middleware, "/fr/account", "/fr/about", "/fr/above", "/fr/none") == [
        "noindex",
        "",
        "nofollow",
        "",
    ]


def test_a_page_from_a_cache(behind_middleware):
    paths = [f"{path}?hit" for path in ("/account", "/above", "/x/about", "/new/about", "/about", "/none")]
    assert tags(behind_middleware, *paths) == ["noindex", "nofollow", "noindex", "", "", ""]


def test_a_405(routed_site, behind_middleware):
    assert tags(behind_middleware, "/account", "/about", method="PUT") == ["noindex", ""]
    assert routed_site(Policy(), Page("/a", (noindex,))).get("/a", method="PUT").tags == ["noindex"]


def test_no_page_has_the_routes_listed(routed_site, monkeypatch):
    client = routed_site(Policy(sitemap=Sitemap("/"), enforce=True), Page("/a", (noindex,)), Page("/b"))
    listings = []
    monkeypatch.setattr(type(hosts_of(client.app).only.site.framework), "routes", listings.append)
    assert tags(client, "/a", "/b", "/none", "/robots.txt", "/feed.xml", agent=GPTBOT) == ["noindex", "", "", "", ""]
    assert listings == []


def test_a_route_that_is_added_late_to_a_marked_router():
    app, inner = FastAPI(), noindex(APIRouter())
    app.mount("/inner", inner)
    client = wired(app, Policy(origin=ORIGIN, sitemap=Sitemap(["/", "/inner/late"])))
    client.get("/sitemap.xml")
    inner.get("/late")(lambda: "")
    assert (tags(client, "/inner/late"), client.get("/sitemap.xml").locs) == (["noindex"], [f"{ORIGIN}/"])


@pytest.mark.skipif(not hasattr(APIRouter, "frontend"), reason="this FastAPI has no frontends")
def test_a_frontend_and_a_late_route_under_an_included_router(tmp_path):
    (tmp_path / "index.html").write_text("page")
    app, outer, inner = FastAPI(), APIRouter(prefix="/outer"), APIRouter(routes=[nofollow(Route("/plain", Inner.wsgi))])
    inner.frontend("/app", directory=tmp_path)
    outer.include_router(inner, prefix="/inner")
    app.include_router(noindex(outer))
    app.frontend("/open", directory=tmp_path)
    policy = Policy(origin=ORIGIN)
    client = wired(app, policy)
    assert tags(client, "/outer/inner/app/", "/open/") == ["noindex", ""]
    inner.get("/late")(lambda: "")
    assert tags(client, "/outer/inner/late") == ["noindex"]
    assert policy.explain("/outer/inner/app/index.html", "Googlebot").tags == ("noindex",)


def careless(view):
    def wrapper():
        return view()

    wrapper.__name__ = view.__name__
    return wrapper


@pytest.mark.parametrize("framework", [FastAPI, lambda: Flask(__name__)])
def test_a_mark_that_comes_after_the_route_with_other_decorators_between(framework):
    def make_app():
        app = framework()

        @noindex
        @app.get("/careless")
        @careless
        def first():
            return "page"

        @noindex
        @functools.cache
        @app.get("/between")
        def second():
            return "page"

        @app.get("/assigned")
        def third():
            return "page"

        @app.get("/hidden", **({"endpoint": "hidden"} if isinstance(app, Flask) else {}))
        @noindex
        @app.get("/open")
        def fourth():
            return "page"

        noindex(third)
        return app

    assert tags(wired(make_app()), "/careless", "/between", "/assigned", "/hidden", "/open") == ["noindex"] * 4 + [""]


@pytest.mark.parametrize("order", [1, -1])
def test_explain_does_not_depend_on_which_app_was_wired_last(order):
    policy = Policy()
    apps = [BUILDERS["flask"](policy, [Page("/", marks)], None) for marks in [(noindex,), (nofollow,), ()][::order]]
    assert (policy.explain("/", "Googlebot").tags, len(apps)) == (("noindex", "nofollow"), 3)


def test_our_own_files_get_path_and_media_type_tags(site):
    client = site(
        Policy(
            origin=ORIGIN, sitemap=Sitemap("/"), tags={"/sitemap": "noindex, bingbot: nocache", "text/plain": "noai"}
        )
    )
    assert [client.get(path).tags for path in ("/sitemap.xml", "/robots.txt")] == [
        ["noindex", "bingbot: nocache"],
        ["noai"],
    ]
    testing.assert_no_findings(client.app)


@pytest.mark.parametrize("name", ["django-wsgi", "django-asgi"])
@pytest.mark.filterwarnings("ignore:StreamingHttpResponse must consume")
def test_djangos_streamed_and_shared_responses(name, configure):
    def lazily():
        yield robots_meta()

    shared, client = HttpResponse("page"), Client(BUILDERS[name](Policy(), [], configure))
    views = {
        "stream": noindex(lambda _: StreamingHttpResponse(lazily())),
        "a": noindex(lambda _: shared),
        "b": lambda _: shared,
    }
    configure(ROOT_URLCONF=urlconf(*(path(route, view) for route, view in views.items())))
    assert client.get("/stream").text == '<meta name="robots" content="noindex">'
    assert tags(client, "/a", "/b") == ["noindex", ""]


def test_an_asgi_server_that_keeps_the_case_of_header_names():
    app = asgi.RobotsMiddleware(PlainTextResponse(), Policy(rules=Group("GPTBot", disallow="/"), enforce=True))

    async def server(scope, receive, send):
        await app({**scope, "headers": [(name.title(), value) for name, value in scope["headers"]]}, receive, send)

    assert Client(server).get("/", GPTBOT).status == 403


def test_a_litestar_controller():
    litestar = pytest.importorskip("litestar")

    @noindex
    class Private(litestar.Controller):
        @litestar.get("/private")
        async def page(self) -> str:
            return "page"

    app = asgi.RobotsMiddleware(litestar.Litestar([Private], logging_config=None), Policy())
    assert tags(Client(app), "/private", "/other") == ["noindex", ""]


def test_a_quart_blueprint_and_quarts_way_of_wiring():
    quart = pytest.importorskip("quart")
    app, private = quart.Quart(__name__), noindex(quart.Blueprint("private", __name__))

    @private.get("/private")
    async def page():
        return "page"

    app.register_blueprint(private)
    app.asgi_app = asgi.RobotsMiddleware(app.asgi_app, Policy(origin=ORIGIN))
    assert tags(Client(app), "/private", "/other") == ["noindex", ""]
    testing.assert_no_findings(app)


@pytest.mark.parametrize("adapter", ["asgi", "wsgi"])
def test_a_subclass_that_replaces_the_dispatcher_keeps_the_mark(adapter):
    @noindex
    class Private:
        def serve(self):
            return "base"

    class Child(Private):
        def serve(self):
            return "child"

    @robots_tag("index")
    class Lifted(Child):
        pass

    class Mixin:
        def serve(self):
            return "mixin"

    class Mixed(Mixin, Private):
        pass

    @noindex
    class FalconResource(Mixin):
        def on_get(self):
            return "page"

    runs = {"/child": Child().serve, "/mixed": Mixed().serve, "/on": FalconResource().on_get, "/up": Lifted().serve}
    client = Client(BUILDERS[adapter](Policy(), [Page(path, run=run) for path, run in runs.items()], None))
    assert tags(client, *runs) == ["noindex", "noindex", "noindex", ""]


@pytest.mark.parametrize(
    ("marking", "error"),
    [
        ("@noindex\nclass Report(dict): ...", "class Report can have no effect"),
        ("@noindex\nclass Report: ...", ""),
        ("noindex(type('Odd', (), {'routes': []})())", "cannot mark this Odd"),
        ("@in_sitemap\ndef about(): ...", ""),
        ("page = app.get('/')(lambda: 1)\nother = bottle.Bottle()\nother.get('/')(noindex(page))", ""),
        ("@noindex\n@app.get('/a')\ndef page(): ...", "below the route decorator"),
        ("@app.get('/a')\n@noindex\ndef page(): ...", ""),
        ("@noindex\nclass UnusedMixin: ...", ""),
        ("@noindex\nclass Private: ...\nclass View(Private):\n    def dispatch(self): ...", ""),
    ],
)
@pytest.mark.processes
def test_only_a_mark_of_the_apps_own_that_can_never_take_effect_stops_its_start(marking, error):
    start = "import bottle\nfrom robots_middleware import Policy, in_sitemap, noindex, wsgi\napp = bottle.Bottle()"
    result = python(f"{start}\n{marking}\nwsgi.RobotsMiddleware(app, Policy())")
    assert (bool(result.returncode), error in result.stderr) == (bool(error), True), result.stderr


def test_a_late_mark_on_quart_stops_the_start_and_never_a_page(caplog):
    quart = pytest.importorskip("quart")

    def make_app():
        app = quart.Quart(__name__)
        app.asgi_app = asgi.RobotsMiddleware(app.asgi_app, Policy())

        @noindex
        @app.get("/")
        async def home():
            return "page"

        return app

    with pytest.raises(RuntimeError, match="below the route decorator"), RunningApp(make_app(), "").started():
        pass
    assert (Client(make_app()).get("/").status, "below the route decorator" in caplog.text) == (200, True)


def test_a_marked_bottle_app_and_a_marked_litestar_router():
    import bottle

    litestar = pytest.importorskip("litestar")
    site, account = bottle.Bottle(), noindex(bottle.Bottle())
    account.get("/orders")(lambda: "page")
    site.get("/open")(lambda: "page")
    site.mount("/account/", account)

    async def page() -> str:
        return "page"

    router = noindex(litestar.Router("/account", route_handlers=[litestar.get("/orders")(page)]))
    api = litestar.Litestar([router, litestar.get("/open")(page)], logging_config=None)
    for app in (wsgi.RobotsMiddleware(site, Policy()), asgi.RobotsMiddleware(api, Policy())):
        assert tags(Client(app), "/account/orders", "/open") == ["noindex", ""]


@pytest.mark.parametrize("framework", [FastAPI, Flask])
def test_marks_are_renewed_after_a_late_mark_or_route(framework):
    app = Flask(__name__) if framework is Flask else FastAPI()

    @app.get("/late")
    def late():
        return "page"

    client = wired(app, Policy(origin=ORIGIN, sitemap=Sitemap(["/", "/late", "/later"])))
    assert (tags(client, "/late"), len(client.get("/sitemap.xml").locs)) == ([""], 3)
    late = noindex(late)
    assert (tags(client, "/late"), len(client.get("/sitemap.xml").locs)) == (["noindex"], 2)
    app._got_first_request = False  # Flask refuses late routes otherwise.
    app.get("/later")(noindex(lambda: "page"))
    assert (tags(client, "/later"), client.get("/sitemap.xml").locs) == (["noindex"], [f"{ORIGIN}/"])


def test_flask_apps_under_a_dispatcher_each_have_their_own_marks():
    site, blog = Flask("site"), Flask("blog")
    site.get("/<user>/<page>")(noindex(lambda user, page: "profile"))
    blog.get("/hello")(lambda: "public")

    @noindex
    @blog.get("/drafts/one")
    def draft():
        return "private"

    site.wsgi_app = DispatcherMiddleware(site.wsgi_app, {"/blog": blog})
    paths = "/blog/hello", "/blog/drafts/one", "/a/b"
    client = wired(site, Policy(origin=ORIGIN, sitemap=Sitemap(paths)))
    assert tags(client, *paths * 2) == ["", "noindex", "noindex"] * 2
    assert client.get("/sitemap.xml").locs == [f"{ORIGIN}/blog/hello"]


def test_djangos_views_carry_an_includes_mark_and_can_still_be_reversed(configure):
    def orders(request):
        return HttpResponse("page")

    marked = noindex(include([path("a/", include([path("orders", orders)]))]))
    # django-cms makes an apphook's patterns anew in this way.
    rebuilt = path("rebuilt", marked[0][0].url_patterns[0].callback)
    client = Client(BUILDERS["django-wsgi"](Policy(), [], configure))
    configure(ROOT_URLCONF=urlconf(path("open", orders), rebuilt, path("me/", marked)))
    assert tags(client, "/me/a/orders", "/rebuilt", "/open") == ["noindex", "noindex", ""]
    assert reverse(orders, urlconf(path("me/", marked))) == "/me/a/orders"


FASTHTML = """
from fasthtml.common import P, fast_app
app, route = fast_app(secret_key="tests")
page = lambda: P("page")
"""
NICEGUI = """
from fastapi import FastAPI
from nicegui import ui
app, route = FastAPI(), ui.page
def page(): ui.label("page")
"""
PAGES = """
from starlette.testclient import TestClient
from robots_middleware import Policy, Sitemap, noindex, starlette

@route("/about")
def about(): return page()

@route("/below")
@noindex
def below(): return page()

@noindex
@route("/above")
def above(): return page()

if "ui" in globals():
    ui.run_with(app)
else:
    route("/alias")(lambda: below())
policy = Policy(origin="https://a.test", sitemap=Sitemap(["/about", "/above", "/below"]))
app.add_middleware(starlette.RobotsMiddleware, policy=policy)
with TestClient(app) as client:
    print([client.get(path).headers.get("x-robots-tag") for path in ("/about", "/below", "/above")])
    print(*client.get("/sitemap.xml").text.splitlines()[2:-1])
"""


@pytest.mark.parametrize(
    ("package", "start"), [("fasthtml", FASTHTML), ("nicegui", NICEGUI)], ids=["fasthtml", "nicegui"]
)
@pytest.mark.processes
def test_frameworks_whose_routers_wrap_the_view(package, start, tmp_path):
    if not importlib.util.find_spec(package):
        pytest.skip(f"{package} is not installed")
    environment = {name: value for name, value in ENVIRONMENT.items() if not name.startswith("PYTEST")}
    result = python(start + PAGES, cwd=tmp_path, env=environment)
    expected = "[None, 'noindex', 'noindex']\n<url><loc>https://a.test/about</loc></url>\n"
    assert result.stdout.endswith(expected), result.stderr
