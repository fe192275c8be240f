"""A parsed robots.txt."""

from functools import cached_property

from .._plumbing.errors import PolicyError, log
from .._plumbing.training_signal import TRAINING_SIGNAL
from .._plumbing.urls import normal_target
from ._lines import BLANK, MAX_FILE_BYTES, SITEMAP, Line, read_lines
from ._sections import Section, Sections, name_in

MOST_PARSED_BYTES = 2 * 1024 * 1024


class RobotsTxt:
    """A robots.txt, read by RFC 9309 with the tolerance of Google's parser. Make one with `parse`."""

    _lines: list[Line]
    _size: int
    _section_by_agent: dict[str, Section]
    # Where the text came from, for messages.
    _source = "robots.txt"

    @classmethod
    def parse(cls, data: str | bytes) -> "RobotsTxt":
        """Read a file's content. It never raises on content: what cannot be read is ignored."""
        if isinstance(data, str):
            data = data.encode("utf-8", "surrogatepass")
        elif not isinstance(data, bytes | bytearray):
            raise PolicyError(f"data: expected the file's content as str or bytes, not {data!r}")
        document = cls()
        if len(data) > MOST_PARSED_BYTES:
            log.warning(
                "Only the first 2 MiB of a robots.txt of %d bytes are read. Crawlers stop at 500 KiB.", len(data)
            )
        document._lines = read_lines(bytes(data[:MOST_PARSED_BYTES]))
        document._section_by_agent = {}
        document._size = len(data)
        return document

    @cached_property
    def _sections(self) -> Sections:
        return Sections(self._lines)

    def allows(self, agent: str, url: str) -> bool:
        """Whether the crawler with this product token may fetch the URL or path."""
        section = self._section_by_agent.get(agent)
        if section is None:
            name, groups = name_in(agent.strip()).lower(), self._sections.by_token
            section = groups[name if name in groups or name == TRAINING_SIGNAL else "*"]
            if len(self._section_by_agent) < 100 and len(agent) < 100:
                self._section_by_agent[agent] = section
        return section.allows(normal_target(url))

    def render(self) -> str:
        """Text that means the same, in standard spelling, with comments and unknown lines kept."""
        return render(self, sitemaps=True)


def render(document: RobotsTxt, *, sitemaps: bool) -> str:
    """The text neither joins a group written before it nor leaves its last group open for the next."""
    strays = {line.number for line in document._sections.strays}
    lines = [
        f"# Outside any group: {line.render()}" if line.number in strays else line.render()
        for line in document._lines
        if sitemaps or line.kind != SITEMAP
    ]
    blocks = document._sections.blocks
    if blocks and not blocks[-1].rules:
        lines.append("Disallow:")
    text = "\n".join(lines).strip("\n")
    return f"{text}\n" if text else ""


def named(data: str | bytes, source: str) -> RobotsTxt:
    document = RobotsTxt.parse(data)
    document._source = source
    return document


def is_oversized(document: RobotsTxt) -> bool:
    return document._size > MAX_FILE_BYTES


def why_unreadable(document: RobotsTxt) -> str | None:
    """None, unless it has content but not one line that a crawler would understand."""
    content = [line for line in document._lines if line.kind != BLANK]
    if not content or any(line.is_readable for line in content):
        return None
    text = content[0].text
    if any("\0" in line.text for line in content) or text.startswith(("<", "{\\rtf")):
        return "it is UTF-16, HTML or another format; save the rules as plain UTF-8 text"
    path = next((word for word in text.split() if word.startswith("/") and word.isprintable()), "/private/")
    return f"to keep crawlers out of {path:.100}, write 'User-agent: *', and 'Disallow: {path:.100}' on the next line"
