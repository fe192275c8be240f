"""Frozen sets of bots' names, by purpose, for use in a `Group`."""

SEARCH: frozenset[str]
AI_TRAINING: frozenset[str]
AI_SEARCH: frozenset[str]
AI_ASSISTANTS: frozenset[str]
AI: frozenset[str]
SEO: frozenset[str]
ADS: frozenset[str]
ARCHIVERS: frozenset[str]
PREVIEWS: frozenset[str]

__all__ = ["ADS", "AI", "AI_ASSISTANTS", "AI_SEARCH", "AI_TRAINING", "ARCHIVERS", "PREVIEWS", "SEARCH", "SEO"]

_PURPOSES = {
    "SEARCH": ("search",),
    "AI_TRAINING": ("ai-training",),
    "AI_SEARCH": ("ai-search",),
    "AI_ASSISTANTS": ("ai-assistant",),
    "AI": ("ai-training", "ai-search", "ai-assistant"),
    "SEO": ("seo",),
    "ADS": ("ads",),
    "ARCHIVERS": ("archiver",),
    "PREVIEWS": ("preview",),
}


def __getattr__(name: str) -> frozenset[str]:
    # The catalogue is read on first use, which keeps the package quick to import.
    if name not in _PURPOSES:
        raise AttributeError(f"bots has no set {name!r}; use one of {', '.join(_PURPOSES)}")
    from ._catalogue import tokens_for

    return tokens_for(*_PURPOSES[name])


def __dir__() -> list[str]:
    return __all__
