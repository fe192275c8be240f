"""The settings for refusing, verifying and throttling bots, and the decision that they lead to."""

import ipaddress
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Literal, NamedTuple

from .._plumbing.errors import (
    PolicyError,
    as_strings,
    check_bool,
    check_callback,
    check_int,
    check_number,
    require_extra,
    suggest,
)
from .._plumbing.patterns import check_pattern, normalize_pattern, routed_spellings
from .._plumbing.signer import first_member
from .._plumbing.urls import split_host, split_url
from ._catalogue import Bot, catalogue

Reason = Literal["disallowed", "impostor", "throttled", "costly"]


class Decision(NamedTuple):
    """What the policy makes of one URL and one client. Read it by attribute: later releases may add some."""

    # By robots.txt.
    allowed: bool
    # By us. Always False in report-only mode.
    refused: bool
    # The winning line of robots.txt.
    rule: str | None
    bot: Bot | None
    # The directives that are known before the view runs.
    tags: tuple[str, ...]
    # Why the request is refused or, in report-only mode, would be.
    reason: Reason | None
    # With its query.
    path: str
    # Whether the URL is one of the policy's costly ones.
    costly: bool = False


class Verify:
    """Options for `Enforce(verify=...)`.

    `resolver` is a DNS server's address, with a port if it is not 53. `lists` maps a bot's name to a URL that
    replaces its operator's address list, and `keys` maps a signer's origin to the URL of its keys. `timeout` is the
    longest that a request waits, in seconds.
    """

    def __init__(
        self,
        *,
        resolver: str | None = None,
        lists: Mapping[str, str] | None = None,
        keys: Mapping[str, str] | None = None,
        timeout: float = 1.0,
    ) -> None:
        require_extra("dns", "verify", "verify")
        require_extra("http_message_signatures", "verify", "verify")
        self._resolver = None if resolver is None else _check_resolver(resolver)
        self._timeout = check_number(timeout, "timeout", 0.01, 10)
        listed = [entry.bot for entry in catalogue().values() if entry.proof and entry.proof.list]
        self._lists, self._keys = {}, {}
        for token, url in _check_urls(lists, "lists", "a bot's name"):
            if token.lower() not in map(str.lower, listed):
                raise PolicyError(f"lists: {token!r} is not verified by a list; {suggest(token, listed)}")
            self._lists[token.lower()] = url
        for origin, url in _check_urls(keys, "keys", "a signer's origin"):
            if not (signer := first_member(origin)[1]):
                raise PolicyError(f"keys: expected a signer's origin such as 'https://agent.example', not {origin!r}")
            self._keys[signer] = url
        self._arguments = {"resolver": resolver, "lists": lists, "keys": keys, "timeout": timeout}


def _check_urls(urls: object, argument: str, key_kind: str) -> Iterator[tuple[str, str]]:
    if not isinstance(urls, Mapping | None):
        raise PolicyError(f"{argument}: expected a mapping of {key_kind} to a URL, not {urls!r}")
    for key, url in (urls or {}).items():
        if not isinstance(url, str) or not split_url(url):
            raise PolicyError(f"{argument}[{key!r}]: expected an http or https URL, not {url!r}")
        yield str(key), url


def _check_resolver(resolver: object) -> tuple[str, int]:
    name, port = split_host(str(resolver)) or (str(resolver), None)
    try:
        return str(ipaddress.ip_address(name.strip("[]"))), port or 53
    except ValueError:
        raise PolicyError(f"resolver: expected an address such as '127.0.0.53:53', not {resolver!r}") from None


class Enforce:
    """How to refuse the bots that robots.txt disallows. `Policy(enforce=True)` means `Enforce()`."""

    def __init__(
        self,
        *,
        report_only: bool = False,
        status: int = 403,
        message: str | None = None,
        exempt: str | Iterable[str] = (),
        verify: bool | Verify = False,
        throttle: bool = False,
        on_decision: Callable[[Decision], object] | None = None,
    ) -> None:
        self._report_only = check_bool(report_only, "report_only")
        self._status = check_int(status, "status", 400, 599)
        if message is not None and not (isinstance(message, str) and message.strip()):
            raise PolicyError(f"message: expected the text of a refusal, not {message!r}")
        self._message = message and message.encode(errors="replace").decode().removesuffix("\n")
        exempt = list(as_strings(exempt, "exempt"))
        patterns = [normalize_pattern(check_pattern(pattern, "exempt")) for pattern in exempt]
        self._exempt_patterns = sorted({s for pattern in patterns for s in routed_spellings(pattern, generous=True)})
        self._verify = verify if isinstance(verify, Verify) else Verify() if check_bool(verify, "verify") else None
        self._throttle = check_bool(throttle, "throttle")
        if throttle:
            require_extra("limits", "throttle", "throttle")
        self._on_decision: Callable[[Decision], object] | None = check_callback(on_decision, "on_decision", "Decision")
        # For the traffic report, whose remedy repeats them.
        self._arguments: dict[str, object] = {"status": status, "message": message, "exempt": exempt or ()}
        self._arguments |= {"verify": verify, "throttle": throttle, "on_decision": on_decision}
