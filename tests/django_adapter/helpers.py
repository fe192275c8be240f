from django.http import HttpResponse

from robots_middleware import (
    Policy,
    Sitemap,
)

from ..support.clients import ORIGIN

OURS = "robots_middleware.django.RobotsMiddleware"
LOCALE = "django.middleware.locale.LocaleMiddleware"
FULL_STACK = [
    OURS,
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.middleware.cache.UpdateCacheMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    LOCALE,
    "django.middleware.common.CommonMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "django.middleware.cache.FetchFromCacheMiddleware",
]


def view():
    return lambda request, *args, **kwargs: HttpResponse("page")


def listing(*sources, **options):
    return Policy(origin=ORIGIN, sitemap=Sitemap(*sources, **options))


def listed(client, **options):
    return [loc.removeprefix(ORIGIN) for loc in client.get("/sitemap.xml", **options).locs]
