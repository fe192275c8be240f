"""Builds HTML in which a log's text stays text."""

from collections.abc import Container, Iterable, Sequence
from html import escape

from .cost import readable_size


class Markup(str):
    """Anything else that goes into the page is escaped."""


def tag(name: str, *content: object, **attributes: object) -> Markup:
    written = "".join(f' {key.rstrip("_").replace("_", "-")}="{_text(value)}"' for key, value in attributes.items())
    return Markup(f"<{name}{written}>{''.join(map(_text, content))}</{name}>")


def _text(content: object) -> str:
    if isinstance(content, Markup):
        return content
    # Control codes, and those that turn text round, could disguise one name as another.
    return escape("".join(c if c.isprintable() or c == "\n" else "\ufffd" for c in str(content)))


def number(value: float | None, shown: str | None = None) -> Markup:
    return tag("td", "–" if value is None else shown or f"{value:,}", data_sort=value or 0, class_="number")  # noqa: RUF001


def size(value: int) -> Markup:
    return number(value, readable_size(value))


def table(
    label: str, headings: Sequence[str], text_columns: Container[int], rows: Iterable[Sequence[Markup]]
) -> Markup:
    head = (
        tag("th", tag("button", heading, type="button"), scope="col", class_="" if place in text_columns else "number")
        for place, heading in enumerate(headings)
    )
    whole = tag("table", tag("thead", tag("tr", *head)), tag("tbody", *(tag("tr", *row) for row in rows)))
    return tag("div", whole, class_="scroll", tabindex=0, role="region", aria_label=label)
