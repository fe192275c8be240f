"""The two places where we step into Starlette and FastAPI, which have no hook for either.

Both change nothing for the app, and do nothing outside a request that our middleware is serving.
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


@cache
def observe_fastapi_results() -> None:
    """Note the data that an endpoint returns. Only an app in which one view calls a marked view comes to need this."""
    routing: Any = sys.modules.get("fastapi.routing")
    if (serialize := getattr(routing, "serialize_response", None)) is None:
        return

    @wraps(serialize)
    def observed(**arguments: Any) -> Any:
        if (request := serving.get()) and request.calls:
            request.answer = arguments.get("response_content")
        return serialize(**arguments)

    routing.serialize_response = observed
