"""The adapter for Starlette and FastAPI."""

from collections.abc import Awaitable, Callable

from .._plumbing.errors import PolicyError
from .._protocols.asgi import AsgiMiddleware
from ..policy import Policies
from ._framework import StarletteFramework
from ._tree import router_in

__all__ = ["RobotsMiddleware"]


class RobotsMiddleware(AsgiMiddleware):
    """`app.add_middleware(RobotsMiddleware, policy=policy)`, or `app = RobotsMiddleware(app, policy)`."""

    def __init__(self, app: Callable[..., Awaitable[None]], policy: Policies) -> None:
        router = router_in(app)
        if router is None:
            raise PolicyError(
                "app: no Starlette router was found behind this middleware; add it before any middleware that "
                "hides the app it wraps, or use robots_middleware.asgi.RobotsMiddleware"
            )
        super().__init__(app, policy, StarletteFramework(router, app))
