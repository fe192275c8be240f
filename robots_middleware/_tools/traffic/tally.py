"""Counts a log's requests, bot by bot, as the policy judges them."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache, lru_cache
from operator import itemgetter, not_
from typing import NamedTuple

from ..._engine.engine import Engine
from ..._plumbing.request import MAX_USER_AGENT
from ..._plumbing.simulated_request import SimulatedRequest
from ..._plumbing.urls import is_plain_path, routed, split_host, target_of
from ..._site.group_match import GroupMatch, Why, judge
from ..._site.matcher import Matcher
from ...bots._catalogue import Bot, catalogue
from ...bots._identify import identify
from ...bots._roles import Role, role_of
from ...bots._visitors import visitor
from ...robots_txt._lines import Line
from ...robots_txt._sections import Section
from ..apps import AppTarget
from ..site_view import SiteView
from .areas import REFUSALS, Areas
from .bot_tally import Against, BotTally, Stay
from .cost import Cost
from .fields import Entry
from .ledger import Ledger
from .privacy import without_addresses
from .timeline import Timeline

# Past these, the least frequent are forgotten.
MOST_UNKNOWN_BOTS, MOST_PATHS = 2000, 100_000
LONGEST_PATH, LONGEST_NAME = 200, 60
OTHER_UNKNOWN = "(other unknown bots)"
_MOST_CACHED = 20_000
_FORGOTTEN_BITS = 1 << 24
_TIME, _AGENT, _BYTES, _SECONDS = itemgetter(0), itemgetter(1), itemgetter(3), itemgetter(9)


class _Case(NamedTuple):
    """One User-Agent on one host."""

    tally: BotTally
    stay: Stay
    view: SiteView
    # The rules that it reads, and its group in the rules that enforcement holds it to.
    section: Section
    enforced: GroupMatch
    # The rules for `*`, if it is a bot that they do not hold.
    wished: Section | None
    # Its number in the ledger, if it has a Crawl-delay.
    crawl: int | None
    is_verifiable: bool


class Tally:
    def __init__(self, target: AppTarget, ledger: Ledger, *, since: float, until: float, verify: bool) -> None:
        self.bots: dict[str, BotTally] = {}
        self.others = Cost()
        self.requests = self.outside_period = self.empty_user_agents = self.without_host = self.of_other_hosts = 0
        self.has_queries = False
        self.timeline = Timeline()
        self.areas: dict[Engine, Areas] = {}
        # The number that a bot on one host, with its Crawl-delay, has in the ledger.
        self.crawls: dict[tuple[BotTally, str, float, Stay], int] = {}
        self._matchers: dict[SiteView, tuple[Matcher, Matcher]] = {}
        self._target, self._ledger, self._verify = target, ledger, verify
        self._has_one_site = bool(target.host or target.hosts.only)
        self._since, self._until = since, until
        self._browsers: set[str] = set()
        self._cases: dict[tuple[str, str | None], _Case | str] = {}
        self._judge_short = lru_cache(maxsize=_MOST_CACHED)(_judge_target)
        self._paced: list[tuple[float, int]] = []
        # Search engines' names and targets, by site.
        self._fetched: dict[int, list[tuple[str, str]]] = defaultdict(list)
        self._unknown = self._paths = 0
        self._numbers = itertools.count()
        self._forgotten = bytearray(_FORGOTTEN_BITS // 8)

    def add(self, read: list[Entry]) -> None:
        if self._target.hosts.is_open_ended:
            read = self._of_the_named_host(read)
        entries, times = read, list(map(_TIME, read))
        if times and not (self._since <= min(times) and max(times) < self._until):
            entries = [entry for entry in read if self._since <= entry[0] < self._until]
            times = list(map(_TIME, entries))
        self.outside_period += len(read) - len(entries)
        self.requests += len(entries)
        self.has_queries = self.has_queries or any("?" in entry[6] for entry in entries)
        is_browser = list(map(self._browsers.__contains__, map(_AGENT, entries)))
        by_kind: dict[str, list[Entry]] = defaultdict(list, browser=list(itertools.compress(entries, is_browser)))
        self._add_clients(itertools.compress(entries, map(not_, is_browser)), by_kind)
        others = by_kind["browser"] + by_kind["other"]
        timed = [seconds for seconds in map(_SECONDS, others) if seconds is not None]
        self.others.requests += len(others)
        self.others.bytes += sum(map(_BYTES, others))
        self.others.timed += len(timed)
        self.others.seconds += sum(timed)
        for _, agent, *_, address, _ in others if self._verify else ():
            self._ledger.add("browsers", _storable(address), hash(agent))
        self.timeline.add(times)
        self._ledger.add_paced(self._paced)
        self._paced.clear()
        while self._fetched:
            self._ledger.keep(*self._fetched.popitem())
        for kind, of_kind in by_kind.items():
            self._add_to_areas(of_kind, kind)

    def _of_the_named_host(self, read: list[Entry]) -> list[Entry]:
        """A report is about one tenant."""
        name = cache(lambda host: (split_host(host) or ("",))[0])
        wanted = name(self._target.view().host)
        kept = [entry for entry in read if not entry[7] or name(entry[7]) == wanted]
        self.of_other_hosts += len(read) - len(kept)
        return kept

    def _add_to_areas(self, entries: list[Entry], kind: str) -> None:
        by_host: dict[str | None, list[Entry]] = defaultdict(list)
        if self._target.hosts.only:
            by_host[""] = entries
        else:
            for entry in entries:
                by_host[entry[7]].append(entry)
            self.without_host += 0 if self._has_one_site else len(by_host.get(None, ()))
        for host, on_host in by_host.items():
            engine = self._target.choose("https", host or self._target.host)
            if engine not in self.areas:
                self.areas[engine] = Areas(self._ledger, engine.settings.costly)
            self.areas[engine].add(on_host, kind)

    def _add_clients(self, entries: Iterable[Entry], by_kind: dict[str, list[Entry]]) -> None:
        """Counts the bots' requests, and sorts all by their kind of client, as `Areas` names them."""
        cases, judge_short, by_period, period = self._cases, self._judge_short, self.timeline.bots, self.timeline.period
        for entry in entries:
            when, agent, status, size, _, method, target, host, address, seconds = entry
            if isinstance(case := cases.get((agent, host)) or self._case_for(agent, host), str):
                by_kind[case].append(entry)
                continue
            tally, stay, view, section, _, wished, crawl, is_verifiable = case
            target, path, broken = (judge_short if len(target) < LONGEST_PATH else _judge_target)(target, section)
            stay.cost.add(size, seconds)
            if method != "GET" and method != "HEAD":
                stay.other_methods += 1
            tally.statuses[status] += 1
            by_period[when // period, tally.purpose] += 1
            count = tally.paths[path] = tally.paths.get(path, 0) + 1
            self._paths += count == 1
            if broken:
                tally.broken[broken] += 1
            if broken or (wished and wished is not section and not wished.allows(target)):
                self._add_unwanted(case, entry, target)
            elif status > 400 and tally.purpose == "search":
                tally.failures[status] += 1
                tally.failed_paths[status].add(path)
            if path == "/robots.txt":
                tally.robots_txt += status < 400
            elif crawl is not None:
                self._paced.append((when, crawl))
            if is_verifiable:
                self._ledger.add("claims", tally.name, _storable(address))
            if tally.purpose == "search":
                self._fetched[id(view.engine)].append((tally.name, target))
            by_kind["search engine" if tally.purpose == "search" else "bot"].append(entry)
        if self._paths >= MOST_PATHS:
            self._forget_rare_paths()

    def _case_for(self, claim: str, host: str | None) -> _Case | str:
        """Or its kind of client, if it is no bot."""
        if claim in ("", "-"):
            self.empty_user_agents += 1
            return "other"
        key = claim if "\n" in claim[: MAX_USER_AGENT + 1] else claim[:MAX_USER_AGENT], host and host[:300]
        for known in self._browsers, self._cases:
            if len(known) >= _MOST_CACHED:
                known.clear()
        if not identify(key[0]):
            self._browsers.add(key[0])
            return "browser"
        return self._cases.get(key) or self._cases.setdefault(key, self._open_case(*key) or "other")

    def _add_unwanted(self, case: _Case, entry: Entry, target: str) -> None:
        _, agent, status, size, _, method, _, host, _, seconds = entry
        tally, stay, view = case[:3]
        tally.disallowed_bytes += size
        tally.disallowed_paths.add(target[:LONGEST_PATH])
        is_breach = judge(case.enforced, target, method).breach
        is_against_wishes = is_breach or (case.wished and method in ("GET", "HEAD") and not case.wished.allows(target))
        if not is_against_wishes or view.engine.is_exempt(
            SimulatedRequest(target, "", view.mount, host or ""), view.matcher
        ):
            return
        if is_breach:
            stay.would_refuse += 1
            tally.bytes_saved += size
        if status in REFUSALS or (view.settings.enforcer and status == view.settings.enforcer.options._status):
            stay.refused += 1
        else:
            wish = Against.RULE if is_breach else Against.RULE_FOR_EVERYONE
            stay.against[wish].add(size, seconds)
            stay.examples[wish] = agent, target

    def _open_case(self, agent: str, host: str | None) -> _Case | None:
        view = self._target.shared_view(host or "")
        published, stated = self._matchers_of(view)
        group, case = published.group_for(agent), None
        if seen := visitor(agent, group.bot):
            tally = self._tally_for(agent, without_addresses(seen.name)[:LONGEST_NAME], seen.bot)
            site = view if host is not None or self._has_one_site else None
            stay = tally.stays.get(site) or tally.stays.setdefault(site, Stay(agent, group))
            stay.is_named |= group.why in (Why.NAMED, Why.FALLBACK)
            # These are not refused for the lines that `costly` publishes.
            is_spared = stated is not published and role_of(agent.partition("\n")[0]) is not Role.PROGRAM
            enforced = stated.group_for(agent) if is_spared else group
            wished = None
            if group.why == Why.NAMED and stated.sections.as_written:
                wished = stated.group_for(agent).section
            elif group.why in (Why.STAR, Why.IGNORES_STAR) and not group.binding and tally.purpose != "ads":
                wished = stated.sections.everyone
            # A log's times are mostly whole seconds, which say nothing about a shorter delay.
            has_delay = group.delay and group.delay >= 1 and tally.name != OTHER_UNKNOWN
            crawl = self._crawl_number(tally, host or "", group.delay, stay) if has_delay and group.delay else None
            entry = catalogue().get(tally.name.lower()) if tally.known else None
            case = _Case(
                tally, stay, view, group.section, enforced, wished, crawl, bool(self._verify and entry and entry.proof)
            )
        return case

    def _crawl_number(self, tally: BotTally, host: str, delay: float, stay: Stay) -> int | None:
        key = tally, host.lower(), delay, stay
        # A log may name any number of hosts.
        return (
            self.crawls.setdefault(key, next(self._numbers))
            if len(self.crawls) < _MOST_CACHED
            else self.crawls.get(key)
        )

    def _matchers_of(self, view: SiteView) -> tuple[Matcher, Matcher]:
        """For the rules that crawlers read, with and without the lines of `costly`."""
        if view not in self._matchers:
            # The long tail is always asked, since the report says what enforcement would do even where it is off.
            published, stated = (Matcher(each.sections, long_tail=True) for each in (view.matcher, view.matcher.stated))
            self._matchers[view] = published, published if view.matcher.stated is view.matcher else stated
        return self._matchers[view]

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
        unknown = sorted((key for key in self.bots if key.startswith("?")), key=lambda key: self.bots[key].cost.weight)
        for key in unknown[: len(unknown) // 2]:
            others.absorb(self.bots.pop(key))
            bit = hash(key) % _FORGOTTEN_BITS
            self._forgotten[bit // 8] |= 1 << bit % 8
        self._unknown -= len(unknown) // 2
        self._cases.clear()
        kept = set(self.bots.values())
        self.crawls = {crawl: number for crawl, number in self.crawls.items() if crawl[0] in kept}

    def _forget_rare_paths(self) -> None:
        # Bots with few paths keep them all, and the others share what room is left.
        room, tallies = MOST_PATHS // 2, sorted(self.bots.values(), key=lambda tally: len(tally.paths))
        for place, tally in enumerate(tallies):
            share = max(room // (len(tallies) - place), 10)
            if len(tally.paths) > share:
                tally.paths, tally.paths_exact = dict(Counter(tally.paths).most_common(share)), False
            room -= len(tally.paths)
        self._paths = sum(len(tally.paths) for tally in tallies)


def _judge_target(target: str, section: Section) -> tuple[str, str, Line | None]:
    """Its normal form, its path, and the line that disallows it."""
    if not is_plain_path(target):
        target = routed(target if target.startswith("/") else target_of(target))
    rule = section.winner(target)
    return target, target.partition("?")[0][:LONGEST_PATH], rule.line if rule and not rule.allow else None


def _storable(address: str) -> str:
    return address[:60] if address.isascii() else ""
