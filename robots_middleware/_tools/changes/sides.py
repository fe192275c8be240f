"""The two sides of a diff, each a lock file or any target, and their comparison host by host."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from ..._plumbing.errors import PolicyError
from ..._plumbing.urls import host_of, normal_target, split_url
from ..._site.host_keys import check_host_key, most_specific
from ..._site.matcher import Matcher
from ...robots_txt._document import is_oversized, why_unreadable
from ...tags._merge import is_noindex
from ..apps import AppTarget
from ..files import FileTarget
from ..site_view import SiteView
from ..targets import open_target
from . import lock_file
from .change import Change, Gravity
from .compare import compare, with_counts
from .description import Description, describe, with_view_tags
from .tagging import Tagger

Note = Callable[[str], object]

_EDITOR_NOT_LOCKED = "What staff have saved in the editor, its rules and its hidden pages, is not part of a lock."
_HIDDEN_NOT_COMPARED = "The pages that staff have hidden in the editor were not compared."


class Side:
    def __init__(self, given: Any, note: Note, *, host: str = "", mount: str = "") -> None:
        self.target: FileTarget | AppTarget | None = None
        self.sites: lock_file.Sites = {}
        self._note = note
        self._views: dict[str, SiteView] = {}
        self._running = ExitStack()
        self._is_started = False
        path = Path(given) if isinstance(given, str | os.PathLike) and not split_url(os.fspath(given)) else None
        if path and (lock_file.is_lock(path) if path.is_file() else path.suffix == ".lock"):
            self.sites = lock_file.read(path)
        else:
            self.target = open_target(given, host=host, mount=mount)

    @property
    def has_tenants(self) -> bool:
        return isinstance(self.target, AppTarget) and self.target.hosts.is_open_ended

    def describe(self, hosts: Sequence[str], *, live: bool) -> None:
        """With `live`, an app's rules are those in force now. Otherwise they lack the editor's text."""
        target = self.target
        if isinstance(target, FileTarget):
            self.sites = {"*": self._describe_file(target)}
        elif target:
            if self.has_tenants:
                self._start()
            is_by_host = hosts[1:] or (hosts and self.has_tenants)
            self._views = {host: target.view_on(host) for host in hosts} if is_by_host else target.views_by_key()
            if target.lacks_app:
                self._note(f"{target.lacks_app}.")
            for key, view in self._views.items():
                if view.settings.rules.callable:
                    self._start()
                if view.site.framework.editor:
                    self._note(_HIDDEN_NOT_COMPARED if live else _EDITOR_NOT_LOCKED)
                try:
                    matcher = view.matcher if live else view.in_code
                except Exception as error:
                    raise PolicyError(f"the rules cannot be loaded: {error!r}") from error
                self.sites[key] = with_view_tags(describe(view, matcher), view)
                view.note_apps_robots_txt(self._note)

    def _describe_file(self, target: FileTarget) -> Description:
        document = target.document
        if target.problem and not target.problem.allows:
            raise PolicyError(f"{document._source} {target.problem.cause}, so there is nothing to compare")
        if target.problem:
            self._note(f"{document._source}: {target.problem}")
        if why := why_unreadable(document):
            self._note(f"{document._source} has no readable line, so it allows everything: {why}.")
        if is_oversized(document):
            self._note(f"Only the first 500 KiB of {document._source} were compared. Crawlers read no more.")
        return Description(document)

    def _start(self) -> None:
        if self.target and not self._is_started:
            self._is_started = True
            self._running.enter_context(self.target.started())

    def close(self) -> None:
        self._running.close()

    @property
    def base_url(self) -> str | None:
        """If it is a running site: its origin, with the prefix of its app."""
        target = self.target
        return target.origin + target.mount if isinstance(target, FileTarget) and target.origin else None

    def key_for(self, host: str) -> str:
        if (key := most_specific({key: key for key in self.sites}, "https", host) or "*") not in self.sites:
            raise PolicyError(f"the lock holds only {', '.join(self.sites):.300}; name one of them with --host")
        return key

    def urls(self, key: str) -> list[str] | None:
        """All that its sources give, hidden or not, or those that a running site lists. None without a sitemap."""
        try:
            if isinstance(self.target, FileTarget):
                return self.target.listed_urls()
            if key not in self._views or not self._views[key].plan.exists():
                return None
            self._start()
            return list(self._views[key].offered_urls())
        except Exception as error:
            self._note(f"URLs were not counted, because the sitemap cannot be had: {error!r:.200}")
            return None


def lock(given: Any, path: Path, note: Note, *, hosts: Sequence[str] = (), mount: str = "") -> None:
    hosts = [check_host_key(host) for host in hosts]
    side = Side(given, note, host=hosts[0] if hosts else "", mount=mount)
    try:
        side.describe(hosts, live=False)
    finally:
        side.close()
    lock_file.write(path, side.sites)


def diff(
    old_given: Any,
    new_given: Any,
    note: Note,
    *,
    host: str = "",
    mount: str = "",
    urls: list[str] | None = None,
    count: bool = True,
    to_ask: Sequence[str] = (),
) -> list[Change]:
    """`urls` are counted in place of a sitemap's. Without `count`, no source is run.

    `to_ask` are the pages that a running site may be asked for.
    """
    old, new = (Side(given, note, host=host, mount=mount) for given in (old_given, new_given))
    if to_ask and not (old.base_url or new.base_url):
        raise PolicyError("--url names a page of a running site, so one side must be a site's URL")
    changes: list[Change] = []
    try:
        # A lock of some hosts says which to ask about, and so does a running site.
        locked = [*(key for side in (old, new) if "*" not in side.sites for key in side.sites)]
        running = [host_of(url).partition("/")[0] for side in (old, new) if (url := side.base_url)]
        named = [check_host_key(host)] if host else running or locked
        for side in (old, new):
            side.describe(named if side.has_tenants or locked else [], live=bool(old.target and new.target))
        pairs = dict(_pairs(old, new, host, note))
        for (old_key, new_key), label in pairs.items():
            found = compare(old.sites[old_key], new.sites[new_key], note, old.base_url or new.base_url, to_ask)
            listed = urls
            if listed is None and count and any(change.affects for change in found):
                offered = new.urls(new_key) or old.urls(old_key)
                listed = offered and listed_by_either(offered, old.sites[old_key], new.sites[new_key])
            found = found if listed is None else with_counts(found, listed)
            changes += [
                change._replace(host=label if len(pairs) > 1 or "*" not in new.sites else None) for change in found
            ]
    finally:
        old.close()
        new.close()
    if isinstance(new.target, AppTarget) and new.target.unwired_app:
        changes.append(Change("unproven", Gravity.UNPROVEN, f"{new.target.unwired_app} does not use the policy"))
    return sorted(changes, key=lambda change: change.gravity)


def _pairs(old: Side, new: Side, host: str, note: Note) -> Iterator[tuple[tuple[str, str], str]]:
    """Each pair of keys that some host selects, with a name for such hosts. Of equal pairs, the last name is kept."""
    for side in (old, new):
        if not host and isinstance(side.target, FileTarget):
            if side.target.origin is None and len(old.sites) + len(new.sites) > 2:
                note("A plain robots.txt was compared with the policy for '*'. Choose another with --host.")
            host = host_of(side.target.origin or "") or "*"
    partial = [side for side in (old, new) if "*" not in side.sites]
    keys = dict.fromkeys(partial[0].sites if partial else [*old.sites, *new.sites])
    if partial and not host:
        note(f"Only these hosts were compared: {', '.join(keys):.300}.")
    # One side may tell hosts apart by name and the other by port.
    ports = {key.rpartition(":")[2] for key in keys if key.rpartition(":")[2].isdigit()}
    mixed = [
        f"{key}:{port}" for key in keys if not key.rpartition(":")[2].isdigit() and key != "*" for port in sorted(ports)
    ]
    for label in [host] if host else [*mixed, *keys]:
        example = "" if label == "*" else label.replace("*", "any-other-name")
        yield (old.key_for(example), new.key_for(example)), label


def listed_by_either(urls: list[str], *sites: Description) -> list[str]:
    """A URL that is hidden both before and after was never in the sitemap, and will not be."""

    def lists(site: Description) -> Callable[[str], bool]:
        crawled = list(Matcher(site.document._sections).search_sections())
        tagger = site.code and Tagger(site.code, with_routes=True)
        return lambda target: any(s.allows(target) for s in crawled) and not (tagger and is_noindex(tagger.at(target)))

    tests = list(map(lists, sites))
    return [url for url in urls if any(test(normal_target(url)) for test in tests)]
