"""Resolves links as a browser does."""

from ada_url import join_url

from ..._plumbing.urls import percent_encode

_PRINTABLE = bytes(range(32, 127)).decode() + "\t\r\n"


def resolve(base: str, href: str) -> str:
    """The whole URL without its fragment. Empty if there is none, as in `http://[`."""
    try:
        # A header may hold bytes that are not UTF-8, which the parser does not take.
        return join_url(base, href if href.isascii() else percent_encode(href, _PRINTABLE)).partition("#")[0]
    except ValueError:
        return ""
