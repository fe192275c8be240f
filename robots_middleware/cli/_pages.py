"""The pages command."""

from argparse import Namespace
from contextlib import nullcontext
from typing import Any

from .._plumbing.errors import PolicyError
from .._plumbing.urls import routed, split_url
from .._tools.apps import AppTarget
from .._tools.crawling.client import over_the_network
from .._tools.pages import find_pages
from .._tools.running import RunningApp
from .._tools.targets import import_target, open_target
from .._tools.wording import counted
from ..policy import is_policies
from ._commands import Failure
from ._output import Output


def pages(options: Namespace, output: Output) -> int:
    """Print the pages that links lead to from the home page, for Sitemap(Path(...)). This runs the site's views.

    Exits with 1 if the crawl was cut short, so that there may be more.
    """
    running, mount = None, routed(options.mount).rstrip("/")
    if isinstance(options.target, str) and (site := split_url(options.target)):
        origin, knows_origin = site[0], False
        mount, get_each = mount or routed(site[1] or "/").rpartition("/")[0], over_the_network(origin)
    else:
        running, origin, knows_origin = _in_process(options)
        get_each = running.get_each
    with running.started() if running else nullcontext(), output.progress_bar("Requesting") as show:
        found = find_pages(
            origin,
            mount,
            get_each,
            is_in_process=bool(running),
            knows_origin=knows_origin,
            limit=options.limit,
            on_progress=show,
        )
    output.data(found.paths)
    for path in found.paths:
        output.line(path)
    for note in (*found.notes, f"Found {counted(len(found.paths), 'page')}."):
        output.note(note)
    if found.cut_short:
        raise Failure(f"the list may be incomplete: {found.cut_short}")
    return 0


def _in_process(options: Namespace) -> tuple[RunningApp, str, bool]:
    """The app, the origin to ask it on, and whether that is the public one. It need not have our middleware."""
    app: Any = import_target(options.target) if isinstance(options.target, str) else options.target
    try:
        target = open_target(options.target if is_policies(app) else app, host=options.host, mount=options.mount)
    except PolicyError:
        target = None
    if isinstance(target, AppTarget) and target.running:
        view = target.view()
        origin = f"{view.origin.partition('://')[0]}://{options.host}" if options.host else view.origin
        return target.running, origin, origin == view.settings.origin
    if not callable(app):
        raise PolicyError("pages needs a site's URL, or an ASGI or WSGI app given as module:attribute")
    return RunningApp(app, routed(options.mount).rstrip("/")), f"https://{options.host or 'localhost'}", False
