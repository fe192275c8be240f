"""Adds tags up into one consistent set, and writes it as header lines or meta tags."""

from collections.abc import Iterable
from functools import lru_cache
from html import escape
from itertools import filterfalse

from .._plumbing import clock
from ._directives import FLAGS, LIFTS, VALUED, Directive, Tags, parse

HEADER = "X-Robots-Tag"
_ORDER = {name: position for position, name in enumerate((*FLAGS, *VALUED))}


def _apply(held: dict[tuple[str, str], Directive], directive: Directive) -> None:
    if directive.name == "all" or directive.name in LIFTS:
        for agent, name in list(held):
            if directive.agent in ("", agent) and directive.name in ("all", _lifted_by(name)):
                del held[agent, name]
        return
    key = directive.agent, directive.name
    if key not in held or directive.strictness > held[key].strictness:
        held[key] = directive


def _lifted_by(name: str) -> str | None:
    return next((lift for lift, flag in LIFTS.items() if flag == name), None)


@lru_cache(maxsize=512)
def combine(layers: tuple[Tags, ...], own_lines: tuple[str, ...] = (), staging: bool = False) -> Tags:
    """Later layers may lift earlier ones. Nothing lifts the view's `own_lines`, or `staging`."""
    held: dict[tuple[str, str], Directive] = {}
    for layer in layers:
        # Within a layer the order of words means nothing, so "noarchive, all" keeps its noarchive.
        for directive in sorted(layer, key=lambda directive: directive.name != "all"):
            _apply(held, directive)
    for line in own_lines:
        for directive in parse(line, lenient=True):
            if directive.name != "all" and directive.name not in LIFTS:
                _apply(held, directive)
    if staging:
        held = {key: directive for key, directive in held.items() if directive.name != "indexifembedded"}
        held.update({("", name): Directive("", name) for name in ("noindex", "nofollow")})

    # A bot's own line stays although the general one says as much, since some bots read only their own.
    for (agent, name), directive in list(held.items()):
        general = held.get(("", name), directive)
        if general.strictness > directive.strictness:
            held[agent, name] = general._replace(agent=agent)

    def is_replaced(directive: Directive) -> bool:
        return directive.name == "max-snippet" and (("", "nosnippet") in held or (directive.agent, "nosnippet") in held)

    kept = filterfalse(is_replaced, held.values())
    return tuple(sorted(kept, key=lambda directive: (directive.agent, _ORDER.get(directive.name, len(_ORDER)))))


def _by_agent(tags: Tags) -> Iterable[tuple[str, str]]:
    texts: dict[str, list[str]] = {}
    for directive in tags:
        texts.setdefault(directive.agent, []).append(directive.text)
    return ((agent, ", ".join(items)) for agent, items in texts.items())


@lru_cache(maxsize=512)
def header_lines(tags: Tags) -> tuple[str, ...]:
    """The general line comes first, so that a proxy which joins the lines cannot put it under a bot's name."""
    flags = tuple(directive for directive in tags if not directive.agent and ":" not in directive.text)
    # img2dataset, which reads these two, takes all that precedes a line's first colon for a bot's name.
    apart = flags if any(directive.name in ("noai", "noimageai") for directive in flags) else ()
    lines = [*_by_agent(apart), *_by_agent(tuple(directive for directive in tags if directive not in apart))]
    return tuple(f"{agent}: {text}" if agent else text for agent, text in lines)


def meta_tags(tags: Tags) -> str:
    return "\n".join(
        f'<meta name="{escape(agent or "robots")}" content="{escape(text)}">' for agent, text in _by_agent(tags)
    )


def is_noindex(tags: Tags) -> bool:
    return Directive("", "noindex") in tags


def has_expired(tags: Tags) -> bool:
    """Whether `unavailable_after` has passed. Its strictness is the negative of its time."""
    return any(tag.name == "unavailable_after" and not tag.agent and -tag.strictness < clock.now() for tag in tags)


def bears_on_indexing(tags: Tags) -> bool:
    return any(directive.name in ("noindex", "index", "all") for directive in tags) or has_expired(tags)
