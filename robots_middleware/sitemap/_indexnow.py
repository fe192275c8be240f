"""Tells search engines which URLs have changed, by IndexNow."""

from collections.abc import Sequence

ENDPOINT = "https://api.indexnow.org/indexnow"
BATCH = 10_000
TRIES = 3
TIMEOUT = 30

_JSON = {"Content-Type": "application/json; charset=utf-8"}
_MEANINGS = {
    400: "the request was malformed",
    403: "the key file is missing or does not hold the key; deploy indexnow_key first",
    422: "a URL is not on the host, or the key is badly formed",
    429: "too many requests; try again later",
}


class IndexNowError(Exception):
    """`status` is None if there was no answer. `unsent` holds the URLs that have yet to be accepted.

    `retry_after` is the seconds that the service asked us to wait, if it did.
    """

    def __init__(
        self, message: str, status: int | None = None, unsent: Sequence[str] = (), retry_after: float | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        self.unsent = list(unsent)
        self.retry_after = retry_after


def submit(urls: Sequence[str], origin: str, mount: str, key: str, endpoint: str) -> None:
    # Imported here, so that a site which submits nothing never loads urllib3.
    from .._plumbing.fetch import WhenBusy, fetch, retry_after

    about: dict[str, object] = {
        "host": origin.partition("://")[2],
        "key": key,
        "keyLocation": f"{origin}{mount}/{key}.txt",
    }
    for first in range(0, len(urls), BATCH):
        try:
            response = fetch(
                endpoint,
                json=about | {"urlList": urls[first : first + BATCH]},
                headers=_JSON,
                limit=1000,
                timeout=TIMEOUT,
                retries=WhenBusy.tries(TRIES),
            )
        except OSError as error:
            raise IndexNowError(f"IndexNow could not be reached: {error}", None, urls[first:]) from error
        if response.status not in (200, 202):
            message = f"IndexNow answered {response.status}: {_MEANINGS.get(response.status, 'an unexpected status')}"
            raise IndexNowError(message, response.status, urls[first:], retry_after(response.headers))
