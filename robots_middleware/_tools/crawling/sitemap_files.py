"""Reads anybody's sitemap: XML, an index, text, RSS or Atom, gzipped or not."""

import codecs
import re
import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from xml.parsers import expat

from ..._plumbing.fetch import Fetched
from ..._plumbing.urls import split_url
from .client import Answer, GetEach, follow, is_redirect, it_answers, politely

MAX_BYTES, MAX_URLS = 50 * 1024 * 1024, 50_000
MOST_FILES = 2000
MOST_REDIRECTS = 5
_DEEPEST = 50
_HTML_PAGE = "it is an HTML page"
_LONGEST_URL = 4096
_NAMESPACE = "http://www.sitemaps.org/schemas/sitemap/0.9"
_W3C_DATE = re.compile(
    r"\d{4}(-(0[1-9]|1[0-2])(-(0[1-9]|[12]\d|3[01])(T\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d))?)?)?"
)
# For each kind of file, the elements that lead to a URL.
_PATHS = {
    "urlset": ["urlset", "url", "loc"],
    "sitemapindex": ["sitemapindex", "sitemap", "loc"],
    "rss": ["rss", "channel", "item", "link"],
    "feed": ["feed", "entry", "link"],
}


class ListedUrl(NamedTuple):
    url: str
    # Pairs of hreflang and URL.
    alternates: list[tuple[str, str]]


class SitemapFile(NamedTuple):
    url: str
    # With a problem, those that came before it.
    entries: list[ListedUrl]
    is_index: bool = False
    problem: str | None = None
    is_missing: bool = False
    # How many of its entries give no URL.
    without_url: int = 0
    # Sentences on what Google would reject, although the URLs can be read.
    flaws: tuple[str, ...] = ()


class _Unreadable(Exception):
    pass


class _XmlReader:
    def __init__(self, entries: list[ListedUrl]) -> None:
        self.root = self._namespace = ""
        self.without_url = self._before_entry = 0
        self.flaws: dict[str, str] = {}
        self._entries = entries
        self._path: list[str] = []
        self._text = ""
        self._alternates: list[tuple[str, str]] = []

    def read(self, body: bytes) -> None:
        parser = expat.ParserCreate(namespace_separator=" ")
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = self._add_text, self._check_doctype
        parser.Parse(body, True)

    def _check_doctype(self, name: str, system: str | None, public: str | None, has_declarations: int) -> None:
        if has_declarations:
            raise _Unreadable("it declares entities of its own, which are not expanded")

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        namespace, _, local = name.rpartition(" ")
        if not self._path:
            self.root, self._namespace = local, namespace
            if local not in _PATHS:
                raise _Unreadable(f"its root is <{local:.40}>, and not <urlset>, <sitemapindex>, <rss> or <feed>")
            if _PATHS[local][-1] == "loc" and namespace != _NAMESPACE:
                self.flaws["namespace"] = f"Its namespace is {namespace!r:.80}. Write xmlns={_NAMESPACE!r}."
        # An image's <loc> is in another namespace.
        self._path.append(local if namespace == self._namespace else name)
        self._text = ""
        if len(self._path) > _DEEPEST:
            raise _Unreadable("its elements are nested too deeply")
        if len(self._path) == 2:
            self._alternates, self._before_entry = [], len(self._entries)
        elif local == "link" and "href" in attributes and attributes.get("rel", "alternate") == "alternate":
            if self._path == _PATHS["feed"]:
                self._text = attributes["href"]
            elif self.root == "urlset" and "hreflang" in attributes:
                self._alternates.append((attributes["hreflang"], attributes["href"].strip()))

    def _add_text(self, text: str) -> None:
        if len(self._text) <= _LONGEST_URL:
            self._text = (self._text + text).lstrip()

    def _end(self, name: str) -> None:
        if self._path == _PATHS[self.root]:
            _add(self._entries, ListedUrl(self._text.strip(), self._alternates))
        elif self._path[2:] == ["lastmod"] and not _W3C_DATE.fullmatch(date := self._text.strip()):
            self.flaws.setdefault(
                "lastmod", f"The lastmod {date!r:.60} is not like 2026-03-04 or 2026-03-04T09:30:00Z."
            )
        # A feed has other elements beside its entries, and so has any other namespace.
        elif len(self._path) == 2 and _PATHS[self.root][-1] == "loc" and " " not in self._path[1]:
            self.without_url += len(self._entries) == self._before_entry
        self._path.pop()


def _add(entries: list[ListedUrl], entry: ListedUrl) -> None:
    if len(entries) == MAX_URLS:
        raise _Unreadable(f"it has over {MAX_URLS:,} entries; split it, and list the parts in an index")
    entries.append(entry._replace(url=entry.url[:_LONGEST_URL]))


def _unzipped(body: bytes) -> bytes:
    if body.startswith(b"\x1f\x8b"):
        unzipper = zlib.decompressobj(31)
        body = unzipper.decompress(body, MAX_BYTES + 1)
        if len(body) <= MAX_BYTES and not unzipper.eof:
            raise _Unreadable("its gzip data is cut short")
    if len(body) > MAX_BYTES:
        raise _Unreadable("it is over 50 MiB; split it, and list the parts in an index")
    return body


def parse(url: str, body: bytes) -> SitemapFile:
    entries: list[ListedUrl] = []
    reader, problem = _XmlReader(entries), None
    try:
        body = _unzipped(body).removeprefix(codecs.BOM_UTF8)
        start = body.lstrip()[:100].lower()
        if start.startswith((b"<!doctype html", b"<html")):
            raise _Unreadable(_HTML_PAGE)
        if start.startswith(b"<?xml") and body[:1].isspace():
            raise _Unreadable("there is blank space before <?xml, which must come first")
        if start.startswith((b"<", codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            reader.read(body)
        elif start and not start.startswith((b"http://", b"https://", b"/")):
            raise _Unreadable("it is neither XML nor a list of URLs")
        else:
            for line in filter(None, map(bytes.strip, body.replace(b"\r", b"\n").split(b"\n", 4 * MAX_URLS))):
                _add(entries, ListedUrl(line.decode("utf-8", "replace"), []))
    except expat.ExpatError as error:
        problem = f"it is cut short, or is not valid XML ({error})"
    except (_Unreadable, zlib.error, ValueError, LookupError) as error:  # the last two for an unknown encoding
        problem = str(error)
    return SitemapFile(
        url, entries, reader.root == "sitemapindex", problem, False, reader.without_url, (*reader.flaws.values(),)
    )


def is_on(url: str, origin: str) -> bool:
    return url.startswith(f"{origin}/") or (split_url(url) or ("",))[0] == origin


def read_all(get_each: GetEach, urls: Iterable[str], origin: str) -> Iterator[SitemapFile]:
    """These files, and those that their indexes name. Nothing on another origin is requested."""
    seen = dict.fromkeys(url for url in urls if is_on(url, origin))
    pending, indexes, named = deque(seen), set[str](), set[str]()
    for _ in range(MOST_FILES):
        if not pending:
            return
        file = _read(get_each, pending.popleft(), origin)
        indexes |= {file.url} if file.is_index else set()
        if file.is_index and (file.url in named or any(url in indexes for url, _ in file.entries)):
            file = file._replace(flaws=(*file.flaws, "An index names an index, which Google does not follow."))
        named |= {url for url, _ in file.entries} if file.is_index else set()
        yield file
        for url, _alternates in file.entries if file.is_index else ():
            if is_on(url, origin) and url not in seen and len(seen) <= MOST_FILES:
                seen[url] = None
                pending.append(url)
    if pending:
        yield SitemapFile(pending[0], [], problem=f"only the first {MOST_FILES:,} sitemap files are read")


def _read(get_each: GetEach, url: str, origin: str) -> SitemapFile:
    def get(location: str) -> Answer:
        return next(politely(get_each, [location], MAX_BYTES + 1))

    last, answer = follow(get, url, MOST_REDIRECTS, lambda location: is_on(location, origin))
    if not isinstance(answer, Fetched):
        return SitemapFile(url, [], problem=f"the request failed ({answer!r:.200})")
    if is_redirect(answer):
        where = f"more than {MOST_REDIRECTS} times" if is_on(last, origin) else f"to another origin, {last:.200}"
        return SitemapFile(url, [], problem=f"it redirects {where}")
    if answer.status != 200:
        return SitemapFile(url, [], problem=it_answers(answer.status), is_missing=answer.status == 404)
    # An app may answer every path with its page.
    file = parse(url, answer.body)
    return file._replace(is_missing=file.problem == _HTML_PAGE)
