"""Recognises bots by regular expressions, where the middleware takes a User-Agent apart.

The expressions match only shapes of User-Agent that leave no doubt, and the middleware's own code says what each means.
Anything else is served.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator

from ..._plumbing.request import MAX_USER_AGENT
from ..._site.group_match import GroupMatch, Why, match_entry
from ..._site.matcher import Matcher
from ...bots import _long_tail
from ...bots._catalogue import CRAWLER_PURPOSES, catalogue
from ...bots._identify import APP_STACK, COMPUTER, NOT_CRAWLING, PHONE
from ...bots._user_agent import BOT_WORD
from .tables import NONE, Row, fits, in_batches, literal

# From the group that a client obeys to the name of its class of clients, or NONE if that is never refused.
Classify = Callable[[GroupMatch], str]

_PRODUCT = "(?:AppleWebKit|Chrome|Mobile|Safari|Version|Gecko|Firefox|Edg)"
ORDINARY_BROWSERS = (
    r"Mozilla/5\.0 \([^)]*\) AppleWebKit/537\.36 \(KHTML, like Gecko\) Chrome/[0-9.]+ Safari/537\.36$",
    r"Mozilla/5\.0 \([^)]*\) AppleWebKit/[0-9.]+ \(KHTML, like Gecko\) [^(]* (?:Safari|Edg)/[0-9.]+$",
    r"Mozilla/5\.0 \([^)]*\) Gecko/[0-9.]+ Firefox/[0-9.]+$",
)
_DEVICE = (
    r"Linux; Android [0-9.]+(?:;|; [\w ]+(?:/[\w.]+)?)?|KHTML, like Gecko|compatible"
    # No text can be made of these in two ways, or nginx would try them all. X11 and x86_64 are an X and some digits.
    r"|(?:Linux|Windows NT|Win64|Macintosh|Intel|iPhone|CPU|like|Mac|OS|[X0-9_.; ])+"
)
# What a bot may put before its name, to pass for a browser.
_BROWSER_PART = (
    rf"(?:Mozilla/[0-9.]+(?: \((?:{_DEVICE})\)| {_PRODUCT}(?:/[0-9A-Z.]+)?)*"
    r"(?:[;,]? \(?(?:KHTML, like Gecko[;,] )?compatible[;,] ?|[;,]? ))?"
)
# Caddy has no look-ahead.
_NOT_CRAWLING = NOT_CRAWLING.pattern.replace("(?!back)", "(?:[^b]|b[^a]|ba[^c]|bac[^k]|b?a?c?$)")
_VERSION = r"(?:/v?[0-9][0-9.]*)?"
_CONTACT = r"[ ;(]+\+?https?://[^\s;()]+\)?"
_COMPATIBLE = r"Mozilla/5\.0 (?:AppleWebKit/[0-9.]+ \(KHTML, like Gecko; |\()compatible; ?"
# Each is an expression, and User-Agents that stand for all that it matches. {} is the name.
_WHOLE_SHAPES = {
    f"{{}}{_VERSION}$": ("{}", "{}/1.0"),
    f"{{}}{_VERSION}{_CONTACT}$": ("{} (+https://a.test)", "{}/1.0 http://a.test"),
    rf"{_COMPATIBLE}{{}}{_VERSION}\)$": ("Mozilla/5.0 (compatible; {})", "Mozilla/5.0 (compatible; {}/1.0)"),
    f"{_COMPATIBLE}{{}}{_VERSION}{_CONTACT}$": (
        "Mozilla/5.0 (compatible; {}; +https://a.test)",
        "Mozilla/5.0 (compatible; {}/1.0 http://a.test)",
    ),
}
_NUMBER = re.compile(r"(?<=/)[0-9]+(?:\.[0-9]+)+(?![\w.])")


def client_rows(matcher: Matcher, classify: Classify) -> list[Row]:
    """Each expression is for the start of the User-Agent, and ignores case."""
    by_shape = [
        Row(f".{{{MAX_USER_AGENT + 1}}}", NONE, "The middleware reads no further."),
        Row(f".*(?:{APP_STACK.pattern})", NONE, "People's apps may have any name."),
        *_catalogued(matcher, classify, crawlers=False),
        Row(f".*(?:{_NOT_CRAWLING})", NONE, "Feed readers and monitors borrow crawlers' names."),
        *_catalogued(matcher, classify, crawlers=True),
        Row(f".*(?:{PHONE.pattern}|{COMPUTER.pattern}|msie)", NONE, "The other names count only off people's devices."),
        *_named(matcher, classify),
    ]
    return [*_known_strings(matcher, classify, by_shape), *by_shape]


def _catalogued(matcher: Matcher, classify: Classify, *, crawlers: bool) -> Iterator[Row]:
    lots: dict[tuple[str, bool], list[str]] = defaultdict(list)
    for key, entry in catalogue().items():
        kind = classify(match_entry(entry, matcher.sections))
        if kind != NONE and (entry.bot.purpose in CRAWLER_PURPOSES) == crawlers:
            # The start of a longer name counts only with a slash or the end after it.
            starts_another = any(other.startswith(f"{key} ") for other in catalogue())
            name = literal(entry.bot) + "(?:/[0-9.]+|$)" * starts_another
            lots[kind, key.isalpha() and not BOT_WORD.search(key)].append(name)
    for (kind, is_ordinary_word), names in lots.items():
        ending = r"[/;) ].*https?://" if is_ordinary_word else r"(?:[/;) ]|\+\(|$)"
        yield from (Row(f"{_BROWSER_PART}{lot}{ending}", kind) for lot in in_batches(names))


def _named(matcher: Matcher, classify: Classify) -> Iterator[Row]:
    """The names in the file that the catalogue does not have, and those of its own that are ordinary words."""
    written = matcher.sections.by_whole_name.written
    names = [name for key, name in written.items() if key not in catalogue() and key.isascii() and len(key) <= 100]
    names += [entry.bot for key, entry in catalogue().items() if key.isalpha() and not BOT_WORD.search(key)]
    for shape, examples in _WHOLE_SHAPES.items():
        lots: dict[str, list[str]] = defaultdict(list)
        for name in names:
            group_matches = [matcher.group_for(example.format(name)) for example in examples]
            is_by_name = all(
                group_match.why == Why.NAMED or name.lower() in catalogue() for group_match in group_matches
            )
            if is_by_name and len(kinds := set(map(classify, group_matches))) == 1 and NONE not in kinds:
                lots[kinds.pop()].append(literal(name))
        yield from (Row(shape.replace("{}", lot), kind) for kind, listed in lots.items() for lot in in_batches(listed))


def _known_strings(matcher: Matcher, classify: Classify, by_shape: list[Row]) -> Iterator[Row]:
    """Real crawlers' User-Agents that have none of those shapes, with any version numbers."""
    matchers = [(re.compile(row.regex, re.IGNORECASE).match, row.value) for row in by_shape]
    # A group named "008" would bear on a crawler whose version has those digits.
    digits = [name for name in matcher.sections.by_token.blocks if re.fullmatch(r"[0-9.]{3,100}", name)]
    rows = {}
    for agent in _long_tail.known_user_agents():
        kind = classify(matcher.group_for(agent[:MAX_USER_AGENT]))
        if kind == NONE or next((value for match, value in matchers if match(agent)), NONE) == kind:
            continue
        other = _NUMBER.sub("9.9", agent)
        varies = classify(matcher.group_for(other)) == kind and not any(name in agent for name in digits)
        pieces = _NUMBER.split(agent) if varies else [agent]
        if agent.isascii() and fits(regex := "[0-9][0-9.]*".join(map(literal, pieces))):
            rows[f"(?-i:{regex})$"] = kind
    if rows:
        yield from (Row(f".*/[0-9.]*{lot}[0-9.]*", NONE) for lot in in_batches(map(literal, digits)))
    for place, (regex, kind) in enumerate(rows.items()):
        yield Row(regex, kind, "" if place else "Known crawlers whose User-Agent has a shape of its own.")


def left_to_the_middleware(matcher: Matcher) -> Iterator[str]:
    """Which of the bots that the middleware refuses can still fetch the server's own files."""
    if matcher.sections.everyone.restricts:
        yield (
            "Of the crawlers that only 'User-agent: *' holds, the server refuses the catalogued ones and those whose "
            "User-Agent is on record. It leaves the others to the middleware, so they can fetch its files. Name one "
            "in the rules to have it refused."
        )
    yield (
        "The server knows a bot by a name at the start of its User-Agent, or after a browser's usual words. It leaves "
        "to the middleware one whose name stands elsewhere, or that also calls itself an app, a feed reader or a "
        "monitor."
    )
