"""Which URLs the policy keeps out of the sitemap, and a digest of all that this depends on."""

from collections.abc import Container
from re import Match

from .._plumbing.patterns import PatternIndex, routed_spellings
from .._plumbing.responses import digest
from .._plumbing.sources import taking_turns
from .._plumbing.urls import UNKNOWN_ORIGIN, host_of, routed, target_of
from .._site.matcher import ServedMatcher
from .._site.site import Site
from ..tags._marks import Marks
from ..tags._merge import bears_on_indexing, has_expired, is_noindex
from ._build import Exclusion
from ._formats import ALTERNATE, ENTRY_LINE, IMAGE, unescape_url
from ._plan import SitemapPlan
from ._report import BY_STAFF, COSTLY, DISALLOWED, EXPIRED, NOINDEX
from ._snapshot import File, Fingerprint, compress


def _hiding_media_types(site: Site) -> dict[str, Marks]:
    by_type = site.settings.tags.by_media_type
    return by_type if any(bears_on_indexing(mark.tags) for marks in by_type.values() for mark in marks) else {}


def fingerprint(plan: SitemapPlan, matcher: ServedMatcher) -> Fingerprint:
    site, options, table = plan.site, plan.options, plan.site.framework.table()
    # Stored snapshots carry this digest, so a change to how it is made would have them all built again.
    tags = [(pattern, list(map(str, mark.tags))) for pattern, mark in site.settings.tags.by_pattern]
    tags += [(kind, [str(t) for mark in marks for t in mark.tags]) for kind, marks in _hiding_media_types(site).items()]
    tags += [(pattern, [EXPIRED]) for pattern, mark in site.settings.tags.by_pattern if has_expired(mark.tags)]
    tags += [(pattern, [BY_STAFF]) for pattern in matcher.hidden_patterns]
    shape = [False, sorted(options._formats), options._max_urls, options._max_bytes, *filter(None, [site.content])]
    routes = [
        (route.pattern, [str(tag) for mark in route.marks for tag in mark.tags], bool(route.listing))
        for route in table.routes
        if route.listing or any(bears_on_indexing(mark.tags) for mark in route.marks)
    ]
    return Fingerprint(
        digest(repr([matcher.version, tags, shape, table.hiding]).encode()), digest(repr(routes).encode())
    )


def exclusion(site: Site, matcher: ServedMatcher, mount: str) -> Exclusion:
    sections, routes = list(matcher.search_sections()), site.framework.table()
    without_costly = list(matcher.stated.search_sections()) if matcher.stated is not matcher else []
    suspects = [pattern for pattern, rule in sections[0].patterns() if not rule.allow]
    for pattern, mark in site.settings.tags.by_pattern:
        if bears_on_indexing(mark.tags):
            suspects += routed_spellings(pattern)
    for pattern in matcher.hidden_patterns:
        suspects += routed_spellings(pattern)
    for pattern in routes.hiding:
        suspects += [mount + pattern, f"{mount}{pattern.removesuffix('$')}?"]
    if _hiding_media_types(site):
        suspects.append("/*.")
    host = host_of(site.settings.origin or UNKNOWN_ORIGIN)

    def reason(target: str) -> str | None:
        if matcher.hiding(target):
            return BY_STAFF
        if not any(section.allows(target) for section in sections):
            return COSTLY if any(section.allows(target) for section in without_costly) else DISALLOWED
        tags = site.tags_from(site.marks_expected(site.simulate(target, "", mount, host), matcher, routes))
        return NOINDEX if is_noindex(tags) else EXPIRED if has_expired(tags) else None

    return Exclusion(PatternIndex((pattern, True) for pattern in suspects).matches, reason)


def without_hidden(file: File, excluded: Exclusion, origin: str, listed_elsewhere: Container[str] = ()) -> File | None:
    """A file that was built for other rules or marks, less what these hide. None if no URL is left."""

    def unless_hidden(found: Match[bytes]) -> bytes:
        url = unescape_url(found[1].decode())
        is_ours = origin == UNKNOWN_ORIGIN or url.startswith(f"{origin}/")
        return b"" if is_ours and excluded.reason(routed(target_of(url))) else found[0]

    def unless_unwanted(found: Match[bytes]) -> bytes:
        return b"" if found[1].decode() in listed_elsewhere else unless_hidden(found)

    text = b"".join(
        IMAGE.sub(unless_hidden, ALTERNATE.sub(unless_hidden, ENTRY_LINE.sub(unless_unwanted, c)))
        for c in taking_turns(file.chunks())
    )
    if len(text) == sum(map(len, file.chunks())):
        return file
    return compress(text) if ENTRY_LINE.search(text) else None
