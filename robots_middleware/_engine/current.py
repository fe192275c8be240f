"""What a view may ask about the request that it is serving."""

from .._plumbing.request import serving
from ..bots._catalogue import Bot
from ..bots._identify import name_given
from ..tags._merge import meta_tags


class _Html(str):
    """Jinja and Django print this without escaping it again."""

    def __html__(self) -> str:
        return self


def robots_meta() -> str:
    """The current page's directives as `<meta>` tags, for a template. Empty if there are none."""
    if (request := serving.get()) is None:
        return _Html()
    site = request.site
    marks = site.marks_for(request, "text/html", site.routing.route_marks(request))
    return _Html(meta_tags(site.tags_from(marks)))


def current_bot() -> Bot | None:
    """The bot that made the current request, or None for a person or a client that we cannot name."""
    if (request := serving.get()) is None:
        return None
    return request.bot or name_given(request.claim)
