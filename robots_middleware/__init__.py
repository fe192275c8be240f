"""One policy for robots.txt, sitemaps, X-Robots-Tag and the refusal of bots."""

import importlib as _importlib
from types import ModuleType as _ModuleType

from . import bots
from ._engine.visits import Visit, log_visit
from ._plumbing.errors import PolicyError
from .bots._catalogue import Bot
from .bots._options import Decision, Enforce, Verify
from .policy import Policy, current_bot, in_sitemap, robots_meta, submit_urls
from .robots_txt._document import RobotsTxt
from .robots_txt._group import Group
from .sitemap._entries import Image, News, Url, Video
from .sitemap._indexnow import IndexNowError
from .sitemap._options import Sitemap
from .tags._decorators import add_tags, noarchive, nofollow, noindex, nosnippet, robots_tag

__all__ = [
    "Bot",
    "Decision",
    "Enforce",
    "Group",
    "Image",
    "IndexNowError",
    "News",
    "Policy",
    "PolicyError",
    "RobotsTxt",
    "Sitemap",
    "Url",
    "Verify",
    "Video",
    "Visit",
    "add_tags",
    "bots",
    "current_bot",
    "in_sitemap",
    "log_visit",
    "noarchive",
    "nofollow",
    "noindex",
    "nosnippet",
    "robots_meta",
    "robots_tag",
    "submit_urls",
]


def __getattr__(name: str) -> _ModuleType:
    # `robots_middleware.flask.Robots` works after a bare import, and only then is Flask imported.
    if name in ("asgi", "wsgi", "starlette", "flask", "django", "testing"):
        return _importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
