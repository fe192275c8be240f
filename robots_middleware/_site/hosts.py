"""Chooses among the sites of a mapping of host to policy."""

from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import Generic, TypeVar

from .._plumbing.errors import PolicyError
from .._plumbing.request import Request
from .._plumbing.urls import DEFAULT_PORTS, ascii_host, split_host

T = TypeVar("T")


def check_host_key(key: object) -> str:
    text = key.strip() if isinstance(key, str) else ""
    if text == "*":
        return text
    parts = split_host(ascii_host(text.removeprefix("*.")))
    if parts is None:
        raise PolicyError(
            f"policy: the key {key!r} is not a host; write 'example.com', '*.example.com' or "
            "'example.com:8443', with no scheme or path"
        )
    name, port = parts
    return ("*." if text.startswith("*.") else "") + (f"{name}:{port}" if port else name)


def keys_for(scheme: str, host: str) -> Iterator[str]:
    """Every key that matches the host, the most specific first. The lone star is not among them."""
    if parts := split_host(host):
        labels, port = parts[0].split("."), parts[1] or DEFAULT_PORTS.get(scheme)
        for depth in range(len(labels)):
            name = ".".join(["*", *labels[depth:]] if depth else labels)
            yield from (f"{name}:{port}", name)


def most_specific(by_host: Mapping[str, T], scheme: str, host: str) -> T | None:
    return next((by_host[key] for key in keys_for(scheme, host) if key in by_host), None)


class Hosts(Generic[T]):
    def __init__(self, by_host: Mapping[str, T]) -> None:
        if "*" not in by_host:
            raise PolicyError("policy: a mapping of hosts needs the key '*', for every other host")
        self.by_host = by_host
        # Set if there is nothing to choose.
        self.only = by_host["*"] if len(by_host) == 1 else None
        self._choose: Callable[[str, str], T | None] = lru_cache(maxsize=1024)(
            lambda scheme, host: most_specific(by_host, scheme, host)
        )

    def any(self, test: Callable[[T], object]) -> bool:
        return any(map(test, self.by_host.values()))

    def for_request(self, request: Request) -> T:
        return self.choose(request.scheme(), request.host())

    def choose(self, scheme: str, host: str) -> T:
        # No valid host is this long, and the cache must not hold what a client may send.
        return self._choose(scheme, host[:300]) or self.by_host["*"]
