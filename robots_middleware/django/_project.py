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
from django.urls import get_script_prefix, set_script_prefix
from django.utils import translation
from django.utils.module_loading import import_string

from .._engine.engine import Engine
from .._engine.framework import Framework
from .._engine.hosts import Hosts
from .._engine.routes import Route
from .._plumbing.errors import PolicyError
from .._plumbing.request import Request
from .._plumbing.sources import Reader
from .._plumbing.waiting import Steps
from ..policy import Policy, attach
from ..robots_txt._compose import Part
from ..tags._marks import Marks
from ._route_marks import look_up_marks, match_marks

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

EDITOR_APP = "robots_middleware.django.editor"


@cache
def project_hosts() -> Hosts[Engine]:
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

    def __init__(self) -> None:
        self.mount = settings.FORCE_SCRIPT_NAME or ""
        self.has_editor = apps.is_installed(EDITOR_APP)
        editor: Any = apps.get_app_config("robots_editor") if self.has_editor else None
        self.edited = editor and editor.new_cache()

    def is_replaced_by(self, other: Framework) -> bool:
        return isinstance(other, DjangoFramework)

    def route_marks(self, request: Request) -> Marks:
        native = request.native
        if native.resolver_match is not None:
            return match_marks(native.resolver_match, request.method())
        urlconf = getattr(native, "urlconf", None)
        return self._looked_up(request, lambda: look_up_marks(native.path_info, request.method(), urlconf))

    def routes(self) -> Sequence[Route]:
        from .._inventory.django import all_routes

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
    ) -> Reader:
        from ._sources import DjangoReader

        return DjangoReader(loop, origin, drop)

    def must_load_inline(self) -> bool:
        # Above the views, only a TestCase has a transaction open, and its rows are invisible to other threads.
        return in_transaction()

    def edited_rules(
        self, request: Request, refreshed_at: float, patience: float
    ) -> Steps[tuple[str, tuple[Part, ...]] | None]:
        return self.edited.for_request(  # type: ignore[no-any-return]
            request, max(self.edited_at, refreshed_at), patience
        )

    def edited_hosts(self) -> Iterable[str]:
        return filter(None, self.edited.load()) if self.edited else ()

    def static_prefixes(self) -> Iterable[str]:
        url = urlsplit(settings.STATIC_URL or "")
        return [url.path] if url.path and not url.netloc else []

    def root_directories(self) -> Iterable[str]:
        root = getattr(settings, "WHITENOISE_ROOT", None)
        return [str(root)] if root else []
