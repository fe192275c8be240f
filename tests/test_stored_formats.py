"""What earlier releases stored still opens. Each sample in `stored/` is as its format's first release wrote it."""

import base64
import json
import shutil
import sqlite3
import time
from contextlib import closing

import pytest

from robots_middleware import Enforce, Group, Policy, Sitemap, Verify, current_bot

from .support.clients import GOOGLEBOT, ORIGIN, Client
from .support.servers import ROOT, free_port, python, redis_server
from .support.stacks import CATCH_ALL, Page, wsgi

STORED = ROOT / "tests" / "stored"
CENTURY = 100 * 365 * 86_400


def reader(store, **enforce):
    """The policy that wrote the samples, with sources that would show if they were run."""
    policy = Policy(
        origin=ORIGIN,
        rules=[Group("*", disallow="/cart/"), Group("AhrefsBot", crawl_delay=600, inherit=False)],
        tags={"/account/": "noindex"},
        sitemap=Sitemap({"posts": ["/rebuilt"], "pages": ["/rebuilt"]}, formats=("xml", "txt")),
        enforce=Enforce(**enforce),
        ttl=CENTURY,
        store=store,
    )
    return Client(wsgi(policy, [Page("/who", run=lambda: str(current_bot().verified)), CATCH_ALL], None))


def check_sitemap(client):
    pages = [client.get(url.removeprefix(ORIGIN)) for url in client.get("/sitemap.xml").locs]
    assert [page.locs for page in pages] == [[f"{ORIGIN}/posts/caf%C3%A9"], [f"{ORIGIN}/", f"{ORIGIN}/about"]]
    assert "<lastmod>2026-01-02</lastmod>" in pages[0].text
    assert len(client.get("/sitemap.txt").text.split()) == 3


def test_snapshot_1(tmp_path):
    shutil.copy(next(STORED.glob("sitemap-*.v1.zip")), tmp_path)
    check_sitemap(reader(tmp_path))


def test_a_snapshot_from_before_groups_inherited_is_served_until_it_is_rebuilt(tmp_path):
    shutil.copy(next(STORED.glob("sitemap-*.v1.zip")), tmp_path)
    policy = Policy(
        origin=ORIGIN,
        rules=[Group("*", disallow="/cart/"), Group("AhrefsBot", crawl_delay=600)],
        sitemap=Sitemap({"posts": [], "pages": []}, formats=("xml", "txt"), prebuilt=True),
        store=tmp_path,
    )
    check_sitemap(Client(wsgi(policy, [CATCH_ALL], None)))


@pytest.mark.processes
def test_redis_keys_v1():
    redis = pytest.importorskip("redis")
    with redis_server(port := free_port()), redis.Redis(port=port, host="127.0.0.1") as store:
        for key, entry in json.loads((STORED / "redis-v1.json").read_text()).items():
            if "hash" in entry:
                store.hset(key, mapping={name: base64.b64decode(value) for name, value in entry["hash"].items()})
            elif "list" in entry:  # the times of a throttled bot's requests, brought up to date
                store.rpush(key, *[time.time()] * len(entry["list"]))
            else:
                store.set(key, entry["string"])
        client = reader(f"redis://127.0.0.1:{port}", throttle=True, verify=Verify(resolver=f"127.0.0.1:{free_port()}"))
        check_sitemap(client)
        assert client.get("/", "AhrefsBot").status == 429
        assert client.get("/who", GOOGLEBOT, address="66.249.66.1").text == "True"


MIGRATE = """
import json, sys, django
from django.conf import settings
settings.configure(
    USE_TZ=True,
    ROOT_URLCONF="__main__",
    ALLOWED_HOSTS=["*"],
    INSTALLED_APPS=["robots_middleware.django", "robots_middleware.django.editor"],
    MIDDLEWARE=["robots_middleware.django.RobotsMiddleware"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": sys.argv[1]}},
)
urlpatterns = []
django.setup()
from django.core.management import call_command
from django.test import Client
from robots_middleware.django.editor.models import Revision

served = lambda: Client().get("/robots.txt", HTTP_HOST="shop.site.test").content.decode()
before = served()
call_command("migrate", verbosity=0, skip_checks=True)
settings.ROBOTS_POLICY = None
django.core.signals.setting_changed.send(None, setting="ROBOTS_POLICY", value=None, enter=True)
history = list(Revision.objects.values_list("host", "author", "text"))
tag = Client().get("/café", HTTP_HOST="shop.site.test").get("X-Robots-Tag")
print(json.dumps([before, served(), history, Revision.objects.last().blocked, tag]))
"""


@pytest.mark.parametrize("migration", ["0001", "0002", "0003"])
@pytest.mark.processes
def test_the_editors_rows_before_and_after_migrating(tmp_path, migration):
    with closing(sqlite3.connect(tmp_path / "db")) as database:
        database.executescript((STORED / f"editor-{migration}.sql").read_text("utf-8"))
    result = python(MIGRATE, tmp_path / "db")
    assert result.returncode == 0, result.stderr
    before, after, history, blocked, tag = json.loads(result.stdout)
    assert before == after == "User-agent: GPTBot\nDisallow: /\n# Café\n\nUser-agent: *\nDisallow: /basket/\n"
    assert (blocked, tag) == {"0001": ("", None), "0002": ("seo", None), "0003": ("seo", "noindex")}[migration]
    assert history == [
        ["gone.site.test", "first", "# gone\n"],
        ["shop.site.test", "first", "User-agent: *\nDisallow: /basket/\n"],
        ["", "second", "User-agent: GPTBot\nDisallow: /\n# Café\n"],
        ["", "first", "User-agent: GPTBot\nDisallow: /\n"],
    ]


def test_visit_lines_1(run, tmp_path):
    (tmp_path / "robots.txt").write_text("User-agent: GPTBot\nDisallow: /")
    _, report, _ = run("logs", tmp_path / "robots.txt", STORED / "visits-1.log", "--json")
    assert report["unreadable"] == 0
    assert [(bot["name"], bot["statuses"], bot["would_refuse"], bot["top_paths"]) for bot in report["bots"]] == [
        ("GPTBot", {"200": 1, "403": 1}, 1, {"/caf%C3%A9": 1, "/robots.txt": 1}),
        ("AcmeBot", {"404": 1}, 0, {"/none": 1}),
    ]
