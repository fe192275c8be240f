"""Headless Chromium. Set ROBOTS_SCREENSHOTS to a directory to keep pictures of what it showed."""

import os
from contextlib import contextmanager

import pytest

from .servers import program

TRAP = "</textarea><img src=x onerror='window.hacked=1'><script>window.hacked=1</script>"
PHONE = {"width": 390, "height": 800}
_OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@contextmanager
def browser():
    chromium, playwright = program("chromium"), pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver, driver.chromium.launch(executable_path=chromium, args=_OFFLINE) as it:
        yield it


def picture(page, name):
    if directory := os.environ.get("ROBOTS_SCREENSHOTS"):
        page.screenshot(path=f"{directory}/{name}.png", full_page=True)


def width(page):
    return page.evaluate("document.documentElement.scrollWidth")
