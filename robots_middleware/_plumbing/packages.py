"""Tells a project's own code from that of the packages that it has installed."""

import re
import sys
from functools import lru_cache


@lru_cache(maxsize=1024)
def installed_package(module: str | None) -> str | None:
    """The module's top-level package, if pip has installed it. A project's own files give None."""
    file = getattr(sys.modules.get(module or ""), "__file__", None) or ""
    return module.partition(".")[0] if module and re.search(r"[\\/](?:site|dist)-packages[\\/]", file) else None
