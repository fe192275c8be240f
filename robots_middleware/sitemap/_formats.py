"""The text of each sitemap format. Every entry is one line that starts with its URL."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, date, datetime, time, timedelta
from email.utils import format_datetime
from typing import Any, NamedTuple

from ._entries import News, Url, Video

CONTENT_TYPES = {
    "xml": "application/xml; charset=utf-8",
    "txt": "text/plain; charset=utf-8",
    "rss": "application/rss+xml; charset=utf-8",
    "atom": "application/atom+xml; charset=utf-8",
}
_DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'
_NAMESPACE = 'xmlns="http://www.sitemaps.org/schemas/sitemap/0.9"'
URLSET = f"{_DECLARATION}<urlset {_NAMESPACE}>\n"
EXTENDED_URLSET = (
    f'{_DECLARATION}<urlset {_NAMESPACE} xmlns:xhtml="http://www.w3.org/1999/xhtml"'
    ' xmlns:image="http://www.google.com/schemas/sitemap-image/1.1"'
    ' xmlns:video="http://www.google.com/schemas/sitemap-video/1.1"'
    ' xmlns:news="http://www.google.com/schemas/sitemap-news/0.9">\n'
)
URLSET_END = "</urlset>\n"
# The groups are the URL and its host.
ENTRY_LINE = re.compile(rb"^(?:<url><loc>|<item><link>|<entry><id>)?(https?://([^/\n]+)/[^<\n]*).*\n", re.MULTILINE)
ALTERNATE = re.compile(rb'<xhtml:link [^>]*href="([^"]*)"/>')
IMAGE = re.compile(rb"<image:image><image:loc>([^<]*)</image:loc></image:image>")

_FORBIDDEN_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_ENTITIES = str.maketrans(
    {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "'": "&apos;", "\n": "&#10;", "\r": "&#13;"}
)


class FeedItem(NamedTuple):
    """Its text is escaped for XML."""

    url: str
    title: str
    lastmod: str | None

    @property
    def moment(self) -> datetime | None:
        return datetime.fromisoformat(self.lastmod) if self.lastmod else None


def escape(text: str) -> str:
    return _FORBIDDEN_IN_XML.sub("", text).translate(_ENTITIES)


def escape_url(url: str) -> str:
    """Percent-encoding has left only these two of the characters that XML reserves."""
    return url.replace("&", "&amp;").replace("'", "&apos;")


def unescape_url(url: str) -> str:
    return url.replace("&apos;", "'").replace("&amp;", "&")


def instant(when: date) -> datetime:
    return when if isinstance(when, datetime) else datetime.combine(when, time(), UTC)


def timestamp(when: date) -> str:
    if isinstance(when, datetime) and when.tzinfo is not UTC:
        offset = when.utcoffset() or timedelta()
        # XML has no seconds in an offset, and none beyond 14 hours.
        if offset.seconds % 60 or abs(offset) > timedelta(hours=14):
            when = when.astimezone(UTC)
    return when.isoformat()


def decimal(number: float) -> str:
    text = f"{number:.4f}".rstrip("0")
    return text + "0" if text.endswith(".") else text


# From a URL as it was given to its absolute form, or to None if it is to be left out.
Locate = Callable[[object], str | None]


def extensions(entry: Url, locate: Locate, locate_video: Locate) -> Iterator[str]:
    for language, loc in (entry.alternates or {}).items():
        if href := (locate(loc) or "").partition("#")[0]:
            yield f'<xhtml:link rel="alternate" hreflang="{language}" href="{escape_url(href)}"/>'
    for image in entry.images:
        if url := locate(image.loc):
            yield f"<image:image><image:loc>{escape_url(url)}</image:loc></image:image>"
    for video in entry.videos:
        yield _video(video, locate_video)
    if entry.news:
        yield _news(entry.news)


def _video(video: Video, locate: Locate) -> str:
    fields: dict[str, Any] = {"thumbnail_loc": None, **video._fields()}
    urls = {name: locate(value) for name, value in fields.items() if name.endswith("_loc")}
    if not all(urls.values()):
        return ""
    fields.update(urls)
    elements = "".join(
        f"<video:{name.removesuffix('s')}>{_value(item)}</video:{name.removesuffix('s')}>"
        for name, value in fields.items()
        for item in (value if name == "tags" else (value,))
    )
    return f"<video:video>{elements}</video:video>"


def _value(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return decimal(value)
    return timestamp(value) if isinstance(value, date) else escape(str(value))


def _news(news: News) -> str:
    return (
        f"<news:news><news:publication><news:name>{escape(news.publication_name)}</news:name>"
        f"<news:language>{news.language}</news:language></news:publication>"
        f"<news:publication_date>{timestamp(news.publication_date)}</news:publication_date>"
        f"<news:title>{escape(news.title)}</news:title></news:news>"
    )


def index(pages: Iterable[tuple[str, str | None]]) -> str:
    entries = "".join(
        f"<sitemap><loc>{escape_url(url)}</loc>{f'<lastmod>{lastmod}</lastmod>' if lastmod else ''}</sitemap>\n"
        for url, lastmod in pages
    )
    return f"{_DECLARATION}<sitemapindex {_NAMESPACE}>\n{entries}</sitemapindex>\n"


def rss(base: str, entries: Sequence[FeedItem]) -> str:
    items = "".join(
        f"<item><link>{item.url}</link><title>{item.title}</title><guid>{item.url}</guid>"
        f"{f'<pubDate>{format_datetime(item.moment)}</pubDate>' if item.moment else ''}</item>\n"
        for item in entries
    )
    home = escape_url(f"{base}/")
    return (
        f'{_DECLARATION}<rss version="2.0"><channel><title>{home}</title><link>{home}</link>'
        f"<description>Recently changed pages</description>\n{items}</channel></rss>\n"
    )


def atom(base: str, entries: Sequence[FeedItem]) -> str | None:
    """Atom requires a time for each entry and we invent none, so with no lastmod there is no feed."""
    dated = [item for item in entries if item.lastmod]
    if not dated:
        return None
    items = "".join(
        f'<entry><id>{url}</id><title>{title}</title><link href="{url}"/><updated>{updated}</updated></entry>\n'
        for url, title, updated in dated
    )
    home = escape_url(f"{base}/")
    return (
        f'{_DECLARATION}<feed xmlns="http://www.w3.org/2005/Atom"><id>{home}</id><title>{home}</title>'
        f'<link rel="self" href="{home}sitemap.atom"/><author><name>{home}</name></author>'
        f"<updated>{dated[0].lastmod}</updated>\n{items}</feed>\n"
    )
