"""Works out what the user's TARGET names."""

import importlib
import os
import re
import sys
from functools import reduce
from typing import Any

from .._base.errors import PolicyError
from .._base.urls import split_url
from ..robots_txt._document import named
from ..robots_txt._lines import MAX_FILE_BYTES
from ._apps import AppTarget
from ._files import FileTarget, from_site

_REFERENCE = re.compile(r"([\w.]+):((?!\d)[\w.]+)(\(\))?")


def open_target(target: Any, *, host: str = "", mount: str = "") -> FileTarget | AppTarget:
    """A path, "-", a site's URL, "module:attribute", or else an app or a policy itself."""
    if not isinstance(target, str | os.PathLike):
        return AppTarget(target, host=host, mount=mount)
    text = os.fspath(target)
    if text == "-":
        return FileTarget(named(sys.stdin.buffer.read(MAX_FILE_BYTES + 1), "<stdin>"))
    if site := split_url(text):
        return from_site(site[0])
    if text.endswith(".py"):
        raise PolicyError(f"{text} is Python; name the app or policy in it as module:attribute, such as main:app")
    if not os.path.exists(text) and (reference := _REFERENCE.fullmatch(text)):
        return AppTarget(_import(reference), host=host, mount=mount)
    try:
        with open(text, "rb") as file:
            return FileTarget(named(file.read(MAX_FILE_BYTES + 1), text))
    except OSError as error:
        raise PolicyError(
            f"cannot read {text}: {error.strerror}. Give a robots.txt file, '-', an http(s) URL or module:attribute"
        ) from None


def _import(reference: re.Match[str]) -> Any:
    # Servers look in the current directory too.
    if os.getcwd() not in sys.path:
        sys.path.insert(0, os.getcwd())
    try:
        found = reduce(getattr, reference[2].split("."), importlib.import_module(reference[1]))
        return found() if reference[3] else found  # type: ignore[operator]
    except Exception as error:
        hint = "; for Django, run manage.py robots" if type(error).__module__.startswith("django.") else ""
        raise PolicyError(f"cannot load {reference[0]}: {type(error).__name__}: {error}{hint}") from error


def check_url(url: str) -> None:
    if not (isinstance(url, str) and (url.startswith("/") or split_url(url))):
        raise PolicyError(f"{url!r} is neither a path that starts with '/' nor an http(s) URL")
