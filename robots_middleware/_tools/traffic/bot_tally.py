"""What is counted for each bot."""

from collections import Counter, defaultdict
from enum import Enum, auto

from ..._site.group_match import GroupMatch
from ...bots._catalogue import Bot
from ...robots_txt._lines import Line
from ..site_view import SiteView
from .cost import Cost, total_of

_MOST_EXAMPLES = 40


class Against(Enum):
    """How a request that was served goes against the owner's stated wishes."""

    # `enforce` refuses it.
    RULE = auto()
    # `enforce` would refuse it only if a group named the bot.
    RULE_FOR_EVERYONE = auto()
    DELAY = auto()


class Examples(dict[str, int]):
    """The most frequent of any number of texts, roughly."""

    def add(self, text: str) -> None:
        if text not in self and len(self) >= _MOST_EXAMPLES:
            for rare in sorted(self, key=self.__getitem__)[: _MOST_EXAMPLES // 2]:
                del self[rare]
        self[text] = self.get(text, 0) + 1


class Stay:
    """One bot on one site. `agent` is one of its User-Agents, and `match` the group that this obeys."""

    def __init__(self, agent: str, match: GroupMatch | None = None) -> None:
        self.agent, self.match = agent, match
        # A User-Agent and a target that went against each wish.
        self.examples: dict[Against, tuple[str, str]] = {}
        self.cost = Cost()
        self.against: dict[Against, Cost] = defaultdict(Cost)
        self.refused = self.would_refuse = self.other_methods = 0
        self.is_named = False


class BotTally:
    def __init__(self, name: str, bot: Bot | None, *, known: bool, may_crawl: bool = False) -> None:
        self.name, self.known, self.may_crawl = name, known, may_crawl
        self.operator, self.purpose = (bot.operator, bot.purpose) if bot else (None, None)
        # False if some of its earlier requests may have been counted with the other unknown bots.
        self.exact = True
        # The key is None for the lines whose site cannot be told.
        self.stays: dict[SiteView | None, Stay] = {}
        self.robots_txt = self.bytes_saved = self.disallowed_bytes = 0
        self.statuses: dict[int, int] = defaultdict(int)
        self.paths: dict[str, int] = {}
        self.paths_exact = True
        self.disallowed_paths = Examples()
        self.broken: dict[Line, int] = defaultdict(int)
        # For a search engine: its errors and refusals on allowed URLs, by status, and their paths.
        self.failures: Counter[int] = Counter()
        self.failed_paths: dict[int, Examples] = defaultdict(Examples)

    @property
    def cost(self) -> Cost:
        return total_of(stay.cost for stay in self.stays.values())

    def absorb(self, other: "BotTally") -> None:
        for name in ("robots_txt", "bytes_saved", "disallowed_bytes"):
            setattr(self, name, getattr(self, name) + getattr(other, name))
        for site, theirs in other.stays.items():
            stay = self.stays.setdefault(site, Stay(""))
            stay.cost.include(theirs.cost)
            stay.refused, stay.would_refuse = stay.refused + theirs.refused, stay.would_refuse + theirs.would_refuse
            if Against.RULE in theirs.against:
                stay.against[Against.RULE].include(theirs.against[Against.RULE])
        for status, requests in other.statuses.items():
            self.statuses[status] += requests
        for line, requests in other.broken.items():
            self.broken[line] += requests
        self.paths_exact = False
