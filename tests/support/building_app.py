"""A Django site whose sitemap cannot be finished until its home page has been served five times during the build."""

import asyncio

from django.conf import settings
from django.core.asgi import get_asgi_application
from django.core.wsgi import get_wsgi_application
from django.db import connection
from django.http import HttpResponse
from django.urls import path

from robots_middleware import Policy, Sitemap

served_during = {"busy": 0, "async": 0}
running = []


def busy():
    """It never waits, so under gevent only we can let the pages in."""
    running.append("busy")
    while served_during["busy"] < 5:
        yield "/busy"


async def waiting():
    running.append("async")
    while served_during["async"] < 5:
        await asyncio.sleep(0.01)
    yield "/async"


def home(request):
    connection.cursor().execute("SELECT 1")
    if running:
        served_during[running[-1]] += 1
    return HttpResponse("page")


urlpatterns = [path("", home)]
settings.configure(
    ALLOWED_HOSTS=["*"],
    ROOT_URLCONF=__name__,
    MIDDLEWARE=["robots_middleware.django.RobotsMiddleware"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
    ROBOTS_POLICY=Policy(origin="https://site.test", sitemap=Sitemap({"busy": busy, "async": waiting})),
)
wsgi, asgi = get_wsgi_application(), get_asgi_application()
