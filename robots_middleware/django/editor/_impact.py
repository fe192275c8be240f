"""What saving a draft would change for crawlers, on every host that it reaches."""

from collections.abc import Iterator

from ..._plumbing.errors import log
from ..._plumbing.urls import host_of, routed, target_of
from ..._site.matcher import ServedMatcher
from ..._tools.apps import SiteView
from ..._tools.audit.meaning import ANY_PAGE
from ..._tools.changes.change import Change, Gravity
from ..._tools.changes.compare import compare, with_counts
from ..._tools.changes.description import describe
from ..._tools.changes.sides import listed_by_either
from .._project import project_hosts
from ._cache import texts_for
from ._draft import Draft, example_of


class Impact:
    def __init__(self, draft: Draft) -> None:
        # Those that need a confirmation, and the rest.
        self.grave: list[Change] = []
        self.others: list[Change] = []
        self.notes: list[str] = []
        sites = list(_sites_reached(draft))
        for view, before, after in sites:
            label = (view.host or "other hosts") if sites[1:] else None
            for change, is_grave in self._changes(view, before, after):
                (self.grave if is_grave and view.settings.indexable else self.others).append(
                    change._replace(host=label)
                )
        self.notes = list(dict.fromkeys(self.notes))

    def _changes(self, view: SiteView, before: ServedMatcher, after: ServedMatcher) -> Iterator[tuple[Change, bool]]:
        sides = describe(view, before), describe(view, after)
        changes, may_lose_more = compare(*sides), False
        if any(change.affects for change in changes) and view.settings.indexable:
            if not view.has_sitemap:
                self.notes.append("The site has no sitemap, so its pages were not counted.")
            else:
                try:
                    urls = _urls_of(view)
                except Exception:
                    log.exception("Could not count the pages that an edit would affect")
                    self.notes.append("The sitemap cannot be read just now, so its pages were not counted.")
                    may_lose_more = True
                else:
                    changes = with_counts(changes, listed_by_either(urls, *sides))
                    counted = sum(change.urls or 0 for change in changes if change.gravity == Gravity.LEAVES_SEARCH)
                    # The site takes /c++ and /c%2B%2B for one page, where a crawler sees two.
                    if not counted and (lost := _leaving_sitemap(listed_by_either(urls, sides[0]), before, after)):
                        self.notes.append(f"{lost:,} listed URL(s) would leave the sitemap, though spelt otherwise.")
                        may_lose_more = True
        for change in changes:
            # The host's home page, the app's, and pages in general matter whether or not they are listed.
            is_wide = change.affects and any(map(change.affects, ("/", f"{view.mount}/", view.mount + ANY_PAGE)))
            leaves_search = change.gravity == Gravity.LEAVES_SEARCH and (change.urls or is_wide or may_lose_more)
            yield change, bool(leaves_search) or change.gravity == Gravity.UNPROVEN


def _leaving_sitemap(urls: list[str], before: ServedMatcher, after: ServedMatcher) -> int:
    old, new = list(before.search_sections()), list(after.search_sections())
    targets = (routed(target_of(url)) for url in urls)
    return sum(any(s.allows(target) for s in old) and not any(s.allows(target) for s in new) for target in targets)


def _urls_of(view: SiteView) -> list[str]:
    if not view.settings.sitemap._prebuilt:
        return list(view.offered_urls())
    # Workers never run the sources of a prebuilt sitemap.
    view.cached_sitemap.catch_up(view.matcher)
    if view.cached_sitemap.snapshot is None:
        raise LookupError("the prebuilt sitemap is not in the store")
    return list(view.cached_sitemap.snapshot.urls())


def _sites_reached(draft: Draft) -> Iterator[tuple[SiteView, ServedMatcher, ServedMatcher]]:
    """Hosts that have the same policy and the same texts count as one."""
    engines, seen = project_hosts().by_host, set()
    origins = [host_of(engine.site.settings.origin or "") for engine in engines.values()]
    for host in dict.fromkeys(map(example_of, [draft.host, *filter(None, origins), *engines, *draft.after])):
        view, keys = draft.view(host), [texts_for(texts, "https", host)[0] for texts in (draft.before, draft.after)]
        if draft.applies_on(host) and (view.engine, *keys) not in seen:
            seen.add((view.engine, *keys))
            yield view, draft.rules(host, draft.before), draft.rules(host, draft.after)
