"""Tenants in PostgreSQL, on several workers with a Redis store, changed while requests run."""

import re
import subprocess
import sys
import threading
from contextlib import contextmanager

import httpx
import pytest

from .support.clients import GOOGLEBOT, eventually
from .support.manual import BLOCK
from .support.postgres import postgres, stop
from .support.servers import ENVIRONMENT, ROOT, app_server, free_port, redis_server

pytestmark = pytest.mark.processes

FASTAPI = {
    "main.py": """
import os
from functools import partial
from fastapi import FastAPI
from sqlalchemy import text
from sqlalchemy.ext.asyncio import create_async_engine
from robots_middleware import PerHost, Policy, Sitemap
from robots_middleware.starlette import RobotsMiddleware

database = create_async_engine(f"postgresql+psycopg://postgres@127.0.0.1:{os.environ['PORT']}/postgres")

async def pages(shop):
    async with database.connect() as connection:
        return list(await connection.scalars(text("SELECT '/' || name FROM shop WHERE name = :n"), {"n": shop}))

async def policy_for(host):
    async with database.connect() as connection:
        shop = (await connection.execute(text("SELECT * FROM shop WHERE domain = :h"), {"h": host})).first()
    if shop is None:
        return Policy(indexable=False)
    sitemap = Sitemap(partial(pages, shop.name))
    return Policy(origin=f"https://{host}", indexable=shop.is_live, sitemap=sitemap, store=os.environ["REDIS"])

app = FastAPI()
app.add_middleware(RobotsMiddleware, policy=PerHost(policy_for, ttl=0.2))
""",
    "change.py": """
import os, sys, psycopg
STATEMENTS = {
    "start": "CREATE TABLE shop (name text, domain text, is_live bool)",
    "add": "INSERT INTO shop VALUES (%s, %s, true)",
    "rename": "UPDATE shop SET domain = %s WHERE domain = %s",
    "hide": "UPDATE shop SET is_live = false WHERE domain = %s",
    "delete": "DELETE FROM shop WHERE domain = %s",
}
with psycopg.connect(f"host=127.0.0.1 user=postgres port={os.environ['PORT']}") as connection:
    connection.execute(STATEMENTS[sys.argv[1]], sys.argv[2:])
""",
}
DJANGO = {
    "settings.py": """
import os
SECRET_KEY, ALLOWED_HOSTS, ROOT_URLCONF = "tests", ["*"], "main"
SHARED_APPS, TENANT_APPS = ["django_tenants", "django.contrib.contenttypes", "customers"], ["shop"]
INSTALLED_APPS = [*SHARED_APPS, *TENANT_APPS, "robots_middleware.django"]
TENANT_MODEL, TENANT_DOMAIN_MODEL = "customers.Client", "customers.Domain"
DATABASES = {"default": {
    "ENGINE": "django_tenants.postgresql_backend", "NAME": "postgres", "USER": "postgres",
    "HOST": "127.0.0.1", "PORT": os.environ["PORT"],
}}
DATABASE_ROUTERS = ["django_tenants.routers.TenantSyncRouter"]
MIDDLEWARE = ["robots_middleware.django.RobotsMiddleware", "django_tenants.middleware.main.TenantMainMiddleware"]
ROBOTS_POLICY = "crawlers.policies"
""",
    "customers/models.py": """
from django.db import models
from django_tenants.models import DomainMixin, TenantMixin
class Client(TenantMixin):
    is_live = models.BooleanField(default=True)
class Domain(DomainMixin): ...
""",
    "shop/models.py": """
from django.db import models
class Product(models.Model):
    slug = models.SlugField()
    def get_absolute_url(self): return f"/{self.slug}"
""",
    "main.py": "from django.core.wsgi import get_wsgi_application\napp, urlpatterns = get_wsgi_application(), []",
    "change.py": """
import sys, main
from django.core.management import call_command
from django_tenants.utils import tenant_context
from customers.models import Client, Domain
from shop.models import Product
action, *names = sys.argv[1:]
if action == "start":
    call_command("makemigrations", "customers", "shop")
    call_command("migrate_schemas", shared=True)
elif action == "add":
    Domain.objects.create(domain=names[1], tenant=(client := Client.objects.create(schema_name=names[0])))
    with tenant_context(client):
        Product.objects.create(slug=names[0])
elif action == "rename":
    Domain.objects.filter(domain=names[1]).update(domain=names[0])
elif action == "hide":
    Client.objects.filter(domains__domain=names[0]).update(is_live=False)
else:
    Domain.objects.filter(domain=names[0]).delete()
""",
}


def manuals_recipe():
    code = next(code for _, code in BLOCK.findall((ROOT / "docs/tenants.md").read_text()) if "tenant_context" in code)
    code = code.replace("sitemap=Sitemap(", 'store=os.environ["REDIS"], sitemap=Sitemap(')
    return "import os\n" + code.replace("PerHost(policy_for)", "PerHost(policy_for, ttl=0.2)")


@contextmanager
def meanwhile(check):
    """Runs the check again and again, and gives all that it returned."""
    results, is_over = set(), threading.Event()

    def repeat():
        while not is_over.wait(0.02):
            results.add(check())

    (thread := threading.Thread(target=repeat)).start()
    try:
        yield results
    finally:
        is_over.set()
        thread.join()


@pytest.mark.parametrize("server", ["uvicorn", "gunicorn"], ids=["async SQLAlchemy", "django-tenants"])
def test_a_tenant_is_added_renamed_hidden_and_deleted_and_the_database_stops(server, tmp_path):
    pytest.importorskip("sqlalchemy" if server == "uvicorn" else "django_tenants")
    files = FASTAPI if server == "uvicorn" else DJANGO | {"crawlers.py": manuals_recipe()}
    for name, code in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(code)
    with postgres() as database, redis_server(port := free_port()), httpx.Client() as client:
        ours = {"PORT": str(database.port), "REDIS": f"redis://127.0.0.1:{port}", "DJANGO_SETTINGS_MODULE": "settings"}

        def change(*arguments):
            subprocess.run([sys.executable, "change.py", *arguments], cwd=tmp_path, env=ENVIRONMENT | ours, check=True)

        def ask(host):
            headers = {"Host": host, "User-Agent": GOOGLEBOT, "Connection": "close"}
            reply = client.get(f"{site.url}/sitemap.xml", headers=headers)
            return (
                reply.headers.get("X-Robots-Tag")
                or " ".join(re.findall("<loc>(.*?)<", reply.text))
                or reply.status_code
            )

        def settles_on(host, expected):
            eventually(lambda: {ask(host) for _ in range(12)} == {expected})

        change("start")
        change("add", "steady", "steady.test")
        with (
            app_server(server, "main:app", "--workers", "2", cwd=tmp_path, env=ENVIRONMENT | ours) as site,
            meanwhile(lambda: ask("steady.test")) as steady,
        ):
            settles_on("acme.test", "noindex, nofollow")
            change("add", "acme", "acme.test")
            settles_on("acme.test", "https://acme.test/acme")
            change("rename", "new.test", "acme.test")
            settles_on("new.test", "https://new.test/acme")
            change("add", "next", "acme.test")
            settles_on("acme.test", "https://acme.test/next")
            change("hide", "new.test")
            settles_on("new.test", "noindex, nofollow")
            change("delete", "acme.test")
            settles_on("acme.test", "noindex, nofollow")
            stop(database)
            settles_on("unknown.test", 503)
            eventually(lambda: "For steady.test, the function of PerHost failed" in site.log())
            settles_on("new.test", "noindex, nofollow")
        assert steady == {"https://steady.test/steady"}
