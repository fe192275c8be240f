"""Takes people's addresses out of the text that a report repeats from a log."""

import re

_IPV4 = r"(?:(?<!\d)|(?<=%\d\d))\d{1,3}(?:(?:\.|%2[Ee])\d{1,3}){3}(?!\d)"
# Files have such names too: logo@2x.png, jquery@3.6.0.min.js.
_EMAIL = r"[\w.+-]{1,64}(?:@|%40)(?:[\w-]++\.)+(?!(?i:m?js|css|map|png|jpe?g|gif|svg|webp|avif)\b)[A-Za-z]{2,}+(?!\.\w)"
_IPV6_PART = r"(?:[0-9A-Fa-f]{0,4}(?::|%3[Aa]))"
_WHOLE = re.compile(f"{_EMAIL}|{_IPV4}|{_IPV6_PART}{{3,}}[0-9A-Fa-f]*")
# Of a line that was not understood, also whatever stands before its time, a first field, which may be a person's host
# name, a query, and an address that is cut short or is part of a name.
_POSSIBLE = re.compile(
    "|".join(
        [
            r"^.*?(?= \[\d\d/)|^[\w-]+(?:\.[\w-]+)+|(?<=\?)[^\s\"]+",
            _WHOLE.pattern,
            r"\d{1,3}(?:-\d{1,3}){3}|\d+\.\d+\.\d*",
            f"{_IPV6_PART}{{2,}}[0-9A-Fa-f]*",
        ]
    )
)


def without_addresses(text: str) -> str:
    return _WHOLE.sub("[hidden]", text)


def unreadable_line_to_show(line: str) -> str:
    return _POSSIBLE.sub("[hidden]", line)
