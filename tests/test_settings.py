"""A mistaken setting is a PolicyError that names the argument and the fix."""

from pathlib import Path

import pytest

from robots_middleware import (
    Enforce,
    Group,
    News,
    Policy,
    PolicyError,
    Sitemap,
    Url,
    Verify,
    Video,
    in_sitemap,
    noindex,
    robots_tag,
)


async def coroutine(decision):
    pass


def video(**fields):
    return Video(**{"thumbnail_loc": "/t", "title": "t", "description": "d", "content_loc": "/v", **fields})


MISTAKES = [
    (lambda: Policy(origin="example.com"), "origin: .*'https://example.com'"),
    (lambda: Policy(origin="https://https://a.test"), "origin: "),
    (lambda: Policy(origin="https://a.test/blog"), "origin: .*use 'https://a.test'"),
    (lambda: Policy(origin="https://u:p@a.test"), "origin: "),
    (lambda: Policy(origin="https://a.test\nDisallow: /"), "origin: "),
    (lambda: Policy(indexable="false"), "indexable: expected True or False"),
    (lambda: Policy(indexable=0), "indexable: "),
    (lambda: Policy(enforce="yes"), "enforce: "),
    (lambda: Policy(ttl=-1), "ttl: "),
    (lambda: Policy(ttl=float("inf")), "ttl: "),
    (lambda: Policy(ttl="60"), "ttl: "),
    (lambda: Policy(rules="robots.txt"), r"rules: .*use Path\("),
    (lambda: Policy(rules=Path("no-such-file")), "rules: cannot read .*no-such-file"),
    (lambda: Policy(rules=[Group("*"), list]), "rules: a callable must stand alone"),
    (lambda: Policy(rules=Group("*", disallow=[f"/{n:099}" for n in range(5000)])), "rules: .*500 KiB"),
    (lambda: Policy(sitemap=["/"]), r"sitemap: .*Sitemap\("),
    (lambda: Policy(store="/var/cache"), "store: .*Path"),
    (lambda: Policy(store=Path(__file__)), "store: .*is a file"),
    (lambda: Policy(store="redis://host:port"), "store: not a valid Redis URL"),
    (lambda: Policy(tags=["noindex"]), "tags: expected a mapping"),
    (lambda: Policy(tags={"admin/": "noindex"}), "tags: .*did you mean '/admin/'"),
    (lambda: Policy(tags={"admin/users": "noindex"}), "tags: .*did you mean '/admin/users'"),
    (lambda: Policy(tags={"/a": "no-index"}), "tags.*unknown directive 'no-index'; did you mean 'noindex'"),
    (lambda: Policy(tags={"/a": "noindex nofollow"}), "did you mean 'noindex, nofollow'"),
    (lambda: Policy(tags={"/a": "max-snipet:5"}), "did you mean 'max-snippet'"),
    (lambda: Policy(tags={"/a": ""}), "give at least one"),
    (lambda: Group([]), "agents: .*at least one"),
    (lambda: Group(""), "agents: "),
    (lambda: Group("A, B"), "agents: .*as a list"),
    (lambda: Group("A\nDisallow: /"), "agents: "),
    (lambda: Group("*", disallow="admin"), "disallow: .*did you mean '/admin'"),
    (lambda: Group("*", disallow=" "), "disallow: "),
    (lambda: Group("*", allow="https://a.test/x"), "allow: .*leave out the scheme"),
    (lambda: Group("*", disallow="/a\nAllow: /"), "disallow: .*line break"),
    (lambda: Group("*", disallow=[1]), "disallow: expected strings"),
    (lambda: Group("*", crawl_delay=float("nan")), "crawl_delay: "),
    (lambda: Group("*", inherit=True), "inherit: "),
    (lambda: Group("*", fields={"Disallowed": "/"}), "fields: .*as Disallow"),
    (lambda: Group("*", fields={"A": "b\rDisallow: /"}), "fields.*line break"),
    (lambda: Group("*", fields={"A\nB": "c"}), "fields: "),
    (lambda: robots_tag(), "give at least one"),
    (lambda: robots_tag(print), "directives: expected a string"),
    (lambda: robots_tag("noindex", "index"), "contradicts"),
    (lambda: robots_tag("noindex\r\nSet-Cookie: a=b"), "unknown directive"),
    (lambda: robots_tag("noindex", agent="a\r\nb"), "agent: "),
    (lambda: robots_tag(max_snipet=5), "did you mean 'max_snippet'"),
    (lambda: robots_tag(max_snippet=-2), "max_snippet: "),
    (lambda: robots_tag(max_snippet=True), "max_snippet: "),
    (lambda: robots_tag(max_image_preview="huge"), "max_image_preview: .*'large'"),
    (lambda: robots_tag(unavailable_after="soon"), "unavailable_after: "),
    (lambda: noindex("googlebot"), "use robots_tag"),
    (lambda: Sitemap(url for url in "ab"), "sources: .*without calling it"),
    (lambda: Sitemap([list, list]), "sources: .*mapping"),
    (lambda: Sitemap({"a/b": []}), "sources: .*file name"),
    (lambda: Sitemap(5), "sources: "),
    (lambda: Sitemap(formats="text"), "formats: .*did you mean 'txt'"),
    (lambda: Sitemap(max_urls=50_001), "max_urls: "),
    (lambda: Sitemap(max_bytes=52_428_801), "max_bytes: "),
    (lambda: Sitemap(external="https://a.test/\nDisallow: /"), "external: "),
    (lambda: Sitemap(indexnow_key="../short"), "indexnow_key: "),
    (lambda: in_sitemap(priority=2), "priority: "),
    (lambda: in_sitemap(params=[{}]), "params: "),
    (lambda: Url("/", priority=-0.1), "priority: "),
    (lambda: Url("/", priority=True), "priority: "),
    (lambda: Url("/", changefreq="dayly"), "changefreq: .*did you mean 'daily'"),
    (lambda: Url("/", lastmod="yesterday"), "lastmod: "),
    (lambda: Url("/", lastmod=1700000000), "lastmod: "),
    (lambda: Url("/", alternates={"en_US": "/"}), "alternates: .*'en-US'"),
    (lambda: Url("/", images=["/i"] * 1001), "images: "),
    (lambda: Url("/", videos="/v"), "videos: "),
    (lambda: video(content_loc=None), "content_loc or player_loc"),
    (lambda: video(duration=28_801), "duration: "),
    (lambda: video(rating=5.1), "rating: "),
    (lambda: video(title="t" * 101), "title: "),
    (lambda: video(tags=map(str, range(33))), "tags: "),
    (lambda: News(title="t", publication_name="n", language="en-US", publication_date="2026-01-01"), "language: "),
    (lambda: Enforce(status=200), "status: "),
    (lambda: Enforce(exempt="hooks"), "exempt: "),
    (lambda: Enforce(on_decision=coroutine), "on_decision: "),
    (lambda: Verify(resolver="dns.test"), "resolver: "),
    (lambda: Verify(lists={"GPTbott": "http://127.0.0.1/"}), "lists: .*did you mean 'GPTBot'"),
    (lambda: Verify(lists={"GPTBot": "file:///etc/passwd"}), "http or https"),
    (lambda: Sitemap(discover=True), r"in_sitemap\(app\).*robots-middleware pages"),
    (lambda: Sitemap([Path("pages.txt")]), "as a mapping"),
]


@pytest.mark.parametrize(("make", "message"), MISTAKES, ids=[message for _, message in MISTAKES])
def test_mistake(make, message):
    with pytest.raises(PolicyError, match=message):
        make()


@pytest.mark.parametrize(
    ("typed", "origin"),
    [(" HTTPS://Site.Test:443/ ", "https://site.test"), ("http://bücher.test:81", "http://xn--bcher-kva.test:81")],
)
def test_an_origin_as_people_type_it(site, typed, origin):
    assert site(Policy(origin=typed, sitemap=Sitemap("/"))).get("/sitemap.xml").locs == [f"{origin}/"]
