"""What saving a draft would change, on every host that it reaches.

Pages are counted by judging each listed URL before and after. The comparison of the two files only describes the
change: it may be cut short, so nothing is added up from it.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

from django.utils.encoding import uri_to_iri

from ..._plumbing.errors import log
from ..._plumbing.urls import routed, target_of
from ..._tools.audit.meaning import ANY_PAGE, is_closed
from ..._tools.changes.change import Change, Gravity, in_words
from ..._tools.changes.compare import compare
from ..._tools.changes.description import describe
from ..._tools.explanation import sample
from ..._tools.site_view import SiteView
from ...bots._catalogue import tokens_for
from ...robots_txt._sections import Section, name_in
from ...sitemap._exclusion import exclusion
from ...tags._merge import is_noindex
from ._draft import Draft
from ._hidden_lines import ADDRESS, PAGE, HiddenLine
from ._mistakes import TO_HIDE

EXAMPLES = 5
# More than the page shows.
MOST_LINES = 40
_STAYS_LISTED = f"Disallow only stops crawling: an address can stay in the results, without a description. {TO_HIDE}"


class Effect(NamedTuple):
    text: str
    # Whether staff are asked before it is saved.
    is_grave: bool = False
    examples: tuple[str, ...] = ()
    # Empty if there is only one.
    hosts: str = ""
    # The patterns of the hidden line that it is about, if that is a new one.
    patterns: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"On {self.hosts}: {self.text}" if self.hosts else self.text


class Impact:
    def __init__(self, draft: Draft) -> None:
        self.sites = [HostImpact(draft, host, label) for host, label in draft.hosts_reached.items()]
        # In pages, for each host; and then in bots and rules.
        self.totals = self._across_hosts(HostImpact.totals, always_name_hosts=True)
        self.changes = self._across_hosts(HostImpact.changes)
        self.notes = list(dict.fromkeys(note for site in self.sites for note in site.notes()))

    def _across_hosts(
        self, effects_of: Callable[["HostImpact"], Iterator[Effect]], *, always_name_hosts: bool = False
    ) -> list[Effect]:
        hosts_of: dict[Effect, list[str]] = {}
        for site in self.sites:
            for effect in effects_of(site):
                hosts_of.setdefault(effect, []).append(site.label)
        return [
            effect._replace(hosts=", ".join(hosts))
            if self.sites[1:] and (always_name_hosts or len(hosts) < len(self.sites))
            else effect
            for effect, hosts in hosts_of.items()
        ]

    @property
    def is_grave(self) -> bool:
        return any(effect.is_grave for effect in (*self.totals, *self.changes))

    @cached_property
    def pages(self) -> list[str]:
        """The targets that the sitemaps' sources give, with those that are hidden or disallowed."""
        return list(dict.fromkeys(target for site in self.sites for target in site.offered or ()))


class HostImpact:
    def __init__(self, draft: Draft, host: str, label: str) -> None:
        self.label, self._draft, self._view = label, draft, draft.view(host)
        self._before, self._after = draft.rules(host, draft.before), draft.rules(host, draft.after)
        self._is_live = self._view.settings.indexable
        self._changes = compare(describe(self._view, self._before), describe(self._view, self._after))
        old, new = ({line.patterns: line for line in texts.hidden_lines(host)} for texts in (draft.before, draft.after))
        self._added = [line for patterns, line in new.items() if patterns not in old]
        self._removed = [line for patterns, line in old.items() if patterns not in new]
        self._line_of = {pattern: line for line in new.values() for pattern in line.patterns}
        # The search engines whose rules differ, by their rules before and after.
        self._engines: dict[tuple[Section, Section], list[str]] = {}
        for name in sorted(tokens_for("search"), key=lambda name: (name != "Googlebot", name != "bingbot", name)):
            pair = self._before.group_for(name).section, self._after.group_for(name).section
            if [line.statement() for line in pair[0].lines] != [line.statement() for line in pair[1].lines]:
                self._engines.setdefault(pair, []).append(name)
        self._may_touch_pages = self._is_live and bool(self._engines or self._added or self._removed)

    @cached_property
    def offered(self) -> list[str] | None:
        """None if they cannot be had."""
        if not (self._may_touch_pages and self._view.has_sitemap):
            return []
        try:
            return [routed(target_of(url)) for url in _urls_of(self._view)]
        except Exception:
            log.exception("Could not count the pages that an edit would affect")
            return None

    def _is_newly_hidden(self, target: str) -> bool:
        return bool(self._after.hiding(target)) and not self._before.hiding(target)

    def _engines_that_lose(self, target: str) -> list[str]:
        losing = (names for (old, new), names in self._engines.items() if old.allows(target) and not new.allows(target))
        return [name for names in losing for name in names]

    def totals(self) -> Iterator[Effect]:
        if not self._may_touch_pages:
            return
        view, offered = self._view, self.offered or ()
        left_out_before, left_out_after = (
            exclusion(view.site, m, view.mount).reason for m in (self._before, self._after)
        )
        listed = [target for target in offered if not left_out_before(target)]

        def counted(targets: list[str], outcome: str, *, is_grave: bool = True) -> Iterator[Effect]:
            if targets:
                text = f"{len(targets):,} of {len(listed):,} listed pages will {outcome}"
                yield Effect(text, is_grave, _examples(targets))

        closed = {target: names for target in listed if (names := self._engines_that_lose(target))}
        hidden = list(filter(self._is_newly_hidden, listed))
        if closed and hidden:
            touched = [target for target in listed if target in closed or self._is_newly_hidden(target)]
            yield from counted(touched, "be hidden or disallowed")
        named = {routed(sample(line.patterns[0])) for line in self._added if line.kind in (PAGE, ADDRESS)}
        yield from counted(hidden, "leave search results", is_grave=not named.issuperset(hidden))
        if engines := list(dict.fromkeys(name for names in closed.values() for name in names)):
            yield from counted(list(closed), f"be disallowed for {in_words(engines)}")
        if back := [target for target in offered if left_out_before(target) and not left_out_after(target)]:
            yield Effect(f"{len(back):,} page{'s' * bool(back[1:])} will be listed again", False, _examples(back))
        if self.offered and not (closed or hidden or back):
            yield Effect(f"None of the {len(listed):,} listed pages will be affected")
        yield from self._whether_listed_or_not()

    def _whether_listed_or_not(self) -> Iterator[Effect]:
        mount = self._view.mount
        places = {mount + ANY_PAGE: "The whole site", f"{mount}{ANY_PAGE}/": "Every folder of the site"}
        places |= dict.fromkeys(["/", f"{mount}/"], "The home page")
        if place := next((place for target, place in places.items() if self._is_newly_hidden(target)), None):
            yield Effect(f"{place} will be hidden from search results", is_grave=True)
        for target, place in places.items():
            if engines := self._engines_that_lose(target):
                yield Effect(f"{place} will be closed to {in_words(engines)}", is_grave=True)
                break
        if self.offered is None and (self._added or self._closes_any):
            yield Effect("The sitemap cannot be read just now, so its pages were not counted", is_grave=True)

    @property
    def _closes_any(self) -> bool:
        return any(change.gravity in (Gravity.LEAVES_SEARCH, Gravity.UNPROVEN) for change in self._changes)

    def changes(self) -> Iterator[Effect]:
        yield from self._displaced()
        yield from map(self._about_added, self._added[:MOST_LINES])
        yield from map(self._about_removed, self._removed[:MOST_LINES])
        yield from (Effect(_described(change), self._opens_what_the_code_closes(change)) for change in self._changes)
        if self._view.apps_robots_txt and (names := self._newly_named()):
            text = f"The site has a robots.txt of its own, whose lines for all bots would not hold {in_words(names)}"
            yield Effect(f"{text}. Copy them from the live file into the new group", is_grave=True)

    def _about_added(self, line: HiddenLine) -> Effect:
        if not self._after.group_for("Googlebot").section.allows(sample(line.patterns[0])):
            return Effect(f"{line.name} is marked as hidden, but robots.txt keeps Google from seeing that")
        return Effect(f"{line.name} is hidden from search results: {line.meaning}", patterns=line.patterns)

    def _about_removed(self, line: HiddenLine) -> Effect:
        # What the line named, and something else of all that it hid besides.
        targets = [sample(line.patterns[0]), *(sample(f"{each}*") for each in line.patterns if each[-1] != "$")]
        hiders = list(map(self._what_hides, targets))
        if not any(hiders):
            return Effect(f"{line.name} is no longer hidden")
        return Effect(f"{line.name} is off the list, but {max(hiders)} still hides {'it' if all(hiders) else 'a part'}")

    def _what_hides(self, target: str) -> str:
        if patterns := self._after.hiding(target):
            return self._line_of[patterns[0]].name
        site, view = self._view.site, self._view
        marks = site.marks_expected(site.simulate(target, "", view.mount, view.host), self._after, view.route_table)
        return "the site's code" if is_noindex(site.tags_from(marks)) else ""

    def _opens_what_the_code_closes(self, change: Change) -> bool:
        if change.after != "allowed" or not change.example:
            return False
        return not all(self._view.in_code.group_for(bot).section.allows(change.example) for bot in change.bots)

    def _newly_named(self) -> list[str]:
        """The bots to which the text gives a group that lets them in anywhere."""
        names = (name_in(line.value) for block in self._draft.document._sections.blocks for line in block.agents)
        old, new = self._before.sections.by_token, self._after.sections.by_token
        return [n for n in names if n not in ("", "*") and n.lower() not in old and not is_closed(new[n.lower()])]

    def _displaced(self) -> Iterator[Effect]:
        """A host follows the rules of one row only, besides those for all hosts."""
        draft, host = self._draft, self._view.host
        old, new = (texts.rules_key(texts.on("https", host).host) for texts in (draft.before, draft.after))
        if old and old != new == draft.key:
            text = f"The rules and boxes for {old} stop applying on {new}, since these replace them there"
            opens = any(change.after == "allowed" or change.kind == "unproven" for change in self._changes)
            yield Effect(f"{text}. To keep them, repeat them here", is_grave=opens)

    def notes(self) -> Iterator[str]:
        if self._may_touch_pages and not self._view.has_sitemap:
            yield "The site has no sitemap, so its pages were not counted."
        if self._may_touch_pages and self._view.has_sitemap and self._view.settings.sitemap._prebuilt:
            yield "The sitemap is prebuilt. Pages that are let back in are not counted, and return at its next build."
        if self._is_live and self._engines and self._closes_any:
            yield _STAYS_LISTED
        if self._is_live and self._added:
            yield "A hidden page leaves the results when the search engine next fetches it, in days or weeks."


def _examples(targets: list[str]) -> tuple[str, ...]:
    return tuple(map(uri_to_iri, targets[:EXAMPLES]))


def _described(change: Change) -> str:
    return "There are more changes to the rules than can be listed" if change.kind == "unproven" else change.summary


def _urls_of(view: SiteView) -> list[str]:
    if not view.settings.sitemap._prebuilt:
        return list(view.offered_urls())
    # Workers never run the sources of a prebuilt sitemap.
    view.cached_sitemap.catch_up(view.matcher)
    if view.cached_sitemap.snapshot is None:
        raise LookupError("the prebuilt sitemap is not in the store")
    return list(view.cached_sitemap.snapshot.urls())
