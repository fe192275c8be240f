"""What is particular to Django, under WSGI and ASGI."""

import asyncio
import copy
import threading
from datetime import UTC, date, datetime

import pytest
from django.conf.urls.i18n import i18n_patterns
from django.contrib import admin, sitemaps
from django.contrib.auth.decorators import login_not_required, login_required
from django.contrib.auth.mixins import LoginRequiredMixin
from django.core.cache import cache
from django.core.handlers.asgi import ASGIHandler
from django.core.handlers.wsgi import WSGIHandler
from django.db import connection, transaction
from django.db.backends.signals import connection_created
from django.http import HttpResponse
from django.template import engines
from django.test import Client as DjangoClient
from django.urls import include, path, re_path, reverse
from django.utils.decorators import method_decorator
from django.utils.functional import lazy
from django.utils.translation import get_language
from django.views import View
from django.views.decorators.cache import cache_page
from django.views.decorators.http import require_POST
from rest_framework import decorators, permissions, routers, viewsets
from rest_framework.response import Response

from robots_middleware import (
    Group,
    Policy,
    PolicyError,
    Sitemap,
    add_tags,
    in_sitemap,
    nofollow,
    noindex,
    robots_tag,
    wsgi,
)

from .support.clients import GPTBOT, ORIGIN, Client
from .support.shop.models import Product
from .support.stacks import urlconf

OURS = "robots_middleware.django.RobotsMiddleware"
LOCALE = "django.middleware.locale.LocaleMiddleware"
FULL_STACK = [
    OURS,
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.middleware.cache.UpdateCacheMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    LOCALE,
    "django.middleware.common.CommonMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "django.middleware.cache.FetchFromCacheMiddleware",
]


@pytest.fixture(params=[WSGIHandler, ASGIHandler])
def project(request, configure):
    def make(*patterns, policy=None, middleware=(OURS,), **settings):
        cache.clear()
        policy = policy or Policy(origin=ORIGIN)
        configure(ROOT_URLCONF=urlconf(*patterns), ROBOTS_POLICY=policy, MIDDLEWARE=middleware, **settings)
        return Client(request.param())

    return make


@pytest.fixture
def products(database):
    updated = datetime(2026, 1, 2, tzinfo=UTC)
    Product.objects.bulk_create(Product(slug=slug, updated=updated) for slug in ("a", "", "é"))
    yield path("p/<slug>", view(), name="product")
    Product.objects.all().delete()


def view():
    return lambda request, *args, **kwargs: HttpResponse("page")


def tags(client, *paths, **options):
    return [", ".join(client.get(path, **options).tags) for path in paths]


def listing(*sources, **options):
    return Policy(origin=ORIGIN, sitemap=Sitemap(*sources, **options))


def listed(client, **options):
    return [loc.removeprefix(ORIGIN) for loc in client.get("/sitemap.xml", **options).locs]


def test_views_classes_and_includes(project):
    @noindex
    async def asynchronous(request):
        return HttpResponse("page")

    @noindex
    class Private(View):
        @nofollow
        async def get(self, request):
            return HttpResponse("page")

    @method_decorator(noindex, name="dispatch")
    class Decorated(View):
        get = view()

    shared = view()
    inner = urlconf(path("x/", view()), path("lifted/", robots_tag("index")(view())))
    client = project(
        path("async/", asynchronous),
        path("class/", Private.as_view()),
        path("decorated/", Decorated.as_view()),
        path("a/", shared),
        path("b/", noindex(shared)),
        path("hidden/", noindex(include(inner))),
        path("shown/", include(inner)),
        *noindex([path("listed/", view())]),
    )
    assert client.get("/async/").text == client.get("/class/").text == "page"
    assert tags(client, "/async/", "/decorated/", "/b/", "/hidden/x/", "/listed/") == ["noindex"] * 5
    assert tags(client, "/class/", "/a/", "/shown/x/", "/hidden/lifted/") == ["noindex, nofollow", "", "", ""]


def test_marking_a_class_does_not_skip_a_subclasss_mixins(project):
    @noindex
    class Base(View):
        get = view()

    class Guard(View):
        def dispatch(self, request):
            return HttpResponse(status=401)

    reply = project(path("", type("Both", (Base, Guard), {}).as_view())).get("/")
    assert (reply.status, reply.tags) == (401, ["noindex"])


def test_drf_viewsets_and_actions(project):
    @nofollow
    class Things(viewsets.ViewSet):
        authentication_classes = ()

        def list(self, request):
            return Response([])

        @noindex
        @decorators.action(detail=False, permission_classes=[permissions.IsAuthenticated])
        def mine(self, request):
            return Response([])

        @decorators.action(detail=False, permission_classes=[permissions.IsAuthenticated])
        def ours(self, request):
            return Response([])

    router = routers.SimpleRouter()
    router.register("things", Things, basename="thing")
    client = project(path("api/", include(router.urls)), policy=listing(discover=True))
    assert client.get("/api/things/mine/").status == 403
    assert tags(client, "/api/things/", "/api/things/mine/") == ["nofollow", "noindex, nofollow"]
    assert listed(client) == ["/api/things/"]


@pytest.mark.parametrize("site_wide", [True, False])
def test_cache_hits_keep_their_tags(project, site_wide):
    runs = []

    def counted(request):
        runs.append(request.path)
        if "draft" in request.path:
            add_tags("noindex")
        return HttpResponse("page")

    wrap = login_not_required if site_wide else cache_page(60)
    patterns = i18n_patterns(path("marked/", wrap(noindex(counted))), path("draft/", wrap(counted)))
    client = project(*patterns, middleware=FULL_STACK if site_wide else [OURS, LOCALE])
    assert tags(client, *["/fr/marked/", "/fr/draft/"] * 3) == ["noindex"] * 6
    assert runs.count("/fr/marked/") == 1


@pytest.mark.filterwarnings("ignore:StreamingHttpResponse must consume")
def test_in_a_full_stack(project, tmp_path):
    (tmp_path / "robots.txt").write_text("static")
    (tmp_path / "site.css").write_text("css")
    policy = Policy(indexable=False, rules=Group("GPTBot", disallow="/"), enforce=True)
    patterns = i18n_patterns(path("a/", view()), path("login/", view(), name="login"))
    client = project(*patterns, policy=policy, middleware=FULL_STACK, WHITENOISE_ROOT=tmp_path, LOGIN_URL="login")
    assert client.get("/robots.txt", accept_language="fr").text == "User-agent: GPTBot\nDisallow: /\n"
    paths = "/site.css", "/fr/a", "/fr/a/", "/missing"
    assert [client.get(path).status for path in paths] == [200, 301, 302, 404]
    assert tags(client, *paths) == ["noindex, nofollow"] * 4
    assert client.get("/site.css", GPTBOT).status == 403


def test_under_asgi_no_thread_stands_between_us_and_an_async_view(configure):
    tasks = []

    async def asynchronous(request):
        tasks.append(asyncio.current_task())
        return HttpResponse()

    configure(ROOT_URLCONF=urlconf(path("", asynchronous)), ROBOTS_POLICY=Policy())
    handler = ASGIHandler()
    original = handler.get_response_async

    async def recording(request):
        tasks.append(asyncio.current_task())
        return await original(request)

    handler.get_response_async = recording
    Client(handler).get("/")
    assert tasks[0] is tasks[1]


@pytest.mark.parametrize("source", ["{% robots_meta %}", "{% load robots_middleware %}{% robots_meta %}"])
def test_the_template_tag(project, source):
    client = project(path("", noindex(lambda request: HttpResponse(engines["django"].from_string(source).render()))))
    assert client.get("/").text == '<meta name="robots" content="noindex">'


def test_a_host_that_django_refuses_is_not_printed(project):
    client = project(policy=Policy(sitemap=Sitemap("/")), ALLOWED_HOSTS=["site.test"])
    assert "evil" not in client.get("/robots.txt", host="evil.test").text


DOTTED = Policy(indexable=False)


def test_override_settings_reaches_a_client_that_already_exists(configure):
    configure(ROOT_URLCONF=urlconf(path("", robots_tag("nosnippet", agent="bingbot")(view()))))
    client = DjangoClient()
    assert client.get("/")["X-Robots-Tag"] == "bingbot: nosnippet"
    configure(ROBOTS_POLICY=f"{__name__}.DOTTED")
    assert client.get("/")["X-Robots-Tag"] == "noindex, nofollow, bingbot: nosnippet"
    assert copy.deepcopy({"policy": DOTTED})["policy"] is DOTTED


def test_discovery(project):
    class Members(LoginRequiredMixin, View):
        get = view()

    shop = urlconf(path("", view()), path("<int:pk>/", in_sitemap(params=lambda: [{"pk": 1}, {"pk": "x"}])(view())))
    client = project(
        path("admin/", admin.site.urls),
        path("accounts/", include("django.contrib.auth.urls")),
        path("shop/", include((shop, "shop"), namespace="one")),
        re_path(r"^about\.html$", view()),
        re_path(r"^secret/?$", noindex(view())),
        path("members/", Members.as_view()),
        path("mine/", login_required(view())),
        path("form/", require_POST(view())),
        policy=listing(discover=True),
    )
    assert listed(client, mount="/m") == ["/m/shop/", "/m/shop/1/", "/m/about.html"]


def test_discovery_with_login_required_middleware(project):
    patterns = path("open/", login_not_required(view())), path("closed/", view())
    assert listed(project(*patterns, policy=listing(discover=True), middleware=FULL_STACK)) == ["/open/"]


@pytest.mark.parametrize(("prefixed", "code", "english"), [(True, "en", "/en/cart/"), (False, "en-us", "/cart/")])
def test_i18n_patterns_give_every_language_the_same_alternates(project, prefixed, code, english):
    cart = lazy(lambda: "panier/" if get_language() == "fr" else "cart/", str)()
    patterns = i18n_patterns(path(cart, view()), path("me/", noindex(view())), prefix_default_language=prefixed)
    client = project(*patterns, policy=listing(discover=True), middleware=[OURS, LOCALE], LANGUAGE_CODE=code)
    assert listed(client) == [english, "/fr/panier/"]
    assert [client.get(path).status for path in listed(client)] == [200, 200]
    for language, href in {code: english, "fr": "/fr/panier/", "x-default": english}.items():
        assert client.get("/sitemap.xml").text.count(f'hreflang="{language}" href="{ORIGIN}{href}"') == 2


class Products(sitemaps.Sitemap):
    changefreq, priority, protocol, limit = "daily", "0.5", "http", 1

    def items(self):
        return Product.objects.all()

    def lastmod(self, item):
        return item.updated if item.slug == "a" else date(2026, 3, 4)


class OwnUrls(Products):
    def items(self):
        return Product.objects.exclude(slug="").order_by("pk")

    def get_urls(self, **options):
        return super().get_urls(**options)


async def async_products():
    async for product in Product.objects.exclude(slug="").order_by("pk"):
        yield product.get_absolute_url()


@pytest.mark.parametrize(
    "source",
    [
        Products,
        OwnUrls(),
        sitemaps.GenericSitemap({"queryset": Product.objects.all(), "date_field": "updated"}),
        Product.objects.all(),
        lambda: Product.objects.all(),
        async_products,
    ],
    ids=["class", "get_urls", "generic", "queryset", "callable", "async"],
)
def test_database_sources_are_read_afresh_and_their_connections_closed(project, products, source):
    opened = []

    def note(connection, **signal):
        opened.append(connection)

    policy = listing(source)
    client = project(products, policy=policy)
    connection_created.connect(note)
    assert listed(client, mount="/m") == ["/m/p/a", "/m/p/%C3%A9"]
    connection_created.disconnect(note)
    assert [wrapper.connection for wrapper in opened] == [None]
    Product.objects.filter(slug="a").delete()
    policy.refresh()
    assert listed(client, mount="/m") == ["/m/p/%C3%A9"]


def test_a_contrib_sitemaps_fields(project, products):
    text = project(products, policy=listing(Products)).get("/sitemap.xml").text
    assert "<lastmod>2026-01-02T00:00:00+00:00</lastmod><changefreq>daily</changefreq><priority>0.5</priority>" in text
    assert "<lastmod>2026-03-04</lastmod>" in text


def test_a_contrib_sitemap_in_several_languages(project):
    class Docs(sitemaps.Sitemap):
        i18n = alternates = x_default = True

        def items(self):
            return ["intro"]

        def location(self, item):
            return reverse(item)

    client = project(*i18n_patterns(path("docs/en/intro", view(), name="intro")), policy=listing(Docs))
    assert listed(client) == ["/en/docs/en/intro", "/fr/docs/en/intro"]
    assert client.get("/sitemap.xml").text.count(f'hreflang="x-default" href="{ORIGIN}/docs/en/intro"') == 2


def test_a_contrib_sitemap_needs_the_django_adapter():
    with pytest.raises(PolicyError, match=r"robots_middleware\.django"):
        wsgi.RobotsMiddleware(None, listing(Products))


def test_a_source_sees_the_rows_of_a_test_cases_transaction(configure, products):
    threads = []
    source = lambda: threads.append(threading.current_thread()) or Product.objects.filter(slug="new")  # noqa: E731
    configure(ROOT_URLCONF=urlconf(products), ROBOTS_POLICY=listing(source))
    with transaction.atomic():
        Product.objects.create(slug="new")
        assert b"/p/new" in DjangoClient().get("/sitemap.xml").content
        assert (threads, connection.is_usable()) == ([threading.current_thread()], True)
