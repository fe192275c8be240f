"""Compares two descriptions of a site, by what they mean to crawlers."""

from collections.abc import Callable, Iterator, Sequence

from ..._plumbing.urls import normal_target
from .change import OTHERS, Change, Gravity
from .crawling import GroupMatches, crawl_changes, line_changes
from .description import Code, Description
from .live import LiveSite
from .refusals import catalogue_changes, refusal_changes
from .tagging import Tagger, tag_changes
from .witnesses import OutOfSteps, StepLimit


def compare(
    old: Description,
    new: Description,
    note: Callable[[str], object] = lambda text: None,
    live: str | None = None,
    to_ask: Sequence[str] = (),
) -> list[Change]:
    """The gravest first. `note` is told of whatever could not be compared. `live` is the URL of a running side."""
    budget, changes = StepLimit(), list[Change]()
    old_code, new_code = old.code, new.code
    if old.robots_txt is None or new.robots_txt is None:
        summary = (
            "The lock is from a release that left out rules from a callable, so they cannot be compared. Lock again"
        )
        changes.append(Change("unproven", Gravity.UNPROVEN, summary))
    else:
        group_matches = GroupMatches(old.document, new.document)
        changes += crawl_changes(group_matches, budget)
        # Without an origin, an app writes its Sitemap line anew for each request.
        is_one_sided = bool(old_code) != bool(new_code) and not any(
            code and code.origin for code in (old_code, new_code)
        )
        if is_one_sided:
            note("The policy has no origin, so the Sitemap lines were not compared.")
        changes += line_changes(group_matches, sitemaps=not is_one_sided)
        if live and old_code and old_code.adds_to_apps_file:
            changes = [change for change in changes if not _may_be_the_apps(change)]
            note("The app has a robots.txt of its own, which a lock does not hold. Its lines were not compared.")
        if old_code and new_code:
            changes += refusal_changes(group_matches, old_code.enforcement, new_code.enforcement, budget)
    if old_code and new_code:
        changes += _setting_changes(old_code, new_code)
        with_routes = old_code.routes is not None and new_code.routes is not None
        if old_code.view_tags is not None and new_code.view_tags is not None:
            changes += _view_changes(old_code.view_tags, new_code.view_tags)
        elif old_code.view_tags or new_code.view_tags or not with_routes:
            note("One side does not know the app's marked views, so decorators' tags were not all compared.")
        # A budget of their own, so that a large robots.txt cannot hide them.
        for_tags = StepLimit()
        try:
            for change in tag_changes(Tagger(old_code, with_routes), Tagger(new_code, with_routes), for_tags):
                changes.append(change)
        except OutOfSteps:
            changes.append(Change("unproven", Gravity.UNPROVEN, "The tags differ too much to be compared to the end"))
        budget.doubts += for_tags.doubts
    elif live and (old_code or new_code):
        changes += LiveSite(live, old if old_code else new, note, to_ask).changes()
        note("The live site was asked for a few URLs of each tag and refusal. Its other settings were not compared.")
    elif old_code or new_code:
        note("One side is a plain robots.txt, so tags, refusals and settings were not compared.")
    if budget.doubts:
        changes.append(
            Change("unproven", Gravity.UNPROVEN, f"Paths like {budget.doubts[0]:.200} may be treated differently")
        )
    return sorted(changes, key=lambda change: change.gravity)


def _may_be_the_apps(change: Change) -> bool:
    """Lines that only the live file has. That it closes the home page to search is reported whoever wrote it."""
    if change.kind == "crawl" and change.after == "disallowed":
        return not (change.example == "/" and change.gravity is Gravity.LEAVES_SEARCH)
    return change.kind == "setting" and not change.before


def _view_changes(old: dict[str, list[str]], new: dict[str, list[str]]) -> Iterator[Change]:
    for name in sorted(old.keys() | new.keys()):
        if (before := old.get(name, [])) != (after := new.get(name, [])):
            was, now = (", ".join(tags) for tags in (before, after))
            hides = ("noindex" in after) - ("noindex" in before)
            gravity = {1: Gravity.LEAVES_SEARCH, -1: Gravity.EXPOSES, 0: Gravity.MINOR}[hides]
            summary = f"{name} now has {now or 'no tag'}, and had {was or 'none'}"
            yield Change("tags", gravity, summary, [OTHERS], None, was, now)


def _setting_changes(old_code: Code, new_code: Code) -> Iterator[Change]:
    if old_code.indexable != new_code.indexable:
        outcome = "may now be indexed" if new_code.indexable else "is now hidden from search"
        gravity = Gravity.EXPOSES if new_code.indexable else Gravity.LEAVES_SEARCH
        summary = f"The whole site {outcome}: indexable is {new_code.indexable}"
        yield Change(
            "setting", gravity, summary, ["*"], "/", old_code.indexable, new_code.indexable, lambda target: True
        )
    if new_code.has_sitemap and new_code.sitemap_sources is not None:
        for name in old_code.sitemap_sources or ():
            if name not in new_code.sitemap_sources:
                summary = f"The sitemap has lost its source {name!r}"
                yield Change("setting", Gravity.LEAVES_SEARCH, summary, (), None, name, None)
    before, after = _settings(old_code), _settings(new_code)
    for name in filter(after.__contains__, before):
        if before[name] != after[name]:
            gravity = Gravity.LEAVES_SEARCH if name == "origin" else Gravity.OTHER_BOTS
            yield Change(
                "setting",
                gravity,
                f"{name} is {after[name]!r}, and was {before[name]!r}",
                (),
                None,
                before[name],
                after[name],
            )
    if old_code.enforcement and new_code.enforcement:
        yield from catalogue_changes(old_code.enforcement, new_code.enforcement)


def _settings(code: Code) -> dict[str, object]:
    settings: dict[str, object] = {"origin": code.origin, "enforce": bool(code.enforcement)}
    # With an origin, the Sitemap line shows this.
    if code.origin is None:
        settings["sitemap"] = code.has_sitemap
    settings["costly"] = code.costly["paths"] if code.costly else None
    settings |= {f"costly's {name}": value for name, value in (code.costly or {}).items() if name != "paths"}
    if code.enforcement:
        settings |= code.enforcement.options
        # Exemptions from the rules are compared by their effect. They spare impostors and throttled bots too.
        if code.enforcement.options["verify"] or code.enforcement.options["throttle"]:
            settings["exempt"] = code.enforcement.exempt
    return settings


def with_counts(changes: Sequence[Change], urls: Sequence[str]) -> list[Change]:
    """Each change with the number of these URLs that it affects. Of equal gravity, the wider comes first."""
    targets = list(map(normal_target, urls))
    counted = [
        change._replace(urls=sum(1 for target in targets if change.affects(target)), urls_in_all=len(targets))
        if change.affects
        else change
        for change in changes
    ]
    return sorted(counted, key=lambda change: (change.gravity, -(change.urls or 0)))
