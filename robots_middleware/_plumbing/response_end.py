"""The one hook for the end of a response."""

from collections.abc import Callable

from .errors import log


class ResponseEnd:
    """An adapter sets `status` and `bytes` as the response goes out, and calls `reach` however it ends."""

    def __init__(self) -> None:
        self.callbacks: list[Callable[[ResponseEnd], object]] = []
        # It stays so if the client leaves before it is answered. nginx logs the same number.
        self.status = 499
        self.bytes: int | None = None

    def count(self, size: int) -> None:
        self.bytes = (self.bytes or 0) + size

    def reach(self, *, failed: bool = False) -> None:
        """A response can end in several ways at once, so only the first call counts."""
        while self.callbacks:
            self.status = 500 if failed else self.status
            try:
                self.callbacks.pop()(self)
            except Exception:
                log.exception("A callback at the end of a response failed")


def size_in(content_length: str | bytes | None) -> int | None:
    return int(content_length) if content_length and content_length.isascii() and content_length.isdigit() else None
