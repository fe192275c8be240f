"""Snapshots shared between processes, in a directory and in Redis."""

import gzip
import json
import os
import signal
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import pytest

from robots_middleware import Group, Policy, Sitemap, Url, cli
from robots_middleware._plumbing.reloading import Progress
from robots_middleware.sitemap import _stores
from robots_middleware.sitemap._directory_store import DirectoryStore

from .support.clients import ORIGIN, Client, eventually
from .support.servers import app_server, free_port, python, redis_server
from .support.stacks import CATCH_ALL, wsgi

APP = "tests.support.worker_app:app"


def worker(store, source, **settings):
    policy = Policy(**{"origin": ORIGIN, "sitemap": Sitemap(source or ()), "store": store, **settings})
    client = Client(wsgi(policy, [CATCH_ALL], None))
    client.policy = policy
    client.listed = lambda **headers: [loc.rpartition("/")[2] for loc in client.get("/sitemap.xml", **headers).locs]
    return client


def builders(directory):
    return list(map(int, (directory / "builds").read_text().split())) if (directory / "builds").exists() else []


def sitemap_of(server):
    return httpx.get(f"{server.url}/sitemap.xml", timeout=60)


def test_one_workers_build_or_refresh_reaches_the_others(store):
    first, second = worker(store, ["/first"]), worker(store, ["/second"])
    assert first.listed() == second.listed() == ["first"]
    first.policy.refresh()
    eventually(lambda: second.listed() == ["second"])
    assert first.listed() == ["second"]


@pytest.mark.parametrize("hiding", [{"rules": Group("*", disallow="/a")}, {"tags": {"/a": "noindex"}}])
def test_two_releases_side_by_side_each_list_their_own_and_do_not_fight(store, hiding):
    runs = []

    def source():
        return runs.append(1) or ["/a", "/b"]

    new, old = worker(store, source, **hiding), worker(store, source)
    assert new.listed() == ["b"]
    eventually(lambda: old.listed() == ["a", "b"])
    assert [(new.listed(), old.listed()) for _ in range(3)] == [(["b"], ["a", "b"])] * 3
    assert len(runs) == 2


def test_until_its_own_is_built_a_new_release_serves_the_old_snapshot_less_what_it_hides(store):
    release = threading.Event()
    worker(store, [Url("/b", alternates={"en": "/b", "sv": "/a"}), "/a"]).listed()
    new = worker(store, lambda: release.wait(60) and ["/c"], tags={"/a": "noindex"})
    assert (new.listed(), "/a" in new.get("/sitemap.xml").text) == (["b"], False)
    release.set()
    eventually(lambda: new.listed() == ["c"])


def test_sites_that_share_a_store_keep_apart(store):
    policies = {
        host: Policy(origin=f"http://{name}.test", sitemap=Sitemap(f"/{name}"), store=store)
        for host, name in (("a.test", "a"), ("*", "b"))
    }
    client = Client(wsgi(policies, [], None))
    assert [client.get("/sitemap.xml", host=host).locs for host in ("a.test", "b.test")] == [
        ["http://a.test/a"],
        ["http://b.test/b"],
    ]


@pytest.mark.processes
def test_two_servers_build_once_and_survive_a_builder_killed_with_the_lock(store, tmp_path):
    env = {"WORK": str(tmp_path), "STORE": str(store)}
    with ExitStack() as stack, ThreadPoolExecutor(8) as pool:
        doomed, *others = (stack.enter_context(app_server("gunicorn", APP, env=env)) for _ in range(3))
        (tmp_path / "hold").touch()
        pool.submit(sitemap_of, doomed)
        eventually(lambda: builders(tmp_path))
        waiting = [pool.submit(sitemap_of, server) for server in others * 2]
        os.killpg(doomed.pid, signal.SIGKILL)
        (tmp_path / "hold").unlink()
        replies = {(reply.result().status_code, reply.result().headers["etag"]) for reply in waiting}
    assert [status for status, _ in replies] == [200]
    assert len(builders(tmp_path)) == 2


@pytest.mark.processes
def test_a_fork_in_mid_build_leaves_the_workers_able_to_build(tmp_path):
    (tmp_path / "hold").touch()
    with app_server("gunicorn-preload", APP, env={"WORK": str(tmp_path), "BUILD_BEFORE_FORK": "1"}) as server:
        assert httpx.get(server.url, timeout=60).text == "page"
        (tmp_path / "hold").unlink()
        assert {sitemap_of(server).status_code for _ in range(10)} == {200}


@pytest.mark.parametrize("on_full_disk", ["SIG_IGN", "SIG_DFL"], ids=["the write fails", "the process dies"])
@pytest.mark.processes
def test_an_interrupted_write_leaves_the_previous_snapshot_whole(tmp_path, on_full_disk):
    assert worker(tmp_path, ["/old"]).listed() == ["old"]
    code = f"""
import pathlib, resource, signal, sys, types, uuid
from robots_middleware import Policy, Sitemap, cli
source = lambda: (f"/{{uuid.uuid4()}}" for _ in range(5000))
policy = Policy(origin="{ORIGIN}", sitemap=Sitemap(source), store=pathlib.Path(sys.argv[1]))
sys.dont_write_bytecode = True
signal.signal(signal.SIGXFSZ, signal.{on_full_disk})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))
sys.exit(cli.run(["build"], program="test", app=policy))
"""
    assert python(code, tmp_path).returncode == (1 if on_full_disk == "SIG_IGN" else -signal.SIGXFSZ)
    assert worker(tmp_path, ["/new"]).listed() == ["old"]


def test_a_builder_that_hangs_is_logged_and_holds_nobody_back(store, monkeypatch, caplog):
    monkeypatch.setattr(_stores, "HANG_SECONDS", 0.5)
    began, release = threading.Event(), threading.Event()
    with ThreadPoolExecutor() as pool:
        pool.submit(worker(store, lambda: began.set() or (release.wait(60) and ["/late"])).listed)
        assert began.wait(30)
        healthy = worker(store, ["/healthy"])
        assert healthy.listed() == ["healthy"]
        release.set()
    assert "it has made no progress for 0.5 s" in caplog.text
    assert worker(store, ["/unused"]).listed() == healthy.listed() == ["healthy"]


@pytest.mark.processes
def test_a_frozen_process_holds_nobody_back(tmp_path, monkeypatch):
    monkeypatch.setattr(_stores, "HANG_SECONDS", 0.5)
    (tmp_path / "hold").touch()
    with (
        app_server("gunicorn", APP, env={"WORK": str(tmp_path), "STORE": str(tmp_path)}) as frozen,
        ThreadPoolExecutor() as pool,
    ):
        pool.submit(sitemap_of, frozen)
        eventually(lambda: builders(tmp_path))
        os.killpg(frozen.pid, signal.SIGSTOP)
        assert worker(tmp_path, ["/healthy"]).listed() == ["healthy"]
        os.killpg(frozen.pid, signal.SIGKILL)


def test_a_holder_that_is_alive_keeps_the_lock_however_long_it_works(tmp_path, monkeypatch):
    monkeypatch.setattr(_stores, "HANG_SECONDS", 0.3)
    directory, order = DirectoryStore(tmp_path), []

    def wait_for_it():
        with directory.lock("key", Progress()):
            order.append("waiter")

    with directory.lock("key", Progress()):
        (waiter := threading.Thread(target=wait_for_it)).start()
        waiter.join(1)
        order.append("holder")
    waiter.join()
    assert order == ["holder", "waiter"]


@pytest.mark.processes
def test_a_redis_url_that_asks_for_text():
    with redis_server(port := free_port()):
        url = f"redis://127.0.0.1:{port}/0?decode_responses=True"
        assert worker(url, ["/first"]).listed() == worker(url, ["/second"]).listed() == ["first"]


def test_only_the_process_that_called_refresh_waits(store):
    release, rows = threading.Event(), ["/old"]

    def source():
        assert rows == ["/old"] or release.wait(60)
        return rows

    caller, other = worker(store, source), worker(store, source)
    caller.listed()
    rows[:] = ["/new"]
    caller.policy.refresh()
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(caller.listed)
        assert ([other.listed() for _ in range(3)], waiting.done()) == ([["old"]] * 3, False)
        release.set()
        assert waiting.result() == ["new"]


def test_one_source_is_refreshed_for_the_fleet(store):
    runs, posts = [], ["/a"]
    sources = {"posts": lambda: runs.append("posts") or posts, "products": lambda: runs.append("products") or ["/p"]}
    first, second = worker(store, sources), worker(store, sources)
    first.listed()
    posts.append("/b")
    first.policy.refresh("posts")
    eventually(lambda: len(second.get("/sitemap-posts-1.xml").locs) == 2)
    assert [len(first.get(f"/sitemap-{name}-1.xml").locs) for name in sources] == [2, 1]
    assert runs == ["posts", "products", "posts"]


def test_prebuilt_workers_only_read(store, caplog):
    def prebuilt(source, **settings):
        return worker(store, None, sitemap=Sitemap(source, prebuilt=True), **settings)

    reader = prebuilt(lambda: 1 / 0, ttl=0)
    assert [reader.get("/sitemap.xml").status for _ in range(2)] == [503, 503]
    assert cli.run(["build"], program="test", app=prebuilt(["/a", "/b"]).app) == 0
    reader.policy.refresh()
    assert reader.listed() == reader.listed() == ["a", "b"]
    assert prebuilt(lambda: 1 / 0, tags={"/a": "noindex"}).listed() == ["b"]
    assert [message.split()[3:6] for message in caplog.messages] == [
        ["is", "not", "in"],
        ["is", "more", "than"],
        ["was", "built", "for"],
    ]


def test_a_damaged_snapshot_is_rebuilt(tmp_path, caplog):
    worker(tmp_path, ["/old"]).listed()
    (stored,) = tmp_path.glob("*.zip")
    stored.write_bytes(stored.read_bytes()[:-30])
    assert worker(tmp_path, ["/new"]).listed() == ["new"]
    assert caplog.text.count("cannot be read") == 1


def test_a_store_that_cannot_be_used_does_not_take_the_sitemap_down(tmp_path, caplog):
    (tmp_path / "file").touch()
    assert worker(tmp_path / "file" / "store", ["/a"]).listed() == ["a"]
    assert "serves it from memory" in caplog.text


def test_format_1_opens(tmp_path):
    """Written out by hand, name and all, so that a change to the writer cannot hide a break."""
    manifest = {
        "format": 1,
        "started": time.time(),
        "finished": time.time(),
        "fingerprint": "from another release",
        "has_absolute_urls": False,
        "files": {"sitemap.xml": "abc"},
    }
    with zipfile.ZipFile(tmp_path / "sitemap-b5c228908ac83579.v1.zip", "w") as archive:
        archive.writestr("manifest.json", json.dumps(manifest))
        archive.writestr("sitemap.xml.gz", gzip.compress(b"<urlset/>"))
    reply = worker(tmp_path, lambda: 1 / 0).get("/sitemap.xml")
    assert (reply.body, reply.header("etag")) == (b"<urlset/>", '"abc"')
