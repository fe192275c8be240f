"""The traffic report beside GoAccess, and its memory on a log in which nearly everything is new."""

import gzip
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from crawleruseragents import CRAWLER_USER_AGENTS_DATA

from .measure import BROWSER, DISALLOWED, limit, table, target

MILLION = 1_000_000
RULES = "User-agent: *\nCrawl-delay: 5\n" + "".join(f"Disallow: {pattern}\n" for pattern in DISALLOWED)
RULES += "\nUser-agent: GPTBot\nUser-agent: ClaudeBot\nUser-agent: CCBot\nDisallow: /\n"
SYSTEMS = ["Windows NT 10.0; Win64; x64", "Macintosh; Intel Mac OS X 10_15_7", "Linux; Android 14; K", "X11; Linux"]
REFERERS = ["-"] * 4 + ["https://site.test/", "https://www.google.com/", "https://chatgpt.com/"]
# Runs the command, and adds the peak of its memory to what it prints.
OURS = """
import sys
from benchmarks.measure import peak_megabytes
from robots_middleware import cli
cli.run(sys.argv[1:], program="benchmark")
print(peak_megabytes())
"""


def browser(build):
    return BROWSER.replace("X11; Linux x86_64", SYSTEMS[build % 4]).replace("141.0.0", f"141.0.{build}")


def lines(count, share_of_bots, *, ever_new):
    """A month of requests. Agents, paths and addresses have long tails."""
    chance = random.Random(1)
    bots = [agent for crawler in CRAWLER_USER_AGENTS_DATA for agent in crawler["instances"] if agent.isprintable()]
    bots = [agent for agent in bots if '"' not in agent and "\\" not in agent]

    def skewed(most):
        return int(most ** chance.random()) - 1

    for number in range(count):
        is_bot, is_new = chance.random() < share_of_bots, ever_new and chance.random() < 0.2
        if is_new:
            agent = f"New{number}Bot/1.0 (+https://new.test)" if is_bot else browser(number)
        else:
            agent = bots[skewed(len(bots))] if is_bot else browser(skewed(5000))
        page, visitor = number if ever_new else skewed(200_000), skewed(60_000)
        path = f"/{'private' if page % 9 == 8 else 'posts'}-{page % 40}/{page}" + "?page=2" * (page % 7 == 6)
        stamp = time.strftime("%d/%b/%Y:%H:%M:%S +0000", time.gmtime(1_793_491_200 + number * 2_592_000 // count))
        answer = f"{chance.choice([200] * 16 + [301, 304, 404, 500])} {chance.randrange(200, 90_000)}"
        visitor, referer = number if ever_new else visitor, "-" if is_bot else chance.choice(REFERERS)
        address = f"10.{visitor >> 16}.{visitor >> 8 & 255}.{visitor & 255}"
        yield f'{address} - - [{stamp}] "GET {path} HTTP/1.1" {answer} "{referer}" "{agent}"\n'


def real_lines(count):
    """A real log, again and again. Each round is on a later day, and has other URLs and addresses."""
    real = gzip.decompress((Path(os.environ["ROBOTS_TEST_DATA"]) / "access.log.gz").read_bytes()).decode().splitlines()
    for number in range(count):
        turn, line = number // len(real), real[number % len(real)]
        line = re.sub(r'("[A-Z]+ [^ ?]*?)((?:\.\w+)?[ ?])', rf"\g<1>-{turn}\2", line, count=1) if turn else line
        day = time.strftime("%d/%b/%Y", time.gmtime(1_793_491_200 + number * 2_592_000 // count))
        yield re.sub(r"^\d+\.\d+(.*?\[)[^:]+", rf"11.{turn % 256}\g<1>{day}", line, count=1) + "\n"


def ours(directory, count):
    """Seconds, and megabytes at the peak."""
    started = time.perf_counter()
    command = [sys.executable, "-c", OURS, "logs", directory / "robots.txt", directory / "access.log", "--json"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    seconds, (report, _, peak) = time.perf_counter() - started, printed.rstrip().rpartition("\n")
    assert (json.loads(report)["lines"], json.loads(report)["unreadable"]) == (count, 0)
    return seconds, float(peak)


def goaccess(directory):
    started, out = time.perf_counter(), directory / "goaccess.json"
    command = ["goaccess", directory / "access.log", "--log-format=COMBINED", "--no-global-config", "-o", out]
    subprocess.run(command, capture_output=True, check=True)
    assert json.loads(out.read_text())["general"]["total_requests"] == MILLION
    return time.perf_counter() - started


def main(directory):
    def write(content):
        with open(directory / "access.log", "w", encoding="utf-8") as file:
            file.writelines(content)

    (directory / "robots.txt").write_text(RULES)
    logs = {f"Made up, {share:.0%} from bots": lines(MILLION, share, ever_new=False) for share in (0.2, 0.4)}
    if "ROBOTS_TEST_DATA" in os.environ:
        logs["A real log, repeated with new URLs"] = real_lines(MILLION)
    rows = []
    for name, content in logs.items():
        write(content)
        turns = [(*ours(directory, MILLION), goaccess(directory)) for _ in "123"]
        rows.append([name, *map(min, zip(*turns, strict=True))])
    table("A million lines", ["", "Ours, s", "Ours, MB", "GoAccess, s"], rows)
    for name, seconds, _, theirs in rows:
        target(f"{name}: GoAccess's time over ours", theirs / seconds, 2)
    rows = []
    for count in MILLION, 10 * MILLION:
        write(lines(count, 0.4, ever_new=True))
        rows.append([count, *ours(directory, count)])
    table("Every path and address is new, and one User-Agent in five", ["Lines", "Seconds", "MB"], rows)
    limit("MB", rows[1][2], 150)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
