"""The lock file: JSON with one fact a line, so that it reads well in a pull request."""

import json
from pathlib import Path
from typing import Any

from ..._plumbing.errors import PolicyError
from ..._plumbing.files import write_whole
from ..._site.host_keys import check_host_key
from ...bots._catalogue import Bot, Entry, Proof
from ...tags._directives import parse
from .description import Code, Description, Enforcement
from .routes import MarkedRoute

# Format 2 added "costly". In format 3, its budget may be null, "view_tags" is new, and the host "*" may be absent.
FORMAT_VERSION = 3
DEFAULT_NAME = "robots.lock"
MAX_BYTES = 50_000_000
_ABOUT = "Written by `robots-middleware lock`. To approve a change, run that again."

_COSTLY = {"paths": list, "budget": int | float | None, "disallow": bool, "report_only": bool, "skip": bool}

Sites = dict[str, Description]


class NewerLock(PolicyError):
    """Only a later release can read it."""


def is_lock(path: Path) -> bool:
    """Also true of a damaged one, which must not pass for a robots.txt that allows everything."""
    with open(path, "rb") as file:
        start = file.read(2000).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    return path.suffix == ".lock" or start.startswith((b"{", b"<<<<<<<"))


def write(path: Path, sites: Sites) -> None:
    if path.exists():
        if not is_lock(path):
            raise PolicyError(f"{path} is not a lock file, so it is left as it is; give another name with --out")
        try:
            read(path)
        except NewerLock:
            raise
        except PolicyError:
            pass  # Locking again is the way to mend a damaged one.
    data = {"about": _ABOUT, "format": FORMAT_VERSION, "hosts": {key: _as_data(sites[key]) for key in sorted(sites)}}
    text = json.dumps(data, indent=2, ensure_ascii=False) + "\n"
    write_whole(path.parent, [(path.name, text.encode(errors="backslashreplace"))])


def _as_data(site: Description) -> dict[str, Any]:
    text = site.robots_txt if isinstance(site.robots_txt, str) else site.document.render()
    data: dict[str, Any] = {"robots.txt": text.split("\n")[:-1]}
    if (code := site.code) is None:
        return data
    routes = {
        template: {"example": route.example, "tags": list(map(_join, route.tags))}
        | ({"ahead_of": route.ahead_of} if route.ahead_of else {})
        for template, route in (code.routes or {}).items()
    }
    enforcement = code.enforcement and {
        **code.enforcement.options,
        "exempt": code.enforcement.exempt,
        "bots": {entry.bot: _habits(entry) for _, entry in sorted(code.enforcement.bots.items())},
    }
    return {
        "origin": code.origin,
        "indexable": code.indexable,
        "has_sitemap": code.has_sitemap,
        "sitemap_sources": code.sitemap_sources,
        **data,
        "adds_to_apps_file": code.adds_to_apps_file,
        "path_tags": [f"{pattern} {_join(tags)}" for pattern, tags in code.path_tags],
        "media_type_tags": {kind: list(map(_join, layers)) for kind, layers in code.media_tags.items()},
        "route_tags": None if code.routes is None else routes,
        "view_tags": code.view_tags and {name: _join(tags) for name, tags in code.view_tags.items()},
        "enforce": enforcement,
        **({"costly": code.costly} if code.costly else {}),
    }


def _join(directives: list[str]) -> str:
    """Not a comma, since in a header a bot's name carries over a comma."""
    return "; ".join(directives)


def _split(text: str) -> list[str]:
    return [str(directive) for item in text.split(";") for directive in parse(item)]


def _habits(entry: Entry) -> str:
    habits = [
        str(entry.bot.purpose),
        *(f"fallback={name}" for name in entry.fallback),
        *(f"maybe={name}" for name in entry.maybe),
        *(f"signer={host}" for host in entry.signers),
    ]
    habits += ["ignores_star"] * entry.ignores_star + ["control_only"] * entry.control_only
    return ", ".join(habits + [f"sent_as={entry.sent_as}"] * bool(entry.sent_as) + ["verifiable"] * bool(entry.proof))


def _entry(token: str, text: str) -> Entry:
    purpose, *habits = text.split(", ")

    def values(key: str) -> tuple[str, ...]:
        return tuple(habit.partition("=")[2] for habit in habits if habit.startswith(f"{key}="))

    flags = "ignores_star" in habits, "control_only" in habits
    proof = Proof() if "verifiable" in habits else None
    return Entry(
        Bot(token, None, purpose),
        values("fallback"),
        values("maybe"),
        *flags,
        next(iter(values("sent_as")), None),
        proof,
        values("signer"),
    )


def read(path: Path) -> Sites:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is over {MAX_BYTES // 1_000_000} MB")
        data = json.loads(path.read_bytes())
        if _typed(data["format"], int) > FORMAT_VERSION:
            raise NewerLock(f"{path} is of format {data['format']}, from a later release; upgrade robots-middleware")
        sites = {check_host_key(key): _from_data(site) for key, site in data["hosts"].items()}
        if not sites:
            raise ValueError("it holds no host")
        return sites
    except NewerLock:
        raise
    except OSError as error:
        raise PolicyError(f"cannot read {path}: {error.strerror}; make it with the lock command") from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise PolicyError(
            f"{path} is a damaged lock file ({cause}); restore it from version control, or lock again"
        ) from None


def _typed(value: Any, kind: Any) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"{value!r:.40} is of the wrong type")
    return value


def _from_data(data: dict[str, Any]) -> Description:
    lines = _typed(data["robots.txt"], list | None)
    text = None if lines is None else "\n".join([*lines, ""])
    if data.keys() == {"robots.txt"}:
        return Description(_typed(text, str))
    routes, enforce = _typed(data["route_tags"], dict | None), _typed(data["enforce"], dict | None)
    code = Code(
        _typed(data["origin"], str | None),
        _typed(data["indexable"], bool),
        _typed(data["has_sitemap"], bool),
        [(line.partition(" ")[0], _split(line.partition(" ")[2])) for line in _typed(data["path_tags"], list)],
        {kind: list(map(_split, _typed(layers, list))) for kind, layers in data["media_type_tags"].items()},
        None
        if routes is None
        else {
            template: MarkedRoute(
                _typed(route["example"], str),
                list(map(_split, _typed(route["tags"], list))),
                {other: _typed(path, str) for other, path in route.get("ahead_of", {}).items()},
            )
            for template, route in routes.items()
        },
        None
        if enforce is None
        else Enforcement(
            {name: _typed(enforce[name], int) for name in ("report_only", "status", "verify", "throttle")},
            [_typed(pattern, str) for pattern in _typed(enforce["exempt"], list)],
            {token.lower(): _entry(token, habits) for token, habits in enforce["bots"].items()},
        ),
        {name: _typed(data["costly"][name], kind) for name, kind in _COSTLY.items()} if "costly" in data else None,
        _typed(data.get("sitemap_sources"), list | None),
        _typed(data.get("adds_to_apps_file", False), bool),
        (views := _typed(data.get("view_tags"), dict | None)) and {name: _split(tags) for name, tags in views.items()},
    )
    return Description(text, code)
