"""Runs an app in this process, with no server."""

import asyncio
import inspect
import io
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from urllib3 import HTTPHeaderDict, HTTPResponse

from .._plumbing.fetch import USER_AGENT, Fetched, Limit
from .._plumbing.reloading import Progress
from .._plumbing.waiting import start
from .crawling.client import ACCEPT
from .in_process import Get, Reply, get_asgi, get_wsgi

TIMEOUT = 10
LIFESPAN_SECONDS = 60
_Answer = Fetched | Exception
_NICEGUI_ADVICE = "it needs ui.run(). Add NiceGUI to a FastAPI app with ui.run_with(app), and give that app."


def is_asgi(app: Any) -> bool:
    return inspect.iscoroutinefunction(app) or inspect.iscoroutinefunction(type(app).__call__)


class RunningApp:
    def __init__(self, app: Any, mount: str) -> None:
        self._app = app
        self._mount = mount
        self._state: dict[str, Any] = {}
        self.loop: asyncio.AbstractEventLoop | None = None

    @contextmanager
    def started(self) -> Iterator[None]:
        """An ASGI app goes through its lifespan, because that is where it opens its database."""
        if not is_asgi(self._app):
            yield
            return
        loop = self.loop = asyncio.new_event_loop()
        stopped = start(loop.run_forever)
        events: asyncio.Queue[dict[str, Any]] = asyncio.Queue()
        replies: asyncio.Queue[dict[str, Any]] = asyncio.Queue()

        async def lifespan() -> None:
            # An app that has no lifespan says so by raising.
            with suppress(Exception):
                await self._app(
                    {"type": "lifespan", "asgi": {"version": "3.0"}, "state": self._state}, events.get, replies.put
                )
            for _ in range(2):
                replies.put_nowait({"type": "unsupported"})

        async def tell(event: str) -> None:
            await events.put({"type": f"lifespan.{event}"})
            reply = await replies.get()
            if reply["type"].endswith(".failed"):
                message = (reply.get("message") or "no reason given").strip()
                cause = _NICEGUI_ADVICE if "ui.run" in message else message.splitlines()[-1]
                raise RuntimeError(f"the app's {event} failed: {cause}")

        try:
            asyncio.run_coroutine_threadsafe(lifespan(), loop)
            asyncio.run_coroutine_threadsafe(tell("startup"), loop).result(LIFESPAN_SECONDS)
            try:
                yield
            finally:
                asyncio.run_coroutine_threadsafe(tell("shutdown"), loop).result(LIFESPAN_SECONDS)
        finally:
            loop.call_soon_threadsafe(loop.stop)
            with suppress(TimeoutError):
                stopped.result(TIMEOUT)
                loop.close()
            self.loop = None

    def get_each(self, urls: Sequence[str], limit: Limit) -> list[_Answer]:
        """They are handed over together, since waking another thread for each would cost more than most pages do."""
        pending, answers, progress = deque(urls), list[_Answer](), Progress()

        def give(answer: _Answer) -> None:
            answers.append(answer)
            progress.count += 1

        if self.loop is None:
            work = start(lambda: self._get_each_wsgi(pending, limit, give))
        else:
            work = asyncio.run_coroutine_threadsafe(self._get_each_asgi(pending, limit, give), self.loop)
        if not progress.outlasts(work, TIMEOUT * 1.1):
            work.result()
            return answers
        # A thread cannot be stopped, so the rest get another.
        pending.clear()
        answered = [*answers, TimeoutError(f"no complete answer within {TIMEOUT} s")][: len(urls)]
        return answered + self.get_each(urls[len(answered) :], limit) if urls[len(answered) :] else answered

    def _get(self, url: str, limit: Limit) -> Get:
        def has_enough(reply: Reply) -> bool:
            # An empty body is never enough, since a page may yet fail as it begins.
            return len(reply.body) >= max(limit(HTTPHeaderDict(reply.headers)) if callable(limit) else limit, 1)

        return Get(url, self._mount, {"user-agent": USER_AGENT, "accept": ACCEPT}, "127.0.0.1", has_enough)

    def _get_each_wsgi(self, urls: deque[str], limit: Limit, give: Callable[[_Answer], None]) -> None:
        while urls:
            try:
                give(_fetched(get_wsgi(self._app, self._get(urls.popleft(), limit)), limit))
            except Exception as error:
                give(error)

    async def _get_each_asgi(self, urls: deque[str], limit: Limit, give: Callable[[_Answer], None]) -> None:
        while urls:
            try:
                reply = await get_asgi(self._app, self._get(urls.popleft(), limit), self._state, TIMEOUT)
                give(_fetched(reply, limit))
            except Exception as error:
                give(error)


def _fetched(reply: Reply, limit: Limit) -> Fetched:
    headers = HTTPHeaderDict(reply.headers)
    most = limit(headers) if callable(limit) else limit
    if "Content-Encoding" in headers and most:
        packed = HTTPResponse(io.BytesIO(reply.body), headers, preload_content=False, enforce_content_length=False)
        return Fetched(reply.status, headers, packed.read(most))
    return Fetched(reply.status, headers, bytes(reply.body[:most]))
