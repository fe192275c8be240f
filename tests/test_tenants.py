"""A policy for each host, from a function."""

import json
import random
import sqlite3
import threading
import time
from collections import Counter, namedtuple
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, make_dataclass, replace
from functools import partial
from types import SimpleNamespace

import pytest
from django.conf import settings
from django.core.handlers.wsgi import WSGIHandler

from robots_middleware import Enforce, Group, PerHost, Policy, PolicyError, Sitemap, noindex, testing
from robots_middleware._plumbing import reloading
from robots_middleware._tools.apps import hosts_of
from robots_middleware.tenants import _tenants, _workers

from .support.clients import BROWSER, GOOGLEBOT, GPTBOT, eventually
from .support.stacks import Page

HIDDEN = ["noindex, nofollow"]
PAGES = Page("/"), Page("/private", (noindex,)), Page("/{name}")


@dataclass
class Shop:
    id: int
    is_live: bool = True
    visits: int = 0

    def pages(self):
        BUILDS[self.id] += 1
        return [f"/product-{self.id}"]


BUILDS = Counter()


class Shops:
    def __init__(self, **options):
        self.rows, self.asked, self.options = {"a.test": Shop(1), "b.test": Shop(2)}, Counter(), options
        self.before_answering = lambda host: None
        BUILDS.clear()

    def __call__(self, host):
        self.asked[host] += 1
        self.before_answering(host)
        if host not in self.rows:
            return Policy(indexable=False)
        shop = replace(self.rows[host])
        return Policy(
            origin=f"https://{host}",
            indexable=shop.is_live,
            rules=[Group("*", disallow=f"/cart-{shop.id}"), Group("GPTBot", crawl_delay=60)],
            tags={f"/tagged-{shop.id}": "noindex"},
            sitemap=Sitemap(shop.pages),
            **self.options,
        )


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(_tenants, "PATIENCE", 0.5)
    monkeypatch.setattr(reloading, "FIRST_PAUSE", 0.01)


def locs(client, host):
    return client.get("/sitemap.xml", host=host).locs


def asked_again(client, shops, host="a.test"):
    """Returns once an answer that was asked for after now is in use."""
    count = shops.asked[host]
    eventually(lambda: client.get("/", host=host) and shops.asked[host] > count + 2)


@pytest.mark.parametrize("is_async", [False, True])
def test_each_host_has_its_own_and_is_asked_about_once(site, is_async):
    async def asynchronous(host):
        return shops(host)

    shops = Shops(enforce=True)
    client = site(PerHost(asynchronous if is_async else shops), *PAGES)
    for host, own, other in ("A.Test:8000", 1, 2), ("b.test", 2, 1), ("a.test", 1, 2):
        assert [client.get(f"/tagged-{n}", host=host).tags for n in (own, other, own)] == [["noindex"], [], ["noindex"]]
        assert [client.get(f"/cart-{n}", GOOGLEBOT, host=host).status for n in (own, other)] == [403, 200]
        assert locs(client, host) == [f"https://{host.lower()[:6]}/product-{own}"]
    assert client.get("/", host="new.test").tags == HIDDEN
    assert shops.asked == {"a.test": 1, "b.test": 1, "new.test": 1}


def test_those_who_arrive_together_wait_for_one_call(site):
    shops = Shops()
    shops.before_answering = lambda host: time.sleep(0.2)
    client = site(PerHost(shops), *PAGES)
    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(lambda _: client.get("/tagged-1", host="a.test"), range(6)))
    assert ([reply.tags for reply in replies], shops.asked) == ([["noindex"]] * 6, {"a.test": 1})


def test_refresh_applies_at_the_next_request_and_to_the_named_host_alone(site):
    per_host = PerHost(shops := Shops())
    client = site(per_host, *PAGES)
    assert [len(locs(client, host)) for host in shops.rows] == [1, 1]
    per_host.refresh("A.test")
    assert ([len(locs(client, host)) for host in shops.rows], BUILDS) == ([1, 1], {1: 2, 2: 1})
    shops.rows["b.test"].is_live = False
    assert client.get("/", host="b.test").tags == []
    per_host.refresh()
    assert client.get("/", host="b.test").tags == HIDDEN
    with pytest.raises(PolicyError, match="no scheme or path"):
        per_host.refresh("https://a.test/")


def test_asking_again_keeps_the_sitemap_and_the_throttle_unless_the_policy_has_changed(site):
    client = site(PerHost(shops := Shops(enforce=Enforce(throttle=True)), ttl=0), *PAGES)
    assert [client.get("/", GPTBOT, host="a.test").status for _ in range(6)] == [200] * 5 + [429]
    assert locs(client, "a.test")
    shops.rows["a.test"].visits += 1
    asked_again(client, shops)
    assert (len(locs(client, "a.test")), BUILDS, client.get("/", GPTBOT, host="a.test").status) == (1, {1: 1}, 429)
    shops.rows["a.test"].is_live = False
    eventually(lambda: client.get("/", host="a.test").tags == HIDDEN)


@pytest.mark.parametrize("has_store", [False, True])
@pytest.mark.parametrize(
    "source_of",
    [
        lambda shop: shop.pages,
        lambda shop: shop.pages(),
        lambda shop: lambda: shop.pages(),
        lambda shop: lambda number=shop.id: [f"/product-{number}"],
    ],
    ids=["method", "list", "closure", "number"],
)
def test_a_domain_that_passes_to_another_tenant_does_not_keep_the_sitemap(site, tmp_path, has_store, source_of):
    def policy_for(host):
        shops(host)
        sitemap = Sitemap(source_of(replace(shops.rows[host])))
        return Policy(origin=f"https://{host}", sitemap=sitemap, store=tmp_path if has_store else None)

    shops = Shops()
    client = site(PerHost(policy_for, ttl=0), *PAGES)
    assert locs(client, "a.test") == ["https://a.test/product-1"]
    shops.rows["a.test"] = Shop(3)
    asked_again(client, shops)
    assert locs(client, "a.test") == ["https://a.test/product-3"]


def sqlite_row(**fields):
    with closing(sqlite3.connect(":memory:")) as database:
        database.row_factory = sqlite3.Row
        return database.execute("SELECT :id AS id, :value AS value", fields).fetchone()


SlotsRow = make_dataclass("SlotsRow", ["id", "value"], slots=True)
# For each kind of row: how to make one, and how to read its value.
ROWS = {
    "tuple": (lambda id, value: (id, value), lambda row: row[1]),
    "named tuple": (namedtuple("Named", "id value"), lambda row: row.value),
    "sqlite3": (sqlite_row, lambda row: row["value"]),
    "slots": (SlotsRow, lambda row: row.value),
    "JSON column": (lambda id, value: {"id": id, "json": {"all": [value]}}, lambda row: row["json"]["all"][0]),
    "wide": (lambda **own: SimpleNamespace(**{f"c{n}": n for n in range(50)}, **own), lambda row: row.value),
}


@pytest.mark.parametrize(("make", "read"), ROWS.values(), ids=ROWS)
def test_a_change_to_any_kind_of_row_is_seen_and_an_equal_row_rebuilds_nothing(site, make, read):
    def pages(row):
        BUILDS[read(row)] += 1
        return [read(row)]

    def policy_for(host):
        shops(host)
        row, other = make(**stored["rules"]), make(**stored["pages"])
        return Policy(
            origin=f"https://{host}",
            rules=lambda: Group("*", disallow=read(row)),
            sitemap=Sitemap(partial(pages, other)),
        )

    shops, stored = Shops(), {"rules": {"id": 1, "value": "/old"}, "pages": {"id": 1, "value": "/first"}}
    client = site(PerHost(policy_for, ttl=0), *PAGES)
    assert locs(client, "a.test") == ["https://a.test/first"]
    asked_again(client, shops)
    assert (len(locs(client, "a.test")), BUILDS) == (1, {"/first": 1})
    stored["rules"] = {"id": 1, "value": "/new"}
    asked_again(client, shops)
    assert "Disallow: /new" in client.get("/robots.txt", host="a.test").text
    stored["pages"] = {"id": 2, "value": "/second"}
    asked_again(client, shops)
    assert locs(client, "a.test") == ["https://a.test/second"]


def test_after_a_long_quiet_a_request_waits_for_a_new_answer(site, monkeypatch):
    client = site(PerHost(shops := Shops(), ttl=0), *PAGES)
    assert client.get("/", GOOGLEBOT, host="a.test").tags == []
    shops.rows["a.test"].is_live, shops.before_answering = False, lambda host: time.sleep(0.05)
    monkeypatch.setattr(_tenants, "_IDLE_SECONDS", 0)
    assert client.get("/", GOOGLEBOT, host="a.test").tags == HIDDEN


def test_a_refresh_reaches_that_tenants_sitemap_in_other_workers(site, tmp_path):
    shops = Shops(store=tmp_path)
    site(ours := PerHost(shops), *PAGES).get("/", host="b.test")
    other_worker = site(PerHost(shops), *PAGES)
    assert [len(locs(other_worker, host)) for host in shops.rows] == [1, 1]
    ours.refresh("a.test")
    eventually(lambda: [locs(other_worker, host) for host in shops.rows] and BUILDS == {1: 2, 2: 1})


@pytest.mark.parametrize("fault", ["raises", "hangs", "returns None"])
def test_a_function_that_fails_is_logged_once_and_harms_no_other_tenant(site, caplog, fault):
    def policy_for(host):
        if host in failing and fault == "raises":
            raise ConnectionError("the database is down")
        return (mended.wait(20) if fault == "hangs" else None) if host in failing else shops(host)

    shops, failing, mended = Shops(), {"b.test"}, threading.Event()
    client = site(PerHost(policy_for, ttl=0), *PAGES)
    asked = [("/", GOOGLEBOT), ("/robots.txt", BROWSER), ("/sitemap.xml", GPTBOT), ("/", GPTBOT), ("/", BROWSER)]
    replies = [client.get(*each, host="b.test") for each in asked]
    assert [(reply.status, reply.tags) for reply in replies] == [(503, [])] * 3 + [(200, [])] * 2
    assert client.get("/tagged-1", GOOGLEBOT, host="a.test").tags == ["noindex"]
    failing.add("a.test")
    eventually(lambda: client.get("/tagged-1", host="a.test").tags == ["noindex"] and "For a.test" in caplog.text)
    lines = [record.getMessage() for record in caplog.records if "PerHost" in record.getMessage()]
    assert [(line[:10], "last good" in line) for line in lines] == [("For b.test", False), ("For a.test", True)]
    failing.clear()
    mended.set()
    eventually(lambda: client.get("/", GOOGLEBOT, host="b.test").status == 200)


def test_made_up_hosts_push_out_no_sitemap(site, monkeypatch):
    monkeypatch.setattr(_tenants, "MOST_HOSTS", 20)
    client = site(PerHost(shops := Shops()), *PAGES)
    assert locs(client, "a.test")
    assert {tuple(client.get("/", host=f"x{n}.test").tags) for n in range(100)} == {tuple(HIDDEN)}
    assert (len(locs(client, "a.test")), BUILDS, shops.asked["a.test"]) == (1, {1: 1}, 1)
    tenants = hosts_of(client.app)._tenants
    assert (len(tenants) <= 20, len({tenant.engine for tenant in tenants.values()})) == (True, 2)


def test_threads_are_bounded_while_the_function_hangs(site, monkeypatch):
    monkeypatch.setattr(_tenants, "PATIENCE", 0)
    monkeypatch.setattr(_workers, "MOST_THREADS", 3)
    shops, mended = Shops(), threading.Event()
    shops.before_answering = lambda host: mended.wait(20)
    client = site(PerHost(shops), *PAGES)
    assert {client.get("/", host=f"x{n}.test").status for n in range(30)} == {200}
    eventually(lambda: len(shops.asked) == 3)
    mended.set()
    eventually(lambda: len(shops.asked) == 30)


def test_no_response_holds_another_tenants_rules_tags_or_urls(site, tmp_path, monkeypatch):
    monkeypatch.setattr(_tenants, "MOST_HOSTS", 6)
    monkeypatch.setattr(_tenants, "PATIENCE", 10)
    shops, seeded = Shops(store=tmp_path), random.Random(1)
    shops.rows = {f"shop{n}.test": Shop(n) for n in range(8)}
    client = site(per_host := PerHost(shops, ttl=0.01), *PAGES)

    def check(step):
        own, other, action = step
        host = f"shop{own}.test"
        if action == 0:
            per_host.refresh(host)
        elif action == 1:
            text = client.get("/robots.txt", host=host).text
            assert (f"/cart-{own}" in text, text.count("/cart-"), text.split()[-1][8:18]) == (True, 2, host)
        elif action == 2:
            assert locs(client, host) == [f"https://{host}/product-{own}"]
        else:
            assert client.get(f"/tagged-{other}", host=host).tags == ["noindex"] * (own == other)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(check, [(seeded.randrange(8), seeded.randrange(8), seeded.randrange(5)) for _ in range(150)]))


@pytest.mark.parametrize("make", [lambda: PerHost(Shops()), lambda: {"a.test": Policy(), "*": Policy(indexable=False)}])
def test_a_proxys_name_for_the_server_tells_no_site(site, caplog, make):
    client, direct = site(make(), *PAGES), {"host": "127.0.0.1"}
    assert client.get("/", **direct).tags == HIDDEN
    proxied = direct | {"x_forwarded_for": "192.0.2.1"}
    replies = [client.get(path, agent, **proxied) for path, agent in (("/", GOOGLEBOT), ("/", BROWSER))]
    assert [(reply.status, reply.tags) for reply in replies] == [(503, []), (200, [])]
    assert caplog.text.count("Have your proxy pass Host on") == 1


def test_a_tag_pattern_outside_the_prefix_is_logged_once(site, caplog):
    client = site(Policy(tags=dict.fromkeys(["/private", "/shop/cart", "/*.pdf$", "/shop$"], "noindex")), *PAGES)
    assert [client.get("/cart", mount="/shop").tags for _ in range(2)] == [["noindex"]] * 2
    assert [text[:32] for text in caplog.messages] == ["tags['/private'] matches nothing"]


def test_the_editor_refuses_to_start(configure):
    apps = [*settings.INSTALLED_APPS, "robots_middleware.django.editor"]
    configure(INSTALLED_APPS=apps, MIDDLEWARE=["robots_middleware.django.RobotsMiddleware"], ROBOTS_POLICY=PerHost(str))
    with pytest.raises(PolicyError, match="PerHost cannot be used with the editor"):
        WSGIHandler()


def test_the_commands_work_for_a_named_host_and_ask_for_one(routed_site, run, tmp_path):
    app, log = routed_site(PerHost(shops := Shops()), *PAGES).app, tmp_path / "access.log"
    lines = ({"time": "2026-01-01T00:00:00Z", "host": host, "uri": "/", "status": 200} for host in ("a.test", "b.test"))
    log.write_text("".join(json.dumps(line | {"user_agent": GPTBOT}) + "\n" for line in lines))
    lock, out = tmp_path / "robots.lock", tmp_path / "out"
    for command in (
        ["test", "/"],
        ["routes"],
        ["check"],
        ["build", "--out", out],
        ["lock", "--out", lock],
        ["logs", log],
        ["export", "--to", "nginx", "--out", out],
    ):
        status, _, error = run(*command, app=app)
        assert (status, "give --host" in error) == (2, True), command
        assert run(*command, "--host", "a.test", app=app)[0] == 0, command
    assert "https://a.test/product-1" in (out / "sitemap.xml").read_text()
    assert run("logs", log, "--host", "a.test", "--json", app=app)[1]["bots"][0]["requests"] == 1
    testing.assert_noindex(app, "https://b.test/tagged-2")
    run("lock", "--out", lock, "--host", "a.test", "--host", "b.test", app=app)
    assert run("diff", lock, app=app)[0] == 0
    shops.rows["b.test"].is_live = False
    status, changes, _ = run("diff", lock, "--json", app=app)
    assert (status, {change["host"] for change in changes}) == (1, {"b.test"})
    assert [run("diff", lock, "--host", host, app=app)[0] for host in ("a.test", "c.test")] == [0, 2]
