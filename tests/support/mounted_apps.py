"""Apps for the tests with nginx and Scrapy. The first two have no origin, so they depend on the proxy's set-up."""

import os
from pathlib import Path

import fastapi
import flask

import robots_middleware
from example_apps import werkzeug_app
from robots_middleware import Group, Policy, RobotsTxt, in_sitemap


def policy():
    rules, tags = Group("GPTBot", disallow="/blog/"), {"/blog/account": "noindex"}
    return Policy(rules=rules, tags=tags, enforce=True)


fastapi_app, flask_app = in_sitemap(fastapi.FastAPI()), in_sitemap(flask.Flask(__name__))
for path in ("/about", "/account"):
    fastapi_app.get(path)(lambda: "page")
    flask_app.add_url_rule(path, path, lambda: "page")
fastapi_app.add_middleware(robots_middleware.starlette.RobotsMiddleware, policy=policy())
robots_middleware.flask.Robots(flask_app, policy())

_rules = [Group("*", disallow="/search"), Group("Scrapy", disallow="/posts/", allow="/posts/hello$", inherit=True)]
blog_naming_scrapy = robots_middleware.wsgi.RobotsMiddleware(werkzeug_app.site, Policy(rules=_rules, enforce=True))


def blog_with_block_list():
    from ..test_bots import BLOCK_LIST

    data = os.environ.get("ROBOTS_TEST_DATA")
    public = (Path(data) / "ai-bots.tsv").read_text("utf-8").splitlines()[1:] if data else []
    names = [*BLOCK_LIST, "GPTBot", "YaK", *(row.split("\t")[0] for row in public)]
    rules = RobotsTxt.parse("".join(f"User-agent: {name}\nDisallow: /\n" for name in names))
    return robots_middleware.wsgi.RobotsMiddleware(werkzeug_app.site, Policy(rules=rules, enforce=True))
