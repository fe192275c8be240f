"""Takes people's addresses and secrets out of the text that a report repeats from a log."""

import re
from functools import lru_cache

_IPV4 = r"(?:(?<!\d)|(?<=%\d\d))\d{1,3}(?:(?:\.|%2[Ee])\d{1,3}){3}(?!\d)"
# Files have such names too: logo@2x.png, jquery@3.6.0.min.js.
_EMAIL = r"[\w.+-]{1,64}(?:@|%40)(?:[\w-]++\.)+(?!(?i:m?js|css|map|png|jpe?g|gif|svg|webp|avif)\b)[A-Za-z]{2,}+(?!\.\w)"
_IPV6_PART = r"(?:[0-9A-Fa-f]{0,4}(?::|%3[Aa]))"
_WHOLE = re.compile(f"{_EMAIL}|{_IPV4}|{_IPV6_PART}{{3,}}[0-9A-Fa-f]*|[0-9A-Fa-f]{{4}}::[0-9A-Fa-f]*")
# Of a line that was not understood, also whatever stands before its time, a first field, which may be a person's host
# name, a query, and an address that is cut short or is part of a name.
_POSSIBLE = re.compile(
    "|".join(
        [
            r"^.*?(?= \[\d\d/)|^[\w-]+(?:\.[\w-]+)+|(?<=\?)[^\s\"]+",
            r"(?i:pass|token|secret|sid|session|key|auth|cookie)[\w-]*\"?\s*[:=]\s*\"?[^\"\t]*",
            _WHOLE.pattern,
            r"\d{1,3}(?:-\d{1,3}){3}|\d+\.\d+\.\d*",
            f"{_IPV6_PART}{{2,}}[0-9A-Fa-f]*",
        ]
    )
)

# Four small numbers are a version, in a path that speaks of such things.
_VERSION = re.compile(r"1?\d(?:\.\d\d?){3}")
_ABOUT_VERSIONS = re.compile(
    r"(?i)download|release|version|package|/dist/|/docs?/|/v\d|\.(?:zip|gz|exe|msi|dmg|whl|js)$"
)
# What follows such a segment is a secret, however short it is.
_AFTER_A_HINT = re.compile(
    r"(?i)(/(?:[a-z_-]*reset[a-z_-]*|tokens?|invit[a-z]+|verify|confirm|activate|unsubscribe)/).+"
)
# A query that has slipped into the path.
_VALUE = re.compile(r"(?:(?<==)|(?<=%3[Dd]))[^/;&]+")
# Hexadecimal digits or a UUID; a long number; a long word with scattered digits; a word longer than any language's.
_TOKEN = re.compile(
    r"(?i)(?=[a-f-]*\d)(?:[0-9a-f]{12}|[0-9a-f]{8}-[0-9a-f]{4}-)|[0-9a-f]{16}|\d{9}"
    r"|(?=[a-z]*\d+[a-z]+\d+[a-z])[a-z0-9]{16}|[a-z]{32}"
)
_CHANGE_OF_KIND = re.compile(r"(?<=[a-z])[A-Z]|(?<=[A-Z]{2})[a-z]|(?<=[A-Za-z])\d|(?<=\d)[A-Za-z]")
# Hiding too much costs little here.
_SHORT_TOKEN = re.compile(r"(?=.*\d[A-Za-z])(?=.*[a-z])(?=.+[A-Z])[A-Za-z0-9]{6,}")
_HIDDEN = "[hidden]"


def without_addresses(text: str) -> str:
    return _WHOLE.sub(_HIDDEN, text)


def looks_like_a_secret(segment: str) -> bool:
    """Random text changes between digits, small letters and capitals far more often than words do."""
    changes = len(_CHANGE_OF_KIND.findall(segment))
    return bool(_TOKEN.search(segment)) or (len(segment) >= 10 and changes >= max(4, len(segment) // 5))


def _without_secrets(text: str) -> str:
    def shown(word: re.Match[str]) -> str:
        return _HIDDEN if looks_like_a_secret(word[0]) or _SHORT_TOKEN.fullmatch(word[0]) else word[0]

    return re.sub(r'[^/?&;\s"]+', shown, text)


@lru_cache(maxsize=4096)
def path_to_show(target: str) -> str:
    """Of a query, only the names are left."""
    path, mark, query = target.partition("?")
    has_versions = bool(_ABOUT_VERSIONS.search(path))
    names = "&".join(name + "=\u2026" for name in re.findall(r"(?:^|&)([^&=]+)=", query))
    text = _AFTER_A_HINT.sub(rf"\1{_HIDDEN}", _VALUE.sub(_HIDDEN, path)) + mark + names
    return _without_secrets(_WHOLE.sub(lambda m: m[0] if has_versions and _VERSION.fullmatch(m[0]) else _HIDDEN, text))


def unreadable_line_to_show(line: str) -> str:
    return _without_secrets(_POSSIBLE.sub(_HIDDEN, line))
