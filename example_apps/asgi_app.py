"""No framework at all."""

import asyncio
from urllib.parse import parse_qsl

from robots_middleware import add_tags, noindex
from robots_middleware.asgi import RobotsMiddleware

from . import blog


def post(slug):
    found = blog.find(slug)
    if found and found.draft:
        add_tags("noindex")
    return found and blog.page(found.title)


@noindex
def account():
    return blog.page("Your account")


views = {"/": blog.home, "/account/": account}


async def site(scope, receive, send):
    if scope["type"] != "http":
        return
    path = scope["path"].removeprefix(scope.get("root_path", ""))
    if path == "/search":
        query = dict(parse_qsl(scope["query_string"].decode("latin-1")))
        html = await asyncio.to_thread(blog.search, query.get("q", ""), query.get("page", "1"))
    else:
        html = views[path]() if path in views else post(path.removeprefix("/posts/"))
    headers = [(b"content-type", b"text/html; charset=utf-8")]
    await send({"type": "http.response.start", "status": 200 if html else 404, "headers": headers})
    await send({"type": "http.response.body", "body": (html or "Not found\n").encode()})


app = RobotsMiddleware(site, blog.make_policy())
