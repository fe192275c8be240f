"""Tables and colour on a terminal, plain text in a pipe, or JSON."""

import csv
import importlib.util
import io
import json
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from .._tools.cli_extra import library

_STYLES = {"allowed": "green", "disallowed": "red", "error": "bold red", "warning": "yellow"}


def clean(text: object) -> str:
    """Much of what is printed comes from files and servers, and must not drive the terminal."""

    def shown(match: re.Match[str]) -> str:
        is_code = unicodedata.category(match[0]) in ("Cc", "Cf", "Cs", "Zl", "Zp")
        return ascii(match[0])[1:-1] if is_code else match[0]

    return re.sub("[^ -~]", shown, str(text))


class Output:
    """With `as_json`, only `data` goes to standard output."""

    def __init__(self, stdout: Any, stderr: Any, *, as_json: bool = False, colour: bool = True) -> None:
        self._stdout, self._stderr = stdout, stderr
        self._as_json = as_json
        self._console = None
        self._noted: set[str] = set()
        if colour and not as_json and stdout.isatty() and importlib.util.find_spec("rich"):
            self._console = library("rich.console").Console(file=stdout, highlight=False)

    def _write(self, stream: Any, line: str) -> None:
        encoding = getattr(stream, "encoding", None) or "utf-8"
        stream.write(f"{line}\n".encode(encoding, "backslashreplace").decode(encoding))
        stream.flush()

    def data(self, value: object) -> None:
        if self._as_json:
            self._write(self._stdout, json.dumps(value, indent=2))

    def csv(self, headings: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
        def cell(value: object) -> str:
            text = "" if value is None else clean(value)
            # A spreadsheet would take these for the start of a formula, and in much of Europe it splits cells at ";".
            return re.sub(r'(^|;)(?=[\s"]*[=+@-])', r"\1'", text)

        for row in (headings, *rows):
            csv.writer(line := io.StringIO(), lineterminator="").writerow(map(cell, row))
            self._write(self._stdout, line.getvalue())

    @contextmanager
    def progress_bar(self, label: str) -> Iterator[Callable[[int, int], None]]:
        """Gives a function of the amount done and the total, which is 0 if unknown. It draws only on a terminal."""
        stream = getattr(self._stderr, "_out", self._stderr)  # Django's wrapper would end each line
        if not (stream.isatty() and importlib.util.find_spec("rich")):
            yield lambda done, total: None
            return
        console = library("rich.console").Console(file=stream)
        options = {"console": console, "transient": True, "redirect_stdout": False, "redirect_stderr": False}
        with library("rich.progress").Progress(**options) as progress:
            task = progress.add_task(label, total=None)
            yield lambda done, total: progress.update(task, completed=done, total=total or None)

    def note(self, text: str) -> None:
        self._write(self._stderr, clean(text))

    def note_once(self, text: str) -> None:
        if text not in self._noted:
            self._noted.add(text)
            self.note(text)

    @property
    def has_noted(self) -> bool:
        return bool(self._noted)

    def error(self, text: str) -> None:
        self.note(f"error: {' '.join(text.split())}")

    def line(self, *pieces: str) -> None:
        """A piece that is a verdict or a level gets its colour."""
        if self._console:
            styled = ((clean(piece), _STYLES.get(piece, "")) for piece in pieces)
            self._console.print(library("rich.text").Text.assemble(*styled), soft_wrap=True)
        elif not self._as_json:
            self._write(self._stdout, clean("".join(pieces)).rstrip())

    def table(self, headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
        cells = [[clean(cell) for cell in row] for row in rows]
        if self._console:
            tables, text = library("rich.table"), library("rich.text").Text
            columns = (tables.Column(name, overflow="fold") for name in headings)
            table = tables.Table(*columns, box=library("rich.box").SIMPLE_HEAD, show_edge=False)
            for row in cells:
                table.add_row(*(text(cell, _STYLES.get(cell, "")) for cell in row))
            self._console.print(table)
            return
        widths = [max(map(len, column)) for column in zip(headings, *cells, strict=True)]
        for row in (list(headings), *cells):
            self.line("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)))
