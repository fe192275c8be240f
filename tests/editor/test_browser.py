"""The editor in headless Chromium. Set ROBOTS_SCREENSHOTS to a directory to keep pictures of it."""

import os
import threading

import pytest
from django.contrib.staticfiles.handlers import StaticFilesHandler
from django.core.handlers.wsgi import WSGIHandler
from werkzeug.serving import make_server

from ..support.servers import program
from .conftest import ADD

TRAP = "</textarea><img src=x onerror='window.hacked=1'><script>window.hacked=1</script>"
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_editing_in_a_browser(staff, texts, theme):
    chromium = program("chromium")
    playwright = pytest.importorskip("playwright.sync_api")
    staff()
    server = make_server("127.0.0.1", 0, StaticFilesHandler(WSGIHandler()), threaded=True)
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    with (
        playwright.sync_playwright() as driver,
        driver.chromium.launch(executable_path=chromium, args=OFFLINE) as browser,
    ):
        page = browser.new_page(color_scheme=theme, viewport={"width": 1200, "height": 800})

        def picture(name):
            if directory := os.environ.get("ROBOTS_SCREENSHOTS"):
                page.screenshot(path=f"{directory}/{name}-{theme}.png", full_page=True)

        page.goto(f"http://127.0.0.1:{server.port}{ADD}")
        page.fill("#id_username", "staff")
        page.fill("#id_password", "password")
        page.click("[type=submit]")
        page.fill("#id_text", f"User-agent: GPTBot\nDisalow: /\n# {TRAP}\nNoindex: {TRAP}")
        page.fill("#id_test_agent", "GPTBot")
        page.fill("#id_test_url", f'/">{TRAP}')
        page.press("#id_test_url", "Enter")
        assert "Disallowed for GPTBot" in page.inner_text("#robots-result")
        assert TRAP in page.inner_text("#robots-preview")
        assert page.evaluate("window.hacked") is None
        assert (
            page.evaluate("getComputedStyle(document.querySelector('#robots-preview li')).listStyleType") == "decimal"
        )
        picture("preview")

        page.click("[name=_continue]")
        page.wait_for_selector("#robots-revisions")
        page.fill("#id_text", "User-agent: *\nDisallow: /")
        page.click("[name=_continue]")
        page.check("#id_confirm_closing")
        picture("confirm")
        page.click("[name=_continue]")
        page.click("text=Restore")
        page.wait_for_selector("text=Save it to restore it")
        picture("restore")
        page.click("[name=_save]")
        page.wait_for_selector("#result_list")
    server.shutdown()
    assert (texts.get().version, texts.get().text[:18]) == (3, "User-agent: GPTBot")
