"""Snapshots shared between processes, in a directory and in Redis."""

import gzip
import json
import os
import signal
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import pytest

from robots_middleware import Group, Policy, Sitemap

from .support.clients import ORIGIN, Client, eventually
from .support.servers import app_server, free_port, python, redis_server
from .support.stacks import CATCH_ALL, wsgi

APP = "tests.support.worker_app:app"


@pytest.fixture(params=["directory", "redis"])
def store(request, tmp_path):
    if request.param == "directory":
        yield tmp_path / "store"
        return
    with redis_server(port := free_port()):
        yield f"redis://127.0.0.1:{port}"


def worker(store, source, **settings):
    policy = Policy(**{"origin": ORIGIN, "sitemap": Sitemap(source), "store": store, **settings})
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


def test_new_rules_replace_a_stored_snapshot_and_old_workers_do_not_fight_back(store):
    old = worker(store, ["/a", "/b"])
    assert old.listed() == ["a", "b"]
    assert worker(store, ["/a", "/b"], rules=Group("*", disallow="/a")).listed() == old.listed() == ["b"]


def test_sites_that_share_a_store_keep_apart(store):
    policies = {host: Policy(sitemap=Sitemap(f"/{name}"), store=store) for host, name in (("a.test", "a"), ("*", "b"))}
    client = Client(wsgi(policies, [], None))
    assert [client.get("/sitemap.xml", host=host).locs for host in ("a.test", "b.test")] == [
        ["http://a.test/a"],
        ["http://b.test/b"],
    ]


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


def test_a_fork_in_mid_build_leaves_the_workers_able_to_build(tmp_path):
    (tmp_path / "hold").touch()
    with app_server("gunicorn-preload", APP, env={"WORK": str(tmp_path), "BUILD_BEFORE_FORK": "1"}) as server:
        assert httpx.get(server.url, timeout=60).text == "page"
        (tmp_path / "hold").unlink()
        assert {sitemap_of(server).status_code for _ in range(10)} == {200}


@pytest.mark.parametrize("on_full_disk", ["SIG_IGN", "SIG_DFL"], ids=["the write fails", "the process dies"])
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
