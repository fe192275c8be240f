"""What the examples share: the posts, in SQLite, and the pages' HTML."""

import sqlite3
import threading
import time
from contextlib import closing
from html import escape
from typing import NamedTuple
from urllib.parse import quote, urlencode

from robots_middleware import Group, Policy, Sitemap, Url, bots, robots_meta


class Post(NamedTuple):
    slug: str
    title: str
    updated: str
    draft: bool

    @property
    def path(self):
        return f"/posts/{quote(self.slug)}"


# A shared in-memory database lasts while one connection to it stays open.
_DATABASE = "file:example_blog?mode=memory&cache=shared"
_keeper = sqlite3.connect(_DATABASE, uri=True, check_same_thread=False)
with _keeper:
    _keeper.execute("CREATE TABLE posts (slug TEXT PRIMARY KEY, title TEXT, updated TEXT, draft INTEGER)")
    _keeper.executemany(
        "INSERT INTO posts VALUES (?, ?, ?, ?)",
        [
            ("hello", "Hello, crawlers", "2026-11-02", False),
            ("salt-&-김치", "Salt & 김치", "2026-12-01", False),
            ("next-week", "Not ready yet", "2026-12-20", True),
        ],
    )


def _select(condition, *values):
    with closing(sqlite3.connect(_DATABASE, uri=True)) as database:
        return [Post(*row) for row in database.execute(f"SELECT * FROM posts WHERE {condition}", values)]


def published():
    return _select("NOT draft")


def find(slug):
    return next(iter(_select("slug = ?", slug)), None)


def page(title, body=""):
    title = escape(title)
    head = f'<meta charset=utf-8><meta name=viewport content="width=device-width, initial-scale=1">{robots_meta()}'
    return f"<!doctype html><html lang=en>{head}<title>{title}</title><h1>{title}</h1>{body}\n"


def _links(posts):
    return "<ul>" + "".join(f'<li><a href="{post.path}">{escape(post.title)}</a>' for post in posts) + "</ul>"


def _search_box(words=""):
    box = f'<label>Search <input type=search name=q value="{escape(words)}"></label>'
    return f'<form action="/search">{box} <input type=submit value=Go></form>'


def home():
    return page("Blog", f'{_search_box()}{_links(published())}<a href="/account/">Account</a>')


_one_search_at_a_time = threading.Lock()


def search(words, number="1"):
    """One post to a page, so that a search for "l" has a second page."""
    # As slow as a search in a large database, which works on one query at a time.
    with _one_search_at_a_time:
        time.sleep(0.1)
    found = [post for post in published() if words.lower() in post.title.lower()]
    number = int(number) if number.isdecimal() and len(number) < 9 else 1
    more = f'<a href="?{escape(urlencode({"q": words, "page": number + 1}))}">Next page</a>' if found[number:] else ""
    return page(f"Search: {words}", _search_box(words) + _links(found[number - 1 : number]) + more)


def sitemap_urls():
    yield "/"
    for post in published():
        yield Url(post.path, lastmod=post.updated)


def make_policy():
    return Policy(
        origin="https://blog.example",
        rules=Group(bots.AI_TRAINING, disallow="/"),
        costly="/search",
        sitemap=Sitemap(sitemap_urls),
        enforce=True,
    )
