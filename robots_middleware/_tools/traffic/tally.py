"""Counts a log's requests, bot by bot, as the policy judges them."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from ..._plumbing.request import MAX_USER_AGENT, Imagined
from ..._plumbing.urls import is_plain_path, routed, target_of
from ..._site.group_match import GroupMatch, Why, judge
from ..._site.matcher import Matcher
from ...bots._catalogue import Bot, catalogue
from ...bots._identify import identify
from ...bots._visitors import visitor
from ...robots_txt._lines import Line
from ..apps import AppTarget, SiteView
from .layouts import Entry, NoUserAgent, Parser
from .ledger import Ledger
from .privacy import unreadable_line_to_show, without_addresses
from .referrals import operator_of

# Past these, the least frequent are forgotten.
MOST_UNKNOWN_BOTS, MOST_PATHS = 2000, 100_000
LONGEST_PATH, LONGEST_NAME = 200, 60
UNREADABLE_SHOWN = 5
OTHER_UNKNOWN = "(other unknown bots)"
_MOST_CACHED = 20_000
_MOST_PERIODS = 20_000
_FORGOTTEN_BITS = 1 << 24


class BotTally:
    def __init__(self, name: str, bot: Bot | None, *, known: bool, may_crawl: bool = False) -> None:
        self.name, self.known, self.may_crawl = name, known, may_crawl
        self.operator, self.purpose = (bot.operator, bot.purpose) if bot else (None, None)
        # False if some of its earlier requests may have gone to OTHER_UNKNOWN.
        self.exact = True
        self.is_named = False
        self.requests = self.bytes = self.timed = self.robots_txt = self.would_refuse = self.bytes_saved = 0
        self.seconds = 0.0
        self.statuses: dict[int, int] = {}
        self.paths: dict[str, int] = {}
        self.paths_exact = True
        self.broken: dict[Line, int] = {}
        # For a search engine: its errors and refusals on allowed URLs, by status, each with a count and one path.
        self.failures: dict[int, tuple[int, str]] = {}

    def absorb(self, other: "BotTally") -> None:
        for name in ("requests", "bytes", "timed", "robots_txt", "would_refuse", "bytes_saved", "seconds"):
            setattr(self, name, getattr(self, name) + getattr(other, name))
        self.statuses = Counter(self.statuses) + Counter(other.statuses)
        self.broken = Counter(self.broken) + Counter(other.broken)
        self.paths_exact = False


class _Case(NamedTuple):
    """One User-Agent on one host."""

    tally: BotTally
    view: SiteView
    group_match: GroupMatch
    # Its number in the ledger, if it has a Crawl-delay.
    crawl: int | None
    is_verifiable: bool


class Tally:
    def __init__(self, target: AppTarget, ledger: Ledger, *, since: float, until: float, verify: bool) -> None:
        self.bots: dict[str, BotTally] = {}
        self.other_requests = self.other_bytes = self.unreadable = self.outside_period = 0
        self.without_user_agent = self.empty_user_agents = 0
        self.unreadable_examples: list[str] = []
        self.first, self.last = float("inf"), float("-inf")
        self.referrals: Counter[str] = Counter()
        # Bots' requests by period and purpose. A period is an hour, unless the log spans years.
        self.period, self.timeline = 3600, defaultdict[tuple[int, str | None], int](int)
        # The number that a bot on one host, with its Crawl-delay, has in the ledger.
        self.crawls: dict[tuple[BotTally, str, float], int] = {}
        self._rulebooks: dict[SiteView, Matcher] = {}
        self._target, self._ledger, self._verify = target, ledger, verify
        self._since, self._until = since, until
        self._browsers: set[str] = set()
        self._cases: dict[tuple[str, str], _Case | None] = {}
        self._paced: list[tuple[float, int]] = []
        self._unknown = self._paths = 0
        self._numbers = itertools.count()
        self._forgotten = bytearray(_FORGOTTEN_BITS // 8)

    @property
    def requests(self) -> int:
        return self.other_requests + sum(bot.requests for bot in self.bots.values())

    def new_parser(self) -> Parser:
        # With --verify, browsers' addresses are needed too.
        return Parser(() if self._verify else self._browsers)

    def add(self, lines: Iterable[str], parser: Parser) -> None:
        parse, browsers, since, until = parser.parse, self._browsers, self._since, self._until
        times: list[float] = []
        referers: list[str] = []
        other_bytes = 0
        for line in lines:
            try:
                entry = parse(line)
            except ValueError as error:
                self._add_unreadable(line, error)
                continue
            if entry is None:
                continue
            when, agent, _, size, referer, _, _, _, address, _ = entry
            if not since <= when < until:
                self.outside_period += 1
                continue
            times.append(when)
            if agent in browsers or not self._add_bot(entry):
                other_bytes += size
                referers.append(referer)
                if self._verify:
                    self._ledger.add("browsers", _storable(address), hash(agent))
        self.other_requests += len(referers)
        self.other_bytes += other_bytes
        self._ledger.add_paced(self._paced)
        self._paced.clear()
        self._widen_timeline()
        self.first, self.last = min([self.first, *times]), max([self.last, *times])
        for referer, count in Counter(referers).items():
            if operator := operator_of(referer.partition("://")[2][:100].partition("/")[0]):
                self.referrals[operator] += count

    def _is_browser(self, agent: str) -> bool:
        if agent in ("", "-"):
            self.empty_user_agents += 1
            return True
        if identify(agent):
            return False
        if len(self._browsers) >= _MOST_CACHED:
            self._browsers.clear()
        self._browsers.add(agent)
        return True

    def _add_unreadable(self, line: str, error: ValueError) -> None:
        self.unreadable += 1
        self.without_user_agent += isinstance(error, NoUserAgent)
        if len(self.unreadable_examples) < UNREADABLE_SHOWN:
            self.unreadable_examples.append(unreadable_line_to_show(line.strip()[:300])[:LONGEST_PATH])

    def _add_bot(self, entry: Entry) -> bool:
        """False if the client is no bot after all."""
        when, agent, status, size, _, method, target, host, address, seconds = entry
        key = agent[:MAX_USER_AGENT], host[:300]
        case = self._cases.get(key)
        if case is None and (key in self._cases or self._is_browser(key[0]) or not (case := self._open_case(*key))):
            return False
        tally, view, group_match, crawl, is_verifiable = case
        if not is_plain_path(target):
            target = routed(target if target.startswith("/") else target_of(target))
        tally.requests += 1
        tally.bytes += size
        tally.statuses[status] = tally.statuses.get(status, 0) + 1
        self.timeline[int(when // self.period), tally.purpose] += 1
        if seconds is not None:
            tally.timed += 1
            tally.seconds += seconds
        path = target.partition("?")[0][:LONGEST_PATH]
        count = tally.paths[path] = tally.paths.get(path, 0) + 1
        if count == 1:
            self._note_new_path()

        if (rule := group_match.section.winner(target)) and not rule.allow:
            tally.broken[rule.line] = tally.broken.get(rule.line, 0) + 1
            is_breach = judge(group_match, target, method).breach
            if is_breach and not view.engine.is_exempt(Imagined(target, "", view.mount, host), view.matcher):
                tally.would_refuse += 1
                tally.bytes_saved += size
        elif status > 400 and tally.purpose == "search" and (status >= 500 or status in (401, 403, 429, 444, 451)):
            earlier, example = tally.failures.get(status, (0, path))
            # A failure on robots.txt keeps a search engine from the whole site.
            tally.failures[status] = earlier + 1, path if path == "/robots.txt" else example
        if path == "/robots.txt":
            tally.robots_txt += status < 500
        elif crawl is not None:
            self._paced.append((when, crawl))
        if tally.name == "Googlebot":
            self._ledger.add("fetched", hash((id(view.engine), target)))
        if self._verify and is_verifiable:
            self._ledger.add("claims", tally.name, _storable(address))
        return True

    def _open_case(self, agent: str, host: str) -> _Case | None:
        if len(self._cases) >= _MOST_CACHED:
            self._cases.clear()
        view, matcher = self._site_for(host)
        group_match, case = matcher.group_for(agent), None
        if seen := visitor(agent, group_match.bot):
            tally = self._tally_for(agent, without_addresses(seen.name)[:LONGEST_NAME], seen.bot)
            tally.is_named |= group_match.why in (Why.NAMED, Why.FALLBACK)
            # A log's times are mostly whole seconds, which say nothing about a shorter delay.
            has_delay = group_match.delay and group_match.delay >= 1 and tally.name != OTHER_UNKNOWN
            crawl = self._crawl_number(tally, host, group_match.delay) if has_delay and group_match.delay else None
            entry = catalogue().get(tally.name.lower()) if tally.known else None
            case = _Case(tally, view, group_match, crawl, bool(entry and entry.proof))
        self._cases[agent, host] = case
        return case

    def _crawl_number(self, tally: BotTally, host: str, delay: float) -> int | None:
        key = tally, host.lower(), delay
        # A log may name any number of hosts.
        return (
            self.crawls.setdefault(key, next(self._numbers))
            if len(self.crawls) < _MOST_CACHED
            else self.crawls.get(key)
        )

    def _site_for(self, host: str) -> tuple[SiteView, Matcher]:
        view = self._target.shared_view(host)
        if view not in self._rulebooks:
            # The long tail is always asked, since the report says what enforcement would do even where it is off.
            self._rulebooks[view] = Matcher(view.matcher.sections, long_tail=True)
        return view, self._rulebooks[view]

    def _tally_for(self, agent: str, name: str, bot: Bot | None) -> BotTally:
        client = identify(agent)
        known = bool(client and client.bot)
        # An unknown client's requests must not be counted as those of a catalogued bot that it is named like.
        key = name.lower() if known else f"?{name.lower()}"
        if key not in self.bots:
            if not known and self._unknown >= MOST_UNKNOWN_BOTS:
                self._forget_rare_bots()
            self.bots[key] = BotTally(str(name), bot, known=known, may_crawl=bool(client and client.may_crawl))
            bit = hash(key) % _FORGOTTEN_BITS
            self.bots[key].exact = known or not self._forgotten[bit // 8] >> bit % 8 & 1
            self._unknown += not known
        return self.bots[key]

    def _forget_rare_bots(self) -> None:
        others = self.bots.setdefault(OTHER_UNKNOWN, BotTally(OTHER_UNKNOWN, None, known=False))
        unknown = sorted((key for key in self.bots if key.startswith("?")), key=lambda key: self.bots[key].requests)
        for key in unknown[: len(unknown) // 2]:
            others.absorb(self.bots.pop(key))
            bit = hash(key) % _FORGOTTEN_BITS
            self._forgotten[bit // 8] |= 1 << bit % 8
        self._unknown -= len(unknown) // 2
        self._cases.clear()
        kept = set(self.bots.values())
        self.crawls = {crawl: number for crawl, number in self.crawls.items() if crawl[0] in kept}

    def _note_new_path(self) -> None:
        self._paths += 1
        if self._paths < MOST_PATHS:
            return
        # Bots with few paths keep them all, and the others share what room is left.
        room, tallies = MOST_PATHS // 2, sorted(self.bots.values(), key=lambda tally: len(tally.paths))
        for place, tally in enumerate(tallies):
            share = max(room // (len(tallies) - place), 10)
            if len(tally.paths) > share:
                tally.paths, tally.paths_exact = dict(Counter(tally.paths).most_common(share)), False
            room -= len(tally.paths)
        self._paths = sum(len(tally.paths) for tally in tallies)

    def _widen_timeline(self) -> None:
        if len(self.timeline) > _MOST_PERIODS * 5:
            wider = defaultdict[tuple[int, str | None], int](int)
            for (period, purpose), count in self.timeline.items():
                wider[period // 24, purpose] += count
            self.period, self.timeline = self.period * 24, wider


def _storable(address: str) -> str:
    return address[:60] if address.isascii() else ""
