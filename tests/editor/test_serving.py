"""How edited text reaches requests."""

import gc
import re
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from django.core.handlers.wsgi import WSGIHandler
from django.core.management import call_command
from django.db import OperationalError, connection, transaction
from django.db.migrations.loader import MigrationLoader
from django.test import Client as DjangoClient

from robots_middleware import Group, Policy
from robots_middleware._site.matcher import ServedMatcher
from robots_middleware.django.editor import _saved

from ..support.clients import GOOGLEBOT, GPTBOT, ORIGIN, Client, eventually
from ..support.servers import app_server
from .conftest import ADD

BAN = "User-agent: GPTBot\nDisallow: /\n"


def test_a_save_feeds_the_file_enforcement_and_the_sitemap_at_once(make_client, texts):
    client = make_client()
    assert len(client.get("/sitemap.xml").locs) == 2
    row = texts.create(text=f"User-agent: *\nDisallow: /a\n\n{BAN}")
    assert client.get("/x", GPTBOT).status == client.get("/a", GOOGLEBOT).status == 403
    assert client.get("/robots.txt").text.startswith(f"User-agent: *\nDisallow: /cart/\n\n{row.text}")
    assert client.get("/sitemap.xml").locs == [f"{ORIGIN}/b"]
    row.delete()
    assert (client.get("/x", GPTBOT).status, len(client.get("/sitemap.xml").locs)) == (404, 2)


def test_a_hosts_text_is_added_to_the_text_for_all(make_client, texts):
    for host in ("", "m.site.test", "*.site.test"):
        texts.create(host=host, text=f"# for {host or 'all'}")
    client = make_client()
    for host, expected in {"site.test": [], "M.site.test:81": ["m.site.test"], "a.site.test": ["*.site.test"]}.items():
        lines = client.get("/robots.txt", host=host).text.splitlines()
        assert [line[6:] for line in lines if line.startswith("#")] == ["all", *expected]


def test_a_warm_request_makes_no_query(texts, on_query, monkeypatch):
    monkeypatch.setattr(_saved, "SECONDS", 3600)
    queries = []
    on_query.append(lambda: queries.append(1))
    client = Client(WSGIHandler())
    for _ in range(5):
        assert [client.get(path, GOOGLEBOT).status for path in ("/robots.txt", "/cart/")] == [200, 403]
    assert len(queries) == 1


def test_another_workers_save_arrives_and_outlasts_a_database_failure(
    make_client, texts, on_query, monkeypatch, caplog
):
    monkeypatch.setattr(_saved, "SECONDS", 0.05)
    client = make_client()
    assert "GPTBot" not in client.get("/robots.txt").text
    texts.bulk_create([texts.model(text=BAN)])  # sends no signal here, like a save in another process
    eventually(lambda: client.get("/x", GPTBOT).status == 403)

    def fail():
        raise OperationalError("the database is down")

    on_query.append(fail)
    eventually(lambda: BAN in client.get("/robots.txt").text and "the last good copy stays" in caplog.text)
    assert [client.get("/x", agent).status for agent in (GPTBOT, GOOGLEBOT)] == [403, 404]


def test_before_migrate_the_rules_in_code_are_served(make_client):
    call_command("migrate", "robots_editor", "zero", verbosity=0)
    client = make_client()
    assert "Disallow: /cart/" in client.get("/robots.txt").text
    assert client.get("/cart/", GOOGLEBOT).status == 403


def test_inside_a_test_cases_transaction(texts):
    with transaction.atomic():
        texts.create(text=BAN)
        assert BAN.encode() in DjangoClient().get("/robots.txt").content


@pytest.mark.parametrize("earlier", ["0001_initial", "0002_choices"])
def test_the_migrations_match_the_models_and_an_earlier_release_can_still_save(texts, earlier):
    call_command("makemigrations", "robots_editor", check=True, dry_run=True, verbosity=0)
    models = MigrationLoader(connection).project_state(("robots_editor", earlier)).apps.all_models["robots_editor"]
    texts.bulk_create([texts.model(hidden="/a")])
    row = models["robotstext"].objects.get()
    row.text = BAN
    row.save()
    for model in models.values():
        model.objects.create(host="other.test", text="# new")
    client = Client(WSGIHandler())
    assert (BAN in client.get("/robots.txt").text, client.get("/a", GOOGLEBOT).tags) == (True, ["noindex"])


def test_rules_that_were_reloaded_are_not_kept(texts, configure):
    texts.create(text=BAN)
    configure(ROBOTS_POLICY=(policy := Policy(rules=lambda: Group("*", comment="reloaded often"))))
    client = Client(WSGIHandler())
    for _ in range(20):
        policy.refresh()
        assert BAN in client.get("/robots.txt").text
    gc.collect()
    assert sum(type(kept) is ServedMatcher and "reloaded often" in kept.text for kept in gc.get_objects()) == 2


@pytest.mark.processes
def test_a_save_reaches_every_worker(tmp_path):
    (tmp_path / "project.py").write_text(
        "from example_apps.django_app import app, with_editor\n"
        "from django.db import connections\n"
        "print('password', with_editor()[1], flush=True)\n"
        "connections.close_all()\n"
    )
    arguments = "project:app", "--workers", "3", "--access-logfile", "-", "--access-logformat", "%(p)s %(s)s"
    with app_server("gunicorn-preload", *arguments, cwd=tmp_path) as server, httpx.Client(base_url=server.url) as staff:

        def post(path, **fields):
            staff.get(path)
            return staff.post(path, data=fields | {"csrfmiddlewaretoken": staff.cookies["csrftoken"]}).status_code

        def statuses():
            with ThreadPoolExecutor(6) as pool:
                asking = lambda _: httpx.get(server.url, headers={"User-Agent": "AhrefsBot/7.0"}).status_code  # noqa: E731
                return set(pool.map(asking, range(30)))

        assert statuses() == {200}
        assert post("/admin/login/", username="admin", password=re.search(r"password (\S+)", server.log())[1]) == 302
        assert post(ADD, blocked="seo", hidden="/posts/hello") == 302
        eventually(lambda: statuses() == {403})
        tags = (httpx.get(f"{server.url}/posts/hello", headers={"User-Agent": GOOGLEBOT}) for _ in range(20))
        assert {response.headers.get("X-Robots-Tag") for response in tags} == {"noindex"}
        assert len(set(re.findall(r"<(\d+)> 403", server.log()))) > 1
