"""--format, with the strings that real servers are given."""

import httpx
import pytest

from ..support.clients import GPTBOT, eventually
from ..support.servers import apache, app_server, caddy, hypercorn, nginx

APP = "wsgiref.simple_server:demo_app"
CASES = [
    (
        "nginx",
        """log_format own '$request_time $host [$time_iso8601] $status "$http_user_agent" '  # who asked
                          '$request_method $uri$is_args$args $upstream_addr $bytes_sent';""",
    ),
    ("nginx", r"log_format own '$msec\t$request\t$status\t$http_user_agent\t${request_time}s';"),
    (
        "nginx",
        """log_format own escape=json '{"t":"$time_local","u":"$request_uri","s":$status,'
                                      '"a":"$http_user_agent","d":$request_time}';""",
    ),
    ("apache", r'LogFormat "%v:%p %h %l %u %t \"%r\" %>s %O \"%{Referer}i\" \"%{User-Agent}i\" %D" own'),
    ("apache", r'LogFormat "%{%Y-%m-%d %T}t.%{msec_frac}t %a %m %U%q %s %{ms}T \"%{User-agent}i\" 100%%" own'),
    ("gunicorn", '%(t)s %({x-forwarded-for}i)s "%(r)s" %(s)s %(L)s %(a)s'),
    ("hypercorn", '%(h)s %(t)s "%(R)s" %(s)s %(D)s "%(a)s"'),
]


def serve(server, directory, given):
    flags = ["--access-logfile", directory / "own.log", *(["--access-logformat", given] if given else ())]
    return {
        "nginx": lambda: nginx(directory, 'access_log own.log own; return 200 "page";', given),
        "apache": lambda: apache(directory, f"{given}\nCustomLog own.log own"),
        "caddy": lambda: caddy(directory, f"respond page\nlog {{\noutput file own.log\nformat {given}\n}}"),
        "gunicorn": lambda: app_server(server, APP, *flags),
        "hypercorn": lambda: hypercorn(f"wsgi:{APP}", *flags),
    }[server]()


def written_by(server, directory, given, agents):
    with serve(server, directory, given) as process:
        for agent in agents:
            with httpx.Client(trust_env=False) as client:
                client.get(f"{process.url}/cart/1?q=2", headers={"User-Agent": agent})
                # Hypercorn logs a request twice if its client leaves at once.
                eventually(lambda: (directory / "own.log").read_bytes().count(b"\n") > agents.index(agent))  # noqa: B023
                written = (directory / "own.log").read_bytes()
    return written


@pytest.mark.parametrize(("server", "given"), CASES)
@pytest.mark.processes
def test_the_servers_own_string(report, tmp_path, server, given):
    quoted = [] if server == "hypercorn" else [f'{GPTBOT} "quoted"']  # Hypercorn escapes nothing.
    result = report(written_by(server, tmp_path, given, [GPTBOT, *quoted]), "--format", given)
    (bot,) = result["bots"]
    assert (result["unreadable"], bot["name"], 0 <= bot["seconds"] < 5) == (0, "GPTBot", True)
    assert (bot["disallowed_paths"], result["first"] > "2026") == ({"/cart/1?q=\u2026": 1 + len(quoted)}, True)


@pytest.mark.parametrize(
    ("server", "given"),
    [
        ("hypercorn", None),
        ("apache", r'LogFormat "%v:%p %h %l %u %t \"%r\" %>s %O \"%{Referer}i\" \"%{User-Agent}i\"" own'),
        ("caddy", "console"),
        ("caddy", "json {\ntime_format wall_milli\nduration_format string\n}"),
        ("caddy", "json {\ntime_format common_log\nduration_format nano\n}"),
    ],
)
@pytest.mark.processes
def test_what_needs_no_string(report, tmp_path, server, given):
    (bot,) = report(written_by(server, tmp_path, given, [GPTBOT]))["bots"]
    assert (bot["name"], bot["top_paths"], (bot["seconds"] or 0) < 5) == ("GPTBot", {"/cart/1": 1}, True)


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ('%h %l %u %t "%r" %>s %b', "$http_user_agent"),
        ('"$request" $status "$http_user_agent"', "$time_local"),
        ("%(t)s %(s)s %(a)s", "$request"),
        ('$msec "$request" "$http_user_agent"', "$status"),
        ("log_format own '$msec", "quote"),
    ],
)
def test_a_string_that_lacks_a_field(run, rules, log, given, named):
    status, _, error = run("logs", rules, log([]), "--format", given)
    assert (status, named in error) == (2, True)


def test_a_line_that_does_not_fit_is_not_guessed_at(report):
    lines = [
        "1793536205|/a|200|GPTBot|7",
        "1793536205|/a|200|GPT|Bot|7",
        "1793536205|/a|OK|GPTBot|7",
        "1.2.3|/a|200|a|7",
    ]
    result = report(lines, "--format", "$msec|$request_uri|$status|$http_user_agent|$bytes_sent")
    assert (result["unreadable"], result["total"]["bytes"]) == (3, 7)
