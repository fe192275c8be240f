"""The text of each sitemap format. Every entry is one line that starts with its URL."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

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
ENTRY_LINE = re.compile(rb"^(?:<url><loc>|<item><link>|<entry><id>)?https?://([^/\n]+)/.*\n", re.MULTILINE)

_FORBIDDEN_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_ENTITIES = str.maketrans(
    {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "'": "&apos;", "\n": "&#10;", "\r": "&#13;"}
)


def escape(text: str) -> str:
    return _FORBIDDEN_IN_XML.sub("", text).translate(_ENTITIES)


def escape_url(url: str) -> str:
    """Percent-encoding has left only these two of the characters that XML reserves."""
    return url.replace("&", "&amp;").replace("'", "&apos;")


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


def extensions(entry: Url, locate: Callable[[object], str | None]) -> Iterator[str]:
    """`locate` gives a URL in its absolute form, or None if it is unusable."""
    for language, loc in (entry.alternates or {}).items():
        if href := locate(loc):
            yield f'<xhtml:link rel="alternate" hreflang="{language}" href="{escape_url(href)}"/>'
    for image in entry.images:
        if url := locate(image.loc):
            yield f"<image:image><image:loc>{escape_url(url)}</image:loc></image:image>"
    for video in entry.videos:
        yield _video(video, locate)
    if entry.news:
        yield _news(entry.news)


def _video(video: Video, locate: Callable[[object], str | None]) -> str:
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


def index(pages: Iterable[tuple[str, date | None]]) -> str:
    entries = "".join(
        f"<sitemap><loc>{escape_url(url)}</loc>"
        f"{f'<lastmod>{timestamp(lastmod)}</lastmod>' if lastmod else ''}</sitemap>\n"
        for url, lastmod in pages
    )
    return f"{_DECLARATION}<sitemapindex {_NAMESPACE}>\n{entries}</sitemapindex>\n"


def _title(url: str, entry: Url) -> str:
    return escape(entry.news.title) if entry.news else escape_url(url)


def rss(base: str, entries: Sequence[tuple[str, Url]]) -> str:
    from email.utils import format_datetime

    items = "".join(
        f"<item><link>{escape_url(url)}</link><title>{_title(url, entry)}</title><guid>{escape_url(url)}</guid>"
        f"{f'<pubDate>{format_datetime(instant(entry.lastmod))}</pubDate>' if entry.lastmod else ''}</item>\n"
        for url, entry in entries
    )
    home = escape_url(f"{base}/")
    return (
        f'{_DECLARATION}<rss version="2.0"><channel><title>{home}</title><link>{home}</link>'
        f"<description>Recently changed pages</description>\n{items}</channel></rss>\n"
    )


def atom(base: str, entries: Sequence[tuple[str, Url]]) -> str | None:
    """Atom requires a time for each entry and we invent none, so with no lastmod there is no feed."""
    dated = [(escape_url(url), _title(url, e), timestamp(instant(e.lastmod))) for url, e in entries if e.lastmod]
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
        f"<updated>{dated[0][2]}</updated>\n{items}</feed>\n"
    )
