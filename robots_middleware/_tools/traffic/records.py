"""Lines that name their fields: JSON, and the W3C format of IIS and CloudFront."""

import csv
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import unquote

from .fields import VARIABLES, time_in

# The keys that stand for each variable in the logs of Caddy, Traefik, Cloudflare, Google Cloud, Envoy, CloudFront, IIS
# and `log_visit`, and in the usual JSON formats for nginx. A variable's own name is a key too.
_KEYS = {
    "time": "time ts timestamp @timestamp timestamp(ms) start_time EdgeEndTimestamp time-local",
    "time_iso8601": "StartUTC StartLocal EdgeStartTimestamp",
    "date": "date date-local",
    "http_user_agent": "user_agent userAgent useragent agent ua request.headers.User-Agent request_User-Agent "
    "ClientRequestUserAgent httpRequest.userAgent cs(User-Agent) user-agent",
    "http_signature_agent": "signer signature_agent signature-agent request.headers.Signature-Agent "
    "request_Signature-Agent RequestHeaders.signature-agent",
    "status": "DownstreamStatus EdgeResponseStatus httpRequest.status response_code status_code sc-status",
    "body_bytes_sent": "bytes size DownstreamContentSize EdgeResponseBytes httpRequest.responseSize sc-bytes",
    "http_referer": "referer referrer http_referrer request.headers.Referer request_Referer ClientRequestReferer "
    "httpRequest.referer cs(Referer) cs(Referrer)",
    "request_method": "method request.method RequestMethod ClientRequestMethod httpRequest.requestMethod cs-method",
    "request_uri": "request.uri RequestPath ClientRequestURI httpRequest.requestUrl x-envoy-origin-path",
    "uri": "path url ClientRequestPath cs-uri-stem",
    "args": "query request_query cs-uri-query",
    "host": "vhost authority :authority request.host RequestHost ClientRequestHost x-host-header",
    "server_name": "cs-host cs(Host)",
    "client_ip": "request.client_ip",
    "remote_addr": "address ip remote_ip request.remote_ip ClientHost ClientIP httpRequest.remoteIp c-ip",
    "http_x_forwarded_for": "x_forwarded_for request.headers.X-Forwarded-For x-forwarded-for",
    "request_time": "seconds httpRequest.latency",
    "nanoseconds": "Duration OriginResponseTime",
    "milliseconds": "TimeTakenMS OriginResponseDurationMs",
    "time_taken": "time-taken",
    "request": "request",
}
_VARIABLE_OF = {name: name for name in VARIABLES} | {key: name for name, keys in _KEYS.items() for key in keys.split()}
# Any other log's `duration` could be in any unit.
_DURATION_BESIDE = {"request.uri": "caddy_duration", "response_code": "milliseconds"}
# These leave the key out if a client sent no User-Agent.
_OMIT_EMPTY_KEYS = {"request.uri", "RequestPath", "httpRequest.requestUrl"}
_JSON_START = re.compile(r'[^"]*?(?=\{\s*")')
_CONSOLE_TIME = re.compile(r"(?:^|[|:] +)(\d[^\t|]*)\t")
_decode = json.JSONDecoder(parse_float=str, parse_int=str).raw_decode

Record = dict[str, str]


def json_record(line: str) -> Record | None:
    """Nested keys are joined with dots. None if the line has no JSON object."""
    if not (start := _JSON_START.match(line)):
        return None
    values, end = _decode(line, start.end())
    if '{"' in line[end:]:
        raise ValueError("a second object would be lost")
    record = dict(_flattened(values))
    # Caddy's console encoder has the time and the logger before the object.
    if "ts" not in record and "\thttp.log." in start[0] and (time := _CONSOLE_TIME.search(start[0])):
        record |= {"ts": time[1], "logger": "http.log." + start[0].partition("\thttp.log.")[2]}
    return _from_cloudfront(record) if "cs-uri-stem" in record else record


def _flattened(values: Mapping[str, Any], above: str = "") -> Iterator[tuple[str, str]]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{above}{key}.")
        else:
            yield above + key, ",".join(map(str, value)) if isinstance(value, list) else str(value or "")


def w3c_record(line: str, names: list[str]) -> Record:
    if "\t" in line:
        return _from_cloudfront(dict(zip(names, line.split("\t"), strict=False)))
    record = dict(zip(names, next(csv.reader([line], delimiter=" ")), strict=True))
    if " " not in record.get("cs(User-Agent)", " "):
        # IIS writes a space as "+". A real one comes before a bot's URL, and after a space or a bracket.
        record["cs(User-Agent)"] = re.sub(r"(?<![(+])\+", " ", record["cs(User-Agent)"])
    return record


def _from_cloudfront(record: Record) -> Record:
    # That host is CloudFront's own name for the site.
    record = {key: unquote(value) for key, value in record.items() if key != "cs(Host)"}
    if " " not in record.get("cs(User-Agent)", " "):  # Older logs encode it twice.
        record["cs(User-Agent)"] = unquote(record["cs(User-Agent)"])
    return record


def variables_in(record: Record) -> Record:
    """Empty for a record that is no request, or is of a later format of `log_visit`."""
    is_other_logger = "request.uri" in record and not record.get("logger", "http.log.access").startswith("http.log.a")
    if is_other_logger or ("refused" in record and record.get("format", "1") != "1"):
        return {}
    found = {_VARIABLE_OF[key]: value for key, value in record.items() if key in _VARIABLE_OF}
    if (date := found.pop("date", "")) and len(found.get("time", "")) < len("0000-00-00T00:00"):
        found["time"] = f"{date} {found['time']}" if ":" in found.get("time", "") else found.get("time", date)
    if len(request := found.pop("request", "").split()) == 3:
        found["request_method"], found["request_uri"], _ = request
    if "duration" in record:
        found |= {name: record["duration"] for key, name in _DURATION_BESIDE.items() if key in record}
    if (
        "EdgeStartTimestamp" in record
        and "EdgeEndTimestamp" in record
        and found.keys().isdisjoint(["milliseconds", "nanoseconds"])
    ):
        found["request_time"] = f"{time_in(record['EdgeEndTimestamp']) - time_in(record['EdgeStartTimestamp']):f}"
    if "refused" in record and record.get("signer"):  # `log_visit` has the bare host.
        found["http_signature_agent"] = f"https://{record['signer']}"
    if "request.uri" in record:  # Caddy logs every header.
        found.setdefault("http_signature_agent", "")
    if not _OMIT_EMPTY_KEYS.isdisjoint(record):
        found.setdefault("http_user_agent", "")
    return found
