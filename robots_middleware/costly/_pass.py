"""The pass that the button gives, and the form's field that carries it.

It is no credential: anyone may press the button, so there is nothing for a secret to protect. It holds the time at
which it expires, and a checksum of that and the User-Agent, so that a pass in a copied link is of no use to a crawler.
"""

import base64
import re
import zlib
from typing import NamedTuple

from .._plumbing import clock
from .._plumbing.request import Request
from .._plumbing.urls import percent_encode

# The name of the cookie, and of the form's field.
NAME = "robots_pass"
SECONDS = 6 * 3600
# Another machine's clock may be ahead of ours.
_MOST_SKEW = 3600
_PASS = re.compile(r"([0-9a-f]{1,12})\.[0-9a-f]{8}")
# All that a browser leaves as it is in a URL.
_SAFE_IN_A_URL = "!$%&'()*+,/:;=?@[]^`{|}\\"
# Servers refuse a request line of over 4 KB or so, and the field must leave room for the path.
_LONGEST_FIELD, _LONGEST_REFERER = 3500, 1000
_MOST_UNPACKED = 65_536


def make_pass(user_agent: str, expiry: int | None = None) -> str:
    expiry = int(clock.now()) + SECONDS if expiry is None else expiry
    return f"{expiry:x}.{checksum(f'{expiry} {user_agent}'):08x}"


def is_pass(text: str | None, user_agent: str) -> bool:
    if not (found := _PASS.fullmatch(text or "")):
        return False
    expiry = int(found[1], 16)
    return 0 < expiry - clock.now() <= SECONDS + _MOST_SKEW and text == make_pass(user_agent, expiry)


def checksum(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace"))


def set_cookie(name: str, value: str, seconds: int = SECONDS) -> tuple[str, str]:
    """It has no Domain, Secure or narrow Path, since a proxy may hide the public host, scheme and prefix."""
    return "Set-Cookie", f"{name}={value}; Max-Age={seconds}; Path=/; HttpOnly; SameSite=Lax"


def cookie_in(request: Request, name: str) -> str | None:
    cookies = request.header("cookie")
    if name not in cookies:
        return None
    # HTTP/2 sends each cookie in a header of its own, and servers join those with commas.
    for cookie in re.split(r";|,(?= ?[\w.-]++=)", cookies):
        key, _, value = cookie.partition("=")
        if key.strip() == name:
            return value.strip().strip('"')
    return None


class Press(NamedTuple):
    """What the button sends. A form replaces the URL's query, and its page becomes the Referer, so it carries both."""

    pass_text: str
    query: str
    referer: str


def field_for(request: Request) -> str:
    referer, query = pack(request.header("referer")), pack(request.query)
    fits = len(referer) <= min(_LONGEST_REFERER, _LONGEST_FIELD - len(query))
    return f"{make_pass(request.user_agent)}.{query}.{referer if fits else ''}"


def split_off(query: str) -> tuple[str, Press | None]:
    """The query without our field, and what that field holds. A damaged one holds no pass."""
    parameters = query.split("&")
    fields = [each.partition("=")[2] for each in parameters if each.startswith(f"{NAME}=")]
    if not fields:
        return query, None
    rest = "&".join(each for each in parameters if not each.startswith(f"{NAME}="))
    try:
        expiry, check, packed_query, packed_referer = fields[-1].split(".")
        return rest, Press(f"{expiry}.{check}", unpack(packed_query), unpack(packed_referer))
    except ValueError:
        return rest, Press("", rest, "")


def pack(url_text: str) -> str:
    """As characters that a form and a cookie keep as they are. It is compressed, so that a long URL grows no longer."""
    if not url_text:
        return ""
    packer = zlib.compressobj(wbits=-9, memLevel=6)
    data = packer.compress(percent_encode(url_text, _SAFE_IN_A_URL + '"<>').encode()) + packer.flush()
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def unpack(packed: str) -> str:
    """The client chose it, so whatever could not stand in a URL is escaped. Raises ValueError if it is damaged."""
    unpacker = zlib.decompressobj(wbits=-9)
    try:
        data = unpacker.decompress(base64.urlsafe_b64decode(packed + "=="), _MOST_UNPACKED)
    except zlib.error as error:
        raise ValueError(error) from None
    if packed and not unpacker.eof:
        raise ValueError("it is cut short")
    return percent_encode(data.decode("ascii"), _SAFE_IN_A_URL + '"<>')


def same_page(request: Request) -> str:
    """The URL that was asked for, relative to itself.

    A relative URL is right behind any proxy and under any prefix, and cannot lead to another site.
    """
    if request.query:
        return f"?{percent_encode(request.query, _SAFE_IN_A_URL)}"
    # The path as it was sent, where the server has it, since only there is an escaped slash still escaped.
    sent = request.raw_path().rpartition("/")[2]
    if not (sent or request.given_path) and request.mount:
        sent = request.mount.rpartition("/")[2]
    return "./" + (percent_encode(sent, "!$%&'()*+,:;=@[]") if sent else request.path.rpartition("/")[2])
