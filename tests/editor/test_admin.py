"""The editing page."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection, connections

from robots_middleware import Policy

from .conftest import ADD

CLOSE = "User-agent: *\r\nDisallow: /"


def page_of(row):
    return f"/admin/robots_editor/robotstext/{row.pk}/change/"


def words(response, section):
    html = response.content.decode().partition(f'id="robots-{section}">')[2].partition('id="robots-')[0]
    return " ".join(re.sub("<[^>]*>?", " ", html).split())


def test_saving_keeps_a_revision_that_can_be_restored(staff, texts):
    client = staff()
    assert client.post(ADD, {"host": " WWW.Site.Test ", "text": "# first\r\n"}).status_code == 302
    row = texts.get(host="www.site.test", text="# first\n")
    assert client.post(page_of(row), {"text": "# second", "base_version": 1}).status_code == 302
    page = client.get(page_of(row))
    assert words(page, "revisions").count("staff") == 2
    restoring = client.get(page_of(row) + re.search(r"\?restore=\d+", page.content.decode())[0])
    assert re.search(r'(?s)name="base_version" value="2".*# first\n</textarea>', restoring.content.decode())
    assert texts.get().text == "# second"


def test_preview_findings_and_tester_work_on_unsaved_text(staff, texts):
    text = "\r\nUser-agent: GPTBot\r\nDisalow: /blog\r\nAllow: nope"
    page = staff().post(ADD, {"text": text, "_preview": "1", "test_url": "/blog/1", "test_agent": "GPTBot"})
    assert (page.status_code, texts.count()) == (200, 0)
    assert "Please correct" not in page.content.decode()
    assert re.findall(r"Line (\d) (\w+)", words(page, "findings")) == [
        ("2", "Warning"),
        ("3", "Warning"),
        ("4", "Error"),
    ]
    assert "Disallow: /cart/ User-agent: GPTBot Disallow: /blog Allow: nope Sitemap: https" in words(page, "preview")
    assert "Disallowed for GPTBot Group: GPTBot (named) Rule: line 5: Disallow: /blog" in words(page, "result")
    assert '<li class="robots-winner">Disallow: /blog</li>' in page.content.decode()


@pytest.mark.parametrize("text", [CLOSE, "User-agent: googlebot\nDisallow: /*", f"{CLOSE}\nAllow: /$"])
def test_closing_the_site_needs_a_confirmation_once(staff, texts, text):
    client = staff()
    assert "Yes, close this site to" in words(client.post(ADD, {"text": text}), "confirm")
    assert texts.count() == 0
    assert client.post(ADD, {"text": text, "confirm_closing": "on"}).status_code == 302
    assert client.post(page_of(texts.get()), {"text": f"{text}\n# note", "base_version": 1}).status_code == 302


def test_a_text_for_all_hosts_is_checked_on_every_live_host(staff, texts, configure):
    configure(ROBOTS_POLICY={"live.test": Policy(), "*": Policy(indexable=False)})
    client = staff()
    assert client.post(ADD, {"text": CLOSE}).status_code == 200
    assert client.post(ADD, {"host": "staging.test", "text": CLOSE}).status_code == 302


def test_the_second_of_two_editors_is_shown_the_firsts_text(staff, texts):
    row, first, second = texts.create(text="# old"), staff("first"), staff("second")
    first.post(page_of(row), {"text": "# <first>", "base_version": 1})
    previewed = second.post(page_of(row), {"text": "# second", "base_version": 1, "_preview": "1"})
    assert 'name="base_version" value="1"' in previewed.content.decode()
    refused = second.post(page_of(row), {"text": "# second", "base_version": 1}).content.decode()
    assert ("<pre># &lt;first&gt;</pre>" in refused, "# second" in refused, texts.get().text) == (
        True,
        True,
        "# <first>",
    )
    assert 'name="base_version" value="2"' in refused


@pytest.mark.skipif(connection.vendor == "sqlite", reason="SQLite lets only one transaction write at a time")
def test_of_two_saves_at_the_same_moment_one_passes(staff, texts):
    row, together = texts.create(text="# old"), threading.Barrier(2)

    def save(client):
        together.wait(30)
        status = client.post(page_of(row), {"text": "# new", "base_version": 1}).status_code
        connections.close_all()
        return status

    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(save, [staff("first"), staff("second")])) == [200, 302]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"host": "https://a.test/", "text": "# keep"}, "no scheme"),
        ({"host": "*", "text": "# keep"}, "for all hosts already"),
        ({"host": "a.test", "text": "keep <html>"}, "no readable robots.txt line"),
        ({"host": "a.test", "text": "# keep\n" * 80_000}, "500 KiB"),
    ],
    ids=["host", "duplicate", "unreadable", "large"],
)
def test_bad_input_is_explained_and_kept(staff, texts, fields, message):
    texts.create()
    page = staff().post(ADD, fields).content.decode()
    assert (message in page, "keep" in page, texts.count()) == (True, True, 1)


def test_permissions(staff, texts):
    row = texts.create(text="# rules")
    viewer, editor = staff("viewer", ["view"]), staff()
    assert "# rules" in words(viewer.get(page_of(row)), "preview")
    assert viewer.post(page_of(row), {"text": "", "base_version": 1}).status_code == 403
    assert staff("nobody", []).get(page_of(row)).status_code == 403
    delete = page_of(row).replace("change", "delete")
    assert editor.post(delete, {"post": "yes"}).status_code == 403
    editor.post(page_of(row), {"text": "", "base_version": 1})
    assert (editor.post(delete, {"post": "yes"}).status_code, texts.count()) == (302, 0)
