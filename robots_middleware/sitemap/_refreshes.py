"""Carries `policy.refresh()` to the other processes that share a store.

Each call leaves a mark in the store. A mark is a time, but it is only ever compared for equality, so that a refresh
is heard however wrong one machine's clock is.
"""

import threading
from collections.abc import Iterable
from contextlib import suppress

from .._plumbing import clock
from .._plumbing.errors import log
from .._plumbing.reloading import Reloading
from .._plumbing.request import serving
from .._plumbing.responses import digest
from .._plumbing.waiting import PerProcess, Steps, is_on_a_loop
from ._stores import Store

# By the name of a source. The empty name stands for everything, the rules included.
RefreshTimes = dict[str, float]

# How long a worker goes without asking the store whether its callable rules were dropped.
ASK_SECONDS = 2.0
_PATIENCE = 0.3


class SharedRefreshes(PerProcess):
    def __init__(self, store: Store, tenant: str = "") -> None:
        """With a `tenant`, a refresh is for that one alone."""
        self._store, self._prefix = store, tenant and f"@{digest(tenant.encode())[:16]}."
        self._known: RefreshTimes = {}
        # This process's refreshes that the store does not have yet.
        self._untold: RefreshTimes = {}
        self._heard_at = 0.0
        self._asking = Reloading[RefreshTimes]("the time of the last refresh", ASK_SECONDS, hang=30)
        super().__init__()

    def _reset(self) -> None:
        self._lock = threading.Lock()
        # Whether a thread is waiting to write `_untold`, and so will take any mark that is added to it now.
        self._is_about_to_tell = False

    def for_tenant(self, tenant: str) -> "SharedRefreshes":
        return SharedRefreshes(self._store, tenant)

    def tell(self, names: Iterable[str]) -> None:
        self._untold.update(dict.fromkeys(names, clock.now()))
        if not (self._store.is_remote and (serving.get() or is_on_a_loop())):
            # A job's process may end at once, as RQ's does, and take any thread with it.
            self._tell_now()
        elif not self._is_about_to_tell:
            # A person must not wait for Redis.
            self._is_about_to_tell = True
            threading.Thread(target=self._tell_now, daemon=False).start()

    def _tell_now(self) -> None:
        try:
            with self._lock:
                self._is_about_to_tell = False
                self._write_untold()
        except ConnectionError:
            pass  # It is logged where Redis is reached.
        except OSError as error:
            log.error("Could not tell the other workers to refresh: %s", error)

    def _write_untold(self) -> None:
        for name, mark in list(self._untold.items()):
            self._known[name] = self._store.note_refresh(self._prefix + name, mark)
            if (newest := self._untold.pop(name)) != mark:
                self._untold.setdefault(name, newest)

    def refresh_times(self, names: Iterable[str]) -> RefreshTimes:
        """The latest that are known. A mark that could not be stored is tried again, so none is lost."""
        with self._lock, suppress(OSError):
            with suppress(OSError):
                self._write_untold()
            wanted = ["", *names]
            found = self._store.refreshed({"", *(self._prefix + name for name in wanted)})
            stored = {name: found[self._prefix + name] for name in wanted}
            stored[""] = max(stored[""], found[""])
            if stored[""] != self._known.get("", 0):
                self._heard_at = clock.steady()
            self._known |= stored
        return self._known | self._untold

    def heard_at(self, patience: float) -> Steps[float]:
        """When this process last heard that another had refreshed everything."""
        yield from self._asking.get(lambda: self.refresh_times(()), patience=min(patience, _PATIENCE))
        return self._heard_at
