"""The project's policy, and what the core needs to know about Django."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

from django.apps import apps
from django.conf import settings
from django.core.signals import setting_changed
from django.db import connections
from django.dispatch import receiver
from django.urls import get_resolver, get_script_prefix, set_script_prefix
from django.utils import translation
from django.utils.module_loading import import_string

from .._engine.hosts import Hosts
from .._plumbing.errors import PolicyError
from .._site.framework import Framework
from ..policy import Policy, attach
from ._routes import all_routes
from ._routing import DjangoRouting

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

    from .._plumbing.sources import Reader
    from .._site.routes import Route

EDITOR_APP = "robots_middleware.django.editor"


@cache
def project_hosts() -> Hosts:
    policy = getattr(settings, "ROBOTS_POLICY", None)
    if isinstance(policy, str):
        try:
            policy = import_string(policy)
        except ImportError as error:
            raise PolicyError(f"ROBOTS_POLICY: cannot import {policy!r} ({error}); correct the dotted path") from error
    elif policy is None:
        policy = Policy()
    try:
        return attach(policy, DjangoFramework())
    except PolicyError as error:
        raise PolicyError(f"ROBOTS_POLICY: {str(error).removeprefix('policy: ')}") from None


@receiver(setting_changed)
def _forget(setting: str, **kwargs: Any) -> None:
    if setting in (
        "ROBOTS_POLICY",
        "ROOT_URLCONF",
        "INSTALLED_APPS",
        "MIDDLEWARE",
        "LANGUAGES",
        "LANGUAGE_CODE",
        "FORCE_SCRIPT_NAME",
    ):
        project_hosts.cache_clear()


def in_transaction() -> bool:
    return any(connection.in_atomic_block for connection in connections.all(initialized_only=True))


@contextmanager
def closing_new_connections() -> Iterator[None]:
    """Django closes connections when a request ends, and a background thread has no request."""
    in_use = {c.alias for c in connections.all(initialized_only=True) if c.connection is not None}
    try:
        yield
    finally:
        for connection in connections.all(initialized_only=True):
            if connection.alias not in in_use:
                connection.close()


class DjangoFramework(Framework):
    knows_routes = reads_django_sitemaps = True

    def __init__(self, *, with_editor: bool = True) -> None:
        if with_editor and apps.is_installed(EDITOR_APP):
            self.editor = import_string(f"{EDITOR_APP}._saved.SavedEdits")()
        super().__init__(DjangoRouting(self.editor))
        self.package = str(getattr(settings, "ROOT_URLCONF", "")).partition(".")[0]
        self.mount = settings.FORCE_SCRIPT_NAME or ""

    def is_replaced_by(self, other: Framework) -> bool:
        return type(other) is type(self) is DjangoFramework

    def objects(self) -> object:
        # In Wagtail, a model is a view.
        return get_resolver().url_patterns, apps.get_models()

    def routes(self) -> Sequence["Route"]:
        return all_routes()

    @contextmanager
    def context(self, origin: str, mount: str) -> Iterator[None]:
        prefix = get_script_prefix()
        set_script_prefix(unquote(mount))
        try:
            # The sitemap is the same for everyone, whichever language the request that began it was in.
            with closing_new_connections(), translation.override(settings.LANGUAGE_CODE):
                yield
        finally:
            set_script_prefix(prefix)

    def reader(
        self, loop: "AbstractEventLoop | None", origin: str | None, drop: Callable[[str, object], None]
    ) -> "Reader":
        from ._sources import DjangoReader

        return DjangoReader(loop, origin, drop)

    def must_load_inline(self) -> bool:
        # Above the views, only a TestCase has a transaction open, and its rows are invisible to other threads.
        return in_transaction()

    def static_prefixes(self) -> Iterable[str]:
        url = urlsplit(settings.STATIC_URL or "")
        return [url.path] if url.path and not url.netloc else []

    def root_directories(self) -> Iterable[str]:
        root = getattr(settings, "WHITENOISE_ROOT", None)
        return [str(root)] if root else []
