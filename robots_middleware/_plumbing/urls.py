"""Spellings of paths, hosts and origins.

A *target* is a path with its query. It has two normal forms. `normalize` gives the one of RFC 9309, which
keeps `%3A` apart from `:`. `routed` also merges the spellings that a server decodes to the same path, and is
what a policy matches against. In both, a literal `*` or `$` is escaped, so only patterns hold those two.
"""

import re
from urllib.parse import quote, unquote

from .errors import PolicyError

PATH_DELIMITERS = "/!&'()+,:;=@[]"
DEFAULT_PORTS = {"http": 80, "https": 443}
# Stands in while a sitemap is built for a policy with no origin, and gives way to each request's own.
# It is long so that a file still keeps to its byte limit afterwards.
UNKNOWN_ORIGIN = f"https://{'x' * 57}.origin.invalid"

# Those that a path keeps as they are, in every spelling.
PLAIN_CHARACTERS = r"[A-Za-z0-9/._~!&'()+,:;=@-]"
is_plain_path = re.compile(f"/(?!/){PLAIN_CHARACTERS}*").fullmatch
_is_normal = re.compile(r"[A-Za-z0-9/._~!&'()+,:;=@?-]*").fullmatch
_plain_url = re.compile(r"(?:https?://[^/?#;]*+)?+(/[A-Za-z0-9/._~!&'()+,:;=@?-]*+)").fullmatch
_ESCAPE = re.compile(r"%[0-9A-Fa-f]{2}")
_UNRESERVED = frozenset("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._~")
_LONE_SURROGATE = re.compile("[\ud800-\udc7f\udd00-\udfff]")
_HOST = re.compile(r"((?:[a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}|\[[0-9a-f:.]{2,45}\])\.?(?::([0-9]{1,5}))?")
_ABSOLUTE = re.compile(r"(https?)://([^/?#]*)(.*)", re.IGNORECASE | re.DOTALL)


def percent_encode(text: str, safe: str) -> str:
    """Encode as UTF-8. Bytes that `surrogateescape` kept come out as those bytes."""
    return quote(_LONE_SURROGATE.sub("\ufffd", text), safe=safe, errors="surrogateescape")


def decode_escapes(text: str, characters: frozenset[str] = _UNRESERVED) -> str:
    """Decode the escapes of these characters, and write the others in upper case."""

    def replace(escape: re.Match[str]) -> str:
        character = chr(int(escape[0][1:], 16))
        return character if character in characters else escape[0].upper()

    return _ESCAPE.sub(replace, text)


def normalize(text: str) -> str:
    if _is_normal(text):
        return text
    return decode_escapes(percent_encode(text, PATH_DELIMITERS + "?%"))


def encode_path(decoded: str) -> str:
    """The routed form of a path that the server has already decoded."""
    # Werkzeug routes //admin to the view for /admin.
    return "/" + percent_encode(decoded.lstrip("/"), PATH_DELIMITERS)


def routed(target: str) -> str:
    if is_plain_path(target):
        return target
    path, _, query = target.partition("?")
    path = path if is_plain_path(path) else encode_path(unquote(path))
    return f"{path}?{normalize(query)}" if query else path


def normal_target(url: str) -> str:
    """The path and query of a path or a whole URL, as RFC 9309 compares them."""
    plain = _plain_url(url)
    return plain[1] if plain else normalize(target_of(url))


def target_of(url: str) -> str:
    """The path and query of a path or a whole URL, however malformed."""
    url = url.partition("#")[0]
    if not url.startswith("/"):
        url = re.sub(r"^(?:[A-Za-z][A-Za-z0-9+.-]*://)?[^/?;]*", "", url)
    return url if url.startswith("/") else "/" + url


def split_host(host: str) -> tuple[str, int | None] | None:
    """The name in lower case and the port, or None if this is not a host."""
    match = _HOST.fullmatch(host.lower()) if len(host) <= 260 and host.isascii() else None
    if match is None:
        return None
    port = int(match[2]) if match[2] else None
    return (match[1], port) if port is None or 0 < port < 65536 else None


def ascii_host(host: str) -> str:
    """An international name as a browser puts it in a Host header; empty if it cannot be written so."""
    if host.isascii():
        return host
    import idna  # Only for international names.

    name, colon, port = host.partition(":")
    try:
        # Not `idna.encode`, which refuses names that browsers accept, such as those with an emoji or an underscore.
        labels = idna.uts46_remap(name, std3_rules=False).split(".")
    except idna.IDNAError:
        return ""
    return (
        ".".join(label if label.isascii() else f"xn--{label.encode('punycode').decode()}" for label in labels)
        + colon
        + port
    )


def make_origin(scheme: str, host: str) -> str | None:
    parts = split_host(host)
    if parts is None or scheme not in DEFAULT_PORTS:
        return None
    name, port = parts
    return f"{scheme}://{name}" if port in (None, DEFAULT_PORTS[scheme]) else f"{scheme}://{name}:{port}"


def split_url(url: str) -> tuple[str, str] | None:
    """The origin of an absolute http(s) URL and whatever follows it, or None."""
    match = _ABSOLUTE.fullmatch(url)
    origin = match and make_origin(match[1].lower(), ascii_host(match[2]))
    return (origin, match[3]) if match and origin else None


def host_of(origin: str) -> str:
    return origin.partition("://")[2]


def check_origin(value: object) -> str:
    parts = split_url(value.strip()) if isinstance(value, str) else None
    if parts is None:
        raise PolicyError(f"origin: expected a scheme and host such as 'https://example.com', not {value!r}")
    if parts[1] not in ("", "/"):
        raise PolicyError(
            f"origin: {value!r} goes on after the host; use {parts[0]!r}, "
            "and give a mount prefix to the server (root_path or SCRIPT_NAME)"
        )
    return parts[0]


def below_mount(mount: str, path: str) -> str:
    """The path without the mount prefix, if it has it. ASGI servers differ on that."""
    mount = mount.rstrip("/")
    return path[len(mount) :] if f"{path}/".startswith(f"{mount}/") else path
