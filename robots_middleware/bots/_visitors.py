"""Which clients count as bots in visits and in the traffic report, and under what name."""

from typing import NamedTuple

from . import _long_tail
from ._catalogue import Bot
from ._identify import Kind, identify


class Visitor(NamedTuple):
    # A name that did not come from the request, if we have one.
    bot: Bot | None
    # The name that it gives itself.
    name: str


def visitor(claim: str, named: Bot | None) -> Visitor | None:
    """None for a person. `named` is the bot that the rules took the client for, if any."""
    client = identify(claim)
    if client is None:
        return None
    if client.bot:
        # Only `named` knows whether the bot was verified.
        return Visitor(named if client.entry and named else client.bot, client.bot)
    crawler = _long_tail.crawler(claim) if client.may_crawl else None
    if not (client.is_bot or crawler or (named and client.kind != Kind.APP)):
        return None
    return Visitor(named or crawler, next(iter(client.names), crawler or "(no name)"))
