"""What a line of the hidden pages means, and when staff are asked about one."""

import html
import re
import unicodedata

import pytest
from django.contrib import admin
from django.core.handlers.wsgi import WSGIHandler
from django.http import HttpResponse
from django.urls import path

from robots_middleware import Group, Policy, Sitemap, noindex

from ..support.clients import GOOGLEBOT, ORIGIN, Client
from ..support.stacks import urlconf
from .conftest import ADD, confirmation, in_form, page_of, words

LISTED = ["/", "/Contact", "/posts/", "/posts/hello", "/posts/offer", "/posts/été", "/files/a.pdf"]
TRIED = [
    *("/", "/thanks", "/thanks?utm_source=x", "/thanks-a-lot", "/thanks/again", "/posts/", "/posts/hello"),
    *("/products/1", "/products/1?id=3", "/products/1?id=3&gclid=a", "/products/1?id=31", "/products/10", "/a.pdf"),
]
PRODUCT = [url for url in TRIED if url.partition("?")[0] == "/products/1"]


@pytest.fixture
def client(staff, configure):
    def view(request, **arguments):
        return HttpResponse()

    routes = ("", "thanks", "thanks-a-lot", "products/<int:n>", "posts/", "posts/<name>")
    patterns = [path("admin/", admin.site.urls), path("mine", noindex(HttpResponse)), *(path(r, view) for r in routes)]
    policy = Policy(origin=ORIGIN, rules=Group("*", disallow="/*?sort="), sitemap=Sitemap(LISTED))
    configure(ROBOTS_POLICY=policy, ROOT_URLCONF=urlconf(*patterns))
    return staff()


def hidden_now():
    client = Client(WSGIHandler())
    return [url for url in TRIED if client.get(url, GOOGLEBOT).tags]


def save(client, url=ADD, **fields):
    """What staff were asked, if they were."""
    first = client.post(url, fields)
    if first.status_code == 302:
        return ""
    assert client.post(url, fields | {"confirm": confirmation(first)}).status_code == 302
    return words(first, "changes")


def offers(page):
    return [html.unescape(offer) for offer in re.findall(r'name="_replace" value="(.*?)"', page.content.decode())]


@pytest.mark.parametrize(
    ("typed", "stored", "hidden", "is_asked"),
    [
        ("https://site.test/products/1#top", "page: /products/1", PRODUCT, False),
        ("\ufeff\u201cthanks\u201d \r\n\r\n", "page: /thanks", ["/thanks", "/thanks?utm_source=x"], False),
        ("# old\n/https://site.test//posts/  # until May", "# old\npage: /posts/  # until May", ["/posts/"], False),
        *(
            (f" WWW.site.test/products/1?{query}", "page: /products/1", PRODUCT, True)
            for query in ("gbraid=1", "UTM_SOURCE=a", "_gl=1*a*_ga*b", "id=3")
        ),
        ("address: /products/1?id=3", "address: /products/1?id=3", PRODUCT[1:3], False),
        ("Section : /thanks", "section: /thanks", ["/thanks", "/thanks?utm_source=x", "/thanks/again"], False),
        ("section: https://site.test/posts/", "section: /posts/", ["/posts/", "/posts/hello"], True),
        ("*.pdf$", "/*.pdf$", ["/a.pdf"], True),
        ("/products/1*", "/products/1*", [*PRODUCT, "/products/10"], False),
        ("https://site.test", "page: /", ["/"], True),
    ],
)
def test_what_a_line_hides(client, texts, typed, stored, hidden, is_asked):
    asked = save(client, hidden=typed)
    assert (texts.get().hidden, hidden_now(), bool(asked)) == (stored, hidden, is_asked)
    assert save(client, page_of(texts.get()), hidden=stored, text="# unrelated", base_version=1) == ""
    assert texts.get().hidden == stored


@pytest.mark.parametrize(
    ("typed", "offer"),
    [
        ("/contact", "/Contact"),
        ("/posts/Été", "/posts/été"),
        (unicodedata.normalize("NFD", "/posts/été"), "/posts/été"),
        ("/posts/ofer", "/posts/offer"),
        ("/ posts/hello", "/posts/hello"),
        ("https://site.test/posts/ noindex", "/posts/"),
        ("/products/7,", "/products/7"),
        ("/products/7/", "/products/7"),
        ("/nothing", None),
        ("section: /nothing/", None),
    ],
)
def test_a_line_that_matches_no_page_is_asked_about(client, texts, typed, offer):
    page = client.post(ADD, {"hidden": typed})
    assert ("matches no page that we know of" in words(page, "changes"), texts.count()) == (True, 0)
    assert "is hidden" not in words(page, "changes")
    assert re.findall("Hide (.*) instead", words(page, "changes")) == [offer] * bool(offer)
    if offer:
        better = in_form(client.post(ADD, {"hidden": typed, "_replace": offers(page)[0]}), "hidden")
        assert (better, save(client, hidden=better)) == (f"page: {offer}", "")


def test_each_line_is_shown_in_words_and_changed_by_one_press(client, texts):
    row = texts.create(hidden="page: /posts/  # for now\n/products/\n/thanks\n/*.pdf$")
    page = client.get(page_of(row))
    assert re.findall(r"(\S+) hides (.*?) \.", words(page, "meanings"))[:4] == [
        ("/posts/", "this page"),
        ("/products/", "this page and everything below it"),
        ("/thanks", "every address that starts like this"),
        ("/*.pdf$", "every address that fits this pattern"),
    ]
    assert offers(page) == [
        "1 section: /posts/  # for now",
        "2 page: /products/",
        "3 page: /thanks",
        "3 section: /thanks",
    ]
    changed = client.post(page_of(row), {"hidden": row.hidden, "_replace": offers(page)[0], "base_version": 1})
    assert (in_form(changed, "hidden"), texts.get().version) == (row.hidden.replace("page:", "section:"), 1)


@pytest.mark.parametrize("old", ["/thanks", "/thanks$", "/posts/  # all", "/products/1?id=3", "/*.pdf$"])
def test_a_line_from_an_earlier_release_keeps_its_meaning_through_a_save_and_a_restore(client, texts, old):
    row = texts.create(hidden=old)
    before, url = hidden_now(), page_of(row)
    save(client, url, hidden=in_form(client.get(url), "hidden"), text="# unrelated", base_version=1)
    assert (texts.get().hidden, hidden_now(), bool(before)) == (old, before, True)
    save(client, url, hidden="", base_version=2)
    first = re.findall(r'name="_restore" value="(\d+)"', client.get(url).content.decode())[-1]
    save(client, url, hidden=in_form(client.post(url, {"_restore": first}), "hidden"), base_version=3)
    assert hidden_now() == before


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ("/posts/\npage: /posts/hello", "/posts/", "/posts/hello is off the list, but /posts/ still hides it"),
        ("/posts/", "page: /posts/", "/posts/ still hides a part"),
        ("page: /mine", "", "the site's code still hides it"),
        ("page: /posts/été", "", "For example: /posts/été /posts/été is no longer hidden"),
        ("", "address: /thanks?sort=1", "but robots.txt keeps Google from seeing that"),
    ],
)
def test_what_is_said_comes_from_the_whole_new_policy(client, texts, old, new, told):
    page = client.post(page_of(texts.create(hidden=old)), {"hidden": new, "_preview": 1, "base_version": 1})
    assert told in words(page, "changes")


def test_after_hiding_the_link_is_to_the_page(client):
    assert '<a href="/thanks" target' in client.post(ADD, {"hidden": "/thanks"}, follow=True).content.decode()


def test_ten_thousand_pasted_addresses(client, texts):
    typed = "\r\n".join(f"https://site.test/products/{n}?utm_campaign={'a' * 50}" for n in range(10, 10_010))
    save(client, hidden=typed)
    assert (texts.get().hidden.count("\n"), hidden_now()) == (9_999, ["/products/10"])
