"""Tells whether two policies say the same. The function makes every part of one anew each time that it is asked."""

import os
from collections.abc import Collection, Hashable, Mapping
from contextlib import suppress
from functools import partial
from itertools import islice
from types import FunctionType, MethodType
from typing import Any
from uuid import UUID

from .._engine.settings import Settings
from .._plumbing.responses import digest
from ..sitemap._options import Sitemap

# A function may hold the whole app, so we look only this far into what it holds.
_DEPTH, _MOST_ITEMS = 3, 30


def plain_part(settings: Settings) -> Hashable:
    """All but its functions and its sitemap's sources."""
    enforce, costly = settings.enforcer and settings.enforcer.options, settings.costly
    options = [
        {**vars(settings.sitemap), "_sources": None},
        enforce and {**vars(enforce), "_on_decision": None, "_verify": enforce._verify and vars(enforce._verify)},
        costly and [costly._paths, costly._budget, costly._published, costly._report_only, vars(costly._page)],
    ]
    site = settings.origin, settings.indexable, settings.ttl, settings.store_as_given
    return *site, settings.tags, settings.rules.fixed, _digest(options)


def _callbacks(settings: Settings) -> list[object]:
    on_decision = settings.enforcer and settings.enforcer.options._on_decision
    return [settings.rules.callable, settings.on_visit, on_decision, settings.costly and settings.costly._skip]


def is_all_plain(settings: Settings) -> bool:
    """Whether it has nothing that is one host's alone, so that hosts with equal policies can share an engine."""
    throttles = settings.enforcer and settings.enforcer.options._throttle
    return not (settings.sitemap._sources or any(_callbacks(settings)) or settings.store or throttles)


def say_the_same(old: Settings, old_sitemap: Sitemap, new: Settings) -> bool:
    """Both are looked at now, so an object that both hold is equal to itself however it has changed."""

    def described(settings: Settings, sitemap: Sitemap) -> object:
        # An engine goes on calling the first policy's callbacks, so there a change to any field of a row counts.
        callbacks = [_described(each, by_key=False) for each in _callbacks(settings)]
        return plain_part(settings), callbacks, owner_of(sitemap), content_of(sitemap)

    return described(old, old_sitemap) == described(new, new.sitemap)


def owner_of(sitemap: Sitemap) -> str:
    """Whose its sources are. A domain may pass from one customer to another, and the sitemap must not pass with it."""
    return _digest([(name, _is_a_list(each) or _described(each)) for name, each in sitemap._sources.items()])


def content_of(sitemap: Sitemap) -> str:
    return _digest(list(filter(_is_a_list, sitemap._sources.values())))


def _is_a_list(source: object) -> bool:
    return isinstance(source, list | tuple)


def _digest(plain: object) -> str:
    return digest(repr(plain).encode(errors="surrogatepass"))


def _described(value: Any, depth: int = _DEPTH, *, by_key: bool = True) -> object:
    """Plain data that is the same in every process. With `by_key`, a row is known by its `id` alone."""
    if value is None or isinstance(value, str | int | float | UUID | os.PathLike):
        return value
    if depth == 0 or isinstance(value, type):
        return getattr(value, "__qualname__", None)
    inner = partial(_described, depth=depth - 1, by_key=by_key)
    if isinstance(value, FunctionType | MethodType | partial):
        return [inner(each) for each in _held_by(value)]
    if hasattr(type(value), "as_manager"):  # One of Django's querysets
        return value.model.__qualname__, str(value.query.where)
    fields = value if isinstance(value, Mapping) else getattr(value, "_mapping", getattr(value, "__dict__", None))
    if fields is None:
        return list(map(inner, islice(value, _MOST_ITEMS))) if isinstance(value, Collection) and not by_key else None
    if by_key and "id" in fields:
        return type(value).__qualname__, inner(fields["id"])
    public = ((name, each) for name, each in list(fields.items()) if not str(name).startswith("_"))
    return type(value).__qualname__, [(str(name), inner(each)) for name, each in islice(public, _MOST_ITEMS)]


def _held_by(function: Any) -> list[object]:
    if isinstance(function, MethodType):
        return [function.__name__, function.__self__]
    if isinstance(function, partial):
        return [function.func, *function.args, *function.keywords.values()]
    held = [function.__qualname__, *(function.__defaults__ or ())]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # The cell is still empty.
            held.append(cell.cell_contents)
    return held
