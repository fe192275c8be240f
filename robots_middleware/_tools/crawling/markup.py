"""What a page tells a crawler, in its headers and its HTML."""

import codecs
import re
from collections.abc import Iterable
from contextlib import suppress
from html.parser import HTMLParser
from urllib.parse import urljoin

from urllib3 import HTTPHeaderDict, HTTPResponse

from ..._plumbing import clock
from ..._plumbing.fetch import Fetched
from ...tags._directives import Directive, Tags, parse

MAX_PAGE_BYTES = 2 * 1024 * 1024
_META_NAMES = {"robots": "", "googlebot": "googlebot", "bingbot": "bingbot"}
# Any other element ends the head, as it does in a browser.
_IN_HEAD = {"html", "head", "base", "link", "meta", "title", "noscript", "noframes", "script", "style", "template"}
# In a link's `&currency=EUR`, Python would read the entity `&curren`. Browsers do not.
_BARE_AMPERSAND = re.compile(r"&(?=[A-Za-z]\w*+(?!;))")
_CHARSET = re.compile(r"""charset=["']?([\w-]+)""", re.IGNORECASE)
# A page whose <meta> can be read as ASCII is not in UTF-16, whatever that says.
_META_CHARSET = re.compile(r"""<meta\s[^>]*charset=["']?+(?!utf)([\w-]+)""", re.IGNORECASE)
_REFRESH = re.compile(r"""(?i)\s*[\d.]+\s*[;,\s]\s*(?:url\s*=\s*)?["']?([^"']+)""")
# With one of these, a script sends another method in place of the link's GET, which an app may treat alike.
_METHOD_ATTRIBUTES = ("data-method", "data-turbo-method", "data-ajax-method", "up-method")
_CHANGING_ATTRIBUTE = re.compile(r"(?:data-)?hx-(?:post|put|patch|delete)")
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


class Markup(HTMLParser):
    """URLs are as the page spells them. They are relative to `base`."""

    # Elements that hold text, however much it looks like tags.
    CDATA_CONTENT_ELEMENTS = ("script", "style", "title", "textarea", "xmp", "iframe", "noembed", "noframes")  # type: ignore[assignment,misc,unused-ignore]

    def __init__(self, url: str, response: Fetched) -> None:
        super().__init__()
        self.base = url
        self.header_tags: Tags = ()
        self.meta_tags: Tags = ()
        self.canonicals: list[str] = []
        # Pairs of hreflang and URL.
        self.alternates: list[tuple[str, str]] = []
        # Each with whether it may be followed.
        self.links: list[tuple[str, bool]] = []
        # Where a Refresh header or its <meta> sends the reader.
        self.refresh: str | None = None
        # Why the page was not read to its end, if it was not.
        self.unread: str | None = None
        self._has_base, self._in_head = False, True
        self._within = {"noscript": 0, "template": 0}
        headers = response.headers
        for line in headers.getlist("X-Robots-Tag"):
            self.header_tags += tuple(parse(line, lenient=True))
        for href, text in _LINK_HEADER.findall(headers.get("Link", "")[:16_384]):
            parameters = {name.lower(): quoted or bare for name, quoted, bare in _PARAMETER.findall(text)}
            with suppress(ValueError):
                self._add_relation({**parameters, "href": urljoin(url, href)})
        self._add_refresh(headers.get("Refresh", ""))
        if is_html(headers):
            self.unread = _why_unread(response)
            self.feed(_BARE_AMPERSAND.sub("&amp;", _text_of(response)))

    @property
    def tags(self) -> Tags:
        return self.header_tags + self.meta_tags

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in self._within:
            self._within[tag] += 1
        elif self._within["template"]:
            return
        # A tracking pixel in <noscript> is only text to a crawler that runs scripts.
        if self._in_head and tag not in _IN_HEAD and not self._within["noscript"]:
            self._in_head = False
        if tag not in ("a", "area", "meta", "link", "base"):
            return
        # Of two attributes with one name, the first counts.
        given = {name: (value or "").strip() for name, value in reversed(attrs)}
        if tag == "meta":
            if given.get("http-equiv", "").lower() == "refresh" and not self._within["noscript"]:
                self._add_refresh(given.get("content", ""))
            # Google obeys these in the body too.
            if (agent := _META_NAMES.get(given.get("name", "").lower())) is not None:
                words = re.sub(r"(?<=[A-Za-z])[\s;]+(?=no)", ",", given.get("content", "")[:1000].lower())
                self.meta_tags += tuple(parse(words, agent, lenient=True))
        elif "href" not in given:
            return
        elif tag == "link":
            if self._in_head:
                self._add_relation(given)
        elif tag != "base":
            relations = given.get("rel", "").lower().replace(",", " ").split()
            may_follow = {"nofollow", "ugc", "sponsored"}.isdisjoint(relations) and not _changes_something(given)
            self.links.append((given["href"], may_follow))
        elif not self._has_base:
            with suppress(ValueError):
                self.base, self._has_base = urljoin(self.base, given["href"]), True

    def handle_endtag(self, tag: str) -> None:
        if self._within.get(tag):
            self._within[tag] -= 1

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

    def updatepos(self, i: int, j: int) -> int:
        """Counting lines takes a tenth of the time, and nothing here needs them."""
        return j

    def parse_marked_section(self, i: int, report: bool = True) -> int:
        """Browsers take `<![` for a comment. Some versions of Python raise an error."""
        return self.parse_bogus_comment(i)


def _changes_something(attributes: dict[str, str]) -> bool:
    return len(attributes) > 1 and any(
        _CHANGING_ATTRIBUTE.fullmatch(name) or (name in _METHOD_ATTRIBUTES and value.lower() != "get")
        for name, value in attributes.items()
    )


def _why_unread(response: Fetched) -> str | None:
    coding = response.headers.get("Content-Encoding", "").lower()
    if coding in ("br", "zstd", "compress") and coding not in HTTPResponse.CONTENT_DECODERS:
        return f"it is compressed as {coding}, which was not asked for"
    if response.body.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "it is in UTF-16"
    return "it is over 2 MiB" if len(response.body) >= MAX_PAGE_BYTES else None


def _text_of(response: Fetched) -> str:
    start = "" if response.body.startswith(codecs.BOM_UTF8) else response.body[:1024].decode("latin-1")
    charset = _CHARSET.search(response.headers.get("Content-Type", ""))
    charset = charset or _META_CHARSET.search(re.sub(r"(?s)<!--.*?-->", "", start))
    try:
        return response.body.decode(charset[1] if charset else "utf-8", "replace")
    except (LookupError, UnicodeError):
        return response.body.decode("utf-8", "replace")
