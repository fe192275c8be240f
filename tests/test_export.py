"""export: real nginx and Caddy get the same requests as the middleware."""

import http.client
import itertools
import os
import random
import socket
from contextlib import contextmanager, suppress
from itertools import product
from pathlib import Path

import httpx
import pytest
from django.core.handlers.wsgi import WSGIHandler

from robots_middleware import Enforce, Group, PerHost, Policy, RobotsTxt, Sitemap, bots, wsgi
from robots_middleware._tools.explanation import sample
from robots_middleware.bots._long_tail import known_user_agents

from .support.clients import BROWSER, GOOGLEBOT, GPTBOT, ORIGIN, Client, Reply
from .support.people import people as peoples_agents
from .support.servers import caddy, nginx, stand_in
from .test_bots import BLOCK_LIST, PEOPLE

TYPES = {"pdf": "application/pdf", "png": "image/png", "html": "text/html"}
KEY = "0123456789abcdef"
# Any path is answered from one of three files, by its ending, after a redirect inside the server.
NGINX_SITE = """
include {out}/robots-server.conf;
add_header X-Own kept always; include {out}/robots-headers.conf;
root {root}; types {{ application/pdf pdf; image/png png; text/html html; }}
location / {{ try_files /none /file.html; }}
location ~ \\.(pdf|png)$ {{ try_files /file.$1 =404; }}
location = /file.html {{ }}
location ^~ /own/ {{ include {out}/robots-headers.conf; add_header X-Own other always; try_files /file.pdf =404; }}
location ^~ /app/ {{ proxy_pass {app}; }}
location ^~ /bucket/ {{ internal; proxy_pass {app}; }}
"""
CADDY_SITE = """
import {out}/robots.caddy
header X-Own kept
root * {root}
handle /app/* {{
    reverse_proxy {app} {{
        @file header X-Accel-Redirect *
        handle_response @file {{
            rewrite * /file.pdf
            file_server
        }}
    }}
}}
handle /members/* {{
    forward_auth {app} {{
        uri /auth
    }}
    rewrite * /file.pdf
    file_server
}}
handle {{
    @known path_regexp ending \\.(pdf|png)$
    rewrite @known /file.{{re.ending.1}}
    rewrite * /file.html
    file_server
}}
"""


def files_app(environ, start_response):
    start_response("200 OK", [("Content-Type", TYPES.get(environ["PATH_INFO"].rpartition(".")[2], "text/html"))])
    return [b"file"]


@pytest.fixture(params=["nginx", "caddy"])
def serving(request, run, tmp_path):
    """Exports a policy and starts the server. Gives functions that ask it and the middleware."""

    @contextmanager
    def start(policy, app_url="http://127.0.0.1:1", *, mount="", options=()):
        app, out = wsgi.RobotsMiddleware(files_app, policy), tmp_path / "out"
        status, _, start.notes = run("export", "--to", request.param, "--out", out, "--mount", mount, *options, app=app)
        assert status == 0, start.notes
        for ending in TYPES:
            (tmp_path / f"file.{ending}").write_text("file")
        words = {"out": out, "root": tmp_path, "app": app_url}
        if request.param == "nginx":
            server = nginx(tmp_path, NGINX_SITE.format(**words), f"include {out}/robots-http.conf;")
        else:
            server = caddy(tmp_path, CADDY_SITE.format(**words))
        with server as process:
            connection = http.client.HTTPConnection(process.url.removeprefix("http://"), timeout=30)

            def ask_server(target, agent=BROWSER, method="GET", host="site.test"):
                connection.request(method, target, headers={"User-Agent": agent.encode(), "Host": host})
                response = connection.getresponse()
                return Reply(response.status, response.getheaders(), response.read())

            def ask_middleware(target, agent=BROWSER, method="GET", host="site.test"):
                agent, below = agent.encode().decode("latin-1"), target.removeprefix(mount)
                return Client(app).get(below, agent, method=method, host=host, mount=mount * (below != target))

            yield ask_server, ask_middleware
            connection.close()
            assert [line for line in process.log().splitlines() if "[warn]" in line or "[alert]" in line] == []

    return start


def compare(both, requests, status=403):
    """The requests that only the server refuses, and the share of the middleware's refusals that it makes."""
    refused = [{request for request in requests if ask(*request).status == status} for ask in both]
    return sorted(refused[0] - refused[1]), len(refused[0]) / len(refused[1])


@pytest.mark.processes
def test_refusals_are_the_middlewares(serving):
    rules = [
        Group("*", allow=["/cart/help", "/*.png$"], disallow=["/cart/", "/*?sort=", "/café", "/a b", "/*.pdf$", "/x?"]),
        Group(bots.AI, allow="/$", disallow="/", fields={"License": "/terms.xml"}),
        Group("Googlebot", disallow=["/news/", "/both"]),
        Group("Googlebot-News", disallow="/both"),
        Group("AcmeBot", disallow="/a,b"),
    ]
    policy = Policy(rules=rules, enforce=Enforce(status=451, exempt="/hooks/"), sitemap=Sitemap(indexnow_key=KEY))
    agents = [BROWSER, GPTBOT, GOOGLEBOT, "bingbot/2.0", "AdsBot-Google", "AcmeBot/1.0 (+https://a.test)", "curl/8"]
    targets = """
        / /?a /cart/1 /cart/help /cart/a.png /b?sort=1 /b?c&sort=1 /caf%C3%A9 /caf%c3%a9/1 /a%20b /%63art/ /a.pdf
        /a.pdf?x /x /x? /x?y /news/1 /both /a%2Cb /a,b /robots.txt /robots.txt?x /terms.xml /hooks/1 /.well-known/a
    """
    with serving(policy) as both:
        requests = list(product([*targets.split(), f"/{KEY}.txt"], agents, ["GET", "POST"]))
        assert compare(both, requests, 451) == ([], 1)
        odd = [
            "//cart/",
            "/cart/../",
            "/x/../cart/",
            "/cart%2F",
            "/a.pdf%3F",
            "/b?%73ort=1",
            "//robots.txt",
            "/%2563art/",
        ]
        assert compare(both, list(product(odd, agents)), 451)[0] == []
        for target in "/a.pdf", "/own/a.pdf":
            refusal = both[0](target, GPTBOT)
            assert (refusal.status, refusal.all("cache-control"), refusal.all("location")) == (451, ["no-store"], [])
            assert refusal.header("content-type").startswith("text/plain")
        assert (both[0]("/a.pdf").all("cache-control"), both[0]("/a.pdf").all("x-own")) == ([], ["kept"])


@pytest.mark.parametrize("names", ["*", bots.AI | bots.SEO, BLOCK_LIST], ids=["star", "sets", "block list"])
@pytest.mark.processes
def test_over_peoples_and_crawlers_user_agents(serving, names):
    people = [*peoples_agents(), *PEOPLE]
    crawlers = [agent.strip() for agent in known_user_agents() if agent.isprintable()]
    crawlers += [
        shape.format(name)
        for name in BLOCK_LIST[:40]
        for shape in ("{}/2.1", "Mozilla/5.0 (compatible; {}/2; +http://a.test/)")
    ]
    chance = random.Random(1)
    # No real client is like these, so they are not counted in the share.
    mixed = [f"{chance.choice(crawlers)} {chance.choice([*crawlers, *people, 'RSS', 'okhttp/4'])}" for _ in range(500)]
    mixed += [agent.replace("1", "3") for agent in crawlers[::3]] + [agent[:-9].strip() for agent in crawlers[::3]]
    with serving(Policy(rules=Group(names, disallow="/"), enforce=True)) as both:
        alone, share = compare(both, [("/a.pdf", agent) for agent in people + crawlers])
        assert (alone, share >= 0.98, compare(both, [("/", agent) for agent in mixed])[0]) == ([], True, [])


@pytest.mark.processes
def test_a_catalogued_bot_is_known_in_shapes_that_no_sample_has(serving):
    agents = ["GPTBot+(+https://a.test)", "Mozilla/5.0 (compatible) GPTBot (+https://a.test)"]
    agents += ["Mozilla/5.0 (Linux; Android 7.0;) AppleWebKit/537.36 (compatible; GPTBot;bot@a.test)"]
    with serving(Policy(rules=Group("GPTBot", disallow="/"), enforce=True)) as both:
        assert compare(both, [("/", agent) for agent in [*agents, "GPTBot+me@a.test"]]) == ([], 1)
        # nginx logs an alert if it has to give up on an expression.
        for piece in "1 ", "; ", "X11", "x64", "like Mac":
            assert both[0]("/", f"Mozilla/5.0 ({piece * 40}z)").status == 200


@pytest.mark.processes
def test_over_real_files(serving, data):
    """Each is the policy of a host of its own, so that one server has them all."""
    chance, policies, requests = random.Random(1), {"*": Policy()}, []
    crawlers = [agent.strip() for agent in known_user_agents() if agent.isprintable()]
    for number, path in enumerate(chance.sample(sorted((data / "real-robots").iterdir()), 8)):
        document = RobotsTxt.parse(path.read_bytes())
        rules = [line.value for block in document._sections.blocks for line in block.rules if line.value[:1] == "/"]
        if rules := [rule for rule in rules if rule.isascii() and " " not in rule]:
            policies[host := f"site{number}.test"] = Policy(rules=document, enforce=True)
            for _ in range(300):
                target = sample(chance.choice(rules)) + chance.choice(["", "", "x", "?a=b"])
                requests.append((target, chance.choice([GOOGLEBOT, GPTBOT, *chance.sample(crawlers, 4)]), "GET", host))
    with serving(policies) as both:
        alone, share = compare(both, requests)
    assert (alone, share >= 0.9) == ([], True)


@pytest.mark.parametrize("indexable", [True, False])
@pytest.mark.processes
def test_tags_are_equal(serving, indexable):
    tags = {
        "/docs/": "noindex, max-snippet:50",
        "/docs/open/": "index",
        "/docs/open/old": "all",
        "/*draft": "nofollow, googlebot: unavailable_after: 2040-01-01",
        "/*.pdf$": "noarchive, max-snippet:5",
        "/*?print": "nosnippet",
        "/café (1)/": "bingbot: nocache",
        "/a\u200cb/": "noimageindex",
        "application/pdf": "follow",
        "image/*": "noai, max-image-preview:none",
        "text/plain": "notranslate",
    }
    folders = ["/", "/docs/", "/%64ocs/", "/docs/open/", "/docs/open/old/", "/caf%c3%a9%20%281%29/", "/own/"]
    folders += ["//docs/", "/a%E2%80%8Cb/"]
    names = ["a.pdf", "draft.pdf", "a.png", "draft.png", "", "draft", "a.pdf?print=1"]
    with serving(Policy(rules=Group("GPTBot", disallow="/"), tags=tags, enforce=True, indexable=indexable)) as both:
        for folder, name, agent in product(folders, names, [BROWSER, GPTBOT]):
            if (folder != "/own/" or ".pdf" in name) and (folder, agent) != ("//docs/", GPTBOT):
                theirs, ours = (ask(folder + name, agent) for ask in both)
                assert (theirs.status, theirs.tags) == (ours.status, ours.tags), (folder + name, agent)
                assert [name for name, _ in theirs.headers if name.lower().startswith("robots")] == []


@pytest.mark.parametrize(("indexable", "untagged"), [(True, []), (False, ["noindex, nofollow"])])
@pytest.mark.processes
def test_an_apps_answer_is_not_tagged_twice(serving, indexable, untagged):
    def answer(path, body):
        return 200, {"Content-Length": "0"} | ({"X-Robots-Tag": "noindex, noarchive"} if "tagged" in path else {}), b""

    with stand_in(answer) as app, serving(Policy(tags={"/app/": "noindex"}, indexable=indexable), app.url) as (ask, _):
        assert (ask("/app/tagged").tags, ask("/app/lifted").tags) == (["noindex, noarchive"], untagged)


@pytest.mark.parametrize(
    ("tags", "sent", "expected"),
    [
        ({}, "noindex", ["noindex"]),
        ({}, None, []),
        ({"/app/": "noindex"}, "noindex", ["noindex"]),
        ({"/app/": "noindex"}, None, ["noindex"]),
        ({"application/pdf": "noindex"}, "nofollow", ["nofollow", "noindex"]),
    ],
)
@pytest.mark.processes
def test_a_file_that_is_sent_in_an_apps_place_has_its_tags(serving, tags, sent, expected):
    def answer(path, body):
        tag = {"X-Robots-Tag": sent} if sent else {}
        redirect = {"/app/file": "/own/a.pdf", "/app/remote": "/bucket/a"}.get(path)
        own = {"X-Accel-Redirect": redirect, **tag} if redirect else {"Content-Type": "application/pdf"}
        return 200, {"Content-Length": "0", **own}, b""

    with stand_in(answer) as app, serving(Policy(tags=tags), app.url) as (ask, _):
        assert (ask("/app/file").body, sorted(set(ask("/app/file").tags))) == (b"file", expected)
        assert not sent or sent in ask("/app/remote").tags


@pytest.mark.processes
def test_nginx_does_not_give_an_errors_tags_to_the_page_that_takes_its_place(run, tmp_path):
    run("export", "--to", "nginx", "--out", tmp_path, app=Policy())
    (tmp_path / "index.html").write_text("page")
    with stand_in(lambda path, body: (404, {"X-Robots-Tag": "noindex", "Content-Length": "0"}, b"")) as app:
        site = f"""include {tmp_path}/robots-server.conf; root {tmp_path}; location = /index.html {{ }}
            location / {{ proxy_pass {app.url}; proxy_intercept_errors on; error_page 404 =200 /index.html; }}"""
        with nginx(tmp_path, site, f"include {tmp_path}/robots-http.conf;") as server:
            page = httpx.get(f"{server.url}/live")
    assert (page.text, page.headers.get("X-Robots-Tag")) == ("page", None)


@pytest.mark.processes
def test_a_file_behind_a_login_check_has_its_tags(serving):
    login_check = stand_in(lambda path, body: (200, {"X-Robots-Tag": "none", "Content-Length": "0"}, b""))
    with login_check as app, serving(Policy(tags={"/members/": "noindex"}), app.url) as (ask, _):
        assert ask("/members/a.pdf").tags == ["noindex"]


@pytest.mark.parametrize("with_port", [False, True])
@pytest.mark.processes
def test_nginx_knows_the_site_without_a_host_header(run, tmp_path, with_port):
    policies = {"site.test": Policy(tags={"/": "noarchive"}), "*": Policy(indexable=False)}
    run("export", "--to", "nginx", "--out", tmp_path, app=policies | ({"site.test:1": Policy()} if with_port else {}))
    site = f"server_name site.test; include {tmp_path}/robots-server.conf; return 200;"
    with (
        nginx(tmp_path, site, f"include {tmp_path}/robots-http.conf;") as server,
        socket.create_connection(("127.0.0.1", int(server.url.rpartition(":")[2]))) as connection,
    ):
        connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
        assert b"X-Robots-Tag: noarchive\r\n" in connection.makefile("rb").read()


@pytest.mark.parametrize("replaced", [0, 1, 2])
@pytest.mark.processes
def test_an_export_that_is_killed_leaves_a_pair_that_nginx_loads(run, tmp_path, monkeypatch, replaced):
    def export(pattern):
        policy = Policy(rules=Group("GPTBot", disallow=pattern), enforce=True, tags={pattern: "noindex"})
        return run("export", "--to", "nginx", "--out", tmp_path, app=policy)

    def replace_until_killed(*paths):
        if next(count) == replaced:
            raise SystemExit
        replace(*paths)

    export("/old")
    count, replace = itertools.count(), os.replace
    monkeypatch.setattr(os, "replace", replace_until_killed)
    with suppress(SystemExit):
        export("/new")
    with nginx(tmp_path, f"include {tmp_path}/robots-server.conf;", f"include {tmp_path}/robots-http.conf;") as server:
        assert sorted(httpx.get(server.url + path).headers.get("X-Robots-Tag", "") for path in ("/old", "/new")) == [
            "",
            "noindex",
        ]


def test_output_goes_through_a_link_and_a_private_file_stays_private(run, tmp_path):
    target, out = tmp_path / "live.caddy", tmp_path / "out"
    out.mkdir()
    for pattern, link in ("/soft", Path.symlink_to), ("/hard", Path.hardlink_to):
        target.touch(0o600)
        link(out / "robots.caddy", target)
        run("export", "--to", "caddy", "--out", out, app=Policy(tags={pattern: "noindex"}))
        assert (pattern in target.read_text(), target.stat().st_mode & 0o777) == (True, 0o600)
        (out / "robots.caddy").unlink()


@pytest.mark.processes
def test_several_hosts_report_only_and_a_prefix(serving):
    ban = Group("GPTBot", disallow="/")
    policies = {
        "site.test": Policy(rules=ban, enforce=True, tags={"/blog/a": "noarchive"}),
        "site.test:8443": Policy(rules=ban, enforce=Enforce(report_only=True)),
        "*.site.test": Policy(rules=lambda: ban, enforce=Enforce(status=410, throttle=True), tags={"/": "nofollow"}),
        "*": Policy(indexable=False),
    }
    hosts = ["site.test", "SITE.test:80", "site.test:8443", "a.b.site.test", "evilsite.test", "127.0.0.1"]
    with serving(policies, mount="/blog") as both:
        for host, target, agent in product(hosts, ["/blog/a.pdf", "/blog/robots.txt"], [BROWSER, GPTBOT]):
            theirs, ours = (ask(target, agent, "GET", host) for ask in both)
            assert (theirs.status, theirs.tags) == (ours.status, ours.tags), (host, target, agent)
    assert [word for word in ("callable", "throttling", "only reports") if word not in serving.notes] == []
    assert ("refuses nobody" in serving.notes, "No bot is refused on other hosts" in serving.notes) == (False, True)


@pytest.mark.processes
def test_a_tenants_export_leaves_the_other_tenants_alone(serving):
    tenants = PerHost(lambda host: Policy(indexable=host == "live.test"))
    with serving(tenants, options=["--host", "trial.test"]) as (ask, _):
        hosts = "trial.test", "Trial.test:8443", "live.test", "mistrial.test"
        assert [bool(ask("/a.pdf", host=host).tags) for host in hosts] == [True, True, False, False]
    assert "hide everything on trial.test" in serving.notes


@pytest.mark.processes
def test_what_a_server_cannot_know_is_left_alone_and_said(serving):
    closed = Policy(indexable=False, rules=Group("*", disallow="/"), enforce=True)
    with serving({"site.test:443": Policy(tags={"/50%25": "noindex"}), "*": closed}) as (ask, _):
        replies = [ask("/a.pdf", GOOGLEBOT, "GET", host) for host in ("site.test", "site.test:80")]
    assert [(reply.status, bool(reply.tags)) for reply in replies] == [(200, False), (403, True)]
    assert ("Plain HTTP for site.test" in serving.notes, "/50%25" in serving.notes) == (True, True)


def test_robots_txt_is_open_under_djangos_own_prefix(run, configure, tmp_path):
    configure(ROBOTS_POLICY=Policy(rules=Group("GPTBot", disallow="/"), enforce=True), FORCE_SCRIPT_NAME="/blog")
    assert run("export", "--to", "nginx", "--out", tmp_path, app=WSGIHandler())[0] == 0
    assert "/blog/robots" in (tmp_path / "robots-http.conf").read_text()


@pytest.mark.processes
def test_the_owners_text_stays_text(serving):
    traps = [
        '";}return 500;{"',
        "`\\",
        "{$HOME}{env.HOME}${uri}$1",
        "'(?<x>[",
        "é\u2028",
        "%00%0A%FF%",
        "a*" * 900,
        "b" * 7000,
    ]
    text = "".join(f"User-agent: A{trap[:90]}\nUser-agent: GPTBot\nDisallow: /{trap}\n" for trap in traps)
    text += "Allow: /`\\ok\nAllow: /'(?<x>[" + "c" * 7000
    tags = {f"/{trap}": "noindex" for trap in traps if "\u2028" not in trap}
    tags |= {f"/*{number}x{'y' * number}": ["noarchive", "archive"][number % 2] for number in range(90)}
    with serving(Policy(origin=ORIGIN, rules=RobotsTxt.parse(text), tags=tags, enforce=True)) as both:
        closed = ["/%22;%7Dreturn%20500;%7B%22", "/%60%5C", "/%7B$HOME%7D%7Benv.HOME%7D$%7Buri%7D$1"]
        opened = ["/", "/%60%5Cok", "/" + "a" * 899, "/" + "b" * 6999]
        assert [both[0](target, GPTBOT).status for target in closed + opened] == [403] * 3 + [200] * 4
    assert ("too long" in serving.notes, "too many" in serving.notes) == (True, True)


@pytest.mark.processes
def test_a_policy_with_nothing_to_say(serving):
    with serving(Policy()) as (ask, _):
        assert (ask("/a.pdf", GPTBOT).status, ask("/a.pdf").tags) == (200, [])


@pytest.mark.parametrize("server", ["nginx", "caddy"])
def test_check_writes_nothing(run, tmp_path, server):
    def export(pattern, *flags):
        return run("export", "--to", server, "--out", tmp_path / "out", *flags, app=Policy(tags={pattern: "noindex"}))[
            0
        ]

    assert (export("/a", "--check"), list(tmp_path.iterdir())) == (1, [])
    assert export("/a") == 0
    for path in (tmp_path / "out").iterdir():
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert [export(pattern, "--check") for pattern in ("/a", "/b", "/a")] == [0, 1, 0]


@pytest.mark.parametrize(("hosts", "where"), [({}, ""), ({"site.test": Policy()}, " on other hosts")])
def test_it_says_when_the_files_hide_a_site(run, tmp_path, hosts, where):
    notes = run("export", "--to", "nginx", "--out", tmp_path, app=hosts | {"*": Policy(indexable=False)})[2]
    assert f"these files hide everything{where} from search" in notes


@pytest.mark.processes
@pytest.mark.parametrize("levels", list(product([False, True], repeat=3)))
def test_nginx_keeps_the_sites_own_headers_at_any_level(run, tmp_path, levels):
    run("export", "--to", "nginx", "--out", tmp_path, app=Policy(indexable=False, enforce=True))
    own = [f"add_header X-Own level{number} always;" * has_one for number, has_one in enumerate(levels)]
    in_server, in_location = (text and f"{text} include {tmp_path}/robots-headers.conf;" for text in own[1:])
    site = f"include {tmp_path}/robots-server.conf; {in_server} location / {{ {in_location} return 200; }}"
    # The server that is beside it has nothing of ours.
    other = f"server {{ listen unix:{tmp_path}/s; return 200; }}"
    with nginx(tmp_path, site, f"include {tmp_path}/robots-http.conf; {own[0]} {other}") as server:
        page, refusal = (httpx.get(server.url, headers={"User-Agent": agent}) for agent in (BROWSER, GPTBOT))
        elsewhere = httpx.Client(transport=httpx.HTTPTransport(uds=f"{tmp_path}/s")).get("http://other.test/")
    innermost = [f"level{number}" for number, has_one in enumerate(levels) if has_one][-1:]
    assert (page.headers.get_list("x-own"), page.headers.get_list("x-robots-tag")) == (innermost, ["noindex, nofollow"])
    assert (refusal.status_code, refusal.headers["cache-control"]) == (403, "no-store")
    assert "x-robots-tag" not in elsewhere.headers
