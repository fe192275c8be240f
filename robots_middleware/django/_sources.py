"""Sitemap sources that are Django's own: querysets, and django.contrib.sitemaps classes."""

import copy
import inspect
from collections.abc import Awaitable, Callable, Iterable, Iterator
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from asgiref.sync import ThreadSensitiveContext, sync_to_async
from django.apps import apps
from django.conf import settings
from django.contrib.sitemaps import Sitemap
from django.db import connections
from django.db.models import Model, Q, QuerySet
from django.http import HttpRequest
from django.urls import NoReverseMatch, get_script_prefix, set_script_prefix
from django.utils import translation
from django.utils.functional import Promise

from .._plumbing.errors import PolicyError
from .._plumbing.sources import Reader
from .._plumbing.urls import DEFAULT_PORTS, host_of, split_host, split_url
from ..sitemap._entries import Url
from ..sitemap._options import is_django_sitemap
from ..tags._marks import class_marks
from ..tags._merge import combine, is_noindex

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

CHUNK = 2000
# A class that overrides one of these builds its entries in its own way.
_BUILDING_METHODS = ("get_urls", "_urls", "_items", "_location", "_get", "paginator")
_NO_DOMAIN = "domain.invalid"


class _OriginRequest(HttpRequest):
    """A GET of the origin's home page, for a sitemap class that chooses its rows by the request."""

    def __init__(self, origin: str) -> None:
        super().__init__()
        self._scheme, _, host = origin.partition("://")
        name, port = split_host(host) or (host, None)
        self.method, self.path, self.path_info = "GET", get_script_prefix(), "/"
        self.META = {"HTTP_HOST": host, "SERVER_NAME": name, "SERVER_PORT": str(port or DEFAULT_PORTS[self._scheme])}

    @property
    def scheme(self) -> str:
        return self._scheme

    def get_host(self) -> str:
        return str(self.META["HTTP_HOST"])


class DjangoReader(Reader):
    def __init__(
        self, loop: "AbstractEventLoop | None", origin: str | None, drop: Callable[[str, object], None]
    ) -> None:
        super().__init__(loop)
        self._prefix = get_script_prefix()
        self._origin, self._drop = origin, drop

    def adapt(self, source: Any) -> Any:
        if isinstance(source, QuerySet):
            return self._rows(_stream(_without_noindex(source)))
        if not is_django_sitemap(source):
            return source
        sitemap = self._prepared(source)
        standard = all(getattr(type(sitemap), name, None) is getattr(Sitemap, name) for name in _BUILDING_METHODS)
        return self._entries(sitemap) if standard else self._paged_entries(sitemap)

    def _prepared(self, source: Any) -> Any:
        """An instance of our own, with a request for the origin, and with no rows of a model that is noindex."""
        request = _OriginRequest(self._origin) if self._origin else None
        if not isinstance(source, type):
            sitemap = copy.copy(source)
        else:
            sitemap = source(request=request) if "request" in inspect.signature(source).parameters else source()
        if request and getattr(sitemap, "request", None) is None:
            sitemap.request = request
        items = sitemap.items
        sitemap.items = lambda: _without_noindex(found) if isinstance(found := items(), QuerySet) else found
        return sitemap

    async def around(self, reading: Awaitable[None]) -> None:
        # Django keeps these two for each thread or task, and an async source runs on another.
        set_script_prefix(self._prefix)
        translation.activate(settings.LANGUAGE_CODE)
        # The async ORM gets a thread of its own, and so cannot hold up the requests' queries.
        async with ThreadSensitiveContext():
            try:
                await reading
            finally:
                await sync_to_async(connections.close_all)()

    def _rows(self, rows: Iterable[Any]) -> Iterator[Any]:
        for row in rows:
            try:
                yield (row.get_absolute_url() if isinstance(row, Model) and hasattr(row, "get_absolute_url") else row)
            except NoReverseMatch:
                self._drop("a row whose URL cannot be reversed", row)

    def _entries(self, sitemap: Any) -> Iterator[Url]:
        location, lastmod, changefreq, priority = (
            _getter(sitemap, name) for name in ("location", "lastmod", "changefreq", "priority")
        )

        def entry(item: Any, loc: str, alternates: dict[str, str] | None = None) -> Url:
            return _url(loc, lastmod(item), changefreq(item), priority(item), alternates)

        def translated(item: Any) -> Iterator[Url]:
            locs = {}
            for code in sitemap.get_languages_for_item(item):
                with translation.override(code):
                    # A lazy value must become text while its language is active.
                    locs[code] = str(loc) if isinstance(loc := location(item), Promise) else loc
            alternates = dict(locs) if sitemap.alternates else {}
            if alternates and sitemap.x_default and (default := locs.get(settings.LANGUAGE_CODE)):
                # Django points x-default at the URL with no prefix, which redirects by Accept-Language.
                prefix = f"{get_script_prefix()}{settings.LANGUAGE_CODE}/"
                alternates["x-default"] = (
                    get_script_prefix() + default.removeprefix(prefix) if default.startswith(prefix) else default
                )
            return (entry(item, loc, alternates) for loc in locs.values())

        items = sitemap.items()
        for item in _stream(items) if isinstance(items, QuerySet) else items:
            try:
                if sitemap.i18n:
                    yield from translated(item)
                else:
                    yield entry(item, location(item))
            except NoReverseMatch:
                self._drop("a row whose URL cannot be reversed", item)
            except PolicyError as error:
                self._drop_invalid(item, error)

    def _drop_invalid(self, row: object, error: PolicyError) -> None:
        self._drop(f"a row with a bad {str(error).partition(':')[0]}", row)

    def _site(self) -> Any:
        """What Django's own view would pass to a class, with a domain that marks our own URLs."""
        site: Any = SimpleNamespace(name=_NO_DOMAIN)
        if apps.is_installed("django.contrib.sites"):
            sites = apps.get_model("sites.Site").objects
            by_origin = sites.filter(domain__iexact=host_of(self._origin or "")).first()
            site = by_origin or sites.filter(pk=getattr(settings, "SITE_ID", None)).first() or site
        site.domain = _NO_DOMAIN
        return site

    def _paged_entries(self, sitemap: Any) -> Iterator[Url]:
        own_names = _NO_DOMAIN, urlsplit(self._origin or "").hostname

        def local(url: Any) -> Any:
            # A class may take its scheme and port from a row, as Wagtail's does, that knows nothing of a proxy.
            parts = split_url(url) if isinstance(url, str) else None
            return parts[1] or "/" if parts and urlsplit(parts[0]).hostname in own_names else url

        def pages() -> Iterator[int]:
            yield 1
            # Only now, since a class may learn from its first call which site's rows to count.
            yield from sitemap.paginator.page_range[1:]

        site = self._site()
        for page in pages():
            for row in sitemap.get_urls(page=page, site=site, protocol="https"):
                alternates = {link["lang_code"]: local(link["location"]) for link in row.get("alternates", ())}
                loc = local(row["location"])
                try:
                    yield _url(loc, row.get("lastmod"), row.get("changefreq"), row.get("priority"), alternates)
                except PolicyError as error:
                    self._drop_invalid(loc, error)


def _url(loc: str, lastmod: Any, changefreq: Any, priority: Any, alternates: dict[str, str] | None) -> Url:
    """Django prints these values unchecked, so classes give empty strings, capitals, and numbers as text."""
    if isinstance(priority, str):
        priority = float(priority) if priority.replace(".", "", 1).isdecimal() else priority or None
    changefreq = str(changefreq).strip().lower() if changefreq else None
    return Url(loc, lastmod=lastmod or None, changefreq=changefreq, priority=priority, alternates=alternates)


def _getter(sitemap: Any, name: str) -> Callable[[Any], Any]:
    value = getattr(sitemap, name, None)
    return value if callable(value) else lambda item: value


def _without_noindex(rows: "QuerySet[Any]") -> "QuerySet[Any]":
    """A model that serves its own pages, as Wagtail's do, may be marked. Its rows are also rows of its parents."""
    kinds = [
        model
        for model in apps.get_models()
        if class_marks(model) and issubclass(model, rows.model) and not model._meta.proxy
    ]
    if not kinds or rows.query.is_sliced or rows.query.combinator:
        return rows
    hidden, lifted = Q(pk__in=[]), Q(pk__in=[])
    for model in kinds:
        own = Q(pk__in=model._base_manager.values("pk"))
        if is_noindex(combine(tuple(mark.tags for mark in class_marks(model)))):
            hidden |= own
        elif any(issubclass(model, other) and other is not model for other in kinds):
            lifted |= own
    return rows.exclude(hidden & ~lifted)


def _stream(queryset: "QuerySet[Any]") -> Iterator[Any]:
    """Read afresh and in chunks. With no order, workers could split the same rows into different pages."""
    query = queryset.query
    reorderable = not (query.is_sliced or query.distinct or query.combinator or query.group_by)
    return (queryset.order_by("pk") if reorderable and not queryset.ordered else queryset.all()).iterator(CHUNK)
