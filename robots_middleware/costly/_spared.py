"""The requests that the button would be of no use to, going by their headers."""

from .._plumbing.request import Request

# What a client accepts first if it is a feed reader, or a page that loads one of its parts.
_NOT_PAGES = (
    *("application/rss", "application/atom", "application/feed", "application/rdf", "text/calendar"),
    *("text/event-stream", "text/css", "image/"),
)


def cannot_press_the_button(request: Request, *, is_program: bool) -> bool:
    """`is_program` is whether its User-Agent says so."""
    header = request.header
    accept, destination = header("accept"), header("sec-fetch-dest")
    if destination not in ("", "document") or accept.startswith(_NOT_PAGES) or request.user_agent.startswith("git/"):
        return True
    if (is_program or "text/html" not in accept) and header("authorization"):
        return True
    if destination:
        return False
    # Over plain HTTP, browsers send no Sec-Fetch-Dest. These tell a page's script from a link that is followed.
    if header("hx-request") or header("turbo-frame") or header("x-requested-with") == "XMLHttpRequest":
        return True
    # A browser always gives its languages. wget and axios give none, and Node's fetch gives "*".
    is_from_a_script = "text/html" not in accept and (header("referer") or accept.startswith("application/json"))
    return bool(is_from_a_script) and header("accept-language") not in ("", "*")
