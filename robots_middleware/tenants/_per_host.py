"""What the owner gives in place of a policy."""

from collections.abc import Callable
from typing import Any
from weakref import WeakSet

from .._engine.hosts import Hosts
from .._plumbing.errors import PolicyError, check_number
from .._plumbing.urls import ascii_host, host_of, split_host
from .._site.framework import Framework
from ..policy import HostsSource, Policy
from ._tenants import Tenants


class PerHost(HostsSource):
    """A policy for each host. The function is sync or async, and gets the host in lower case, without its port.

    It is asked again `ttl` seconds later, in the background.
    """

    def __init__(self, function: Callable[[str], Any], *, ttl: float = 60) -> None:
        if not callable(function):
            raise PolicyError(f"function: expected one that takes a host and returns a Policy, not {function!r:.80}")
        self._function, self._ttl = function, check_number(ttl, "ttl", 0)
        # One for each app that it has been given to.
        self._apps: WeakSet[Tenants] = WeakSet()
        # For each store that a tenant has, what makes its `SharedRefreshes` for a host.
        self._stores: dict[object, Callable[[str], Any]] = {}

    def __deepcopy__(self, memo: object) -> "PerHost":
        return self

    def refresh(self, *hosts: str) -> None:
        """Ask about these hosts again at their next request, and drop their sitemaps. With no host, all of them."""
        names = list(map(_name_of, hosts))
        for app in list(self._apps):
            app.refresh(names)
        for refreshes_for in list(self._stores.values()):
            for name in names or [""]:
                refreshes_for(name).tell([""])

    def _attach(self, framework: Framework) -> Hosts:
        self._apps.add(tenants := Tenants(self._function, self._ttl, framework, self._adopt))
        return tenants

    def _adopt(self, policy: Policy) -> None:
        """Tenants share a store, but not their refreshes."""
        settings = policy._settings
        if settings.shared_refreshes:
            refreshes_for = self._stores.setdefault(settings.store_as_given, settings.shared_refreshes.for_tenant)
            settings.shared_refreshes = refreshes_for(_name_of(host_of(settings.origin or "")))


def _name_of(host: object) -> str:
    if not (parts := isinstance(host, str) and split_host(ascii_host(host.strip()))):
        raise PolicyError(f"hosts: expected a host such as 'shop.example', with no scheme or path, not {host!r:.80}")
    return parts[0]
