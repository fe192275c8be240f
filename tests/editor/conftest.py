import html
import re

import pytest
from django.conf import settings
from django.contrib import admin
from django.core.handlers.asgi import ASGIHandler
from django.core.handlers.wsgi import WSGIHandler
from django.core.management import call_command
from django.db.backends.signals import connection_created
from django.test import Client as DjangoClient
from django.urls import path

from robots_middleware import Group, Policy, Sitemap

from ..support.clients import ORIGIN, Client
from ..support.stacks import urlconf

ADD = "/admin/robots_editor/robotstext/add/"
MIDDLEWARE = [
    "robots_middleware.django.RobotsMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
]
STAR = "User-agent: *\r\n"
CLOSE = f"{STAR}Disallow: /"


def page_of(row):
    return f"/admin/robots_editor/robotstext/{row.pk}/change/"


def words(response, section):
    markup = response.content.decode().partition(f'id="robots-{section}"')[2].partition('class="module')[0]
    return html.unescape(" ".join(re.sub("<[^>]*>?", " ", f"<{markup}").split()))


def confirmation(response):
    return re.search(r'name="confirm"[^>]* value="(.*?)"', response.content.decode())[1]


def in_form(response, name="text"):
    return html.unescape(
        re.search(f'(?s)<textarea name="{name}"[^>]*>\n(.*?)</textarea>', response.content.decode())[1]
    )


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


@pytest.fixture(params=[WSGIHandler, ASGIHandler])
def make_client(request, texts):
    return lambda: Client(request.param())


@pytest.fixture
def on_query():
    """Runs a function before each query on any connection that is opened from now on."""
    hooks = []

    def wrapper(execute, *query):
        for hook in hooks:
            hook()
        return execute(*query)

    def install(connection, **signal):
        connection.execute_wrappers.append(wrapper)

    connection_created.connect(install)
    yield hooks
    hooks.clear()
    connection_created.disconnect(install)
