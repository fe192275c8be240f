"""Checks an agent's signature (Web Bot Auth). A bad one proves nothing, since a proxy may have changed the request."""

import base64
import hashlib
import json
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any, NamedTuple
from urllib.parse import quote

import http_sf
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from http_message_signatures import HTTPMessageSignaturesException, HTTPMessageVerifier, MappingKeyResolver, algorithms

from .._plumbing import clock
from .._plumbing.fetch import fetch
from .._plumbing.reloading import Reloading
from .._plumbing.request import Request
from .._plumbing.signer import first_member, name_of, signer_in
from .._plumbing.waiting import Steps
from ._catalogue import Bot, by_signer

KEYS_PATH = "/.well-known/http-message-signatures-directory"
KEYS_REFRESH, KEYS_TOO_OLD = 3600, 7 * 24 * 3600
# A key that we lack may be a new one. No client can make us ask for the keys more often than this.
LOOK_FOR_NEW_KEY = 60
MAX_KEYS_BYTES = 100_000
MAX_HEADER = 4096
TAG = "web-bot-auth"


class _Key(NamedTuple):
    public: Ed25519PublicKey
    not_before: float
    expires: float


class _Signature(NamedTuple):
    label: str
    key_id: str
    # The headers and derived components that it covers.
    covered: list[str]


class Signatures:
    def __init__(self, owners_urls: Mapping[str, str]) -> None:
        self._urls = {signer: f"https://{signer}{KEYS_PATH}" for signer in by_signer()} | dict(owners_urls)
        self._keys = {s: Reloading[dict[str, _Key]](f"the keys of {s}", KEYS_REFRESH, hang=30) for s in self._urls}

    def prove(self, bot: Bot, request: Request) -> Steps[bool]:
        """Whether the request is signed by this bot's own signer. At most one signature is checked."""
        signer = signer_in(request.claim)
        own_name = by_signer()[signer].bot if signer in by_signer() else name_of(signer)
        if signer not in self._urls or bot.lower() != own_name.lower() or not (signature := _signature_in(request)):
            return False
        keys, url = self._keys[signer], self._urls[signer]
        is_new = keys.loaded and signature.key_id not in keys.loaded.value
        yield from keys.get(lambda: _download(url), not_before=clock.steady() - LOOK_FOR_NEW_KEY if is_new else 0)
        if not (loaded := keys.loaded) or clock.steady() - loaded.finished > KEYS_TOO_OLD:
            return False
        key = loaded.value.get(signature.key_id)
        return bool(key and key.not_before <= clock.now() < key.expires and _verifies(request, signature, key))


def _signature_in(request: Request) -> _Signature | None:
    """The first that has what the draft requires: an expiry, and our host and its signer among what it covers."""
    inputs, signatures = request.header("signature-input"), request.header("signature")
    if max(len(inputs), len(signatures)) > MAX_HEADER:
        return None
    try:
        described, signed = (_dictionary(header) for header in (inputs, signatures))
    except ValueError:
        return None
    member = first_member(request.header("signature-agent"))[0]
    for label, (items, details) in described.items():
        is_complete = details.get("tag") == TAG and {"created", "expires", "keyid"} <= details.keys()
        if is_complete and isinstance(items, list) and isinstance(signed.get(label, [None])[0], bytes):
            covered = [str(name) for name, _ in items]
            covers_signer = any(name == "signature-agent" and how.get("key", member) == member for name, how in items)
            if covers_signer and ("@authority" in covered or "@target-uri" in covered):
                return _Signature(label, str(details["keyid"]), covered)
    return None


def _dictionary(header: str) -> Any:
    return http_sf.parse(header.encode("ascii"), tltype="dictionary")


def _verifies(request: Request, signature: _Signature, key: _Key) -> bool:
    names = [name for name in (*signature.covered, "signature", "signature-input") if not name.startswith("@")]
    target = (request.raw_path() or quote(request.given_mount + request.given_path)) + "?" * bool(request.query)
    message = SimpleNamespace(
        method=request.method(),
        url=f"{request.scheme()}://{request.host()}{target}{request.query}",
        headers={name: value for name in names if (value := request.header(name))},
    )
    resolver = MappingKeyResolver(public_keys={signature.key_id: key.public}, private_keys={})
    verifier = HTTPMessageVerifier(signature_algorithm=algorithms.ED25519, key_resolver=resolver)
    try:
        return bool(verifier.verify(message, max_age=None, expect_tag=TAG, expect_label=signature.label))
    except HTTPMessageSignaturesException:
        return False


def _download(url: str) -> dict[str, _Key]:
    """By thumbprint, as the draft has it, and by `kid`, as Google does."""
    response = fetch(url, limit=MAX_KEYS_BYTES + 1, timeout=10)
    if response.status != 200 or len(response.body) > MAX_KEYS_BYTES:
        raise OSError(f"status {response.status}" if response.status != 200 else f"over {MAX_KEYS_BYTES:,} bytes")
    by_kid, by_thumbprint = {}, {}
    for jwk in json.loads(response.body)["keys"]:
        if (jwk.get("kty"), jwk.get("crv")) == ("OKP", "Ed25519"):
            public = Ed25519PublicKey.from_public_bytes(base64.urlsafe_b64decode(jwk["x"] + "=="))
            key = _Key(public, _seconds(jwk.get("nbf", 0)), _seconds(jwk.get("exp", "inf")))
            essence = json.dumps({name: jwk[name] for name in ("crv", "kty", "x")}, separators=(",", ":"))
            thumbprint = base64.urlsafe_b64encode(hashlib.sha256(essence.encode()).digest()).decode().rstrip("=")
            by_kid[str(jwk.get("kid", thumbprint))] = by_thumbprint[thumbprint] = key
    return by_kid | by_thumbprint


def _seconds(time: str | float) -> float:
    """Some sets give milliseconds, which as seconds would be thousands of years away."""
    return float(time) / 1000 if float(time) > 1e11 else float(time)
