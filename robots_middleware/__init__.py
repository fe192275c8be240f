"""One policy for robots.txt, sitemaps, X-Robots-Tag and the refusal of bots."""

import importlib as _importlib
import typing as _typing

from . import bots
from ._engine.current import current_bot, robots_meta
from ._plumbing.errors import PolicyError
from .bots._catalogue import Bot
from .policy import Policy, submit_urls
from .robots_txt._document import RobotsTxt
from .robots_txt._group import Group
from .sitemap._entries import Image, News, Url, Video
from .sitemap._in_sitemap import in_sitemap
from .sitemap._options import Sitemap
from .tags._decorators import add_tags, noarchive, nofollow, noindex, nosnippet, robots_tag

if _typing.TYPE_CHECKING:
    from ._engine.visits import Visit, log_visit
    from .bots._options import Decision, Enforce, Verify
    from .costly._options import Costly, with_query
    from .sitemap._indexnow import IndexNowError
    from .tenants._per_host import PerHost

# The names of optional features, by module. A site that uses none of a module's names does not load it.
_ON_FIRST_USE = {
    "._engine.visits": ("Visit", "log_visit"),
    ".bots._options": ("Decision", "Enforce", "Verify"),
    ".costly._options": ("Costly", "with_query"),
    ".sitemap._indexnow": ("IndexNowError",),
    ".tenants._per_host": ("PerHost",),
}

__version__ = "0.4.0"
__all__ = [
    "Bot",
    "Costly",
    "Decision",
    "Enforce",
    "Group",
    "Image",
    "IndexNowError",
    "News",
    "PerHost",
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
    "with_query",
]


def __getattr__(name: str) -> _typing.Any:
    for module, names in _ON_FIRST_USE.items():
        if name in names:
            return globals().setdefault(name, getattr(_importlib.import_module(module, __name__), name))
    # `robots_middleware.flask.Robots` works after a bare import, and only then is Flask imported.
    if name in ("asgi", "wsgi", "starlette", "flask", "django", "testing"):
        return _importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
