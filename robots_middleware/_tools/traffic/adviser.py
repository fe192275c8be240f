"""Whoever costs a site much against its owner's wishes gets an action, with the change that would stop them."""

import json
import math
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from ..._site.group_match import delay_for, match_entry
from ...bots._catalogue import catalogue
from ...bots._roles import Role, role_of
from ..site_view import SiteView
from ..wording import counted
from .actions import EXAMPLES, MUCH_REQUESTS, Action
from .areas import REFUSALS
from .bot_tally import Against, BotTally, Stay
from .cost import Cost, percent, total_of
from .hotspots import Swarm, in_words
from .remedy import Change

# A client costs much from MUCH_REQUESTS, or from this weight in time or bytes.
MUCH_WEIGHT = 0.2
# A crawler that breaks no rule must cost twice that, and have this share of all bots' requests or weight.
HEAVY_SHARE = 0.03
_WORTH_A_LIMIT = 60
# Without a budget, an overload of pages that take this many seconds is found late.
_SLOW_PAGE = 0.5
# People's busiest minutes are taken to have this many times their average load.
_PEAK = 10
_WORTH_CLOSING = ("ai-training", "ai-search", "seo", "crawler", "archiver", "tool", None)
_CRAWLING_TOOLS = ("Scrapy", "HTTrack", "Nutch", "Heritrix", "colly", "crawler4j")
_NEVER_SHUT_OUT = ("search", "ads", "service")
# What a monitor, a feed reader or a check of certificates asks for. It asks for few URLs, and seconds apart.
_NO_PAGE = re.compile(r"(?i)^/\.well-known/|^/robots\.txt$|^/favicon|feed|rss|atom|\.xml$|health|status|ping")
_MONITORS_URLS, _MONITORS_PAUSE = 5, 10
_EXPORT = "robots-middleware export main:app --to nginx --out conf"


def _costs_much(cost: Cost, times: int = 1) -> bool:
    return cost.requests >= MUCH_REQUESTS * times or cost.weight >= MUCH_WEIGHT * times**4


def _refuses(requests: Sequence[tuple[str, str]], site: SiteView) -> bool:
    return all(site.explain(target, agent, sitemap=False).refused for agent, target in requests)


def _limits(targets: Sequence[str], site: SiteView) -> bool:
    return bool(site.settings.costly and all(map(site.settings.costly._covers, targets)))


def _slows(agent: str, site: SiteView) -> bool:
    return (match := site.matcher.group_for(agent)).binding and bool(delay_for(match))


class Adviser:
    def __init__(self, view: SiteView, host: str | None, seconds: float) -> None:
        """`host` names the site if there are several. `seconds` is the time that the log spans."""
        self._view, self._host, self._seconds = view, host, max(seconds, 1)
        self._on = f" on {host}" if host else ""
        enforcer = view.settings.enforcer
        self._enforce = enforcer.options if enforcer and not enforcer.options._report_only else None
        self._enforcing = "Without report_only, the policy" if enforcer and not self._enforce else "enforce=True"

    def _action(
        self, kind: str, cost: Cost, message: str, advice: str, change: Change | None, **facts: object
    ) -> Action:
        return Action(kind, cost.weight, cost.requests, message, advice, (), {"host": self._host, **facts}, change)

    def about_bots(self, stays: list[tuple[BotTally, Stay]], all_bots: Cost) -> Iterator[Action]:
        yield from self._served_against_a_rule([(bot, stay) for bot, stay in stays if Against.RULE in stay.against])
        for bot, stay in stays:
            found: list[Action] = []
            for wish, advise in ((Against.RULE_FOR_EVERYONE, self._unheld), (Against.DELAY, self._too_fast)):
                if wish in stay.against and _costs_much(stay.against[wish]):
                    found += advise(bot, stay, stay.against[wish])
            yield from found
            cost = stay.cost
            is_heavy = cost.requests >= HEAVY_SHARE * all_bots.requests or cost.weight >= HEAVY_SHARE * all_bots.weight
            is_dealt_with = found or stay.is_named or stay.would_refuse > cost.requests / 2
            if is_heavy and _costs_much(cost, 2) and bot.purpose in _WORTH_CLOSING and not is_dealt_with:
                yield from self._uncovered(bot, stay)

    def _served_against_a_rule(self, stays: list[tuple[BotTally, Stay]]) -> Iterator[Action]:
        if not stays:
            return
        stays.sort(key=lambda each: (-each[1].against[Against.RULE].weight, each[0].name))
        costs, (worst, its_stay) = [stay.against[Against.RULE] for _, stay in stays], stays[0]
        others = f", as did {counted(len(stays) - 1, 'other bot')}" if stays[1:] else ""
        message = f"{worst.name} broke the rules{self._on} in {costs[0]} and was served{others}."
        evidence = [f"{bot.name}: {cost}" for (bot, _), cost in zip(stays[:EXAMPLES], costs, strict=False)]
        act = partial(
            self._action, cost=total_of(costs), message=message, bot=worst.name, evidence=evidence * bool(others)
        )
        if self._enforce:
            advice = "The policy refuses these, so they never met it, or came before it was deployed. For files that "
            yield act("got-through", advice=advice + "nginx or Caddy sends, export it:", change=None)._replace(
                lines=[_EXPORT]
            )
            return
        advice = f"{self._enforcing} refuses them."
        if its_stay.refused:
            advice = f"Some of its requests are refused already, but these got through. {advice}"
        if engines := ", ".join([bot.name for bot, _ in stays if bot.purpose == "search"][:3]):
            advice += f" Search engines ({engines}) would be refused too, so be sure that you mean the rule."
        requests = [stay.examples[Against.RULE] for _, stay in stays[:EXAMPLES] if Against.RULE in stay.examples]
        yield act("unenforced", advice=advice, change=Change(partial(_refuses, requests), enforce={}))

    def _may_be_shut_out(self, bot: BotTally, stay: Stay) -> bool:
        """False for whatever might be a webhook, a monitor, a feed reader, a search engine or a person's program."""
        if bot.purpose in _NEVER_SHUT_OUT or not re.fullmatch(r"(?a)[^\W_][\w.-]*(?: [\w.-]+)*", bot.name):
            return False
        if bot.known:
            return bot.name in _CRAWLING_TOOLS if bot.purpose == "tool" else bot.name.lower() in catalogue()
        if not bot.may_crawl or stay.other_methods or role_of(stay.agent) is not Role.PROGRAM:
            return False
        pages = max(sum(not _NO_PAGE.search(url) for url in urls) for urls in (bot.paths, bot.disallowed_paths))
        floods = stay.cost.requests > max(100, self._seconds / _MONITORS_PAUSE)
        return pages >= (
            1 if floods or bot.purpose or re.search("(?i)crawl|spider|scrap", stay.agent) else _MONITORS_URLS
        )

    def _group(self, bot: BotTally, arguments: str, works: Callable[[SiteView], bool], **enforce: bool) -> Change:
        def works_alone(site: SiteView) -> bool:
            """Some bots follow another's group when they have none."""
            spared = (entry for entry in catalogue().values() if entry.bot.purpose in _NEVER_SHUT_OUT)
            both = self._view.matcher.stated.sections, site.matcher.stated.sections
            return works(site) and all(len({match_entry(entry, each).why for each in both}) == 1 for entry in spared)

        return Change(works_alone, f"Group({json.dumps(bot.name)}, {arguments})", enforce)

    def _unheld(self, bot: BotTally, stay: Stay, cost: Cost) -> Iterator[Action]:
        message = f"{bot.name} made {cost}{self._on} for pages that your robots.txt closes to crawlers."
        request = stay.examples[Against.RULE_FOR_EVERYONE]
        if self._may_be_shut_out(bot, stay):
            previews = " Links to those pages then get no preview." if bot.purpose == "preview" else ""
            advice = f"Such a bot is refused only by a rule that names it.{previews}"
            change = self._group(bot, "inherit=True", partial(_refuses, [request]))
            yield self._action("unheld", cost, message, advice, change, bot=bot.name)
        elif bot.broken and cost.weight >= _WORTH_A_LIMIT and role_of(stay.agent) is Role.PROGRAM:
            rules = [line.value for line in sorted(bot.broken, key=bot.broken.__getitem__, reverse=True)[:EXAMPLES]]
            paths = {rule if rule.endswith(("/", "*", "$")) else f"{rule}*": False for rule in rules}
            change = Change(partial(_limits, [request[1]]), costly=paths, budget=self._budget(cost, 0))
            advice = "A webhook may send the same name, so costly limits what it spends, and nothing refuses it."
            if not _limits([request[1]], self._view):
                yield self._action("library", cost, message, advice, change, bot=bot.name)

    def _too_fast(self, bot: BotTally, stay: Stay, cost: Cost) -> Iterator[Action]:
        match, slows = stay.match, partial(_slows, stay.agent)
        # Throttling spares a search engine that no group names, and nobody is slowed twice.
        if not (match and delay_for(match)) or bot.statuses.get(429, 0) + stay.refused >= cost.requests / 2:
            return
        advice = "throttle=True, which needs the throttle extra, holds it to the delay."
        change: Change | None = Change(slows, enforce={"throttle": True})
        if not match.binding:
            if not self._may_be_shut_out(bot, stay):
                return
            change = self._group(bot, f"crawl_delay={match.delay:g}, inherit=True", slows, throttle=True)
        elif self._enforce and self._enforce._throttle:
            advice = (
                "Throttling is on, so these never met it, or each worker counted alone. Give the policy a Redis store."
            )
            change = None
        message = f"{bot.name} ignored its Crawl-delay{self._on}: {cost} came too soon."
        yield self._action("too-fast", cost, message, advice, change, bot=bot.name)

    def _uncovered(self, bot: BotTally, stay: Stay) -> Iterator[Action]:
        is_refused = sum(bot.statuses.get(status, 0) for status in REFUSALS) > bot.cost.requests * 0.9
        if not is_refused and self._may_be_shut_out(bot, stay):
            message = f"{bot.name} made {stay.cost}{self._on}, and no rule names it{' there' * bool(self._host)}."
            advice = f"A Group closes the whole site to it. If you want {bot.name}'s visits, leave that Group out."
            change = self._group(bot, 'disallow="/"', partial(_refuses, [(stay.agent, f"{self._view.mount}/")]))
            yield self._action("uncovered", stay.cost, message, advice, change, bot=bot.name)

    def about_impostors(self, bot: BotTally, count: int) -> Action:
        message = f"{count:,} of the requests that name {bot.name} are not from its operator."
        cost, change = Cost().include(bot.cost, count / bot.cost.requests), Change(bool, enforce={"verify": True})
        return self._action("impostors", cost, message, "verify=True refuses them.", change, bot=bot.name)

    def _budget(self, cost: Cost, peoples_seconds: float) -> float | None:
        is_slow = cost.timed and cost.seconds / cost.timed >= _SLOW_PAGE
        return max(1, math.ceil(4 * _PEAK * peoples_seconds / self._seconds)) / 4 if is_slow else None

    def about_swarm(self, swarm: Swarm, total: Cost) -> Action:
        cost, area, costly = swarm.cost, swarm.area, self._view.settings.costly
        share = cost.seconds / total.seconds if total.seconds else cost.requests / total.requests
        patterns = list(swarm.patterns)
        places = in_words(patterns[0]) + f" and {counted(len(patterns) - 1, 'other section')}" * bool(patterns[1:])
        message = (
            f"Programs that pose as people's browsers {'are likely to be' if swarm.doubts else 'are'} copying "
            f"{places}{self._on}. They made {cost}, {percent(share)} of "
            + ("the server's time." if total.seconds else "all requests.")
        )
        evidence = [f"They asked for about {counted(swarm.urls, 'different URL')}, each about once.", *swarm.evidence]
        is_covered, budget = area.covered >= 0.9 * area.browsed, self._budget(cost, area.others.seconds - cost.seconds)
        new = {pattern: closes for pattern, closes in swarm.patterns.items() if not is_covered}
        change: Change | None = Change(partial(_limits, swarm.examples), costly=new, budget=budget)
        advice = (
            "The line with costly limits what they can spend. While it does, a person gets through with one button."
        )
        advice += " It also asks crawlers to keep off those URLs, unless a search engine uses them." * any(new.values())
        advice += " These pages are slow, so it has a budget, which acts before the site is overloaded." * bool(budget)
        if not is_covered and area.refused > 0.9 * cost.requests:
            advice, change = (
                f"The log shows that {area.refused:,} were refused already, so there is nothing to add.",
                None,
            )
        elif costly and is_covered and costly._report_only:
            advice = "The policy already covers these URLs. Without report_only, it limits them."
        elif costly and is_covered and (costly._budget or not budget or area.turned_away > cost.requests / 2):
            advice = f"The policy already covers these URLs, and turned away {counted(area.turned_away, 'request')}."
            change = None
        facts = {"pattern": patterns[0], "patterns": patterns, "certain": not swarm.doubts}
        return self._action("swarm", cost, message, advice, change, evidence=[*evidence, *swarm.doubts], **facts)
