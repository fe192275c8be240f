import logging
from argparse import Namespace
from typing import Any

from django.apps import apps
from django.core.handlers.wsgi import WSGIHandler
from django.core.management.base import BaseCommand, CommandParser

from ...._plumbing.errors import PolicyError
from ....cli import add_commands, execute
from ....cli._output import Output
from ..._project import EDITOR_APP


class Command(BaseCommand):
    help = "Test, audit and build robots.txt and sitemaps."
    # `robots check` reports the same things, and more.
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        commands = add_commands(parser, with_target=False)
        summary = "Copy the rules of django-robots into the editor."
        importer = commands.add_parser("import-django-robots", help=summary, description=summary)
        importer.add_argument("--dry-run", action="store_true", help="show what would be saved, and save nothing")
        importer.set_defaults(handler=_import_django_robots, json=False)

    def handle(self, *args: Any, **options: Any) -> None:
        output = Output(self.stdout, self.stderr, as_json=options["json"], colour=not options["no_color"])
        handler = options["handler"]

        def on_this_project(parsed: Namespace, output: Output) -> Any:
            parsed.target = WSGIHandler()
            return handler(parsed, output)

        # The commands ask for pages that should not exist, and Django's "Not Found" lines would read as failures.
        requests_log = logging.getLogger("django.request")
        requests_log.addFilter(only_errors := lambda record: record.levelno >= logging.ERROR)
        try:
            status = execute(Namespace(**options | {"handler": on_this_project}), output)
        finally:
            requests_log.removeFilter(only_errors)
        if status:
            raise SystemExit(status)


def _import_django_robots(options: Namespace, output: Output) -> int:
    if not apps.is_installed(EDITOR_APP):
        raise PolicyError(f"add {EDITOR_APP!r} to INSTALLED_APPS and run migrate first")
    from ...editor._django_robots import import_rules

    for line in import_rules(dry_run=options.dry_run):
        output.line(line)
    return 0
