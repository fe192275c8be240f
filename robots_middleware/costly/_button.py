"""The way past: what follows a press of the button. The app sees the URL and the Referer that the person first sent.

The button is a GET form with no action, so the browser keeps the path and the fragment, and a proxy that allows only
GET lets it through. With cookies on, the pass moves into a cookie and the URL is made clean again. With cookies off,
the page is served under the URL that holds the pass.
"""

from contextlib import suppress

from .._plumbing.request import Request
from .._plumbing.responses import Response, notice, uncached
from .._plumbing.urls import host_of, normalize, split_url
from . import _pass
from ._options import Costly

# The cookie's value until the button is pressed. If it comes back, cookies are on.
_NOT_YET = "new"
# The start of the name of a cookie that carries the first Referer over the redirect to the clean URL.
_REFERER_COOKIE, _REFERER_SECONDS = "robots_from_", 20


def page_with_button(request: Request, costly: Costly, retry_after: int) -> Response:
    headers = [("Retry-After", str(retry_after)), _pass.set_cookie(_pass.NAME, _NOT_YET), *costly._page.headers]
    return uncached(request, 429, "text/html; charset=utf-8", costly._page.render(_pass.field_for(request)), headers)


def take_press_from_url(request: Request, costly: Costly) -> None:
    """Before anything else reads the query, so that no pattern and no view ever sees our field."""
    rest, press = _pass.split_off(request.query)
    if press:
        # Elsewhere, the field would only be a way to hide a query from a proxy's rules.
        is_ours = costly._covers(f"{request.path}?{normalize(press.query)}" if press.query else request.path)
        request.replace_query(press.query if is_ours else rest)
        request.press = press if is_ours else press._replace(pass_text="")
        # No shared cache may keep a page under a URL that holds a pass.
        request.more_headers = [("Cache-Control", "private, no-store")]


def has_pass(request: Request) -> bool:
    """For a GET of a costly URL. It gives the app the first Referer, if the request follows a press."""
    press: _pass.Press | None = request.press
    if press and _pass.is_pass(press.pass_text, request.user_agent):
        if _is_from_our_page(request):
            request.replace_header("referer", press.referer)
        request.more_headers = [*request.more_headers, _pass.set_cookie(_pass.NAME, press.pass_text)]
        return True
    if not _pass.is_pass(_pass.cookie_in(request, _pass.NAME), request.user_agent):
        return False
    if (kept := _pass.cookie_in(request, _referer_cookie(request))) is not None:
        with suppress(ValueError):
            request.replace_header("referer", _pass.unpack(kept))
    return True


def redirect_to_clean_url(request: Request) -> Response | None:
    """None unless the button has been pressed with cookies on."""
    press: _pass.Press | None = request.press
    if not (press and _pass.is_pass(press.pass_text, request.user_agent) and _pass.cookie_in(request, _pass.NAME)):
        return None
    if not request.user_agent.startswith("Mozilla/"):
        return None  # A text browser would show the page that it already has for that URL, which is the button.
    headers = [("Location", _pass.same_page(request)), _pass.set_cookie(_pass.NAME, press.pass_text)]
    if _is_from_our_page(request):
        headers.append(_pass.set_cookie(_referer_cookie(request), _pass.pack(press.referer), _REFERER_SECONDS))
    return notice(request, 302, "Your page is on its way.", *headers)


def _referer_cookie(request: Request) -> str:
    """A browser sends the same Referer after a redirect, so only that one request, in that one tab, has this name."""
    return f"{_REFERER_COOKIE}{_pass.checksum(request.target() + request.header('referer')):x}"


def _is_from_our_page(request: Request) -> bool:
    """A link on another site must not choose the Referer that the view sees."""
    if site := request.header("sec-fetch-site"):
        return site == "same-origin"
    referer = split_url(request.header("referer"))
    own_origins = request.origin(), request.site.settings.origin
    return referer is None or any(origin and host_of(origin) == host_of(referer[0]) for origin in own_origins)
