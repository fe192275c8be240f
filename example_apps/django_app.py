"""A whole Django project in one file. In yours, the settings go in settings.py and the patterns in urls.py."""

import atexit
import secrets
import shutil
import tempfile

from django.conf import settings
from django.contrib import admin
from django.contrib.staticfiles.handlers import StaticFilesHandler
from django.core.management import call_command
from django.core.wsgi import get_wsgi_application
from django.http import Http404, HttpResponse
from django.urls import path

from robots_middleware import add_tags, noindex

from . import blog

# The editor's database lasts as long as the process.
directory = tempfile.mkdtemp()
atexit.register(shutil.rmtree, directory, ignore_errors=True)

settings.configure(
    ALLOWED_HOSTS=[".blog.example", "127.0.0.1", "localhost"],
    ROOT_URLCONF=__name__,
    INSTALLED_APPS=[
        "robots_middleware.django",
        "robots_middleware.django.editor",
        *(
            f"django.contrib.{name}"
            for name in ("admin", "auth", "contenttypes", "sessions", "messages", "staticfiles")
        ),
    ],
    MIDDLEWARE=[
        "robots_middleware.django.RobotsMiddleware",
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.middleware.common.CommonMiddleware",
        "django.middleware.csrf.CsrfViewMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
        "django.contrib.messages.middleware.MessageMiddleware",
    ],
    ROBOTS_POLICY=blog.make_policy(),
    # The rest is what any project needs for Django's admin.
    SECRET_KEY=secrets.token_urlsafe(),
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": f"{directory}/db.sqlite3"}},
    STATIC_URL="/static/",
    TEMPLATES=[
        {
            "BACKEND": "django.template.backends.django.DjangoTemplates",
            "APP_DIRS": True,
            "OPTIONS": {
                "context_processors": [
                    "django.template.context_processors.request",
                    "django.contrib.auth.context_processors.auth",
                    "django.contrib.messages.context_processors.messages",
                ]
            },
        }
    ],
)
app = get_wsgi_application()


def home(request):
    return HttpResponse(blog.home())


def post(request, slug):
    found = blog.find(slug)
    if found is None:
        raise Http404
    if found.draft:
        add_tags("noindex")
    return HttpResponse(blog.page(found.title))


@noindex
def account(request):
    return HttpResponse(blog.page("Your account"))


def search(request):
    return HttpResponse(blog.search(request.GET.get("q", ""), request.GET.get("page", "1")))


urlpatterns = [
    path("", home),
    path("posts/<slug>", post),
    path("account/", account),
    path("search", search),
    path("admin/", noindex(admin.site.urls)),
]


def with_editor():
    """Sets up the database. Returns an app that also serves the admin's CSS, and the password of the user "admin"."""
    from django.contrib.auth.models import User

    call_command("migrate", verbosity=0)
    User.objects.create_superuser("admin", password=(password := secrets.token_urlsafe(9)))
    return StaticFilesHandler(app), password
