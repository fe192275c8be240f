import json
import os
import sys
from contextlib import ExitStack
from pathlib import Path

import django
import pytest
from hypothesis import settings

os.environ["DJANGO_SETTINGS_MODULE"] = "tests.support.django_settings"
django.setup()

from django.core.management import call_command  # noqa: E402
from django.test import override_settings  # noqa: E402
from django.urls import clear_script_prefix  # noqa: E402

from robots_middleware import cli  # noqa: E402

from .support.clients import Client  # noqa: E402
from .support.servers import free_port, redis_server  # noqa: E402
from .support.stacks import BUILDERS, CATCH_ALL, FRAMEWORKS, Page, with_all_routes_listed  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=200)
settings.load_profile("seeded")


_started = []
sys.addaudithook(lambda event, arguments: event in ("subprocess.Popen", "os.fork") and _started.append(event))


@pytest.fixture(autouse=True)
def _marked_if_it_starts_processes(request):
    yield
    has_started, _started[:] = bool(_started), ()
    assert request.node.get_closest_marker("processes") or not has_started, "It needs @pytest.mark.processes."


def pytest_collection_finish():
    _started.clear()  # Importing a library may start one.


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "data" in item.fixturenames:
            item.add_marker("data")


@pytest.fixture(autouse=True)
def _unmounted():
    """Django keeps the last request's prefix on the thread, and its test client does not set a new one."""
    clear_script_prefix()


@pytest.fixture
def configure():
    """Overrides Django's settings until the test ends."""
    with ExitStack() as overrides:
        yield lambda **changes: overrides.enter_context(override_settings(**changes))


@pytest.fixture(params=BUILDERS)
def site(request, configure):
    """Makes a client for a policy and some pages, on each adapter in turn. Any other path is a page too."""

    def make(policy, *pages):
        home = [] if any(page.path == "/" for page in pages) else [Page("/")]
        return Client(BUILDERS[request.param](policy, [*pages, *home, CATCH_ALL], configure))

    return make


@pytest.fixture(params=FRAMEWORKS)
def routed_site(request, configure):
    """The same on the adapters that know the app's routes, with only the pages given."""

    def make(policy, *pages, lists_all=False):
        app = BUILDERS[request.param](policy, pages, configure)
        return Client(with_all_routes_listed(app, configure) if lists_all else app)

    return make


@pytest.fixture
def run(capsys):
    """Calls the command line. Gives its status, its output (parsed, with --json) and its notes."""

    def call(*arguments, app=None):
        status = cli.run(list(map(str, arguments)), program="robots-middleware", app=app)
        printed = capsys.readouterr()
        return status, json.loads(printed.out) if "--json" in arguments else printed.out, printed.err

    return call


@pytest.fixture(scope="session")
def database():
    call_command("migrate", run_syncdb=True, verbosity=0)


@pytest.fixture(scope="session")
def data():
    """Third parties' test data, which is not part of the repository. docs/contributing.md lists it."""
    directory = os.environ.get("ROBOTS_TEST_DATA")
    return Path(directory) if directory else pytest.skip("ROBOTS_TEST_DATA is not set")


@pytest.fixture(scope="session")
def validate(data):
    """Checks a urlset or an index against the published schemas."""
    from lxml import etree

    xsd = data / "xsd"
    google = "http://www.google.com/schemas/sitemap"
    schemas = {
        "http://www.sitemaps.org/schemas/sitemap/0.9": "sitemap.xsd",
        f"{google}-image/1.1": "sitemap-image.xsd",
        f"{google}-video/1.1": "sitemap-video.xsd",
        f"{google}-news/0.9": "sitemap-news.xsd",
        "http://www.w3.org/1999/xhtml": "xhtml1-strict.xsd",
    }
    imports = "".join(f'<import namespace="{ns}" schemaLocation="{xsd / name}"/>' for ns, name in schemas.items())
    urlset = etree.XMLSchema(etree.fromstring(f'<schema xmlns="http://www.w3.org/2001/XMLSchema">{imports}</schema>'))
    index = etree.XMLSchema(file=str(xsd / "siteindex.xsd"))

    def check(body):
        root = etree.fromstring(body)
        (index if root.tag.endswith("sitemapindex") else urlset).assertValid(root)

    return check


@pytest.fixture(params=["directory", pytest.param("redis", marks=pytest.mark.processes)])
def store(request, tmp_path):
    if request.param == "directory":
        yield tmp_path / "store"
        return
    with redis_server(port := free_port()):
        yield f"redis://127.0.0.1:{port}"
