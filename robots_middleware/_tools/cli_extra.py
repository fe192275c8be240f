"""The libraries of the `cli` extra. A worker does not install them, and several commands do without."""

from functools import cache
from importlib import import_module
from typing import Any

from .._plumbing.errors import require_extra


def require_cli_extra(what: str) -> None:
    for module in ("ada_url", "rich", "selectolax", "w3lib", "xopen"):
        require_extra(module, "cli", what)


@cache
def library(module: str) -> Any:
    require_extra(module.partition(".")[0], "cli", "this command")
    return import_module(module)
