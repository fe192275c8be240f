"""Runs an app in this process, with no server."""

import asyncio
import inspect
import io
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import unquote, urlsplit

from urllib3 import HTTPHeaderDict, HTTPResponse

from .._plumbing.fetch import USER_AGENT, Fetched, Limit
from .._plumbing.reloading import Progress
from .._plumbing.urls import DEFAULT_PORTS
from .._plumbing.waiting import start

TIMEOUT = 10
LIFESPAN_SECONDS = 60
_Answer = Fetched | Exception


def is_asgi(app: Any) -> bool:
    return inspect.iscoroutinefunction(app) or inspect.iscoroutinefunction(type(app).__call__)


class RunningApp:
    def __init__(self, app: Any, mount: str) -> None:
        self._app = app
        self._mount = unquote(mount)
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
                cause = (reply.get("message") or "no reason given").strip().splitlines()[-1]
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

    def _get_each_wsgi(self, urls: deque[str], limit: Limit, give: Callable[[_Answer], None]) -> None:
        while urls:
            try:
                give(self._get_wsgi(urls.popleft(), limit))
            except Exception as error:
                give(error)

    async def _get_each_asgi(self, urls: deque[str], limit: Limit, give: Callable[[_Answer], None]) -> None:
        while urls:
            try:
                give(await self._get_asgi(urls.popleft(), limit))
            except Exception as error:
                give(error)

    def _get_wsgi(self, url: str, limit: Limit) -> Fetched:
        parts = urlsplit(url)
        environ = {
            "REQUEST_METHOD": "GET",
            "SCRIPT_NAME": self._mount.encode().decode("latin-1"),
            "PATH_INFO": unquote(parts.path).removeprefix(self._mount).encode().decode("latin-1"),
            "QUERY_STRING": parts.query,
            "SERVER_NAME": parts.hostname,
            "SERVER_PORT": str(parts.port or DEFAULT_PORTS[parts.scheme]),
            "SERVER_PROTOCOL": "HTTP/1.1",
            "REMOTE_ADDR": "127.0.0.1",
            "HTTP_HOST": parts.netloc,
            "HTTP_USER_AGENT": USER_AGENT,
            "wsgi.version": (1, 0),
            "wsgi.url_scheme": parts.scheme,
            "wsgi.input": io.BytesIO(),
            "wsgi.errors": sys.stderr,
            **dict.fromkeys(("wsgi.multithread", "wsgi.multiprocess", "wsgi.run_once"), False),
        }
        head: list[Any] = []
        body = bytearray()

        def start_response(status: str, headers: Any, exc_info: Any = None) -> Any:
            head[:] = _head(int(status[:3]), headers, limit)
            return body.extend

        chunks = self._app(environ, start_response)
        try:
            for chunk in chunks:
                body += chunk
                if head and len(body) >= head[2]:
                    break
        finally:
            if hasattr(chunks, "close"):
                chunks.close()
        return _fetched(body, *head)

    async def _get_asgi(self, url: str, limit: Limit) -> Fetched:
        parts = urlsplit(url)
        scope = {
            "type": "http",
            "asgi": {"version": "3.0"},
            "http_version": "1.1",
            "method": "GET",
            "scheme": parts.scheme,
            "root_path": self._mount,
            "path": unquote(parts.path),
            "raw_path": parts.path.encode(),
            "query_string": parts.query.encode(),
            "headers": [(b"host", parts.netloc.encode()), (b"user-agent", USER_AGENT.encode())],
            "client": ("127.0.0.1", 0),
            "server": (parts.hostname, parts.port or DEFAULT_PORTS[parts.scheme]),
            "state": dict(self._state),
        }
        inbox: asyncio.Queue[dict[str, Any]] = asyncio.Queue()
        inbox.put_nowait({"type": "http.request"})
        head: list[Any] = []
        body = bytearray()

        async def send(message: dict[str, Any]) -> None:
            if message["type"] == "http.response.start":
                texts = [
                    (name.decode("latin-1"), value.decode("latin-1")) for name, value in message.get("headers", ())
                ]
                head[:] = _head(message["status"], texts, limit)
                return
            body.extend(message.get("body", b""))
            if message.get("more_body") and len(body) >= head[2]:
                # The rest is not wanted, and may never end.
                task.cancel()
                await asyncio.sleep(0)

        task = asyncio.ensure_future(self._app(scope, inbox.get, send))
        timer = asyncio.get_running_loop().call_later(TIMEOUT, task.cancel)
        try:
            await task
        except asyncio.CancelledError:
            if not (head and len(body) >= head[2]):
                raise TimeoutError(f"no complete answer within {TIMEOUT} s") from None
        finally:
            timer.cancel()
        return _fetched(body, *head)


def _head(status: int, pairs: list[tuple[str, str]], limit: Limit) -> tuple[int, HTTPHeaderDict, int]:
    """With how many bytes of the body to read."""
    headers = HTTPHeaderDict(pairs)
    return status, headers, limit(headers) if callable(limit) else limit


def _fetched(body: bytearray, status: int, headers: HTTPHeaderDict, most: int) -> Fetched:
    if "Content-Encoding" in headers and most:
        packed = HTTPResponse(io.BytesIO(body), headers, preload_content=False, enforce_content_length=False)
        return Fetched(status, headers, packed.read(most))
    return Fetched(status, headers, bytes(body[:most]))
