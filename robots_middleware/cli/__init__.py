"""The robots-middleware command, which `flask robots` and `manage.py robots` also run. Not a Python API."""

import argparse
import logging
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import Any, NoReturn

from .. import __version__
from .._plumbing.errors import PolicyError, log
from .._tools.changes.lock_file import DEFAULT_NAME as LOCK_NAME
from .._tools.cli_extra import require_cli_extra
from .._tools.export.servers import SERVERS
from ..sitemap._options import ENDPOINT
from . import _changes, _check, _commands, _export, _logs, _pages
from ._output import Output

_TARGET_HELP = "a robots.txt file, - for standard input, a site's URL, or module:attribute naming an app or a policy"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise PolicyError(f"{message} (see {self.prog} --help)")


def _whole_number(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError("expected a whole number, or 0 for no limit")
    return int(text)


def add_commands(parser: argparse.ArgumentParser, *, with_target: bool) -> Any:
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(
        handler: Callable[..., int], *, on_target: bool = True, positional: bool = True
    ) -> argparse.ArgumentParser:
        summary = (handler.__doc__ or "").partition("\n")[0]
        sub = commands.add_parser(handler.__name__, help=summary, description=handler.__doc__)
        sub.set_defaults(handler=handler)
        sub.add_argument("--json", action="store_true", help="print JSON")
        if on_target:
            if with_target and positional:
                sub.add_argument("target", metavar="TARGET", help=_TARGET_HELP)
            if handler is _changes.lock:
                sub.add_argument("--host", action="append", default=[], help="lock only this host; repeatable")
            else:
                sub.add_argument("--host", default="", help="the host to examine, where there are several")
            sub.add_argument("--mount", default="", metavar="PREFIX", help="the prefix that the app is served under")
        return sub

    test = command(_commands.test)
    test.add_argument("urls", nargs="+", metavar="URL", help="a path or a whole URL")
    test.add_argument("--agent", action="append", metavar="NAME", help="a bot's name or a whole User-Agent; repeatable")
    check = command(_check.check)
    check.add_argument("--strict", action="store_true", help="fail on warnings too")
    check.add_argument(
        "--ignore",
        action="append",
        default=[],
        metavar="ID[:PATTERN]",
        help="leave out a kind of finding, or it at some URLs",
    )
    check.add_argument(
        "--expect", choices=("hidden", "indexable"), type=str.lower, help="fail unless the site is served so"
    )
    check.add_argument("--fetch", action="store_true", help="also request the URLs in the sitemap")
    check.add_argument("--crawl", action="store_true", help="do that, and follow links from the home page")
    check.add_argument("--limit", type=_whole_number, default=500, metavar="N", help="the most URLs (500); 0 for all")
    check.add_argument("--csv", action="store_true", help="print a row for each finding")
    pages = command(_pages.pages)
    pages.add_argument("--limit", type=_whole_number, default=0, metavar="N", help="the most URLs; 0 for all (0)")
    routes = command(_commands.routes)
    routes.add_argument("--agent", default="Googlebot", metavar="NAME", help="(Googlebot)")
    routes.add_argument("--own", action="store_true", help="leave out the routes of frameworks and installed packages")
    command(_commands.build).add_argument("--out", metavar="DIR", help="write static files here, not to the store")
    submit = command(_commands.submit)
    submit.add_argument("urls", nargs="+", metavar="URL", help="a path or a whole URL")
    submit.add_argument("--endpoint", default=ENDPOINT, help="the IndexNow service (%(default)s)")
    logs = command(_logs.logs)
    logs.add_argument(
        "files", nargs="+", metavar="FILE", help="an access log, plain or compressed, or - for standard input"
    )
    logs.add_argument("--format", metavar="STRING", help="the log's format, from nginx, Apache, gunicorn or Hypercorn")
    logs.add_argument("--csv", action="store_true", help="print a row for each bot")
    logs.add_argument("--html", metavar="OUT", help="write one self-contained page")
    logs.add_argument("--since", metavar="DATE", help="the first day, or a time; UTC unless it has an offset")
    logs.add_argument("--until", metavar="DATE", help="the last day, or the time at which to stop")
    logs.add_argument("--verify", action="store_true", help="check bots' addresses, by DNS and published lists")
    command(_changes.lock).add_argument("--out", default=LOCK_NAME, metavar="FILE", help="(%(default)s)")
    diff = command(_changes.diff, positional=False)
    # Under `flask robots` and `manage.py robots`, the app is the new side.
    optional: dict[str, Any] = {} if with_target else {"nargs": "?"}
    diff.add_argument("old", metavar="OLD", default=LOCK_NAME, help=f"a lock file, or {_TARGET_HELP}", **optional)
    diff.add_argument("new", metavar="NEW", help="the same", **optional)
    diff.add_argument("--urls", metavar="FILE", help="count the affected URLs among these, one a line")
    diff.add_argument("--url", action="append", default=[], help="ask a running site for this page's tags; repeatable")
    export = command(_export.export)
    export.add_argument("--to", required=True, type=str.lower, choices=SERVERS)
    export.add_argument("--out", required=True, metavar="DIR")
    export.add_argument("--check", action="store_true", help="write nothing, and say whether DIR is up to date")
    command(_commands.bots, on_target=False)
    return commands


@contextmanager
def _quiet_log() -> Iterator[None]:
    """The commands report what went wrong themselves, in a line."""
    handler, propagate = logging.NullHandler(), log.propagate
    log.addHandler(handler)
    log.propagate = False
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.propagate = propagate


@contextmanager
def _apps_output_on_stderr() -> Iterator[None]:
    """What the app prints or logs must not end up in our JSON, or in a list of pages."""
    stdout, loggers = sys.stdout, [logging.root, *logging.root.manager.loggerDict.values()]
    # Under `flask robots` and `manage.py robots`, the app has set up its logging already.
    handlers = [
        handler
        for logger in loggers
        for handler in getattr(logger, "handlers", ())
        if isinstance(handler, logging.StreamHandler) and vars(handler).get("stream") is stdout
    ]
    for handler in handlers:
        handler.setStream(sys.stderr)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        for handler in handlers:
            handler.setStream(stdout)


def execute(options: argparse.Namespace, output: Output) -> int:
    try:
        if options.command in ("pages", "logs") or any(
            vars(options).get(name) for name in ("fetch", "crawl", "expect")
        ):
            require_cli_extra(options.command)
        with _quiet_log(), _apps_output_on_stderr():
            return int(options.handler(options, output))
    except BrokenPipeError:
        # The reader has gone, as `head` does. Without this, Python complains again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except KeyboardInterrupt:
        return 130
    except _commands.Failure as error:
        output.error(str(error))
        return 1
    except Exception as error:
        output.error(str(error) if isinstance(error, PolicyError) else f"{type(error).__name__}: {error}")
        return 2


def run(arguments: Sequence[str], *, program: str, app: object = None) -> int:
    parser = _Parser(prog=program, description="Test, audit and build robots.txt and sitemaps.")
    parser.add_argument("--version", action="version", version=f"robots-middleware {__version__}")
    add_commands(parser, with_target=app is None)
    try:
        options = parser.parse_args(arguments, argparse.Namespace(target=app))
    except PolicyError as error:
        Output(sys.stdout, sys.stderr).error(str(error))
        return 2
    return execute(options, Output(sys.stdout, sys.stderr, as_json=options.json))


def main() -> int:
    return run(sys.argv[1:], program="robots-middleware")
