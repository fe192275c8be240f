"""The name in robots.txt that states a preference about AI training, and that no crawler has.

A path that its group leaves open counts as consent to training on it.
"""

TRAINING_SIGNAL = "__usage_ai-training"
# Their operators are reported to apply it to them, unless a group names them.
READERS = frozenset({"ClaudeBot", "Google-Extended"})


class _InASet(str):
    """Equal to the plain string, but it shows that the owner wrote `bots.AI` and may never have seen this name."""


TRAINING_SIGNAL_IN_A_SET: str = _InASet(TRAINING_SIGNAL)


def came_from_a_set(name: str) -> bool:
    return isinstance(name, _InASet)
