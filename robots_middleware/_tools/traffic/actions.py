"""What a traffic report asks its reader to do, and the actions that only the site's own pages can mend."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..._plumbing.urls import routed, target_of
from ..site_view import SiteView
from ..wording import counted
from .areas import REFUSALS
from .bot_tally import BotTally
from .cost import Cost
from .privacy import path_to_show
from .remedy import Change

EXAMPLES = 5
MUCH_REQUESTS = 10
# A search engine's failures rank as their share of its requests, and at most as a client with this share of the load.
_MOST_FOR_FAILURES = 0.1


class Action(NamedTuple):
    kind: str
    # The costliest comes first.
    weight: float
    requests: int
    message: str
    advice: str
    # Examples, or a command.
    lines: Sequence[str] = ()
    facts: Mapping[str, Any] = {}
    change: Change | None = None

    def about(self) -> dict[str, Any]:
        """As --json prints it."""
        words = {"kind": self.kind, "message": self.message, "advice": self.advice, "lines": list(self.lines)}
        return {**words, "count": self.requests, "weight": round(self.weight, 3), "evidence": [], **self.facts}


def never_fetched(
    view: SiteView, host: str | None, was_fetched: Callable[[str], bool], note: Callable[[str], object]
) -> Iterator[Action]:
    listed, missed, examples = 0, 0, list[str]()
    try:
        for listed, url in enumerate(view.listed_urls(), 1):  # noqa: B007
            if not was_fetched(page := routed(target_of(url))):
                missed += 1
                examples += [url if view.settings.origin else page] * (len(examples) < EXAMPLES)
    except Exception as error:
        note(f"The sitemap cannot be built, so it was not compared with Googlebot's requests: {error!r:.200}")
        return
    if missed:
        where = f" on {host}" * bool(host)
        message = f"Googlebot did not fetch {missed:,} of {counted(listed, 'listed URL')}{where} in this period."
        advice = "Link to those that matter, and look them up in Search Console. A short log misses many."
        yield Action("never-fetched", 0, missed, message, advice, examples, {"host": host})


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
            weight = total.weight * min(count / bot.cost.requests, _MOST_FOR_FAILURES / (4 if 404 in statuses else 1))
            yield Action(kind, weight, count, message, advice, lines, {"bot": bot.name})
