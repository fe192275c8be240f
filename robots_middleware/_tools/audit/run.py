"""Runs the checks that suit a target."""

from collections.abc import Callable, Iterator

from ...robots_txt._lines import SITEMAP
from ...sitemap._locations import UNKNOWN_ORIGIN
from ..apps import AppTarget, SiteView
from ..files import FileTarget, get
from .findings import MOST_OF_A_KIND, Finding
from .meaning import check_meaning
from .pages import check_pages, is_on, listed_urls
from .policy import check_policy
from .sitemap_entries import check_built
from .syntax import check_syntax


def check(target: FileTarget | AppTarget, fetch_limit: int, note: Callable[[str], None]) -> Iterator[Finding]:
    if isinstance(target, FileTarget):
        yield from _check_file(target, fetch_limit, note)
        return
    views = target.views()
    for view in views:
        for finding in _check_view(view, fetch_limit, note):
            yield finding._replace(source=f"[{view.site.host_key}] {finding.source}") if views[1:] else finding


def _check_file(target: FileTarget, fetch_limit: int, note: Callable[[str], None]) -> Iterator[Finding]:
    document = target.document
    if target.problem:
        yield Finding(
            "file-missing" if target.problem.allows else "file-unreachable", document._source, str(target.problem)
        )
    yield from check_syntax(document)
    yield from check_meaning(target.rulebook, document._source)
    if fetch_limit and target.origin:
        sitemaps = [line.value for line in document._lines if line.kind == SITEMAP]
        for url in [url for url in sitemaps if not is_on(url, target.origin)][:MOST_OF_A_KIND]:
            note(f"Not read, because it is on another origin: {url:.200}. For a local app, give module:attribute.")
        problems: list[Finding] = []
        urls = listed_urls(get, sitemaps or [f"{target.origin}/sitemap.xml"], target.origin, problems)
        yield from check_pages(get, urls, fetch_limit, note)
        yield from problems


def _check_view(view: SiteView, fetch_limit: int, note: Callable[[str], None]) -> Iterator[Finding]:
    try:
        rulebook = view.rulebook
    except Exception as error:
        rulebook = None
        yield Finding("rules-failed", "Policy(rules=...)", f"The rules cannot be loaded: {error!r}.")
    yield from check_policy(view, rulebook)
    if rulebook is None or not view.has_sitemap:
        return
    try:
        builder = view.build()[1]
    except Exception as error:
        yield Finding("sitemap-failed", "/sitemap.xml", f"A source failed: {error!r}.")
        return
    yield from check_built(builder, view.mount)
    if fetch_limit and view.running:
        urls = (url.replace(UNKNOWN_ORIGIN, f"https://{view.host or 'localhost'}") for url in view.listed_urls())
        yield from check_pages(view.running.get, urls, fetch_limit, note)
