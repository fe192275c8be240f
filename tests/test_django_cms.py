"""The manual's recipe for django-cms."""

import importlib.util
import json

import pytest

from .support.manual import BLOCK
from .support.servers import ROOT, python

pytestmark = pytest.mark.processes

SCRIPT = """
import json, re, django
from django.conf import settings

contrib = [f"django.contrib.{name}" for name in ("admin", "auth", "contenttypes", "sessions", "sites")]
settings.configure(
    SECRET_KEY="tests", SITE_ID=1, ALLOWED_HOSTS=["*"], ROOT_URLCONF=__name__, STATIC_URL="/static/",
    LANGUAGE_CODE="en", LANGUAGES=[("en", "English")], CMS_TEMPLATES=[("page.html", "Page")],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "site.db"}},
    INSTALLED_APPS=[*contrib, "cms", "menus", "treebeard", "sekizai", "robots_middleware.django"],
    TEMPLATES=[{
        "BACKEND": "django.template.backends.django.DjangoTemplates", "DIRS": ["."], "APP_DIRS": True,
        "OPTIONS": {"context_processors": ["django.template.context_processors.request"]},
    }],
    MIDDLEWARE=[
        "robots_middleware.django.RobotsMiddleware", "django.contrib.sessions.middleware.SessionMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware", "cms.middleware.page.CurrentPageMiddleware",
    ],
    MIGRATION_MODULES=dict.fromkeys(["admin", "auth", "contenttypes", "sessions", "sites", "cms", "menus"]),
    ROBOTS_POLICY="crawlers.policy",
)
django.setup()
from cms.api import create_page
from cms.app_base import CMSApp
from cms.apphook_pool import apphook_pool
from django.conf.urls.i18n import i18n_patterns
from django.core.management import call_command
from django.http import HttpResponse
from django.test import Client
from django.urls import clear_url_caches, include, path
from robots_middleware import noindex

@apphook_pool.register
class Shop(CMSApp):
    name = "Shop"
    def get_urls(self, *arguments, **options):
        return [path("me/", noindex(include([path("orders/", lambda request: HttpResponse())])))]

urlpatterns = []
call_command("migrate", run_syncdb=True, verbosity=0, skip_checks=True)
for title, apphook in (("About", None), ("Thanks", None), ("Shop", "Shop")):
    create_page(title, "page.html", "en", apphook=apphook)
urlpatterns += i18n_patterns(path("", include("cms.urls")))
clear_url_caches()
pages = [Client().get(f"/en/{name}/") for name in ("about", "thanks", "shop/me/orders")]
listed = re.findall("<loc>(.*?)<", Client().get("/sitemap.xml").getvalue().decode())
print(json.dumps([[[page.status_code, page.get("X-Robots-Tag")] for page in pages], listed]))
"""


@pytest.mark.skipif(not importlib.util.find_spec("cms"), reason="django-cms is not installed")
def test_the_recipe(tmp_path):
    manual = (ROOT / "docs" / "other-stacks.md").read_text("utf-8")
    (tmp_path / "crawlers.py").write_text(next(code for _, code in BLOCK.findall(manual) if "from cms" in code))
    (tmp_path / "page.html").write_text("A page")
    result = python(SCRIPT, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout) == [
        [[200, None], [200, "noindex"], [200, "noindex"]],
        ["https://example.com/en/about/", "https://example.com/en/shop/"],
    ]
