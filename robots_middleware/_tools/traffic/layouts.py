"""The layouts of access logs. Each line is recognised by itself, so one file may hold several."""

import json
import re
from collections.abc import Container
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, TypeAlias
from urllib.parse import unquote

from ..._plumbing.urls import host_of, split_url

# The time, User-Agent, status, bytes and Referer; the method, target, host and client's address, which are empty where
# the log has none; and the seconds taken. A plain tuple, since millions are made.
Entry: TypeAlias = tuple[float, str, int, int, str, str, str, str, str, float | None]

_STAMP = r"\[(\d\d/\w{3}/\d{4}:\d\d):(\d\d:\d\d) ([+-]\d{4})\]"
_QUOTED = r'"((?:[^"\\]++|\\.)*+)"'
# In gunicorn's log, a last backslash looks like the start of an escape.
_COMBINED = re.compile(rf'{_STAMP} +{_QUOTED} (\d{{3}}) (\d{{1,15}}+|-) {_QUOTED} "((?:[^"\\]++|\\.)*+|[^"]*+)"(.*)')
_ALB = re.compile(
    r"(?:https?|h2|grpcs|wss?) (\S++) \S++ (\S+):\d++ \S++ (\S++) (\S++) (\S++) (\d{3}|-) \S++ \S++ (\d{1,15}+) "
    rf'"(\S++) (\S++) [^"]*+" {_QUOTED}'
)
# uvicorn's default, and the common log format.
WITHOUT_USER_AGENT = re.compile(
    r'HTTP/[\d.]+(?:\x1b\[0m)?" (?:\x1b\[\d+m)?\d{3}(?: \d+| -| [A-Za-z -]+)?(?:\x1b\[0m)?\s*$'
)
_ESCAPE = re.compile(rb"\\(?:x([0-9A-Fa-f]{2})|([\\\"tnr]))")
# As ingress-nginx and Traefik add it, and as nginx's own guides do.
_DURATION = re.compile(r"^ \d+ (\d{1,9}\.\d+) \[| (\d{1,9})ms\s*$| (?:rt|request_time)=\"?(\d{1,9}\.\d+)")
_FORWARDED_FOR = re.compile(r' "([0-9A-Fa-f.:]{3,45})[,"]')
_MONTHS = "JanFebMarAprMayJunJulAugSepOctNovDec"
# A leap second is the sixtieth.
_INTO_HOUR = {f"{minute:02}:{second:02}": minute * 60 + second for minute in range(60) for second in range(61)}
_CLOUDFRONT_FIELDS = (
    "date time x-edge-location sc-bytes c-ip cs-method cs(Host) cs-uri-stem sc-status cs(Referer) cs(User-Agent) "
    "cs-uri-query cs(Cookie) x-edge-result-type x-edge-request-id x-host-header cs-protocol cs-bytes time-taken"
)
_LAST_SECOND = 32_503_680_000  # of the year 2999


class NoUserAgent(ValueError):
    """The line is a request, in a layout that leaves the User-Agent out."""


class Parser:
    """For one file, since CloudFront's header lines say what its other lines hold."""

    def __init__(self, browsers: Container[str] = ()) -> None:
        """For the User-Agents in `browsers`, an entry may stop being filled in after the Referer."""
        self._browsers = browsers
        self._fields = _CLOUDFRONT_FIELDS.split()
        # Of the last line in the combined layout: its time's text before and after the minutes, and that hour.
        self._before = self._after = ""
        self._hour = 0.0

    def parse(self, line: str) -> Entry | None:
        """None for a blank line or a header. Raises ValueError for a line that cannot be read."""
        # Nearly every line is a combined one with no escape, from the same hour as the last. Splitting is enough.
        if len(parts := line.split('"', 6)) == 7 and "\\" not in line:
            head, request, answer, referer, _, agent, tail = parts
            status, size, time = answer[1:4], answer[5:-1], _INTO_HOUR.get(head[-13:-8])
            is_same_hour = head[-29:-13] == self._before and head[-8:] == self._after
            if is_same_hour and time is not None and status.isdecimal() and size.isdecimal() and len(size) < 16:
                if agent in self._browsers:
                    return self._hour + time, agent, int(status), int(size), referer, "", "", "", "", None
                return self._hour + time, agent, int(status), int(size), referer, *_details(head[:-29], request, tail)
        line = line.strip()
        if not line or line.startswith("#"):
            if line.startswith("#Fields:"):
                self._fields = line.split()[1:]
            return None
        try:
            return self._parse_other(line)
        except (LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
            raise ValueError(repr(error)) from None

    def _parse_other(self, line: str) -> Entry | None:
        if line.startswith("{"):
            return self._from_json(json.JSONDecoder().raw_decode(line)[0])
        if match := _COMBINED.search(line):
            hour, time, zone, request, status, size, referer, agent, tail = match.groups()
            self._hour, self._before, self._after = _hour(hour, zone), f"[{hour}:", f" {zone}] "
            details = _details(line[: match.start()], _unescape(request), tail)
            return self._hour + _INTO_HOUR[time], _unescape(agent), int(status), _size(size), referer, *details
        if match := _ALB.match(line):
            time, address, *durations, status, size, method, url, agent = match.groups()
            seconds = sum(max(float(duration), 0) for duration in durations)
            return _entry(time, _unescape(agent), status, size, "", method, url, _host_in(url), address, seconds)
        if (start := line.find('{"time":')) >= 0:  # `log_visit`, after whatever the log's format puts first
            return self._from_json(json.JSONDecoder().raw_decode(line, start)[0])
        if line.count("\t") >= 4:
            return _cloudfront(dict(zip(self._fields, line.split("\t"), strict=False)))
        raise NoUserAgent if WITHOUT_USER_AGENT.search(line) else ValueError

    def _from_json(self, record: dict[str, Any]) -> Entry | None:
        get = record.get
        if "user_agent" in record and "refused" in record and get("format", 1) == 1:  # `log_visit`
            where = record["method"], record["path"], get("host"), get("address")
            return _entry(record["time"], get("user_agent"), get("status"), get("bytes"), "", *where, get("seconds"))
        if isinstance(get("request"), dict) and str(get("logger", "http.log.access")).startswith("http.log.access"):
            return _caddy(record, record["request"])
        if "RequestPath" in record:
            return _traefik(record)
        if "ClientRequestURI" in record or "ClientRequestPath" in record:
            return _cloudflare(record)
        if "cs-uri-stem" in record:
            return _cloudfront(record)
        # A JSON formatter, or Docker, has put the line into a field.
        return self.parse(get("message") or get("msg") or get("log") or record["event"])


@lru_cache(maxsize=4096)
def _hour(text: str, zone: str) -> float:
    day, month, year, hour = int(text[:2]), _MONTHS.index(text[3:6].title()) // 3 + 1, int(text[7:11]), int(text[12:])
    offset = int(zone[:3]) * 3600 + int(zone[0] + zone[3:]) * 60
    return _checked(datetime(year, month, day, hour, tzinfo=UTC).timestamp() - offset)


def _checked(when: float) -> float:
    if not 0 <= when < _LAST_SECOND:
        raise ValueError("not a plausible time")
    return when


def _time(value: Any) -> float:
    if isinstance(value, str) and not value.replace(".", "", 1).isdecimal():
        moment = datetime.fromisoformat(value)
        return _checked(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
    when = float(value)
    # Milliseconds or nanoseconds, as Cloudflare and Caddy can be set to write.
    return _checked(when / (1e9 if when > 1e17 else 1e6 if when > 1e14 else 1e3 if when > 1e11 else 1))


def _size(value: Any) -> int:
    size = 0 if value in (None, "-", "") else max(int(value), 0)
    if size >= 10**15:
        raise ValueError("not a plausible size")
    return size


def _entry(time: Any, agent: Any, status: Any, size: Any, *rest: Any) -> Entry:
    """From values of any type, in the order of an `Entry`."""
    agent, referer, method, target, host, address = (str(text or "") for text in (agent, *rest[:-1]))
    seconds = None if rest[-1] is None or not 0 <= float(rest[-1]) < 1e9 else float(rest[-1])
    return _time(time), agent, min(_size(status), 999), _size(size), referer, method, target, host, address, seconds


def _unescape(text: str) -> str:
    if "\\" not in text:
        return text

    def byte(escape: re.Match[bytes]) -> bytes:
        return (
            bytes.fromhex(escape[1].decode()) if escape[1] else escape[2].translate(bytes.maketrans(b"tnr", b"\t\n\r"))
        )

    return _ESCAPE.sub(byte, text.encode(errors="surrogateescape")).decode(errors="surrogateescape")


def _host_in(url: str) -> str:
    return host_of((split_url(url) or ("",))[0])


def _details(head: str, request: str, tail: str) -> tuple[str, str, str, str, float | None]:
    """The end of an `Entry`, from a combined line: what is before its time, its request, and any added fields."""
    method, _, target = request.partition(" ")
    target = target.rpartition(" HTTP/")[0] or target
    # ADDRESS - USER, perhaps after HOST:PORT, or after other addresses that a proxy has passed on.
    host, _, address = head.partition(" - ")[0].rpartition(" ")
    seconds = None
    if "," in host or " " in host:
        host = address = ""
    if not (host or target.startswith("/")):
        host = _host_in(target)
    if tail:
        duration, forwarded = _DURATION.search(tail), _FORWARDED_FOR.match(tail)
        seconds = duration and (int(duration[2]) / 1000 if duration[2] else float(duration[1] or duration[3]))
        # A client's address in a header shows that the first field is a proxy's.
        address = "" if forwarded and forwarded[1] != address else address
    return method, target, host, address, seconds


def _caddy(record: dict[str, Any], request: dict[str, Any]) -> Entry:
    def header(name: str) -> str:
        return ",".join((request.get("headers") or {}).get(name, ()))

    address = request.get("client_ip") or request.get("remote_ip") or ""
    address = address if header("X-Forwarded-For").partition(",")[0] in ("", address) else ""
    seconds = None if isinstance(record.get("duration"), str) else record.get("duration")
    where = request["method"], request["uri"], request.get("host"), address
    answer = record["status"], record.get("size")
    return _entry(record["ts"], header("User-Agent"), *answer, header("Referer"), *where, seconds)


def _traefik(record: dict[str, Any]) -> Entry:
    get = record.get
    time = get("StartUTC") or get("StartLocal") or record["time"]
    seconds = record["Duration"] / 1e9 if "Duration" in record else None
    where = get("RequestMethod", "GET"), record["RequestPath"], get("RequestHost"), get("ClientHost")
    answer = get("DownstreamStatus"), get("DownstreamContentSize")
    return _entry(time, get("request_User-Agent"), *answer, get("request_Referer"), *where, seconds)


def _cloudflare(record: dict[str, Any]) -> Entry:
    get = record.get
    if "ClientRequestUserAgent" not in record:
        raise NoUserAgent
    time = get("EdgeStartTimestamp") or record["EdgeEndTimestamp"]
    target = get("ClientRequestURI") or record["ClientRequestPath"]
    where = get("ClientRequestMethod", "GET"), target, get("ClientRequestHost"), get("ClientIP")
    answer = get("EdgeResponseStatus"), get("EdgeResponseBytes")
    return _entry(time, get("ClientRequestUserAgent"), *answer, get("ClientRequestReferer"), *where, None)


def _cloudfront(record: dict[str, Any]) -> Entry:
    def field(name: str) -> str:
        value = str(record.get(name, "-"))
        return "" if value == "-" else unquote(value)

    time = f"{record['date']}T{record['time']}"
    if "cs(User-Agent)" not in record:
        raise NoUserAgent
    agent, query = field("cs(User-Agent)"), field("cs-uri-query")
    # Older logs encode the User-Agent twice.
    agent = unquote(agent) if " " not in agent and "%20" in agent else agent
    # A path's own "?" would be encoded twice, so one decoding leaves it apart from the query.
    target = field("cs-uri-stem") + (f"?{query}" if query else "")
    where = field("cs-method") or "GET", target, field("x-host-header"), field("c-ip")
    answer = record["sc-status"], field("sc-bytes")
    return _entry(time, agent, *answer, field("cs(Referer)"), *where, field("time-taken") or None)
