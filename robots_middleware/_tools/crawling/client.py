"""Sends a crawler's requests, one at a time, and waits when the site asks for that."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import TypeAlias

from ..._plumbing.fetch import Fetched, Limit, WhenBusy, connections_to, fetch
from .links import resolve

TIMEOUT = 10
TRIES = 4
# As a search engine asks. Some apps give their pages only to a client that wants HTML.
ACCEPT = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"

Answer: TypeAlias = Fetched | Exception
GetEach: TypeAlias = Callable[[Sequence[str], Limit], Iterable[Answer]]


class TooBusy(Exception):
    """The site wants no more requests for now."""


def over_the_network(origin: str) -> GetEach:
    get = partial(fetch, timeout=TIMEOUT, connections=connections_to(origin), retries=WhenBusy.tries(TRIES))

    def get_each(urls: Sequence[str], limit: Limit) -> Iterator[Answer]:
        for url in urls:
            try:
                yield get(url, limit=limit, headers={"Accept": ACCEPT})
            except OSError as error:
                yield error

    return get_each


def politely(get_each: GetEach, urls: Sequence[str], limit: Limit) -> Iterator[Answer]:
    """Raises TooBusy at a 429. A running site has been waited for by then."""
    for url, answer in zip(urls, get_each(urls, limit), strict=True):
        if isinstance(answer, Fetched) and answer.status == 429:
            raise TooBusy(f"the site answers 429 for {url}")
        yield answer


def it_answers(status: int) -> str:
    hint = " (does the app accept this host? In Django, see ALLOWED_HOSTS)" if status == 400 else ""
    return f"it answers {status}{hint}"


def follow(get: Callable[[str], Answer], url: str, most: int, may_follow: Callable[[str], bool]) -> tuple[str, Answer]:
    """The last URL, and the last answer. That is a redirect if the URL may not be followed, or is one too many."""
    for _ in range(most + 1):
        answer = get(url)
        if not is_redirect(answer):
            break
        assert isinstance(answer, Fetched)
        if not may_follow(url := resolve(url, answer.headers["Location"])):
            break
    return url, answer


def is_redirect(answer: Answer) -> bool:
    return isinstance(answer, Fetched) and 300 <= answer.status < 400 and "Location" in answer.headers
