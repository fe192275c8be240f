"""The places where we step into Starlette and the frameworks built on it, for want of hooks.

They change nothing for the app, and do nothing outside a request that our middleware is serving.
"""

import sys
from functools import cache, wraps
from typing import Any

from starlette.routing import Router

from .._plumbing.request import MET, Request, serving


@cache
def observe_routers() -> None:
    """Note the scope that a router writes its match into, which middleware may have copied.

    This is done for every router, since a view may send a request of its own to any app in the process.
    """
    enter = Router.__call__

    @wraps(enter)
    async def observed(router: Router, scope: Any, receive: Any, send: Any) -> None:
        if request := serving.get():
            if not (MET in scope or _is_rebuilt(request, router, scope)):
                # A request that a view makes must leave no marks on its page.
                token = serving.set(None)
                try:
                    await enter(router, scope, receive, send)
                finally:
                    serving.reset(token)
                return
            request.matched = scope
        await enter(router, scope, receive, send)

    Router.__call__ = observed  # type: ignore[method-assign,assignment]


def _is_rebuilt(request: Request, router: Router, scope: Any) -> bool:
    """Whether the scope is the request's although it lacks our key, as when middleware makes a new one."""
    if request.matched is None and router is getattr(request.site.framework, "router", None):
        scope[MET] = None
    return MET in scope


# These two see whether a page passes a marked view's result on. They are put in place only once a page has called one.


@cache
def observe_sending(response_class: Any) -> None:
    send_response = response_class.__call__

    @wraps(send_response)
    async def observed(response: object, *arguments: Any, **named: Any) -> None:
        # Middleware may go on to send a response of its own making, so only a marked view's is noted.
        if (request := serving.get()) and any(call.result is response for call in request.calls):
            request.answer = response
        await send_response(response, *arguments, **named)

    response_class.__call__ = observed


@cache
def observe_conversion(module: str, function: str) -> None:
    """The function is the one with which a framework turns an endpoint's data into a response."""
    if (convert := getattr(sys.modules.get(module), function, None)) is None:
        return

    @wraps(convert)
    def observed(*arguments: Any, **named: Any) -> Any:
        if (request := serving.get()) and request.calls:
            request.answer = arguments[1] if arguments[1:] else named.get("response_content")
        return convert(*arguments, **named)

    setattr(sys.modules[module], function, observed)
