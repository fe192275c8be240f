"""Tells search engines which URLs have changed, by IndexNow."""

import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from .._plumbing.errors import PolicyError, as_strings, log
from .._plumbing.fetch import WhenBusy, fetch, retry_after
from .._plumbing.urls import routed, split_url
from .._site.settings import SiteSettings
from ._locations import Unusable, split_location
from ._options import ENDPOINT, Sitemap

BATCH = 10_000
TRIES = 3
TIMEOUT = 30

_JSON = {"Content-Type": "application/json; charset=utf-8"}
_MEANINGS = {
    400: "the request was malformed",
    403: "the key file is missing or does not hold the key; deploy indexnow_key first",
    422: "a URL is not on the host, or the key is badly formed",
    429: "there were too many requests; try again later",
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
            message = f"IndexNow answered {response.status}{_reason(response.status, response.body)}"
            raise IndexNowError(message, response.status, urls[first:], retry_after(response.headers))


def _reason(status: int, body: bytes) -> str:
    """The service's own words. Only where it gives none, what the status usually means."""
    text = body.decode("utf-8", "replace")
    with suppress(ValueError, AttributeError):
        text = ": ".join(str(value) for value in json.loads(text).values() if value)
    if words := " ".join("".join(c if c.isprintable() else " " for c in re.sub(r"<[^>]*>?", " ", text)).split()):
        return f": {words:.300}"
    return f", which usually means that {_MEANINGS[status]}" if status in _MEANINGS else ""


def check_and_submit(
    settings: SiteSettings, options: Sitemap, urls: str | Iterable[str], mount: str, endpoint: str
) -> int:
    origin, key = settings.origin, options._indexnow_key
    if origin is None or key is None:
        raise PolicyError("policy: IndexNow needs both origin= and Sitemap(indexnow_key=...)")
    if not settings.indexable:
        raise PolicyError("policy: this site has indexable=False, so its URLs are not submitted")
    if not split_url(endpoint):
        raise PolicyError(f"endpoint: expected an http or https URL, not {endpoint!r}")
    checked: dict[str, None] = {}
    for url in as_strings(urls, "urls"):
        try:
            url_origin, target = split_location(url, origin)
        except Unusable as problem:
            raise PolicyError(f"urls: {url!r:.200} is {problem}; nothing was sent") from None
        if url_origin != origin:
            raise PolicyError(f"urls: {url!r:.200} is not on {origin}; nothing was sent")
        checked[origin + target] = None
    mount = routed(mount).rstrip("/")
    if outside := [url for url in checked if not url.startswith(f"{origin}{mount}/")]:
        log.warning(
            "The key is served under %s/, so IndexNow may refuse %d URL(s), such as %s", mount, len(outside), outside[0]
        )
    # `endpoint` has its default unless the caller chose one.
    endpoint = options._indexnow_endpoint if endpoint == ENDPOINT else endpoint
    submit(list(checked), origin, mount, key, endpoint)
    return len(checked)
