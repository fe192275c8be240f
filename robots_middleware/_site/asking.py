"""Asks the app for a page in this process, as a crawler that it has never seen would."""

import asyncio
import contextvars
from collections.abc import Callable
from concurrent.futures import Future

from .._plumbing.in_process import Get, Reply, get_asgi, get_wsgi
from .._plumbing.request import asking
from .._plumbing.sources import own_loop
from .._plumbing.urls import host_of
from .._plumbing.waiting import start
from .framework import Framework

TIMEOUT = 5.0
_HEADERS = {
    "user-agent": "Mozilla/5.0 (compatible; robots-middleware)",
    "accept": "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8",
}
# An app may trust loopback and private addresses. This one is public, but retired, so that it is nobody's.
_ADDRESS = "192.88.99.1"


def ask(
    framework: Framework,
    origin: str,
    mount: str,
    path: str,
    has_enough: Callable[[Reply], bool],
    loop: asyncio.AbstractEventLoop | None,
    *,
    inline: bool = False,
) -> Future[Reply]:
    """`path` is the public one. A view on a thread cannot be stopped, so wait for the result no longer than TIMEOUT.

    With `inline`, a WSGI app runs on the caller's thread.
    """
    host = framework.accepted_host(host_of(origin))
    get = Get(f"{origin.partition('://')[0]}://{host}{path}", mount, _HEADERS, _ADDRESS, has_enough)
    app, is_asgi = framework.entry(loop)
    # A new context, so that the app sees nothing of the request that made us ask.
    context = contextvars.Context()
    context.run(asking.set, True)
    if is_asgi:
        work = get_asgi(app, get, framework.state)
        return context.run(asyncio.run_coroutine_threadsafe, work, loop or own_loop.get())
    if not (inline or framework.must_load_inline()):
        return start(lambda: context.run(get_wsgi, app, get))
    done: Future[Reply] = Future()
    token = asking.set(True)
    try:
        done.set_result(get_wsgi(app, get))
    except Exception as error:
        done.set_exception(error)
    finally:
        asking.reset(token)
    return done


def reply_in(asked: Future[Reply]) -> Reply | None:
    """None if the app failed, is overloaded, or has not answered."""
    reply = asked.result() if asked.done() and not asked.cancelled() and not asked.exception() else None
    return reply if reply and reply.status < 500 and reply.status not in (408, 429) else None
