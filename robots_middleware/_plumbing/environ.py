"""Reads and changes a WSGI environ or an ASGI scope. Django's requests have one or the other."""

from collections.abc import Hashable
from typing import Any


def from_wsgi_text(text: str, errors: str = "replace") -> str:
    """WSGI hands over bytes as Latin-1 text."""
    return text if text.isascii() else text.encode("latin-1", "replace").decode("utf-8", errors)


def raw_path_in(environ: dict[str, Any]) -> str:
    sent = environ.get("RAW_URI") or environ.get("REQUEST_URI") or ""
    return from_wsgi_text(sent, "surrogateescape").partition("?")[0]


def replace_query_in(environ: dict[str, Any], query: str) -> None:
    environ["QUERY_STRING"] = text = query.encode("utf-8", "surrogateescape").decode("latin-1")
    for name in environ.keys() & {"RAW_URI", "REQUEST_URI"}:
        environ[name] = environ[name].partition("?")[0] + (text and f"?{text}")


def environ_key(header: str) -> str:
    return "HTTP_" + header.upper().replace("-", "_")


def replace_header_in(environ: dict[str, Any], name: str, value: str) -> None:
    environ.pop(environ_key(name), None)
    environ.update({environ_key(name): value} if value else {})


def connection_in(environ: dict[str, Any]) -> Hashable:
    port = environ.get("REMOTE_PORT")
    return (environ.get("REMOTE_ADDR"), port) if port or "SERVER_SOFTWARE" not in environ else None


def is_sync_worker(environ: dict[str, Any]) -> bool:
    """A test client has one thread too, but no other request is waiting for it."""
    is_server = environ.get("wsgi.multiprocess") or "SERVER_SOFTWARE" in environ
    return bool(is_server and environ.get("wsgi.multithread") is False)


def replace_header_in_scope(scope: Any, name: str, value: str) -> None:
    others = [header for header in scope["headers"] if header[0].lower() != name.encode()]
    scope["headers"] = [*others, (name.encode(), value.encode())] if value else others


def connection_in_scope(scope: Any) -> Hashable:
    is_unix_socket = not scope.get("client") and (scope.get("server") or ("", 0))[1] is None
    return None if is_unix_socket else tuple(scope.get("client") or ())
