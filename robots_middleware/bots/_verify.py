"""Tells a real bot from an impostor. Whatever cannot be proved either way is unknown, and unknown is served."""

import json
import re
import threading
from concurrent.futures import Future
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import dns.resolver

from .._plumbing import clock
from .._plumbing.errors import log
from .._plumbing.fetch import fetch
from .._plumbing.reloading import Reloading
from .._plumbing.request import Request
from .._plumbing.waiting import PerProcess, Steps, Wait, start
from ._catalogue import Bot, Proof, catalogue
from ._options import Verify
from ._signatures import Signatures

if TYPE_CHECKING:
    from .._plumbing.redis import SharedRedis

Address: TypeAlias = IPv4Address | IPv6Address
Networks: TypeAlias = list[IPv4Network | IPv6Network]

MAX_LOOKUPS = 16
MAX_CACHED = 10_000
KEEP_CONFIRMED, KEEP_DISPROVED, KEEP_UNKNOWN = 6 * 3600, 600, 30
LIST_REFRESH, LIST_TOO_OLD = 3600, 24 * 3600
MAX_LIST_BYTES = 2_000_000

_ADDRESS_HEADERS = ("x-forwarded-for", "forwarded", "x-real-ip", "cf-connecting-ip", "true-client-ip")
_PROXY_HEADERS = ("via", "x-forwarded-proto", "x-forwarded-host", "cdn-loop")


class _Lookup(NamedTuple):
    # The operator's domain that the address belongs to; empty for none, and None if DNS gave no answer.
    domain: Future[str | None]
    started: float


class Verifier(PerProcess):
    def __init__(self, options: Verify, redis: "SharedRedis | None") -> None:
        self._options = options
        self._redis = redis
        self._signatures = Signatures(options._keys)
        proofs = {name: entry.proof for name, entry in catalogue().items() if entry.proof}
        self._domains = {domain for proof in proofs.values() for domain in proof.domains + proof.doubtful}
        self._list_urls = {name: options._lists.get(name, p.list) for name, p in proofs.items() if p.list}
        self._lists = {
            url: Reloading[Networks](f"the address list {url}", LIST_REFRESH, hang=30)
            for url in self._list_urls.values()
        }
        super().__init__()

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._lookups: dict[Address, _Lookup] = {}
        self._slots = threading.Semaphore(MAX_LOOKUPS)

    def check(self, bot: Bot, request: Request, patience: float = 0) -> Steps[bool | None]:
        """`patience` is how long to wait for an address list that has not been fetched yet."""
        if (yield from self._signatures.prove(bot, request)):
            return True
        entry = catalogue().get(bot.lower())
        if entry is None or entry.proof is None or (address := _own_address(request)) is None:
            return None
        is_real = yield from self._check_address(bot, entry.proof, address, patience)
        return None if is_real is False and entry.proof.only_confirms else is_real

    def _check_address(self, bot: Bot, proof: Proof, address: Address, patience: float) -> Steps[bool | None]:
        if proof.list:
            return (yield from self._check_list(self._list_urls[bot.lower()], address, patience))
        lookup = self._look_up(address)
        if lookup is None:
            return None
        if not lookup.domain.done():
            yield Wait(lookup.domain, lookup.started + self._options._timeout - clock.monotonic())
        domain = lookup.domain.result() if lookup.domain.done() else None
        return None if domain is None or domain in proof.doubtful else domain in proof.domains

    def _check_list(self, url: str, address: Address, patience: float) -> Steps[bool | None]:
        published = self._lists[url]
        yield from published.get(lambda: _download(url), patience=patience)
        loaded = published.loaded
        if loaded is None or clock.steady() - loaded.finished > LIST_TOO_OLD:
            return None
        return any(address in network for network in loaded.value)

    def _look_up(self, address: Address) -> _Lookup | None:
        with self._lock:
            lookup = self._lookups.get(address)
            if lookup and not (lookup.domain.done() and _is_expired(lookup)):
                return lookup
            if not self._slots.acquire(blocking=False):
                return None
            self._lookups.pop(address, None)
            if len(self._lookups) >= MAX_CACHED:
                del self._lookups[next(iter(self._lookups))]
            lookup = self._lookups[address] = _Lookup(start(lambda: self._domain_of(address)), clock.monotonic())
            return lookup

    def _domain_of(self, address: Address) -> str | None:
        redis, key = self._redis, f"dns:{address}"
        try:
            shared = redis and redis.attempt(lambda: redis.client.get(redis.key(key)))
            if isinstance(shared, bytes):
                return shared.decode()
            domain = self._resolve(address)
            if redis:
                redis.attempt(lambda: redis.client.set(redis.key(key), domain, ex=_lifetime(domain)))
            return domain
        except Exception as error:
            log.info("Could not verify %s: %r", address, error)
            return None
        finally:
            self._slots.release()

    def _resolve(self, address: Address) -> str:
        resolver = dns.resolver.Resolver(configure=self._options._resolver is None)
        if self._options._resolver:
            resolver.nameservers, resolver.port = [self._options._resolver[0]], self._options._resolver[1]
        resolver.lifetime = self._options._timeout
        if len(resolver.nameservers) > 1:
            # A silent server must leave time for the next, and for the forward look-up that follows.
            resolver.timeout = self._options._timeout / (len(resolver.nameservers) + 1)
        record_type = "A" if address.version == 4 else "AAAA"
        for name in _records(resolver, f"{address.reverse_pointer}.", "PTR")[:4]:
            # Whoever holds an address chooses its reverse name, so only operators' names are looked up.
            domain = next((domain for domain in self._domains if name.lower().endswith(f".{domain}.")), None)
            if domain and address in map(ip_address, _records(resolver, name, record_type)):
                return domain
        return ""


def _records(resolver: dns.resolver.Resolver, name: str, record_type: str) -> list[str]:
    try:
        answer = resolver.resolve(name, record_type)
    except (dns.resolver.NXDOMAIN, dns.resolver.NoAnswer):
        return []
    # The server that answered is asked first from now on.
    resolver.nameservers = sorted(resolver.nameservers, key=lambda server: server != answer.nameserver)
    return [record.to_text() for record in answer]


def _lifetime(domain: str | None) -> int:
    return KEEP_UNKNOWN if domain is None else KEEP_CONFIRMED if domain else KEEP_DISPROVED


def _is_expired(lookup: _Lookup) -> bool:
    return clock.monotonic() - lookup.started > _lifetime(lookup.domain.result())


def _download(url: str) -> Networks:
    response = fetch(url, limit=MAX_LIST_BYTES, timeout=10, https_redirects=3)
    if response.status != 200:
        raise OSError(f"status {response.status}")
    prefixes = json.loads(response.body)["prefixes"]
    networks = [ip_network(item.get("ipv4Prefix") or item["ipv6Prefix"], strict=False) for item in prefixes]
    if not networks:
        raise ValueError("the list is empty")
    return networks


def _parse_address(text: str) -> Address | None:
    text = text.strip(' "')
    with_port = re.fullmatch(r"\[(.*)\](?::\d+)?|([\d.]+):\d+", text)
    try:
        address = ip_address(with_port[1] or with_port[2] or "" if with_port else text)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def _own_address(request: Request) -> Address | None:
    """The address that the server gives, unless it is private or seems to be a proxy's.

    Forwarding headers are never believed. They only show whether the server has already applied them.
    """
    address = _parse_address(request.client_address())
    if address is None or not address.is_global:
        return None
    claims = [value[:200].partition(",")[0] for name in _ADDRESS_HEADERS if (value := request.header(name))]
    if not claims:
        return None if any(map(request.header, _PROXY_HEADERS)) else address
    first_hops = (re.sub(r"(?i)^.*\bfor=([^;]*).*$", r"\1", claim) for claim in claims)
    return address if all(_parse_address(hop) == address for hop in first_hops) else None
