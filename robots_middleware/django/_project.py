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

from .._base.errors import PolicyError
from .._base.http import Request
from .._base.sources import Reader
from .._base.steps import Steps
from .._site.hosts import Hosts
from .._site.routes import Framework, Route
from .._site.site import Site
from ..policy import Policy, attach
from ..robots_txt._compose import Part
from ..tags._marks import Marks
from . import _routes
from ._sources import DjangoReader

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

EDITOR_APP = "robots_middleware.django.editor"


@cache
def project_hosts() -> Hosts[Site]:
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
        self.has_editor = apps.is_installed(EDITOR_APP)
        if self.has_editor:
            from .editor._cache import EditedRules

            self.edited = EditedRules()

    def routes(self) -> Sequence[Route]:
        return _routes.all_routes()

    def resolve(self, request: Request, path: str) -> Marks:
        return _routes.resolve_marks(path, request.method, getattr(request.native, "urlconf", None))

    def marks_for(self, request: Request) -> Marks:
        match = getattr(request.native, "resolver_match", None)
        if match is not None:
            return _routes.match_marks(match, request.method)
        # The view did not run: the page came from the cache, or a middleware answered. With many languages the
        # table is slow to make, so that is left to a crawler's request.
        if self.cached_table is None or hasattr(request.native, "urlconf"):
            return self.look_up(request)
        return super().marks_for(request)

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

    def reader(self, loop: "AbstractEventLoop | None", drop: Callable[[str, object], None]) -> Reader:
        return DjangoReader(loop, drop)

    def must_load_inline(self) -> bool:
        # Above the views, only a TestCase has a transaction open, and its rows are invisible to other threads.
        return in_transaction()

    def extra_rules(self, request: Request, patience: float) -> Steps[tuple[str, tuple[Part, ...]] | None]:
        return self.edited.for_request(request, patience)

    def static_prefixes(self) -> Iterable[str]:
        url = urlsplit(settings.STATIC_URL or "")
        return [url.path] if url.path and not url.netloc else []

    def root_directories(self) -> Iterable[str]:
        root = getattr(settings, "WHITENOISE_ROOT", None)
        return [str(root)] if root else []
