"""A group of rules written in code."""

import re
from collections.abc import Iterable, Mapping, Sequence

from .._plumbing.errors import PolicyError, as_strings, check_bool, check_number
from .._plumbing.patterns import CONTROL_CHARACTER, check_pattern
from .._plumbing.training_signal import READERS, TRAINING_SIGNAL, came_from_a_set
from ._lines import ALLOW, DISALLOW, OTHER, kind_of
from ._sections import specificity

_AGENT = re.compile(r"\*|([A-Za-z0-9_][A-Za-z0-9_.-]*(?:(?: |::|!)[A-Za-z0-9_.-]+)*)(?:/[0-9.]+)?")
_FIELD_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]*")
is_everything = re.compile(r"/|/?\*+\$?").fullmatch

# ALLOW or DISALLOW, and a pattern.
RuleLine = tuple[str, str]


class Group:
    """Rules for one or more crawlers. A named group keeps what `*` closes, unless it has `inherit=False`."""

    def __init__(
        self,
        agents: str | Iterable[str],
        *,
        allow: str | Iterable[str] = (),
        disallow: str | Iterable[str] = (),
        crawl_delay: float | None = None,
        fields: Mapping[str, str | Iterable[str]] | None = None,
        inherit: bool | None = None,
        comment: str | None = None,
    ) -> None:
        names = as_strings(agents, "agents")
        self._agents = list(dict.fromkeys(map(_check_agent, names)))
        self._has_signal_from_a_set = any(map(came_from_a_set, names))
        if self._has_signal_from_a_set and self._agents[1:] and not READERS.issubset(names):
            # A crawler was taken out of the set to be let in, and the signal would keep it out.
            self._agents.remove(TRAINING_SIGNAL)
        if not self._agents:
            raise PolicyError("agents: a group needs at least one name; use '*' for every crawler")
        self._rules = [
            (kind, check_pattern(pattern, kind.lower()))
            for kind, patterns in ((ALLOW, allow), (DISALLOW, disallow))
            for pattern in as_strings(patterns, kind.lower())
            if pattern
        ]
        self._fields = _check_fields({} if fields is None else fields)
        if crawl_delay is not None:
            seconds = check_number(crawl_delay, "crawl_delay", 0, 86_400)
            self._fields.insert(0, f"Crawl-delay: {seconds:f}".rstrip("0").rstrip("."))
        self._inherit = None if inherit is None else check_bool(inherit, "inherit")
        if inherit and "*" in self._agents:
            raise PolicyError("inherit: the '*' group is the one that others inherit from; leave it out")
        if inherit is None and disallow == "" and not self._rules:
            self._inherit = False  # An empty Disallow is the standard's own way to allow everything.
        if not isinstance(comment, str | None):
            raise PolicyError(f"comment: expected a string, not {comment!r}")
        self._comment = [f"# {CONTROL_CHARACTER.sub(' ', line)}".rstrip() for line in (comment or "").splitlines()]

    def __repr__(self) -> str:
        return f"<Group {', '.join(self._agents)}>"

    def _render(
        self, names: Iterable[str] | None = None, more_rules: Iterable[RuleLine] = (), more_fields: Iterable[str] = ()
    ) -> str:
        """For some of its names, or for all. The group's own line for a field replaces one in `more_fields`."""
        rules, keys = [*self._rules, *more_rules], set(map(_key_of, self._fields))
        fields = self._fields + [field for field in more_fields if _key_of(field) not in keys]
        # Whatever the group leaves open, the training signal would consent to.
        would_consent = self._has_signal_from_a_set and not close_everything(rules)
        agents = [
            f"User-agent: {agent}"
            for agent in names or self._agents
            if not (would_consent and agent == TRAINING_SIGNAL)
        ]
        return "\n".join([*self._comment, *agents, *fields, *written_rules(rules), ""]) if agents else ""


def written_rules(rules: Iterable[RuleLine]) -> list[str]:
    # Longest first and Allow first, so that parsers which take the first match agree with the standard.
    rules = sorted(dict.fromkeys(rules), key=lambda rule: (-specificity(rule[1]), rule[0]))
    # Without a rule line the group would fuse with the next. An empty Disallow restricts nothing.
    return [f"{kind}: {pattern}" for kind, pattern in rules] or ["Disallow:"]


def _key_of(field: str) -> str:
    return field.partition(":")[0].lower()


def close_everything(rules: Sequence[RuleLine]) -> bool:
    return all(kind == DISALLOW for kind, _ in rules) and any(is_everything(path) for _, path in rules)


def _check_agent(agent: str) -> str:
    match = _AGENT.fullmatch(agent.strip(" \t"))
    if match is None:
        fix = "pass several names as a list" if "," in agent else "use the bare name, such as 'Googlebot', or '*'"
        raise PolicyError(f"agents: {agent!r} is not a crawler's name; {fix}")
    return match[1] or "*"


def _check_fields(fields: object) -> list[str]:
    if not isinstance(fields, Mapping):
        raise PolicyError(f"fields: expected a mapping such as {{'Content-Signal': 'ai-train=no'}}, not {fields!r}")
    lines = []
    for name, values in fields.items():
        if not isinstance(name, str) or not _FIELD_NAME.fullmatch(name):
            raise PolicyError(f"fields: {name!r} is not a field name; use letters, digits and hyphens")
        if kind_of(name) != OTHER:
            raise PolicyError(
                f"fields: crawlers read {name!r} as {kind_of(name)}; "
                "use agents, allow, disallow, crawl_delay or Sitemap(external=...) for that"
            )
        for value in as_strings(values, f"fields[{name!r}]"):
            if CONTROL_CHARACTER.search(value) or "#" in value:
                raise PolicyError(f"fields[{name!r}]: {value!r} holds a line break, a control code or '#'; remove it")
            lines.append(f"{name}: {value.strip()}")
    return lines
