"""The tables that give a file its X-Robots-Tag.

Several patterns may match one path, and a table gives one value. So the tags are added up in steps. In each, one table
finds a pattern, and the next adds its tags to the sum so far. The middleware's own code has worked out every sum.
"""

from collections.abc import Callable, Iterator, Mapping
from itertools import groupby, product, zip_longest

from ..._plumbing.patterns import routed_spellings
from ...tags._directives import LIFTS, Tags
from ...tags._merge import combine, header_lines
from ...tags._table import TagTable
from ..site_view import SiteView
from .tables import NONE, Row, Table, fits, in_batches, literal, misses_paths, pattern_regex

# Each step takes two of nginx's variables, of which it has room for only so many.
MOST_STEPS = 40
MOST_SUMS = 5000

# Expressions, of which the first to match adds its layers of tags.
_Step = list[tuple[str, tuple[Tags, ...]]]


class Tagging:
    def __init__(self, sites: Mapping[str, SiteView], note: Callable[[str], object], *, backtracks: bool) -> None:
        self._sites, self._note, self._backtracks = sites, note, backtracks
        # A sum is named after its site. The site's own name stands for no tags.
        self._names: dict[tuple[str, Tags], str] = {(site, ()): site for site in sites}

    def tables(self) -> tuple[list[Table], list[Table]]:
        """Those that add the tags up, and one for each line of the header."""
        steps = {site: self._path_steps(view.settings.tags) for site, view in self._sites.items()}
        so_far, tables = "{site}" if len(self._sites) > 1 else next(iter(self._sites)), list[Table]()

        def add(number: int, what: str, subject: str, by_site: Mapping[str, _Step | None]) -> None:
            nonlocal so_far
            finding, adding = list[Row](), list[Row]()
            for site, step in by_site.items():
                start = f"^{site} " if len(self._sites) > 1 else "^"
                found = {layers: f"p{place}" for place, (_, layers) in enumerate(step or [], 1)}
                for layers, alike in groupby(step or [], key=lambda option: option[1]):
                    finding += [Row(start + lot, found[layers]) for lot in in_batches(regex for regex, _ in alike)]
                adding += self._sums(site, found)
            subject = f"{{site}} {subject}" if len(self._sites) > 1 else subject
            tables.append(Table(f"match{number}", f"Which of these {what} is it?", subject, finding))
            tables.append(Table(f"tags{number}", "Adds its tags.", f"{so_far} {{match{number}}}", adding))
            so_far = f"{{tags{number}}}"

        for number, together in enumerate(zip_longest(*steps.values()), 1):
            add(number, "paths", "{target}", dict(zip(steps, together, strict=True)))
        by_type = {site: _media_step(view.settings.tags) for site, view in self._sites.items()}
        if any(by_type.values()):
            add(0, "media types", "{type}", by_type)
        return tables, list(self._line_tables(so_far))

    def _path_steps(self, table: TagTable) -> list[_Step]:
        entries = [(spelling, mark.tags) for p, mark in table.by_pattern for spelling in sorted(routed_spellings(p))]
        if not any(tag.name in (*LIFTS, "all") for _, tags in entries for tag in tags):
            # Nothing is ever taken away, so the order is free, and this one needs the fewest steps.
            entries.sort(key=lambda entry: () if _is_prefix(entry[0]) else entry[1])
        runs: list[list[tuple[str, Tags]]] = []
        for pattern, tags in entries:
            if not fits(self._regex(pattern)):
                self._note(f"The tags of {pattern:.60}... are left out: the pattern is too long for a server.")
                continue
            if misses_paths(pattern):
                self._note(f"Files get no tags from {pattern:.60}: a server cannot match its escapes in a path.")
            # Of prefixes, the longest that matches tells which others do. Of equal tags, any match will do.
            run = [*runs[-1], (pattern, tags)] if runs else []
            if run and (all(_is_prefix(p) for p, _ in run) or all(other == tags for _, other in run)):
                runs[-1] = run
            else:
                runs.append([(pattern, tags)])
        if runs[MOST_STEPS:]:
            self._note(
                f"The tags of {runs[MOST_STEPS][0][0]:.60} and longer patterns are left out: there are too many."
            )
        return [
            [
                (self._regex(pattern), tuple(t for p, t in run if p == pattern or _is_start_of(p, pattern)))
                for pattern, _ in sorted(run, key=lambda entry: -len(entry[0]))
            ]
            for run in runs[:MOST_STEPS]
        ]

    def _regex(self, pattern: str) -> str:
        # Caddy sends /docs/a.pdf for //docs/a.pdf too.
        return "/*" * pattern.startswith("/") + pattern_regex(pattern, backtracks=self._backtracks)

    def _sums(self, site: str, found: Mapping[tuple[Tags, ...], str]) -> Iterator[Row]:
        sums = {name: tags for (owner, tags), name in self._names.items() if owner == site}
        if len(sums) * len(found) > MOST_SUMS:
            self._note("Some tags are left out: the patterns combine in too many ways.")
            found = {}
        for (layers, match), (name, before) in product(found.items(), sums.items()):
            if (after := combine((before, *layers))) != before:
                result = self._names.setdefault((site, after), f"t{len(self._names)}")
                yield Row(f"^{name} {match}$", result, "; ".join(header_lines(after)))
        yield from (Row(f"^{name} ", name) for name in sums)

    def _line_tables(self, so_far: str) -> Iterator[Table]:
        lines = {
            name: header_lines(combine((tags,), (), not self._sites[site].settings.indexable))
            for (site, tags), name in self._names.items()
        }
        is_hidden = {name: not self._sites[site].settings.indexable for (site, _), name in self._names.items()}
        for place in range(max(map(len, lines.values()))):
            # An app's page with no tag may have had it lifted. On a hidden site, nothing can.
            rows = [
                Row(f"^{name} {sender}$", texts[place])
                for name, texts in lines.items()
                for sender in (("file", "untagged") if is_hidden[name] else ("file",))
                if place < len(texts)
            ]
            yield Table(f"line{place + 1}", f"Line {place + 1} of the header.", f"{so_far} {{sender}}", rows, NONE)


def _is_prefix(pattern: str) -> bool:
    return "*" not in pattern and not pattern.endswith("$")


def _is_start_of(prefix: str, pattern: str) -> bool:
    return _is_prefix(prefix) and pattern.startswith(prefix)


def _media_step(table: TagTable) -> _Step:
    def regex(kind: str) -> str:
        return f"(?i:{literal(kind[:-1])})" if kind.endswith("/*") else f"(?i:{literal(kind[:200])}) *(?:;|$)"

    kinds = sorted(table.by_media_type, key=lambda kind: (kind.endswith("/*"), kind))
    return [(regex(kind), tuple(mark.tags for mark in table.for_content_type(kind))) for kind in kinds]
