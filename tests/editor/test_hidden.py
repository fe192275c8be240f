"""Hidden pages: the tag, the sitemap and the tools."""

import threading
import time

import pytest
from django.conf import settings
from django.core.handlers.wsgi import WSGIHandler
from django.db import OperationalError, transaction
from django.http import HttpResponse
from django.test import Client as DjangoClient
from django.urls import path

from robots_middleware import Group, Policy, Sitemap, cli, robots_meta, robots_tag
from robots_middleware.django.editor import _saved

from ..support.clients import BROWSER, GOOGLEBOT, GPTBOT, ORIGIN, Client, eventually
from ..support.stacks import urlconf

NOINDEX = ["noindex"]


def saved_elsewhere(texts, **fields):
    """It sends no signal here, like a save in another process."""
    texts.bulk_create([texts.model(**fields)])


def fail():
    raise OperationalError("the database is down")


def answering_everything(get_response):
    return lambda request: HttpResponse("from a cache")


def test_a_hidden_page_is_noindex_leaves_the_sitemap_and_stays_crawlable(make_client, texts):
    client = make_client()
    before = client.get("/robots.txt").text
    assert len(client.get("/sitemap.xml").locs) == 2
    row = texts.create(hidden="/a$\n/café/")
    for agent in (GOOGLEBOT, BROWSER):
        found = [client.get(url, agent).tags for url in ("/a", "/caf%C3%A9/menu", "/%61", "/ab", "/b")]
        assert found == [NOINDEX] * 3 + [[]] * 2
    assert (client.get("/sitemap.xml").locs, client.get("/robots.txt").text) == ([f"{ORIGIN}/b"], before)
    row.delete()
    assert (client.get("/a", GOOGLEBOT).tags, len(client.get("/sitemap.xml").locs)) == ([], 2)


def test_no_index_in_the_code_undoes_it_and_the_meta_tag_has_it(texts, configure):
    configure(
        ROOT_URLCONF=urlconf(path("a", robots_tag("index", "nosnippet")(lambda request: HttpResponse(robots_meta()))))
    )
    texts.create(hidden="/a")
    page = Client(WSGIHandler()).get("/a")
    assert (page.tags, 'content="noindex, nosnippet"' in page.text) == (["noindex, nosnippet"], True)


def test_the_lists_of_all_matching_hosts_add_up_and_displace_no_rules(make_client, texts):
    texts.create(hidden="/all")
    texts.create(host="*.site.test", hidden="/wide", blocked="ai-training")
    texts.create(host="www.site.test", hidden="/www")
    client = make_client()
    for host, hidden in {"site.test": 1, "m.site.test": 2, "www.site.test": 3}.items():
        found = [client.get(url, GOOGLEBOT, host=host).tags for url in ("/all", "/wide", "/www")]
        assert found == [NOINDEX] * hidden + [[]] * (3 - hidden)
    assert client.get("/", GPTBOT, host="www.site.test").status == 403


@pytest.mark.parametrize("is_below_a_cache", [False, True])
@pytest.mark.parametrize("agent", [GOOGLEBOT, "AcmeCrawler/1.0 (+https://acme.test)"])
def test_a_crawler_gets_the_tag_as_a_workers_first_request(
    make_client, texts, configure, on_query, agent, is_below_a_cache
):
    above = [f"{__name__}.answering_everything"] * is_below_a_cache
    configure(ROBOTS_POLICY=Policy(), MIDDLEWARE=[*above, *settings.MIDDLEWARE])
    saved_elsewhere(texts, hidden="/a")
    on_query.append(lambda: time.sleep(0.2))
    assert make_client().get("/a", agent).tags == NOINDEX


def test_a_worker_that_serves_only_people_knows_the_list_and_no_request_makes_a_query(
    make_client, texts, on_query, monkeypatch
):
    monkeypatch.setattr(_saved, "SECONDS", 0.05)
    saved_elsewhere(texts, hidden="/a")
    threads = set()
    on_query.append(lambda: threads.add(threading.current_thread().name))
    client = make_client()
    assert client.get("/a", BROWSER).tags == NOINDEX
    saved_elsewhere(texts, host="site.test", hidden="/b")
    threads.clear()
    eventually(lambda: client.get("/b", BROWSER, method="POST").tags == NOINDEX)
    assert threads == {"robots_middleware"}


def test_with_the_database_down_the_last_list_holds_and_with_none_a_search_engine_is_asked_to_wait(
    make_client, texts, on_query, monkeypatch, caplog
):
    monkeypatch.setattr(_saved, "SECONDS", 0.01)
    monkeypatch.setattr("robots_middleware._plumbing.reloading.FIRST_PAUSE", 0.01)
    saved_elsewhere(texts, hidden="/a")
    on_query.append(fail)
    client = make_client()
    agents = GOOGLEBOT, BROWSER, GPTBOT, "kube-probe/1.30"
    assert [client.get("/a", agent).status for agent in agents] == [503, 404, 404, 404]
    on_query.clear()
    eventually(lambda: client.get("/a", GOOGLEBOT).tags == NOINDEX)
    on_query.append(fail)
    eventually(lambda: client.get("/a", GOOGLEBOT) and "the last good copy stays" in caplog.text)
    assert [client.get("/a", agent).tags for agent in agents] == [NOINDEX] * 4


def test_inside_a_test_cases_transaction(texts):
    with transaction.atomic():
        texts.create(hidden="/a")
        assert DjangoClient().get("/a", headers={"user-agent": BROWSER})["X-Robots-Tag"] == "noindex"


def test_the_apps_own_robots_txt_stays(texts, configure):
    own = path("robots.txt", lambda request: HttpResponse("User-agent: *\nDisallow: /c\n", content_type="text/plain"))
    configure(ROBOTS_POLICY=Policy(origin=ORIGIN, sitemap=Sitemap(["/a", "/b", "/c"])), ROOT_URLCONF=urlconf(own))
    texts.create(hidden="/a")
    client = Client(WSGIHandler())
    assert ("Disallow: /c" in client.get("/robots.txt").text, client.get("/sitemap.xml").locs) == (
        True,
        [f"{ORIGIN}/b", f"{ORIGIN}/c"],
    )


def test_the_tools_know_them_and_say_what_they_leave_out(texts, configure, tmp_path, capsys):
    def said(*arguments):
        cli.run(list(map(str, arguments)), program="test", app=WSGIHandler())
        return "".join(capsys.readouterr())

    configure(
        ROBOTS_POLICY=(
            policy := Policy(origin=ORIGIN, rules=Group("*", disallow="/cart/"), sitemap=Sitemap(["/a", "/b"]))
        )
    )
    texts.create(hidden="/a$")
    assert "noindex from the editor's hidden pages" in said("test", "/a")
    assert policy.explain("/a", "Googlebot").tags == ("noindex",)
    assert "No findings" in said("check")
    assert "hidden pages, is not part of a lock" in said("lock", "--out", tmp_path / "robots.lock")
    assert "hidden pages are not exported" in said("export", "--to", "nginx", "--out", tmp_path)
    assert not any("/a$" in file.read_text() for file in tmp_path.iterdir())
    texts.create(host="site.test", hidden="/cart/old")
    assert "hides the noindex on /cart/old" in said("check")
