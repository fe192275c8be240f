"""Turns logs into the report: plain data, which is also what --json prints."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from typing import Any

from ...bots._options import Verify
from ..apps import AppTarget
from ..wording import counted
from .advice import advise, host_of
from .areas import distinct
from .bot_tally import Against, BotTally
from .cost import Cost, total_of
from .format_string import LineFormat
from .hotspots import Evidence, Hotspot, find_hotspots
from .ledger import Ledger
from .privacy import path_to_show
from .reading import Reading
from .tally import Tally
from .timeline import AI_PURPOSES, moment
from .verification import MOST_ADDRESSES, verify_claims

Report = dict[str, Any]

TOP_PATHS, MOST_HOTSPOTS = 10, 50
# A bot keeps its Crawl-delay if no more than this share of its requests come too soon.
TOLERATED_SHARE = 0.05
JUDGED_NOW = "Each request is judged by today's policy, so a rule that is new makes old requests look guilty."
ONLY_A_CLAIM = "A User-Agent is a claim: anyone can send a bot's name. --verify checks those that can be checked."
ONLY_SOME_VERIFIED = (
    "A User-Agent is a claim. Where the operator gives a way, it was checked against today's DNS and address lists, "
    f"for the {MOST_ADDRESSES:,} busiest addresses. The address of a proxy or a CDN proves nothing."
)
NO_SIGNERS = (
    "AI agents that drive a browser count as people here, since the log lacks the header in which some name themselves."
    ' In nginx, add signer="$http_signature_agent" to the end of the log format.'
)
HOME_PAGE = "/$"


def make_report(
    target: AppTarget,
    names: list[str],
    *,
    file: str | None = None,
    line_format: LineFormat | None = None,
    since: float = -math.inf,
    until: float = math.inf,
    verify: Verify | None = None,
    on_progress: Callable[[int, int], object] = lambda done, total: None,
) -> Report:
    """`file` names the robots.txt that the target was made from, if it was."""
    with closing(Ledger()) as ledger:
        tally = Tally(target, ledger, since=since, until=until, verify=bool(verify))
        reading = Reading(tally, line_format)
        reading.read(names, on_progress)
        warnings, pace = reading.warnings(), _pace(tally, ledger)
        verified = verify_claims(ledger, verify) if verify else {}
        tallies = sorted(tally.bots.values(), key=lambda bot: (-bot.cost.requests, bot.name.lower()))
        bots = [_about(bot, pace.get(bot), verified.get(bot.name) if bot.known else None) for bot in tallies]
        evidence = {engine: Evidence(areas) for engine, areas in tally.areas.items()}
        found = {engine: find_hotspots(tally.areas[engine], each) for engine, each in evidence.items()}
        swarms = {engine: swarm for engine, (_, swarm) in found.items() if swarm}
        total = total_of([tally.others, *(bot.cost for bot in tallies)])
        actions, remedy = advise(target, file, tally, ledger, swarms, verified, warnings.append)
        referrals = sum((Counter(areas.referrals) for areas in tally.areas.values()), Counter[str]())
        swarm_by_hour = Counter[float]()
        for hours, senders in (evidence[engine].spread(swarm) for engine, swarm in swarms.items()):
            swarm_by_hour, referrals = swarm_by_hour + hours, referrals - senders
    has_people = reading.has_people
    rows = [_about_hotspot(spot, host_of(target, engine)) for engine, (spots, _) in found.items() for spot in spots]
    rows.sort(key=lambda row: -row["weight"])
    ai = total_of(bot.cost for bot in tallies if bot.purpose in AI_PURPOSES)
    share = round(ai.requests / total.requests, 5) if has_people and total.requests else None
    notes = [*warnings, *_gaps(tally, total, evidence.values(), has_people=has_people)]
    notes += [NO_SIGNERS] * (reading.has_judged and not reading.has_signers)
    return {
        "lines": tally.requests + reading.unreadable,
        "unreadable": reading.unreadable,
        "unreadable_examples": reading.examples,
        "damaged": bool(reading.damage),
        "outside_period": tally.outside_period,
        "first": moment(tally.timeline.first) if tally.requests else None,
        "last": moment(tally.timeline.last) if tally.requests else None,
        "judged": reading.has_judged,
        "has_people": has_people,
        "warnings": warnings,
        "notes": [*notes, JUDGED_NOW, ONLY_SOME_VERIFIED if verify else ONLY_A_CLAIM],
        "actions": [action.about() for action in actions],
        "remedy": remedy,
        "total": total.figures(),
        # `costly=` refuses the home page's pattern, so it is no hot spot.
        "hotspots": [row for row in rows if row["pattern"] != HOME_PAGE][:MOST_HOTSPOTS],
        "home_pages": [row for row in rows if row["pattern"] == HOME_PAGE],
        "ai": ai.figures() | {"share": share} | tally.timeline.ai(has_people=has_people),
        "others": {"requests": tally.others.requests, "bytes": tally.others.bytes},
        "bots": bots,
        "purposes": _totals(bots, "purpose"),
        "operators": _totals(bots, "operator", referrals),
        "timeline": tally.timeline.steps(swarm_by_hour),
    }


def _gaps(tally: Tally, total: Cost, evidence: Iterable[Evidence], *, has_people: bool) -> Iterator[str]:
    """What the log lacks, and so what the report could not see."""
    if not total.requests:
        return
    if total.timed < total.requests:
        yield (
            f"The log lacks the time taken in {counted(total.requests - total.timed, 'line')}, "
            "so cost is judged by requests and bytes. Log nginx's $request_time, Apache's %D or "
            "gunicorn's %(L)s, and give the format string with --format."
        )
    if has_people and (missing := dict.fromkeys(lack for each in evidence for lack in each.missing)):
        yield f"The log seems to lack {' and '.join(missing)}, so a scraper that poses as a browser may be missed."
    if has_people and not tally.has_queries:
        yield "No URL has a query. If the log drops them, as Hypercorn's default does, searches look like one page."
    if not all(bot.exact and bot.paths for bot in tally.bots.values()):
        yield "There were too many unknown names to keep apart. The rarest are counted together."


def _about_hotspot(spot: Hotspot, host: str | None) -> dict[str, Any]:
    area, swarm = spot.area, spot.swarm
    people = Cost().include(area.others).include(swarm, -1)
    spenders = {"swarm": swarm, "bots": area.bots, "people": people}
    return {
        "pattern": spot.pattern,
        **area.all.figures(),
        "addresses": min(distinct(area.addresses), area.all.requests),
        "swarm": bool(swarm.requests),
        "host": host,
        "spent_by": {name: cost.figures() for name, cost in spenders.items()},
        "costly": area.covered > 0.9 * area.browsed or bool(area.turned_away),
        "turned_away": area.turned_away,
    }


def _pace(tally: Tally, ledger: Ledger) -> dict[BotTally, dict[str, Any]]:
    """It also adds to each stay what its requests that came too soon have cost."""
    crawls = {number: (bot, delay, stay) for (bot, _, delay, stay), number in tally.crawls.items()}
    # A tenth is allowed for the network's unevenness, and the fraction for logs in whole seconds.
    shortest = {number: 0.9 * math.floor(delay) for number, (_, delay, _) in crawls.items()}
    gaps, too_soon = defaultdict[int, int](int), defaultdict[int, int](int)
    for number, gap in ledger.gaps(crawls):
        gaps[number] += 1
        too_soon[number] += gap < shortest[number]
    pace: dict[BotTally, dict[str, Any]] = {}
    for number, (bot, delay, stay) in crawls.items():
        if too_soon[number] > TOLERATED_SHARE * gaps[number]:
            stay.against[Against.DELAY].include(stay.cost, too_soon[number] / stay.cost.requests)
        about = pace.setdefault(bot, {"seconds": delay, "gaps": 0, "too_soon": 0})
        about["gaps"] += gaps[number]
        about["too_soon"] += too_soon[number]
        about["kept"] = about["too_soon"] <= TOLERATED_SHARE * about["gaps"]
    # A single request shows nothing.
    return {bot: about for bot, about in pace.items() if about["gaps"]}


def _about(bot: BotTally, pace: dict[str, Any] | None, verified: Counter[bool | None] | None) -> dict[str, Any]:
    rules = Counter[str]()
    for line, count in bot.broken.items():
        rules[line.statement()] += count
    cost = bot.cost
    return {
        "name": bot.name,
        "known": bot.known,
        "operator": bot.operator,
        "purpose": bot.purpose,
        **cost.figures(),
        "exact": bot.exact,
        "statuses": {str(status): count for status, count in sorted(bot.statuses.items())},
        "disallowed": rules.total(),
        "rules_broken": dict(sorted(rules.items(), key=lambda item: (-item[1], item[0]))),
        "disallowed_bytes": bot.disallowed_bytes,
        "disallowed_paths": _top(bot.disallowed_paths),
        "refused": sum(stay.refused for stay in bot.stays.values()),
        "would_refuse": sum(stay.would_refuse for stay in bot.stays.values()),
        "bytes_saved": bot.bytes_saved,
        "robots_txt": bot.robots_txt,
        "crawl_delay": pace,
        "top_paths": _top(bot.paths),
        "top_paths_exact": bot.paths_exact,
        "verified": verified
        and {
            "real": verified[True],
            "impostor": verified[False],
            "unknown": cost.requests - verified[True] - verified[False],
        },
    }


def _top(paths: dict[str, int]) -> dict[str, int]:
    shown = Counter[str]()
    for path, count in heapq.nsmallest(TOP_PATHS, paths.items(), key=lambda item: (-item[1], item[0])):
        shown[path_to_show(path)] += count
    return dict(shown.most_common())


def _totals(bots: Iterable[dict[str, Any]], by: str, referrals: Counter[str] | None = None) -> list[dict[str, Any]]:
    summed = ("requests", "bytes", "disallowed", "would_refuse")
    totals = {name: Counter[str]() for name in referrals or ()}
    for bot in bots:
        totals.setdefault(bot[by] or "unknown", Counter()).update({key: bot[key] for key in summed})
    rows = [
        {"name": name, **{key: total[key] for key in summed}}
        | ({} if referrals is None else {"referrals": referrals[name]})
        for name, total in totals.items()
    ]
    return sorted(rows, key=lambda row: (-row["requests"], row["name"]))
