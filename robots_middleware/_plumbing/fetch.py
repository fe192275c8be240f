"""Outgoing HTTP requests, limited in size and in total time."""

import http.client
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self, TypeAlias
from urllib.parse import unquote, urljoin, urlsplit
from urllib.request import getproxies, proxy_bypass

import urllib3
from urllib3 import HTTPHeaderDict

from . import clock
from .waiting import start

USER_AGENT = "robots-middleware"
LONGEST_PAUSE = 30


class Fetched(NamedTuple):
    status: int
    headers: HTTPHeaderDict
    body: bytes


# How many bytes of a body to read, or a function that tells that from its headers.
Limit: TypeAlias = int | Callable[[HTTPHeaderDict], int]


def retry_after(headers: Mapping[str, str]) -> float | None:
    """In seconds, whether the header gives those or a date."""
    try:
        return urllib3.Retry().parse_retry_after(headers.get("Retry-After", ""))
    except urllib3.exceptions.InvalidHeader:
        return None


class WhenBusy(urllib3.Retry):
    """Tries again after a 429, or a 503 with Retry-After. An answer that asks for a long wait is returned."""

    RETRY_AFTER_STATUS_CODES = frozenset([429, 503])

    @classmethod
    def tries(cls, count: int) -> "WhenBusy":
        never = {"connect": False, "read": False, "other": 0}
        return cls(status=count - 1, status_forcelist=[429], allowed_methods=None, raise_on_status=False, **never)  # type: ignore[arg-type]

    def increment(self, *args: Any, **details: Any) -> Self:
        if (response := details.get("response")) and (retry_after(response.headers) or 0) > LONGEST_PAUSE:
            raise urllib3.exceptions.MaxRetryError(details["_pool"], "")
        return super().increment(*args, **details)

    def sleep(self, response: urllib3.BaseHTTPResponse | None = None) -> None:
        asked = retry_after(response.headers) if response else None
        time.sleep(1 if asked is None else asked)


class _FinalResponse(http.client.HTTPResponse):
    """Python reads past "100 Continue", but takes "103 Early Hints" for the answer."""

    def _read_status(self) -> tuple[str, int, str]:
        version, status, reason = super()._read_status()  # type: ignore[misc]
        return version, 100 if 101 < status < 200 else status, reason


def _reading_to_the_final_response(pool: Any) -> Any:
    connection = type(pool.ConnectionCls.__name__, (pool.ConnectionCls,), {"response_class": _FinalResponse})
    return type(pool.__name__, (pool,), {"ConnectionCls": connection})


_POOLS = {
    "http": _reading_to_the_final_response(urllib3.HTTPConnectionPool),
    "https": _reading_to_the_final_response(urllib3.HTTPSConnectionPool),
}


def connections_to(url: str, most: int = 1) -> urllib3.PoolManager:
    """Through the proxy that the environment names, if it names one."""
    parts = urlsplit(url)
    proxy = getproxies().get(parts.scheme)
    if not proxy or proxy_bypass(parts.netloc):
        manager = urllib3.PoolManager(maxsize=most)
    else:
        proxy = proxy if "://" in proxy else f"http://{proxy}"
        login = urllib3.make_headers(proxy_basic_auth=unquote(urllib3.util.parse_url(proxy).auth or "") or None)
        manager = urllib3.ProxyManager(proxy, proxy_headers=login, maxsize=most)
    manager.pool_classes_by_scheme = _POOLS
    return manager


def fetch(
    url: str,
    *,
    limit: Limit,
    timeout: float,
    json: object = None,
    headers: Mapping[str, str] | None = None,
    https_redirects: int = 0,
    retries: WhenBusy | None = None,
    connections: urllib3.PoolManager | None = None,
) -> Fetched:
    """GET the URL, or POST `json` to it. The body is cut after `limit` bytes. Any failure is an OSError.

    A redirect is returned as it is, unless it leads to an https URL and `https_redirects` allows one more.
    """
    total = timeout + (int(retries.status or 0) * LONGEST_PAUSE if retries else 0)
    deadline = clock.monotonic() + total

    def exchange(url: str, hops: int) -> Fetched:
        if not url.lower().startswith(("http://", "https://")):
            raise OSError(f"unknown url type: {url:.100}")
        response = (connections or connections_to(url)).request(
            "GET" if json is None else "POST",
            url,
            json=json,
            headers={"User-Agent": USER_AGENT, **(headers or {})},
            timeout=timeout,
            retries=retries or False,
            redirect=False,
            preload_content=False,
        )
        body, most = bytearray(), limit(response.headers) if callable(limit) else limit
        try:
            while len(body) < most and (chunk := response.read1(min(most - len(body), 65536))):
                body += chunk
                if clock.monotonic() > deadline:
                    raise TimeoutError
        finally:
            if connections is None or not response.closed:
                response.close()
            response.release_conn()
        location = urljoin(url, response.get_redirect_location() or "") if hops else url
        if location != url and location.startswith("https://"):
            return exchange(location, hops - 1)
        return Fetched(response.status, response.headers, bytes(body))

    try:
        # A socket's timeout starts again with every byte, so the total is kept from another thread.
        return start(lambda: exchange(url, https_redirects)).result(total)
    except (TimeoutError, urllib3.exceptions.ReadTimeoutError):
        raise TimeoutError(f"no complete answer within {total:g} s") from None
    except (urllib3.exceptions.HTTPError, ValueError) as error:
        raise OSError(str(error.__cause__ or error)) from error
