"""Outgoing HTTP requests, limited in size and in total time."""

import time
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import urljoin, urlsplit
from urllib.request import getproxies, proxy_bypass

import urllib3
from urllib3 import HTTPHeaderDict

from .steps import start

USER_AGENT = "robots-middleware"


class Fetched(NamedTuple):
    status: int
    headers: HTTPHeaderDict
    body: bytes


def connections_to(url: str, most: int = 1) -> urllib3.PoolManager:
    """Through the proxy that the environment names, if it names one."""
    parts = urlsplit(url)
    proxy = getproxies().get(parts.scheme)
    if not proxy or proxy_bypass(parts.netloc):
        return urllib3.PoolManager(maxsize=most)
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    login = urllib3.make_headers(proxy_basic_auth=urllib3.util.parse_url(proxy).auth)
    return urllib3.ProxyManager(proxy, proxy_headers=login, maxsize=most)


def fetch(
    url: str,
    *,
    limit: int,
    timeout: float,
    json: object = None,
    headers: Mapping[str, str] | None = None,
    https_redirects: int = 0,
    retries: urllib3.Retry | bool = False,
    connections: urllib3.PoolManager | None = None,
) -> Fetched:
    """GET the URL, or POST `json` to it. The body is cut after `limit` bytes. Any failure is an OSError.

    A redirect is returned as it is, unless it leads to an https URL and `https_redirects` allows one more.
    """
    deadline = time.monotonic() + timeout

    def exchange(url: str, hops: int) -> Fetched:
        if not url.lower().startswith(("http://", "https://")):
            raise OSError(f"unknown url type: {url:.100}")
        response = (connections or connections_to(url)).request(
            "GET" if json is None else "POST",
            url,
            json=json,
            headers={"User-Agent": USER_AGENT, **(headers or {})},
            timeout=timeout,
            retries=retries,
            redirect=False,
            preload_content=False,
        )
        body = bytearray()
        try:
            while len(body) < limit and (chunk := response.read1(min(limit - len(body), 65536))):
                body += chunk
                if time.monotonic() > deadline:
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
        return start(lambda: exchange(url, https_redirects)).result(timeout)
    except TimeoutError:
        raise TimeoutError(f"no complete answer within {timeout:g} s") from None
    except (urllib3.exceptions.HTTPError, ValueError) as error:
        raise OSError(str(error.__cause__ or error)) from error
