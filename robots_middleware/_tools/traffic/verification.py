"""--verify: which of a log's requests really came from the bots that they name."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from ipaddress import ip_address

from ..._plumbing.simulated_request import SimulatedRequest
from ..._plumbing.waiting import run
from ...bots._catalogue import Bot
from ...bots._options import Verify
from .cdn import is_a_cdns
from .ledger import Ledger

MOST_ADDRESSES = 5000


def verify_claims(ledger: Ledger, options: Verify) -> dict[str, Counter[bool | None]]:
    """For each bot, its requests by outcome: True for real, False for an impostor and None for unknown."""
    from ...bots._verify import MAX_LOOKUPS, Verifier

    verifier = Verifier(options, None)

    def outcome(claim: tuple[str, str, int, int]) -> bool | None:
        bot, address, _, browsers = claim
        try:
            ip_address(address)
        except ValueError:
            return None
        if is_a_cdns(address):
            return None
        verified = run(verifier.check(Bot(bot), SimulatedRequest("/", address=address), patience=10))
        # An address that several people's browsers come from is a proxy's.
        return None if verified is False and browsers > 1 else verified

    claims, outcomes = ledger.claims(MOST_ADDRESSES), dict[str, Counter[bool | None]]()
    with ThreadPoolExecutor(MAX_LOOKUPS // 2) as pool:
        for (bot, _, requests, _), verified in zip(claims, pool.map(outcome, claims), strict=True):
            outcomes.setdefault(bot, Counter())[verified] += requests
    return outcomes
