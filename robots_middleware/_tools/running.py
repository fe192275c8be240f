"""Runs an app in this process, with no server."""

import asyncio
import inspect
import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import unquote, urlsplit

from urllib3 import HTTPHeaderDict

from .._plumbing.fetch import USER_AGENT, Fetched
from .._plumbing.urls import DEFAULT_PORTS
from .._plumbing.waiting import start

TIMEOUT = 10
LIFESPAN_SECONDS = 60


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

    def get(self, url: str, limit: int) -> Fetched:
        if self.loop is None:
            return start(lambda: self._get_wsgi(url, limit)).result(TIMEOUT)
        return asyncio.run_coroutine_threadsafe(self._get_asgi(url, limit), self.loop).result(TIMEOUT + 1)

    def _get_wsgi(self, url: str, limit: int) -> Fetched:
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
            head[:] = int(status[:3]), headers
            return body.extend

        chunks = self._app(environ, start_response)
        try:
            for chunk in chunks:
                body += chunk
                if len(body) >= limit:
                    break
        finally:
            if hasattr(chunks, "close"):
                chunks.close()
        return Fetched(head[0], HTTPHeaderDict(head[1]), bytes(body))

    async def _get_asgi(self, url: str, limit: int) -> Fetched:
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
        head: dict[str, Any] = {}
        body = bytearray()

        async def send(message: dict[str, Any]) -> None:
            if message["type"] == "http.response.start":
                head.update(message)
            elif len(body) < limit:
                body.extend(message.get("body", b""))
            elif inbox.empty():
                inbox.put_nowait({"type": "http.disconnect"})

        await asyncio.wait_for(self._app(scope, inbox.get, send), TIMEOUT)
        headers = [(name.decode("latin-1"), value.decode("latin-1")) for name, value in head.get("headers", ())]
        return Fetched(head["status"], HTTPHeaderDict(headers), bytes(body))
