"""What sitemap files hold. This is all in the core, so one adapter is enough."""

import asyncio
import re
import threading
import time
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from wsgiref.simple_server import make_server

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree
from sqlalchemy import create_engine, text
from sqlalchemy.ext.asyncio import create_async_engine
from usp.tree import sitemap_tree_for_homepage

from robots_middleware import Image, News, Policy, Sitemap, Url, Video
from robots_middleware._plumbing import clock

from .support.clients import ORIGIN, Client
from .support.stacks import CATCH_ALL, asgi, wsgi


def client_for(sources, origin=ORIGIN, **options):
    return Client(wsgi(Policy(origin=origin, sitemap=Sitemap(sources, **options)), [CATCH_ALL], None))


def pages(client):
    return [client.get(loc.removeprefix(ORIGIN)) for loc in client.get("/sitemap.xml").locs]


def news(title="Title"):
    return News(title=title, publication_name="The <Times>", language="zh-CN", publication_date=date(2026, 1, 1))


VIDEO = Video(
    *("/thumb.jpg", "Sun \U0001f31e & \x0b\ud800<rain>", "Two\nlines"),
    content_loc="https://cdn.test/é.mp4",
    player_loc="/player?a=1&b=2",
    duration=60,
    expiration_date=datetime(2030, 1, 1),
    rating=Decimal("4.5"),
    view_count=0,
    publication_date=date(2026, 1, 1),
    tags=["a", "b"],
    family_friendly=True,
    requires_subscription=False,
    uploader="Us",
    live=False,
)
EVERYTHING = Url(
    "/all",
    lastmod=datetime(2026, 1, 8, 9),
    changefreq="never",
    priority=1e-05,
    alternates={"en": "/all", "zh-Hans": "https://zh.test/全?a&b", "x-default": "/all"},
    images=[Image("/a&b.png"), "https://cdn.test/c.png", "unusable"],
    videos=[VIDEO, Video("", "No thumbnail", "So it is left out", player_loc="/p")],
    news=news(),
)


@pytest.mark.parametrize(
    ("loc", "written"),
    [
        ("/salt-&-pepper's", "/salt-&amp;-pepper&apos;s"),
        ("/café", "/caf%C3%A9"),
        ("/caf%c3%a9", "/caf%C3%A9"),
        ("/日本?q=a b", "/%E6%97%A5%E6%9C%AC?q=a%20b"),
        ("/c%23-tips", "/c%23-tips"),
        ("/care#wool", "/care"),
        ("/100%", "/100%25"),
        ('/<"[x]">', "/%3C%22%5Bx%5D%22%3E"),
        (" /padded ", "/padded"),
        ("HTTPS://Site.Test:443", "/"),
    ],
)
def test_a_loc_is_encoded_exactly_once(loc, written):
    assert f"<url><loc>{ORIGIN}{written}</loc></url>" in client_for([loc]).get("/sitemap.xml").text


@pytest.mark.parametrize(
    ("lastmod", "written"),
    [
        (date(2026, 1, 8), "2026-01-08"),
        (datetime(2026, 1, 8, 9), "2026-01-08T09:00:00+00:00"),
        ("2026-01-08 09:00:00.5-03:30", "2026-01-08T09:00:00.500000-03:30"),
        (datetime(2026, 1, 8, 9, tzinfo=timezone(timedelta(seconds=30))), "2026-01-08T08:59:30+00:00"),
    ],
)
def test_lastmod(lastmod, written):
    assert f"<lastmod>{written}</lastmod>" in client_for([Url("/", lastmod=lastmod)]).get("/sitemap.xml").text


def test_everything_validates(validate):
    client = client_for({"all": [EVERYTHING], "plain": ["/", Url("/a", lastmod=date(2026, 1, 1), priority=1)]})
    for reply in (client.get("/sitemap.xml"), *pages(client)):
        validate(reply.body)


def test_extensions_keep_their_text():
    root = etree.fromstring(client_for(EVERYTHING).get("/sitemap.xml").body)
    assert [title.text for title in root.iterfind(".//{*}title")] == ["Sun \U0001f31e & <rain>", "Title"]
    assert root.findtext(".//{*}description") == "Two\nlines"
    assert [loc.text for loc in root.iterfind(".//{*}image/{*}loc")] == [f"{ORIGIN}/a&b.png", "https://cdn.test/c.png"]
    assert [link.get("href") for link in root.iterfind(".//{*}link")][1] == "https://zh.test/%E5%85%A8?a&b"


@given(st.text(st.characters()), st.text(st.characters(), min_size=1).filter(str.strip))
def test_no_text_breaks_a_file(path, title):
    entry = Url(f"/x{path}", lastmod=date(2026, 1, 1), images=f"/{path}", news=news(title))
    client = client_for([Url("/", lastmod=date(2025, 1, 1)), entry], formats=["rss", "atom"])
    for kind in ("xml", "rss", "atom"):
        assert len(etree.fromstring(client.get(f"/sitemap.{kind}").body))


@given(st.text(st.sampled_from("a/._~-é김²%&' ") | st.characters(), max_size=8))
def test_a_path_is_written_as_its_whole_url_is(path):
    """A simple path takes a short cut through the builder, and a whole URL never does."""
    as_path, as_url = (client_for(["/", f"{start}/x{path}"]).get("/sitemap.xml").text for start in ("", ORIGIN))
    assert as_path == as_url


@pytest.mark.parametrize("origin", [ORIGIN, None])
def test_files_are_split_by_bytes(origin):
    entries = [Url(f"/{n}", news=news("é" * 200)) for n in range(100)]
    client = client_for([*entries, Url("/huge", images=[f"/{n}" for n in range(500)])], origin, max_bytes=5000)
    replies = [client.get("/" + loc.rpartition("/")[2]) for loc in client.get("/sitemap.xml").locs]
    assert 4000 < max(len(reply.body) for reply in replies) <= 5000
    assert [loc.rpartition("/")[2] for reply in replies for loc in reply.locs] == [str(n) for n in range(100)]


def test_a_file_with_news_holds_at_most_a_thousand_entries():
    entries = [*(f"/old/{n}" for n in range(1500)), *(Url(f"/{n}", news=news()) for n in range(1001))]
    assert [len(page.locs) for page in pages(client_for(entries))] == [1500, 1000, 1]


def test_the_default_limit_is_fifty_thousand():
    assert [len(page.locs) for page in pages(client_for([f"/{n}" for n in range(50_001)]))] == [50_000, 1]


def test_the_index_compares_dates_and_zones_as_instants():
    late = datetime(2026, 1, 1, 23, tzinfo=timezone(timedelta(hours=-5)))
    lastmods = date(2026, 1, 2), late, datetime(2026, 1, 2, 1, tzinfo=UTC)
    client = client_for({"a": [Url(f"/{n}", lastmod=when) for n, when in enumerate(lastmods)], "b": []})
    assert "<lastmod>2026-01-01T23:00:00-05:00</lastmod>" in client.get("/sitemap.xml").text


def test_text_and_feeds():
    entries = [Url(f"/{n}?a&b", lastmod=date(2026, 1, 1) + timedelta(n * 7 % 100)) for n in range(100)]
    client = client_for(["/undated", *entries], formats=("txt", "rss", "atom"))
    newest = [ORIGIN + url.loc for url in sorted(entries, key=lambda url: url.lastmod, reverse=True)[:50]]
    rss, atom = (etree.fromstring(client.get(f"/sitemap.{kind}").body) for kind in ("rss", "atom"))
    assert client.get("/sitemap.txt").text.splitlines() == client.get("/sitemap.xml").locs
    assert [link.text for link in rss.iterfind("channel/item/link")] == newest
    assert [link.get("href") for link in atom.iterfind("{*}entry/{*}link")] == newest
    assert rss.findtext("channel/item/pubDate") == "Fri, 10 Apr 2026 00:00:00 +0000"
    assert atom.findtext("{*}updated") == "2026-04-10T00:00:00+00:00"
    assert client.get("/sitemap.atom").header("content-type") == "application/atom+xml; charset=utf-8"


def test_no_date_is_invented_and_a_full_text_file_is_reported(caplog):
    client = client_for(["/a", "/b"], formats=("txt", "rss", "atom"), max_urls=1)
    assert not re.search("lastmod|pubDate", client.get("/sitemap.xml").text + client.get("/sitemap.rss").text)
    assert client.get("/sitemap.atom").status == 404
    assert client.get("/sitemap.txt").text == f"{ORIGIN}/a\n"
    assert "sitemap.txt is full at 1 of 2" in caplog.text


def test_an_independent_parser_gets_back_what_went_in():
    paths = [*(f"/p/{n}" for n in range(25)), "/salt-&-pepper", "/caf%C3%A9"]
    entries = [Url(path, lastmod=date(2026, 1, 1)) for path in paths]
    client = client_for({"a": entries, "b": EVERYTHING}, None, max_urls=10, formats=("txt", "rss", "atom"))
    with make_server("127.0.0.1", 0, client.app) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        base = f"http://127.0.0.1:{server.server_port}"
        found = {page.url: page for page in sitemap_tree_for_homepage(base, use_known_paths=False).all_pages()}
        server.shutdown()
    assert sorted(found) == sorted(base + path for path in [*paths, "/all"])
    assert found[f"{base}/all"].news_story.publication_name == "The <Times>"
    assert len(found[f"{base}/all"].images) == 2


def test_sqlalchemy_sync_and_async(tmp_path):
    engine = create_engine(f"sqlite:///{tmp_path}/db")
    with engine.begin() as connection:
        connection.execute(text("CREATE TABLE posts (id INTEGER PRIMARY KEY)"))
        connection.execute(text("INSERT INTO posts VALUES (:id)"), [{"id": n} for n in range(1500)])

    def rows():
        with engine.connect() as connection:
            yield from (f"/sync/{row.id}" for row in connection.execute(text("SELECT id FROM posts")))

    async def async_rows():
        async_engine = create_async_engine(f"sqlite+aiosqlite:///{tmp_path}/db")
        async with async_engine.connect() as connection:
            async for row in await connection.stream(text("SELECT id FROM posts")):
                yield f"/async/{row.id}"
        await async_engine.dispose()

    for stack in (asgi, wsgi):
        client = Client(stack(Policy(origin=ORIGIN, sitemap=Sitemap({"a": rows, "b": async_rows})), [], None))
        assert [len(page.locs) for page in pages(client)] == [1500, 1500]
    engine.dispose()


def test_a_source_ends_with_the_loop_that_it_runs_on_and_a_later_request_runs_it_again(monkeypatch):
    # The second request comes just after ttl, so it starts a build and does not wait for it.
    monkeypatch.setattr(clock, "now", lambda: time.time() + 3700 * later[0])
    runs, stopped, later = [], threading.Event(), [0]

    async def source():
        runs.append(1)
        try:
            # The second run is still asleep when its request, and so its loop, ends.
            await asyncio.sleep(60 if len(runs) == 2 else 0)
        except asyncio.CancelledError:
            stopped.set()
            raise
        yield f"/{len(runs)}"

    policy = Policy(origin=ORIGIN, sitemap=Sitemap(source))
    app = asgi(policy, [], None)

    async def get():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app)) as client:
            return (await client.get(f"{ORIGIN}/sitemap.xml")).text

    assert "/1<" in asyncio.run(get())
    later[0] = 1
    assert "/1<" in asyncio.run(get())
    assert (stopped.wait(30), len(runs)) == (True, 2)
    policy.refresh()
    assert "/3<" in asyncio.run(get())
