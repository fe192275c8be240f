"""Gathers a report's actions, the costliest first, and the one remedy for them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from ..._engine.engine import Engine
from ..apps import AppTarget
from ..site_view import SiteView
from .actions import Action, never_fetched, search_failures
from .adviser import Adviser
from .bot_tally import BotTally, Stay
from .cost import total_of
from .hotspots import Swarm
from .ledger import Ledger
from .remedy import Remedy
from .tally import Tally

# Each is tried beside all the others, and a longer block would not be read.
_MOST_CHANGES = 20


def host_of(target: AppTarget, engine: Engine) -> str | None:
    keys = [key for key, each in target.hosts.by_host.items() if each is engine]
    return None if target.hosts.only or not keys else "any other host" if keys == ["*"] else keys[keys[0] == "*"]


def advise(
    target: AppTarget,
    file: str | None,
    tally: Tally,
    ledger: Ledger,
    swarms: Mapping[Engine, Swarm],
    verified: Mapping[str, Counter[bool | None]],
    warn: Callable[[str], object],
) -> tuple[list[Action], dict[str, Any] | None]:
    all_bots = total_of(bot.cost for bot in tally.bots.values())
    total, actions = total_of([all_bots, tally.others]), list[tuple[Action, SiteView | None]]()
    stays: dict[SiteView | None, list[tuple[BotTally, Stay]]] = defaultdict(list)
    for bot in tally.bots.values():
        actions += [(action, None) for action in search_failures(bot, total)]
        for site, stay in bot.stays.items():
            stays[site].append((bot, stay))
    sites = {site.engine: site for site in (*target.views(), *filter(None, stays))}
    sites |= {engine: SiteView(engine, "", target.mount, target.running) for engine in swarms.keys() - sites.keys()}
    hosts = {
        site: host_of(target, site.engine) or site.matcher.host or None
        for site in (*sites.values(), *filter(None, stays))
    }
    for site, host in hosts.items():
        adviser, is_chief = Adviser(site, host, tally.timeline.last - tally.timeline.first), sites[site.engine] is site
        found = [*adviser.about_bots(stays[site], all_bots)]
        found += [adviser.about_swarm(swarms[site.engine], total)] if is_chief and site.engine in swarms else []
        for bot, _ in stays[site]:
            if (
                bot.known
                and next(filter(None, bot.stays)) is site
                and (count := verified.get(bot.name, Counter())[False])
            ):
                found.append(adviser.about_impostors(bot, count))
        if is_chief and site.has_sitemap and tally.bots and not tally.without_host:
            for engine, page in ledger.kept(id(site.engine)):
                if engine == "Googlebot":
                    ledger.add("fetched", hash((site, page)))
            found += never_fetched(site, host, partial(ledger.was_fetched, site), warn)
        actions += [(action, site) for action in found]
    actions.sort(key=lambda each: -each[0].weight)
    # Each policy would need a block of its own. The report has that of the one with the costliest action.
    chief = next((site for action, site in actions if action.change), None)
    if chief is None:
        return [action for action, _ in actions], None
    remedy, shown, tries = Remedy(chief, file, partial(ledger.kept, id(chief.engine))), [], 0
    for action, site in actions:
        if site and action.change and site.engine is not chief.engine:
            action = action._replace(advice=f"{action.advice} For the lines to paste, run this again with --host.")
        elif action.change and ((tries := tries + 1) > _MOST_CHANGES or not remedy.include(action.change)):
            action = action._replace(
                advice="The block to paste does not cover this, since no tried change mended it alone."
            )
        shown.append(action)
    return shown, remedy.about(hosts[chief])
