"""What staff are told before a save, and when they are asked."""

import re

import pytest
from django.contrib import admin
from django.urls import path

from robots_middleware import Group, Policy, Sitemap

from ..support.clients import ORIGIN
from ..support.stacks import urlconf
from .conftest import ADD, CLOSE, STAR, confirmation, in_form, page_of, words

PAGES = ["/", "/about", "/about-us", "/about/team", "/files/a.pdf", "/Contact"]


@pytest.fixture
def client(staff, configure):
    configure(ROBOTS_POLICY=Policy(origin=ORIGIN, rules=Group("*", disallow="/cart/"), sitemap=Sitemap(PAGES)))
    return staff()


def preview(client, url=ADD, **fields):
    return client.post(url, {"text": "", "_preview": 1} | fields)


@pytest.mark.parametrize(
    ("fields", "told"),
    [
        ({"hidden": "/ok\nDisallow: /x"}, "Line 2 of the hidden pages, &#x27;Disallow: /x&#x27;, is not"),
        ({"hidden": "the about page"}, "is not a page"),
        ({"hidden": "https://site.test/a\t404\tMay"}, "Leave only the address"),
        ({"hidden": "[sale](https://site.test/sale/)"}, "Leave only the address"),
        ({"hidden": "https://site.test/https://a.test/x"}, "Leave only the address"),
        ({"hidden": "/a, /b"}, "more than one address"),
        ({"hidden": "https://other.test/x"}, "is on other.test, which is not this site"),
        ({"hidden": "https://site.test/x", "host": "shop.site.test"}, "which is not shop.site.test"),
        ({"hidden": "/a\n" * 10_001}, "at most 10,000 lines"),
        ({"hidden": "/a\u2028" * 10_001}, "at most 10,000 lines"),
        ({"hidden": "/a" + " " * 400_000 + "b"}, "is too long"),
        ({"hidden": "/*a\n" * 201}, "At most 200"),
    ],
    ids=range(12),
)
def test_a_hidden_line_that_cannot_work_is_explained_and_kept(client, texts, fields, told):
    page = client.post(ADD, fields)
    assert (told in page.content.decode(), in_form(page, "hidden"), texts.count()) == (True, fields["hidden"], 0)


@pytest.mark.parametrize(
    ("hidden", "text", "told"),
    [
        ("/cart/old", "", "'Disallow: /cart/' hides the noindex on /cart/old.* in the site's code"),
        ("section: /old/", f"{STAR}Disallow: /old/deep/", "Line 2, warning: 'Disallow: /old/deep/' hides the noindex"),
        ("/*.pdf$", "User-agent: bingbot\nDisallow: /files/", "hides the noindex on /files/a.pdf"),
    ],
)
def test_a_disallow_that_keeps_the_tag_from_being_seen_is_pointed_out(client, texts, hidden, text, told):
    page = client.post(ADD, {"hidden": hidden, "text": text})
    assert (bool(re.search(told, words(page, "findings"))), texts.count()) == (True, 0)


def test_each_page_that_is_newly_hidden_under_a_disallow_is_asked_about(client, texts):
    row = texts.create(hidden="/cart/a")
    page = client.post(page_of(row), {"hidden": "/cart/a\n/cart/b", "base_version": 1})
    assert ("hides the noindex on /cart/b" in words(page, "findings"), texts.get().version) == (True, 1)


def test_a_list_for_all_hosts_is_held_against_each_of_them(staff, texts, configure):
    shop = Policy(origin="https://shop.test", rules=Group("*", disallow="/old/"))
    configure(ROBOTS_POLICY={"site.test": Policy(origin=ORIGIN), "shop.test": shop, "*": Policy(indexable=False)})
    client = staff()
    assert "On shop.test, 'Disallow: /old/' hides" in words(client.post(ADD, {"hidden": "/old/a"}), "findings")
    assert "also holds on shop.test" in words(client.post(ADD, {"hidden": f"{ORIGIN}/sale/"}), "changes")
    assert texts.count() == 0
    assert "also holds" not in words(client.post(ADD, {"hidden": f"{ORIGIN}/sale/", "host": "site.test"}), "changes")


def test_hidden_pages_have_history_and_conflicts(client, texts):
    row = texts.create(hidden="/first")
    client.post(page_of(row), {"hidden": "/about", "base_version": 1})
    assert "-Hide: /first +Hide: page: /about" in words(client.get(page_of(row)), "revisions")
    refused = client.post(page_of(row), {"hidden": "/third", "base_version": 1})
    assert re.search(
        "another tab .* hidden pages is: page: /about Saving .* -Hide: page: /about \\+Hide: page: /third",
        words(refused, "conflict"),
    )
    first = re.findall(r'name="_restore" value="(\d+)"', client.get(page_of(row)).content.decode())[-1]
    assert in_form(client.post(page_of(row), {"_restore": first}), "hidden") == "/first*"


def test_the_count_comes_from_the_pages_however_many_rules_there_are(staff, texts, configure):
    pages = ["/ab", *(f"/blog/{n}" for n in range(1200)), *(f"/p/{n}" for n in range(43))]
    configure(ROBOTS_POLICY=Policy(origin=ORIGIN, sitemap=Sitemap(pages)))
    client, others = staff(), "".join(f"Disallow: /ax{n}/\n" for n in range(250))
    held = words(client.post(ADD, {"text": f"{STAR}Disallow: /ab\n{others}Disallow: /blog/"}), "changes")
    assert re.findall(r"[\d,]+ of [\d,]+", held) == ["1,201 of 1,244"]
    assert "Disallow only stops crawling: an address can stay in the results" in held
    assert client.post(ADD, {"text": STAR + others}).status_code == 302


def test_each_host_has_its_total_and_a_change_is_listed_once(staff, configure):
    sites = {"a.test": ["/x/1", "/y"], "b.test": ["/x/1", "/x/2", "/y"]}
    policies = {host: Policy(origin=f"https://{host}", sitemap=Sitemap(pages)) for host, pages in sites.items()}
    configure(ROBOTS_POLICY=policies | {"*": policies["a.test"]})
    told = words(preview(staff(), text=f"{STAR}Disallow: /x/", blocked="ai-training"), "changes")
    assert re.findall(r"\d of \d", told) == ["1 of 2", "2 of 3"]
    assert (told.count("lose /x/"), told.count("lose the whole site"), "__usage" in told) == (1, 1, False)


def test_a_text_that_displaces_a_wider_one_is_asked_about(client, texts):
    texts.create(host="*.site.test", blocked="ai-training")
    fields = {"host": "www.site.test", "text": f"{STAR}Disallow: /x/"}
    assert "for *.site.test stop applying on www.site.test" in words(client.post(ADD, fields), "changes")
    assert client.post(ADD, fields | {"blocked": "ai-training"}).status_code == 302


@pytest.mark.parametrize(
    ("text", "told"),
    [
        (f"{STAR}Disallw: /x", "Did you mean 'Disallow: /x'?"),
        (f"{STAR}Foo: bar", "Crawlers ignore 'Foo: bar'."),
        *((f"{start}https://site.test/x/", "Write 'Disallow: /x/'. To take a page out") for start in (STAR, "")),
        *((f"{start}X-Robots-Tag: noindex", "does nothing in robots.txt") for start in (STAR, "")),
        (f'{STAR}<meta name="robots" content="noindex">', "Keep pages out of search results"),
        *(
            (f"{STAR}Disallow: {path}", "Write 'Disallow: /x/'.")
            for path in ("site.test/x/", "/https://site.test/x/", "\u201c/x/\u201d", "/x/\u201d")
        ),
        ("User-agent: \u201cGPTBot\u201d\nDisallow: /", "Write 'User-agent: GPTBot'."),
    ],
)
def test_a_line_that_does_not_work_is_pointed_out_once_before_it_is_live(client, texts, text, told):
    findings = words(client.post(ADD, {"text": text}), "findings")
    assert (told in findings, len(re.findall("(?i)(warning|error):", findings)), texts.count()) == (True, 1, 0)


def test_a_mistake_that_was_confirmed_is_not_asked_about_again(client, texts):
    row = texts.create(text=f"{STAR}Disallw: /x")
    assert client.post(page_of(row), {"text": f"# note\n{row.text}", "base_version": 1}).status_code == 302


def test_a_box_that_loses_to_an_allow_says_so(client, texts):
    page = client.post(ADD, {"text": "User-agent: GPTBot\nAllow: /", "blocked": "ai-training"})
    told = "Line 2, warning: 'Allow: /' wins over the box for AI training, so GPTBot is still allowed"
    assert (told in words(page, "findings"), texts.count()) == (True, 0)


def test_a_host_that_the_site_does_not_serve(client, texts, configure):
    saved = client.post(ADD, {"host": "stie.test", "text": "# a"}, follow=True).content.decode()
    assert re.search("stie.test is not among this site.* Did you mean site.test", saved)
    configure(ALLOWED_HOSTS=["site.test"])
    held = client.post(ADD, {"host": "other.test", "text": "# a"})
    assert ("does not serve other.test" in words(held, "findings"), texts.count()) == (True, 1)


def test_the_add_page_goes_by_the_text_that_is_saved(client, texts):
    row = texts.create(blocked="ai-training")
    page = preview(client, test_url="/about", test_agent="GPTBot")
    assert ("Disallowed for GPTBot" in words(page, "result"), "GPTBot" in words(page, "preview")) == (True, True)
    assert page_of(row) in client.get(ADD).content.decode().partition("robots-taken")[2].partition("</div>")[0]


@pytest.mark.parametrize(
    ("fields", "told"),
    [
        (
            {"test_url": "/about?a=1", "hidden": "\n/about"},
            "Hidden from search results. Line 2 of the hidden pages, /about,",
        ),
        ({"test_url": "/cart/a", "hidden": "/cart/a"}, "But it is disallowed, so the tag is not seen"),
        ({"test_url": "/cart/a"}, "Not hidden.* Disallow does not hide it"),
        ({"test_url": "/", "test_agent": "bingbot", "text": CLOSE}, "Disallowed for bingbot: / on site.test"),
        ({"test_url": "/", "test_agent": "google"}, "Allowed for Googlebot"),
        (
            {"test_url": "/", "test_agent": "ChatGPT", "blocked": "ai-training"},
            "Disallowed for GPTBot.* Allowed for OAI-SearchBot",
        ),
    ],
)
def test_the_tester(client, fields, told):
    assert re.search(told, words(preview(client, **fields), "result"))


@pytest.mark.parametrize(
    ("key", "link"),
    [("", ""), ("site.test", ""), ("*.site.test", "//m.site.test:8000"), ("m.site.test:81", "//m.site.test:81")],
)
def test_the_live_file_is_on_a_host_that_answers(client, texts, configure, key, link):
    configure(ALLOWED_HOSTS=["site.test", "m.site.test"])
    page = client.get(page_of(texts.create(host=key, text="# a")), headers={"host": "site.test:8000"})
    assert re.search(r'href="([^"]*)/robots.txt\?fresh', page.content.decode())[1] == link


def test_only_a_save_button_publishes_from_the_page(client, texts):
    fields = {"text": "# a", "_shown": 1}
    for button in ({}, {"_enter": ""}, {"_preview": 1}):
        assert (client.post(ADD, fields | button).status_code, texts.count()) == (200, 0)
    assert client.post(ADD, fields | {"_save": 1}).status_code == 302


def test_with_no_address_to_test_there_is_no_verdict(client):
    assert "robots-result" not in preview(client, hidden="/about").content.decode()


def test_a_new_group_is_offered_the_lines_that_it_would_escape(client, texts):
    fields = {"text": "User-agent: Googlebot\nDisallow: /old/"}
    assert "missing from its group: Disallow: /cart/" in words(client.post(ADD, fields), "changes")
    completed = in_form(client.post(ADD, fields | {"_complete": 1}))
    assert (completed, texts.count()) == ("User-agent: Googlebot\nDisallow: /cart/\nDisallow: /old/", 0)
    assert client.post(ADD, {"text": completed}).status_code == 302


@pytest.mark.parametrize(
    "text", [f"{STAR}Allow: /cart/a", "User-agent: Acme\nAllow: /", "User-agent: CCBot\nDisallow:"]
)
def test_opening_what_the_code_closes_is_asked_about(client, texts, text):
    held = client.post(ADD, {"text": text})
    assert ("gain" in words(held, "changes"), texts.count()) == (True, 0)
    assert client.post(ADD, {"text": text, "confirm": confirmation(held)}).status_code == 302


def test_a_new_group_beside_the_apps_own_robots_txt_is_asked_about(staff, texts, configure):
    own = path("robots.txt", lambda request: pytest.fail("no view is run"))
    configure(ROBOTS_POLICY=Policy(), ROOT_URLCONF=urlconf(path("admin/", admin.site.urls), own))
    client = staff()
    assert "would not hold Acme" in words(client.post(ADD, {"text": "User-agent: Acme\nDisallow: /x"}), "changes")
    assert client.post(ADD, {"text": "User-agent: Acme\nDisallow: /", "blocked": "seo"}).status_code == 302
