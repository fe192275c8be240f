"""Sitemap(submit_changes=True), against a stand-in for IndexNow."""

import gzip
import json
import time
from datetime import date

import pytest

from robots_middleware import Policy, PolicyError, Sitemap, Url, cli
from robots_middleware._plumbing.responses import digest
from robots_middleware.sitemap import _change_watcher

from .support.clients import ORIGIN, Client, eventually
from .support.servers import python, stand_in
from .support.stacks import Page, wsgi

KEY = "0123456789abcdef"


@pytest.fixture
def engine(monkeypatch):
    monkeypatch.setattr(_change_watcher, "WATCH_SECONDS", 0.05)

    def answer(path, body):
        if server.status == 200:
            server.accepted += [url.removeprefix(ORIGIN) for url in json.loads(body)["urlList"]]
        return server.status, {}, b""

    with stand_in(answer) as server:
        server.status, server.accepted = 200, []
        yield server


def submitting(store, engine, rows, *, prebuilt=False, **settings):
    options = {"indexnow_key": KEY, "submit_changes": True, "indexnow_endpoint": engine.url, "prebuilt": prebuilt}
    return Policy(
        origin=ORIGIN, store=store, sitemap=Sitemap({"posts": lambda: list(rows)}, max_urls=2, **options), **settings
    )


def test_refresh_alone_tells_of_each_change_once_for_the_fleet(store, engine):
    rows = ["/same", Url("/edited", lastmod=date(2026, 1, 1)), "/removed", "/moves-file"]
    fleet = [Client(wsgi(submitting(store, engine, rows), [], None)) for _ in range(3)]
    assert [client.get("/sitemap.xml").status for client in fleet] == [200] * 3
    rows[:] = ["/moves-file", "/a&b", "/same", Url("/edited", lastmod=date(2026, 1, 2))]
    # As from a task queue, which serves no requests.
    submitting(store, engine, rows).refresh("posts")
    eventually(lambda: engine.accepted)
    rows.append("/last")
    submitting(store, engine, rows).refresh()
    eventually(lambda: "/last" in engine.accepted)
    assert engine.accepted == ["/a&b", "/edited", "/removed", "/last"]


def test_the_process_that_publishes_builds_without_being_asked_for_the_sitemap(tmp_path, engine, site):
    rows = ["/a"]
    policy = submitting(tmp_path, engine, rows)
    client = site(policy, Page("/publish", run=lambda: policy.refresh() or ""))
    client.get("/publish")
    eventually(lambda: list(tmp_path.glob("*.zip")))
    rows.append("/b")
    policy.refresh()
    assert eventually(lambda: engine.accepted) == ["/b"]


def test_a_process_that_has_not_seen_the_prefix_builds_no_sitemap_for_the_root(tmp_path, engine):
    rows = ["/blog/a"]
    cli.run(["build", "--mount", "/blog"], program="test", app=wsgi(submitting(tmp_path, engine, rows), [], None))
    app = wsgi(policy := submitting(tmp_path, engine, rows), [], None)
    policy.refresh()
    time.sleep(10 * _change_watcher.WATCH_SECONDS)
    assert app
    assert len(list(tmp_path.glob("*.zip"))) == 1


def test_a_build_waits_for_a_pause_after_every_refresh(tmp_path, engine):
    refreshed, pauses = [0], []

    def source():
        pauses.append(time.time() - refreshed[0])
        return [f"/{len(pauses)}"]

    options = {"indexnow_key": KEY, "submit_changes": True, "indexnow_endpoint": engine.url}
    policy = Policy(origin=ORIGIN, store=tmp_path, sitemap=Sitemap(source, **options))
    (client := Client(wsgi(policy, [], None))).get("/sitemap.xml")
    for number in range(2, 8):
        refreshed[0] = time.time()
        policy.refresh()
        eventually(lambda: f"/{number}" in engine.accepted)  # noqa: B023
    assert min(pauses) >= _change_watcher.WATCH_SECONDS
    assert client.get("/sitemap.xml").locs == [f"{ORIGIN}/7"]


def test_a_release_with_another_source_sends_what_was_waiting_and_what_is_new(store, engine):
    options = {"indexnow_key": KEY, "submit_changes": True, "indexnow_endpoint": engine.url}
    for engine.status, sources in [
        (200, {"a": ["/1"]}),
        (503, {"a": ["/1", "/2"]}),
        (200, {"a": ["/1", "/2"], "b": ["/3"]}),
        (200, {"a": ["/1", "/2"]}),
    ]:
        policy = Policy(origin=ORIGIN, store=store, sitemap=Sitemap(sources, **options))
        cli.run(["build"], program="test", app=wsgi(policy, [], None))
    assert engine.accepted == ["/2", "/3", "/3"]


@pytest.mark.parametrize(
    "damage", [b"", b"\x1f\x8b\x08\x00", gzip.compress(b"\xff"), gzip.compress(b"not a URL")], ids=range(4)
)
def test_a_damaged_batch_is_set_aside(store, engine, damage, capsys):
    rows = ["/a"]
    app = wsgi(policy := submitting(store, engine, rows), [], None)
    cli.run(["build"], program="test", app=app)
    key, shared = digest(f"{ORIGIN}\n*\n\n".encode())[:16], policy._settings.store
    shared.put_unsent(key, "0-first", damage)
    rows.append("/b")
    cli.run(["build"], program="test", app=app)
    assert (engine.accepted, shared.list_unsent(key)) == (["/b"], [])
    assert shared.get_unsent(f"damaged-{key}", "0-first") == damage
    assert "set aside" in capsys.readouterr().err


def test_what_could_not_be_sent_goes_after_a_later_build(store, engine, capsys):
    rows = ["/a"]
    app = wsgi(submitting(store, engine, rows, prebuilt=True), [], None)
    for engine.status, row in [(200, "/b"), (503, "/c"), (403, "/d"), (200, "/e")]:
        rows.append(row)
        assert cli.run(["build"], program="test", app=app) == 0
    assert engine.accepted == ["/c", "/d", "/e"]
    assert capsys.readouterr().err.count("The changes stay in the store") == 2


@pytest.mark.processes
def test_nothing_is_lost_when_a_worker_dies_while_sending(store, engine):
    rows = ["/a"]
    app = wsgi(submitting(store, engine, rows), [], None)
    cli.run(["build"], program="test", app=app)
    code = f"""
import os, pathlib, sys
from robots_middleware import Policy, Sitemap, cli, wsgi
from robots_middleware._plumbing.responses import digest
from robots_middleware.sitemap import _indexnow, _stores
_indexnow.submit, _stores.LOCK_SECONDS = lambda *request: os._exit(9), 0.5
store = sys.argv[1] if "://" in sys.argv[1] else pathlib.Path(sys.argv[1])
sitemap = Sitemap({{"posts": ["/a", "/b"]}}, max_urls=2, indexnow_key="{KEY}", submit_changes=True)
policy = Policy(origin="{ORIGIN}", store=store, sitemap=sitemap)
cli.run(["build"], program="test", app=wsgi.RobotsMiddleware(None, policy))
"""
    assert python(code, store).returncode == 9
    rows.append("/b")
    cli.run(["build"], program="test", app=app)
    assert engine.accepted == ["/b"]


def test_never_from_a_hidden_site(tmp_path, engine):
    rows = ["/a"]
    cli.run(["build"], program="test", app=wsgi(submitting(tmp_path, engine, rows), [], None))
    rows.append("/b")
    app = wsgi(hidden := submitting(tmp_path, engine, rows, indexable=False), [], None)
    hidden.refresh()
    assert (Client(app).get("/sitemap.xml").status, cli.run(["build"], program="test", app=app), engine.seen) == (
        404,
        2,
        [],
    )


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda store: Sitemap(submit_changes=True), "indexnow_key"),
        (lambda store: Sitemap(indexnow_endpoint="engine.test"), "indexnow_endpoint"),
        (lambda store: Policy(store=store, sitemap=Sitemap(submit_changes=True, indexnow_key=KEY)), "origin"),
        (lambda store: Policy(origin=ORIGIN, sitemap=Sitemap(submit_changes=True, indexnow_key=KEY)), "store"),
        (lambda store: Policy(sitemap=Sitemap(prebuilt=True)), "store"),
    ],
)
def test_what_the_options_need(tmp_path, make, message):
    with pytest.raises(PolicyError, match=message):
        make(tmp_path)
