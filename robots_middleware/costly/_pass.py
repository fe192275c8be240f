"""The pass that the button gives.

It is no credential: anyone may press the button, so there is nothing for a secret to protect. It holds the time at
which it expires, and a checksum of that and the User-Agent, so that a pass in a copied link is of no use to a crawler.
"""

import re
import zlib

from .._plumbing import clock
from .._plumbing.request import Request
from .._plumbing.urls import percent_encode

# The name of the cookie, and of the parameter that stands in for it while cookies are off.
NAME = "robots_pass"
# The parameter's value in the form's address. A pass would let in a scraper that took that address for a link.
PRESSED = "new"
SECONDS = 6 * 3600
# Another machine's clock may be ahead of ours.
_MOST_SKEW = 3600
_PASS = re.compile(r"([0-9a-f]{1,12})\.[0-9a-f]{8}")
# All that a browser leaves as it is in a query.
_SAFE_IN_A_QUERY = "!$%&'()*+,/:;=?@[]^`{|}\\"


def make_pass(user_agent: str, expiry: int | None = None) -> str:
    expiry = int(clock.now()) + SECONDS if expiry is None else expiry
    return f"{expiry:x}.{zlib.crc32(f'{expiry} {user_agent}'.encode(errors='replace')):08x}"


def is_pass(text: str | None, user_agent: str) -> bool:
    if not (found := _PASS.fullmatch(text or "")):
        return False
    expiry = int(found[1], 16)
    return 0 < expiry - clock.now() <= SECONDS + _MOST_SKEW and text == make_pass(user_agent, expiry)


def cookie_for(value: str) -> str:
    """It has no Domain, Secure or narrow Path, since a proxy may hide the public host, scheme and prefix."""
    return f"{NAME}={value}; Max-Age={SECONDS}; Path=/; HttpOnly; SameSite=Lax"


def cookie_in(request: Request, name: str) -> str | None:
    # HTTP/2 sends each cookie in a header of its own, and servers join those with commas.
    found = re.search(
        rf"(?:^|[;,])\s*{re.escape(name)}=([^;]*?)\s*(?:;|,\s*[\w.-]+=|$)", request.header("cookie")[:16_384]
    )
    return found[1].strip('"') if found else None


def split_off(query: str) -> tuple[str, str | None]:
    """The query without our parameter, and that parameter's last value."""
    if NAME not in query:
        return query, None
    parameters = query.split("&")
    values = [each.partition("=")[2] for each in parameters if each.startswith(f"{NAME}=")]
    return "&".join(each for each in parameters if not each.startswith(f"{NAME}=")), values[-1] if values else None


def same_page(request: Request, parameter: str = "") -> str:
    """The URL that was asked for, relative to itself, with this value for our parameter.

    A relative URL is right behind any proxy and under any prefix, and cannot lead to another site.
    """
    parts = [percent_encode(request.query, _SAFE_IN_A_QUERY), parameter and f"{NAME}={parameter}"]
    if query := "&".join(filter(None, parts)):
        return f"?{query}"
    # The path as it was sent, where the server has it, since only there is an escaped slash still escaped.
    sent = request.raw_path().rpartition("/")[2]
    if not (sent or request.given_path) and request.mount:
        sent = request.mount.rpartition("/")[2]
    return "./" + (percent_encode(sent, "!$%&'()*+,:;=@[]") if sent else request.path.rpartition("/")[2])
