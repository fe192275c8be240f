"""Runs the benchmarks and prints Markdown tables. Each runs in a process of its own."""

import argparse
import platform
import subprocess
import sys

SPEED = (
    "per_request",
    "tenants",
    "signatures",
    "django_robots_txt",
    "sitemaps",
    "million_rows",
    "sitemap_growth",
    "costly_calm",
    "costly_floods",
    "diff",
    "logs",
    "crawl",
    "export",
    "import_time",
    "long_input",
    "throughput",
)
# It takes half an hour, so it runs only when it is named.
SOAK = "soak"

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(SPEED)}, {SOAK}")
names = parser.parse_args().names or SPEED
for unknown in set(names).difference(SPEED, [SOAK]):
    parser.error(f"there is no benchmark called {unknown!r}")

print(f"{platform.python_implementation()} {platform.python_version()}, {platform.machine()}", flush=True)
statuses = [subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode for name in names]
sys.exit(any(statuses))
