"""Sends a GET to an ASGI or WSGI app in this process, as a server would, and reads only as much as is wanted."""

import asyncio
import io
import sys
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from .._plumbing.urls import DEFAULT_PORTS

# The event loop holds its tasks only weakly, and an app may work on after its response has ended.
_running: set["asyncio.Future[Any]"] = set()
# How long an app has to notice that its client has left.
_GRACE = 0.1


class Reply:
    def __init__(self) -> None:
        self.status = 0
        self.headers: list[tuple[str, str]] = []
        self.body = bytearray()

    def lines(self, name: str) -> list[str]:
        """The values of the header with this lower-case name."""
        return [value for key, value in self.headers if key.lower() == name]

    def header(self, name: str) -> str:
        return ", ".join(self.lines(name))


class Get(NamedTuple):
    url: str
    # The prefix that the app is served under, percent-encoded.
    mount: str
    # By lower-case name.
    headers: Mapping[str, str]
    address: str
    # Asked once the headers are there, and after each piece of the body.
    has_enough: Callable[[Reply], bool]


def get_wsgi(app: Any, get: Get) -> Reply:
    parts, mount, reply = urlsplit(get.url), unquote(get.mount), Reply()
    environ = {
        "REQUEST_METHOD": "GET",
        "SCRIPT_NAME": mount.encode().decode("latin-1"),
        "PATH_INFO": unquote(parts.path).removeprefix(mount).encode().decode("latin-1"),
        "QUERY_STRING": parts.query,
        "SERVER_NAME": parts.hostname,
        "SERVER_PORT": str(parts.port or DEFAULT_PORTS[parts.scheme]),
        "SERVER_PROTOCOL": "HTTP/1.1",
        "REMOTE_ADDR": get.address,
        "HTTP_HOST": parts.netloc,
        **{f"HTTP_{name.upper().replace('-', '_')}": value for name, value in get.headers.items()},
        "wsgi.version": (1, 0),
        "wsgi.url_scheme": parts.scheme,
        "wsgi.input": io.BytesIO(),
        "wsgi.errors": sys.stderr,
        **dict.fromkeys(("wsgi.multithread", "wsgi.multiprocess", "wsgi.run_once"), False),
    }

    def start_response(status: str, headers: Any, exc_info: Any = None) -> Any:
        reply.status, reply.headers = int(status[:3]), list(headers)
        return reply.body.extend

    body = app(environ, start_response)
    try:
        chunks = iter(body)
        while not (reply.status and get.has_enough(reply)) and (chunk := next(chunks, None)) is not None:
            reply.body += chunk
    finally:
        if hasattr(body, "close"):
            body.close()
    return _checked(reply)


async def get_asgi(app: Any, get: Get, state: Mapping[str, Any], timeout: float | None = None) -> Reply:
    """`state` is what the app's lifespan has left for its requests."""
    parts, reply, loop = urlsplit(get.url), Reply(), asyncio.get_running_loop()
    scope = {
        "type": "http",
        "asgi": {"version": "3.0"},
        "http_version": "1.1",
        "method": "GET",
        "scheme": parts.scheme,
        "root_path": unquote(get.mount),
        "path": unquote(parts.path),
        "raw_path": parts.path.encode(),
        "query_string": parts.query.encode(),
        "headers": [(name.encode(), value.encode()) for name, value in {"host": parts.netloc, **get.headers}.items()],
        "client": (get.address, 0),
        "server": (parts.hostname, parts.port or DEFAULT_PORTS[parts.scheme]),
        "state": dict(state),
    }
    inbox: asyncio.Queue[dict[str, Any]] = asyncio.Queue()
    inbox.put_nowait({"type": "http.request"})
    over: asyncio.Future[BaseException | None] = loop.create_future()

    def finish(error: BaseException | None, *, stop_app: bool = False) -> None:
        if not over.done():
            over.set_result(error)
            if stop_app:
                # As a client that leaves would. Django cleans up after that, but not after being cancelled.
                inbox.put_nowait({"type": "http.disconnect"})
                loop.call_later(_GRACE, task.cancel)

    async def send(message: dict[str, Any]) -> None:
        if message["type"] == "http.response.start":
            reply.status = message["status"]
            reply.headers = [(n.decode("latin-1"), v.decode("latin-1")) for n, v in message.get("headers", ())]
        elif message["type"] == "http.response.body":
            reply.body += message.get("body", b"")
            if not message.get("more_body"):
                return finish(None)
        elif not reply.status:
            return None
        # A body of known length may come in one piece, and the app is then left to clean up as usual.
        if get.has_enough(reply) and (reply.body or not reply.header("content-length")):
            finish(None, stop_app=True)
            await loop.create_future()  # The app makes no more of its body while it is being stopped.
        return None

    def on_return(task: "asyncio.Future[Any]") -> None:
        _running.discard(task)
        finish(asyncio.CancelledError() if task.cancelled() else task.exception())

    _running.add(task := asyncio.ensure_future(app(scope, inbox.get, send)))
    task.add_done_callback(on_return)
    timer = timeout and loop.call_later(
        timeout, lambda: finish(TimeoutError(f"no complete answer within {timeout:g} s"), stop_app=True)
    )
    try:
        error = await over
    finally:
        if timer:
            timer.cancel()
    if reply.status >= 500 and task.done() and not task.cancelled():
        error = error or task.exception()  # Starlette sends its error page first, and then raises the cause.
    if error:
        raise error
    return _checked(reply)


def _checked(reply: Reply) -> Reply:
    if not reply.status:
        raise RuntimeError("the app returned without a response")
    return reply
