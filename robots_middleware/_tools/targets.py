"""Works out what the user's TARGET names."""

import importlib
import os
import re
import sys
from functools import reduce
from typing import Any

from .._engine.hosts import Hosts
from .._plumbing.errors import PolicyError
from .._plumbing.urls import routed, split_url, target_of
from ..policy import NoApp, Policy, is_policies
from ..robots_txt._document import named
from ..robots_txt._lines import MAX_FILE_BYTES
from ..tags import _registry
from .apps import AppTarget, hosts_of
from .files import FileTarget, from_site

_REFERENCE = re.compile(r"([\w.]+):((?!\d)[\w.]+)(\(\))?")


def open_target(target: Any, *, host: str = "", mount: str = "") -> FileTarget | AppTarget:
    """A path, "-", a site's URL, "module:attribute", or else an app or a policy itself."""
    if not isinstance(target, str | os.PathLike):
        return AppTarget(target, host=host, mount=mount)
    text = os.fspath(target)
    if text == "-":
        return FileTarget(named(sys.stdin.buffer.read(MAX_FILE_BYTES + 1), "<stdin>"))
    if site := split_url(text):
        running, path = from_site(site[0]), target_of(text)
        running.mount = routed(mount or (path if path.endswith("/") else "")).rstrip("/")
        return running
    if text.endswith(".py"):
        raise PolicyError(f"{text} is Python; name the app or policy in it as module:attribute, such as main:app")
    if not os.path.exists(text) and (reference := _REFERENCE.fullmatch(text)):
        return _open_reference(reference, host, mount)
    try:
        with open(text, "rb") as file:
            return FileTarget(named(file.read(MAX_FILE_BYTES + 1), text))
    except OSError as error:
        raise PolicyError(
            f"cannot read {text}: {error.strerror}. Give a robots.txt file, '-', an http(s) URL or module:attribute"
        ) from None


def _open_reference(reference: re.Match[str], host: str, mount: str) -> AppTarget:
    """A policy stands for its app, if that is in the same module. Without it, the routes' marks would be missed."""
    found = _import(reference)
    if not is_policies(found):
        return AppTarget(found, host=host, mount=mount)
    alone = AppTarget(found, host=host, mount=mount)
    apps = {}
    for candidate in list(vars(sys.modules[reference[1]]).values()):
        hosts = _hosts_in(candidate) if callable(candidate) and not isinstance(candidate, type) else None
        if hosts and _policies_of(hosts) == _policies_of(alone.hosts):
            apps[id(hosts.framework)] = candidate
    if len(apps) == 1:
        return AppTarget(apps.popitem()[1], host=host, mount=mount)
    knows_app = not isinstance(alone.hosts.framework, NoApp)
    if not knows_app and _registry.has_marks:
        alone.lacks_app = (
            f"{reference[0]} does not know the app's routes and marks; give the app, as in {reference[1]}:app"
        )
    for name, candidate in list(vars(sys.modules[reference[1]]).items()) if not knows_app else ():
        is_app = any(hasattr(type(candidate), each) for each in ("wsgi_app", "build_middleware_stack"))
        if is_app and not _hosts_in(candidate):
            alone.unwired_app = f"{reference[1]}:{name}"
    return alone


def _policies_of(hosts: Hosts) -> object:
    return getattr(hosts, "function", None) or {engine.settings for engine in hosts.by_host.values()}


def _hosts_in(candidate: object) -> Hosts | None:
    try:
        return hosts_of(candidate)
    except Exception:
        # A module holds all sorts of things, such as proxies that raise outside a request.
        return None


def import_target(text: str) -> Any:
    """None unless it is of the form module:attribute."""
    reference = _REFERENCE.fullmatch(text)
    return reference and _import(reference)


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


def as_policy(target: FileTarget | AppTarget) -> AppTarget:
    """A plain robots.txt as the policy that has it for its rules, and nothing else."""
    if isinstance(target, AppTarget):
        return target
    if target.problem and not target.problem.allows:
        raise PolicyError(f"{target.document._source} {target.problem.cause}")
    return AppTarget(Policy(rules=target.document))
