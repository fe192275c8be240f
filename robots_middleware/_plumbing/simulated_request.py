"""Requests for the tools to judge."""

from urllib.parse import unquote

from .request import Request
from .urls import below_mount, routed, target_of


class SimulatedRequest(Request):
    """A request that nobody sent, or one that is read from a log."""

    def __init__(
        self, url: str, user_agent: str = "", mount: str = "", host: str = "", method: str = "GET", address: str = ""
    ) -> None:
        path, _, query = routed(target_of(url)).partition("?")
        below = below_mount(mount, path)
        super().__init__(None, unquote(mount) if below != path else "", unquote(below), query, user_agent)
        self._host, self._method, self._address = host, method, address

    def method(self) -> str:
        return self._method

    def host(self) -> str:
        return self._host

    def client_address(self) -> str:
        return self._address
