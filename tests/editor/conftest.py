import pytest
from django.conf import settings
from django.contrib import admin
from django.core.management import call_command
from django.test import Client as DjangoClient
from django.urls import path

from robots_middleware import Group, Policy, Sitemap

from ..support.clients import ORIGIN
from ..support.stacks import urlconf

ADD = "/admin/robots_editor/robotstext/add/"
MIDDLEWARE = [
    "robots_middleware.django.RobotsMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
]


@pytest.fixture
def texts(configure, database):
    """Installs the editor, and gives its table, empty."""
    configure(INSTALLED_APPS=[*settings.INSTALLED_APPS, "robots_middleware.django.editor"])
    from robots_middleware.django.editor.models import Revision, RobotsText

    call_command("migrate", "robots_editor", verbosity=0)
    for model in (RobotsText, Revision):
        model.objects.all().delete()
    policy = Policy(origin=ORIGIN, rules=Group("*", disallow="/cart/"), sitemap=Sitemap(["/a", "/b"]), enforce=True)
    configure(ROBOTS_POLICY=policy, MIDDLEWARE=MIDDLEWARE, ROOT_URLCONF=urlconf(path("admin/", admin.site.urls)))
    return RobotsText.objects


@pytest.fixture
def staff(texts):
    """Makes a browser session for a member of staff with these permissions on the editor."""
    from django.contrib.auth.models import Permission, User

    def log_in(name="staff", permissions=("add", "change", "delete")):
        user = User.objects.create_user(name, password="password", is_staff=True)
        user.user_permissions.set(Permission.objects.filter(codename__in=[f"{p}_robotstext" for p in permissions]))
        client = DjangoClient(headers={"host": "site.test"})
        client.force_login(user)
        return client

    yield log_in
    User.objects.all().delete()
