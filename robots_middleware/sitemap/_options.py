"""What goes into the sitemap."""

import os
import re
from collections.abc import AsyncIterable, Awaitable, Iterable, Iterator, Mapping
from typing import Any

from .._plumbing.errors import PolicyError, as_strings, check_bool, check_int, suggest
from .._plumbing.urls import split_url
from ._locations import Unusable, absolute

ENDPOINT = "https://api.indexnow.org/indexnow"
FORMATS = ("xml", "txt", "rss", "atom")
UNNAMED = "pages"
ROUTES = "routes"
_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}")
_INSTEAD_OF_DISCOVERY = (
    "discover=True is gone, because it ran every GET route. Remove it, and say which pages are public in one of two "
    "ways. (1) Call in_sitemap(app), or the same on a router, a blueprint, an include() or urlpatterns, to list its "
    "GET routes that take no arguments; `robots-middleware routes main:app` shows the result. (2) Give "
    "Sitemap(pathlib.Path('pages.txt')), and write that file with `robots-middleware pages main:app > pages.txt`"
)
_INDEXNOW_KEY = re.compile(r"[A-Za-z0-9-]{8,128}")


class Sitemap:
    """`sources` is one source, or a mapping of name to source.

    A source is a collection of `str | Url`, a sync or async callable that returns or yields them, the path of a text
    file that lists them, or a `django.contrib.sitemaps.Sitemap` class or instance.
    """

    def __init__(
        self,
        sources: Any = (),
        *,
        discover: bool = False,
        formats: str | Iterable[str] = ("xml",),
        max_urls: int = 50_000,
        max_bytes: int = 10_000_000,
        external: str | Iterable[str] = (),
        indexnow_key: str | None = None,
        prebuilt: bool = False,
        submit_changes: bool = False,
        indexnow_endpoint: str | None = None,
    ) -> None:
        self._named = isinstance(sources, Mapping)
        if not self._named:
            sources = {} if isinstance(sources, tuple | list) and not sources else {UNNAMED: sources}
        self._sources = {_check_name(name): _check_source(source) for name, source in sources.items()}
        if discover is not False:
            raise PolicyError(_INSTEAD_OF_DISCOVERY)
        self._formats = frozenset(as_strings(formats, "formats"))
        for unknown in self._formats.difference(FORMATS):
            raise PolicyError(f"formats: {unknown!r} is unknown; {suggest(unknown, FORMATS)}")
        self._max_urls = check_int(max_urls, "max_urls", 1, 50_000)
        self._max_bytes = check_int(max_bytes, "max_bytes", 1_000, 52_428_800)
        self._external = as_strings(external, "external")
        for url in self._external:
            try:
                absolute(url, "https://example.com")
            except Unusable as problem:
                raise PolicyError(f"external: {url!r} is {problem}; give a whole URL or a path") from None
        if indexnow_key is not None and not (isinstance(indexnow_key, str) and _INDEXNOW_KEY.fullmatch(indexnow_key)):
            raise PolicyError("indexnow_key: expected 8 to 128 letters, digits or hyphens; try uuid.uuid4().hex")
        self._indexnow_key = indexnow_key
        self._prebuilt = check_bool(prebuilt, "prebuilt")
        self._submit_changes = check_bool(submit_changes, "submit_changes")
        if submit_changes and indexnow_key is None:
            raise PolicyError("indexnow_key: submit_changes=True needs one; try uuid.uuid4().hex")
        if indexnow_endpoint is not None and not (isinstance(indexnow_endpoint, str) and split_url(indexnow_endpoint)):
            raise PolicyError(f"indexnow_endpoint: expected an http or https URL, not {indexnow_endpoint!r}")
        self._indexnow_endpoint = indexnow_endpoint or ENDPOINT
        # The source that routes are listed under. They join a lone unnamed one, so that a small site has one file.
        self._routes_source = ROUTES if self._named else UNNAMED


class PageList:
    """A text file with a path or a URL on each line. It is read for each build, so `pages` can run before it exists."""

    def __init__(self, path: "os.PathLike[str]") -> None:
        self.path = os.path.abspath(path)

    def __call__(self) -> Iterator[str]:
        try:
            with open(self.path, encoding="utf-8-sig") as file:
                yield from (line for line in map(str.strip, file) if line and not line.startswith("#"))
        except UnicodeError:
            raise PolicyError(f"sources: {self.path} is not UTF-8 text; save it as that") from None
        except OSError as error:
            advice = "write it with `robots-middleware pages`"
            raise PolicyError(f"sources: cannot read {self.path}: {error.strerror}; {advice}") from None


def is_django_sitemap(source: object) -> bool:
    return hasattr(source, "get_urls") and hasattr(source, "items")


def _check_name(name: object) -> str:
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise PolicyError(f"sources: the name {name!r} goes into a file name; use letters, digits and hyphens")
    return name


def _check_source(source: object) -> object:
    if isinstance(source, os.PathLike):
        return PageList(source)
    if isinstance(source, str) or hasattr(type(source), "loc"):  # one Url
        return (source,)
    if isinstance(source, Iterator | Awaitable) or hasattr(source, "__anext__"):
        raise PolicyError("sources: a generator can be read only once; pass the function, without calling it")
    if isinstance(source, set | frozenset):
        source = sorted(source, key=str)
    if isinstance(source, list | tuple):
        if any(callable(item) or isinstance(item, os.PathLike) or is_django_sitemap(item) for item in source):
            raise PolicyError("sources: a list holds URLs; give several sources as a mapping, {'posts': posts}")
        return source
    is_collection = isinstance(source, Iterable | AsyncIterable) and not isinstance(source, bytes | Mapping)
    if not (is_collection or callable(source) or is_django_sitemap(source)):
        raise PolicyError(f"sources: expected a collection of URLs or a function that yields them, not {source!r}")
    return source
