"""Requests the URLs that a sitemap lists, and reports those that should not be in it."""

import html
import re
import time
import zlib
from collections.abc import Callable, Iterable, Iterator

from ..._plumbing.fetch import Fetched
from ..._plumbing.urls import split_url
from ...tags._directives import Tags, parse
from .findings import Finding

MAX_PAGE_BYTES = 500_000
MAX_SITEMAP_BYTES = 52_428_800
MAX_SITEMAP_FILES = 20
TOTAL_SECONDS = 300

Get = Callable[[str, int], Fetched]

_LOC = re.compile(r"<loc>\s*(?:<!\[CDATA\[)?([^<\]]{1,4096})")
_META = re.compile(r"<meta\s[^<>]{1,1000}>", re.IGNORECASE)
_ROBOTS_NAME = re.compile(r"""name\s*=\s*["']?(?:robots|googlebot)["'\s/>]""", re.IGNORECASE)
_NOINDEX_CONTENT = re.compile(r"""content\s*=\s*["']?(?:[^"']*[\s,])?(?:noindex|none)\b""", re.IGNORECASE)


def locs_in(xml: bytes) -> Iterator[str]:
    # Not an XML parser: the file may be hostile, and the URLs are all that is wanted.
    return (html.unescape(match[1].strip()) for match in _LOC.finditer(xml.decode("utf-8", "replace")))


def hides_from_search(tags: Tags | Iterable[str]) -> bool:
    """`tags` holds directives, or the lines of an X-Robots-Tag header."""
    found = (d for item in tags for d in (parse(item, lenient=True) if isinstance(item, str) else [item]))
    return any(directive.name == "noindex" and directive.agent in ("", "googlebot") for directive in found)


def listed_urls(get: Get, sitemaps: Iterable[str], origin: str, problems: list[Finding]) -> Iterator[str]:
    """The URLs in these sitemaps and in their children. Nothing on another origin is fetched or given."""
    pending = [url for url in dict.fromkeys(sitemaps) if is_on(url, origin)]
    for url in pending:
        if pending.index(url) == MAX_SITEMAP_FILES:
            return
        try:
            response = get(url, MAX_SITEMAP_BYTES)
            if response.status != 200:
                raise OSError(f"status {response.status}")
            body = response.body
            if body.startswith(b"\x1f\x8b"):
                body = zlib.decompressobj(31).decompress(body, MAX_SITEMAP_BYTES)
        except (OSError, zlib.error) as error:
            problems.append(Finding("sitemap-failed", url, f"It cannot be read: {error}."))
            continue
        urls = list(dict.fromkeys(locs_in(body)))
        ours = [loc for loc in urls if is_on(loc, origin)]
        if len(ours) < len(urls):
            message = f"{len(urls) - len(ours):,} of its URLs are not on {origin}, and were not requested."
            problems.append(Finding("sitemap-dropped", url, message))
        if b"<sitemapindex" in body[:2000]:
            pending += [loc for loc in ours[:MAX_SITEMAP_FILES] if loc not in pending]
        else:
            yield from ours


def is_on(url: str, origin: str) -> bool:
    return (split_url(url) or ("",))[0] == origin


def check_pages(get: Get, urls: Iterable[str], limit: int, note: Callable[[str], None]) -> Iterator[Finding]:
    deadline = time.monotonic() + TOTAL_SECONDS
    for count, url in enumerate(urls):
        if count == limit or time.monotonic() > deadline:
            note(f"Stopped after {count:,} URLs; the sitemap has more.")
            return
        try:
            response = get(url, MAX_PAGE_BYTES)
        except Exception as error:
            yield Finding("url-error", url, f"The request failed: {error!r:.200}.")
            continue
        if 300 <= response.status < 400:
            yield Finding("url-redirects", url, f"It redirects to {response.headers.get('Location', ''):.200}.")
        elif response.status != 200:
            hint = " Does the app accept this host? In Django, see ALLOWED_HOSTS." if response.status == 400 else ""
            yield Finding("url-error", url, f"It answers {response.status}.{hint}")
        elif hides_from_search(response.headers.getlist("X-Robots-Tag")) or _has_meta_noindex(response.body):
            yield Finding("url-noindex", url, "It is in the sitemap, but says noindex.")


def _has_meta_noindex(body: bytes) -> bool:
    tags = _META.findall(body.decode("latin-1"))
    return any(_ROBOTS_NAME.search(tag) and _NOINDEX_CONTENT.search(tag) for tag in tags)
