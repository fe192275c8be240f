"""Serving a robots.txt of 50 rules from inside Django."""

import tempfile

from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.backends.utils import CursorWrapper
from django.http import HttpResponse
from django.urls import path

from robots_middleware import Group

from . import django_project
from .measure import GOOGLEBOT, call_wsgi, environ, fastest, policy, table, target

BATCH = 200
PATHS = [f"/private-{number}/" for number in range(50)]
TEXT = "User-agent: *\n" + "".join(f"Disallow: {pattern}\n" for pattern in PATHS)
EDITOR = "robots_middleware.django.editor"


def count_queries(work):
    """On every thread, because ours may reload in the background."""
    queries, execute = [], CursorWrapper.execute
    CursorWrapper.execute = lambda *arguments: queries.append(arguments) or execute(*arguments)
    try:
        work()
    finally:
        CursorWrapper.execute = execute
    return len(queries)


def main(directory):
    django_project.set_up(f"{directory}/db.sqlite3", ["django.contrib.sites", "robots", EDITOR], SITE_ID=1)
    call_command("migrate", verbosity=0)
    from robots.models import Rule, Url
    from robots.views import RuleList

    from robots_middleware.django.editor.models import RobotsText

    rule = Rule.objects.create(robot="*")
    rule.sites.add(1)
    rule.disallowed.set([Url.objects.create(pattern=pattern) for pattern in PATHS])
    RobotsText.objects.create(text=TEXT)
    with_editor = settings.INSTALLED_APPS
    without_editor = [name for name in with_editor if name != EDITOR]

    def view(function):
        return lambda: django_project.handler(path("robots.txt", function))

    apps = {
        "Floor: a view that returns constant bytes": view(lambda request: HttpResponse(TEXT)),
        "django-robots": view(RuleList.as_view()),
        "django-robots with its cache on": view(RuleList.as_view(cache_timeout=3600)),
        "Ours, rules in code": lambda: django_project.handler(
            policy=policy(rules=Group("*", disallow=PATHS)), INSTALLED_APPS=without_editor
        ),
        "Ours, rules in the editor": lambda: django_project.handler(
            policy=policy(rules=()), INSTALLED_APPS=with_editor
        ),
    }
    queries = {}

    def contestant(name):
        def prepare():
            app = apps[name]()
            assert call_wsgi(app, environ("/robots.txt", GOOGLEBOT))[1].count(b"Disallow: /private") == len(PATHS)
            queries[name] = count_queries(lambda: call_wsgi(app, environ("/robots.txt", GOOGLEBOT)))
            requests = [environ("/robots.txt", GOOGLEBOT) for _ in range(BATCH)]
            return lambda: [call_wsgi(app, request) for request in requests]

        return prepare

    best = fastest({name: contestant(name) for name in apps}, 10)
    rows = [[name, seconds / BATCH * 1e6, queries[name]] for name, seconds in best.items()]
    table("robots.txt inside Django, asked for by Googlebot", ["", "µs", "Queries"], rows)
    target("Times faster than cached django-robots", rows[2][1] / max(rows[3][1], rows[4][1]), 1)
    connection.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        main(directory)
