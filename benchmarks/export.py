"""A static file from nginx and Caddy, with and without the exported policy."""

import contextlib
import io
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from robots_middleware import cli
from tests.support.servers import caddy, nginx

from .measure import BROWSER, GOOGLEBOT, policy, table, target
from .throughput import side_by_side

PAGE = 10_000
# The least that anyone would write: one word match for bots, and the first pattern that fits for tags.
BY_HAND = (
    "if ($is_bot) { return 403; } add_header X-Robots-Tag $tags always;",
    r"""map $http_user_agent $is_bot { ~*gptbot|claudebot 1; default 0; }
    map $uri $tags { ~^/(?:account|admin|drafts)/ noindex; ~\.pdf$ noarchive; }""",
)


@contextmanager
def static_site(server, rules=None):
    """`rules` is "exported", "by hand" or None."""
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        (directory / "report.pdf").write_bytes(b"x" * PAGE)
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            assert cli.run(["export", "--to", server, "--out", name], program="benchmark", app=policy()) == 0
        if server == "nginx":
            exported = [f"include {name}/robots-{part}.conf;" for part in ("server", "http")]
            in_server, in_http = {"exported": exported, "by hand": BY_HAND, None: ("", "")}[rules]
            site = nginx(directory, f"{in_server} root {name}; sendfile on;", in_http)
        else:
            site = caddy(directory, f"import {name}/robots.caddy\n" * bool(rules) + f"root * {name}\nfile_server")
        with site as process:
            yield process


CASES = {
    "nginx, a browser": ("nginx", "exported", BROWSER),
    "nginx, a browser; floor: two hand-written maps": ("nginx", "by hand", BROWSER),
    "nginx, Googlebot": ("nginx", "exported", GOOGLEBOT),
    "Caddy, a browser": ("caddy", "exported", BROWSER),
    "Caddy, Googlebot": ("caddy", "exported", GOOGLEBOT),
}

if __name__ == "__main__":
    rows = [
        [name, *side_by_side(partial(static_site, server), partial(static_site, server, rules), "/report.pdf", agent)]
        for name, (server, rules, agent) in CASES.items()
    ]
    table("A tagged file of 10 kB, in requests a second", ["", "Without", "With", "%, median", "%, middle half"], rows)
    target("nginx, % for a browser", rows[0][3], 90)
