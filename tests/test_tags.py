"""X-Robots-Tag on every adapter."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime

import pytest
from django.http import HttpRequest, JsonResponse
from hypothesis import given
from hypothesis import strategies as st
from starlette.responses import PlainTextResponse

from robots_middleware import Policy, add_tags, noarchive, nofollow, noindex, nosnippet, robots_meta, robots_tag

from .support.clients import Client
from .support.stacks import BUILDERS, CATCH_ALL, Page


def tags_for(client, *paths):
    return [client.get(path).tags for path in paths]


def test_decorators_tag_their_own_view_only(site):
    client = site(Policy(), Page("/a", (noindex,)), Page("/b", (nosnippet(), noarchive, nofollow)))
    assert tags_for(client, "/a", "/b", "/c") == [["noindex"], ["nofollow, noarchive, nosnippet"], []]


def test_a_raised_404_keeps_its_tags(site):
    reply = site(Policy(), Page("/gone", (noindex,), lambda: add_tags("nofollow"))).get("/gone")
    assert (reply.status, reply.tags) == (404, ["noindex, nofollow"])


def test_a_download_that_nginx_is_to_send_gets_its_tags_on_one_line(site):
    download = Page(
        "/file", (nofollow, robots_tag("noindex", agent="googlebot")), headers=(("X-Accel-Redirect", "/a"),)
    )
    assert site(Policy(), download).get("/file").tags == ["nofollow, googlebot: noindex"]


def test_path_patterns(site):
    client = site(
        Policy(tags={"/admin/": "noindex", "/*?sort=": ["nofollow"], "/café$": "noarchive", "/a%3Ab": "noai"})
    )
    assert tags_for(client, "/admin/x", "/%61dmin/", "/admin%2Fx", "//admin/") == [["noindex"]] * 4
    assert tags_for(client, "/administration", "/x/admin/", "/sort=", "/caf%C3%A9s") == [[]] * 4
    assert tags_for(client, "/x?sort=1", "/caf%c3%a9", "/a:b") == [["nofollow"], ["noarchive"], ["noai"]]


def test_media_types(site):
    client = site(
        Policy(tags={"application/pdf": "noindex, nofollow", "image/*": "noindex", "image/png": "index"}),
        Page("/invoice", content_type="Application/PDF; x=y"),
        Page("/jpeg", content_type="image/jpeg"),
        Page("/png", content_type="image/png"),
    )
    assert tags_for(client, "/invoice", "/jpeg", "/png", "/a.pdf") == [["noindex, nofollow"], ["noindex"], [], []]


def test_later_tags_lift_earlier_ones(site):
    client = site(
        Policy(tags={"/docs/public": "index", "/docs/": "none, bingbot: noarchive"}),
        Page("/docs/view", (robots_tag("all"),)),
        Page("/docs/object", (noindex,), lambda: add_tags("index", "follow") or "page"),
        Page("/outer", (noindex, robots_tag("index"))),
        Page("/docs/own", (robots_tag("all", "nosnippet"),), headers=[("X-Robots-Tag", "noindex")]),
    )
    assert client.get("/docs/x").tags == ["noindex, nofollow", "bingbot: noarchive"]
    assert client.get("/docs/public").tags == ["nofollow", "bingbot: noarchive"]
    assert tags_for(client, "/docs/view", "/docs/object", "/outer") == [[], ["bingbot: noarchive"], []]
    assert client.get("/docs/own").tags == ["noindex, nosnippet"]


def test_the_result_has_no_duplicates_and_keeps_the_stricter_limit(site):
    own = "GoogleBot: NoIndex, max-snippet:5, unavailable_after: Wed, 03 Dec 2025 10:00:00 GMT, made-up"
    decorators = (
        robots_tag("noindex", max_snippet=-1, max_image_preview="large"),
        robots_tag("index", agent="bingbot"),
    )
    client = site(
        Policy(tags={"/": "noindex, max-snippet:50, max-image-preview:standard"}),
        Page("/a", decorators, headers=[("x-robots-tag", own)]),
    )
    assert client.get("/a").tags == [
        "noindex, max-snippet:50, max-image-preview:standard",
        "googlebot: noindex, max-snippet:5, unavailable_after: 2025-12-03T10:00:00+00:00, made-up",
    ]


def test_a_views_own_header_is_left_alone_when_we_add_nothing(site):
    assert site(Policy(), Page("/a", headers=[("X-Robots-Tag", "ALL")])).get("/a").tags == ["ALL"]


def test_every_directive(site):
    flags = "noindex, nofollow, noarchive, nocache, noimageindex, notranslate, indexifembedded, noyaca, nosourceinfo"
    decorators = (
        robots_tag(flags, "noai", "noimageai", max_snippet=0, max_video_preview=-1, unavailable_after=date(2027, 1, 2)),
        robots_tag(ai_training="disallow", ai_grounding="disallowextended", agent="Bingbot"),
        robots_tag("nosnippet", unavailable_after=datetime(2026, 1, 2, 3), agent="yandex"),
    )
    assert site(Policy(), Page("/a", decorators)).get("/a").tags == [
        f"{flags}, noai, noimageai",
        "max-snippet:0, max-video-preview:-1, unavailable_after: 2027-01-02",
        "bingbot: ai-training:disallow, ai-grounding:disallowextended",
        "yandex: nosnippet, unavailable_after: 2026-01-02T03:00:00+00:00",
    ]


@pytest.mark.parametrize(
    ("written", "lines"),
    [
        ("noindex, adsbot-google: noindex", ["noindex", "adsbot-google: noindex"]),
        (
            "ai-training:disallow, bingbot: ai-training:disallow",
            ["ai-training:disallow", "bingbot: ai-training:disallow"],
        ),
        ("max-snippet:5, bingbot: max-snippet:50", ["max-snippet:5", "bingbot: max-snippet:5"]),
        ("noai, noimageai, max-image-preview:none", ["noai, noimageai", "max-image-preview:none"]),
        ("noindex, max-image-preview:none", ["noindex, max-image-preview:none"]),
    ],
)
def test_lines_for_bots_that_read_only_part_of_the_header(site, written, lines):
    assert site(Policy(tags={"/": written})).get("/").tags == lines


def test_the_meta_tag_says_what_the_header_says(site):
    page = Page("/a", (robots_tag("nosnippet", agent="googlebot"),), lambda: add_tags("noindex") or robots_meta())
    client = site(Policy(tags={"text/html": "nofollow"}), page)
    assert client.get("/a").text == (
        '<meta name="robots" content="noindex, nofollow">\n<meta name="googlebot" content="nosnippet">'
    )
    assert robots_meta() == ""


def test_tags_never_cross_between_concurrent_requests(routed_site):
    all_inside = threading.Barrier(8, timeout=20)

    def page(number):
        def run():
            all_inside.wait()
            add_tags(max_snippet=number)
            all_inside.wait()
            return "page"

        return Page(f"/{number}", run=run)

    client = routed_site(Policy(), *map(page, range(8)))
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(client.get, [f"/{number}" for number in range(8)]))
    assert [reply.tags for reply in replies] == [[f"max-snippet:{number}"] for number in range(8)]


def test_explain_knows_the_apps_routes_and_their_order(routed_site):
    policy = Policy(tags={"/posts/": "nofollow"})
    client = routed_site(policy, Page("/posts/new"), Page("/posts/{slug}", (noindex,)))
    assert tags_for(client, "/posts/new", "/posts/1") == [["nofollow"], ["noindex, nofollow"]]
    assert policy.explain("/posts/new", "Googlebot").tags == ("nofollow",)
    assert policy.explain("https://site.test/posts/1?a=b", "Googlebot").tags == ("noindex", "nofollow")


def test_a_decorated_view_can_be_called_outside_a_request():
    assert noindex(lambda number: add_tags("nofollow") or number + 1)(1) == 2
    with pytest.raises(ValueError, match="did you mean 'noindex'"):
        add_tags("no-index")


def shared_view(request=None):
    return JsonResponse({}) if isinstance(request, HttpRequest) else PlainTextResponse() if request else ""


def test_a_header_that_we_cannot_read_is_kept(site):
    own = "unavailable_after: 1 Jan 99999999999999999999 00:00"
    assert site(Policy(), Page("/", (noindex,), headers=[("X-Robots-Tag", own)])).get("/").tags == [f"noindex, {own}"]


@given(
    st.dictionaries(st.text("a/*$?%:", max_size=4).map("/".__add__), st.sampled_from(["noindex", "index", "noai"])),
    st.text("a/$:é", max_size=5).map("/".__add__),
)
def test_the_shortcut_for_simple_paths_agrees_with_explain(patterns, path):
    policy = Policy(tags=patterns)
    sent = Client(BUILDERS["wsgi"](policy, [CATCH_ALL], None)).get(path).tags
    assert ", ".join(sent) == ", ".join(policy.explain(path, "").tags)
