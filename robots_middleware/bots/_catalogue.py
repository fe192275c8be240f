"""The bots that we know by name, read from catalogue.toml."""

import os
import tomllib
from functools import cache
from typing import Any, NamedTuple

from .._plumbing.training_signal import TRAINING_SIGNAL, TRAINING_SIGNAL_IN_A_SET

# Only these are held to the `*` group.
CRAWLER_PURPOSES = frozenset({"search", "ai-training", "ai-search", "seo", "archiver", "crawler"})


class Bot(str):
    """The name of an identified bot. It is a string, so it compares with one and labels a metric.

    `verified` is True for the real bot, False for a proven impostor, and None when that is not known.
    """

    operator: str | None
    purpose: str | None
    verified: bool | None

    def __new__(
        cls, token: str, operator: str | None = None, purpose: str | None = None, verified: bool | None = None
    ) -> "Bot":
        bot = super().__new__(cls, token)
        bot.operator, bot.purpose, bot.verified = operator, purpose, verified
        return bot

    @property
    def token(self) -> str:
        return str(self)


class Proof(NamedTuple):
    domains: tuple[str, ...] = ()
    doubtful: tuple[str, ...] = ()
    list: str | None = None
    only_confirms: bool = False


class Entry(NamedTuple):
    """Group names are in lower case."""

    bot: Bot
    fallback: tuple[str, ...] = ()
    maybe: tuple[str, ...] = ()
    ignores_star: bool = False
    control_only: bool = False
    sent_as: str | None = None
    proof: Proof | None = None
    signers: tuple[str, ...] = ()
    also: tuple[str, ...] = ()
    in_browser: bool = False


def _tuples(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(map(str.lower, value)) if isinstance(value, list) else value for key, value in fields.items()}


@cache
def _file() -> dict[str, Any]:
    with open(os.path.join(os.path.dirname(__file__), "catalogue.toml"), "rb") as file:
        return tomllib.load(file)


@cache
def catalogue() -> dict[str, Entry]:
    """By lower-case name."""
    proofs = {name: Proof(**_tuples(fields)) for name, fields in _file()["proofs"].items()}
    entries = {}
    for purpose, bots in _file().items():
        for token, written in bots.items() if purpose not in ("proofs", "other", "not-ai") else ():
            fields = _tuples(written)
            bot = Bot(token, fields.pop("operator"), purpose)
            proof = proofs[fields.pop("proof")] if "proof" in fields else None
            entries[token.lower()] = Entry(bot, proof=proof, **fields)
    return entries


@cache
def by_name_sent() -> dict[str, Entry]:
    """By each lower-case name that stands for a bot in a User-Agent."""
    return {name: entry for key, entry in catalogue().items() for name in (key, *entry.also)}


@cache
def by_signer() -> dict[str, Entry]:
    return {signer: entry for entry in catalogue().values() for signer in entry.signers}


@cache
def tools() -> dict[str, Bot]:
    """By lower-case name."""
    return {name.lower(): Bot(name, None, "tool") for name in _file()["other"]["tools"]}


@cache
def peoples_names() -> frozenset[str]:
    """In lower case."""
    return frozenset(map(str.lower, _file()["other"]["people"]))


@cache
def tokens_for(*purposes: str) -> frozenset[str]:
    tokens = (entry.bot.token for entry in catalogue().values() if entry.bot.purpose in purposes)
    return frozenset(TRAINING_SIGNAL_IN_A_SET if token == TRAINING_SIGNAL else token for token in tokens)
