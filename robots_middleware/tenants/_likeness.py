"""Tells whether two policies say the same. The function makes every part of one anew each time that it is asked."""

import os
from collections.abc import Hashable, Mapping
from contextlib import suppress
from functools import partial
from itertools import islice
from types import FunctionType, MethodType, NoneType
from typing import Any
from uuid import UUID

from .._engine.settings import Settings
from .._plumbing.responses import digest
from ..sitemap._options import Sitemap

# A function may hold the whole app, so we look only this far into what it holds.
_DEPTH, _MOST_ITEMS, _MOST_COMPARED = 3, 30, 5000
_PLAIN = (NoneType, str, int, float, UUID, os.PathLike)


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
    old_parts = plain_part(old), owner_of(old_sitemap), content_of(old_sitemap)
    new_parts = plain_part(new), owner_of(new.sitemap), content_of(new.sitemap)
    # An engine goes on calling the first policy's callbacks, so there a change to anything that they hold counts.
    return old_parts == new_parts and _are_equal(_callbacks(old), _callbacks(new))


def _are_equal(first: object, second: object) -> bool:
    """Field by field, since two rows with one key may call themselves equal. A doubt is a no, which costs a rebuild."""
    pending = [(first, second)]
    compared: dict[tuple[int, int], object] = {}
    while pending and len(compared) < _MOST_COMPARED:
        old, new = pair = pending.pop()
        if old is new or (id(old), id(new)) in compared:
            continue
        compared[id(old), id(new)] = pair  # Kept, so that no other object gets their ids.
        old_fields, new_fields = _fields_of(old), _fields_of(new)
        if type(old) is not type(new) or list(old_fields) != list(new_fields):
            return False
        if not old_fields and (old == new) is not True:
            return False
        pending += zip(old_fields.values(), new_fields.values(), strict=True)
    return not pending


def owner_of(sitemap: Sitemap) -> str:
    """Whose its sources are. A domain may pass from one customer to another, and the sitemap must not pass with it."""
    return _digest([(name, _is_a_list(each) or _described(each)) for name, each in sitemap._sources.items()])


def content_of(sitemap: Sitemap) -> str:
    return _digest(list(filter(_is_a_list, sitemap._sources.values())))


def _is_a_list(source: object) -> bool:
    return isinstance(source, list | tuple)


def _digest(plain: object) -> str:
    return digest(repr(plain).encode(errors="surrogatepass"))


def _described(value: Any, depth: int = _DEPTH) -> object:
    """Plain data that is the same in every process. A row is known by its `id` alone, and a list by nothing."""
    if isinstance(value, _PLAIN):
        return value
    if depth == 0 or isinstance(value, type | list):
        return getattr(value, "__qualname__", None)
    if hasattr(type(value), "as_manager"):  # One of Django's querysets
        return value.model.__qualname__, str(value.query.where)
    fields = _fields_of(value)
    public = ((str(name), each) for name, each in fields.items() if not str(name).startswith("_"))
    telling = [("id", fields["id"])] if "id" in fields else islice(public, _MOST_ITEMS)
    return type(value).__qualname__, [(name, _described(each, depth - 1)) for name, each in telling]


def _fields_of(value: Any) -> dict[Any, object]:
    """What a function, a row of any kind, a list or another object holds."""
    if isinstance(value, (*_PLAIN, type)):
        return {}
    if isinstance(value, FunctionType | MethodType | partial):
        return dict(enumerate(_held_by(value)))
    if hasattr(type(value), "_asdict"):  # A named tuple, or a row of SQLAlchemy's
        return dict(value._asdict())
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    if isinstance(value, Mapping) or type(value).__name__ in ("Row", "Record"):  # Those of sqlite3 and asyncpg
        return dict(value)
    slots = (name for cls in type(value).__mro__ for name in getattr(cls, "__slots__", ()) if "__" not in name)
    fields = {name: getattr(value, name, None) for name in slots} | getattr(value, "__dict__", {})
    fields.pop("_sa_instance_state", None)  # SQLAlchemy's notes on a row, which differ for each query
    return fields


def _held_by(function: Any) -> list[object]:
    if isinstance(function, MethodType):
        return [function.__func__, function.__self__]
    if isinstance(function, partial):
        return [function.func, *function.args, *function.keywords.values()]
    defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    held = [function.__qualname__, function.__code__, *defaults]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # The cell is still empty.
            held.append(cell.cell_contents)
    return held
