"""What a traffic report asks its reader to do.

Whoever costs much against the owner's wishes gets an action, with the remedy that would stop them, the costliest first.
"""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ..._plumbing.patterns import PatternIndex, normalize_pattern
from ..._plumbing.urls import routed, target_of
from ..._site.group_match import delay_for, match_group
from ...bots._roles import Role, role_of
from ...robots_txt._document import RobotsTxt
from ..site_view import SiteView
from ..wording import counted
from .areas import REFUSALS
from .bot_tally import Against, BotTally, Stay
from .cost import Cost, percent, total_of
from .groups import group_for, may_be_shut_out
from .hotspots import Hotspot
from .ledger import Ledger
from .privacy import path_to_show

# A client costs much from this many requests, or from as much weight in time or bytes.
MUCH_REQUESTS, MUCH_WEIGHT = 10, 0.2
# A crawler that breaks no rule must cost twice that, and have this share of all bots' requests or weight.
HEAVY_SHARE = 0.03
# A search engine's failures rank as a client that has this share of the whole load.
_SHARE_OF_A_FAILURE = 0.1
EXAMPLES = 5
# In seconds.
_WORTH_A_BUDGET = 60
_WORTH_CLOSING = ("ai-training", "ai-search", "seo", "crawler", "archiver", "tool", None)


class Action(NamedTuple):
    weight: float
    # As --json prints it.
    about: dict[str, Any]


def _action(weight: float, kind: str, message: str, advice: str, lines: list[str], **facts: object) -> Action:
    return Action(weight, {"kind": kind, "message": message, "advice": advice, "lines": lines, **facts})


def _costs_much(cost: Cost, times: int = 1) -> bool:
    return cost.requests >= MUCH_REQUESTS * times or cost.weight >= MUCH_WEIGHT * times**4


class SiteAdviser:
    def __init__(self, view: SiteView, host: str | None, file: RobotsTxt | None) -> None:
        """`host` names the site if there are several. `file` is the robots.txt, if the owner has no rules in Python."""
        self._view, self._host = view, host
        self._file = file
        self._on = f" on {host}" if host else ""
        enforcer = view.settings.enforcer
        self._enforce = enforcer.options if enforcer and not enforcer.options._report_only and not self._file else None

    def _action(self, cost: Cost, kind: str, message: str, advice: str, lines: list[str], **facts: object) -> Action:
        return _action(cost.weight, kind, message, advice, lines, count=cost.requests, host=self._host, **facts)

    def about_bots(self, stays: list[tuple[BotTally, Stay]], all_bots: Cost) -> Iterator[Action]:
        yield from self._served_against_a_rule(stays)
        for bot, stay in stays:
            found: list[Action] = []
            for wish, remedy in ((Against.RULE_FOR_EVERYONE, self._unheld), (Against.DELAY, self._too_fast)):
                if wish in stay.against and _costs_much(stay.against[wish]):
                    found += remedy(bot, stay, stay.against[wish])
            yield from found
            cost = stay.cost
            is_heavy = cost.requests >= HEAVY_SHARE * all_bots.requests or cost.weight >= HEAVY_SHARE * all_bots.weight
            is_dealt_with = found or stay.is_named or stay.would_refuse > cost.requests / 2
            if is_heavy and _costs_much(cost, 2) and bot.purpose in _WORTH_CLOSING and not is_dealt_with:
                yield from self._uncovered(bot, stay)

    def _how_to_enforce(self) -> str:
        if self._file:
            return "robots.txt only asks. This middleware can serve that file, and with enforce=True it refuses them."
        if self._view.settings.enforcer:
            return "Take report_only=True out of Enforce(...), and they are refused."
        return "With enforce=True in the policy, they are refused."

    def _served_against_a_rule(self, stays: list[tuple[BotTally, Stay]]) -> Iterator[Action]:
        served = [(bot, stay.against[Against.RULE]) for bot, stay in stays if Against.RULE in stay.against]
        if not served:
            return
        served.sort(key=lambda each: (-each[1].weight, each[0].name))
        total, (worst, cost) = total_of(each for _, each in served), served[0]
        others = f", as did {counted(len(served) - 1, 'other bot')}" if served[1:] else ""
        message = f"{worst.name} broke the rules{self._on} in {cost} and was served{others}."
        advice = self._how_to_enforce()
        is_refused_elsewhere = any(stay.refused and worst is bot for bot, stay in stays)
        if self._enforce:
            advice = (
                "The policy refuses these, so they got through without meeting it, or before it was deployed. "
                "For files that nginx or Caddy sends, run: robots-middleware export TARGET --to nginx --out conf"
            )
        elif is_refused_elsewhere:
            advice = f"Some of its requests are refused already, but these got through. {advice}"
        if engines := [bot.name for bot, _ in served if bot.purpose == "search"]:
            advice += (
                f" Search engines ({', '.join(engines[:3])}) would be refused too, so be sure that you mean the rule."
            )
        lines = [f"{bot.name}: {each}" for bot, each in served[:EXAMPLES]] if served[1:] else []
        kind = "got-through" if self._enforce else "unenforced"
        yield self._action(total, kind, message, advice, [], bot=worst.name, evidence=lines)

    def _unheld(self, bot: BotTally, stay: Stay, cost: Cost) -> Iterator[Action]:
        is_program = role_of(stay.agent) is Role.PROGRAM and bool(bot.broken)
        if is_program and cost.weight >= _WORTH_A_BUDGET and not may_be_shut_out(bot, stay):
            yield from self._library(bot, cost)
        if may_be_shut_out(bot, stay) and (
            group := group_for(bot.name, stay.agent, self._view, self._file, everywhere=False)
        ):
            message = f"{bot.name} made {cost}{self._on} for URLs that are closed to '*', which does not hold it."
            also = "" if self._enforce else " If it ignores that too, enforce=True then refuses it."
            previews = " Links to those URLs then get no preview." if bot.purpose == "preview" else ""
            advice = f"It needs a group of its own.{also}{previews} To give it one, {group.where}:"
            yield self._action(cost, "unheld", message, advice, group.lines, bot=bot.name)

    def _library(self, bot: BotTally, cost: Cost) -> Iterator[Action]:
        """Webhooks and API clients send the same name, so it must not be refused."""
        if self._view.settings.costly:
            how, lines = "Give those paths to the policy's costly.", []
        else:
            paths = [line.value for line in sorted(bot.broken, key=bot.broken.__getitem__, reverse=True)[:EXAMPLES]]
            paths = [path if path.endswith(("/", "*", "$")) else f"{path}*" for path in paths]
            how, lines = "Give this to the Policy:", [f"costly=Costly({json.dumps(paths)}, disallow=False)"]
        message = f"{bot.name} made {cost}{self._on} for URLs that are closed to '*'."
        advice = f"Webhooks use such a library too, so limit what it spends, and do not refuse it. {how}"
        yield self._action(cost, "library", message, advice, lines, bot=bot.name)

    def _too_fast(self, bot: BotTally, stay: Stay, cost: Cost) -> Iterator[Action]:
        match = match_group(stay.agent, self._view.matcher.sections, True)
        # Throttling spares a search engine that no group names, and nobody is slowed twice.
        if not delay_for(match) or bot.statuses.get(429, 0) + stay.refused >= cost.requests / 2:
            return
        advice, lines = "Throttling holds it to the delay: give the policy enforce=Enforce(throttle=True).", []
        if self._file:
            advice = (
                "robots.txt only asks. This middleware can serve that file, and throttle with Enforce(throttle=True)."
            )
        elif self._enforce and self._enforce._throttle:
            advice = (
                "Throttling is on, so these never met it, or each worker counted alone. "
                "Workers share their counts through Policy(store='redis://...')."
            )
        if not match.binding:
            if not may_be_shut_out(bot, stay):
                return
            if not (group := group_for(bot.name, stay.agent, self._view, self._file, everywhere=False)):
                return
            advice, lines = f"{advice} It also needs a group of its own, so {group.where}:", group.lines
        message = f"{bot.name} ignored its Crawl-delay{self._on}: {cost} came too soon."
        yield self._action(cost, "too-fast", message, advice, lines, bot=bot.name)

    def _uncovered(self, bot: BotTally, stay: Stay) -> Iterator[Action]:
        is_refused = sum(bot.statuses.get(status, 0) for status in REFUSALS) > bot.cost.requests * 0.9
        if is_refused or not may_be_shut_out(bot, stay):
            return
        if group := group_for(bot.name, stay.agent, self._view, self._file, everywhere=True):
            message = f"{bot.name} made {stay.cost}{self._on}, and no group names it{' there' * bool(self._host)}."
            advice = f"If you do not want it, {group.where}:"
            yield self._action(stay.cost, "uncovered", message, advice, group.lines, bot=bot.name)

    def about_swarms(self, hotspots: list[Hotspot], total: Cost) -> Iterator[Action]:
        costly = self._view.settings.costly
        unguarded = [spot for spot in hotspots if spot.swarm and not spot.swarm.is_covered]
        for spot in hotspots:
            if not (swarm := spot.swarm):
                continue
            share = swarm.cost.seconds / total.seconds if total.seconds else swarm.cost.requests / total.requests
            message = (
                f"Scrapers that pose as browsers {'are likely to be' if swarm.doubts else 'are'} crawling "
                f"{spot.pattern}{self._on}. They made {swarm.cost}, {percent(share)} of "
                + ("the server's time." if total.seconds else "all requests.")
            )
            evidence = [f"They asked for about {counted(swarm.urls, 'different URL')}, each about once."]
            if swarm.alone is None:
                evidence.append("Few of the requests have a Referer, and few static files were loaded with them.")
            else:
                evidence.append(f"{percent(swarm.alone)} of the requests came from addresses that load nothing else.")
            evidence += swarm.doubts
            lines: list[str] = []
            if not swarm.is_covered and swarm.refused > 0.9 * swarm.cost.requests:
                advice = f"The log shows that {swarm.refused:,} were refused already, so there is nothing to add."
            elif not (costly and swarm.is_covered):
                advice, lines = self._how_to_guard(unguarded)
            elif costly._report_only:
                advice = "The policy already covers these URLs. Take report_only=True out of Costly(...) to limit them."
            else:
                turned_away = counted(spot.area.turned_away, "request")
                advice = f"The policy already covers these URLs, and turned away {turned_away}."
                advice += "" if spot.area.turned_away else " If it was deployed by then, they kept within its budget."
            facts = {"pattern": spot.pattern, "evidence": evidence, "certain": not swarm.doubts}
            yield self._action(swarm.cost, "swarm", message, advice, lines, **facts)

    def _how_to_guard(self, spots: list[Hotspot]) -> tuple[str, list[str]]:
        """One line for all the site's swarms, since a policy has one `costly`."""
        costly = self._view.settings.costly
        patterns = list(dict.fromkeys([*(costly._paths if costly else ()), *(spot.pattern for spot in spots)]))
        value = json.dumps(patterns[0] if len(patterns) == 1 else patterns)
        stays_open = any(map(self._may_be_in_search, spots)) or bool(costly and not costly._disallow)
        lines = [f"costly=Costly({value}, disallow=False)" if stays_open else f"costly={value}"]
        effect = "The pages stay open to search engines" if stays_open else "It also disallows them in robots.txt"
        if costly:
            where = "Put it in place of the policy's costly, and keep any other arguments that you gave Costly"
            if stays_open and costly._published:
                where += ". Add the group to the rules, so that what costly disallowed stays so"
                lines.append(f'Group("*", disallow={json.dumps(costly._published)})')
        else:
            where = "Install this middleware, and give it to the Policy" if self._file else "Add it to the policy"
        return f"This line limits what they can spend, and lets people through. {effect}. {where}:", lines

    def _may_be_in_search(self, spot: Hotspot) -> bool:
        """Only a query on a named path is taken for a search or a filter, and only if nothing shows otherwise."""
        if spot.area.in_search or (spot.swarm and spot.swarm.doubts and spot.area.referred > spot.area.browsed / 2):
            return True
        if not spot.pattern.endswith("?") or spot.pattern.startswith(("/*", "/?")):
            return True
        index = PatternIndex([(normalize_pattern(spot.pattern), True)])
        try:
            return any(index.matches(routed(target_of(url))) for url in self._view.listed_urls())
        except Exception:
            return True

    def never_fetched(self, ledger: Ledger, note: Callable[[str], object]) -> Iterator[Action]:
        view, listed, missed, examples = self._view, 0, 0, list[str]()
        try:
            for url in view.listed_urls():
                page = routed(target_of(url))
                listed += 1
                if not ledger.was_fetched(hash((id(view.engine), page))):
                    missed += 1
                    examples += [url if view.settings.origin else page] * (len(examples) < EXAMPLES)
        except Exception as error:
            note(f"The sitemap cannot be built, so it was not compared with Googlebot's requests: {error!r:.200}")
            return
        if missed:
            message = f"Googlebot did not fetch {missed:,} of {counted(listed, 'listed URL')}{self._on} in this period."
            advice = "Link to those that matter, and look them up in Search Console. A short log misses many."
            yield _action(0, "never-fetched", message, advice, examples, count=missed, host=self._host)


def search_failures(bot: BotTally, total: Cost) -> Iterator[Action]:
    for kind, noun, advice, statuses in (
        (
            "search-errors",
            "server error",
            "Mend these pages: a search engine drops those that keep failing.",
            range(500, 1000),
        ),
        ("search-refusals", "refusal", "robots.txt allows these pages, so find what refuses them.", REFUSALS),
        ("search-not-found", "missing page", "Redirect those that have moved, and remove links to the rest.", (404,)),
    ):
        count, pages = 0, Counter[tuple[int, str]]()
        for status in filter(statuses.__contains__, bot.failures):
            count += bot.failures[status]
            for path, requests in bot.failed_paths[status].items():
                pages[status, path_to_show(path)] += requests
        # Every site has some missing pages.
        if count >= (max(MUCH_REQUESTS, bot.cost.requests / 4) if 404 in statuses else 1):
            # A failure on robots.txt keeps a search engine from the whole site.
            worst = sorted(pages, key=lambda page: (page[1] != "/robots.txt", -pages[page], page))[: 2 * EXAMPLES]
            lines = [f"{pages[page]:,} \xd7 {page[0]} at {page[1]}" for page in worst]
            message = f"{bot.name} got {counted(count, noun)}, in {counted(bot.cost.requests, 'request')}."
            yield _action(total.weight * _SHARE_OF_A_FAILURE, kind, message, advice, lines, bot=bot.name, count=count)


def impostors(bot: BotTally, count: int) -> Action:
    message = f"{count:,} of the requests that name {bot.name} are not from its operator."
    weight = bot.cost.weight * count / bot.cost.requests
    return _action(weight, "impostors", message, "Enforce(verify=True) refuses them.", [], bot=bot.name, count=count)
