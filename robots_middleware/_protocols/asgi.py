"""The ASGI middleware."""

import asyncio
from collections.abc import Awaitable, Callable

from .._plumbing.errors import PolicyError
from .._plumbing.request import SEEN_KEY, serving
from .._plumbing.response_end import ResponseEnd, size_in
from .._plumbing.responses import Response
from .._plumbing.signer import claim_of
from .._plumbing.waiting import run_async
from .._site.framework import Framework
from ..policy import Policies, attach
from .asgi_request import AsgiRequest, Message, OrdinaryRequest, Receive, Send, translate


class AsgiMiddleware:
    def __init__(self, app: Callable[..., Awaitable[None]], policy: Policies, framework: Framework) -> None:
        self.app = app
        # FastAPI(root_path=...) replaces the server's, but only once the request has passed us.
        self._own_mount = app.root_path if hasattr(app, "include_router") and hasattr(app, "root_path") else ""
        self._framework, self._is_new = framework, True
        self._takes_short_path = False
        self._robots_hosts = attach(policy, framework)

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._pass_on(scope, receive, send)
        user_agent = host = signer = b""
        for name, value in scope["headers"]:
            # Repeated headers are joined, as a WSGI server joins them.
            if name == b"user-agent":
                user_agent = user_agent + b"," + value if user_agent else value
            elif name == b"host":
                host = host + b"," + value if host else value
            elif name == b"signature-agent":
                signer = signer or value
        hosts = self._robots_hosts
        engine = hosts.only or hosts.at_hand(host)
        if (
            engine
            and self._takes_short_path
            and user_agent in engine.browsers
            and not (signer or scope.get("query_string") or scope.get("root_path") or SEEN_KEY in scope)
            and (path := engine.match_ordinary_path(scope["path"]))
        ):
            ordinary, scope[SEEN_KEY] = OrdinaryRequest(), None  # type: ignore[call-arg]
            ordinary.native, ordinary.given_path, ordinary.send = scope, path.string, send
            ordinary.engine, ordinary.site, ordinary.user_agent_as_sent = engine, engine.site, user_agent
            ordinary.path_marks = engine.path_marks[path.lastindex or 0]
            token = serving.set(ordinary)
            try:
                return await self.app(scope, receive, ordinary.send_ordinary)
            finally:
                serving.reset(token)
                ordinary.let_go()

        if self._is_new:
            self._is_new, self._takes_short_path = False, not self._own_mount
            self._framework.routing.before_serving()
        request = translate(scope, self._own_mount, user_agent)
        if user_agent and not signer:  # This saves a second pass over the headers.
            request.claim = claim_of(request.user_agent, "")
        if engine is None:
            request.loop = self._framework.loop = _running_loop()
            engine = await run_async(hosts.for_request(request, host))
        request.engine, request.site, request.send = engine, engine.site, send
        if tell_outer_layer := scope.setdefault(SEEN_KEY, None):
            tell_outer_layer(engine)
        if (own := engine.decide(request)) is not None and not isinstance(own, Response):
            request.loop = self._framework.loop = asyncio.get_running_loop()
            own = await run_async(own)
        if own is None and user_agent and not request.bot:
            engine.note_user_agent(request, user_agent)
        if end := request.end:
            request.send = _followed(send, end)

        token = serving.set(request)
        try:
            if request.apps_robots_txt:
                # With one of these, the app would send its file's name and not its text.
                extensions = {name: value for name, value in scope.get("extensions", {}).items() if "send" not in name}
                await self.app({**scope, "extensions": extensions}, receive, _AddingToRobotsTxt(request).send)
            elif own is None:
                await self.app(scope, receive, request.send_tagged)
            else:
                request.is_ours = True
                await _send_own(own, request.send_tagged)
        except Exception:
            if end:
                end.reach(failed=True)
            raise
        finally:
            serving.reset(token)
            if request.on_start:
                request.response_started()
            if end:
                end.reach()
            request.let_go()

    async def _pass_on(self, scope: Message, receive: Receive, send: Send) -> None:
        self._framework.loop = _running_loop()
        if scope["type"] == "lifespan":
            try:
                self._framework.on_start()
            except PolicyError as error:
                # A server takes a mere exception to mean that the app has no lifespan, and carries on.
                await receive()
                await send({"type": "lifespan.startup.failed", "message": f"PolicyError: {error}"})
                raise
        await self.app(scope, receive, send)


class _AddingToRobotsTxt:
    """Keeps the start of the app's answer to robots.txt, until it is known whether another takes its place."""

    def __init__(self, request: AsgiRequest) -> None:
        self._request = request
        self._kept: list[Message] | None = []
        self._body = bytearray()

    async def send(self, message: Message) -> None:
        request, kept, file = self._request, self._kept, self._request.apps_robots_txt
        if kept is None or not (kept or message["type"] == "http.response.start"):
            return await (asyncio.sleep(0) if request.is_ours else request.send_tagged(message))
        kept.append(message if kept else {**message, "headers": list(message.get("headers", ()))})
        self._body += message.get("body", b"")
        head = kept[0]["status"], [(n.decode("latin-1"), v.decode("latin-1")) for n, v in kept[0]["headers"]]
        if (kept[1:] and not message.get("more_body")) or file.has_enough(*head, len(self._body)):
            self._kept = None
            if own := await run_async(file.replacement(*head, bytes(self._body))):
                request.is_ours = True
                return await _send_own(own, request.send_tagged)
            for each in kept:
                await request.send_tagged(each)
        return None


def _running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:  # under Trio
        return None


async def _send_own(response: Response, send: Send) -> None:
    headers = [(name.lower().encode(), value.encode("latin-1")) for name, value in response.headers]
    await send({"type": "http.response.start", "status": response.status, "headers": headers})
    if not isinstance(response.body, bytes):
        for chunk in response.body:
            await send({"type": "http.response.body", "body": chunk, "more_body": True})
            # `send` waits only for a slow reader. Other requests need their turn beside a fast one too.
            await asyncio.sleep(0)
    await send({"type": "http.response.body", "body": response.body if isinstance(response.body, bytes) else b""})


def _followed(send: Send, end: ResponseEnd) -> Send:
    declared_size = None

    async def send_counted(message: Message) -> None:
        nonlocal declared_size
        try:
            await send(message)
        except OSError:
            end.reach()  # The client has left. What the app makes of that is no failure of the page.
            raise
        kind = message["type"]
        if kind == "http.response.start":
            end.status = message["status"]
            lengths = (value for name, value in message.get("headers", ()) if name.lower() == b"content-length")
            declared_size = size_in(next(lengths, None))
            return
        if kind == "http.response.body":
            end.count(len(message.get("body", b"")))
        elif kind in ("http.response.pathsend", "http.response.zerocopysend"):
            end.bytes = declared_size
        else:
            return
        # The app may go on, with background tasks, after its response has ended.
        if not message.get("more_body"):
            end.reach()

    return send_counted
