"""Turns logs into the report: plain data, which is also what --json prints."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from contextlib import closing
from datetime import UTC, datetime
from typing import Any

from ...bots._options import Verify
from ..apps import AppTarget
from .actions import actions
from .files import blocks_of, sizes_of
from .ledger import Ledger
from .privacy import without_addresses
from .tally import BotTally, Tally
from .verification import MOST_ADDRESSES, verify_claims

Report = dict[str, Any]

TOP_PATHS = 10
# A bot keeps its Crawl-delay if no more than this share of its requests come too soon.
TOLERATED_SHARE = 0.05
JUDGED_NOW = "Each request is judged by today's policy, so a rule that is new makes old requests look guilty."
ONLY_A_CLAIM = "A User-Agent is a claim: anyone can send a bot's name. --verify checks those that can be checked."
ONLY_SOME_VERIFIED = (
    "A User-Agent is a claim. Where the operator gives a way, it was checked against today's DNS and address lists, "
    f"for the {MOST_ADDRESSES:,} busiest addresses. The address of a proxy or a CDN proves nothing."
)
NO_USER_AGENT = (
    "no User-Agent, so bots cannot be told from people. uvicorn's access log and the common log format have none: use "
    "your proxy's log in the combined format, or Policy(on_visit=log_visit). Traefik needs "
    "--accesslog.fields.headers.names.User-Agent=keep, and Cloudflare the field ClientRequestUserAgent."
)


def make_report(
    target: AppTarget,
    names: list[str],
    *,
    since: float = -math.inf,
    until: float = math.inf,
    verify: Verify | None = None,
    on_progress: Callable[[int, int], object] = lambda done, total: None,
) -> Report:
    notes: list[str] = []
    sizes, done = sizes_of(names), 0
    with closing(Ledger()) as ledger:
        tally = Tally(target, ledger, since=since, until=until, verify=bool(verify))
        total = sum(sizes.values())
        for name, size in sizes.items():
            parser, named_before = tally.new_parser(), tally.requests - tally.empty_user_agents
            empty_before = tally.empty_user_agents
            for lines in blocks_of(name, notes.append, lambda position: on_progress(done + position, total)):  # noqa: B023
                tally.add(lines, parser)
            done += size
            # Traefik's log looks whole without the header. Only a file in which no line has it gives that away.
            if tally.requests - tally.empty_user_agents == named_before:
                tally.without_user_agent += tally.empty_user_agents - empty_before
        pace = _pace(tally, ledger)
        verified = verify_claims(ledger, verify) if verify else {}
        tallies = sorted(tally.bots.values(), key=lambda bot: (-bot.requests, bot.name.lower()))
        bots = [_about(bot, pace.get(bot), verified.get(bot.name) if bot.known else None) for bot in tallies]
        to_do = actions(target, tallies, bots, ledger, notes.append)
    requests = tally.requests
    if tally.without_user_agent:
        notes.append(f"{tally.without_user_agent:,} line(s) have {NO_USER_AGENT}")
    if not all(bot.exact for bot in tallies) or any(not bot.paths for bot in tallies):
        notes.append("There were too many unknown names to keep apart. The rarest are counted together.")
    return {
        "lines": requests + tally.unreadable,
        "unreadable": tally.unreadable,
        "unreadable_examples": tally.unreadable_examples,
        "outside_period": tally.outside_period,
        "first": _moment(tally.first) if requests else None,
        "last": _moment(tally.last) if requests else None,
        "notes": [*notes, JUDGED_NOW, ONLY_SOME_VERIFIED if verify else ONLY_A_CLAIM],
        "actions": to_do,
        "others": {"requests": tally.other_requests, "bytes": tally.other_bytes},
        "bots": bots,
        "purposes": _totals(bots, "purpose"),
        "operators": _totals(bots, "operator", tally.referrals),
        "timeline": _timeline(tally),
    }


def _moment(when: float) -> str:
    return datetime.fromtimestamp(when, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _pace(tally: Tally, ledger: Ledger) -> dict[BotTally, dict[str, Any]]:
    crawls = {number: (bot, delay) for (bot, _, delay), number in tally.crawls.items()}
    # A tenth is allowed for the network's unevenness, and the fraction for logs in whole seconds.
    shortest = {number: 0.9 * math.floor(delay) for number, (_, delay) in crawls.items()}
    gaps, too_soon = defaultdict[int, int](int), defaultdict[int, int](int)
    for number, gap in ledger.gaps(crawls):
        gaps[number] += 1
        too_soon[number] += gap < shortest[number]
    pace: dict[BotTally, dict[str, Any]] = {}
    for number, (bot, delay) in crawls.items():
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
    top_paths = Counter[str]()
    for path, count in heapq.nsmallest(TOP_PATHS, bot.paths.items(), key=lambda item: (-item[1], item[0])):
        top_paths[without_addresses(path)] += count
    return {
        "name": bot.name,
        "known": bot.known,
        "operator": bot.operator,
        "purpose": bot.purpose,
        "requests": bot.requests,
        "exact": bot.exact,
        "bytes": bot.bytes,
        "seconds": round(bot.seconds, 3) if bot.timed else None,
        "statuses": {str(status): count for status, count in sorted(bot.statuses.items())},
        "disallowed": rules.total(),
        "rules_broken": dict(sorted(rules.items(), key=lambda item: (-item[1], item[0]))),
        "would_refuse": bot.would_refuse,
        "bytes_saved": bot.bytes_saved,
        "robots_txt": bot.robots_txt,
        "crawl_delay": pace,
        "top_paths": dict(top_paths.most_common()),
        "top_paths_exact": bot.paths_exact,
        "verified": verified
        and {
            "real": verified[True],
            "impostor": verified[False],
            "unknown": bot.requests - verified[True] - verified[False],
        },
    }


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


def _timeline(tally: Tally) -> dict[str, Any]:
    """Bots' requests by purpose, in at most about a hundred steps of a round length."""
    if not tally.timeline:
        return {"step_seconds": 3600, "steps": []}
    span = tally.last - tally.first
    lengths = (hours * 3600 for hours in (1, 3, 6, 24, 7 * 24, 28 * 24))
    step = max(
        next((length for length in lengths if span / length <= 100), math.ceil(span / 8_640_000) * 86_400), tally.period
    )
    steps = {number: Counter[str]() for number in range(int(tally.first // step), int(tally.last // step) + 1)}
    for (period, purpose), count in tally.timeline.items():
        steps.setdefault(period * tally.period // step, Counter())[purpose or "unknown"] += count
    rows = [
        {"start": _moment(number * step), "requests": dict(sorted(steps[number].items()))} for number in sorted(steps)
    ]
    return {"step_seconds": step, "steps": rows}
