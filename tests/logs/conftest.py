from datetime import UTC, datetime, timedelta

import pytest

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
