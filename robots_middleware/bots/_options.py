"""The settings for refusing, verifying and throttling bots, and the decision that they lead to."""

import ipaddress
from collections.abc import Callable, Iterable, Mapping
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
    replaces its operator's address list. `timeout` is the longest that a request waits, in seconds.
    """

    def __init__(
        self, *, resolver: str | None = None, lists: Mapping[str, str] | None = None, timeout: float = 1.0
    ) -> None:
        require_extra("dns", "verify", "verify")
        self._resolver = None if resolver is None else _check_resolver(resolver)
        self._timeout = check_number(timeout, "timeout", 0.01, 10)
        if not isinstance(lists, Mapping | None):
            raise PolicyError(f"lists: expected a mapping of a bot's name to a URL, not {lists!r}")
        listed = [entry.bot for entry in catalogue().values() if entry.proof and entry.proof.list]
        self._lists = {}
        for token, url in (lists or {}).items():
            if str(token).lower() not in map(str.lower, listed):
                raise PolicyError(f"lists: {token!r} is not verified by a list; {suggest(str(token), listed)}")
            if not isinstance(url, str) or not split_url(url):
                raise PolicyError(f"lists[{token!r}]: expected an http or https URL, not {url!r}")
            self._lists[token.lower()] = url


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
        exempt: str | Iterable[str] = (),
        verify: bool | Verify = False,
        throttle: bool = False,
        on_decision: Callable[[Decision], object] | None = None,
    ) -> None:
        self._report_only = check_bool(report_only, "report_only")
        self._status = check_int(status, "status", 400, 599)
        patterns = [normalize_pattern(check_pattern(pattern, "exempt")) for pattern in as_strings(exempt, "exempt")]
        self._exempt_patterns = sorted({s for pattern in patterns for s in routed_spellings(pattern, generous=True)})
        self._verify = verify if isinstance(verify, Verify) else Verify() if check_bool(verify, "verify") else None
        self._throttle = check_bool(throttle, "throttle")
        if throttle:
            require_extra("limits", "throttle", "throttle")
        self._on_decision: Callable[[Decision], object] | None = check_callback(on_decision, "on_decision", "Decision")
