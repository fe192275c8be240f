"""The decorator that lists a view or a router."""

from collections.abc import Callable
from datetime import date
from typing import Any, TypeVar, overload

from .._plumbing.errors import PolicyError
from .._site.routes import Listing
from ..tags._marker import Marker
from ._entries import Url

T = TypeVar("T")


@overload
def in_sitemap(view: T, /) -> T: ...
@overload
def in_sitemap(
    *,
    lastmod: date | None = None,
    changefreq: str | None = None,
    priority: float | None = None,
    params: Callable[[], Any] | None = None,
) -> Marker: ...
def in_sitemap(
    view: Any = None,
    /,
    *,
    lastmod: date | None = None,
    changefreq: str | None = None,
    priority: float | None = None,
    params: Callable[[], Any] | None = None,
) -> Any:
    """List a view in the sitemap, or all the pages of a router.

    For a route with arguments, `params` yields a mapping of them for each page.
    """
    if params is not None and not callable(params):
        raise PolicyError(f"params: expected a function that yields each page's arguments, not {params!r:.80}")
    checked = Url("/", lastmod=lastmod, changefreq=changefreq, priority=priority)
    marker = Marker(listing=Listing(checked.lastmod, checked.changefreq, checked.priority, params))
    return marker if view is None else marker(view)
