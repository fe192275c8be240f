"""The origin of a request, for a policy that has none, unless it is only a proxy's name for this server."""

import ipaddress
from functools import lru_cache

from .errors import log
from .request import Request
from .urls import split_host

_PROXY_HEADERS = ("x-forwarded-for", "x-forwarded-proto", "x-forwarded-host", "x-real-ip", "forwarded", "via")
_PRIVATE_ENDINGS = (".internal", ".local", ".localdomain", ".svc", ".consul")


def is_internal(name: str) -> bool:
    """Whether it is an IP address, or a name that no public site has."""
    return "." not in name or name.endswith(_PRIVATE_ENDINGS) or name.rpartition(".")[2].isdigit()


def public_origin(request: Request) -> str | None:
    if not is_upstream_name(request):
        return request.origin()
    _explain_once()
    return None


def is_upstream_name(request: Request) -> bool:
    """Unless it is told otherwise, nginx sends the address that it connects to as Host, and so do other proxies."""
    name, port = split_host(request.host()) or ("", None)
    try:
        address = ipaddress.ip_address(name.strip("[]"))
    except ValueError:
        address = None
    if not (name and is_internal(name)):
        return False
    server_name, server_port = request.server_address()
    if name in ("localhost", "127.0.0.1") and server_name == "127.0.0.1" and port and str(port) != server_port:
        return False  # A developer's own proxy, which has passed on the Host that it was sent.
    # With no header of its own, nginx still shows by its HTTP/1.0. A developer's curl or test client does not.
    is_proxied = request.is_http_1_0() or any(map(request.header, _PROXY_HEADERS))
    return is_proxied or bool(address and address.is_private and not address.is_loopback)


@lru_cache(maxsize=1)
def _explain_once() -> None:
    log.error(
        "The Host header holds this server's internal name, which is of no use to a crawler, so no sitemap is served "
        "or advertised. Set Policy(origin='https://your.site')."
    )
