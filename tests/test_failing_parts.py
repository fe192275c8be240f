"""One broken part, be it a source, a clock or a store, does not stop the healthy ones."""

import os
import shutil
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
import redis

from robots_middleware import Enforce, Group, Policy, PolicyError, Sitemap, cli
from robots_middleware._plumbing import clock, reloading
from robots_middleware.sitemap import _refreshes, _renewal, _serving, _stores

from .support.clients import ORIGIN, Client, eventually
from .support.servers import free_port, python, redis_server
from .support.stacks import CATCH_ALL, wsgi


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(reloading, "FIRST_PAUSE", 0.05)
    monkeypatch.setattr(_refreshes, "ASK_SECONDS", 0.05)


class Source:
    """It gives its rows, and then fails or hangs if it is told to."""

    def __init__(self, *rows):
        self.rows, self.trouble, self.runs = list(rows), None, 0

    def __call__(self):
        self.runs += 1
        yield from self.rows
        if self.trouble:
            self.trouble()


def fail():
    raise RuntimeError("the shop is down")


def worker(sources, store=None, *, prebuilt=False, **settings):
    sitemap = Sitemap(sources, max_urls=2, formats=("xml", "rss"), prebuilt=prebuilt)
    client = Client(wsgi(policy := Policy(origin=ORIGIN, sitemap=sitemap, store=store, **settings), [CATCH_ALL], None))
    client.policy = policy
    return client


def listed(client):
    def paths(path):
        return [url.removeprefix(ORIGIN) for url in client.get(path).locs]

    return sorted(page for loc in paths("/sitemap.xml") for page in (paths(loc) if loc.endswith(".xml") else [loc]))


@pytest.mark.parametrize("refreshed", [(), ("posts",)])
def test_a_failing_source_keeps_its_last_part_while_the_others_are_renewed(refreshed, caplog):
    shop, posts = Source("/hat", "/cap", "/moved"), Source("/a", "/withdrawn")
    client = worker({"shop": shop, "posts": posts})
    listed(client)
    shop.rows, shop.trouble = ["/half", "/way", "/through", "/new"], fail
    client.policy.refresh("shop")
    listed(client)
    posts.rows = ["/a", "/new"]
    client.policy.refresh(*refreshed)
    eventually(lambda: listed(client) == ["/a", "/cap", "/hat", "/moved", "/new"])
    assert "source 'shop' (RuntimeError('the shop is down')); the last good copy stays" in caplog.text
    shop.rows, shop.trouble = ["/hat"], None
    eventually(lambda: listed(client) == ["/a", "/hat", "/new"])


def test_a_kept_part_loses_what_a_new_release_hides_and_what_another_source_has_taken(store):
    shop = Source("/hat", "/secret", "/moved")
    listed(worker({"posts": ["/a"], "shop": shop}, store))
    shop.trouble = fail
    new = worker({"posts": ["/a", "/moved"], "shop": shop, "more": ["/b"]}, store, tags={"/secret": "noindex"})
    assert (listed(new), "/secret" in new.get("/sitemap.rss").text) == (["/a", "/b", "/hat", "/moved"], False)


def test_a_source_that_fails_from_the_start_has_a_file_that_is_not_ready():
    (shop := Source("/hat")).trouble = fail
    client = worker({"shop": shop, "posts": ["/a"]})
    assert (listed(client), client.get("/sitemap-shop-1.xml").status) == (["/a"], 503)
    shop.trouble = None
    eventually(lambda: listed(client) == ["/a", "/hat"])


def test_a_source_that_hangs_stops_no_other(monkeypatch):
    monkeypatch.setattr(_stores, "HANG_SECONDS", 0.2)
    shop, posts, release = Source("/hat"), Source("/a"), threading.Event()
    client = worker({"shop": shop, "posts": posts})
    listed(client)
    shop.trouble = lambda: release.wait(60)
    for number in range(2 * _renewal.MOST_HUNG_RUNS):
        posts.rows = [f"/{number}"]
        client.policy.refresh()
        eventually(lambda: listed(client) == [*posts.rows, "/hat"])
    assert shop.runs == 1 + _renewal.MOST_HUNG_RUNS
    release.set()


def test_build_renews_the_healthy_sources_and_sites_and_says_which_failed(store, capsys):
    shop, posts = Source("/hat"), Source("/a")
    client = worker({"shop": shop, "posts": posts}, store, prebuilt=True)
    assert cli.run(["build"], program="test", app=client.policy) == 0
    shop.trouble, posts.rows = fail, ["/b"]
    broken = Policy(origin="https://broken.test", store=store, sitemap=Sitemap(fail))
    assert (
        cli.run(["build"], program="test", app={"broken.test": broken, "site.test": Policy(), "*": client.policy}) == 1
    )
    said = capsys.readouterr().err
    assert ("the source 'shop' failed" in said, "broken.test: the build failed" in said) == (True, True)
    assert listed(client) == ["/b", "/hat"]


@pytest.mark.parametrize("order", [["featured", "posts"], ["posts", "featured"]])
def test_a_url_that_two_sources_give_stays_listed_once_while_either_gives_it(order):
    sources = {"featured": Source("/", "/1"), "posts": Source("/1", "/2")}
    client = worker({name: sources[name] for name in order})
    for rows, runs in [(["/", "/1"], 1), (["/", "/1", "/3"], 1), (["/"], 2 if order[0] == "featured" else 1)]:
        sources["featured"].rows = rows
        client.policy.refresh("featured")
        assert (listed(client), sources["posts"].runs) == (sorted({*rows, "/1", "/2"}), runs)


def test_repeats_are_found_however_far_apart():
    policy = Policy(
        origin=ORIGIN, sitemap=Sitemap(lambda: (f"/{n % 101_000}" for n in range(202_000)), max_urls=50_000)
    )
    client = Client(wsgi(policy, [], None))
    assert len(eventually(lambda: listed(client))) == 101_000


def test_refresh_reaches_another_workers_rules(store):
    closed = ["/old"]
    first, second = (worker((), store, rules=lambda: Group("*", disallow=closed)) for _ in range(2))
    assert "/old" in second.get("/robots.txt").text
    closed[:] = ["/new"]
    first.policy.refresh()
    eventually(lambda: "/new" in second.get("/robots.txt").text)


@contextmanager
def wrong_by(seconds):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(clock, "now", lambda: time.time() + seconds)
        yield


def test_refresh_and_ttl_outlast_a_clock_that_is_set_back():
    posts, closed = Source("/withdrawn"), ["/old"]
    client = worker(posts, rules=lambda: Group("*", disallow=closed), ttl=0.5)
    listed(client)
    with wrong_by(-600):
        posts.rows, closed[:] = ["/a"], ["/new"]
        client.policy.refresh()
        assert (listed(client), "/new" in client.get("/robots.txt").text) == (["/a"], True)
        posts.rows, closed[:] = ["/b"], ["/newer"]
        eventually(lambda: listed(client) == ["/b"] and "/newer" in client.get("/robots.txt").text)


@pytest.mark.parametrize("seconds", [-600, 600])
def test_one_machines_clock_is_wrong(store, seconds):
    posts = Source("/first")
    wrong, right = worker(posts, store), worker(posts, store)
    with wrong_by(seconds):
        listed(wrong)
    posts.rows = ["/second"]
    right.policy.refresh()
    assert listed(right) == ["/second"]
    posts.rows = ["/third"]
    with wrong_by(seconds):
        wrong.policy.refresh()
    eventually(lambda: listed(right) == ["/third"])
    with wrong_by(seconds):
        wrong.policy.refresh()
        listed(wrong)
    posts.rows = ["/fourth"]
    assert listed(worker(posts, store, ttl=60)) == ["/fourth"]


def test_many_prefixes_each_get_a_sitemap_and_made_up_ones_do_not_stay(monkeypatch):
    client = worker(["/a"], ttl=60)
    statuses = [client.get("/sitemap.xml", mount=f"/{n}").status for n in range(_serving.MAX_MOUNTS + 1)]
    assert statuses == [200] * _serving.MAX_MOUNTS + [503]
    with wrong_by(61):
        assert client.get("/sitemap.xml", mount="/real").status == 200


@pytest.mark.processes
def test_a_redis_cluster_of_two_shards():
    ports, posts = [free_port(), free_port()], Source("/a")
    with ExitStack() as servers:
        for port, slots in zip(ports, [(0, 8000), (8001, 16383)], strict=True):
            servers.enter_context(
                redis_server(port, "--cluster-enabled", "yes", "--cluster-port", str(bus := free_port()))
            )
            node = servers.enter_context(redis.Redis("127.0.0.1", port))
            node.execute_command("CLUSTER", "ADDSLOTSRANGE", *slots)
            with redis.Redis("127.0.0.1", ports[0]) as first:
                first.execute_command("CLUSTER", "MEET", "127.0.0.1", port, bus)
        nodes = [servers.enter_context(redis.Redis("127.0.0.1", port)) for port in ports]
        eventually(lambda: all("state:ok" in str(node.execute_command("CLUSTER", "INFO")) for node in nodes))
        settings = {"rules": Group("AhrefsBot", crawl_delay=600), "enforce": Enforce(throttle=True)}
        fleet = [worker({"posts": posts, "pages": ["/"]}, f"redis://127.0.0.1:{port}/0", **settings) for port in ports]
        assert ([listed(client) for client in fleet], posts.runs) == ([["/", "/a"]] * 2, 1)
        posts.rows = ["/b"]
        fleet[0].policy.refresh("posts")
        eventually(lambda: listed(fleet[1]) == ["/", "/b"])
        assert [client.get("/", "AhrefsBot").status for client in fleet * 3] == [200] * 5 + [429]


@pytest.mark.parametrize(
    ("flags", "cause"), [(["--requirepass", "x"], "Authentication"), (["--maxmemory", "1"], "maxmemory")]
)
@pytest.mark.processes
def test_a_redis_that_refuses_is_told_from_one_that_is_away(flags, cause, capsys, caplog):
    with redis_server(port := free_port(), *flags):
        client = worker(["/a"], f"redis://127.0.0.1:{port}/0")
        assert (listed(client), cause in caplog.text) == (["/a"], True)
        assert cli.run(["build"], program="test", app=client.policy) == 1
    assert ("Redis refuses" in (said := capsys.readouterr().err), cause in said) == (True, True)


@pytest.mark.parametrize("option", ["ssl_cert_reqs=none", "timeot=3", "socket_timeout=soon"])
def test_an_option_that_redis_cannot_use_is_named_and_the_password_is_not(option):
    with pytest.raises(PolicyError, match=option.partition("=")[0]) as raised:
        Policy(origin=ORIGIN, store=f"redis://:hunter2@127.0.0.1:1/0?{option}")
    assert "hunter2" not in str(raised.value)


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid() != 0, reason="it takes root to be two users")
@pytest.mark.parametrize("below", ["", "made/by/root"])
@pytest.mark.processes
def test_roots_build_does_not_shut_the_workers_out(below):
    code = f"""
import os, pathlib, sys
from robots_middleware import Policy, Sitemap, cli
rows = ["/root"]
policy = Policy(origin="{ORIGIN}", store=pathlib.Path(sys.argv[1]), sitemap=Sitemap(lambda: rows))
os.umask(0o077)
for rows[0] in ("/root", "/worker"):
    policy.refresh()
    assert cli.run(["build"], program="test", app=policy) == 0
    os.seteuid(65534)
    assert all(path.read_bytes() is not None for path in pathlib.Path(sys.argv[1]).iterdir())
"""
    folder = Path(tempfile.mkdtemp())
    try:
        os.chown(folder, 65534, 65534)
        result = python(code, folder / below)
        assert (result.returncode, result.stderr.count("Could not")) == (0, 0), result.stderr
        assert listed(Client(wsgi(Policy(origin=ORIGIN, store=folder / below, sitemap=Sitemap(fail)), [], None))) == [
            "/worker"
        ]
    finally:
        shutil.rmtree(folder)


def test_many_sources_that_hang_stop_no_other(monkeypatch):
    monkeypatch.setattr(_stores, "HANG_SECONDS", 0.1)
    monkeypatch.setattr(reloading, "LONGEST_PAUSE", 0.05)
    stuck, posts, release = {f"s{n}": Source(f"/s{n}") for n in range(9)}, Source("/withdrawn"), threading.Event()
    client = worker({**stuck, "posts": posts})
    listed(client)
    for source in stuck.values():
        source.trouble = lambda: release.wait(60)
    for posts.rows in (["/a"], ["/b"]):
        client.policy.refresh()
        eventually(lambda: listed(client) == [*posts.rows, *(f"/{name}" for name in stuck)], 30)
    release.set()


def test_a_source_that_is_only_slow_gets_listed(store, monkeypatch):
    monkeypatch.setattr(_stores, "HANG_SECONDS", 0.1)
    sources = {"slow": lambda: time.sleep(0.6) or ["/slow"], "posts": ["/a"]}
    client = worker(sources, store)
    eventually(lambda: listed(client) == ["/a", "/slow"])


def test_build_renews_the_others_while_it_waits_for_a_source(store, monkeypatch):
    monkeypatch.setattr(_stores, "HANG_SECONDS", 0.2)
    shop, posts = Source("/hat"), Source("/withdrawn")
    client = worker({"shop": shop, "posts": posts}, store, prebuilt=True)
    cli.run(["build"], program="test", app=client.policy)
    shop.rows, posts.rows = ["/cap"], ["/a"]
    shop.trouble = lambda: eventually(lambda: listed(client) == ["/a", "/hat"])
    assert (cli.run(["build"], program="test", app=client.policy), listed(client)) == (0, ["/a", "/cap"])


def test_a_worker_that_could_not_read_the_store_does_not_empty_a_stored_part(tmp_path):
    shop, store = Source("/hat"), tmp_path / "store"
    listed(worker({"shop": shop, "posts": ["/a"]}, store))
    shop.trouble = fail
    away = store.rename(tmp_path / "away")
    store.mkdir()
    new = worker({"shop": shop, "posts": ["/a"]}, store, tags={"/new": "noindex"})
    assert listed(new) == ["/a"]
    shutil.rmtree(store)
    away.rename(store)
    eventually(lambda: listed(new) == ["/a", "/hat"])


@pytest.mark.processes
def test_a_refresh_from_a_job_that_ends_abruptly_is_heard():
    with redis_server(port := free_port()):
        posts, store = Source("/withdrawn"), f"redis://127.0.0.1:{port}"
        listed(client := worker({"posts": posts}, store))
        posts.rows = ["/a"]
        python(
            f"import os, robots_middleware as r; r.Policy(origin={ORIGIN!r}, store={store!r}).refresh(); os._exit(0)"
        )
        eventually(lambda: listed(client) == ["/a"])


def test_in_a_directory_like_tmp_others_cannot_change_the_sitemap(tmp_path):
    tmp_path.chmod(0o1777)
    listed(worker({"posts": ["/a"]}, tmp_path))
    assert [path.stat().st_mode & 0o777 for path in tmp_path.glob("*.zip")] == [0o644]


@pytest.mark.parametrize("names", [("featured", "posts"), ("posts", "featured")])
@pytest.mark.parametrize("fails_first", [False, True])
def test_a_url_of_two_sources_stays_while_one_drops_it_and_the_other_fails(names, fails_first):
    sources = {"featured": Source("/", "/post", "/gone"), "posts": Source("/post", "/other")}
    client = worker({name: sources[name] for name in names})
    listed(client)
    sources["posts"].trouble = fail
    if fails_first:
        client.policy.refresh("posts")
        listed(client)
    sources["featured"].rows = ["/"]
    client.policy.refresh("featured" if fails_first else "posts", "featured")
    eventually(lambda: listed(client) == ["/", "/other", "/post"])


def test_a_retry_that_fails_writes_nothing(tmp_path):
    client = worker({"shop": (shop := Source("/hat")), "posts": ["/a"]}, tmp_path)
    listed(client)
    shop.trouble = fail
    client.policy.refresh("shop")
    eventually(lambda: listed(client) and shop.runs > 1)
    written = [path.stat().st_ino for path in tmp_path.glob("*.zip")]
    eventually(lambda: listed(client) and shop.runs > 3)
    assert [path.stat().st_ino for path in tmp_path.glob("*.zip")] == written != []
