from datetime import UTC, datetime, timedelta

import pytest

from robots_middleware import Policy

from ..support.clients import BROWSER

RULES = "User-agent: *\nDisallow: /cart/\n\nUser-agent: GPTBot\nDisallow: /\n\nUser-agent: AhrefsBot\nCrawl-delay: 10\n"
START = datetime(2026, 11, 1, tzinfo=UTC)


def line(agent, path="/", status=200, *, size=100, at=0, referer="-", address="192.0.2.1", method="GET"):
    """In the combined layout. `at` is in seconds."""
    time = (START + timedelta(seconds=at)).strftime("%d/%b/%Y:%H:%M:%S +0000")
    return f'{address} - - [{time}] "{method} {path} HTTP/1.1" {status} {size} "{referer}" "{agent}"'


def by_name(report):
    return {bot["name"]: bot for bot in report["bots"]}


@pytest.fixture
def rules(tmp_path):
    (tmp_path / "robots.txt").write_text(RULES)
    return tmp_path / "robots.txt"


@pytest.fixture
def log(tmp_path):
    def write(content, name="access.log"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else "\n".join([*content, ""]).encode())
        return tmp_path / name

    return write


@pytest.fixture
def report(run, rules, log):
    """The report on these lines or bytes, by the rules above or by an app."""

    def make(content, *arguments, app=None):
        result = run("logs", *([] if app else [rules]), log(content), *arguments, "--json", app=app)[1]
        requests = result["others"]["requests"] + sum(bot["requests"] for bot in result["bots"])
        assert result["lines"] == result["unreadable"] + requests
        return result

    return make


def address(number):
    return f"11.{number // 65536}.{number // 256 % 256}.{number % 256}"


def search(number):
    return f"/search?color=red&page={number}"


def people(page=lambda number: f"/product/{number % 20}", count=200, referer="https://www.google.com/"):
    """Each opens one page, which loads a stylesheet."""
    return [
        line(BROWSER, path, at=number * 40, referer=came_from, address=address(number)) + " rt=0.010"
        for number in range(count)
        for path, came_from in ((page(number), referer), ("/static/site.css", "https://shop.test/"))
    ]


def swarm(url=search, status=200):
    return [
        line(BROWSER, url(number), status, at=number * 5, address=address(100_000 + number % 500)) + " rt=2.000"
        for number in range(1500)
    ]


def with_remedy(result, rules=(), **options):
    """The policy that had these arguments, with those of the report's remedy."""
    exec(result["remedy"]["imports"], names := {})
    changed = {name: eval(text, names) for name, text in result["remedy"]["arguments"].items()}
    return Policy(**options | changed | {"rules": [*rules, *changed.get("rules", ())]})
