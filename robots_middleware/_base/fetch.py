"""One outgoing HTTP request, limited in size and in total time. Redirects are left to the caller."""

import http.client
import time
import urllib.request
from email.message import Message
from typing import NamedTuple

from .steps import start

USER_AGENT = "robots-middleware"


class Fetched(NamedTuple):
    status: int
    headers: Message
    body: bytes


def fetch(url: str, *, limit: int, timeout: float, json: bytes | None = None) -> Fetched:
    """GET the URL, or POST `json` to it. The body is cut after `limit` bytes. Any failure is an OSError."""
    deadline = time.monotonic() + timeout

    def exchange() -> Fetched:
        # With these handlers alone, no other scheme is opened and every status is returned as it is.
        opener = urllib.request.OpenerDirector()
        opener.add_handler(urllib.request.ProxyHandler())
        opener.add_handler(urllib.request.HTTPHandler())
        opener.add_handler(urllib.request.HTTPSHandler())
        opener.add_handler(urllib.request.UnknownHandler())
        request = urllib.request.Request(url, json, {"User-Agent": USER_AGENT})
        if json is not None:
            request.add_header("Content-Type", "application/json; charset=utf-8")
        with opener.open(request, timeout=timeout) as response:
            body = bytearray()
            while len(body) < limit and (chunk := response.read1(min(limit - len(body), 65536))):
                body += chunk
                if time.monotonic() > deadline:
                    raise TimeoutError
            if len(body) < limit and response.length:
                raise ConnectionError("the response was cut short")
            return Fetched(response.status, response.headers, bytes(body))

    try:
        # A socket's timeout starts again with every byte, so the total is kept from another thread.
        return start(exchange).result(timeout)
    except TimeoutError:
        raise TimeoutError(f"no complete answer within {timeout:g} s") from None
    except (http.client.HTTPException, ValueError) as error:
        raise OSError(f"not a usable HTTP exchange: {error!r}") from error
