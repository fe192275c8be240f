"""What a page tells a crawler, in its headers and its HTML."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote

from urllib3 import HTTPHeaderDict, HTTPResponse

from ..._plumbing import clock
from ..._plumbing.fetch import Fetched
from ...tags._directives import Directive, Tags, parse
from ..cli_extra import library
from .links import resolve

MAX_PAGE_BYTES = 2 * 1024 * 1024
MOST_DEPTH = 5000
# The elements that have no end, or that the next one ends.
_FLAT = "area|base|br|col|dd|dt|embed|hr|img|input|li|link|meta|option|p|source|td|th|tr|track|wbr"
_NESTING_TAG = re.compile(rf"(?i)<(/?)(?!(?:{_FLAT})\b)([a-z][\w-]*+)(?![^<>]*+(?<=/)>)")
_META_NAMES = {"robots": "", "googlebot": "googlebot", "bingbot": "bingbot"}
_REFRESH = re.compile(r"""(?i)\s*[\d.]+\s*[;,\s]\s*(?:url\s*=\s*)?["']?([^"']+)""")
# With one of these, a script sends another method in place of the link's GET, which an app may treat alike.
_METHOD_ATTRIBUTES = ("data-method", "data-turbo-method", "data-ajax-method", "up-method")
_CHANGING_ATTRIBUTES = {f"{start}hx-{verb}" for start in ("", "data-") for verb in ("post", "put", "patch", "delete")}
_CHANGING_ATTRIBUTES |= {"data-confirm", "data-turbo-confirm"}
_DECIDING_ATTRIBUTES = {"rel", *_METHOD_ATTRIBUTES, *_CHANGING_ATTRIBUTES}
_NOT_FOLLOWED = re.compile(r"(?i)(?:^|[\s,])(?:nofollow|ugc|sponsored)(?:$|[\s,])")
_PREVIEW_IMAGES = ("og:image", "og:image:url", "og:image:secure_url", "twitter:image", "twitter:image:src")
_LOADED = "[src], [srcset], object[data], link[rel~=stylesheet i], link[rel~=icon i]"
_LINK_HEADER = re.compile(r'<([^<>]*)>((?:[^,"]|"[^"]*")*)')
_PARAMETER = re.compile(r';\s*([\w-]+)\s*=\s*(?:"([^"]*)"|([^;\s]*))')


def is_html(headers: HTTPHeaderDict) -> bool:
    return headers.get("Content-Type", "text/html").lower().startswith(("text/html", "application/xhtml+xml"))


def bytes_wanted(headers: HTTPHeaderDict) -> int:
    return MAX_PAGE_BYTES if is_html(headers) else 0


def hides_from(bot: str, tags: Iterable[Directive | str]) -> bool:
    """`tags` holds directives, or the lines of an X-Robots-Tag header."""
    found = (d for item in tags for d in (parse(item, lenient=True) if isinstance(item, str) else [item]))
    return any(
        tag.name == "noindex" or (tag.name == "unavailable_after" and tag.value and -tag.strictness < clock.now())
        for tag in found
        if tag.agent in ("", bot.lower())
    )


class Markup:
    """URLs are as the page spells them. They are relative to `base`."""

    def __init__(self, url: str, response: Fetched) -> None:
        self.base, headers = url, response.headers
        self.header_tags: Tags = tuple(d for line in headers.getlist("X-Robots-Tag") for d in parse(line, lenient=True))
        self.meta_tags: Tags = ()
        self.canonicals: list[str] = []
        # Whether a canonical stands in the body, where search engines ignore it.
        self.has_stray_canonical = False
        # Pairs of hreflang and URL.
        self.alternates: list[tuple[str, str]] = []
        # Each with whether it may be followed.
        self.links: list[tuple[str, bool]] = []
        self.preview_images: list[str] = []
        # Where a Refresh header or its <meta> sends the reader.
        self.refresh: str | None = None
        # Why the page was not read to its end, if it was not.
        self.unread: str | None = None
        self._add_refresh(headers.get("Refresh", ""))
        for href, text in _LINK_HEADER.findall(headers.get("Link", "")[:16_384]):
            parameters = {name.lower(): quoted or bare for name, quoted, bare in _PARAMETER.findall(text)}
            self._add_relation({**parameters, "href": resolve(url, href)})
        self._encoding, self._tree, self._has_base = "utf-8", None, False
        if is_html(headers):
            self.unread = _why_unread(response)
            self._encoding, text = library("w3lib.encoding").html_to_unicode(headers.get("Content-Type"), response.body)
            # The parser takes time with the square of the depth.
            if text.count("<") > MOST_DEPTH and (end := _too_deep_at(text)):
                text, self.unread = text[:end], f"over {MOST_DEPTH:,} of its elements are not closed"
            self._tree = library("selectolax.lexbor").LexborHTMLParser(text, scripting=True)
            self._read(self._tree)

    @property
    def tags(self) -> Tags:
        return self.header_tags + self.meta_tags

    @property
    def has_scripts(self) -> bool:
        return bool(self._tree and self._tree.css_first("script:not([type*=json])"))

    def linked_and_loaded(self) -> list[str]:
        """With nofollow links, since other sites may link there too."""
        found: list[str | None] = []
        for given in (node.attributes for node in (self._tree.css(f"a[href], {_LOADED}") if self._tree else ())):
            if _may_follow({**given, "rel": None}):
                found += [given.get("src") or given.get("href") or given.get("data")]
                found += [each.split()[0] for each in (given.get("srcset") or "").split(",") if each.strip()]
        return list(filter(None, found))

    def _read(self, tree: Any, *, is_rendered: bool = True) -> None:
        for node in tree.css("a[href], area[href]"):
            href = (given := node.attributes)["href"] or ""
            self.links.append((href if href.isascii() else self._as_sent(href), len(given) == 1 or _may_follow(given)))
        for node in tree.css("meta, link[href], base[href], noscript"):
            values = {name: (value or "").strip() for name, value in node.attributes.items()}
            if node.tag == "meta":
                self._read_meta(values, is_rendered=is_rendered)
            elif not is_rendered:
                continue
            elif node.tag == "noscript":
                # A crawler reads the plain HTML before it runs any script.
                self._read(library("selectolax.lexbor").LexborHTMLParser(node.text()), is_rendered=False)
            elif node.tag == "base":
                self.base = self.base if self._has_base else resolve(self.base, values["href"]) or self.base
                self._has_base = True
            elif node.parent and node.parent.tag == "head":
                self._add_relation(values)
            elif "canonical" in values.get("rel", "").lower().split():
                self.has_stray_canonical = True

    def _as_sent(self, href: str) -> str:
        """A browser sends a link's query in the page's own encoding, and its path in UTF-8."""
        path, mark, query = href.partition("#")[0].partition("?")
        encoding = "utf-8" if self._encoding.startswith("utf") else self._encoding
        return path + mark + re.sub(r"[^\x00-\x7f]+", lambda m: quote(m[0], "", encoding, "xmlcharrefreplace"), query)

    def _read_meta(self, given: dict[str, str], *, is_rendered: bool) -> None:
        name, content = (given.get("name") or given.get("property", "")).lower(), given.get("content", "")
        if is_rendered and given.get("http-equiv", "").lower() == "refresh":
            self._add_refresh(content)
        elif name in _PREVIEW_IMAGES and content:
            self.preview_images.append(content)
        # Google obeys these in the body too.
        elif "name" in given and (agent := _META_NAMES.get(name)) is not None:
            words = re.sub(r"(?<=[A-Za-z])[\s;]+(?=no)", ",", content[:1000].lower())
            self.meta_tags += tuple(parse(words, agent, lenient=True))

    def _add_refresh(self, value: str) -> None:
        if self.refresh is None and (found := _REFRESH.match(value)):
            self.refresh = found[1].strip()

    def _add_relation(self, given: dict[str, str]) -> None:
        relations = given.get("rel", "").lower().split()
        # Google ignores a canonical that has one of these.
        if "canonical" in relations and given.keys().isdisjoint(("media", "hreflang", "lang", "type")):
            self.canonicals.append(given["href"])
        elif "alternate" in relations and given.get("hreflang"):
            self.alternates.append((given["hreflang"], given["href"]))


def _too_deep_at(html: str) -> int:
    """Where too many elements are open, or 0."""
    open_by_name, depth = Counter[str](), 0
    for tag in _NESTING_TAG.finditer(html):
        step = -min(open_by_name[tag[2].lower()], 1) if tag[1] else 1
        open_by_name[tag[2].lower()] += step
        if (depth := depth + step) > MOST_DEPTH:
            return tag.start()
    return 0


def _may_follow(link: dict[str, str | None]) -> bool:
    if link.keys().isdisjoint(_DECIDING_ATTRIBUTES):
        return True
    methods = {(link.get(name) or "get").lower() for name in _METHOD_ATTRIBUTES}
    is_plain_get = methods == {"get"} and link.keys().isdisjoint(_CHANGING_ATTRIBUTES)
    return is_plain_get and not _NOT_FOLLOWED.search(link.get("rel") or "")


def _why_unread(response: Fetched) -> str | None:
    coding = response.headers.get("Content-Encoding", "").lower()
    if coding in ("br", "zstd", "compress") and coding not in HTTPResponse.CONTENT_DECODERS:
        return f"it is compressed as {coding}, which was not asked for"
    return "it is over 2 MiB" if len(response.body) >= MAX_PAGE_BYTES else None
