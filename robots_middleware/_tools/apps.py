"""An app or a policy that a command is pointed at: finding our middleware in it, and its sites."""

import importlib
import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from .._engine.hosts import Hosts
from .._plumbing.errors import PolicyError
from .._plumbing.urls import routed, split_url
from .._plumbing.waiting import run
from .._site.host_keys import check_host_key
from .._site.rules import RULES_PATIENCE
from ..policy import Policy, attach, is_policies
from .explanation import Explanation
from .running import RunningApp
from .site_view import SiteView


def hosts_of(target: Any) -> Hosts:
    """Find our middleware in an app, however it was added."""
    if isinstance(target, Policy) and len(target._engines) == 1:
        (engine,) = target._engines
        return Hosts({"*": engine}, engine.site.framework)
    if is_policies(target):
        return attach(target)
    layer = target
    for _ in range(100):
        if hasattr(layer, "_robots_hosts"):
            return layer._robots_hosts  # type: ignore[no-any-return]
        if hasattr(layer, "load_middleware"):  # Django's handlers
            return importlib.import_module("robots_middleware.django._checks").wired_hosts()  # type: ignore[no-any-return]
        if hasattr(layer, "build_middleware_stack"):  # Starlette
            layer = layer.middleware_stack or layer.build_middleware_stack()
        elif hasattr(layer, "wsgi_app") or hasattr(layer, "asgi_app"):  # Flask, Quart
            inner = getattr(layer, "wsgi_app", None) or layer.asgi_app
            layer = getattr(layer, "extensions", {}).get("robots_middleware") or inner
        else:
            layer = getattr(layer, "app", None) or getattr(layer, "application", None)
    hint = "; if it is a factory, add ()" if inspect.isfunction(target) else ""
    raise PolicyError(f"{target!r:.80} is neither a Policy nor an app that has robots_middleware wired in{hint}")


class AppTarget:
    def __init__(self, target: Any, *, host: str = "", mount: str = "") -> None:
        self.mount = routed(mount).rstrip("/")
        if type(target).__module__.startswith("dash."):
            target = target.server
        self.hosts = hosts_of(target)
        self.running = None if is_policies(target) else RunningApp(target, self.mount)
        # Set if the target is a policy whose app has marks that it cannot see. It says what to give instead.
        self.lacks_app: str | None = None
        # Set if the target is a policy, and its module has an app that lacks the middleware.
        self.unwired_app: str | None = None
        self.host = host
        self.choose = lru_cache(maxsize=1024)(self.hosts.choose)
        self._views: dict[str, SiteView] = {}
        self._shared_views: dict[object, SiteView] = {}

    @contextmanager
    def started(self) -> Iterator[None]:
        if self.running is None:
            yield
            return
        with self.running.started():
            yield

    def view(self, url: str = "") -> SiteView:
        """The site that a URL's host selects, or else the host that this target was given."""
        origin = split_url(url)
        scheme, _, host = origin[0].partition("://") if origin else ("https", "", self.host)
        return self.view_on(host, scheme)

    def view_on(self, host: str, scheme: str = "https") -> SiteView:
        if host not in self._views:
            self._views[host] = SiteView(self.choose(scheme, host), host, self.mount, self.running)
        return self._views[host]

    def shared_view(self, host: str) -> SiteView:
        """One view for all the hosts that have the same site and rules. A log may name any number of hosts."""
        host = host or self.host
        engine = self.choose("https", host)
        editor = engine.site.framework.editor
        edits = editor and run(editor.edits_for(engine.site.simulate("/", host=host), 0, RULES_PATIENCE))
        key = engine, edits and edits.host
        if key not in self._shared_views:
            self._shared_views[key] = SiteView(engine, host, self.mount, self.running)
        return self._shared_views[key]

    def views_by_key(self) -> dict[str, SiteView]:
        """A view for each key of the mapping of hosts, or for "*" alone if a host was given."""
        if self.hosts.is_open_ended:
            return {check_host_key(self.view().host): self.view()}
        if self.host or self.hosts.only:
            return {"*": self.view()}
        return {
            key: SiteView(engine, "" if "*" in key else key, self.mount, self.running)
            for key, engine in self.hosts.by_host.items()
        }

    def views(self) -> list[SiteView]:
        """Every site once, unless a host was given."""
        return list({view.engine: view for view in reversed(self.views_by_key().values())}.values())[::-1]

    def explain(self, url: str, agent: str) -> Explanation:
        return self.view(url).explain(url, agent)
