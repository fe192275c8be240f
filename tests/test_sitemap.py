"""Sitemaps over HTTP, on every adapter."""

import asyncio
import gzip
import hashlib
import logging
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime

import pytest

from robots_middleware import Group, Image, Policy, PolicyError, Sitemap, Url, Video, in_sitemap, noindex, robots_tag
from robots_middleware._plumbing import clock
from robots_middleware.sitemap import _serving

from .support.clients import ORIGIN, eventually
from .support.stacks import Page


def listing(sources, *, rules=(), tags=None, ttl=3600, **options):
    return Policy(origin=ORIGIN, rules=rules, tags=tags, ttl=ttl, sitemap=Sitemap(sources, **options))


def listed(client, path="/sitemap.xml"):
    return [loc.removeprefix(ORIGIN) for loc in client.get(path).locs]


PATHS = [f"/{number}" for number in range(1200)]


async def coroutine():
    await asyncio.sleep(0)
    return PATHS


async def async_generator():
    for path in PATHS:
        yield Url(path)


@pytest.mark.parametrize("source", [PATHS, lambda: iter(PATHS), coroutine, async_generator, {"only": PATHS}])
def test_every_kind_of_source(site, source):
    assert listed(site(listing(source))) == PATHS


def test_hidden_and_unusable_urls_are_left_out_with_one_log_line_a_cause(site, caplog):
    google = Group("Googlebot", disallow="/cart", inherit=False)
    rules = [Group("*", disallow=["/cart", "/news"]), google, Group("GPTBot", allow="/")]
    good = ["/", "/news/1", "/account/help", "/bing"]
    bad = ["/cart", "/%63art", "/account/", "https://other.test/", "http://site.test/", "//other.test", None, "/a\nb"]
    tags = {"/account/": "noindex", "/account/help": "index", "/bing": "bingbot: noindex"}
    client = site(listing([*good, *bad, f"{ORIGIN}/", "/" + "a" * 2048, *["x"] * 1000], rules=rules, tags=tags))
    assert listed(client) == good
    warnings = [record.message for record in caplog.records if record.levelno == logging.WARNING]
    assert len(warnings) == 5
    assert any("1,001 left out" in message for message in warnings)


def test_noindex_routes_are_left_out_but_not_the_routes_that_shadow_them(routed_site):
    pages = Page("/p/new"), Page("/p/{slug}", (noindex,)), Page("/q/{slug}", (robots_tag("index"),))
    policy = listing(["/p/new", "/p/1", "/p/1?a=b", "/p/1/more", "/q/1", "/q/"], tags={"/q/": "noindex"})
    assert listed(routed_site(policy, *pages)) == ["/p/new", "/p/1/more", "/q/1"]


def test_in_sitemap_alone_makes_a_sitemap(routed_site):
    slugs = in_sitemap(params=lambda: [{"slug": "salt-&-김치"}, {"wrong": 1}], priority=0.8, changefreq="daily")
    pages = Page("/about", (in_sitemap,)), Page("/p/{slug}", (slugs,)), Page("/q/{slug}", (in_sitemap,)), Page("/no")
    client = routed_site(Policy(origin=ORIGIN), *pages, Page("/both", (in_sitemap, noindex)))
    assert listed(client) == ["/about", "/p/salt-&-%EA%B9%80%EC%B9%98"]
    assert "<changefreq>daily</changefreq><priority>0.8</priority>" in client.get("/sitemap.xml").text
    assert f"Sitemap: {ORIGIN}/sitemap.xml" in client.get("/robots.txt").text


def test_listed_routes_join_a_lone_source_or_get_a_file(routed_site):
    pages = Page("/"), Page("/about"), Page("/p/{slug}"), Page("/me", (noindex,))
    assert listed(routed_site(listing(["/p/1", "/"]), *pages, lists_all=True)) == ["/p/1", "/", "/about"]
    client = routed_site(listing({"posts": ["/p/1"]}), *pages, lists_all=True)
    assert listed(client) == ["/sitemap-posts-1.xml", "/sitemap-routes-1.xml"]


def test_the_index_lists_full_pages_with_their_true_lastmod(site):
    days = [Url(f"/{day}", lastmod=date(2026, 1, day)) for day in (3, 9, 1, 2, 5)]
    client = site(listing({"a-1": days, "none": [], "undated": ["/u"]}, max_urls=2))
    names = ["a-1-1", "a-1-2", "a-1-3", "undated-1"]
    assert listed(client) == [f"/sitemap-{name}.xml" for name in names]
    assert [listed(client, page) for page in listed(client)] == [["/3", "/9"], ["/1", "/2"], ["/5"], ["/u"]]
    index = client.get("/sitemap.xml").text
    assert [part[:10] for part in index.split("<lastmod>")[1:]] == ["2026-01-09", "2026-01-02", "2026-01-05"]
    for missing in ("a-1-4", "a-1-0", "none-1", f"a-1-{'9' * 5000}"):
        assert client.get(f"/sitemap-{missing}.xml").status == 404
    assert {client.get(path).text for path in ("/sitemap-theirs-1.xml", "/sitemap.txt")} == {"page"}


def test_a_sitemap_with_no_urls_is_404(site):
    assert site(listing(list)).get("/sitemap.xml").status == 404


def test_external_sitemaps_are_only_advertised(site):
    client = site(listing((), external=["https://cdn.test/s.xml", "/wp sitemap.xml"]))
    assert client.get("/robots.txt").text.endswith(
        f"\n\nSitemap: https://cdn.test/s.xml\nSitemap: {ORIGIN}/wp%20sitemap.xml\n"
    )
    assert client.get("/sitemap.xml").text == "page"


@pytest.mark.parametrize("origin", [ORIGIN, None])
def test_gzip_is_negotiated(site, origin):
    client = site(Policy(origin=origin, sitemap=Sitemap(PATHS)))
    plain, packed = client.get("/sitemap.xml"), client.get("/sitemap.xml", accept_encoding="br, GZIP;q=0.5")
    assert (plain.header("content-encoding"), packed.header("content-encoding")) == (None, "gzip")
    assert gzip.decompress(packed.body) == plain.body
    assert plain.header("vary") == packed.header("vary") == "Accept-Encoding"
    assert plain.header("etag") != packed.header("etag")
    assert client.get("/sitemap.xml", accept_encoding="gzip; q=0.0, *").body == plain.body


class Gated:
    """A source that counts its runs, and finishes one only when it is let."""

    def __init__(self):
        self.runs, self.gate, self.broken = 0, threading.Event(), False

    def __call__(self):
        self.runs += 1
        yield f"/{self.runs}"
        assert self.gate.wait(30)
        assert not self.broken


def test_a_crowd_shares_one_build_and_holds_nothing_else_up(site):
    source = Gated()
    client = site(listing(source))
    with ThreadPoolExecutor(20) as pool:
        crowd = [pool.submit(listed, client) for _ in range(20)]
        eventually(lambda: source.runs)
        assert [client.get(path).status for path in ("/page", "/robots.txt")] == [200, 200]
        source.gate.set()
        assert [visitor.result() for visitor in crowd] == [["/1"]] * 20


def test_the_old_snapshot_is_served_during_a_rebuild(site, monkeypatch):
    source = Gated()
    source.gate.set()
    client = site(listing(source))
    assert listed(client) == ["/1"]
    source.gate.clear()
    monkeypatch.setattr(clock, "now", lambda: time.time() + 3700)
    assert ([listed(client) for _ in range(3)], source.runs) == ([["/1"]] * 3, 2)
    source.gate.set()
    eventually(lambda: listed(client) != ["/1"])


def test_a_failure_gives_503_or_the_last_good_copy_and_then_a_pause(site):
    source = Gated()
    source.gate.set()
    source.broken = True
    policy = listing(source)
    client = site(policy)
    assert ([client.get("/sitemap.xml").status for _ in range(3)], source.runs) == ([503] * 3, 1)
    for source.broken in (False, True):
        policy.refresh()
        assert [listed(client) for _ in range(3)] == [["/2"]] * 3
    assert source.runs == 3


def test_a_first_build_that_takes_too_long_goes_on_behind_a_503(site, monkeypatch):
    monkeypatch.setattr(_serving, "PATIENCE", 0)
    source = Gated()
    client = site(listing(source))
    assert client.get("/sitemap.xml").header("retry-after") == "30"
    source.gate.set()
    eventually(lambda: listed(client) == ["/1"])


def test_new_rules_reach_the_sitemap(site):
    rules = [Group("*")]
    policy = listing(["/a", "/b"], rules=lambda: rules[-1])
    client = site(policy)
    assert listed(client) == ["/a", "/b"]
    rules.append(Group("*", disallow="/a"))
    policy.refresh()
    assert listed(client) == ["/b"]


def test_refreshing_one_source_gives_the_files_that_a_whole_build_gives(site):
    runs, posts = [], [Url("/old", lastmod=date(2026, 1, 1)), "/shared"]
    products = [Url(f"/p&{day}", lastmod=date(2026, 2, day)) for day in range(1, 6)]
    sources = {"pages": ["/shared"], "posts": lambda: posts, "products": lambda: runs.append(1) or products}
    policy = listing(sources, max_urls=2, formats=("txt", "rss", "atom"))
    client = site(policy)

    def files():
        paths = [*listed(client), *(f"/sitemap.{kind}" for kind in ("xml", "txt", "rss", "atom"))]
        return {path: client.get(path).text for path in paths}

    files()
    posts[:1] = [Url(f"/new{day}", lastmod=date(2026, 3, day)) for day in (1, 2, 3)]
    policy.refresh("posts")
    partly = files()
    assert (runs, "/new3" in partly["/sitemap-posts-2.xml"]) == ([1], True)
    policy.refresh()
    assert (files(), runs) == (partly, [1, 1])
    with pytest.raises(PolicyError, match="did you mean 'posts'"):
        policy.refresh("post")


@pytest.mark.parametrize("origin", [ORIGIN, None])
@pytest.mark.parametrize("encoding", [None, "gzip"])
def test_a_large_file_is_streamed_whole(site, origin, encoding):
    paths = [f"/{number}-{hashlib.sha512(str(number).encode()).hexdigest()}" for number in range(5000)]
    reply = site(Policy(origin=origin, sitemap=Sitemap(paths))).get(
        "/sitemap.xml", scheme="https", accept_encoding=encoding
    )
    assert int(reply.header("content-length")) == len(reply.body) > 256 * 1024
    assert reply._replace(body=gzip.decompress(reply.body) if encoding else reply.body).locs == [
        ORIGIN + p for p in paths
    ]


def test_a_hidden_page_is_no_alternate(site):
    versions = {"en": "/en/", "sv": "/sv/", "de": f"{ORIGIN}/de/", "fr": "https://other.test/de/"}
    client = site(
        listing(Url("/en/", alternates=versions), tags={"/sv/": "noindex"}, rules=Group("*", disallow="/de/"))
    )
    assert re.findall('hreflang="(.*?)"', client.get("/sitemap.xml").text) == ["en", "fr"]


def test_media_urls_and_dates_that_cannot_be_true(site, caplog):
    video = Video("//cdn.test/a.png", "A", "B", player_loc="https://player.test/v?id=1#t=30")
    undated = [Url(f"/{when.year}", lastmod=when) for when in (date(1931, 1, 1), datetime.min, datetime.max)]
    text = site(listing([Url("/", images="//cdn.test/a.png", videos=video), *undated])).get("/sitemap.xml").text
    assert (text.count(">https://cdn.test/a.png<"), ">https://player.test/v?id=1#t=30<" in text) == (2, True)
    assert (text.count("<loc>"), "lastmod" in text, "3 left out of 'pages' as a lastmod" in caplog.text) == (
        4,
        False,
        True,
    )


@pytest.mark.parametrize(("name", "sent"), [("Straße.example", "xn--strae-oqa.example"), ("i❤.ws", "xn--i-7iq.ws")])
def test_an_international_host_is_spelt_as_browsers_spell_it(site, name, sent):
    client = site({name: Policy(origin=f"https://{name}", sitemap=Sitemap("/")), "*": Policy(indexable=False)})
    assert client.get("/sitemap.xml", host=sent).locs == [f"https://{sent}/"]


def test_an_async_source_keeps_its_loop_from_build_to_build(site):
    loops = []

    async def source():
        loops.append(asyncio.get_running_loop())
        return ["/"]

    client = site(policy := listing(source))
    for _ in range(2):
        policy.refresh()
        listed(client)
    assert loops[0] is loops[1]


def test_a_source_that_raises_what_is_no_exception_is_logged_and_paused(site, caplog):
    def source():
        raise GeneratorExit

    client = site(listing(source))
    assert ([client.get("/sitemap.xml").status for _ in range(3)], len(caplog.records)) == ([503] * 3, 1)


def test_no_part_of_an_entry_names_a_disallowed_url(site, caplog):
    videos = [
        Video(thumbnail_loc=thumbnail, title="A", description="B", content_loc=content)
        for thumbnail, content in (("/closed/a.png", "/a.mp4"), ("/b.png", "/closed/b.mp4"), ("/c.png", "/c.mp4"))
    ]
    entry = Url("/", images=[Image("/closed/d.png"), Image("/e.png")], videos=videos, alternates={"fr": "/closed/fr"})
    text = site(listing([entry], rules=Group("*", disallow="/closed/"))).get("/sitemap.xml").text
    assert ("/closed/" in text, "/c.mp4" in text, "/e.png" in text) == (False, True, True)
    assert "4 left out of 'pages' as an image, video or alternate that is disallowed" in caplog.text


def test_a_small_file_is_not_compressed(site):
    assert site(listing(["/"])).get("/sitemap.xml", accept_encoding="gzip").locs == [f"{ORIGIN}/"]
