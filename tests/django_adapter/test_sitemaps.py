"""Sitemaps from Django's routes, querysets and contrib.sitemaps classes, under WSGI and ASGI."""

import threading
from datetime import UTC, date, datetime

import pytest
from django.conf.urls.i18n import i18n_patterns
from django.contrib import admin, sitemaps
from django.contrib.auth.decorators import login_not_required, login_required
from django.contrib.auth.mixins import LoginRequiredMixin
from django.contrib.auth.views import PasswordChangeView
from django.db import connection, transaction
from django.db.backends.signals import connection_created
from django.test import Client as DjangoClient
from django.urls import include, path, re_path, reverse, reverse_lazy
from django.utils.functional import lazy
from django.utils.translation import get_language
from django.views import View
from django.views.decorators.http import require_POST

from robots_middleware import (
    PolicyError,
    in_sitemap,
    noindex,
    wsgi,
)

from ..support.clients import ORIGIN
from ..support.shop.models import Product
from ..support.stacks import urlconf
from .helpers import FULL_STACK, LOCALE, OURS, listed, listing, view


@pytest.fixture
def products(database):
    updated = datetime(2026, 1, 2, tzinfo=UTC)
    Product.objects.bulk_create(Product(slug=slug, updated=updated) for slug in ("a", "", "é"))
    yield path("p/<slug>", view(), name="product")
    Product.objects.all().delete()


def test_listing_all_patterns(project):
    class Members(LoginRequiredMixin, View):
        get = view()

    shop = urlconf(path("", view()), path("<int:pk>/", in_sitemap(params=lambda: [{"pk": 1}, {"pk": "x"}])(view())))
    patterns = [
        path("admin/", admin.site.urls),
        path("password/", PasswordChangeView.as_view()),
        path("shop/", include((shop, "shop"), namespace="one")),
        re_path(r"^about\.html$", view()),
        re_path(r"^secret/?$", noindex(view())),
        path("members/", Members.as_view()),
        path("mine/", login_required(view())),
        path("form/", require_POST(view())),
    ]
    client = project(*in_sitemap(patterns), policy=listing())
    assert listed(client, mount="/m") == ["/m/shop/", "/m/shop/1/", "/m/about.html"]


def test_listing_with_login_required_middleware(project):
    patterns = path("open/", login_not_required(view())), path("closed/", view())
    assert listed(project(*in_sitemap(list(patterns)), policy=listing(), middleware=FULL_STACK)) == ["/open/"]


@pytest.mark.parametrize(("prefixed", "code", "english"), [(True, "en", "/en/cart/"), (False, "en-us", "/cart/")])
def test_i18n_patterns_give_every_language_the_same_alternates(project, prefixed, code, english):
    cart = lazy(lambda: "panier/" if get_language() == "fr" else "cart/", str)()
    patterns = i18n_patterns(path(cart, view()), path("me/", noindex(view())), prefix_default_language=prefixed)
    client = project(*in_sitemap(list(patterns)), policy=listing(), middleware=[OURS, LOCALE], LANGUAGE_CODE=code)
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


def test_an_async_source_reverses_under_the_prefix(project):
    async def pages():
        yield reverse("about")

    client = project(path("about", view(), name="about"), policy=listing(pages))
    assert listed(client, mount="/m") == ["/m/about"]


def test_a_contrib_sitemaps_fields(project, products):
    text = project(products, policy=listing(Products)).get("/sitemap.xml").text
    assert "<lastmod>2026-01-02T00:00:00+00:00</lastmod><changefreq>daily</changefreq><priority>0.5</priority>" in text
    assert "<lastmod>2026-03-04</lastmod>" in text


@pytest.mark.parametrize("base", [Products, OwnUrls])
def test_a_contrib_sitemap_loses_only_its_bad_rows(project, products, base):
    loose = type("Loose", (base,), {"changefreq": "Daily", "priority": lambda self, item: 5 if item.slug == "a" else 1})
    assert listed(project(products, policy=listing(loose))) == ["/p/%C3%A9"]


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


def test_a_lazy_location_is_read_in_each_language(project):
    members = {"i18n": True, "items": lambda self: ["hours"], "location": lambda self, name: reverse_lazy(name)}
    client = project(
        *i18n_patterns(path("hours/", view(), name="hours")), policy=listing(type("Lazy", (sitemaps.Sitemap,), members))
    )
    assert listed(client) == ["/en/hours/", "/fr/hours/"]


def test_a_sitemap_class_gets_a_request_for_the_origin(project):
    class ByRequest(sitemaps.Sitemap):
        def __init__(self, request=None):
            self.request = request

        def items(self):
            return [self.request.build_absolute_uri(f"/port-{self.request.get_port()}")]

        def location(self, item):
            return item

    assert listed(project(policy=listing(ByRequest), ALLOWED_HOSTS=["internal.test"])) == ["/port-443"]


def test_a_large_sitemap_is_a_stream(configure):
    configure(ROBOTS_POLICY=listing([f"/{number:0100}" for number in range(5000)]))
    response = DjangoClient().get("/sitemap.xml")
    assert (response.streaming, response.getvalue().count(b"<loc>")) == (True, 5000)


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
