"""A Django project on a SQLite file, for the benchmarks that have a Django peer."""

import django
from django.conf import settings
from django.core.handlers.wsgi import WSGIHandler
from django.test import override_settings

MIDDLEWARE = ["robots_middleware.django.RobotsMiddleware"]


def set_up(database=":memory:", apps=(), **more):
    settings.configure(
        ALLOWED_HOSTS=["*"],
        TIME_ZONE="UTC",
        INSTALLED_APPS=["django.contrib.sitemaps", "robots_middleware.django", *apps],
        DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": database, "CONN_MAX_AGE": None}},
        TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True}],
        **more,
    )
    django.setup()


def handler(*urlpatterns, policy=None, **more):
    """The project's app, with our middleware if there is a policy. It replaces the one made before."""
    urls = type("Urls", (), {"urlpatterns": list(urlpatterns)})
    override_settings(ROOT_URLCONF=urls, ROBOTS_POLICY=policy, MIDDLEWARE=MIDDLEWARE if policy else [], **more).enable()
    return WSGIHandler()
