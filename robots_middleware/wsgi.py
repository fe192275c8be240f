"""The adapter for any WSGI app."""

from collections.abc import Callable, Iterable

from ._known_apps import framework_of
from ._protocols.wsgi import WsgiMiddleware
from .policy import Policies

__all__ = ["RobotsMiddleware"]


class RobotsMiddleware(WsgiMiddleware):
    """`app = RobotsMiddleware(app, policy)`"""

    def __init__(self, app: Callable[..., Iterable[bytes]], policy: Policies) -> None:
        super().__init__(app, policy, framework_of(app))
