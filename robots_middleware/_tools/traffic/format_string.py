"""Makes a reader of lines from the format string in the configuration of nginx, Apache, gunicorn or Hypercorn."""

import re
import shlex
from collections.abc import Iterator, Mapping

from ..._plumbing.errors import PolicyError
from .fields import STRFTIME, VARIABLES, Column, Layout

# What Compose, syslog, the journal, Kubernetes, grep and Python's logging put before a line.
_PREFIX = (
    r'(?:[^"{]{1,300}?(?:[|\]:] +|\d:\d\d:\d\d\S* +(?:std(?:out|err) [FP] )?|INFO[ :-]+|\.log[.\w]*:|\.access[: -]+'
    r"|\[info\]))??"
)
_IN_QUOTES = r'[^"\\]*+(?:\\.[^"\\]*+)*+'
# The method and the target. Hypercorn leaves "HTTP/" out, and what a scanner sends may have any shape.
_REQUEST = r'([^ "\\]*+) ?+([^ "\\]*+(?:(?:\\.| (?!(?:HTTP/)?[\d.]++"))[^ "\\]*+)*+)(?: [^ "]++)?+'
# Hypercorn adds the port, and a proxy may give a list.
ADDRESS = r'([0-9]++\.[0-9.]++(?!,)|[^ ,"]*(?:, ?[^ ,"]+)*)(?::\d+)?'
_SHAPES = {
    "time_local": r"(\d\d/\w{3}/\d{4}:\d\d:\d\d:\d\d [+-]\d{4})",
    "time_iso8601": r"(\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-][\d:]+)?)",
    "msec": r"([\d.]+)",
    "status": r"(\d{3}|-|0)",
    **dict.fromkeys(["body_bytes_sent", "bytes_sent"], r"(\d{1,15}|-|)"),
    **dict.fromkeys(["request_time", "microseconds", "milliseconds", "whole_seconds"], r"([\d.]+|-)"),
    **dict.fromkeys(["host", "http_host", "server_name"], r"([\w.:\[\]*-]*)"),
    "request_method": r"([A-Za-z_-]*)",
    "is_args": r"\??",
    "stage_times": r"(\S+ \S+ \S+)",
    "remote_addr": ADDRESS,
}
_FIELD = re.compile(
    r"\$\{(?P<nginx>\w+)\}|\$(?P<bare>[A-Za-z_]\w*)|%\((?P<python>[^)]+)\)[sd]|%%"
    r"|%[<>!\d,]*(?:\{(?P<argument>[^}]*)\})?[<>]?(?P<apache>\^t[io]|[A-Za-z])"
)
_LETTERS = {
    "h": "remote_addr",
    "t": "time_local",
    "r": "request",
    "m": "request_method",
    "U": "uri",
    "q": "args",
    "s": "status",
    "b": "body_bytes_sent",
    "B": "body_bytes_sent",
    "D": "microseconds",
    "T": "whole_seconds",
    "u": "remote_user",
}
_APACHE = _LETTERS | {"a": "client_ip", "v": "server_name", "V": "host", "O": "bytes_sent"}
_PYTHON = _LETTERS | {"a": "http_user_agent", "f": "http_referer", "L": "request_time", "M": "milliseconds"}
_PYTHON |= {"R": "request", "Uq": "request_uri", "st": "status_phrase"}
_NEEDED = {
    "time": "time ($time_local, %t or %(t)s)",
    "target": "request ($request, %r or %(r)s)",
    "status": "status ($status, %>s or %(s)s)",
    "agent": "User-Agent ($http_user_agent, %{User-Agent}i or %(a)s)",
}


class LineFormat:
    def __init__(self, text: str, shapes: Mapping[str, str] | None = None) -> None:
        """`shapes` are regular expressions for variables, each with a group if its text is wanted."""
        pieces, shapes = list(_pieces(text)), {**_SHAPES, **(shapes or {})}
        pattern, variables = re.escape(pieces[0]), list[str]()
        for place in range(1, len(pieces), 2):
            name, before, after = pieces[place], pieces[place - 1], pieces[place + 1]
            is_quoted = before.endswith('"') and after.startswith('"')
            shape = shapes.get(name) or _shape_of(name, after, is_quoted=is_quoted, is_last=place + 2 == len(pieces))
            variables += ["request_method", "request_uri"] if name == "request" else [name] * re.compile(shape).groups
            pattern += shape + re.escape(after)
        self.match = re.compile(rf"{_PREFIX}{pattern}\s*").fullmatch
        self.layout = Layout(variables, escaped=True)
        # Where nothing is escaped, a much quicker expression means the same.
        plain = pattern.replace(f'{_IN_QUOTES}|[^"]*+', _IN_QUOTES).replace(_IN_QUOTES, '[^"]*+')
        plain = plain.replace(_REQUEST, r'([^ "]*+) ([^ "]*+) HTTP/[\d.]++')
        self._plain = re.compile(rf"(?m)^{plain}\n", re.ASCII)

    def all_columns(self, text: str) -> list[Column]:
        """The quick way, for lines that all fit and have no prefix and no escape. A ValueError for any others."""
        if "\\" not in text and self._plain.match(text):
            # Before each line's fields stands the text that did not match.
            pieces, step = self._plain.split(text), self._plain.groups + 1
            if len(pieces) == text.count("\n") * step + 1 and not any(pieces[::step]):
                return [pieces[place::step] for place in range(1, step)]
        raise ValueError


def given_format(pasted: str) -> LineFormat:
    pasted = pasted.replace("%%(", "%(")  # as a systemd unit or an INI file has it
    found = LineFormat(_unwrapped(pasted.strip()).replace('\\"', '"').replace("\\t", "\t").removesuffix("\\n").strip())
    if lacking := [words for column, words in _NEEDED.items() if not found.layout.has(column)]:
        raise PolicyError(
            f"--format: it has no {' and no '.join(lacking)}. Give the server's whole format string, "
            "in single quotes so that the shell leaves it alone"
        )
    return found


def _unwrapped(pasted: str) -> str:
    """Without the directive, the format's name and the quotes that it has in a configuration file."""
    directive = re.match(
        r"(?i)(?:log_format\s+\S+(?:\s+escape=\w+)?|LogFormat|CustomLog\s+(?:\"[^\"]*\"|\S+)"
        r"|-*access.?log.?format\s*=?)[\s(]*",
        pasted,
    )
    if not (directive or re.fullmatch(rf"""(?s)'.*';?|"{_IN_QUOTES}"(?:;|\s+\w+)?""", pasted)):
        return pasted
    try:
        words = shlex.split(
            pasted[directive.end() if directive else 0 :].rstrip(";)").replace("\\\n", ""), comments=True
        )
    except ValueError:
        raise PolicyError("--format: a quote is not closed") from None
    return "".join(words[:1] if "$" not in pasted else words)


def _pieces(text: str) -> Iterator[str]:
    """Literal text and the names of variables, in turn. It starts and ends with text, which may be empty."""
    literal, end = "", 0
    for field in _FIELD.finditer(text):
        literal, end = literal + text[end : field.start()], field.end()
        if field[0] == "%%":
            literal += "%"
            continue
        name = field["nginx"] or field["bare"]
        # The servers that write %t add the brackets themselves.
        has_brackets = not name and (name := _name_of(field)) == "time_local"
        yield from (literal + "[" * has_brackets, name.lower() if field[0][0] == "$" else name)
        literal = "]" * has_brackets
    yield literal + text[end:]


def _name_of(field: re.Match[str]) -> str:
    letter, argument, letters = field["apache"], field["argument"], _APACHE
    if field["python"]:
        argument, _, letter = field["python"].removeprefix("{").rpartition("}")
        letters = _PYTHON
    if not argument:
        return letters.get(letter, "other")
    if letter == "t":
        shape = re.sub("^(begin|end):?", "", argument).replace("%F", "%Y-%m-%d").replace("%T", "%H:%M:%S")
        return "msec" if shape in ("sec", "msec", "usec") else STRFTIME + shape if "%" in shape else "other"
    units = {"s": "whole_seconds", "ms": "milliseconds", "us": "microseconds"}
    names = {"i": "http_" + argument.lower().replace("-", "_"), "T": units.get(argument, "other")}
    return names.get(letter, "remote_addr" if letter in "ah" else "other")


def _shape_of(name: str, after: str, *, is_quoted: bool, is_last: bool) -> str:
    """A field ends where the text after it starts. If it holds that text too, the line is unreadable."""
    if name == "request":
        return _REQUEST if is_quoted else r"(\S+) (\S+) (?:HTTP/)?[\d.]+"
    if name.startswith(STRFTIME):
        return "(" + re.sub("%.", r"[\\w+-]+?", re.escape(name.removeprefix(STRFTIME))) + ")"
    if is_quoted:
        # gunicorn leaves a backslash bare, so a last one looks like the start of an escape.
        shape = f'{_IN_QUOTES}|[^"]*+' if name == "http_user_agent" else _IN_QUOTES
    elif not after:
        shape = ".*" if is_last else r'[^\s?"]*+'
    elif after[0] != " ":
        shape = f"[^{re.escape(after[0])}]*+"
    elif name in ("http_user_agent", "remote_user", "status_phrase"):
        shape = '[^"]{0,1000}?'
    else:
        # nginx joins the values of several upstreams, or several addresses, with ", " or " : ".
        shape = r"\S*+(?:(?:(?<=,)| :) \S++)*"
    return f"({shape})" if name in VARIABLES else f"(?:{shape})"
