"""What is particular to Flask."""

import functools

import pytest
from flask import Blueprint, Flask, current_app, render_template_string, stream_template_string, url_for
from flask.views import MethodView
from werkzeug.middleware.dispatcher import DispatcherMiddleware
from werkzeug.middleware.proxy_fix import ProxyFix
from werkzeug.routing import BaseConverter

from robots_middleware import Policy, PolicyError, Sitemap, add_tags, in_sitemap, nofollow, noindex, robots_tag
from robots_middleware.flask import Robots

from .support.clients import ORIGIN, Client


@pytest.fixture
def app():
    return Flask(__name__)


def wired(app, **sitemap):
    Robots(policy=Policy(origin=ORIGIN, sitemap=Sitemap(**sitemap))).init_app(app)
    return Client(app)


def tags(client, *paths, **options):
    return [", ".join(client.get(path, **options).tags) for path in paths]


def test_views_of_every_kind(app):
    @noindex
    @app.get("/above")
    def above():
        return "page"

    @app.get("/async")
    @noindex
    async def asynchronous():
        return "page"

    @app.get("/generator")
    @noindex
    def generator():
        yield "page"

    @noindex
    class Private(MethodView):
        @nofollow
        def get(self):
            return "page"

        def post(self):
            return "page"

    def shared():
        return "page"

    app.add_url_rule("/class", view_func=Private.as_view("class"))
    app.add_url_rule("/open", "open", shared)
    app.add_url_rule("/twin", "twin", noindex(shared))
    app.add_url_rule("/error", "error", noindex(lambda: 1 / 0))
    client = wired(app)
    assert {client.get(path).text for path in ("/above", "/async", "/generator", "/class")} == {"page"}
    assert tags(client, "/above", "/async", "/generator", "/twin", "/error") == ["noindex"] * 5
    assert tags(client, "/class", "/open") + tags(client, "/class", method="POST") == [
        "noindex, nofollow",
        "",
        "noindex",
    ]


def test_nested_blueprints_and_subdomains():
    app = Flask(__name__, subdomain_matching=True)
    app.config["SERVER_NAME"] = "site.test"
    parent, child, admin = (
        noindex(Blueprint("parent", __name__)),
        Blueprint("child", __name__),
        Blueprint("a", __name__),
    )
    child.add_url_rule("/a", "a", lambda: "")
    child.add_url_rule("/lifted", "lifted", robots_tag("index")(lambda: ""))
    admin.add_url_rule("/", "home", lambda: "")
    parent.register_blueprint(nofollow(child), url_prefix="/child")
    app.register_blueprint(parent, url_prefix="/parent")
    app.register_blueprint(noindex(admin), subdomain="admin")
    app.add_url_rule("/", "home", lambda: "")
    client = wired(in_sitemap(app))
    assert tags(client, "/parent/child/a", "/parent/child/lifted", "/") == ["noindex, nofollow", "nofollow", ""]
    assert tags(client, "/", host="admin.site.test") == ["noindex"]
    assert sorted(client.get("/sitemap.xml").locs) == [f"{ORIGIN}/", f"{ORIGIN}/parent/child/lifted"]


@pytest.mark.parametrize("render", [render_template_string, stream_template_string])
def test_the_meta_tag(app, render):
    app.get("/")(lambda: add_tags("noindex") or render("{{ robots_meta() }}"))
    assert wired(app).get("/").text == '<meta name="robots" content="noindex">'


@pytest.mark.parametrize("proxy_fix_first", [True, False])
def test_proxy_fix_applies_in_either_order(app, proxy_fix_first):
    steps = [
        lambda: setattr(app, "wsgi_app", ProxyFix(app.wsgi_app, x_proto=1, x_prefix=1)),
        lambda: Robots(app, Policy(sitemap=Sitemap("/"))),
    ]
    for step in steps if proxy_fix_first else reversed(steps):
        step()
    reply = Client(app).get("/robots.txt", x_forwarded_proto="https", x_forwarded_prefix="/blog")
    assert "Sitemap: https://site.test/blog/sitemap.xml" in reply.text


@pytest.mark.parametrize("origin", [ORIGIN, None])
def test_sources_run_in_the_app_context_and_can_use_url_for(app, origin):
    app.config["SLUG"] = "two words"
    app.add_url_rule("/p/<slug>", "post", in_sitemap(params=lambda: [{"slug": "é"}, {}])(lambda slug: ""))
    Robots(app, Policy(origin=origin, sitemap=Sitemap(lambda: [url_for("post", slug=current_app.config["SLUG"])])))
    locs = Client(app).get("/sitemap.xml", mount="/blog", scheme="https").locs
    assert locs == [f"{ORIGIN}/blog/p/two%20words", f"{ORIGIN}/blog/p/%C3%A9"]


def test_wiring_mistakes(app):
    with pytest.raises(PolicyError, match=r"Robots\(policy=policy\)"):
        Robots(Policy())
    with pytest.raises(PolicyError, match="none was given"):
        Robots(app)
    Robots(app, Policy())
    with pytest.raises(PolicyError, match="has a policy already"):
        Robots(app, Policy())


def test_a_prefix_that_inner_middleware_takes_off_hides_nothing(app):
    private = noindex(Blueprint("private", __name__))
    private.add_url_rule("/me", "me", lambda: "")
    app.register_blueprint(private)
    app.wsgi_app = DispatcherMiddleware(None, {"/fr": app.wsgi_app})
    assert tags(wired(app), "/fr/me") == ["noindex"]


def test_a_converter_that_raises_is_the_apps_error_and_not_ours(app):
    app.url_map.converters["number"] = type("Number", (BaseConverter,), {"to_python": lambda self, text: int(text)})
    app.add_url_rule("/<number:n>", "n", noindex(lambda n: ""))
    assert wired(app).get("/x").status == 500


def test_a_request_that_a_view_dispatches_leaves_no_marks_on_the_page(app):
    api = noindex(Blueprint("api", __name__))
    api.get("/data")(lambda: "data")
    app.register_blueprint(api)

    @app.get("/")
    def home():
        with app.test_request_context("/data"):
            return app.full_dispatch_request().data

    Robots(app, Policy())
    assert [Client(app).get(path).tags for path in ("/", "/data")] == [[], ["noindex"]]


def test_a_listed_blueprint_leaves_out_what_is_behind_a_login(app):
    def login_required(view):
        return functools.wraps(view)(lambda: ("Log in", 401))

    pages = in_sitemap(Blueprint("pages", __name__))
    pages.add_url_rule("/about", "about", lambda: "")
    pages.add_url_rule("/mine", "mine", login_required(lambda: ""))
    pages.add_url_rule("/form", "form", lambda: "", methods=["POST"])
    app.register_blueprint(pages)
    app.add_url_rule("/cron", "cron", lambda: "")
    assert wired(app).get("/sitemap.xml").locs == [f"{ORIGIN}/about"]
