"""Calls an app in process, as a server would, with full control over what is sent."""

import asyncio
import functools
import inspect
import io
import re
import sys
import threading
import time
from html import unescape
from typing import NamedTuple
from urllib.parse import unquote, unquote_to_bytes

BROWSER = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/141.0.0.0 Safari/537.36"
GOOGLEBOT = "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)"
GPTBOT = "Mozilla/5.0 AppleWebKit/537.36 (KHTML, like Gecko); compatible; GPTBot/1.2; +https://openai.com/gptbot"
ORIGIN = "https://site.test"


class Reply(NamedTuple):
    status: int
    headers: list
    body: bytes

    def all(self, name):
        return [value for key, value in self.headers if key.lower() == name]

    def header(self, name):
        return next(iter(self.all(name)), None)

    @property
    def tags(self):
        return self.all("x-robots-tag")

    @property
    def text(self):
        return self.body.decode()

    @property
    def locs(self):
        return [unescape(loc) for loc in re.findall("<loc>(.*?)</loc>", self.text)]


@functools.cache
def server_loop():
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


class Client:
    def __init__(self, app):
        self.app = app
        self.is_asgi = inspect.iscoroutinefunction(app) or inspect.iscoroutinefunction(type(app).__call__)

    def get(self, target, agent=BROWSER, *, method="GET", mount="", scheme="http", address="127.0.0.1", **headers):
        headers = {"host": "site.test", "user_agent": agent, **headers}
        headers = {name.replace("_", "-"): value for name, value in headers.items() if value is not None}
        path, _, query = target.partition("?")
        if not self.is_asgi:
            return self._wsgi(method, mount, path, query, scheme, address, headers)
        call = self._asgi(method, mount, path, query, scheme, address, headers)
        return asyncio.run_coroutine_threadsafe(call, server_loop()).result(60)

    def _wsgi(self, method, mount, path, query, scheme, address, headers):
        environ = {
            "REQUEST_METHOD": method,
            "SCRIPT_NAME": mount,
            "PATH_INFO": unquote_to_bytes(path).decode("latin-1"),
            "QUERY_STRING": query.encode().decode("latin-1"),
            "SERVER_NAME": "internal.test",
            "SERVER_PORT": "80",
            "SERVER_PROTOCOL": "HTTP/1.1",
            "REMOTE_ADDR": address,
            "wsgi.version": (1, 0),
            "wsgi.url_scheme": scheme,
            "wsgi.input": io.BytesIO(),
            "wsgi.errors": sys.stderr,
            **dict.fromkeys(("wsgi.multithread", "wsgi.multiprocess", "wsgi.run_once"), False),
            **{"HTTP_" + name.upper().replace("-", "_"): value for name, value in headers.items()},
        }
        head, written = [], []

        def start_response(status, response_headers, exc_info=None):
            head[:] = int(status[:3]), response_headers
            return written.append

        body = self.app(environ, start_response)
        try:
            written.extend(body)
        finally:
            if hasattr(body, "close"):
                body.close()
        return Reply(*head, b"".join(written))

    async def _asgi(self, method, mount, path, query, scheme, address, headers):
        scope = {
            "type": "http",
            "asgi": {"version": "3.0"},
            "http_version": "1.1",
            "method": method,
            "scheme": scheme,
            "root_path": mount,
            "path": mount + unquote(path),
            "raw_path": (mount + path).encode(),
            "query_string": query.encode(),
            "headers": [(name.encode(), value.encode("latin-1")) for name, value in headers.items()],
            "client": (address, 1234),
            "server": ("internal.test", 80),
        }
        inbox, sent = asyncio.Queue(), []
        inbox.put_nowait({"type": "http.request"})

        async def send(message):
            sent.append(message)

        await self.app(scope, inbox.get, send)
        response_headers = [(name.decode(), value.decode("latin-1")) for name, value in sent[0]["headers"]]
        return Reply(sent[0]["status"], response_headers, b"".join(message.get("body", b"") for message in sent))


def eventually(condition, seconds=20):
    """Wait for something that happens in the background. The limit is there to end a failing test."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result
