"""What is noted as marks are set, so that one which can never take effect is reported by `check`."""

import gc
import sys
from collections.abc import Iterator
from typing import Any
from weakref import WeakSet, WeakValueDictionary

USE_A_PATTERN = "Mark its views, or give its paths in Policy(tags={'/path/': 'noindex'})."
_ADAPTERS_WITH_ROUTES = ("robots_middleware.starlette", "robots_middleware.flask", "robots_middleware.django")

has_marks = False
# Where @in_sitemap was first used. Empty if it never was.
first_listing = ""
# Marked classes that answer no request, and have no subclass yet that does.
classes: WeakSet[type] = WeakSet()
# Before 0.137, FastAPI copies a router's routes into the app and keeps no link to the router.
marked_routers: WeakValueDictionary[int, Any] = WeakValueDictionary()


def unused_marks() -> Iterator[tuple[str, str]]:
    """Where each was set, and what is wrong with it."""
    if classes:
        gc.collect()  # A class that nothing uses any more lingers until it is collected.
    yield from ((f"class {cls.__name__}", about_class(cls)) for cls in list(classes))
    if first_listing and sys.modules.keys().isdisjoint(_ADAPTERS_WITH_ROUTES):
        problem = "this app's routes cannot be seen. Give the URL in Sitemap([...])."
        yield first_listing, f"@in_sitemap on {first_listing} can have no effect: {problem}"


def about_class(cls: type) -> str:
    return f"the mark on class {cls.__name__} can have no effect: no method of it answers requests. {USE_A_PATTERN}"
