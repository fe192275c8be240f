"""--verify: which of a log's requests really came from the bots that they name."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from ipaddress import ip_address, ip_network

from ..._plumbing.request import Imagined
from ..._plumbing.waiting import run
from ...bots._catalogue import Bot
from ...bots._options import Verify
from .ledger import Ledger

MOST_ADDRESSES = 5000
# Cloudflare's and Fastly's published ranges. Behind them, a log has their address in place of the bot's.
_CDN = """
173.245.48.0/20 103.21.244.0/22 103.22.200.0/22 103.31.4.0/22 141.101.64.0/18 108.162.192.0/18 190.93.240.0/20
188.114.96.0/20 197.234.240.0/22 198.41.128.0/17 162.158.0.0/15 104.16.0.0/13 104.24.0.0/14 172.64.0.0/13 131.0.72.0/22
2400:cb00::/32 2606:4700::/32 2803:f800::/32 2405:b500::/32 2405:8100::/32 2a06:98c0::/29 2c0f:f248::/32
23.235.32.0/20 43.249.72.0/22 103.244.50.0/24 103.245.222.0/23 103.245.224.0/24 104.156.80.0/20 140.248.64.0/18
140.248.128.0/17 146.75.0.0/17 151.101.0.0/16 157.52.64.0/18 167.82.0.0/17 167.82.128.0/20 167.82.160.0/20
167.82.224.0/20 172.111.64.0/18 185.31.16.0/22 199.27.72.0/21 199.232.0.0/16 2a04:4e40::/32 2a04:4e42::/32
"""


def verify_claims(ledger: Ledger, options: Verify) -> dict[str, Counter[bool | None]]:
    """For each bot, its requests by outcome: True for real, False for an impostor and None for unknown."""
    from ...bots._verify import MAX_LOOKUPS, Verifier

    verifier, networks = Verifier(options, None), list(map(ip_network, _CDN.split()))

    def outcome(claim: tuple[str, str, int, int]) -> bool | None:
        bot, address, _, browsers = claim
        try:
            if any(ip_address(address) in network for network in networks):
                return None
        except ValueError:
            return None
        verified = run(verifier.check(Bot(bot), Imagined("/", address=address), patience=10))
        # An address that several people's browsers come from is a proxy's.
        return None if verified is False and browsers > 1 else verified

    claims, outcomes = ledger.claims(MOST_ADDRESSES), dict[str, Counter[bool | None]]()
    with ThreadPoolExecutor(MAX_LOOKUPS // 2) as pool:
        for (bot, _, requests, _), verified in zip(claims, pool.map(outcome, claims), strict=True):
            outcomes.setdefault(bot, Counter())[verified] += requests
    return outcomes
