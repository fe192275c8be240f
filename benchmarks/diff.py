"""The diff, on real files with one rule changed and on pairs of the largest files that crawlers read."""

import json
import os
import random
import statistics
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

from robots_middleware._tools.changes.compare import compare
from robots_middleware._tools.changes.description import Description

from .measure import limit, peak_megabytes, table

SIZE = 500 * 1024
SHAPES = {
    "plain": lambda n: f"Disallow: /section-{n}/\n",
    "like `/dir/*.pdf$`, and Allows": lambda n: f"{'Allow' if n % 3 == 0 else 'Disallow'}: /s{n // 4}/*{n}.pdf$\n",
    "all like `/*name`, and Allows": lambda n: f"{'Allow' if n % 3 == 0 else 'Disallow'}: /*name-{n}*x\n",
    "a group for each": lambda n: f"User-agent: bot{n}\nDisallow: /{n}/\n",
}


def timed(old, new):
    started = time.perf_counter()
    changes = compare(Description(old), Description(new))
    return time.perf_counter() - started, Counter(change.kind for change in changes)


def real_files(directory):
    chance, results = random.Random(1), []
    timed("", "")  # reads the catalogue
    for path in sorted(directory.iterdir()):
        lines = path.read_text("utf-8", "replace").splitlines()
        old = "\n".join(lines)
        if rules := [place for place, line in enumerate(lines) if line.lower().startswith(("allow", "disallow"))]:
            lines[chance.choice(rules)] = "Disallow: /changed/*.html"
            results.append(timed(old, "\n".join(lines)))
    times = [seconds for seconds, _ in results]
    row = [len(times), statistics.median(times), max(times), sum(kinds["unproven"] > 0 for _, kinds in results)]
    table("Real files, with one rule changed", ["Files", "Median, s", "Slowest, s", "Unproven"], [row])
    limit("Median seconds", row[1], 0.1)


def large_pair(shape, difference):
    def text(numbers):
        return ("User-agent: *\n" + "".join(map(SHAPES[shape], numbers)))[:SIZE].rpartition("\n")[0]

    numbers = list(range(100_000, 140_000))
    changed = [*numbers[:5000], 999_998, *numbers[5001:]] if difference == "one" else [n + 500_000 for n in numbers]
    seconds, kinds = timed(text(numbers), text(changed))
    print(json.dumps([seconds, peak_megabytes(), kinds["crawl"], "yes" if kinds["unproven"] else "no"]))


if __name__ == "__main__" and sys.argv[1:]:
    large_pair(*sys.argv[1:])
elif __name__ == "__main__":
    if data := os.environ.get("ROBOTS_TEST_DATA"):
        real_files(Path(data) / "real-robots")
    else:
        print("\nThe real files are left out, because ROBOTS_TEST_DATA is not set.")
    rows = [
        [shape, how_many, *json.loads(subprocess.check_output([sys.executable, "-m", __spec__.name, shape, how_many]))]
        for shape in SHAPES
        for how_many in ("one", "all")
    ]
    table("Two files of 500 KiB", ["Rules", "Changed", "Seconds", "MB", "Changes found", "Unproven"], rows)
    limit("Seconds", max(row[2] for row in rows), 10)
    limit("MB", max(row[3] for row in rows), 300)
