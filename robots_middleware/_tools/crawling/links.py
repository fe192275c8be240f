"""Resolves links as a browser does, and tells those that are better left alone."""

import re
from collections.abc import Callable

from ..._plumbing.urls import percent_encode
from ..cli_extra import library

_PRINTABLE = bytes(range(32, 127)).decode() + "\t\r\n"
# For a URL that no search engine would ask for. A careless app may act on a GET of it.
may_act = re.compile(
    r"(?i)(?<![a-z])(?:(?:un|re|de)?(?:activate|publish|subscribe|send|set|start|build|index|fresh|sync|follow|lock)"
    r"|delete|remove|destroy|clear|purge|flush|wipe|drop|cancel|toggle|enable|disable|approve|reject|revoke|confirm"
    r"|archive|import|migrate|trigger|run|cron|add|create|update|vote|shutdown|log.?out|sign.?out)(?![a-z])"
).search


def resolve(base: str, href: str) -> str:
    """The whole URL without its fragment. Empty if there is none, as in `http://[`."""
    join_url: Callable[[str, str], str] = library("ada_url").join_url
    try:
        # A header may hold bytes that are not UTF-8, which the parser does not take.
        return join_url(base, href if href.isascii() else percent_encode(href, _PRINTABLE)).partition("#")[0]
    except ValueError:
        return ""
