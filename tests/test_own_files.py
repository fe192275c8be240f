"""robots.txt over HTTP, origins, mounts, staging and host mappings, on every adapter."""

import pytest

from robots_middleware import Group, Policy, PolicyError, RobotsTxt, Sitemap, add_tags, robots_tag
from robots_middleware._tools.apps import hosts_of

from .support.clients import GOOGLEBOT, GPTBOT, ORIGIN
from .support.stacks import Page

FILES = ["/robots.txt", "/sitemap.xml"]


def policy(**settings):
    return Policy(**{"origin": ORIGIN, "sitemap": Sitemap(["/"]), **settings})


def test_the_default_policy_allows_everything_and_leaves_the_sitemap_to_the_app(site):
    client = site(Policy())
    assert client.get("/robots.txt").text == "User-agent: *\nDisallow:\n"
    assert client.get("/sitemap.xml").text == "page"
    assert client.get("/").tags == []


def test_urls_use_the_origin_whatever_the_request_said(site):
    client = site(policy(rules=Group("*", disallow="/cart/")))
    sent = {"host": "app-123.internal.test", "x_forwarded_host": "evil.test"}
    expected = "User-agent: *\nDisallow: /cart/\n\nSitemap: https://site.test/sitemap.xml\n"
    assert client.get("/robots.txt", **sent).text == expected
    assert client.get("/sitemap.xml", **sent).locs == ["https://site.test/"]


@pytest.mark.parametrize(("path", "kind"), [("/robots.txt", "text/plain"), ("/sitemap.xml", "application/xml")])
def test_headers_head_and_304(site, path, kind):
    rules = Group("*", disallow="/cart/")
    client = site(policy(ttl=60, rules=rules))
    reply = client.get(path)
    assert reply.header("content-type") == f"{kind}; charset=utf-8"
    assert reply.header("content-length") == str(len(reply.body))
    assert reply.header("cache-control") == "public, max-age=60"
    assert client.get(path, method="HEAD") == reply._replace(body=b"")
    etag = reply.header("etag")
    for known in (etag, f'"other", W/{etag}', "*"):
        unchanged = client.get(path, if_none_match=known)
        assert (unchanged.status, unchanged.body, unchanged.header("etag")) == (304, b"", etag)
    assert client.get(path, if_none_match='"other"').status == 200
    assert site(policy(rules=rules)).get(path).header("etag") == etag


@pytest.mark.parametrize("path", FILES)
def test_other_methods_get_405(site, path):
    reply = site(policy()).get(path, method="POST")
    assert (reply.status, reply.header("allow")) == (405, "GET, HEAD")


def test_without_an_origin_each_request_gets_its_own_host_from_one_build(site):
    builds = []
    client = site(Policy(sitemap=Sitemap(lambda: builds.append(1) or ["/a", "https://one.test/b"])))
    assert client.get("/sitemap.xml", host="One.Test:443", scheme="https").locs == [
        "https://one.test/a",
        "https://one.test/b",
    ]
    etags = set()
    for number in range(30):
        reply = client.get("/sitemap.xml", host=f"h{number}.test:8000")
        assert reply.locs == [f"http://h{number}.test:8000/a"]
        etags.add(reply.header("etag"))
    assert "Sitemap: http://two.test/sitemap.xml" in client.get("/robots.txt", host="two.test").text
    assert (len(builds), len(etags)) == (1, 30)


@pytest.mark.parametrize("host", ["a b", "a/b", "<x>", "a.test:99999", "é.test", "x" * 70_000, "[::1", ""])
def test_an_invalid_host_is_never_printed(site, host):
    client = site(Policy(sitemap=Sitemap(["/"])))
    assert client.get("/robots.txt", host=host).text == "User-agent: *\nDisallow:\n"
    assert client.get("/sitemap.xml", host=host).status == 400


def test_the_mount_prefix_counts_once(site):
    rules, tags = Group("*", disallow="/blog/private"), {"/blog/account": "noindex"}
    client = site(policy(rules=rules, tags=tags, enforce=True, sitemap=Sitemap({"a": "/blog/a", "b": "/blog/b"})))
    assert "Sitemap: https://site.test/blog/sitemap.xml\n" in client.get("/robots.txt", mount="/blog").text
    assert client.get("/sitemap.xml", mount="/blog").locs[0] == "https://site.test/blog/sitemap-a-1.xml"
    assert client.get("/sitemap-a-1.xml", mount="/blog").locs == ["https://site.test/blog/a"]
    assert client.get("/account", mount="/blog").tags == ["noindex"]
    assert client.get("/private", GOOGLEBOT, mount="/blog").status == 403
    assert client.get("/private", GOOGLEBOT).status == 200


def test_staging_marks_every_response_and_hides_the_sitemap_but_not_the_pages(site):
    rules = [RobotsTxt.parse("Sitemap: https://live.test/sitemap.xml"), Group("GPTBot", disallow="/")]
    client = site(
        policy(indexable=False, rules=rules, enforce=True, sitemap=Sitemap(["/"], external="https://cdn.test/s.xml")),
        Page("/lifted", (robots_tag("all", "indexifembedded"),), lambda: add_tags("index") or "page"),
        Page("/own", headers=[("X-Robots-Tag", "index, follow")]),
        Page("/api.json", content_type="application/json"),
        Page("/gone", run=lambda: None),
    )
    for path in ("/", "/lifted", "/own", "/api.json", "/gone", *FILES):
        assert client.get(path).tags == ["noindex, nofollow"], path
    assert client.get("/", GPTBOT).tags == ["noindex, nofollow"]
    served = client.get("/robots.txt").text
    assert served.startswith("User-agent: GPTBot\nDisallow: /\n\n# This site is not public\n")
    assert "Sitemap" not in served
    assert client.get("/sitemap.xml").status == 404
    assert client.get("/", GOOGLEBOT).status == 200


def test_the_most_specific_host_key_wins(site):
    keys = ["example.com", "example.com:8443", "*.example.com", "*.shop.example.com", "*.example.com:81", "*"]
    policies = {key: Policy(rules=Group("*", comment=key)) for key in keys}
    client = site({**policies, "Bücher.example": Policy(rules=Group("*", comment="idn"))})
    for host, key in {
        "example.com": "example.com",
        "EXAMPLE.com.:80": "example.com",
        "example.com:8443": "example.com:8443",
        "a.b.example.com": "*.example.com",
        "shop.example.com": "*.example.com",
        "a.shop.example.com": "*.shop.example.com",
        "a.example.com:81": "*.example.com:81",
        "badexample.com": "*",
        "a b": "*",
        "xn--bcher-kva.example": "idn",
    }.items():
        assert client.get("/robots.txt", host=host).text.startswith(f"# {key}\n"), host


def test_each_host_has_its_own_tags_and_refusals(site):
    live = policy(rules=Group("GPTBot", disallow="/"), enforce=True)
    client = site({"site.test:443": live, "*": Policy(indexable=False)})
    assert client.get("/", scheme="https").tags == []
    assert client.get("/", GPTBOT, scheme="https").status == 403
    assert client.get("/", GPTBOT, host="staging.test")[::2] == (200, b"page")
    assert client.get("/", host="staging.test").tags == ["noindex, nofollow"]


@pytest.mark.parametrize(
    ("policies", "message"),
    [
        ({"a.test": Policy()}, r"needs the key '\*'"),
        ({"https://a.test": Policy(), "*": Policy()}, "no scheme"),
        ({"a.test": Policy(), "A.test": Policy(), "*": Policy()}, "two keys"),
        ({"*": "live"}, "expected a Policy"),
        (42, "expected a Policy"),
    ],
)
def test_a_mistaken_mapping_fails_before_any_page_is_served(site, policies, message):
    with pytest.raises(PolicyError, match=message):
        site(policies).get("/")


@pytest.mark.parametrize(
    "target", ["/%ff%fe", "/%", "/a%00b", "/?%ff=%", "/?é", "/" + "a" * 65_536, "/%0d%0aX:%20y", "/" + "%c3" * 20_000]
)
@pytest.mark.parametrize("agent", [None, "", "\xff\xfe bot", "a" * 65_536, "(" * 5000 + "@", GOOGLEBOT])
def test_no_request_makes_the_middleware_raise(site, target, agent):
    rules = Group("*", disallow="/*a*a*a*a*b")
    reply = site(policy(rules=rules, tags={"/*a*a*a*a*b": "noindex"}, enforce=True)).get(target, agent)
    assert reply.status in (200, 404)
    assert reply.tags == []


def test_routes_that_cannot_be_read_cost_only_the_sitemap(routed_site, monkeypatch):
    client = routed_site(Policy(origin=ORIGIN, sitemap=Sitemap("/")), Page("/"))
    monkeypatch.setattr(type(hosts_of(client.app).only.site.framework), "routes", lambda self: 1 / 0)
    assert [client.get(path).status for path in ("/", "/none", "/robots.txt", "/sitemap.xml")] == [200, 404, 200, 503]
