"""Each layout, as servers write it, and logs that are damaged."""

import bz2
import gzip
import io
import json
import logging
import lzma
import sys
from urllib.request import Request, urlopen

import pytest
from hypothesis import given
from hypothesis import strategies as st

from robots_middleware import Group, Policy, log_visit
from robots_middleware._tools.traffic.layouts import Parser

from ..support.clients import BROWSER, GOOGLEBOT, GPTBOT, Client, eventually
from ..support.servers import app_server, caddy, nginx
from ..support.stacks import CATCH_ALL, wsgi
from .conftest import by_name, line

COMBINED = f'192.0.2.1 - - [01/Nov/2026:14:30:05 +0200] "GET /a?b=1 HTTP/1.1" 200 512 "-" "{GPTBOT}"'
HOST, WHEN, SECONDS = "shop.test", "2026-11-01T12:30:05Z", 1793536205
CADDY = {"remote_ip": "192.0.2.1", "method": "GET", "host": HOST, "uri": "/a?b=1", "headers": {"User-Agent": [GPTBOT]}}
TRAEFIK = {"RequestHost": HOST, "RequestPath": "/a?b=1", "DownstreamStatus": 200, "DownstreamContentSize": 512}
TRAEFIK |= {"Duration": 250_000_000, "StartUTC": "2026-11-01T12:30:05.123456789Z", "request_User-Agent": GPTBOT}
CLOUDFLARE = {"ClientRequestHost": HOST, "ClientRequestURI": "/a?b=1", "ClientRequestUserAgent": GPTBOT}
CLOUDFLARE |= {"EdgeResponseStatus": 200, "EdgeResponseBytes": 512}
CLOUDFRONT = (
    "#Version: 1.0\n#Fields: date time sc-status sc-bytes cs(Host) x-host-header cs-uri-stem cs-uri-query time-taken "
    f"cs(User-Agent)\n2026-11-01\t12:30:05\t200\t512\td1.cloudfront.test\t{HOST}\t/a\tb=1\t0.250\t"
)
NGINX = {"time_iso8601": WHEN, "host": HOST, "request": "GET /a?b=1 HTTP/1.1", "status": "200", "bytes_sent": "512"}
NGINX |= {"http_user_agent": GPTBOT, "request_time": "0.250"}
GOOGLE = {"requestUrl": f"https://{HOST}/a?b=1", "status": 200, "responseSize": "512", "userAgent": GPTBOT}
GOOGLE |= {"latency": "0.25s"}
CLOUDFRONT_JSON = {"timestamp(ms)": f"{SECONDS}000", "x-host-header": HOST, "cs-uri-stem": "/a", "cs-uri-query": "b=1"}
CLOUDFRONT_JSON |= {"sc-status": "200", "sc-bytes": "512", "time-taken": "0.250", "cs(User-Agent)": "GPTBot/1.2%20x"}
# Each with whether it has the host, and the time taken.
LAYOUTS = {
    "combined": (COMBINED, False, None),
    "virtual host": (f"{HOST}:443 {COMBINED}", True, None),
    "ingress-nginx": (
        f"{COMBINED} 410 0.250 [web-80] [] 10.0.0.5:80, 10.0.0.6:80 0, 512 0.1, 0.1 502, 200 9f",
        False,
        0.25,
    ),
    "old ingress-nginx": (COMBINED.replace(" - - ", " - [192.0.2.1] - - "), False, None),
    "traefik": (f'{COMBINED} 7 "web@docker" "http://10.0.0.5:80" 250ms', False, 0.25),
    "traefik json": (json.dumps(TRAEFIK), True, 0.25),
    "caddy": (
        json.dumps({"ts": SECONDS + 0.5, "request": CADDY, "status": 200, "size": 512, "duration": 0.25}),
        True,
        0.25,
    ),
    "alb": (
        f"https 2026-11-01T12:30:05.1Z app/lb/1 192.0.2.1:2817 10.0.0.1:80 0.050 0.200 -1 200 200 34 512 "
        f'"GET https://{HOST}:443/a?b=1 HTTP/1.1" "{GPTBOT}" ECDHE TLSv1.2 arn "Root=1"',
        True,
        0.25,
    ),
    "cloudfront": (CLOUDFRONT + GPTBOT.replace(" ", "%20"), True, 0.25),
    "old cloudfront": (CLOUDFRONT + GPTBOT.replace(" ", "%2520"), True, 0.25),
    **{
        f"cloudflare {kind}": (json.dumps(CLOUDFLARE | {"EdgeStartTimestamp": time}), True, None)
        for kind, time in {"nanoseconds": SECONDS * 10**9, "seconds": SECONDS, "text": WHEN}.items()
    },
    **{
        f"after {prefix!r}": (f"{prefix}{HOST} {COMBINED}", True, None)
        for prefix in (
            "web-1  | ",
            "Mar  3 09:00:00 box nginx: ",
            "2026/03/03 09:00:00 ",
            f"{WHEN} stdout F ",
            "a.log:",
        )
    },
    "cloudflare with its duration": (
        json.dumps(CLOUDFLARE | {"EdgeStartTimestamp": WHEN, "OriginResponseDurationMs": 250}),
        True,
        0.25,
    ),
    "cloudflare with both times": (
        json.dumps(CLOUDFLARE | {"EdgeStartTimestamp": WHEN, "EdgeEndTimestamp": WHEN.replace("Z", ".25Z")}),
        True,
        0.25,
    ),
    "istio": (
        f'[{WHEN}] "GET /a?b=1 HTTP/1.1" 200 - via_upstream - "-" 0 512 250 9 "-" "{GPTBOT}" "id" "{HOST}" "-" out',
        True,
        0.25,
    ),
    "envoy gateway": (
        json.dumps(
            {":authority": HOST, "start_time": WHEN, "response_code": 200, "x-envoy-origin-path": "/a?b=1"}
            | {"user-agent": GPTBOT, "duration": 250, "bytes_sent": 512}
        ),
        True,
        0.25,
    ),
    "fly": (f"{WHEN} app[0123456789abcd] lhr [info]{COMBINED}", False, None),
    "the host second": (COMBINED.replace(" - - ", f" {HOST} - "), True, None),
    "an ISO time": (COMBINED.replace("01/Nov/2026:14:30:05 +0200", "2026-11-01T14:30:05+02:00"), False, None),
    "a timing before the request": (COMBINED.replace('] "', '] (0 s) "'), False, None),
    "hypercorn": (COMBINED.replace("HTTP/", "").replace(".1 -", ".1:50412 -"), False, None),
    "classic elb": (
        f'{WHEN} lb 192.0.2.1:2817 10.0.0.1:80 0.050 0.200 0 200 200 0 512 "GET https://{HOST}:443/a?b=1 HTTP/1.1" '
        f'"{GPTBOT}" DHE TLSv1.2',
        True,
        0.25,
    ),
    "s3": (
        '79a5 bucket [01/Nov/2026:12:30:05 +0000] 192.0.2.1 - 3E57 WEBSITE.GET.OBJECT a "GET /a?b=1 HTTP/1.1" 200 - '
        f'512 512 250 9 "-" "{GPTBOT}" -',
        False,
        0.25,
    ),
    "envoy": (f'[{WHEN}] "GET /a?b=1 HTTP/2" 200 - 0 512 250 9 "-" "{GPTBOT}" "id" "{HOST}" "10.0.0.1:80"', True, 0.25),
    "nginx proxy manager": (
        f'[01/Nov/2026:12:30:05 +0000] - 200 200 - GET https {HOST} "/a?b=1" [Client 192.0.2.1] [Length 512] [Gzip -] '
        f'[Sent-to app] "{GPTBOT}" "-"',
        True,
        None,
    ),
    "iis": (
        "#Fields: date time cs-uri-stem cs-uri-query cs(User-Agent) cs-host sc-status sc-bytes time-taken\n"
        f"2026-11-01 12:30:05 /a b=1 {GPTBOT.replace(' ', '+')} {HOST} 200 512 250",
        True,
        0.25,
    ),
    "nginx json": (json.dumps(NGINX), True, 0.25),
    "google cloud": (json.dumps({"timestamp": WHEN, "httpRequest": GOOGLE}), True, 0.25),
    "cloudfront json": (json.dumps(CLOUDFRONT_JSON), True, 0.25),
    "caddy's console": (
        "2026/11/01 12:30:05.123\t\x1b[34mINFO\x1b[0m\thttp.log.access.log0\thandled request\t"
        + json.dumps({"request": CADDY, "status": 200, "size": 512, "duration": 0.25}),
        True,
        0.25,
    ),
    **{
        f"caddy {time} {duration}": (
            "caddy-1  | "
            + json.dumps({"ts": time, "request": CADDY, "status": 200, "size": 512, "duration": duration}),
            True,
            0.25,
        )
        for time, duration in {
            "2026/11/01 12:30:05": 250,
            "01/Nov/2026:12:30:05 +0000": "250ms",
            "2026-11-01T14:30:05.000+0200": 250_000_000,
        }.items()
    },
    "docker": (json.dumps({"log": f"{COMBINED}\n", "stream": "stdout"}), False, None),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("before", [[], [COMBINED.replace(GPTBOT, BROWSER)]], ids=["first", "after another line"])
def test_each_layout(report, layout, before):
    text, has_host, seconds = LAYOUTS[layout]
    app = wsgi({"*": Policy(), HOST: Policy(rules=Group("GPTBot", disallow="/a?b=1$"))}, [], None)
    result = report([*before, text], app=app)
    (bot,) = result["bots"]
    assert (result["unreadable"], result["last"], bot["name"], bot["bytes"]) == (0, WHEN, "GPTBot", 512)
    assert (bot["statuses"], bot["would_refuse"], bot["seconds"]) == ({"200": 1}, has_host, seconds)
    assert (bot["top_paths"], "--host" in "".join(result["warnings"])) == ({"/a": 1}, bool(before) or not has_host)


@pytest.mark.parametrize("server", ["nginx", "caddy", "gunicorn"])
@pytest.mark.processes
def test_what_real_servers_write(report, tmp_path, server):
    path = tmp_path / "access.log"
    start = {
        "nginx": lambda: nginx(tmp_path, 'return 200 "page";'),
        "caddy": lambda: caddy(tmp_path, 'respond "page"\nlog {\noutput file access.log\n}'),
        "gunicorn": lambda: app_server(server, "wsgiref.simple_server:demo_app", "--access-logfile", path),
    }
    awkward = ['AcmeBot/1.0 "quoted" (+https://acme.test)', "AcmeBot/1.0 (caf\xc3\xa9\ttab)", "AcmeBot/1.0 back\\"]
    with start[server]() as process:
        sizes = []
        for agent in [GPTBOT, BROWSER, *awkward]:
            headers = {"User-Agent": agent, "Referer": "https://chatgpt.com/"}
            with urlopen(Request(f"{process.url}/cart/caf%C3%A9?q=%22", headers=headers)) as response:
                sizes.append(len(response.read()))
        eventually(lambda: path.read_bytes().count(b"\n") == 5)
    result = report(path.read_bytes())
    assert [(bot["name"], bot["bytes"], bot["disallowed"], bot["top_paths"]) for bot in result["bots"]] == [
        ("AcmeBot", sum(sizes[2:]), 3, {"/cart/caf%C3%A9": 3}),
        ("GPTBot", sizes[0], 1, {"/cart/caf%C3%A9": 1}),
    ]
    assert {row["name"]: row["referrals"] for row in result["operators"]} == {"OpenAI": 1, "unknown": 0}


@pytest.mark.parametrize("prefix", ["", "[2026-11-01 12:00:00 +0000] [7] {app} INFO "])
def test_our_own_lines(report, caplog, prefix):
    caplog.set_level(logging.INFO, "robots_middleware.visits")
    page = Client(wsgi(Policy(on_visit=log_visit), [CATCH_ALL], None)).get("/a", GPTBOT)
    (bot,) = report([prefix + message for message in caplog.messages])["bots"]
    assert (bot["name"], bot["bytes"], bot["would_refuse"]) == ("GPTBot", len(page.body), 1)
    assert "People are not in" in report(caplog.messages)["warnings"][0]


def test_a_real_apache_log(report, data):
    content = (data / "access.log.gz").read_bytes()
    result, lines = report(content), gzip.decompress(content).splitlines()
    assert (result["lines"], result["unreadable"]) == (len(lines), 0)
    for name in "Baiduspider", "bingbot", "Googlebot":
        assert by_name(result)[name]["requests"] == sum(f"{name}/".encode() in text for text in lines) > 0


def test_files_in_any_order_and_form(run, rules, log, monkeypatch):
    days = [[line("AhrefsBot/7.0", at=at) for at in range(day, 90, 3)] for day in range(3)]
    files = [log(days[0]), log(gzip.compress("\n".join(days[1]).encode()), "access.log.2.gz")]
    saved_on_windows = "\ufeff" + "\r\n\r\n".join(days[2])
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(saved_on_windows.encode()))))
    whole = log([line("AhrefsBot/7.0", at=at) for at in range(90)], "whole.log")
    assert run("logs", rules, files[1], "-", *files, "--json") == run("logs", rules, whole, "--json")


def test_unreadable_lines_are_counted_and_the_first_shown_without_addresses(report):
    broken = ['203.0.113.9 - - [01/Nov/2026:12:00:00 +0000] "GET /cut', '{"remote_ip": "2001:db8::17", "ts"', "\0\0"]
    broken += [line(GPTBOT).replace("Nov", "Xyz"), line(GPTBOT, "/" + "a" * 600_000), '{"a":' * 10_000, "[]", "{}"]
    result = report([*broken, "", line(GPTBOT)])
    assert (result["lines"], result["unreadable"], len(result["unreadable_examples"])) == (9, 8, 5)
    assert result["unreadable_examples"][4] == "(a line of over 64 KiB)"
    assert [part for part in ("203.0", "db8", "192.0") if part in json.dumps(result)] == []


def test_no_persons_address_is_repeated_from_any_part_of_a_line(report):
    lines = [line(GOOGLEBOT, path, 500) for path in ("/ip/203.0.113.7", "/stop/jane%40a.test", "/2001:db8::17")]
    harmless = ["/logo@1.5X.png", "/jquery@3.6.0.min.js", "/2024.10.15.1/", "/download/1.2.3.4/"]
    lines += [*(line(GOOGLEBOT, path) for path in harmless), line("203.0.113.8 bot")]
    lines += ['site.test:443 jane.isp.test - jane@a.test [01/Nov/2026:12:00:00 +0000] "GET /?jane']
    printed = json.dumps(report(lines))
    assert [part for part in ("203.0", "jane", "db8", *harmless) if part in printed] == harmless


def test_an_impossible_size_is_unreadable(report):
    assert report([line(GPTBOT), line(GPTBOT, size="9" * 400)])["unreadable"] == 1


def test_a_file_without_user_agents_is_noticed_beside_one_with_them(report, log):
    silent = log([json.dumps(TRAEFIK | {"request_User-Agent": None})] * 3, "traefik.json")
    assert "3 lines have no User-Agent" in report([line(GPTBOT)], silent)["notes"][0]


@given(st.sampled_from([text for text, *_ in LAYOUTS.values()]), st.integers(0, 400), st.integers(0, 9), st.text())
def test_a_damaged_line_is_at_worst_unreadable(text, place, length, noise):
    entries, _ = Parser().read(f"{COMBINED}\n{text[:place]}{noise}{text[place + length :]}\n")
    assert {tuple(type(value) for value in entry[1:7]) for entry in entries} == {(str, int, int, str, str, str)}


def test_secrets_and_the_values_of_queries_are_not_repeated(report):
    paths = ["/accounts/reset/MQ/abc/", "/share/5f0e9d8c7b6a5f4e3d2c", "/cart/?coupon=friend", "/Zk3Jq9XvB2mN8pL4?a=b"]
    paths += ["/s/Zk3Jq9Xv", "/x%3Fpassword=friend", "/x&token=friend"]
    printed = json.dumps(
        report([line(agent, path, 500) for path in paths for agent in (GOOGLEBOT, BROWSER)] + ['{"password": "friend"'])
    )
    assert [part for part in ("MQ", "5f0e", "friend", "Zk3J", "coupon") if part in printed] == ["coupon"]


@pytest.mark.parametrize("pack", [bz2.compress, lzma.compress, gzip.compress])
def test_a_compressed_log_whatever_its_name(report, pack):
    assert report(pack(line(GPTBOT).encode()))["bots"][0]["requests"] == 1


def test_a_cut_off_gzip(report):
    whole = gzip.compress("\n".join(line(GPTBOT, f"/{number}") for number in range(5000)).encode())
    result = report(whole[: len(whole) // 2])
    assert 1000 < result["bots"][0]["requests"] < 5000
    assert "is cut off" in result["warnings"][0]


@pytest.mark.parametrize(
    ("content", "status", "cause"),
    [
        (['INFO:     127.0.0.1:51000 - "GET / HTTP/1.1" 200 OK'], 1, "log_visit"),
        ([COMBINED.partition(' "-"')[0]], 1, "no User-Agent"),
        ([json.dumps(TRAEFIK | {"request_User-Agent": None})], 0, "User-Agent=keep"),
        (['[2026-11-01 12:30:05 +0000] 127.0.0.1 - "GET / HTTP/1.1" 200 0.512'], 1, "Granian"),
        (["[pid: 7] 127.0.0.1 () [Sun Nov  1] GET / => generated 5 bytes in 0 msecs (HTTP/1.1 200)"], 1, "uWSGI"),
        (['127.0.0.1:51000 - - [01/Nov/2026:12:30:05] "GET /a" 200 5'], 1, "Daphne"),
        (["12:00 GET /a GPTBot"], 1, "--format"),
        ([], 0, "Nothing could be judged"),
        (COMBINED.encode("utf-16"), 2, "UTF-16"),
        (b"BZh91AY", 1, "cut off or damaged"),
    ],
)
def test_a_log_that_tells_nothing_says_why(run, rules, log, content, status, cause):
    result = run("logs", rules, log(content))
    assert (result[0], cause in result[1] + result[2]) == (status, True)


@pytest.mark.parametrize("indent", [None, 2])
def test_a_json_array(report, indent):
    text = json.dumps([{"httpRequest": GOOGLE, "timestamp": WHEN}] * 3000, indent=indent).encode()
    assert [(result["lines"], result["unreadable"]) for result in map(report, (text, text[:-20]))] == [
        (3000, 0),
        (3000, 1),
    ]


def test_the_content_and_not_the_name_says_whether_it_is_compressed(run, rules, log):
    assert run("logs", rules, log([COMBINED], "access.log.gz"), "--json")[1]["bots"][0]["requests"] == 1


def test_signed_agents_are_named_where_the_log_has_the_header(report):
    person, header = line(BROWSER), r"\x22https://chatgpt.com\x22"
    caddy = CADDY | {"headers": {"User-Agent": [BROWSER], "Signature-Agent": ['"https://agent.example"']}}
    visit = {"time": WHEN, "user_agent": BROWSER, "path": "/", "status": 200, "refused": False, "signer": "muse.ai"}
    own = '$remote_addr - - [$time_local] "$request" $status $bytes_sent "-" "$http_user_agent" "$http_signature_agent"'
    results = [
        report([f'{person} signer="{header}"', f'{person} signer="-"']),
        report([f'{person} "{header}"', f'{person} "-"'], "--format", own),
        report([json.dumps({"ts": SECONDS, "request": caddy, "status": 200})]),
        report([json.dumps(visit)]),
        report([person]),
    ]
    assert [(list(by_name(each)), "http_signature_agent" in str(each["notes"])) for each in results] == [
        *[(["ChatGPT-Agent"], False)] * 2,
        (["agent.example"], False),
        (["Meta-Muse"], False),
        ([], True),
    ]


def test_wrong_calls(run, rules, log, tmp_path):
    file, page = log([line(GPTBOT)]), log(["<!doctype html><title>Home</title>"], "index.html")
    assert [run("logs", rules, file, "--html", out)[0] for out in (page, tmp_path, *[tmp_path / "r.html"] * 2)] == [
        2,
        2,
        0,
        0,
    ]
    assert "Home" in page.read_text()
    for arguments in ([tmp_path / "none"], [tmp_path], ["--since", "soon"], ["--html", file], ["--csv", "--html", "x"]):
        status, printed, error = run("logs", rules, file, *arguments)
        assert (status, printed, error.count("\n")) == (2, "", 1)
    assert file.read_text().strip() == line(GPTBOT)
