"""The editing page."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.management import call_command
from django.db import OperationalError, connection, connections
from django.urls import set_script_prefix

from robots_middleware import Group, Policy, Sitemap, bots, cli

from ..support.clients import ORIGIN
from .conftest import ADD, CLOSE, STAR, confirmation, in_form, page_of, words


def test_a_harmless_save_goes_through_and_says_what_it_did(staff, texts):
    client = staff()
    text = "User-agent: GPTBot\r\nDisallow: /\r\nUser-agent: *\r\nDisallow: /x"
    page = client.post(ADD, {"host": " WWW.Site.Test ", "text": text}, follow=True).content.decode()
    assert (texts.get().host, texts.get().text) == ("www.site.test", text.replace("\r", ""))
    for told in ("GPTBot loses", "//www.site.test/robots.txt?fresh=", "lose /x"):
        assert told in page


def test_history_shows_differences_to_a_viewer_and_restoring_keeps_the_typing(staff, texts):
    row, client = texts.create(text="# first\n"), staff()
    client.post(page_of(row), {"text": "# <second>", "blocked": ["seo"], "base_version": 1})
    history = page_of(row).replace("change", "history")
    for page in (page_of(row), history):
        shown = words(staff(f"viewer{len(page)}", ["view"]).get(page), "revisions")
        assert re.search(r"Version 2 , by staff, .* \+Block: SEO tools .* -# first \+# <second> .*Version 1", shown)
        assert "Restore" not in shown
    link = re.search(r'href="([^"]*restore=(\d+))', client.get(history).content.decode())
    assert f'action="{page_of(row)}"' in client.get(link[1]).content.decode()
    restoring = client.post(page_of(row), {"text": "# typed", "base_version": 2, "_restore": link[2]})
    assert in_form(restoring) == "# first\n"
    assert "dropped from the form -Block: SEO tools (a ticked box) -# <second> +# typed" in words(restoring, "replaced")
    saved = client.post(link[1], {"text": "# first\n# more", "base_version": 2, "_continue": 1}, follow=True)
    assert (in_form(saved), texts.get().blocked) == ("# first\n# more", "")


def test_preview_findings_and_tester_work_on_unsaved_text(staff, texts):
    text = "\r\nUser-agent: GPTBot\r\nDisalow: /blog\r\nAllow: nope" + "\r\nNoindex: /a" * 7
    page = staff().post(ADD, {"text": text, "_preview": "1", "test_url": "/blog/1", "test_agent": "GPTBot"})
    assert (page.status_code, texts.count(), in_form(page)) == (200, 0, text)
    findings = words(page, "findings")
    levels = ["warning", "warning", "error", *["warning"] * 7]
    assert {int(n): level for n, level in re.findall(r"Line (\d+), (\w+)", findings)} == dict(enumerate(levels, 2))
    assert not re.search(r"\w\(|@noindex", findings)
    assert "Disallow: /cart/ User-agent: GPTBot Disallow: /blog Allow: nope" in words(page, "preview")
    assert re.search("Disallowed for GPTBot: /blog/1 on site.test .* on line 3 .* refuses it", words(page, "result"))
    assert '<li class="robots-winner">Disallow: /blog</li>' in page.content.decode()


@pytest.mark.parametrize(
    ("typed", "told"),
    [
        ("https://shop.site.test/basket/?a#b", "Disallowed for Googlebot: /basket/?a on shop.site.test"),
        ("https://shop.site.test/private/", "do not apply on shop.site.test"),
        (" WWW.site.test/private/ ", "Disallowed for Googlebot: /private/ on www.site.test"),
        ("<http://site.test>", "Allowed for Googlebot: / on site.test"),
        ("private/café", "Disallowed for Googlebot: /private/caf%C3%A9 on www.site.test"),
        ("\u200b\u201chttps://www.site.test/private/\u201d", "Disallowed for Googlebot: /private/ on www.site.test"),
        *((name, f"/{name} on www.site.test") for name in ("sitemap.xml.gz", "video.mp4", "v1.2/a")),
        ("page.html", "Allowed for Googlebot: /page.html on www.site.test"),
        ("https://other.test/", "not one of this site's hosts"),
        *((url, "is not a web address") for url in ("http://[", "ftp://site.test/", "https:/site.test")),
    ],
)
def test_the_tester_takes_a_url_as_people_paste_it(staff, texts, configure, typed, told):
    configure(ALLOWED_HOSTS=[".site.test"])
    texts.create(host="shop.site.test", text=f"{STAR}Disallow: /basket/")
    fields = {"host": "www.site.test", "text": f"{STAR}Disallow: /private/", "_preview": "1", "test_url": typed}
    assert told in words(staff().post(ADD, fields), "result")


@pytest.mark.parametrize(
    ("text", "told"),
    [
        (f"{STAR}Disallow: /a", "1 of 2 listed pages will be disallowed for Googlebot, bingbot and"),
        (
            "User-agent: DuckDuckBot\nDisallow: /b",
            "1 of 2 listed pages will be disallowed for DuckDuckBot. For example: /b",
        ),
        (CLOSE, "lose the whole site"),
        (f"{STAR}Disallow: /$", "lose the home page"),
        ("Disallow: /private/", "No crawler would be treated differently"),
    ],
)
def test_a_grave_save_is_held_until_that_exact_text_is_confirmed(staff, texts, text, told):
    client = staff()
    held = client.post(ADD, {"text": text})
    assert (told in words(held, "changes"), texts.count()) == (True, 0)
    for other in (
        {"text": f"{text}\n{CLOSE}"},
        {"blocked": ["seo"]},
        {"hidden": "/x"},
        {"host": "site.test"},
        {"confirm": "on"},
    ):
        assert client.post(ADD, {"text": text, "confirm": confirmation(held)} | other).status_code == 200
    assert client.post(ADD, {"text": text, "confirm": confirmation(held)}).status_code == 302


def test_what_is_closed_is_not_asked_about_again_but_more_is(staff, texts, configure):
    configure(ROBOTS_POLICY=Policy())
    row, client = texts.create(text=f"{STAR}Disallow: /$"), staff()
    assert client.post(page_of(row), {"text": f"{row.text}\n# note", "base_version": 1}).status_code == 302
    assert "no sitemap" in words(client.post(page_of(row), {"text": CLOSE, "base_version": 2}), "changes")


@pytest.mark.parametrize(("pattern", "is_held"), [("/$", True), ("/shop/$", True), ("/shop/", True), ("/x/", False)])
def test_under_a_prefix_both_home_pages_are_guarded(staff, texts, configure, pattern, is_held):
    configure(ROBOTS_POLICY=Policy())
    set_script_prefix("/shop/")
    staff().post(ADD, {"text": f"{STAR}Disallow: {pattern}"})
    assert texts.exists() != is_held


def test_emptying_a_text_is_held_if_a_wider_one_then_closes_the_host(staff, texts):
    texts.create(host="*.site.test", text=CLOSE)
    row = texts.create(host="www.site.test", text="# open")
    page = staff().post(page_of(row), {"text": "", "base_version": 1, "test_url": "/a"})
    assert ("lose the whole site" in words(page, "changes"), "Disallowed" in words(page, "result")) == (True, True)


@pytest.mark.parametrize(("listed", "rule"), [("/c%2B%2B", "/c++"), ("/c:d", "/c%3Ad")])
def test_a_rule_that_spells_a_listed_page_otherwise_is_held(staff, texts, configure, listed, rule):
    configure(ROBOTS_POLICY=Policy(origin=ORIGIN, sitemap=Sitemap(["/", listed])))
    page = staff().post(ADD, {"text": f"{STAR}Disallow: {rule}"})
    assert ("1 of 2 listed pages" in words(page, "changes"), texts.count()) == (True, 0)


def test_a_login_that_has_ended_loses_no_typing_and_a_forged_save_is_only_previewed(staff, texts):
    def send_again(page):
        fields = dict(re.findall(r'type="hidden" name="(\w+)" value="(.*?)"', page.content.decode()))
        return client.post(ADD, fields | {"text": in_form(page)})

    client = staff()
    client.handler.enforce_csrf_checks = True
    user = client.get(ADD).wsgi_request.user
    fields = {"text": "# <typed>", "csrfmiddlewaretoken": client.cookies["csrftoken"].value}
    assert client.post(ADD, {"text": "# no token"}).status_code == 403
    del client.cookies["sessionid"]
    logged_out = client.post(ADD, fields)
    client.force_login(user)
    forged = client.post(ADD, fields | {"csrfmiddlewaretoken": "x" * 32})
    for page in logged_out, forged:
        again = send_again(page)
        assert (page.status_code, again.status_code, in_form(again), texts.count()) == (403, 200, "# <typed>", 0)
    assert client.post(ADD, fields).status_code == 302


def test_a_text_for_all_hosts_is_checked_on_every_live_host(staff, texts, configure):
    configure(ROBOTS_POLICY={"live.test": Policy(), "*": Policy(indexable=False)})
    client = staff()
    assert "On live.test: The whole site" in words(client.post(ADD, {"text": CLOSE}), "changes")
    assert client.post(ADD, {"host": "staging.test", "text": CLOSE}).status_code == 302


def test_pages_that_cannot_be_counted_hold_the_save_and_a_prebuilt_sitemap_is_only_read(staff, configure, tmp_path):
    urls, client = ["/a", "/b"], staff()
    configure(ROBOTS_POLICY=Policy(origin=ORIGIN, store=tmp_path, sitemap=Sitemap(lambda: urls, prebuilt=True)))
    fields = {"text": f"{STAR}Disallow: /a"}
    assert "were not counted" in words(client.post(ADD, fields), "changes")
    cli.run(["build"], program="test", app=client.handler)
    urls.clear()
    assert "1 of 2 listed pages" in words(client.post(ADD, fields), "changes")


def test_choices_are_stored_as_purposes(staff, texts, configure):
    configure(ROBOTS_POLICY=(policy := Policy(rules=Group(bots.ARCHIVERS, disallow="/"))))
    client = staff()
    assert words(client.get(ADD), "choices").count("Other rules block these already") == 1
    assert client.post(ADD, {"blocked": ["ai-assistant", "ai-search", "ai-training", "seo"]}).status_code == 302
    assert tuple(texts.get().content) == ("", "ai-training,ai-search,ai-assistant,seo", "")
    names = [*bots.AI, *bots.SEO, *bots.SEARCH]
    assert {name for name in names if policy.explain("/", name).allowed} == bots.SEARCH


def test_the_second_of_two_editors_is_shown_the_firsts_text(staff, texts):
    row, first, second = texts.create(text="# old"), staff("first"), staff("second")
    first.post(page_of(row), {"text": "# <first>", "base_version": 1})
    previewed = second.post(page_of(row), {"text": "# second", "base_version": 1, "_preview": "1"})
    assert 'name="base_version" value="1"' in previewed.content.decode()
    refused = second.post(page_of(row), {"text": "# second", "base_version": 1})
    assert (
        "Someone else saved" in words(refused, "conflict") and "rules are: # <first>" in words(refused, "conflict"),
        in_form(refused),
    ) == (True, "# second")
    assert texts.get().text == "# <first>"
    assert 'name="base_version" value="2"' in refused.content.decode()


def test_a_text_that_was_deleted_meanwhile_keeps_the_typing(staff, texts):
    row = texts.create(host="shop.test")
    texts.all().delete()
    page = staff().post(page_of(row), {"host": "shop.test", "text": "# typed", "base_version": 1})
    assert (in_form(page), texts.count()) == ("# typed", 0)
    assert re.search(f'(?s)action="{ADD}".*Someone deleted.*value="shop.test"', page.content.decode())


@pytest.mark.parametrize("exists", [True, False], ids=["change", "add"])
@pytest.mark.parametrize(("names", "statuses"), [("ab", [200, 302]), ("aa", [302, 302])], ids=["two", "double click"])
def test_of_two_saves_at_the_same_moment_one_is_kept(staff, texts, monkeypatch, exists, names, statuses):
    from robots_middleware.django.editor._form import RulesForm
    from robots_middleware.django.editor.models import Revision

    monkeypatch.setitem(connection.settings_dict, "ATOMIC_REQUESTS", True)
    page, together, save = page_of(texts.create(text="# old")) if exists else ADD, threading.Barrier(2), RulesForm.save
    monkeypatch.setattr(RulesForm, "save", lambda *arguments: [together.wait(30), save(*arguments)][1])
    clients = {name: staff(name) for name in set(names)}

    def post(name):
        status = clients[name].post(page, {"text": f"# {name}", "base_version": 1}).status_code
        connections.close_all()
        return status

    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(post, names)) == statuses
    assert Revision.objects.count() == 1 + exists


def test_with_the_database_down_or_not_migrated_the_typing_is_kept(staff, texts):
    def fail(*query):
        raise OperationalError("the database is down")

    row, client, fields = texts.create(), staff(), {"text": "# <typed>", "hidden": "/x", "blocked": ["seo"]}
    with connection.execute_wrapper(fail):
        pages = [client.post(page_of(row), fields)]
    call_command("migrate", "robots_editor", "0001", verbosity=0)
    pages.append(client.post(page_of(row), fields))
    call_command("migrate", "robots_editor", verbosity=0)
    for page in pages:
        assert (page.status_code, in_form(page), in_form(page, "hidden")) == (503, "# <typed>", "/x")
        assert b'value="seo"' in page.content


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"host": "https://a.test/", "text": "# keep"}, "no scheme"),
        ({"host": "*", "text": "# keep"}, "Open that one"),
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
    tested = viewer.post(page_of(row), {"text": CLOSE, "hidden": "/", "test_url": "/a", "_preview": 1})
    assert "Not hidden. Nothing that is known here marks it noindex. Allowed for" in words(tested, "result")
    assert staff("nobody", []).get(page_of(row)).status_code == 403
    delete = page_of(row).replace("change", "delete")
    assert ("empty the text" in editor.post(delete, {"post": "yes"}, follow=True).content.decode(), texts.count()) == (
        True,
        1,
    )
    editor.post(page_of(row), {"text": "", "base_version": 1})
    assert (editor.post(delete, {"post": "yes"}).status_code, texts.count()) == (302, 0)
