"""The manual's recipe for Wagtail, in a project that `wagtail start` has made."""

import json
import subprocess
import sys
import sysconfig

import pytest

from .support.manual import BLOCK
from .support.servers import ENVIRONMENT, ROOT

pytestmark = pytest.mark.processes

SETTINGS = """
INSTALLED_APPS += ["robots_middleware.django"]
MIDDLEWARE.insert(0, "robots_middleware.django.RobotsMiddleware")
ROBOTS_POLICY = "mysite.crawlers.policies"
LANGUAGE_CODE, WAGTAIL_I18N_ENABLED = "en", True
LANGUAGES = WAGTAIL_CONTENT_LANGUAGES = [("en", "English"), ("fr", "French")]
MIDDLEWARE.append("django.middleware.locale.LocaleMiddleware")
"""
URLS = """
from django.conf.urls.i18n import i18n_patterns
urlpatterns[-1:] = i18n_patterns(urlpatterns[-1], prefix_default_language=False)
"""
MODELS = """
from robots_middleware import noindex

@noindex
class ThanksPage(Page):
    template = "home/home_page.html"

class OfferPage(HideablePage):
    template = "home/home_page.html"
"""
SCRIPT = """
import contextlib, io, json, re
from django.core.management import call_command
from django.test import Client, override_settings
from home.models import HomePage, OfferPage, ThanksPage
from robots_middleware import Policy, Sitemap
from wagtail.models import Locale, Page, Site

call_command("makemigrations", "home", verbosity=0)
call_command("migrate", verbosity=0)
Site.objects.update(hostname="www.example.com")
home = HomePage.objects.get()
home.add_child(instance=ThanksPage(title="Thanks", slug="thanks"))
home.copy_for_translation(Locale.objects.create(language_code="fr")).save_revision().publish()
shop = Page.get_first_root_node().add_child(instance=HomePage(title="Shop", slug="shop"))
Site.objects.create(hostname="shop.example.com", port=443, root_page=shop)

get = lambda path, host="www.example.com": Client().get(path, HTTP_HOST=host)
listed = lambda *host: re.findall("<loc>(.*?)<", get("/sitemap.xml", *host).content.decode())
seen = {"www": listed(), "shop": listed("shop.example.com")}
seen["languages"] = sorted(set(re.findall('hreflang="(.*?)"', get("/sitemap.xml").content.decode())))
seen["tags"] = [get(path).get("X-Robots-Tag") for path in ("/", "/thanks/")]
with contextlib.redirect_stdout(printed := io.StringIO()), contextlib.suppress(SystemExit):
    call_command("robots", "check", "--crawl", "--json", "--host", "shop.example.com")
seen["findings"] = json.loads(printed.getvalue())
shop.add_child(instance=HomePage(title="Sale", slug="sale", live=False)).save_revision().publish()
seen["published"] = listed("shop.example.com")
offer = home.add_child(instance=OfferPage(title="Offer", slug="offer"))
offer.copy_for_translation(Locale.objects.get(language_code="fr")).save_revision().publish()
seen["switch"] = []
for offer.hide_from_search in (False, True):
    offer.save_revision().publish()
    seen["switch"] += [get("/offer/").get("X-Robots-Tag"), "https://www.example.com/offer/" in listed()]
seen["switch"].append("hide_from_search" in OfferPage.get_edit_handler().get_form_class().base_fields)
print(json.dumps(seen))
"""


def test_the_recipe(tmp_path):
    pytest.importorskip("wagtail")

    def run(*command):
        result = subprocess.run(command, cwd=tmp_path, env=ENVIRONMENT, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout

    run(f"{sysconfig.get_path('scripts')}/wagtail", "start", "mysite", ".")
    manual = "".join((ROOT / "docs" / name).read_text("utf-8") for name in ("other-stacks.md", "page-switch.md"))
    recipe, switch = (code for _, code in BLOCK.findall(manual) if "from wagtail" in code)
    additions = {
        "mysite/crawlers.py": recipe,
        "mysite/settings/base.py": SETTINGS,
        "mysite/urls.py": URLS,
        "home/models.py": switch + MODELS,
    }
    for name, code in additions.items():
        with open(tmp_path / name, "a") as file:
            file.write(code)
    assert json.loads(run(sys.executable, "manage.py", "shell", "-c", SCRIPT).splitlines()[-1]) == {
        "www": ["https://www.example.com/", "https://www.example.com/fr/"],
        "shop": ["https://shop.example.com/"],
        "languages": ["en", "fr"],
        "tags": [None, "noindex"],
        "findings": [],
        "published": ["https://shop.example.com/", "https://shop.example.com/sale/"],
        "switch": [None, True, "noindex", False, True],
    }
