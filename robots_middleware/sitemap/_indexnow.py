"""Tells search engines which URLs have changed, by IndexNow."""

import time
from collections.abc import Sequence

ENDPOINT = "https://api.indexnow.org/indexnow"
BATCH = 10_000
TRIES = 3
LONGEST_PAUSE = 30

_JSON = {"Content-Type": "application/json; charset=utf-8"}
_MEANINGS = {
    400: "the request was malformed",
    403: "the key file is missing or does not hold the key; deploy indexnow_key first",
    422: "a URL is not on the host, or the key is badly formed",
    429: "too many requests; try again later",
}


class IndexNowError(Exception):
    """`status` is None if there was no answer. `unsent` holds the URLs that have yet to be accepted."""

    def __init__(self, message: str, status: int | None = None, unsent: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.status = status
        self.unsent = list(unsent)


def submit(urls: Sequence[str], host: str, key: str, key_location: str, endpoint: str) -> None:
    from .._base.fetch import fetch

    for first in range(0, len(urls), BATCH):
        batch = {
            "host": host,
            "key": key,
            "keyLocation": key_location,
            "urlList": urls[first : first + BATCH],
        }
        for tries_left in reversed(range(TRIES)):
            try:
                response = fetch(endpoint, limit=1000, timeout=30, json=batch, headers=_JSON)
            except OSError as error:
                raise IndexNowError(f"IndexNow could not be reached: {error}", None, urls[first:]) from error
            if response.status in (200, 202):
                break
            asked = response.headers.get("Retry-After", "")
            pause = int(asked) if asked.isdecimal() else 1
            if not (response.status == 429 and tries_left and pause <= LONGEST_PAUSE):
                meaning = _MEANINGS.get(response.status, "an unexpected status")
                raise IndexNowError(f"IndexNow answered {response.status}: {meaning}", response.status, urls[first:])
            time.sleep(pause)
