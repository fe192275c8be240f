"""The adapter for any ASGI app."""

from collections.abc import Awaitable, Callable

from ._known_apps import framework_of
from ._protocols.asgi import AsgiMiddleware
from .policy import Policies

__all__ = ["RobotsMiddleware"]


class RobotsMiddleware(AsgiMiddleware):
    """`app = RobotsMiddleware(app, policy)`"""

    def __init__(self, app: Callable[..., Awaitable[None]], policy: Policies) -> None:
        super().__init__(app, policy, framework_of(app))
