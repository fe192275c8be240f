"""The editor in headless Chromium, with JavaScript off unless a test is about it."""

import re
import sys

import pytest

from ..support.browser import PHONE, TRAP, browser, picture, width
from ..support.clients import eventually
from ..support.servers import free_port, listening
from .conftest import ADD

pytestmark = pytest.mark.processes


@pytest.fixture(scope="module")
def example():
    """The Django example, as the manual starts it. Gives a function that opens a logged-in tab."""
    port = free_port()
    command = [sys.executable, "-m", "example_apps", "django", "--port", str(port)]
    with browser() as chromium, listening(command, port) as server:
        page = chromium.new_page()
        page.goto(server.url + ADD)
        page.fill("#id_username", "admin")
        page.fill("#id_password", re.search(r"password (\S+)", server.log())[1])
        page.click("[type=submit]")
        page.wait_for_selector("#id_text")
        cookies = page.context.storage_state()

        def tab(path=ADD, **options):
            options = {"java_script_enabled": False, "storage_state": cookies, "base_url": server.url} | options
            page = chromium.new_context(**options).new_page()
            page.set_default_timeout(10_000)
            page.goto(path)
            return page

        yield tab


def save(page, text, host=None):
    if host:
        page.fill("#id_host", host)
    page.fill("#id_text", text)
    page.click("[name=_continue]")
    page.wait_for_load_state()
    return page.inner_text("#main")


@pytest.mark.parametrize(("theme", "viewport"), [("light", {"width": 1200, "height": 800}), ("dark", PHONE)])
def test_results_are_in_view_and_stay_text(example, theme, viewport):
    page = example(color_scheme=theme, viewport=viewport, java_script_enabled=True)
    page.fill(
        "#id_text", f"User-agent: GPTBot\nDisalow: /\n# {TRAP}\nNoindex: {TRAP}\nAllow: https://a.test/{'long' * 60}"
    )
    page.fill("#id_test_agent", "GPTBot")
    page.fill("#id_test_url", f'/">{TRAP}')
    page.press("#id_test_url", "Enter")
    assert "Disallowed for GPTBot" in page.inner_text("#robots-result")
    page.wait_for_load_state()
    assert TRAP in page.inner_text("#robots-preview")
    assert (page.evaluate("window.hacked"), width(page)) == (None, viewport["width"])
    assert page.locator("#robots-result").bounding_box()["y"] < 400
    picture(page, f"preview-{theme}")


def test_choosing_confirming_and_restoring(example):
    page = example(viewport={"width": 1100, "height": 800})
    page.get_by_label("SEO tools").check()
    assert "Saved. " in save(page, "# first")
    assert "2 of 3 listed pages will be disallowed" in save(page, "User-agent: *\nDisallow: /posts/")
    page.check("#id_confirm")
    assert "Not saved yet" in save(page, "User-agent: *\nDisallow: /")
    page.check("#id_confirm")
    page.press("#id_test_url", "Enter")
    page.wait_for_selector("text=This is a preview")
    page.check("#id_confirm")
    page.click("text=Go ahead")
    assert "AhrefsBot" in example(page.get_attribute("text=See the live file", "href")).inner_text("body")
    page.click("text=All hosts >> nth=-1")
    page.click("text=Restore version 1")
    page.wait_for_selector("text=Save it to restore it")
    save(page, page.input_value("#id_text") + "\n# added")
    assert (page.input_value("#id_text"), page.get_by_label("SEO tools").is_checked()) == ("# first\n# added", True)
    page.click("text=History")
    picture(page, "history")


def test_hiding_a_page_on_a_phone_by_keyboard_alone(example):
    def reach(selector):
        for _ in range(60):
            if page.locator(f"{selector}:focus").count():
                return
            page.keyboard.press("Tab")
        raise AssertionError(f"Tab does not reach {selector}")

    def press_enter():
        with page.expect_navigation():
            page.keyboard.press("Enter")

    page = example(viewport=PHONE, java_script_enabled=True)
    reach("#id_host")
    page.keyboard.type("127.0.0.1")
    reach("#id_hidden")
    page.keyboard.type(f"{page.url.partition('/admin')[0]}/posts/")
    reach("[name=blocked]")
    press_enter()
    assert "This is a preview" in page.inner_text("#main")
    assert "/posts/ hides this page." in page.inner_text("#robots-meanings")
    reach("[name=_replace]")
    press_enter()
    assert "2 of 3 listed pages will leave search results" in page.inner_text("#robots-changes")
    assert (page.input_value("#id_hidden"), width(page)) == ("section: /posts/", PHONE["width"])
    picture(page, "hiding-on-a-phone")
    reach("#id_confirm")
    page.keyboard.press("Space")
    page.keyboard.press("Tab")
    press_enter()
    assert page.goto("/posts/hello").headers["x-robots-tag"] == "noindex"
    page.goto(ADD)
    page.click("#robots-host-help a:text('127.0.0.1')")
    page.fill("#id_hidden", "")
    assert "2 pages will be listed again" in save(page, "")


@pytest.mark.parametrize("detour", ["history", "preview", "no cache", "reload in the other tab"])
def test_going_back_keeps_the_typing_and_overwrites_no_other_save(example, detour):
    mine = example()
    save(mine, "# old", f"back{len(detour)}{detour[0]}.blog.example")
    mine.fill("#id_text", "# mine")
    if detour == "preview":
        mine.click("[name=_preview]")
    mine.click("text=History")
    theirs = mine.context.new_page()
    theirs.goto(mine.url.replace("history/", "change/"))
    save(theirs, "# theirs")
    if detour == "reload in the other tab":
        theirs.go_back()
        theirs.reload()
    if detour == "no cache":
        mine.context.new_cdp_session(mine).send("Network.clearBrowserCache")
    mine.go_back()
    eventually(lambda: mine.input_value("#id_text") == "# mine")
    mine.click("[name=_continue]")
    assert "# theirs" in mine.inner_text("#robots-conflict")
    picture(mine, "conflict")
    assert "Saved. " in save(mine, "# both")
    theirs.reload()
    assert (theirs.input_value("#id_text"), "Saved. " in save(theirs, "# last")) == ("# both", True)
