"""The tables that decide whether a request is refused."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

from ..._plumbing.urls import routed
from ..._site.group_match import GroupMatch, is_held
from ...robots_txt._sections import Section
from ..site_view import SiteView
from .clients import ORDINARY_BROWSERS, client_rows
from .tables import NONE, Row, Table, fits, in_batches, literal, may_match_inside_an_escape, pattern_regex

# A client that may be obeying more groups than this is left to the middleware.
MOST_SECTIONS = 3
# A server and an app may take these for different paths: empty and dot segments, and escapes of what needs none.
_AMBIGUOUS_PATH = r"[^?]*(?://|/\.\.?(?:[/?]|$)|%(?i:2[5EF]|3F|[01].))"
_AMBIGUOUS_QUERY = r"[^?]*\?.*%(?i:2[DE]|3[0-9]|[46][1-9A-F]|[57][0-9A]|5F|7E)|.*\x23"
_HAS_ESCAPE = r".*[^A-Za-z0-9/._~!&()+,:;=@?-]"


class _Class(NamedTuple):
    """Clients that are refused alike."""

    view: SiteView
    # Each must disallow the path.
    sections: tuple[Section, ...]
    any_method: bool


class Refusals:
    def __init__(self, sites: Mapping[str, SiteView], note: Callable[[str], object], *, backtracks: bool) -> None:
        """`sites` is by the value of the table "site", which exists only if there are several."""
        self._note, self._regex = note, partial(pattern_regex, backtracks=backtracks)
        self._classes: dict[_Class, str] = {}
        self._groups: dict[str, str] = {}
        self._has_several_sites = len(sites) > 1
        any_site = "[^ ]+ " * self._has_several_sites
        self._client_rows = [Row(f"^{any_site}{browser}", NONE, "Most browsers.") for browser in ORDINARY_BROWSERS]
        for name, view in sites.items():
            if (enforcer := view.settings.enforcer) and not enforcer.options._report_only:
                start = f"(?i)^{f'{name} ' * self._has_several_sites}"
                rows = client_rows(view.matcher.stated, partial(self._classify, view))
                self._client_rows += [row._replace(regex=f"{start}(?:{row.regex})") for row in rows]

    def _classify(self, view: SiteView, group_match: GroupMatch) -> str:
        doubts = (section for section in group_match.doubts if not _closes_everything(section))
        sections = tuple(dict.fromkeys([group_match.section, *doubts]))
        if (
            not group_match.binding
            or len(sections) > MOST_SECTIONS
            or not all(section.restricts for section in sections)
        ):
            return NONE
        name = self._classes.setdefault(
            _Class(view, sections, is_held(group_match, "POST")), f"c{len(self._classes) + 1}"
        )
        self._groups.setdefault(name, group_match.group or "")
        return name

    @property
    def statuses(self) -> list[int]:
        return sorted(set(map(_status, self._classes)))

    def refuses_on(self, view: SiteView) -> bool:
        return any(kind.view is view for kind in self._classes)

    def tables(self) -> list[Table]:
        if not self._classes:
            return []
        subject = "{site} {user_agent}" if self._has_several_sites else "{user_agent}"
        clients = Table("client", "Which class of bot is this?", subject, self._client_rows)
        depth = max(len(kind.sections) for kind in self._classes)
        about = ["Does its group close the path?", *["Does another group that it may obey close it too?"] * depth]
        paths = [Table(f"path{n}", about[n], "{client} {target}", list(self._path_rows(n))) for n in range(depth)]
        rows = [Row(f"^[^/]*(?:{regex})", NONE) for regex in (_AMBIGUOUS_PATH, _AMBIGUOUS_QUERY)]
        rows[0] = rows[0]._replace(comment="The app may read such a URL otherwise, so it decides.")
        outcomes = defaultdict(list)
        for kind, name in self._classes.items():
            outcomes[_status(kind), kind.any_method].append(name)
        for (status, any_method), names in outcomes.items():
            method = "" if any_method else "(?:GET|HEAD) "
            rows += [Row(f"^{lot} {'closed ' * depth}{method}", str(status)) for lot in in_batches(names)]
        subject = " ".join(["{client}", *(f"{{{table.name}}}" for table in paths), "{method} {request_uri}"])
        return [clients, *paths, Table("refusal", "The status of the refusal, if it is one.", subject, rows)]

    def _path_rows(self, place: int) -> Iterator[Row]:
        yield Row(f"^{NONE} ", NONE)
        by_view, by_section, without = defaultdict(list), defaultdict[Section, list[str]](list), list[str]()
        for kind, name in self._classes.items():
            by_view[kind.view].append(name)
            (by_section[kind.sections[place]] if place < len(kind.sections) else without).append(name)
        yield from (Row(f"^{lot} ", "closed") for lot in in_batches(without))
        for view, names in by_view.items() if place == 0 else ():
            yield from self._rows_for(names, self._exemptions(view), "No bot is refused these.")
        for section, names in by_section.items():
            rules = sorted(section.patterns(), key=lambda entry: entry[1], reverse=True)
            usable = [(pattern, rule.allow) for pattern, rule in rules if pattern.startswith(("/", "*"))]
            yield from self._rows_for(names, usable, f"User-agent: {self._groups[names[0]]}" if place == 0 else "")

    def _exemptions(self, view: SiteView) -> list[tuple[str, bool]]:
        mounts = "", view.mount, routed(view.site.framework.mount).rstrip("/")
        return [(pattern, True) for pattern in view.engine.exempt_patterns(view.matcher, mounts)]

    def _rows_for(self, names: list[str], rules: list[tuple[str, bool]], comment: str) -> Iterator[Row]:
        """`rules` are patterns, each with whether it opens, from the strongest down."""
        regexes = []
        if any(opens and may_match_inside_an_escape(pattern) for pattern, opens in rules):
            regexes.append((_HAS_ESCAPE, True))
        for pattern, opens in rules:
            if fits(regex := self._regex(pattern)):
                regexes.append((regex, opens))
                continue
            self._note(f"The pattern {pattern:.60}... is too long for a server, which serves more than it says.")
            if opens:
                regexes.append((literal(pattern[:300].replace("*", "%").partition("%")[0].removesuffix("$")), True))
        for lot in in_batches(names):
            for place, (regex, opens) in enumerate(regexes):
                yield Row(f"^{lot} {regex}", "open" if opens else "closed", "" if place else comment)


def _status(kind: _Class) -> int:
    assert kind.view.settings.enforcer is not None
    return kind.view.settings.enforcer.options._status


def _closes_everything(section: Section) -> bool:
    return any(line.value == "/" for line in section.lines) and not any(rule.allow for _, rule in section.patterns())
