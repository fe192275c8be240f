"""The example blogs, on real servers, behind a real proxy, and under a real crawler."""

import json
import subprocess
import sys

import httpx
import pytest

from .support.clients import BROWSER, GOOGLEBOT, GPTBOT, Reply
from .support.people import people
from .support.servers import ENVIRONMENT, ROOT, app_server, certificate, free_port, listening, program, python
from .test_bots import PEOPLE

pytestmark = pytest.mark.processes

EXAMPLES = ["fastapi", "starlette", "asgi", "flask", "django", "werkzeug"]
BLOG = "https://blog.example"
POSTS = ["/posts/hello", "/posts/salt-%26-%EA%B9%80%EC%B9%98"]


def getter(url, **options):
    def get(path, agent=BROWSER):
        reply = httpx.get(url + path, headers={"User-Agent": agent}, timeout=60, **options)
        return Reply(reply.status_code, reply.headers.multi_items(), reply.content)

    return get


def check_blog(get):
    assert get("/robots.txt", GPTBOT).text.endswith(f"\nSitemap: {BLOG}/sitemap.xml\n")
    assert get("/sitemap.xml").locs == [BLOG + path for path in ("/", *POSTS)]
    assert [(get(path).status, get(path).tags) for path in POSTS] == [(200, [])] * 2
    for hidden in ("/posts/next-week", "/account/"):
        assert get(hidden).tags == ["noindex"]
        assert '<meta name="robots" content="noindex">' in get(hidden).text
    assert [get(POSTS[0], agent).status for agent in (GPTBOT, GOOGLEBOT, BROWSER)] == [403, 200, 200]


@pytest.mark.parametrize("name", EXAMPLES)
def test_each_example_as_the_readme_starts_it(name):
    port = free_port()
    with listening([sys.executable, "-m", "example_apps", name, "--port", str(port)], port) as server:
        check_blog(getter(server.url))
        assert f"curl {server.url}/robots.txt" in server.log()


@pytest.mark.parametrize("name", EXAMPLES)
def test_each_example_passes_a_strict_check(name):
    command = [
        sys.executable,
        "-m",
        "robots_middleware",
        "check",
        f"example_apps.{name}_app:app",
        "--strict",
        "--fetch",
    ]
    result = subprocess.run(command, cwd=ROOT, env=ENVIRONMENT, capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, "No findings.\n", "")


@pytest.mark.parametrize(
    ("server", "name"),
    [("gunicorn", "django"), ("gunicorn-preload", "flask"), ("granian-asgi", "fastapi"), ("granian-wsgi", "flask")],
)
def test_under_production_servers(server, name):
    with app_server(server, f"example_apps.{name}_app:app") as running:
        check_blog(getter(running.url))


@pytest.mark.data
def test_the_blog_under_a_long_block_list():
    listed = [f"Mozilla/5.0 (compatible; {name}/1.0; +https://operator.test)" for name in ("GPTBot", "Scraper7", "YaK")]
    with (
        app_server("gunicorn", "tests.support.mounted_apps:blog_with_block_list()") as server,
        httpx.Client() as client,
    ):

        def statuses(agents):
            return {
                client.get(server.url, headers={"User-Agent": agent.strip().encode()}).status_code for agent in agents
            }

        assert (statuses(people() + PEOPLE), statuses([*listed, "HTTP::Lite/2.44"])) == ({200}, {403})


NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{}}
http {{
    access_log off;
    client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
    proxy_cache_path cache keys_zone=pages:1m;
    server {{
        listen 127.0.0.1:{port} ssl;
        ssl_certificate certificate.pem; ssl_certificate_key key.pem;
        proxy_cache pages; proxy_cache_valid any 1m;
        add_header X-Cache $upstream_cache_status always;
        proxy_set_header Host $http_host;
        proxy_set_header X-Forwarded-Proto $scheme;
        location /blog/ {{ proxy_pass {upstream}{root}; }}
        location = /robots.txt {{ proxy_pass {upstream}{root}robots.txt; }}
    }}
}}
"""


@pytest.mark.parametrize(
    ("server", "app", "arguments", "root"),
    [
        ("uvicorn", "fastapi_app", ["--root-path", "/blog"], "/"),
        ("gunicorn", "flask_app", ["-e", "SCRIPT_NAME=/blog"], "/blog/"),
    ],
)
def test_behind_a_caching_nginx_that_ends_tls_and_adds_a_prefix(tmp_path, server, app, arguments, root):
    nginx, port = program("nginx"), free_port()
    certificate(tmp_path)
    with app_server(server, f"tests.support.mounted_apps:{app}", *arguments) as upstream:
        (tmp_path / "nginx.conf").write_text(NGINX.format(port=port, upstream=upstream.url, root=root))
        with listening([nginx, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"], port):
            site = f"https://127.0.0.1:{port}"
            get = getter(site, verify=False)
            assert get("/robots.txt").text.endswith(f"\nSitemap: {site}/blog/sitemap.xml\n")
            assert get("/blog/sitemap.xml").locs == [f"{site}/blog/about"]
            assert get("/blog/account").tags == ["noindex"]
            replies = [get("/blog/about", agent) for agent in (GPTBOT, BROWSER, BROWSER)]
            assert [(reply.status, reply.header("x-cache")) for reply in replies] == [
                (403, "MISS"),
                (200, "MISS"),
                (200, "HIT"),
            ]


CRAWL = """
import json, sys, scrapy
from scrapy.crawler import CrawlerProcess
url, agent, obey = sys.argv[1:]
seen = {}

class Spider(scrapy.Spider):
    name, start_urls = "blog", [url + "/"]

    def parse(self, response):
        seen[response.url.removeprefix(url)] = response.status
        if response.status == 200:
            yield from response.follow_all(css="a")

settings = dict(ROBOTSTXT_OBEY=obey == "obey", USER_AGENT=agent, HTTPERROR_ALLOW_ALL=True, LOG_LEVEL="ERROR")
settings.update(TELNETCONSOLE_ENABLED=False, REMOTE_CONTROL_ENABLED=False, CLOSESPIDER_PAGECOUNT=50, DOWNLOAD_DELAY=0)
process = CrawlerProcess(settings)
process.crawl(Spider)
process.start()
print(json.dumps(seen))
"""


def test_scrapy_is_refused_only_where_it_disobeys():
    pytest.importorskip("scrapy")
    agent = "Scrapy/2 (+https://scrapy.org)"
    with app_server("gunicorn", "tests.support.mounted_apps:blog_naming_scrapy") as server:
        obeying, ignoring = (json.loads(python(CRAWL, server.url, agent, mode).stdout) for mode in ("obey", "ignore"))
    assert obeying == dict.fromkeys(["/", POSTS[0], "/account/"], 200)
    assert ignoring == obeying | {POSTS[1]: 403}
