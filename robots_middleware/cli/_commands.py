"""The subcommands. Each one's docstring is its help, and its result is the exit status."""

from argparse import Namespace
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from .._plumbing.errors import PolicyError
from .._plumbing.reloading import Progress
from .._plumbing.urls import routed, target_of
from .._plumbing.waiting import start
from .._tools.apps import AppTarget
from .._tools.explanation import Explanation
from .._tools.files import FileTarget
from .._tools.routes_report import report_routes
from .._tools.site_view import SiteView
from .._tools.static_files import refuse_to_overwrite_rules, write_static_files
from .._tools.targets import check_url, open_target
from .._tools.wording import counted
from ..bots._catalogue import catalogue
from ..sitemap import _stores
from ..sitemap._indexnow import IndexNowError, check_and_submit
from ._output import Output

MAJOR_BOTS = (
    *("Googlebot", "bingbot", "Applebot", "DuckDuckBot", "YandexBot", "Baiduspider", "Yeti"),
    *("GPTBot", "ClaudeBot", "Google-Extended", "CCBot", "OAI-SearchBot", "Claude-SearchBot", "PerplexityBot"),
    *("ChatGPT-User", "ChatGPT-Agent"),
)


class Failure(Exception):
    """The call was right, but the work could not be done."""


@contextmanager
def _opened(options: Namespace) -> Iterator[FileTarget | AppTarget]:
    target = open_target(options.target, host=options.host, mount=options.mount)
    with target.started():
        yield target


def _app(target: FileTarget | AppTarget, options: Namespace) -> AppTarget:
    if not isinstance(target, AppTarget):
        raise PolicyError(f"{options.command} needs an app or a policy, given as module:attribute")
    return target


def test(options: Namespace, output: Output) -> int:
    """Say whether a bot may fetch a URL, and why.

    Exits with 0 if every URL is allowed for every bot shown, and otherwise with 1.
    """
    for url in options.urls:
        check_url(url)
    with _opened(options) as target:
        results = [[target.explain(url, agent) for agent in options.agent or MAJOR_BOTS] for url in options.urls]
        for url in options.urls if isinstance(target, AppTarget) else ():
            _app(target, options).view(url).note_apps_robots_txt(output.note_once)
    if isinstance(target, FileTarget):
        results = list(map(target.with_live_tags, results))
    elif not (target.hosts.only or target.host) and any(url.startswith("/") for url in options.urls):
        output.note("A path was judged by the policy for '*'. Choose another host with --host, or give a whole URL.")
    output.data([_as_data(explanation) for row in results for explanation in row])
    for row in results:
        first = row[0]
        if len(row) == 1:
            output.line(first.url, " is ", first.verdict, " for ", first.agent)
        else:
            output.line(first.url)
            headings = [label for label, _ in first.about_bot()]
            cells = [[e.agent, e.verdict, *(text for _, text in e.about_bot(brief=True))] for e in row]
            output.table(["bot", "verdict", *headings], cells)
        for label, text in (first.about_bot() if len(row) == 1 else []) + first.about_page():
            output.line(f"  {label:8} {text}")
    return 0 if all(explanation.allowed for row in results for explanation in row) else 1


def _as_data(explanation: Explanation) -> dict[str, Any]:
    sources = [{"source": source, "tags": tags} for source, tags in explanation.tag_sources]
    return explanation._asdict() | {"tag_sources": sources}


def routes(options: Namespace, output: Output) -> int:
    """List each route with its crawl verdict, its tags and its URLs in the sitemap."""
    with _opened(options) as target:
        view, module = _app(target, options).view(), str(options.target).partition(":")[0]
        reports = report_routes(view, options.agent, module.partition(".")[0])
        view.note_apps_robots_txt(output.note_once)
    if not reports:
        raise PolicyError("no routes are known; give a Starlette, FastAPI, Flask or Django app")
    reports = [report for report in reports if report.own or not options.own]
    output.data([report._asdict() for report in reports])
    any_costly = any(report.costly for report in reports)
    rows = [
        [
            r.route,
            "allowed" if r.allowed else "disallowed",
            ", ".join([*r.tags, *["(depends on the URL)"] * r.tags_vary]) or "-",
            counted(r.sitemap_urls, "URL") if r.sitemap_urls else f"- ({r.left_out})",
            *(["costly" if r.costly else "-"] if any_costly else []),
        ]
        for r in reports
    ]
    output.table(["route", options.agent, "tags", "sitemap", *["budget"] * any_costly], rows)
    return 0


def build(options: Namespace, output: Output) -> int:
    """Build the sitemap into the policy's store, or write robots.txt and the sitemaps as static files.

    If anything fails, it exits with 1. In a store, a source that fails keeps its last part while the others are
    renewed. Static files all stay as they were.
    """
    with _opened(options) as target:
        app = _app(target, options)
        if app.lacks_app:
            raise PolicyError(app.lacks_app)
        views = (
            app.views() if options.out else [view for view in app.views() if view.settings.store and view.has_sitemap]
        )
        if not views:
            raise PolicyError("there is no sitemap with a store to build into; set Policy(store=...), or give --out")
        if options.out and views[1:]:
            raise PolicyError("--out writes one site's files; choose the site with --host")
        if options.out and not views[0].settings.origin:
            raise PolicyError("--out needs Policy(origin=...), because a static file cannot ask the request")
        if options.out:
            refuse_to_overwrite_rules(views[0], Path(options.out))
        results, problems = [], list[str]()
        for view in views:
            site = f"{view.settings.origin}: " if views[1:] else ""
            try:
                result, failures = _build(view, options.out and Path(options.out), output)
            except Exception as error:
                problems.append(f"{site}the build failed, and the old files are untouched: {error!r}")
            else:
                results.append(result)
                problems += [
                    f"{site}the source {n!r} failed, and keeps only what it last gave, if anything: {e!r}"
                    for n, e in failures.items()
                ]
    if results:
        output.data(results)
    for result in results:
        output.line(f"Wrote {counted(result['urls'], 'URL')} to {result['destination']}.")
    for view in views if results and not options.out else ():
        try:
            if submissions := view.cached_sitemap.stored and view.cached_sitemap.stored.submissions:
                output.note(f"Submitted {counted(submissions.send(output.note), 'changed URL')}.")
        except (IndexNowError, OSError) as error:
            output.note(f"The changes stay in the store, to be sent after a later build: {error}")
    if problems:
        raise Failure("; ".join(problems))
    return 0


def _build(view: SiteView, directory: Path | None, output: Output) -> tuple[dict[str, Any], dict[str, Exception]]:
    progress, finished = Progress(), Future[Any]()
    build = view.new_build(progress)._replace(
        on_page=lambda so_far: output.note(f"{counted(so_far.count, 'URL')} so far")
    )

    def watch() -> None:
        """A source that gives nothing may only be slow, so it is waited for. But it must not hold up the others."""
        watched, work = progress, finished
        while watched.outlasts(work, _stores.HANG_SECONDS):
            output.note(f"No progress for {_stores.HANG_SECONDS:g} s: a source may have hung. Still waiting for it.")
            if directory:
                return
            output.note("Meanwhile, any other sources are renewed without it.")
            watched = Progress()
            work = start(partial(view.cached_sitemap.publish, view.new_build(watched)))

    start(watch)
    snapshot = builder = None
    try:
        if directory is None:
            builder = view.cached_sitemap.publish(build)
        else:
            if view.has_sitemap:
                snapshot, builder = view.build(build)
            write_static_files(view, snapshot, directory)
    finally:
        finished.set_result(None)
    for _, sentence in builder.report.drops() if builder else ():
        output.note(sentence)
    result = {"urls": builder.count if builder else 0, "destination": str(directory or view.settings.store)}
    return result, builder.failures if builder else {}


def submit(options: Namespace, output: Output) -> int:
    """Tell search engines by IndexNow that URLs were added, changed or deleted."""
    view = _app(open_target(options.target, host=options.host, mount=options.mount), options).view(options.urls[0])
    try:
        count = check_and_submit(view.settings, view.settings.sitemap, options.urls, view.mount, options.endpoint)
    except IndexNowError as error:
        raise Failure(f"{error} ({counted(len(error.unsent), 'URL')} not sent)") from error
    if outside := [url for url in options.urls if not routed(target_of(url)).startswith(f"{view.mount}/")]:
        output.note(f"{outside[0]} is outside {view.mount}/, the folder of the key, so engines may ignore it.")
    output.data({"submitted": count})
    output.line(f"Submitted {counted(count, 'URL')}.")
    return 0


def bots(options: Namespace, output: Output) -> int:
    """List the bots that are known by name."""
    rows, data = [], []
    for entry in catalogue().values():
        bot, fallback = entry.bot, [catalogue()[name].bot for name in entry.fallback]
        traits = {
            "ignores_star": entry.ignores_star,
            "control_only": entry.control_only,
            "verifiable": bool(entry.proof or entry.signers),
        }
        origins = [f"https://{signer}" for signer in entry.signers]
        names = {"token": bot, "operator": bot.operator, "purpose": bot.purpose}
        data.append({**names, "fallback": fallback, "signers": origins, **traits})
        notes = [f"falls back to {name}" for name in fallback] + [f"signs as {origin}" for origin in origins]
        notes += [name.replace("_star", " *").replace("_", " ") for name, holds in traits.items() if holds]
        rows.append([bot, bot.operator or "", bot.purpose or "", ", ".join(notes)])
    output.data(data)
    output.table(["name", "operator", "purpose", "notes"], rows)
    return 0
