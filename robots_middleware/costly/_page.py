"""The page with the button, which a client without a pass gets in an overload."""

import base64
import hashlib
import os
import re
from html import escape

from .._plumbing.errors import PolicyError
from ._pass import NAME

# Where the form goes, with the words on its button if the owner gives any: {form} or {form:Continuer}.
_PLACE = re.compile(r"\{form(?::([^{}]+))?\}")
_MOST_BYTES = 100_000
_STYLE = (
    "body{font:1.125rem/1.5 system-ui,sans-serif;max-width:32rem;margin:12vh auto 2rem;padding:0 1.25rem}"
    "h1{font-size:1.5rem;line-height:1.25}"
    "input{font:inherit;font-weight:600;min-height:3rem;padding:0 2rem;margin:.5rem 0;cursor:pointer;"
    "color:#fff;background:#1a56c4;border:2px solid transparent;border-radius:.5rem}"
    "input:focus-visible{outline:3px solid CanvasText;outline-offset:2px}"
)
_OURS = f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>The site is busy</title>
<style>{_STYLE}</style>
<main>
<h1>The site is busy</h1>
<p>Automated programs are asking for so many pages like this one that the site has to limit them.
If you are a person, press the button to go on to your page.</p>
{{form}}
<p>A cookie then spares you this step for a few hours. It holds nothing about you.
With cookies off, press the button for each page.</p>
</main>
</html>
"""
# The form works without this. With it, the next page takes this one's place in the history, so Back passes over it.
_ON_SUBMIT = "location.replace('?'+new URLSearchParams(new FormData(this))+location.hash);return false"


class ButtonPage:
    def __init__(self, given: object) -> None:
        html = _OURS if given is None else _read(given)
        places = list(_PLACE.finditer(html))
        if len(places) != 1:
            raise PolicyError(
                "page: the HTML needs {form} exactly once, where the button goes; {form:Continuer} sets its words. "
                "For a file, give pathlib.Path(...)"
            )
        if re.search(r"(?i)<base\s[^>]*href", html):
            raise PolicyError("page: a <base href> would make the button lead elsewhere; remove it")
        (place,) = places
        self._before = (
            f'{html[: place.start()]}<form onsubmit="{_ON_SUBMIT}"><input type="hidden" name="{NAME}" value="'.encode()
        )
        # Some text browsers cannot press a <button>.
        button = f'<input type="submit" value="{escape(place[1] or "Continue")}">'
        self._after = f'">{button}</form>{html[place.end() :]}'.encode()
        # The owner's page may load its own styles and pictures.
        allowed = f"style-src {_hash_of(_STYLE)}; script-src 'unsafe-hashes' {_hash_of(_ON_SUBMIT)}"
        policy = f"default-src 'none'; {allowed}; base-uri 'none'"
        self.headers = [("Content-Security-Policy", policy)] if given is None else []

    def render(self, field: str) -> bytes:
        return self._before + escape(field).encode() + self._after


def _hash_of(code: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()}'"


def _read(given: object) -> str:
    if isinstance(given, os.PathLike):
        try:
            with open(given, encoding="utf-8-sig") as file:
                given = file.read(_MOST_BYTES + 1)
        except (OSError, UnicodeError) as error:
            cause = getattr(error, "strerror", "it is not UTF-8")
            raise PolicyError(f"page: cannot read {given}: {cause}; give a file of HTML, saved as UTF-8") from None
    if not isinstance(given, str):
        raise PolicyError(f"page: expected HTML as text, or a pathlib.Path, not {given!r:.80}")
    if len(given) > _MOST_BYTES:
        raise PolicyError("page: it is over 100,000 characters, and a flood gets it with every request; shorten it")
    return given
