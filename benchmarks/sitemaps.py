"""A cold sitemap of 50,000 URLs with lastmod, from a list in memory. One slug in ten is not ASCII."""

import asyncio
import gzip
import tempfile
from datetime import date, timedelta
from pathlib import Path
from urllib.parse import quote
from xml.sax.saxutils import escape

import asgi_sitemaps
import flask
import flask_sitemap
import flask_sitemapper
from django.contrib import sitemaps
from django.contrib.sitemaps.views import sitemap as django_view
from django.urls import path
from xml_sitemap_writer import XMLSitemap

from robots_middleware import Sitemap, Url

from . import django_project
from .measure import GOOGLEBOT, ORIGIN, call_wsgi, environ, fastest, policy, scope, table, target

COUNT = 50_000
ROWS = [
    (f"{'café' if number % 10 == 0 else 'post'}-number-{number}", date(2020, 1, 1) + timedelta(number % 2000))
    for number in range(COUNT)
]


def requested(app):
    return lambda: call_wsgi(app, environ("/sitemap.xml", GOOGLEBOT))[1]


class Posts(sitemaps.Sitemap):
    def items(self):
        return ROWS

    def location(self, row):
        return f"/posts/{row[0]}"

    def lastmod(self, row):
        return row[1]


def ours():
    def posts():
        return (Url(f"/posts/{slug}", lastmod=day) for slug, day in ROWS)

    return requested(django_project.handler(policy=policy(sitemap=Sitemap(posts))))


def ours_from_a_django_class():
    return requested(django_project.handler(policy=policy(sitemap=Sitemap(Posts))))


def django_contrib():
    return requested(django_project.handler(path("sitemap.xml", django_view, {"sitemaps": {"posts": Posts}})))


def flask_blog():
    app = flask.Flask(__name__)
    app.add_url_rule("/posts/<slug>", "post", lambda slug: slug)
    return app


def with_flask_sitemap():
    app = flask_blog()
    app.config["SITEMAP_MAX_URL_COUNT"] = COUNT + 1
    flask_sitemap.Sitemap(app).register_generator(lambda: (("post", {"slug": slug}, day) for slug, day in ROWS))
    return requested(app)


def with_flask_sitemapper():
    app = flask_blog()
    mapper = flask_sitemapper.Sitemapper(app)
    days, slugs = [day.isoformat() for _, day in ROWS], [slug for slug, _ in ROWS]
    mapper.add_endpoint("post", lastmod=days, url_variables={"slug": slugs})
    app.add_url_rule("/sitemap.xml", "sitemap", mapper.generate)
    return requested(app)


def with_asgi_sitemaps():
    methods = {name: getattr(Posts, name) for name in ("items", "location", "lastmod")}
    app = asgi_sitemaps.SitemapApp(type("Posts", (asgi_sitemaps.Sitemap,), methods)(), domain="site.test")
    sent = []

    async def receive():
        return {"type": "http.request"}

    async def send(message):
        sent.append(message.get("body"))

    return lambda: asyncio.run(app(scope("/sitemap.xml"), receive, send)) or sent[-1]


def with_xml_sitemap_writer(read_back=False):
    def write():
        with tempfile.TemporaryDirectory() as directory:
            with XMLSitemap(directory, ORIGIN) as writer:
                for slug, day in ROWS:
                    writer.add_url(f"/posts/{slug}", lastmod=day.isoformat())
            files = Path(directory).glob("*.gz") if read_back else ()
            return b"".join(gzip.decompress(file.read_bytes()) for file in files)

    return write


def by_hand():
    return lambda: "".join(
        f"<url><loc>{ORIGIN}/posts/{escape(quote(slug))}</loc><lastmod>{day}</lastmod></url>" for slug, day in ROWS
    ).encode()


def main():
    django_project.set_up()
    peers = {
        "django.contrib.sitemaps": django_contrib,
        "Flask-Sitemap": with_flask_sitemap,
        "asgi-sitemaps": with_asgi_sitemaps,
        "flask-sitemapper": with_flask_sitemapper,
        "xml-sitemap-writer (writes gzip files)": with_xml_sitemap_writer,
    }
    contestants = {
        **peers,
        "Ours": ours,
        "Ours, given the same Django class": ours_from_a_django_class,
        "Floor: a joined f-string, quoted and escaped": by_hand,
    }
    for name, prepare in contestants.items():
        work = prepare(read_back=True) if prepare is with_xml_sitemap_writer else prepare()
        assert work().count(b"<lastmod>") == COUNT, name
    best = fastest(contestants, 5)
    table("A cold sitemap of 50,000 URLs", ["", "Seconds"], best.items())
    target("Times faster than django.contrib.sitemaps", best["django.contrib.sitemaps"] / best["Ours"], 13)
    target("Times faster than the fastest peer", min(best[name] for name in peers) / best["Ours"], 1)


if __name__ == "__main__":
    main()
