"""The layouts of access logs that need no --format. Each line is recognised by itself, so a file may hold several."""

import csv
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, lru_cache

from .fields import ADDED_SIGNER, Entry, Layout
from .format_string import ADDRESS, LineFormat
from .records import Record, json_record, variables_in, w3c_record

_COMBINED = '[$time] $timing"$request" $status $body_bytes_sent "$http_referer" "$http_user_agent"$added_fields'
_BALANCER = (
    "$time_iso8601 $name $client_ip:$port $upstream $stage_times $status $upstream_status $received $body_bytes_sent "
    '"$request" "$http_user_agent"$more'
)
_PROXY_MANAGER = (
    '$status - $request_method $scheme $host "$request_uri" [Client $remote_addr] [Length $body_bytes_sent] '
    '[Gzip $ratio] $timing"$http_user_agent" "$http_referer"'
)
# No line fits two of these.
_BUILT_IN = {
    "combined": f"$remote_addr $ident $remote_user {_COMBINED}",
    "combined, after the host": f"$host $client_ip $ident $remote_user {_COMBINED}",
    "combined, with the host second": f"$client_ip $server_name $remote_user {_COMBINED}",
    "AWS ALB": f"$protocol {_BALANCER}",
    "AWS classic ELB": _BALANCER,
    "AWS S3": '$owner $bucket [$time_local] $remote_addr $requester $id $operation $key "$request" $status $error '
    '$body_bytes_sent $size $milliseconds $turnaround "$http_referer" "$http_user_agent"$more',
    "Envoy": '[$time_iso8601] "$request" $status $flags $received $body_bytes_sent $milliseconds $upstream_time '
    '"$http_x_forwarded_for" "$http_user_agent" "$id" "$host" "$upstream"',
    "Istio": '[$time_iso8601] "$request" $status $flags $details $ending "$failure" $received $body_bytes_sent '
    '$milliseconds $upstream_time "$http_x_forwarded_for" "$http_user_agent" "$id" "$host" "$upstream"$more',
    "Nginx Proxy Manager": f"[$time_local] $cache $upstream_status {_PROXY_MANAGER}",
    "Nginx Proxy Manager's redirects": f"[$time_local] {_PROXY_MANAGER}",
}
# These tell the layouts apart, where a string that the user gives needs no such help.
_SHAPES = {
    "time": r"(\d[^\]]{18,40}+)",
    "remote_addr": rf"(?=[^ .:]*+[.:]|-|localhost| ){ADDRESS}",
    "host": r"([\w.*-]*+(?::\d++)?|\[[\d:A-Fa-f]+\](?::\d+)?)",
    "ident": r"[^ .:]++",
    "remote_user": r'(?:[^ "]*+|(?<= - )[^"]{0,200}?)',
    "client_ip": r"(\d+\.\d+\.\d+\.\d+|[0-9A-Fa-f]*:[0-9A-Fa-f]*:[0-9A-Fa-f:.]*)",
    "server_name": r"([\w.-]+\.[A-Za-z][\w-]*(?::\d+)?)",
    "protocol": "(?:https?|h2|grpcs|wss?)",
    "timing": r'[^"]{0,100}+',
    "added_fields": "((?: .*)?)",
    "more": "(?: .*)?",
}
# The defaults of uvicorn and Granian and the common log format; Daphne's; uWSGI's.
_WITHOUT_USER_AGENT = re.compile(
    r'HTTP/[\d.]+(?:\x1b\[0m)?" (?:\x1b\[\d+m)?\d{3}(?: [\d.]+| -| [A-Za-z -]+)?(?:\x1b\[0m)?\s*$'
    r'|\] "[A-Z]+ /[^ "]*" \d{3} [\d-]+\s*$| => generated \d+ bytes in \d+ m'
)
_CLOUDFRONT_FIELDS = (
    "date time x-edge-location sc-bytes c-ip cs-method cs(Host) cs-uri-stem sc-status cs(Referer) cs(User-Agent) "
    "cs-uri-query cs(Cookie) x-edge-result-type x-edge-request-id x-host-header cs-protocol cs-bytes time-taken"
)
# Where Docker or a JSON formatter puts the line.
_WRAPPER_KEYS = "message", "msg", "log", "event", "textPayload", "MESSAGE"
_layout_for = lru_cache(maxsize=256)(Layout)

Row = Sequence[str]


@cache
def _built_in() -> list[LineFormat]:
    return [LineFormat(text, _SHAPES) for text in _BUILT_IN.values()]


class Parser:
    """For one file, since a W3C header says what the lines after it hold."""

    def __init__(self, given: LineFormat | None = None) -> None:
        self._is_given, self._formats = bool(given), [given] if given else _built_in()
        self._likeliest, self._w3c_names = self._formats[0], _CLOUDFRONT_FIELDS.split()
        self._has_w3c_header = False
        # How many lines were `log_visit`'s, had a field for the signer, or were unreadable for want of a User-Agent.
        self.seen: Counter[str] = Counter()

    def read(self, text: str) -> tuple[list[Entry], list[str]]:
        """The entries, in no set order, and the lines that cannot be read."""
        unreadable: list[int] = []
        self.seen["signers"] += self._likeliest.layout.has("signer") or ADDED_SIGNER in text[-2000:]
        with suppress(ValueError):
            return self._likeliest.layout.entries(self._likeliest.all_columns(text)), []
        lines = list(filter(None, text.split("\n")))
        rows: dict[Layout, dict[int, Row]] = defaultdict(dict)
        matches = list(map(self._likeliest.match, lines))
        rows[self._likeliest.layout] = {place: match.groups() for place, match in enumerate(matches) if match}
        for place in (place for place, match in enumerate(matches) if not match):
            try:
                if found := self._recognise(lines[place].strip()):
                    rows[found[0]][place] = found[1]
            except (ValueError, RecursionError, csv.Error):
                unreadable.append(place)
        entries = []
        for layout, by_place in rows.items():
            entries += _entries(layout, list(by_place), list(by_place.values()), unreadable)
        return entries, [lines[place] for place in sorted(unreadable)]

    def _recognise(self, line: str) -> tuple[Layout, Row] | None:
        """None for a blank line or a header. Raises ValueError for a line that cannot be read."""
        if not line or line.startswith("#"):
            if line.startswith("#Fields:"):
                self._w3c_names, self._has_w3c_header = line.split()[1:], True
            return None
        for line_format in self._formats if self._is_given or not line.startswith("{") else ():
            if match := line_format.match(line):
                self._likeliest = line_format
                return line_format.layout, match.groups()
        record = json_record(line)
        if record and (inner := next(filter(None, map(record.get, _WRAPPER_KEYS)), "")).count('"') >= 2:
            return self._recognise(inner.strip())
        if record is None and (self._has_w3c_header or line.count("\t") >= 18):
            record = w3c_record(line, self._w3c_names)
        if record and not self._is_given:
            return self._from_record(record)
        self.seen["without User-Agent"] += bool(_WITHOUT_USER_AGENT.search(line)) and not self._is_given
        raise ValueError

    def _from_record(self, record: Record) -> tuple[Layout, Row]:
        variables = variables_in(record)
        layout = _layout_for(tuple(variables))
        if not all(map(layout.has, ("time", "target", "status"))):
            raise ValueError
        if not layout.has("agent"):
            self.seen["without User-Agent"] += 1
            raise ValueError
        self.seen["visits"] += "refused" in record
        self.seen["signers"] += layout.has("signer")
        return layout, tuple(variables.values())


def _entries(layout: Layout, places: Sequence[int], rows: Sequence[Row], unreadable: list[int]) -> list[Entry]:
    """If some row is bad, each half is tried by itself, until that row is found."""
    try:
        return layout.entries(list(zip(*rows, strict=True))) if rows else []
    except ValueError:
        if len(rows) == 1:
            unreadable += places
            return []
    halves = slice(len(rows) // 2), slice(len(rows) // 2, None)
    return [entry for half in halves for entry in _entries(layout, places[half], rows[half], unreadable)]
