"""Signs requests as the Web Bot Auth draft says, without the library that verifies them."""

import base64
import hashlib
import json
import time

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey


def unpadded(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


class Key:
    def __init__(self):
        self.private = Ed25519PrivateKey.generate()
        self.jwk = {"crv": "Ed25519", "kty": "OKP", "x": unpadded(self.private.public_key().public_bytes_raw())}
        self.thumbprint = unpadded(hashlib.sha256(json.dumps(self.jwk, separators=(",", ":")).encode()).digest())

    def sign(self, agent, covered=None, *, age=0, life=3600, label="sig1", **details):
        """The three headers. `covered` maps each component, as Signature-Input spells it, to its value."""
        member, is_dictionary, value = agent.partition("=")
        own = {f'"signature-agent";key="{member}"': value} if is_dictionary else {'"signature-agent"': agent}
        covered = {name: text for name, text in ({'"@authority"': "site.test"} | own | (covered or {})).items() if text}
        created = int(time.time()) - age
        details = {"created": created, "expires": created + life, "keyid": self.thumbprint, "tag": TAG} | details
        described = f"({' '.join(covered)})" + "".join(f";{k}={json.dumps(v)}" for k, v in details.items() if v)
        base = "\n".join(f"{name}: {text}" for name, text in (covered | {'"@signature-params"': described}).items())
        signature = base64.b64encode(self.private.sign(base.encode())).decode()
        return {
            "signature_agent": agent,
            "signature_input": f"{label}={described}",
            "signature": f"{label}=:{signature}:",
        }


TAG = "web-bot-auth"


def key_set(*jwks):
    return json.dumps({"keys": jwks}).encode()
