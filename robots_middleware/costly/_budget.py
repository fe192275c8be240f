"""The time that clients without a pass may spend on costly URLs in this worker.

It is one balance, which grows by a second each second, up to a limit. A running request spends 1 / `budget` seconds of
it each second. So a page that takes a minute is paid for while it runs, and hosts with different budgets can share it.
"""

import math

from ._saved_state import State

# What applies in an overload, unless the owner gave a number.
DEFAULT_BUDGET = 0.25
# What a quiet worker saves up. At the default budget it pays for three seconds: a person's three slow searches.
MOST_SAVED = 12.0
# A larger debt is forgiven, so that nobody sees the button a minute after a flood.
LONGEST_DEBT = 55.0
# The seconds of work that are set aside for each running request. Without it, an async worker would let in a flood's
# first hundred requests before the first had cost anything.
_RESERVE = 0.25


def settle(state: State, now: float) -> None:
    balance = state.balance + max(now - state.time, 0) * (1 - state.spending)
    state.balance, state.time = min(max(balance, -LONGEST_DEBT), MOST_SAVED), now


def seconds_until_room(state: State, budget: float) -> int:
    """0 if a request may run now."""
    # Twelve seconds of a large budget would be a long queue.
    state.balance = min(state.balance, 3 + 3 / budget)
    shortfall = state.spending * _RESERVE - state.balance
    return 0 if shortfall < 0 else min(max(math.ceil(shortfall), 1), 60)
