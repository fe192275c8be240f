"""The test of the remedy is to paste it into an app, and to send that app the log's requests."""

import html
import random
import re

import pytest

from robots_middleware import RobotsTxt

from ..support.clients import BROWSER, GOOGLEBOT, GPTBOT, Client
from .conftest import line, people, swarm

BOTS = {
    "GPTBot": GPTBOT,
    "CCBot": "CCBot/2.0",
    "Twitterbot": "Twitterbot/1.0",
    "ChatGPT-User": "ChatGPT-User/1.0",
    "AcmeBot": "AcmeBot/1.0; +https://acme.example/bot",
}
SPARED = BROWSER, GOOGLEBOT, "bingbot/2.0", "Stripe/1.0 (+https://stripe.com/docs/webhooks)"
SWARMS = "/search?q={0}", "/c{1}?size={0}", "/shop/{0}/red/", "/l{1}/shop?page={0}"
FILES = (
    "User-agent: *\nDisallow: /cart/",
    "User-agent: GPTBot\r\nDisallow: /\r\n\r\nUser-agent: *\r\nCrawl-delay: 0.5",
    "",
)
APP = """
from pathlib import Path
from flask import Flask
from robots_middleware.flask import Robots
{policy}
app = Flask("shop")
app.get("/<path:page>")(lambda page: "A page")
Robots(app, policy)
"""


def start(policy):
    exec(APP.format(policy=policy), names := {})
    return names["app"]


def made_up_log(chance):
    """The lines, and the requests of the clients that are named."""
    shape, sections = chance.choice(SWARMS), chance.choice([1, 3, 12])
    urls = [shape.format(number, number % sections) for number in range(1500)]
    requests = [(agent, f"/product/{number}") for agent in SPARED for number in range(3)]
    requests += [(GOOGLEBOT, url) for url in chance.sample(urls, chance.choice([0, 2]))]
    for agent in chance.sample(sorted(BOTS.values()), 3):
        requests += [(agent, f"{path}{n}") for path in [chance.choice(["/cart/", "/product/"])] for n in range(30)]
    return [*people(), *swarm(urls.__getitem__), *(line(agent, url) for agent, url in requests)], requests, urls


def pasted_into(arguments, block):
    """As the block's comments say."""
    imports = ["from robots_middleware import Policy"]
    for text in block.splitlines():
        if text.startswith("from "):
            imports.append(text)
        elif text.startswith("Group("):
            arguments = arguments | {"rules": f"{arguments['rules'][:-1]}, {text}]"}
        elif argument := re.fullmatch(r"(\w+)=(.*),", text):
            arguments = arguments | {argument[1]: argument[2]}
    return "\n".join([*imports, f"policy = Policy({', '.join(f'{name}={text}' for name, text in arguments.items())})"])


@pytest.mark.parametrize("is_app", [False, True], ids=["file", "app"])
@pytest.mark.parametrize("seed", range(12))
def test_what_is_promised_happens_and_no_search_engine_loses_a_page(run, log, tmp_path, monkeypatch, seed, is_app):
    monkeypatch.chdir(tmp_path)
    chance = random.Random(seed)
    (tmp_path / "robots.txt").write_text(chance.choice(FILES) or "# Nothing yet")
    lines, requests, urls = made_up_log(chance)
    arguments = {"rules": '[Path("robots.txt")]'}
    if is_app:
        arguments |= chance.choice([{}, {"costly": '"/export"'}, {"costly": '["/export", "/c1"]', "enforce": "True"}])
    before = start(pasted_into(arguments, ""))
    target, options = ([], {"app": before}) if is_app else (["robots.txt"], {})
    run("logs", *target, log(lines), "--html", "report.html", **options)
    block = html.unescape(re.search('(?s)<pre id="remedy">(.*?)</pre>', (tmp_path / "report.html").read_text())[1])
    after = start(pasted_into(arguments, block) if is_app else block)

    actions = run("logs", *target, log(lines), "--json", **options)[1]["actions"]
    assert [action["kind"] for action in actions].count("swarm") == 1
    assert all(run("test", url, "--agent", "curl", "--json", app=after)[1][0]["costly"] for url in urls[:12])
    old, new = (RobotsTxt.parse(Client(app).get("/robots.txt").body) for app in (before, after))
    named, client = {BOTS.get(action.get("bot")) for action in actions}, Client(after)
    for agent, url in requests:
        if agent in SPARED:
            assert (client.get(url, agent).status, new.allows("Googlebot", url)) == (200, old.allows("Googlebot", url))
        elif agent in named:
            assert client.get(url, agent).status == 403, (agent, url)
