"""The keys of a mapping by host, and which of them a host matches."""

from collections.abc import Iterator, Mapping
from typing import TypeVar

from .._plumbing.errors import PolicyError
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
