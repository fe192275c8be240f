"""Turns the text of a log's fields into entries. Every layout's fields go by the names of nginx's variables."""

import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import lru_cache, partial
from itertools import repeat
from operator import add, itemgetter
from typing import Any, TypeAlias

from ..._plumbing.request import MAX_USER_AGENT
from ..._plumbing.signer import claim_of
from ..._plumbing.urls import host_of, split_url, target_of

# The time, claim, status, bytes, Referer, method, target, host, client's address and seconds taken. The host and
# the seconds are None where the layout has none. A plain tuple, since millions are made.
Entry: TypeAlias = tuple[float, str, int, int, str, str, str, str | None, str, float | None]
Column: TypeAlias = Sequence[Any]

# Starts the name of a variable that holds all or part of the time, in the strftime format that follows.
STRFTIME = "strftime "
_MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split()  # noqa: SIM905
# A leap second is the sixtieth.
_INTO_HOUR = {f"{minute:02}:{second:02}": minute * 60 + second for minute in range(60) for second in range(61)}
_LAST_SECOND = 32_503_680_000  # of the year 2999
_ESCAPE = re.compile(rb"\\(?:x([0-9A-Fa-f]{2})|u00([0-7][0-9A-Fa-f])|([\\\"/tnr]))")
_UNITS = {"h": 3600, "m": 60, "s": 1, "ms": 1e-3, "us": 1e-6, "\xb5s": 1e-6, "ns": 1e-9}
_WITH_UNIT = re.compile(r"([\d.]+)([a-z\xb5]+)")
# After a combined line, as ingress-nginx and Traefik add it, and as nginx's own guides do.
_ADDED_DURATION = re.compile(r"^ \d+ (\d{1,9}\.\d+) \[| (\d{1,9})ms\s*$| (?:rt|request_time)=\"?(\d{1,9}\.\d+)")
ADDED_SIGNER = ' signer="'
_ADDED_ADDRESS = re.compile(r' "((?=[^"]*[.:])[0-9A-Fa-f.:]{3,45})[,"]')


@lru_cache(maxsize=4096)
def _hour(text: str, zone: str) -> float:
    day, month, year, hour = int(text[:2]), _MONTHS.index(text[3:6].title()) + 1, int(text[7:11]), int(text[12:])
    offset = int(zone[:3]) * 3600 + int(zone[0] + zone[3:]) * 60
    return _checked(datetime(year, month, day, hour, tzinfo=UTC).timestamp() - offset)


def _checked(when: float) -> float:
    if not 0 <= when < _LAST_SECOND:
        raise ValueError("not a plausible time")
    return when


def _in_utc(moment: datetime) -> float:
    return _checked(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())


def time_in(text: str) -> float:
    if ":" in text:
        return _in_utc(datetime.fromisoformat(text.replace("/", "-")))
    when = float(text)
    # Milliseconds or nanoseconds, as Cloudflare and Caddy can be set to write.
    return _checked(when / (1e9 if when > 1e17 else 1e6 if when > 1e14 else 1e3 if when > 1e11 else 1))


def _times(column: Column) -> Column:
    if column[0][2:3] != "/":
        return list(map(time_in, column))
    # 01/Nov/2026:14:30:05 +0200
    hours, minutes, zones = (map(itemgetter(part), column) for part in (slice(14), slice(15, 20), slice(-5, None)))
    return list(map(add, map(_hour, hours, zones), map(_INTO_HOUR.__getitem__, minutes)))


def _whole_numbers(column: Column, below: int) -> Column:
    try:
        numbers = list(map(int, column))
    except ValueError:
        numbers = [0 if text in ("", "-") else int(text) for text in column]
    if min(numbers) < 0 or max(numbers) >= below:
        raise ValueError("not a plausible number")
    return numbers


def _seconds(text: str, unit: float) -> float | None:
    if text in ("", "-", "-1"):
        return None
    if text[-1] == "s":
        seconds = sum(float(number) * _UNITS[name] for number, name in _WITH_UNIT.findall(text))
    else:
        # A list has a time for each upstream that was tried, or for each stage.
        seconds = unit * sum(float(part) for part in re.split("[ ,:]+", text) if part not in ("-", "-1"))
    return seconds if 0 <= seconds < 1e9 else None


def _durations(column: Column, unit: float) -> Column:
    return list(map(_seconds, column, repeat(unit)))


def _time_taken(column: Column) -> Column:
    """CloudFront gives seconds with a fraction, and IIS whole milliseconds."""
    return _durations(column, 1 if "." in "".join(column) else 1e-3)


def _caddy_durations(column: Column) -> Column:
    """Seconds have a fraction. Whole numbers are milliseconds, or nanoseconds if even the least is in the thousands."""
    if not all(map(str.isdecimal, column)):
        return _durations(column, 1)
    return _durations(column, 1e-9 if min(map(int, column)) >= 5000 else 1e-3)


def _added_duration(rest: str) -> float | None:
    found = _ADDED_DURATION.search(rest)
    return found and (int(found[2]) / 1000 if found[2] else float(found[1] or found[3]))


# For each column, the variables that can fill it, the best first. Text needs no function to read it.
_SOURCES: dict[str, dict[str, Callable[[Column], Column] | None]] = {
    "time": dict.fromkeys(["time_local", "time_iso8601", "msec", "time"], _times),
    "agent": {"http_user_agent": None},
    "signer": {"http_signature_agent": None},
    "status": {"status": partial(_whole_numbers, below=1000)},
    "bytes": dict.fromkeys(["body_bytes_sent", "bytes_sent"], partial(_whole_numbers, below=10**15)),
    "referer": {"http_referer": None},
    "method": {"request_method": None},
    "target": dict.fromkeys(["request_uri", "uri", "document_uri"]),
    "query": dict.fromkeys(["args", "query_string"]),
    "host": dict.fromkeys(["host", "http_host", "server_name"]),
    "address": dict.fromkeys(["client_ip", "remote_addr"]),
    "forwarded": dict.fromkeys(
        ["http_cf_connecting_ip", "http_x_forwarded_for", "proxy_add_x_forwarded_for", "http_x_real_ip"]
    ),
    "seconds": {
        "request_time": partial(_durations, unit=1),
        "nanoseconds": partial(_durations, unit=1e-9),
        "microseconds": partial(_durations, unit=1e-6),
        "milliseconds": partial(_durations, unit=1e-3),
        "whole_seconds": partial(_durations, unit=1),
        "upstream_response_time": partial(_durations, unit=1),
        "stage_times": partial(_durations, unit=1),
        "time_taken": _time_taken,
        "caddy_duration": _caddy_durations,
    },
    "rest": {"added_fields": None},
}
VARIABLES = frozenset(name for sources in _SOURCES.values() for name in sources)


class Layout:
    """Reads columns of text that have these variables, in this order. With `escaped`, a backslash starts an escape."""

    def __init__(self, variables: Sequence[str], *, escaped: bool = False) -> None:
        self._escaped = escaped
        self._sources = {
            column: (variables.index(name), sources[name])
            for column, sources in _SOURCES.items()
            if (name := next(filter(variables.__contains__, sources), None))
        }
        self._time_parts = {
            place: name.removeprefix(STRFTIME) for place, name in enumerate(variables) if name.startswith(STRFTIME)
        }

    def has(self, column: str) -> bool:
        return column in self._sources or (column == "time" and bool(self._time_parts))

    def entries(self, texts: list[Column]) -> list[Entry]:
        """Raises ValueError if any row cannot be read. It works a column at a time, which is the quicker way."""
        try:
            found = self._columns(texts)
        except (LookupError, OverflowError) as error:
            raise ValueError(repr(error)) from None
        absent = {"agent": "", "status": 0, "bytes": 0, "referer": "", "method": "GET", "target": ""}
        columns = (found.get(name) or repeat(value) for name, value in {**absent, "host": None, "address": ""}.items())
        return list(zip(found["time"], *columns, found.get("seconds") or repeat(None), strict=False))

    def _columns(self, texts: list[Column]) -> dict[str, Column]:
        found: dict[str, Column] = {}
        for column, (place, read) in self._sources.items():
            if read is None and self._escaped and "\\" in "".join(texts[place]):
                texts[place] = list(map(_unescape, texts[place]))
            found[column] = read(texts[place]) if read else texts[place]
        if "time" not in found:
            parts = zip(*(texts[place] for place in self._time_parts), strict=True)
            shape = " ".join(self._time_parts.values())
            found["time"] = [_in_utc(datetime.strptime(" ".join(each), shape)) for each in parts]
        if any(rests := found.get("rest", ())):
            found.setdefault("seconds", list(map(_added_duration, rests)))
            found.setdefault("forwarded", [match[1] if match else "" for match in map(_ADDED_ADDRESS.match, rests)])
        if ADDED_SIGNER in "".join(rests):
            found["signer"] = [rest.partition(ADDED_SIGNER)[2].rpartition('"')[0] for rest in rests]
        if "signer" in found:
            found["agent"] = [
                claim_of(agent[:MAX_USER_AGENT], s) for agent, s in zip(found["agent"], found["signer"], strict=True)
            ]
        if "forwarded" in found:
            found["address"] = list(map(_client, found["forwarded"], found.get("address") or repeat("")))
        if "query" in found:
            found["target"] = list(map(_with_query, found["target"], found["query"]))
        targets = found["target"]
        if not (min(targets).startswith("/") and max(targets).startswith("/")):
            urls = list(map(split_url, targets))
            hosts = found.get("host") or repeat(None)
            found["host"] = [host or (url and host_of(url[0])) or host for host, url in zip(hosts, urls, strict=False)]
            found["target"] = [target_of(target) if url else target for target, url in zip(targets, urls, strict=True)]
        return found


def _client(forwarded: str, address: str) -> str:
    """Anyone can send such a header. The comma keeps that address from being verified, while it still counts as one."""
    client = forwarded.partition(",")[0]
    return address if client in ("", "-", address) else f"{client},"


def _with_query(path: str, query: str) -> str:
    return path if query in ("", "-") or "?" in path else f"{path}?{query.removeprefix('?')}"


def _unescape(text: str) -> str:
    def byte(escape: re.Match[bytes]) -> bytes:
        digits = escape[1] or escape[2]
        return bytes.fromhex(digits.decode()) if digits else escape[3].translate(bytes.maketrans(b"tnr", b"\t\n\r"))

    return _ESCAPE.sub(byte, text.encode(errors="surrogateescape")).decode(errors="surrogateescape")
