"""The paths at which nobody is refused, whatever the rules say. The middleware, `diff` and `export` all read this."""

from collections.abc import Iterable

from .._plumbing.urls import host_of, routed, split_url, target_of


def exempt_patterns(
    *,
    owners: Iterable[str],
    licence_urls: Iterable[str],
    origin: str | None = None,
    own_files: Iterable[str] = (),
    mounts: Iterable[str] = ("",),
) -> list[str]:
    """Normalised patterns. `owners` are those of `Enforce(exempt=...)`, and `own_files` are paths below each mount."""
    files = [mount + path for mount in mounts for path in own_files]
    # A bot must be able to read the terms that shut it out.
    for url in licence_urls:
        if not (origin and (parts := split_url(url)) and host_of(parts[0]) != host_of(origin)):
            files.append(routed(target_of(url)).partition("?")[0])
    patterns = [path + ending for path in files for ending in ("$", "?")]
    return list(dict.fromkeys([*patterns, *(f"{mount}/.well-known/" for mount in mounts), *owners]))
