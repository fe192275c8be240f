"""What the app sends reaches the server unharmed."""

import asyncio
import io
import sys
from wsgiref.util import FileWrapper, setup_testing_defaults
from wsgiref.validate import validator

import httpx
import pytest

from robots_middleware import Group, Policy, Sitemap, add_tags, asgi, noindex, wsgi

from .support.clients import GPTBOT, ORIGIN, Client
from .support.servers import app_server

TAGGED = Policy(origin=ORIGIN, tags={"/": "noindex"})


def call(app, start_response=lambda *reply: None, **environ):
    setup_testing_defaults(environ)
    return app(environ, start_response)


def test_the_servers_file_wrapper_comes_back_as_it_is():
    body = FileWrapper(io.BytesIO(b"file"))

    def app(environ, start_response):
        start_response("200 OK", [])
        return body

    assert call(wsgi.RobotsMiddleware(app, TAGGED)) is body


def test_a_generator_app_is_read_lazily_tagged_and_closed():
    events = []

    def app(environ, start_response):
        try:
            add_tags("nofollow")
            start_response("200 OK", [])
            yield b"first"
            events.append("read on")
        finally:
            events.append("closed")

    body = call(wsgi.RobotsMiddleware(app, TAGGED), lambda status, headers: events.append(headers))
    assert next(iter(body)) == b"first"
    body.close()
    assert events == [[("X-Robots-Tag", "noindex, nofollow")], "closed"]


def test_write_and_exc_info_survive_and_the_apps_header_list_is_untouched():
    calls, written, shared = [], [], [("Content-Type", "text/plain")]

    def app(environ, start_response):
        start_response("200 OK", shared)
        try:
            raise KeyError
        except KeyError:
            start_response("500 Oops", shared, sys.exc_info())(b"sorry")
        return []

    call(wsgi.RobotsMiddleware(app, TAGGED), lambda *reply: calls.append(reply) or written.append)
    assert (calls[1][2][0], written, len(shared)) == (KeyError, [b"sorry"], 1)
    assert calls[1][1] == [*shared, ("X-Robots-Tag", "noindex")]


@pytest.mark.filterwarnings("error")
def test_wsgiref_finds_no_fault_on_either_side():
    def app(environ, start_response):
        start_response("200 OK", [("Content-Type", "text/plain")])
        yield b"page"

    policy = Policy(origin=ORIGIN, rules=Group("GPTBot", disallow="/"), sitemap=Sitemap("/"), enforce=True)
    client = Client(validator(wsgi.RobotsMiddleware(validator(app), policy)))
    etag = client.get("/sitemap.xml").header("etag")
    replies = [
        *map(client.get, ("/", "/robots.txt", "/sitemap-pages-9.xml")),
        client.get("/", GPTBOT),
        client.get("/robots.txt", method="POST"),
        client.get("/sitemap.xml", if_none_match=etag),
    ]
    assert [reply.status for reply in replies] == [200, 200, 404, 403, 405, 304]


def test_asgi_messages_pass_one_by_one_and_a_reused_one_is_untouched():
    start = {"type": "http.response.start", "status": 200, "headers": [], "trailers": True}
    rest = [{"type": "http.response.pathsend", "path": "/f"}, {"type": "http.response.trailers"}]
    sent = []

    async def app(scope, receive, send):
        for message in (start, *rest):
            await send(message)
            assert sent[-1]["type"] == message["type"]

    async def send(message):
        sent.append(message)

    scope = {"type": "http", "method": "GET", "path": "/", "headers": []}
    asyncio.run(asgi.RobotsMiddleware(app, TAGGED)(scope, None, send))
    assert sent == [{**start, "headers": [(b"x-robots-tag", b"noindex")]}, *rest]
    assert start["headers"] == []


def test_a_root_path_that_the_server_left_out_of_the_path():
    async def app(scope, receive, send):
        await send({"type": "http.response.start", "status": 200, "headers": iter([(b"a", b"b")])})

    inner = asgi.RobotsMiddleware(app, Policy(tags={"/blog/blogs$": "noindex"}))

    async def server(scope, receive, send):
        await inner({**scope, "root_path": "/blog"}, receive, send)

    assert Client(server).get("/blogs").headers == [("a", "b"), ("x-robots-tag", "noindex")]


@pytest.mark.parametrize(
    ("server", "name"),
    [
        *(("uvicorn", name) for name in ("starlette_app", "django_asgi")),
        *(("gunicorn", name) for name in ("flask_app", "django_wsgi")),
    ],
)
@pytest.mark.processes
def test_streams_and_files_on_a_real_server(server, name):
    with app_server(server, f"tests.support.streaming_apps:{name}") as running, httpx.Client() as client:
        with client.stream("GET", f"{running.url}/events") as events:
            lines = events.iter_lines()
            # The second event is sent only after this request, so a buffered stream would never start.
            assert (next(lines), events.headers["x-robots-tag"]) == ("data: first", "noindex")
            client.get(f"{running.url}/release")
            assert "data: second" in list(lines)
        file = client.get(f"{running.url}/file")
        assert (file.content[:3], file.headers["x-robots-tag"]) == (b'"""', "noindex")
        assert len(file.content) == int(file.headers["content-length"])


@pytest.mark.processes
def test_websockets_and_lifespan_on_a_real_server():
    from websockets.sync.client import connect

    with app_server("uvicorn", "tests.support.streaming_apps:starlette_app") as running:
        url = f"{running.url.replace('http', 'ws')}/socket"
        with connect(url, user_agent_header=GPTBOT, proxy=None) as socket:
            assert socket.recv(20) == "started"


def bottle_app():
    import bottle

    app = bottle.Bottle()
    app.route("/private")(noindex(lambda: "private"))
    app.route("/open")(lambda: "open")
    return wsgi.RobotsMiddleware(app, Policy())


def falcon_app():
    import falcon

    class Open:
        def on_get(self, request, response):
            response.text = request.path[1:]

    @noindex
    class Private(Open):
        pass

    app = falcon.App()
    app.add_route("/private", Private())
    app.add_route("/open", Open())
    return wsgi.RobotsMiddleware(app, Policy())


async def open_view() -> str:
    return "open"


@noindex
async def private_view() -> str:
    return "private"


def litestar_app():
    litestar = pytest.importorskip("litestar")
    handlers = [litestar.get("/private")(private_view), litestar.get("/open")(open_view)]
    return asgi.RobotsMiddleware(litestar.Litestar(handlers, logging_config=None), Policy())


def quart_app():
    app = pytest.importorskip("quart").Quart(__name__)
    app.get("/private")(private_view)
    app.get("/open")(open_view)
    return asgi.RobotsMiddleware(app, Policy())


@pytest.mark.parametrize("make", [bottle_app, falcon_app, litestar_app, quart_app])
def test_other_frameworks_behind_the_plain_adapters(make):
    client = Client(make())
    assert [(reply.text, reply.tags) for reply in map(client.get, ("/private", "/open"))] == [
        ("private", ["noindex"]),
        ("open", []),
    ]
    assert client.get("/robots.txt").text == "User-agent: *\nDisallow:\n"
