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
from django.http import HttpResponseBase
from django.urls import get_script_prefix, set_script_prefix
from django.utils import translation
from django.utils.module_loading import import_string

from .._engine.engine import Engine
from .._plumbing.errors import PolicyError
from .._plumbing.request import Request
from .._site.framework import Framework
from .._site.hosts import Hosts
from ..policy import Policy, attach
from ..tags._marks import Mark, Marks
from ._route_marks import forget, look_up_marks, match_marks
from ._tree import view_class

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

    from .._plumbing.sources import Reader
    from .._site.routes import Route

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


def _look_up(request: Request) -> Marks:
    native = request.matched
    path = native.path_info if native else request.given_path
    return look_up_marks(path, request.method(), getattr(native, "urlconf", None))


def _keep_out_of_the_cache(request: Request) -> None:
    """Django's page cache stores a response without our tags, and a hit gets back only those of the route."""
    if request.matched is not None:
        request.matched._cache_update_cache = False


class DjangoFramework(Framework):
    knows_routes = reads_django_sitemaps = True

    def __init__(self) -> None:
        super().__init__()
        self.package = str(getattr(settings, "ROOT_URLCONF", "")).partition(".")[0]
        self.mount = settings.FORCE_SCRIPT_NAME or ""
        if apps.is_installed(EDITOR_APP):
            self.editor = import_string(f"{EDITOR_APP}._saved.SavedEdits")()

    def is_replaced_by(self, other: Framework) -> bool:
        return type(other) is type(self) is DjangoFramework

    def forget_marks(self) -> None:
        super().forget_marks()
        forget()

    # For each request. `request.matched` is Django's own, on which its resolver notes the match.

    def route_marks(self, request: Request) -> Marks:
        native = request.matched
        hidden: Marks = self.editor.marks_for(request) if self.editor else ()
        if native is not None and native.resolver_match is not None:
            return match_marks(native.resolver_match, native.method) + hidden
        return self._look_up_once(request, _look_up) + hidden

    def routed_view(self, request: Request) -> object:
        match = request.matched and request.matched.resolver_match
        return match and (view_class(match.func) or match.func)

    def on_record(self, request: Request, mark: Mark) -> None:
        if mark.tags and mark not in self.route_marks(request):
            _keep_out_of_the_cache(request)

    def on_result(self, request: Request, result: object) -> None:
        if isinstance(result, HttpResponseBase):
            _keep_out_of_the_cache(request)

    # For sitemaps and tools

    def routes(self) -> Sequence["Route"]:
        from ._routes import all_routes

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
