"""The page with the button, in a real browser, with each trouble that people have met with such pages."""

import subprocess
from importlib.metadata import files

import httpx
import pytest

from ..support.browser import PHONE, browser, picture, width
from ..support.clients import BROWSER
from ..support.servers import app_server, certificate, free_port, nginx, program

pytestmark = pytest.mark.processes

QUERY = "?q=caf%C3%A9+%3Cb%3E&page=2"
RESULTS = "Results for {'q': 'café"
ONLY_GET = "limit_except GET { deny all; }"
STRICT = "default-src 'none'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"


def overloaded(server, *app, **options):
    with app_server(server, *app, **options) as running:
        httpx.get(f"{running.url}/search/slow", timeout=30)
        yield running


@pytest.fixture(scope="module")
def chromium():
    with browser() as it:
        yield it


@pytest.fixture
def flask_site(tmp_path):
    pytest.importorskip("flask_wtf")
    pytest.importorskip("django_htmx")
    (htmx,) = (file for file in files("django-htmx") if file.name in ("htmx.min.js", "htmx-2.min.js"))
    yield from overloaded(
        "gunicorn", "tests.costly.apps:flask_site()", env={"HTMX": str(htmx.locate()), "TMPDIR": str(tmp_path)}
    )


@pytest.fixture
def django_site():
    yield from overloaded("uvicorn", "tests.costly.apps:django_site", "--factory")


@pytest.fixture
def new_page(chromium):
    contexts = []

    def make(**options):
        contexts.append(chromium.new_context(user_agent=BROWSER, ignore_https_errors=True, **options))
        return contexts[-1].new_page()

    yield make
    for context in contexts:
        context.close()


def go_on(page):
    with page.expect_navigation():
        page.get_by_role("button", name="Continue").click()
    return page.inner_text("body")


@pytest.mark.parametrize("name", ["flask_site", "django_site"])
def test_with_scripts_off_csrf_protection_on_and_several_tabs(name, request, new_page):
    url = f"{request.getfixturevalue(name).url}/search"
    first = new_page(java_script_enabled=False)
    tabs = {f"{url}{QUERY}#part": first, url: first.context.new_page(), f"{url}?tab=3": first.context.new_page()}
    assert [tab.goto(address).status for address, tab in tabs.items()] == [429] * 3
    for address, tab in reversed(tabs.items()):
        assert (go_on(tab).startswith("Results"), tab.url) == (True, address)
    assert RESULTS in first.inner_text("body")
    assert (first.reload().status, first.goto(f"{url}?q=next").status) == (200, 200)


def test_behind_proxies(flask_site, new_page, tmp_path):
    certificate(tmp_path)
    secure = free_port()
    # The first hides the scheme, the host and a prefix from the app. Through the second, no cookie passes.
    locations = f"""
        listen 127.0.0.1:{secure} ssl; ssl_certificate certificate.pem; ssl_certificate_key key.pem;
        location /blog/ {{ proxy_pass {flask_site.url}/; {ONLY_GET}
            add_header Content-Security-Policy "{STRICT}" always; }}
        location /plain/ {{ proxy_pass {flask_site.url}/; {ONLY_GET}
            proxy_hide_header Set-Cookie; proxy_set_header Cookie ""; }}
    """
    with nginx(tmp_path, locations) as proxy:
        for query in (QUERY, ""):
            page, url = new_page(), f"https://127.0.0.1:{secure}/blog/search{query}"
            assert (page.goto(url).status, go_on(page).startswith("Results"), page.url) == (429, True, url)
        page = new_page()
        page.goto(f"{proxy.url}/plain/search{QUERY}")
        text = go_on(page)
        assert (RESULTS in text, "robots_pass" in text, page.reload().status, page.context.cookies()) == (
            True,
            False,
            200,
            [],
        )


@pytest.mark.parametrize("sends_sec_fetch", [True, False])
def test_a_pages_own_requests_never_get_the_button(flask_site, new_page, tmp_path, sends_sec_fetch):
    # Browsers send those headers only to HTTPS sites and to their own machine.
    dropped = "" if sends_sec_fetch else 'proxy_set_header Sec-Fetch-Mode ""; proxy_set_header Sec-Fetch-Dest "";'
    with nginx(
        tmp_path, f"location / {{ proxy_pass {flask_site.url}; proxy_set_header Host $http_host; {dropped} }}"
    ) as proxy:
        page = new_page()
        page.goto(proxy.url)
        page.click("button")
        page.wait_for_selector("#swapped:has-text('htmx')")
        page.wait_for_selector("#fetched:has-text('Results')")
        shown = page.evaluate("[getComputedStyle(document.body).color, document.images[0].naturalWidth]")
        assert (shown, page.goto(f"{proxy.url}/search").status) == (["rgb(1, 2, 3)", 7], 429)


@pytest.fixture(params=["cookies on", "cookies off"])
def behind_nginx(request, flask_site, tmp_path):
    no_cookies = 'proxy_hide_header Set-Cookie; proxy_set_header Cookie "";' * (request.param == "cookies off")
    location = (
        f"location / {{ proxy_pass {flask_site.url}; proxy_set_header Host $http_host; {ONLY_GET} {no_cookies} }}"
    )
    with nginx(tmp_path, location) as proxy:
        yield proxy.url, not no_cookies


def test_the_fragment_the_referer_back_the_next_page_and_a_download(behind_nginx, new_page):
    url, has_cookies = behind_nginx
    page = new_page()
    page.goto(f"{url}/links")
    with page.expect_download() as download:
        page.click("text=Save")
    assert download.value.path().read_text().startswith("Results")
    page.click("text=Pages")
    assert (go_on(page), page.url.partition("#")[2]) == ("Page 1 Next", "part")
    page.go_back()
    assert page.url == f"{url}/links"
    page.go_forward()
    with page.expect_navigation():
        page.click("text=Next")
    assert (page.inner_text("body") if has_cookies else go_on(page)) == "Page 2 Next"
    page = new_page()
    page.goto(f"{url}/links")
    page.click("text=Switch")
    assert (go_on(page), page.url) == ("Pages Switch Save", f"{url}/links")


def test_lynx(behind_nginx, tmp_path):
    url, has_cookies = behind_nginx
    # The button is the page's first link, and Next that of the page after it.
    keys = ["^J", "^J", *["^J"] * (not has_cookies), "p", "^J", "^U", *"out.txt", "^J", "Q"]
    (tmp_path / "keys").write_text("".join(f"key {key}\n" for key in keys))
    command = [program("lynx"), "-accept_all_cookies", "-term=vt100", "-cmd_script=keys", f"{url}/search/pages?n=1"]
    subprocess.run(command, cwd=tmp_path, capture_output=True, stdin=subprocess.DEVNULL, timeout=60, check=True)
    assert "Page 2" in (tmp_path / "out.txt").read_text()


def test_on_a_phone_in_the_dark_by_keyboard_and_to_a_screen_reader(django_site, new_page):
    for scheme in ("light", "dark"):
        page = new_page(viewport=PHONE, color_scheme=scheme)
        page.goto(f"{django_site.url}/search?q={'x' * 500}")
        page.keyboard.press("Tab")
        picture(page, f"costly-{scheme}")
        is_light_text = page.evaluate("getComputedStyle(document.body).color") == "rgb(255, 255, 255)"
        assert (is_light_text, width(page), page.get_attribute("html", "lang")) == (
            scheme == "dark",
            PHONE["width"],
            "en",
        )
        assert page.get_by_role("button").bounding_box()["height"] >= 44
        spoken = page.locator("body").aria_snapshot()
        assert [
            part for part in ("main:", 'heading "The site is busy"', 'button "Continue"') if part not in spoken
        ] == []
        with page.expect_navigation():
            page.keyboard.press("Enter")
        assert page.inner_text("body").startswith("Results")
