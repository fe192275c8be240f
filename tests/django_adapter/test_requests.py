"""Tags, caches and other middleware in Django, under WSGI and ASGI."""

import asyncio
import copy

import pytest
from django.conf.urls.i18n import i18n_patterns
from django.contrib.auth.decorators import login_not_required
from django.core.handlers.asgi import ASGIHandler
from django.http import HttpResponse
from django.template import engines
from django.test import Client as DjangoClient
from django.urls import include, path
from django.utils.decorators import method_decorator
from django.views import View
from django.views.decorators.cache import cache_page
from rest_framework import decorators, permissions, routers, viewsets
from rest_framework.response import Response
from rest_framework.views import APIView

from robots_middleware import (
    Group,
    Policy,
    Sitemap,
    add_tags,
    in_sitemap,
    nofollow,
    noindex,
    robots_tag,
)

from ..support.clients import GPTBOT, Client
from ..support.stacks import urlconf
from .helpers import FULL_STACK, LOCALE, OURS, listed, listing, view


def tags(client, *paths, **options):
    return [", ".join(client.get(path, **options).tags) for path in paths]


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
    client = project(path("api/", in_sitemap(include(router.urls))), policy=listing())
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


def test_cache_hits_keep_the_tags_that_their_route_does_not_show(project):
    class Draft(APIView):
        @method_decorator(cache_page(60))
        def get(self, request):
            add_tags("noindex")
            return Response([])

    @decorators.api_view()
    @noindex
    def function(request):
        return Response([])

    client = project(
        path("draft/", Draft.as_view()),
        path("function/", cache_page(60)(function)),
        path("delegating/", cache_page(60)(lambda request: noindex(view())(request))),
    )
    assert tags(client, *["/draft/", "/function/", "/delegating/"] * 2) == ["noindex"] * 6


@pytest.mark.parametrize("classes", [None, property(lambda self: [])])
def test_permissions_that_are_worked_out_for_each_request(project, classes):
    api = type("Api", (APIView,), {"permission_classes": classes, "get": view()})
    assert listed(project(*in_sitemap([path("", view()), path("api/", api.as_view())]), policy=listing())) == ["/"]


@pytest.mark.filterwarnings("ignore:StreamingHttpResponse must consume")
def test_in_a_full_stack(project, tmp_path):
    (tmp_path / "robots.txt").write_text("static")
    (tmp_path / "site.css").write_text("css")
    policy = Policy(indexable=False, rules=Group("GPTBot", disallow="/"), enforce=True)
    patterns = i18n_patterns(path("a/", view()), path("login/", view(), name="login"))
    client = project(*patterns, policy=policy, middleware=FULL_STACK, WHITENOISE_ROOT=tmp_path, LOGIN_URL="login")
    assert client.get("/robots.txt", accept_language="fr").text.startswith("User-agent: GPTBot\nDisallow: /\n")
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
