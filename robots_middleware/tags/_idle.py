"""Marks that can never take effect. Each is logged once, and `check` reports it."""

import re
from collections.abc import Iterator
from types import FunctionType
from typing import Any
from weakref import WeakSet, WeakValueDictionary

from .._plumbing.errors import log
from ._marks import DISPATCHERS, Mark

_USE_A_PATTERN = "Mark its views, or give its paths in Policy(tags={'/path/': 'noindex'})."
_FALCON_RESPONDER = re.compile(r"on_(get|head|post|put|patch|delete|options)(_|$)")

_classes: WeakSet[type] = WeakSet()
_routers: WeakValueDictionary[int, Any] = WeakValueDictionary()
# The first few views marked @in_sitemap.
listings: list[str] = []
# Whether any app in this process has an adapter that can list its routes.
_routes_are_listed = False
_logged: set[tuple[str, str]] = set()


def entry_points(cls: type) -> list[str]:
    """The methods through which a framework would call the class."""
    own = {name for base in cls.__mro__ for name, value in vars(base).items() if isinstance(value, FunctionType)}
    return [name for name in DISPATCHERS if name in own][:1] + sorted(filter(_FALCON_RESPONDER.match, own))


def note_class(cls: type) -> None:
    _classes.add(cls)
    # A class with no base may be a mixin, whose subclasses are yet to come.
    if cls.__bases__ != (object,) and not cls.__name__.endswith("Mixin"):
        _warn(*_about_class(cls))


def note_router(router: object) -> None:
    _routers[id(router)] = router
    _warn(*_about_router(router))


def note_listing(mark: Mark) -> None:
    if len(listings) < 5:
        listings.append(mark.source)


def note_adapter(*, lists_routes: bool) -> None:
    global _routes_are_listed
    _routes_are_listed |= lists_routes
    for source, problem in idle_marks():
        _warn(source, problem)


def idle_marks() -> Iterator[tuple[str, str]]:
    """Where each was set, and what is wrong with it."""
    yield from (_about_class(cls) for cls in list(_classes) if not _is_served(cls))
    yield from map(_about_router, list(_routers.values()))
    for source in () if _routes_are_listed else listings:
        yield source, "The plain adapters cannot see routes, so @in_sitemap does nothing. Give the URL in a source."


def _is_served(cls: type) -> bool:
    return bool(entry_points(cls)) or any(map(_is_served, type.__subclasses__(cls)))


def _about_class(cls: type) -> tuple[str, str]:
    return f"class {cls.__name__}", f"No method of this class is known to answer requests. {_USE_A_PATTERN}"


def _about_router(router: object) -> tuple[str, str]:
    return type(router).__name__, f"A request cannot be seen to pass through this kind of router. {_USE_A_PATTERN}"


def _warn(source: str, problem: str) -> None:
    if (source, problem) not in _logged:
        _logged.add((source, problem))
        log.warning("The mark on %s has no effect. %s", source, problem)
