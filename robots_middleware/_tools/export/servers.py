"""Writes the tables in each server's own language."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from ..._engine.enforcer import MESSAGES
from ..._plumbing.responses import digest
from .plan import Plan
from .tables import NONE, Row, Table

HEADING = "# Written by `robots-middleware export`. Change the policy, and export again.\n"


class Server(NamedTuple):
    backtracks: bool
    # From the plan to each file's text, by its name.
    write: Callable[[Plan], dict[str, str]]
    # How to use the files. {} is their directory.
    usage: tuple[str, ...]


def _comment(text: str) -> str:
    """Caddy puts the environment's values in place of braces, even in a comment."""
    return "# " + re.sub(r"[^ -z|~]", "?", text[:200])


def _block(table: Table, opening: str, row_text: Callable[[Row], str], default: str) -> Iterator[str]:
    yield from ("", _comment(table.about), opening)
    # Caddy refuses an expression that is given twice. Only the first could match anyway.
    first: dict[str, Row] = {}
    for row in table.rows:
        first.setdefault(row.regex, row)
    last_comment = ""
    for row in first.values():
        if row.comment not in ("", last_comment):
            yield f"\t{_comment(last_comment := row.comment)}"
        yield f"\t{row_text(row)}"
    yield from (f"\t{default}", "}")


def _uses(plan: Plan, name: str) -> bool:
    return any(f"{{{name}}}" in table.subject for table in plan.tables)


def _fill_in(subject: str, own: Mapping[str, str], variable: Callable[[str], str]) -> str:
    return re.sub(r"\{(\w+)\}", lambda name: own[name[1]] if name[1] in own else variable(name[1]), subject)


# nginx

_NGINX_WORDS = {
    "user_agent": "$http_user_agent",
    "scheme": "$scheme",
    # Not $http_host, which is empty under HTTP/3 and in a request with no Host.
    "host": "$host",
    "method": "$request_method",
    "request_uri": "$request_uri",
}


def _nginx_map(table: Table, prefix: str, *, is_final: bool) -> Iterator[str]:
    def value(text: str) -> str:
        # An empty value is no header, and no refusal.
        return text if not is_final else '""' if text == NONE else f'"{text}"'

    # Every request goes through some of these, and a key or a default is much quicker than an expression.
    def key(regex: str) -> str:
        exact = re.fullmatch(r"\^([\w ]+)\$", regex)
        return exact[1] if exact and len(table.rows) <= 50 else f"~{regex}"

    subject, default = _fill_in(table.subject, _NGINX_WORDS, lambda name: prefix + name), value(table.default)
    if (rows := [row for row in table.rows if row.regex != f"^{row.value} " or row.value == NONE]) != table.rows:
        # Those rows only pass on the subject's first word.
        table, default = table._replace(rows=rows), subject.partition(" ")[0]
    opening = f'map "{subject}" {prefix}{table.name} {{'
    return _block(table, opening, lambda row: f'"{key(row.regex)}" {value(row.value)};', f"default {default};")


def _nginx(plan: Plan) -> dict[str, str]:
    # nginx's variables are global, and a second export must not replace the first one's.
    # With names of over 14 characters, it would warn that its hash of variables is too small.
    prefix = f"$rm{digest(repr(plan).encode())[:4]}_"

    def simple(about: str, subject: str, name: str, *rows: str) -> list[str]:
        return ["", f"# {about}", f'map "{subject}" {prefix}{name} {{', *(f"\t{row};" for row in rows), "}"]

    # A block that has an add_header inherits none. So ours stand in the http block, where they displace nothing.
    http, server, headers = [], [f"set {prefix}on 1;"], list[tuple[str, str]]()
    http += simple("Only a server that includes robots-server.conf sets this.", "", "on")
    if _uses(plan, "target"):
        about = "The path as it was first seen: nginx keeps a map's value when it redirects a request inside itself."
        http += simple(about, "", "target", "default $uri$is_args$args")
        server += [f"set {prefix}seen {prefix}target;"]
    if _uses(plan, "port"):
        rows: tuple[str, ...] = '"" ":$server_port"', '"~(:[0-9]+)$" $1', 'default ""'
        http += simple(
            "The port that the client named or, failing that, the one it reached.", "$http_host", "port", *rows
        )
    for table in plan.tables:
        http += _nginx_map(table, prefix, is_final=table.name in (*plan.lines, "refusal"))
    if plan.statuses:
        http += simple(
            "People are spared the other tables.", f"{prefix}client", "status", f'{NONE} ""', f"default {prefix}refusal"
        )
        http += simple("No cache may keep a refusal.", f"{prefix}status", "cache", '"" ""', "default no-store")
        server += ["# nginx takes a refusal's type from the path's ending, so that is changed first."]
        server += [
            f'if ({prefix}status = {code}) {{ rewrite ^ /refused.txt; return {code} "{MESSAGES["disallowed"]}\\n"; }}'
            for code in plan.statuses
        ]
        headers += [("Cache-Control", "cache")]
    if _uses(plan, "type"):
        status = f"{prefix}status" if plan.statuses else ""
        http += simple("A refusal is text.", status, "type", '"" $sent_http_content_type', "default text/plain")
    if plan.lines:
        subject = "$upstream_http_x_accel_redirect|$sent_http_x_robots_tag"
        rows = '"|" untagged', r'"~\|$" file', "default tagged"
        http += simple("An app may tag its answer, or have nginx send a file in its place.", subject, "app", *rows)
        subject = "$upstream_status$upstream_cache_status"
        http += simple("Does nginx send a file of its own?", subject, "sender", '"" file', f"default {prefix}app")
        headers += [("X-Robots-Tag", name) for name in plan.lines]
    # An app may have nginx send a file in its place, by X-Accel-Redirect, and nginx then drops the app's tags. But it
    # runs the server's `set` again, which saves them as `kept` before a second upstream can replace them.
    # `given` is those tags, and `passed` is the same unless the response has them already.
    about = "The tags of an app's answer that nginx is replacing with a file."
    rows = "volatile", '"" ""', "default $upstream_http_x_robots_tag"
    http += simple(about, "$upstream_http_x_accel_redirect", "lost", *rows)
    http += simple("The server's file sets this. It is declared here so that this file loads alone.", "", "kept")
    rows = f'"" {prefix}lost', f"default {prefix}kept"
    http += simple("A named location does not run the server's set again.", f"{prefix}kept", "given", *rows)
    # nginx has no comparison, but an expression can refer to its own first part.
    first_line = prefix + plan.lines[0] if plan.lines else ""
    subject, rows = (
        f"{prefix}given|{first_line}|$sent_http_x_robots_tag",
        (r'"~^([^|]*)\|(?:\1\||.*\|\1$)" ""', f"default {prefix}given"),
    )
    http += simple("They are not sent twice.", subject, "once", *rows)
    http += simple(
        "Other responses are spared that expression.", f"{prefix}given", "passed", '"" ""', f"default {prefix}once"
    )
    server += [f"set {prefix}kept {prefix}lost;"]
    added = []
    for number, (header, name) in enumerate([*headers, ("X-Robots-Tag", "passed")], 1):
        http += simple("Other servers get no header.", f"{prefix}on", f"h{number}", f"1 {prefix}{name}")
        added += [f"add_header {header} {prefix}h{number} always;"]
    files = {
        "robots-http.conf": ["# Include it in the http block.", *http, "", *added],
        "robots-server.conf": ["# Include it first in the server block.", *server],
        "robots-headers.conf": ["# Include it in each server or location that has an add_header.", *added],
    }
    return {name: HEADING + "\n".join([*lines, ""]) for name, lines in files.items()}


# Caddy

_CADDY_WORDS = {
    "user_agent": "{http.request.header.User-Agent}",
    "scheme": "{http.request.scheme}",
    "host": "{http.request.hostport}",
    "port": "",
    "method": "{http.request.orig_method}",
    "request_uri": "{http.request.orig_uri}",
    "target": "{http.request.orig_uri.path}{robots.question_mark}{http.request.orig_uri.query}",
    "type": "{http.response.header.Content-Type}",
    "client": "{http.vars.robots_client}",
    "sender": "{http.response.header.Robots-Sender}",
}


_CADDY_REFUSAL = """\
# Caddy works a map out each time that it is used, and this one is long.
vars robots_client {robots.client}
@robots_refused not vars {robots.refusal} none
header @robots_refused Content-Type "text/plain; charset=utf-8"
header @robots_refused {
\tCache-Control no-store
\t-Location
}
# Of the directives that can answer, only redir runs before the site's own handle blocks.
redir @robots_refused / {robots.refusal}"""


def _caddy(plan: Plan) -> dict[str, str]:
    tables, lines = list(plan.tables), ["# Import it in the site's block."]
    if _uses(plan, "target"):
        query = "{http.request.orig_uri.query}"
        tables.insert(0, Table("question_mark", "It stands between a path and its query.", query, [Row(".", "?")], ""))
    if plan.lines:
        # A proxy's status is set only where its answer was not passed on, as with forward_auth. A file has an ETag.
        proxy = "{http.reverse_proxy.upstream.hostport}|{http.reverse_proxy.status_code}"
        subject = proxy + "|{http.response.header.Etag}|{http.response.header.X-Robots-Tag}"
        rows = [Row(r"^\|", "file"), Row(r"^[^|]*\|[0-9]+\|.+\|$", "file"), Row(r"\|$", "untagged")]
        tables.append(
            Table("sender", "Does Caddy send a file of its own, or an app's answer?", subject, rows, "tagged")
        )
    subject = "{http.reverse_proxy.header.X-Accel-Redirect}|{http.reverse_proxy.header.X-Robots-Tag}"
    subject += "|{http.response.header.X-Robots-Tag}"
    about = "Has Caddy replaced an app's tagged answer with a file, by X-Accel-Redirect?"
    tables.append(Table("passed_name", about, subject, [Row(r"^[^|]+\|[^|]+\|$", "X-Robots-Tag")], "Robots-None"))
    for name in plan.lines:
        about = "Caddy would send an empty header, so a line with no tags gets a name that is then removed."
        tables.append(Table(f"{name}_name", about, f"{{{name}}}", [Row(f"^{NONE}$", "Robots-None")], "X-Robots-Tag"))
    for table in tables:
        subject = _fill_in(table.subject, _CADDY_WORDS, lambda name: f"{{robots.{name}}}")
        opening = f'map "{subject}" {{robots.{table.name}}} {{'
        lines += _block(table, opening, lambda row: f'`~{row.regex}` "{row.value}"', f'default "{table.default}"')
    lines += ["", "# These run from the last to the first. The sender is noted before any line is added."]
    added = [f"+{{robots.{name}_name}} {{robots.{name}}}" for name in reversed(plan.lines)]
    added += ["+{robots.passed_name} {http.reverse_proxy.header.X-Robots-Tag}"]
    for change in ("-Robots-None\n\t-Robots-Sender", *added, *["Robots-Sender {robots.sender}"] * bool(plan.lines)):
        lines += ["header {", f"\t{change}", "\tdefer", "}"]
    if plan.statuses:
        lines += ["", _CADDY_REFUSAL]
    return {"robots.caddy": HEADING + "\n".join([*lines, ""])}


SERVERS = {
    "nginx": Server(
        True,
        _nginx,
        (
            "In the http block:    include {}/robots-http.conf;",
            "First in the server:  include {}/robots-server.conf;",
            "In that server and each of its locations, if the block has an add_header of its own, and only then:",
            "                      include {}/robots-headers.conf;",
            "Without that, nginx sends none of our tags from such a block.",
            "A map resets $1. If your server_name or an add_header uses it, name the capture instead: (?<name>...).",
        ),
    ),
    "caddy": Server(False, _caddy, ("In the site's block:  import {}/robots.caddy",)),
}
