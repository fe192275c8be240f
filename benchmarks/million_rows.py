"""The index and every page of a sitemap over a large SQLite table. Each run has a process of its own."""

import json
import re
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, redirect_stdout
from datetime import datetime, timedelta
from pathlib import Path

from robots_middleware import cli
from tests.support.servers import stand_in

from . import django_project
from .measure import GOOGLEBOT, ORIGIN, call_wsgi, environ, limit, peak_megabytes, policy, table, target

ROWS = 1_000_000
CONTESTANTS = {
    "django": "django.contrib.sitemaps",
    "class": "Ours, given the same Django class",
    "values": "Ours, a generator over `values_list`",
    "changes": "Ours, with `submit_changes`, and every lastmod changed",
}


def fill(database, count):
    start = datetime(2020, 1, 1)
    rows = (
        (f"{'café' if n % 10 == 0 else 'post'}-number-{n}", str(start + timedelta(minutes=n)), "x" * 200)
        for n in range(count)
    )
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("CREATE TABLE posts (id INTEGER PRIMARY KEY, slug TEXT, updated datetime, body TEXT)")
        connection.executemany("INSERT INTO posts VALUES (NULL, ?, ?, ?)", rows)


def make_app(contestant, database, endpoint=None):
    django_project.set_up(database)
    from django.contrib import sitemaps
    from django.contrib.sitemaps import views
    from django.db import models
    from django.urls import path

    from robots_middleware import Sitemap, Url

    class Post(models.Model):
        id = models.IntegerField(primary_key=True)
        slug = models.TextField()
        updated = models.DateTimeField()
        body = models.TextField()

        class Meta:
            app_label, db_table = "blog", "posts"

    class Posts(sitemaps.Sitemap):
        def items(self):
            return Post.objects.order_by("id")

        def location(self, post):
            return f"/posts/{post.slug}"

        def lastmod(self, post):
            return post.updated

    def values():
        for slug, updated in Post.objects.order_by("id").values_list("slug", "updated").iterator():
            yield Url(f"/posts/{slug}", lastmod=updated)

    if contestant == "changes":
        sitemap = Sitemap({"posts": values}, indexnow_key="0" * 8, submit_changes=True, indexnow_endpoint=endpoint)
        return django_project.handler(policy=policy(sitemap=sitemap, store=Path(database).parent))
    if contestant != "django":
        sources = {"posts": Posts if contestant == "class" else values}
        return django_project.handler(policy=policy(sitemap=Sitemap(sources)))
    options = {"sitemaps": {"posts": Posts}}
    return django_project.handler(
        path("sitemap.xml", views.index, options),
        path("sitemap-<section>.xml", views.sitemap, options, name="django.contrib.sitemaps.views.sitemap"),
    )


def crawl(contestant, database):
    app = make_app(contestant, database)

    def get(url):
        path, _, query = url.removeprefix(ORIGIN).partition("?")
        # Ours answers 503 if a build outlasts its patience, and goes on building.
        while (reply := call_wsgi(app, environ(path, GOOGLEBOT) | {"QUERY_STRING": query}))[0] == 503:
            time.sleep(0.01)
        return reply[1]

    memory, started = peak_megabytes(), time.perf_counter()
    pages = re.findall("<loc>(.*?)</loc>", get("/sitemap.xml").decode())
    urls = sum(get(page).count(b"<loc>") for page in pages)
    print(json.dumps([urls, time.perf_counter() - started, peak_megabytes() - memory]))


def submit_every_row(database, endpoint):
    app = make_app("changes", database, endpoint)
    memory, started = peak_megabytes(), time.perf_counter()
    with redirect_stdout(sys.stderr):
        assert cli.run(["build"], program="benchmark", app=app) == 0
    print(json.dumps([time.perf_counter() - started, peak_megabytes() - memory]))


def measure_changes(database):
    submitted = []
    with stand_in(lambda path, body: (submitted.append(body.count(b"/posts/")) or 200, {}, b"")) as engine:
        command = [sys.executable, "-m", __spec__.name, "changes", database, engine.url]
        subprocess.run(command, check=True, capture_output=True)
        with closing(sqlite3.connect(database)) as connection, connection:
            connection.execute("UPDATE posts SET updated = datetime(updated, '+1 day')")
        result = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    assert sum(submitted) == ROWS
    return result


def measure(contestant, database, count):
    command = [sys.executable, "-m", __spec__.name, contestant, database]
    urls, seconds, megabytes = json.loads(subprocess.check_output(command))
    assert urls == count
    return seconds, megabytes


def main(directory):
    large, small = f"{directory}/large.sqlite3", f"{directory}/small.sqlite3"
    fill(large, ROWS)
    fill(small, ROWS // 10)
    results = {name: measure(name, large, ROWS) for name in CONTESTANTS if name != "changes"}
    results["changes"] = measure_changes(large)
    tenth = measure("values", small, ROWS // 10)
    rows = [[CONTESTANTS[name], *result] for name, result in results.items()]
    rows.append(["The same, a tenth of the rows", *tenth])
    table("A million rows from SQLite", ["", "Seconds", "MB added"], rows)
    for name in ("values", "class"):
        target(f"Times faster than Django ({name})", results["django"][0] / results[name][0], 5)
    for name, most in (("values", 60), ("class", 60), ("changes", 150)):
        limit(f"MB added ({name})", results[name][1], most)
    print(f"\nTen times the rows took {results['values'][0] / tenth[0]:.1f} times as long.")


if __name__ == "__main__":
    if sys.argv[1:2] == ["changes"]:
        submit_every_row(*sys.argv[2:])
    elif sys.argv[1:]:
        crawl(*sys.argv[1:])
    else:
        with tempfile.TemporaryDirectory() as directory:
            main(directory)
