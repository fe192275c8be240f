"""check --fetch and --crawl, on apps in this process and on running sites."""

import base64
import csv
import gzip
import io
import itertools
import json
import socket
import threading
import time
from contextlib import ExitStack
from urllib.parse import quote

import flask
import pytest
from starlette.responses import Response, StreamingResponse
from urllib3 import HTTPHeaderDict

from robots_middleware import Group, Policy, Sitemap, Url, add_tags, asgi, with_query, wsgi
from robots_middleware._plumbing import fetch as fetching
from robots_middleware._plumbing.fetch import fetch
from robots_middleware._tools import running
from robots_middleware._tools.audit.fetching import NO_SUCH_PAGE
from robots_middleware._tools.crawling import sitemap_files, traps
from robots_middleware._tools.crawling.links import resolve
from robots_middleware._tools.crawling.markup import Markup
from robots_middleware.flask import Robots

from .support.clients import ORIGIN
from .support.servers import python, stand_in
from .support.stacks import Page

HTML = {"Content-Type": "text/html"}
NS = "http://www.sitemaps.org/schemas/sitemap/0.9"


def links(*hrefs, head=""):
    return f"<!doctype html><title>Page</title>{head}<body>" + "".join(f'<a href="{href}">link</a>' for href in hrefs)


def canonical(href):
    return f'<link rel=canonical href="{href}">'


def alternate(href):
    return f'<link rel=alternate hreflang=sv href="{href}">'


def moved(location):
    return 301, {"Location": location}, b""


def urlset(*urls):
    entries = "".join(f"<url><loc>{url}</loc></url>" for url in urls)
    return f'<?xml version="1.0"?><urlset xmlns="{NS}">{entries}</urlset>'


def answer_from(pages, target):
    """`pages` is a mapping or a function. A page is its HTML, or its status, headers and body."""
    page = pages(target) if callable(pages) else pages.get(target)
    return (404, {}, b"") if page is None else (200, HTML, page.encode()) if isinstance(page, str) else page


@pytest.fixture(params=["wsgi", "asgi", "running"])
def audit(request, run):
    """Crawls these pages, of which some are listed. Gives each finding's id and path, sorted."""

    def check(pages, listed=("/",), *flags, disallow="/closed"):
        audit.seen = seen = []

        def answer(target):
            seen.extend([target] * (target != NO_SUCH_PAGE))
            return answer_from(pages, target)

        def wsgi_app(environ, start_response):
            query = environ["QUERY_STRING"]
            status, headers, body = answer(quote(environ["PATH_INFO"], encoding="latin-1") + f"?{query}" * bool(query))
            start_response(f"{status} -", list(headers.items()))
            return [body]

        async def asgi_app(scope, receive, send):
            query = scope["query_string"].decode()
            status, headers, body = answer(quote(scope["path"]) + f"?{query}" * bool(query))
            await Response(body, status, headers)(scope, receive, send)

        def serve(target, body):
            files = {
                "/robots.txt": f"User-agent: *\nDisallow: {disallow}\nSitemap: {origin}/map",
                "/map": urlset(*(origin + path for path in listed)),
            }
            return (200, {}, files[target].encode()) if target in files else answer(target)

        with ExitStack() as servers:
            if request.param == "running":
                origin = servers.enter_context(stand_in(serve)).url
                target, app = [origin], None
            else:
                policy = Policy(origin=ORIGIN, rules=Group("*", disallow=disallow), sitemap=Sitemap(list(listed)))
                adapter, inner = (wsgi, wsgi_app) if request.param == "wsgi" else (asgi, asgi_app)
                origin, target, app = ORIGIN, [], adapter.RobotsMiddleware(inner, policy)
            _, audit.findings, audit.notes = run("check", *target, *(flags or ["--crawl"]), "--json", app=app)
        return sorted((finding["id"], (finding["url"] or "").removeprefix(origin)) for finding in audit.findings)

    audit = check
    return check


def test_a_sound_site_has_no_findings(audit):
    outside = ["mailto:a@b.test", "javascript:go()", "//elsewhere.test/x", "http://[", "#top", "", "/closed/page"]
    pages = {
        "/": links("a", "/caf%c3%a9#x", "/café", "/old", "/a?from=home", "/me", "/file.pdf", "/staff", *outside)
        + '<a rel="noopener NOFOLLOW" href=/dead>x</a><form action=/dead></form><!-- <a href=/dead> --><![odd]>'
        + '<script>"<a href=/dead>"</script><textarea><a href=/dead></textarea><template><a href=/dead></template>',
        "/a": links(head=f"<!-- <meta name=robots content=noindex> -->{canonical('/a')}{alternate('/sv/a')}"),
        "/a?from=home": links(head=f"<noscript><img src=/pixel></noscript>{canonical('/a')}"),
        "/sv/a": links("b", head=f"<base href=/sv/c/>{alternate('/a')}"),
        "/sv/c/b": links(),
        "/caf%C3%A9": links(head='<meta name="bingbot" content="noindex">'),
        "/old": moved("/new"),
        "/new": links("/"),
        "/me": links("/dead", head="<META NAME=robots CONTENT=none>"),
        "/file.pdf": (200, {"Content-Type": "application/pdf"}, b"<a href=/dead>"),
        "/staff": (403, {}, b""),
    }
    assert audit(pages, ["/", "/a", "/sv/a", "/sv/c/b", "/café", "/new"]) == []
    assert sorted(audit.seen) == sorted(pages)
    assert "Requested 6 of 6 listed URLs, and 5 more. Left 1 that robots.txt disallows, and 1 behind" in audit.notes


def test_each_fault_is_found_at_its_url(audit):
    listed = ["/", "/copy", "/torn", "/orphan", "/en", "/sv", "/hidden", "/moved", "/gone"]
    pages = {
        "/": links("/copy", "/torn", "/en", "/sv", "/hidden", "/unlisted", "/one", "/loop", "/to-dead"),
        "/copy": links(head=canonical("/")),
        "/torn": (200, HTML | {"Link": '</>; rel="canonical"'}, links(head=canonical("/torn")).encode()),
        "/orphan": links("/orphan"),
        "/en": links("/dead", head=alternate("/sv")),
        "/sv": links(),
        "/hidden": (200, {"X-Robots-Tag": "googlebot: noindex"}, b""),
        "/unlisted": links(),
        "/moved": moved("/"),
        "/one": moved("/two"),
        "/two": moved("/"),
        "/loop": moved("/loop"),
        "/to-dead": moved("/dead-end"),
    }
    assert audit(pages, listed) == [
        ("hreflang-no-return", "/en"),
        ("link-broken", "/dead"),
        ("link-broken", "/dead-end"),
        ("redirect-chain", "/loop"),
        ("redirect-chain", "/one"),
        ("url-canonical", "/copy"),
        ("url-canonical", "/torn"),
        ("url-error", "/gone"),
        ("url-noindex", "/hidden"),
        ("url-orphan", "/orphan"),
        ("url-redirects", "/moved"),
        ("url-unlisted", "/unlisted"),
    ]
    assert any(f["url"].endswith("/dead") and "/en links to it" in f["message"] for f in audit.findings)


def test_a_limit_is_a_finding_and_without_one_all_are_reported(audit):
    listed, pages = [f"/{number}" for number in range(60)], {f"/{number}": "" for number in range(50)} | {"/": ""}
    assert audit(pages, listed, "--crawl", "--limit", "50") == [("fetch-incomplete", "")]
    assert len(audit.seen) == 51
    assert audit(pages, listed[:50], "--fetch", "--limit", "50") == []
    assert audit(pages, listed, "--fetch", "--limit", "0") == [("url-error", path) for path in listed[50:]]


@pytest.mark.parametrize(
    "onward",
    [
        lambda target: [f"/cal/{int(target[5:9] or 2026) + step}/01" for step in (-1, 1)],
        lambda target: ["a/", "b/"],
        lambda target: [f"/{2 * int(target[1:] or 1) + step}" for step in (0, 1)],
    ],
    ids=["calendar", "relative links", "numbers"],
)
def test_endless_links_end(audit, monkeypatch, onward):
    monkeypatch.setattr(traps, "MOST_VARIANTS", 150)
    monkeypatch.setattr(traps.Traps.__init__, "__defaults__", (traps.MOST_HOPS, 150))
    found = audit(
        lambda target: None if target == NO_SUCH_PAGE else links(*onward(target)) + target,
        ["/", "/0"],
        "--crawl",
        "--limit",
        "0",
    )
    assert ({kind for kind, _ in found}, len(audit.seen) < 400) == ({"fetch-incomplete", "url-unlisted"}, True)


def test_long_pagination_that_leads_to_listed_pages_is_no_trap(audit):
    pages = {f"/?page={n}": links(f"/{n}", f"?page={min(n + 1, 79)}", head=canonical("/")) for n in range(80)}
    posts = {f"/{n}": "" for n in range(80)}
    assert audit({"/": links("?page=0"), **pages, **posts}, ["/", *posts]) == []


def test_a_429_is_waited_for_and_then_ends_the_crawl(run, monkeypatch):
    pauses, answers = [], iter([(429, {"Retry-After": "7"}, b""), (200, {}, b'<a href="/busy">Busy</a>')])
    monkeypatch.setattr(fetching, "time", type("Time", (), {"sleep": pauses.append}))

    def answer(path, body):
        return next(answers, (429, {}, b"")) if path in ("/", "/busy") else (404, {}, b"")

    with stand_in(answer) as site:
        found = run("check", site.url, "--crawl", "--json")[1]
    assert (pauses, "the site answers 429" in found[-1]["message"]) == ([7, 1, 1, 1], True)


def test_a_403_does_not_prove_that_a_site_is_hidden(run):
    for status, expected in (401, 0), (403, 1):
        with stand_in(lambda path, body: (status, {}, b"")) as site:  # noqa: B023
            assert run("check", site.url, "--expect", "hidden")[0] == expected


def test_a_page_that_is_nested_too_deeply_is_read_in_part():
    bodies = b"<div>" * 60_000, b"<div><p>a<br><path/></div>" * 20_000
    pages = [Markup("https://site.test/", fetching.Fetched(200, HTTPHeaderDict(), body)) for body in bodies]
    assert [page.unread for page in pages] == ["over 5,000 of its elements are not closed", None]


def test_a_home_page_that_cannot_be_read_makes_no_orphans(audit):
    assert audit({"/a": ""}, ["/a"]) == [("url-error", "/")]
    assert audit({"/a": ""}, ["/a"], disallow="/$") == [("fetch-incomplete", "")]


def test_links_are_read_as_a_browser_reads_them(audit):
    latin = 200, HTML, ("<meta charset=iso-8859-1>" + links("/café")).encode("latin-1")
    pages = {"/": links("/s?q=1&currency=EUR&amp;copy=2", "/old"), "/s?q=1&currency=EUR&copy=2": "", "/old": latin}
    pages["/caf%C3%A9"] = ""
    assert audit(pages, [path for path in pages if "&" not in path]) == [("url-unlisted", "/s?q=1&currency=EUR&copy=2")]
    assert resolve(ORIGIN, f"{ORIGIN}/x/../about/./?a=/../") == f"{ORIGIN}/about/?a=/../"


HIDDEN = b"<meta name=robots content=noindex>"


@pytest.mark.parametrize(
    ("headers", "body", "expected"),
    [
        ({"Content-Encoding": "gzip"}, gzip.compress(HIDDEN), "url-noindex"),
        ({"Content-Encoding": "compress"}, b"\x1f\x9d", "fetch-incomplete"),
        ({}, HIDDEN.decode().encode("utf-16"), "url-noindex"),
        ({}, b" " * 2**21 + HIDDEN, "fetch-incomplete"),
        ({"Content-Encoding": "UTF-8"}, b'<meta charset="utf-16">' + HIDDEN, "url-noindex"),
    ],
    ids=["gzip", "unknown coding", "UTF-16", "long", "wrong labels"],
)
def test_a_page_that_is_not_plain_text_never_just_passes(audit, headers, body, expected):
    assert audit({"/": links("/a"), "/a": (200, HTML | headers, body)}, ["/", "/a"]) == [(expected, "/a")]


def test_the_home_page_tells_whether_the_site_is_hidden(audit):
    homes = (503, {}, b""), "<meta name=bingbot content=noindex>"
    found = [audit({"/": home, "/a": ""}, ["/a"], "--fetch")[0][0] for home in homes]
    assert found == ["fetch-incomplete", "site-hidden"]


def test_a_running_sites_robots_txt_that_leads_nowhere(run):
    with stand_in(lambda path, body: moved("http://[")) as site:
        assert [finding["id"] for finding in run("check", site.url, "--json")[1]] == ["file-unreachable"]
    with stand_in(
        lambda path, body: (200, {}, f"User-agent: *\nDisallow: /*.xml$\nSitemap: {site.url}/a.xml".encode())
    ) as site:
        assert [finding["id"] for finding in run("check", site.url, "--json")[1]] == ["sitemap-blocked"]


def test_on_each_adapter(run, site):
    policy = Policy(origin=ORIGIN, sitemap=Sitemap(["/", "/gone", "/draft", Url("/en", alternates={"sv": "/sv"})]))
    pages = Page("/gone", run=lambda: None), Page("/draft", run=lambda: add_tags("noindex") or "")
    rows = csv.DictReader(io.StringIO(run("check", "--fetch", "--csv", app=site(policy, *pages).app)[1]))
    assert [(row["id"], row["url"].removeprefix(ORIGIN)) for row in rows] == [
        ("url-error", "/gone"),
        ("url-noindex", "/draft"),
        ("hreflang-no-return", "/en"),
    ]


def test_an_app_that_streams_for_ever_or_hangs(run, monkeypatch):
    monkeypatch.setattr(running, "TIMEOUT", 0.1)

    async def app(scope, receive, send):
        if scope["path"] == "/hangs":
            await receive(), await receive()
        await StreamingResponse(itertools.repeat(b"data"), media_type="text/event-stream")(scope, receive, send)

    policy = Policy(origin=ORIGIN, sitemap=Sitemap(["/hangs", "/events"]))
    findings = run("check", "--fetch", "--json", app=asgi.RobotsMiddleware(app, policy))[1]
    assert [(finding["url"], "no complete answer" in finding["message"]) for finding in findings] == [
        (f"{ORIGIN}/hangs", True)
    ]


def test_a_wsgi_view_that_hangs_does_not_hold_up_the_rest(run, monkeypatch):
    monkeypatch.setattr(running, "TIMEOUT", 0.3)

    def app(environ, start_response):
        time.sleep(1 if environ["PATH_INFO"] == "/hangs" else 0)
        start_response("404 -" if environ["PATH_INFO"] == "/dead" else "200 OK", [])
        return []

    policy = Policy(origin=ORIGIN, sitemap=Sitemap(["/hangs", "/fine", "/dead"]))
    findings = run("check", "--fetch", "--json", app=wsgi.RobotsMiddleware(app, policy))[1]
    assert [finding["url"] for finding in findings] == [f"{ORIGIN}/hangs", f"{ORIGIN}/dead"]


IMAGE = '<i:image xmlns:i="urn:image"><i:loc>SITE/image</i:loc></i:image>'
LAUGHS = '<!DOCTYPE urlset [<!ENTITY a "aaaaaaaa"><!ENTITY b "&a;&a;&a;">]><urlset><url><loc>&b;</loc></url></urlset>'


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (urlset("SITE/").replace("</url>", f"{IMAGE}</url>") + "<!-- <loc>SITE/dead</loc> -->", []),
        ("\ufeff" + urlset("\n <![CDATA[SITE/dead]]>\n"), ["url-error"]),
        ("SITE/\r\n\r\nSITE/dead", ["url-error"]),
        ('<feed xmlns="http://www.w3.org/2005/Atom"><entry><link href="SITE/dead"/></entry></feed>', ["url-error"]),
        ("<rss><channel><link>SITE/x</link><item><link>SITE/dead</link></item></channel></rss>", ["url-error"]),
        (f'<m:urlset xmlns:m="{NS}"><m:url><m:loc>SITE/dead</m:loc></m:url></m:urlset>', ["url-error"]),
        (
            f"<sitemapindex xmlns='{NS}'><sitemap><loc>SITE/map</loc></sitemap>"
            "<sitemap><loc>SITE/x</loc></sitemap></sitemapindex>",
            ["sitemap-failed", "sitemap-invalid"],
        ),
        *((text, ["sitemap-empty"]) for text in ("", "\n", urlset(), f"<sitemapindex xmlns='{NS}'/>")),
        *(
            (text, ["sitemap-failed"])
            for text in ("<!doctype html><div id=root>", "\n" + urlset("SITE/"), urlset("SITE/")[:-12], "{}", LAUGHS)
        ),
        ("<urlset>" + "<a>" * 1000, ["sitemap-failed"]),
        (urlset("/relative", "http://127.0.0.1:1/elsewhere"), ["sitemap-dropped"]),
        *(
            (urlset("SITE/").replace("</urlset>", f"{entry}</urlset>"), ["sitemap-dropped"])
            for entry in ("<url><Loc>SITE/x</Loc></url>", "<url>SITE/x</url>", "<loc>SITE/x</loc>")
        ),
        (f"<sitemapindex xmlns='{NS}'><sitemap><loc>SITE/map</loc></sitemap></sitemapindex>", ["sitemap-invalid"]),
        (urlset("SITE/").replace("</url>", '<link hreflang="sv" href="SITE/dead"/></url>'), ["link-broken"]),
        (urlset("SITE/").replace("http://www", "https://www"), ["sitemap-invalid"]),
        (urlset("SITE/").replace("</url>", "<lastmod>2026-03-04 09:30</lastmod></url>"), ["sitemap-invalid"]),
        (urlset("SITE/").replace("</url>", "<lastmod>2026-03-04T09:30+01:00</lastmod></url>"), []),
        (urlset("SITE/closed"), ["url-disallowed"]),
    ],
    ids=lambda value: str(value)[:30],
)
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_running_sites_sitemap(run, text, pack, expected):
    def answer(path, body):
        rules = f"Sitemap: {site.url}/map\nUser-agent: *\nDisallow: /closed"
        sitemap = 200, {}, pack(text.replace("SITE", site.url).encode())
        return answer_from({"/robots.txt": rules, "/map": sitemap, "/": "", "/closed": ""}, path)

    with stand_in(answer) as site:
        assert [finding["id"] for finding in run("check", site.url, "--fetch", "--json")[1]] == expected


def test_sitemaps_past_the_limits_are_refused():
    bomb, many = gzip.compress(b" " * (sitemap_files.MAX_BYTES + 1), 1), b"https://a.test/\n" * 50_001
    problems = [sitemap_files.parse("", body).problem for body in (bomb, many, gzip.compress(many)[:-20])]
    assert [problem.split(";")[0] for problem in problems] == [
        "it is over 50 MiB",
        "it has over 50,000 entries",
        "its gzip data is cut short",
    ]


def test_nothing_is_requested_of_another_origin(run):
    def answer(path, body):
        index = "".join(f"<sitemap><loc>{base}/pages</loc></sitemap>" for base in (site.url, other.url))
        pages = {
            "/robots.txt": f"Sitemap: {site.url}/index\nSitemap: {other.url}/index",
            "/index": f"<sitemapindex xmlns='{NS}'>{index}</sitemapindex>",
            "/pages": urlset(f"{site.url}/", f"{other.url}/"),
            "/": links(other.url, "/away", head=alternate(other.url)),
            "/away": moved(other.url),
        }
        return answer_from(pages, path)

    with stand_in(answer) as site, stand_in(answer) as other:
        findings = run("check", site.url, "--crawl", "--json")[1]
    assert ([finding["id"] for finding in findings], other.seen) == (["fetch-incomplete", *["sitemap-dropped"] * 2], [])


def test_a_running_site_that_is_hidden(run):
    page = 200, HTML | {"X-Robots-Tag": "noindex, nofollow"}, b"<meta name=googlebot content=noarchive>"
    with stand_in(lambda path, body: answer_from({"/robots.txt": "", "/": moved("/en/"), "/en/": page}, path)) as site:
        assert [finding["id"] for finding in run("check", site.url, "--fetch", "--json")[1]] == ["site-hidden"]
        (result,) = run("test", site.url, "/en/", "--agent", "Googlebot", "--json")[1]
        assert (result["answer"], result["tags"]) == ("200", ["noindex", "nofollow", "googlebot: noarchive"])
        assert "noindex, nofollow from the X-Robots-Tag header" in run("test", site.url, f"{site.url}/en/")[1]


def test_diff_counts_a_running_sites_urls(run, tmp_path):
    (tmp_path / "robots.txt").write_text("User-agent: *\nDisallow: /blog/")

    def answer(path, body):
        urls = (site.url + path for path in ("/", "/blog/a", "/blog/b"))
        return answer_from({"/robots.txt": f"Sitemap: {site.url}/map", "/map": urlset(*urls)}, path)

    with stand_in(answer) as site:
        assert run("diff", site.url, tmp_path / "robots.txt", "--json")[1][0]["urls"] == 2


@pytest.mark.parametrize("name", ["asgi", "django", "fastapi", "flask", "starlette", "werkzeug"])
@pytest.mark.processes
def test_the_examples_are_sound(name):
    code = "from robots_middleware.cli import main; main()"
    result = python(code, "check", f"example_apps.{name}_app:app", "--crawl", "--json")
    assert (json.loads(result.stdout), "Requested 3 of 3" in result.stderr) == ([], True)


def test_a_link_that_a_script_sends_with_another_method_is_not_followed(audit):
    changing = ["data-method=delete", "data-turbo-method=POST", "hx-delete=/x", "data-hx-post=/x"]
    pages = {"/": "".join(f"<a href=/delete {each}>x</a>" for each in changing) + "<a href=/a data-method=get>x</a>"}
    assert (audit(pages | {"/a": links()}, ["/", "/a"]), sorted(audit.seen)) == ([], ["/", "/a"])


def test_a_listed_url_is_judged_by_where_it_leads(audit):
    pages = {
        "/": links("/old", "/mine", "/stub", "/header", "/live", "/cdn-cgi/l/email-protection"),
        "/old": moved("/gone"),
        "/mine": moved("/login"),
        "/login": links(head="<meta name=robots content=noindex>"),
        "/stub": links(head="<meta http-equiv=Refresh content=\"0; URL='/live'\">"),
        "/header": (200, HTML | {"Refresh": "0; url=/live"}, b""),
        "/live": links(head="<meta http-equiv=refresh content=30><link rel=canonical media=print href=/print>"),
    }
    assert audit(pages, ["/", "/old", "/mine", "/stub", "/live"]) == [
        ("link-broken", "/gone"),
        ("url-error", "/old"),
        ("url-noindex", "/mine"),
        ("url-redirects", "/stub"),
    ]


def test_it_asks_for_html(run):
    def app(environ, start_response):
        is_there = "text/html" in environ.get("HTTP_ACCEPT", "") and environ["PATH_INFO"] == "/"
        start_response("200 OK" if is_there else "404 Not Found", [*HTML.items()])
        return [b"Page"]

    wrapped = wsgi.RobotsMiddleware(app, Policy(origin=ORIGIN, rules=Group("*"), sitemap=Sitemap(["/"])))
    assert run("check", "--crawl", "--json", app=wrapped)[1] == []


def test_filters_that_combine_are_one_finding_whose_line_ends_them(audit):
    def pages(target):
        more = [f"{target}{'&' if '?' in target else '?'}{name}=1" for name in "abc"]
        return links("/shop/tea") if target == "/" else links(*more) if target.startswith("/shop/") else None

    assert audit(pages, ["/", "/shop/tea"]) == [("crawl-trap", "/shop/")]
    policy = eval(
        f"Policy(costly={audit.findings[0]['message'].partition('costly=')[2]})",
        {"Policy": Policy, "with_query": with_query},
    )
    assert [policy.explain(url, "Googlebot").allowed for url in ("/shop/tea?a=1", "/shop/tea?a=1&b=1")] == [True, False]


def test_a_single_page_app(audit):
    found = audit(lambda target: "<div id=root></div><script src=/app.js></script>", ["/", "/about"])
    assert found == [("links-unseen", "/"), ("soft-404", NO_SUCH_PAGE), ("url-duplicate", "/about")]


def test_what_a_page_loses_without_a_word(audit):
    latin = "<meta charset=iso-8859-1>" + links("/find?q=caf\xe9\\")
    pages = {
        "/": links("/late", "/login/", "/old", head="<meta property=og:image content=/closed/card.png>"),
        "/late": links(head=f"<div></div>{canonical('/late')}<meta name=twitter:image content=/card.png>"),
        "/login/": links(),
        "/old": (200, HTML, latin.encode("latin-1")),
    }
    assert audit(pages, ["/", "/late", "/old"]) == [
        ("canonical-ignored", "/late"),
        ("link-broken", "/find?q=caf%E9%5C"),
        ("login-indexable", "/login/"),
        ("preview-blocked", "/"),
    ]


def test_findings_are_shown_by_route_and_ignored_by_url(run):
    app = flask.Flask(__name__)
    Robots(app, Policy(origin=ORIGIN, sitemap=Sitemap(["/"])))
    app.get("/", endpoint="home")(lambda: links("/about", *(f"/reviews/{number}" for number in range(30))))
    app.get("/about", endpoint="about")(lambda: "About")
    app.get("/reviews/<int:number>")(lambda number: "Review")
    printed = run("check", "--crawl", app=app)[1]
    assert (printed.count("[url-unlisted]"), "/reviews/<int:number> has 30 of these" in printed) == (2, True)
    ignores = ["--ignore", "url-unlisted:/reviews/", "--ignore", "link-broken:/x"]
    status, printed, notes = run("check", "--crawl", "--strict", *ignores, app=app)
    assert (status, printed.splitlines()[-1]) == (1, "0 errors, 1 warning. 30 ignored.")
    assert "link-broken:/x matched nothing" in notes


@pytest.mark.parametrize("lost", [None, "/", "/a", "/logo.png", NO_SUCH_PAGE])
def test_expect_hidden(audit, lost):
    def pages(target):
        page = {
            "/": links("/a", "/mine", "/staff", "/1/delete") + "<img srcset='/logo.png 2x'>",
            "/a": "",
            "/logo.png": "",
        }.get(target)
        guarded = {"/mine": moved("/login?next=/mine"), "/staff": (401, {}, b"")}
        tag = {} if target == lost else {"X-Robots-Tag": "noindex"}
        return guarded.get(target) or (404 if page is None else 200, HTML | tag, (page or "").encode())

    assert audit(pages, ["/"], "--expect", "hidden") == [
        ("fetch-incomplete", "/1/delete"),
        *[("site-exposed", lost)] * bool(lost),
    ]
    assert "/1/delete" not in audit.seen


def test_expect_indexable(audit):
    flags, failed = (["/a"], "--expect", "indexable"), [("home-not-indexable", "/")]
    assert audit({"/": moved("/en/"), "/en/": ""}, *flags) == []
    assert audit({"/": moved("/closed/"), "/closed/": ""}, *flags) == failed
    assert [audit({"/": home}, *flags) for home in (HIDDEN.decode(), (503, {}, b""))] == [failed] * 2


def test_check_says_that_a_running_site_is_hidden(run):
    with stand_in(lambda path, body: answer_from({"/robots.txt": "", "/": HIDDEN.decode()}, path)) as site:
        assert "This site is hidden" in run("check", site.url)[2]


def test_a_rule_that_misses_the_languages_and_an_external_sitemap(run):
    app = flask.Flask(__name__)
    Robots(app, Policy(origin=ORIGIN, rules=Group("*", disallow="/search/"), sitemap=Sitemap(external=["/map.xml"])))
    for path, body in {"/": "", "/en/search/": "", "/de/search/": "", "/map.xml": urlset(f"{ORIGIN}/dead")}.items():
        app.get(path, endpoint=path)(lambda body=body: body)
    error, warning = run("check", "--fetch", "--json", app=app)[1]
    assert (error["url"], "/en/search/, /de/search/" in warning["message"]) == (f"{ORIGIN}/dead", True)


def test_advice_on_names_keeps_what_a_line_means(run, tmp_path):
    text = "User-agent: *\nDisallow: /a\n\nUser-agent: SeznamBot\nUser-agent: Googlebot\nDisallow: /b\n\n"
    (tmp_path / "robots.txt").write_text(text + "User-agent: SemrushBot-BA\nUser-agent: *spider\nDisallow: /\n")
    printed = run("check", tmp_path / "robots.txt")[1]
    assert ("Googlebot, SeznamBot have" in printed, "'User-agent: " in printed) == (True, False)


def test_early_hints_are_not_the_answer():
    def answer():
        with server.accept()[0] as client:
            client.recv(4096)
            client.sendall(
                b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nHi"
            )

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=answer, daemon=True).start()
        fetched = fetch(f"http://127.0.0.1:{server.getsockname()[1]}/", limit=9, timeout=5)
    assert (fetched.status, fetched.body) == (200, b"Hi")


def test_a_proxys_password_is_decoded(monkeypatch):
    with stand_in(lambda path, body: (200, {}, b"")) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url.replace("//", "//me:p%40ss@"))
        monkeypatch.setenv("no_proxy", "")
        fetch("http://127.0.0.1:1/", limit=0, timeout=5)
    assert base64.b64decode(proxy.seen[0][1]["Proxy-Authorization"].split()[1]) == b"me:p@ss"


def test_the_time_limit_covers_sitemap_files(run, monkeypatch):
    monkeypatch.setattr("robots_middleware._tools.crawling.crawl.TOTAL_SECONDS", -1)
    with stand_in(lambda path, body: (200, {}, f"Sitemap: {site.url}/a\nSitemap: {site.url}/b".encode())) as site:
        assert [finding["id"] for finding in run("check", site.url, "--fetch", "--json")[1]] == ["fetch-incomplete"]
    assert "/b" not in [path for path, *_ in site.seen]


def test_a_failing_source_is_named_and_so_are_stylesheets_and_tags_that_vary(run):
    def posts():
        raise KeyError("slug")

    app, rules = flask.Flask(__name__), Group("*", disallow="/static/css/")
    Robots(app, Policy(origin=ORIGIN, rules=rules, tags={"/docs/old/": "noindex"}, sitemap=Sitemap(posts)))
    app.get("/docs/<path:page>")(lambda page: page)
    error, warning = run("check", "--json", app=app)[1]
    assert ("in posts at " in error["message"], warning["id"]) == (True, "assets-blocked")
    Robots(app := flask.Flask(__name__, static_folder=None), Policy(tags={"/docs/old/": "noindex"}))
    app.get("/docs/<path:page>")(lambda page: page)
    assert "(depends on the URL)" in run("routes", app=app)[1]


def test_an_app_without_a_sitemap_that_answers_every_path(run):
    Robots(app := flask.Flask(__name__), Policy(origin=ORIGIN, rules=Group("*")))
    app.get("/")(app.get("/<path:page>")(lambda page="": links()))
    assert [finding["id"] for finding in run("check", "--crawl", "--json", app=app)[1]] == ["soft-404"]
