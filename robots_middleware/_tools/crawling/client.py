"""Sends a crawler's requests, one at a time, and waits when the site asks for that."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeAlias

from ..._plumbing.fetch import Fetched, Limit, connections_to, fetch, retry_after
from .links import resolve

TIMEOUT = 10
TRIES = 4
LONGEST_PAUSE = 60
# As a search engine asks. Some apps give their pages only to a client that wants HTML.
ACCEPT = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"

Answer: TypeAlias = Fetched | Exception
GetEach: TypeAlias = Callable[[Sequence[str], Limit], Iterable[Answer]]


class TooBusy(Exception):
    """The site wants no more requests for now."""


def over_the_network(origin: str) -> GetEach:
    connection = connections_to(origin)

    def get_each(urls: Sequence[str], limit: Limit) -> Iterator[Answer]:
        for url in urls:
            try:
                yield fetch(url, limit=limit, timeout=TIMEOUT, connections=connection, headers={"Accept": ACCEPT})
            except OSError as error:
                yield error

    return get_each


def politely(get_each: GetEach, urls: Sequence[str], limit: Limit) -> Iterator[Answer]:
    """Raises TooBusy if waiting does not help."""
    for url, answer in zip(urls, get_each(urls, limit), strict=True):
        tries = 1
        while isinstance(answer, Fetched) and _asks_to_wait(answer):
            asked = retry_after(answer.headers)
            pause = 2 ** (tries - 1) if asked is None else asked
            if tries == TRIES or pause > LONGEST_PAUSE:
                if answer.status != 429:
                    break
                raise TooBusy(f"the site answers 429 for {url}")
            time.sleep(pause)
            (answer,) = get_each([url], limit)
            tries += 1
        yield answer


def _asks_to_wait(response: Fetched) -> bool:
    return response.status == 429 or (response.status == 503 and "Retry-After" in response.headers)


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
