"""What a traffic report asks its reader to do, the most urgent first."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from ..._plumbing.urls import routed, target_of
from ..apps import AppTarget
from .ledger import Ledger
from .privacy import without_addresses
from .tally import OTHER_UNKNOWN, BotTally

Action = dict[str, Any]

# A crawler is heavy from this many requests, if it also has this share of all bots' requests or bytes.
HEAVY_REQUESTS, HEAVY_SHARE = 20, 0.03
EXAMPLES = 5
_WORTH_CLOSING = ("ai-training", "ai-search", "seo", "crawler", "archiver")
_CRAWLING_TOOLS = ("Scrapy", "HTTrack", "Nutch", "Heritrix", "colly", "crawler4j")


def readable_size(size: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:,.1f} TB"


def actions(
    target: AppTarget,
    tallies: list[BotTally],
    bots: list[dict[str, Any]],
    ledger: Ledger,
    note: Callable[[str], object],
) -> list[Action]:
    return [
        *_search_failures(tallies),
        *(_never_fetched(target, ledger, note) if tallies else ()),
        *_uncovered(tallies),
        *_impostors(bots),
        *_unenforced(target, tallies),
    ]


def _action(kind: str, message: str, advice: str, lines: list[str] | None = None, **facts: object) -> Action:
    return {"kind": kind, "message": message, "advice": advice, "lines": lines or [], **facts}


def _search_failures(tallies: list[BotTally]) -> Iterator[Action]:
    for bot in tallies:
        for kind, noun, advice, is_of_kind in (
            ("search-errors", "server error", "Mend these pages: a search engine drops those that keep failing.", True),
            ("search-refusals", "refusal", "robots.txt allows these pages, so find what refuses them.", False),
        ):
            failures = sorted((status, *seen) for status, seen in bot.failures.items() if (status >= 500) == is_of_kind)
            if total := sum(count for _, count, _ in failures):
                lines = [f"{count:,} × {status}, such as {without_addresses(path)}" for status, count, path in failures]  # noqa: RUF001
                yield _action(
                    kind,
                    f"{bot.name} got {total:,} {noun}{'s' * (total > 1)}.",
                    advice,
                    lines,
                    bot=bot.name,
                    count=total,
                )


def _never_fetched(target: AppTarget, ledger: Ledger, note: Callable[[str], object]) -> Iterator[Action]:
    for view in target.views():
        listed, missed, examples = 0, 0, list[str]()
        try:
            for url in view.listed_urls():
                page = routed(target_of(url))
                listed += 1
                if not ledger.was_fetched(hash((id(view.engine), page))):
                    missed += 1
                    examples += [url if view.settings.origin else page] * (len(examples) < EXAMPLES)
        except Exception as error:
            note(f"The sitemap cannot be built, so it was not compared with Googlebot's requests: {error!r:.200}")
            continue
        if missed:
            message = f"Googlebot did not fetch {missed:,} of the {listed:,} listed URLs in this period."
            advice = "Link to those that matter, and look them up in Search Console. A short log misses many."
            yield _action("never-fetched", message, advice, examples, count=missed)


def _uncovered(tallies: list[BotTally]) -> Iterator[Action]:
    requests, size = sum(bot.requests for bot in tallies), sum(bot.bytes for bot in tallies)
    for bot in tallies:
        is_unknown_crawler = not bot.known and bot.may_crawl and bot.purpose != "search" and bot.name != OTHER_UNKNOWN
        crawls = bot.purpose in _WORTH_CLOSING or bot.name in _CRAWLING_TOOLS or is_unknown_crawler
        is_heavy = bot.requests >= HEAVY_REQUESTS and (
            bot.requests >= HEAVY_SHARE * requests or bot.bytes > HEAVY_SHARE * size
        )
        is_covered = bot.is_named or bot.would_refuse > bot.requests / 2
        # The name comes from the log, and goes into lines that the owner will paste.
        if crawls and is_heavy and not is_covered and re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9 _.-]*", bot.name):
            message = (
                f"{bot.name} made {bot.requests:,} requests for {readable_size(bot.bytes)}, and no group names it."
            )
            lines = [f"User-agent: {bot.name}", "Disallow: /"]
            yield _action("uncovered", message, "If you do not want it, add:", lines, bot=bot.name, count=bot.requests)


def _impostors(bots: list[dict[str, Any]]) -> Iterator[Action]:
    for bot in bots:
        if count := (bot["verified"] or {}).get("impostor"):
            message = f"{count:,} of the requests that name {bot['name']} are not from its operator."
            yield _action("impostors", message, "Enforce(verify=True) refuses them.", bot=bot["name"], count=count)


def _unenforced(target: AppTarget, tallies: list[BotTally]) -> Iterator[Action]:
    count, size = sum(bot.would_refuse for bot in tallies), sum(bot.bytes_saved for bot in tallies)
    enforcers = [view.settings.enforcer for view in target.views()]
    if count and not any(enforcer and not enforcer.options._report_only for enforcer in enforcers):
        message = (
            f"Enforcement would have refused {count:,} requests that break the rules, and saved {readable_size(size)}."
        )
        yield _action("unenforced", message, "Policy(enforce=True) turns it on.", count=count)
