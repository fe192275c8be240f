"""A robots.txt, ready to be asked about any client and any path. The middleware and every tool ask this."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from typing import TYPE_CHECKING, NamedTuple

from .._plumbing.lazy import lazy
from .._plumbing.responses import digest
from ..bots import _long_tail
from ..bots._catalogue import catalogue
from ..robots_txt._compose import Part, compose, has_rules_for_everyone, may_inherit
from ..robots_txt._document import RobotsTxt
from ..robots_txt._group import Group
from ..robots_txt._lines import SITEMAP, read_lines
from ..robots_txt._sections import Section, Sections
from .group_match import match_group
from .staging_rules import with_staging_rules

if TYPE_CHECKING:
    from ..tags._hidden import HiddenPages
    from ..tags._marks import Marks
    from .group_match import GroupMatch


class Edits(NamedTuple):
    """What staff have saved, as it applies on one host."""

    # The most specific host that they were saved for. Empty if they are those for all hosts.
    host: str = ""
    parts: tuple[Part, ...] = ()
    hidden: "HiddenPages | None" = None


class Matcher:
    def __init__(self, sections: Sections, *, long_tail: bool = False) -> None:
        """With `long_tail`, crawlers that the catalogue does not know are recognised too."""
        self.sections, self._long_tail = sections, long_tail
        if long_tail:
            _long_tail.load()  # Now, so that no request waits for it.

    @lazy
    def group_for(self) -> Callable[[str], "GroupMatch"]:
        """From a client's claim to the group that it obeys. Each is worked out once."""
        return lru_cache(maxsize=1024)(partial(match_group, sections=self.sections, long_tail=self._long_tail))

    def search_sections(self) -> Iterator[Section]:
        """The section of `*`, and those of the search engines that the file names."""
        yield self.sections.everyone
        for name, entry in catalogue().items():
            if entry.bot.purpose == "search" and name in self.sections.by_token:
                yield self.sections.by_token[name]


class ServedMatcher(Matcher):
    """The matcher of a policy. Its parts are rendered into one text, and that very text is parsed."""

    def __init__(
        self,
        parts: tuple[Part, ...],
        *,
        indexable: bool,
        refuses: bool,
        throttles: bool,
        costly: Sequence[str] = (),
        base: RobotsTxt | None = None,
    ) -> None:
        """`costly` are the patterns to disallow on top of the parts. `base` is the app's own file."""
        self.parts = parts
        # If not, it is added to any robots.txt that the app has. What staff save in the editor does not change that.
        self.is_whole_file = any(map(has_rules_for_everyone, parts))
        # From the editor: the host that these rules are special to, if any, and the pages that are hidden there.
        self.host = ""
        self.hidden: HiddenPages | None = None
        # By host: the edits that were last added to these rules, and the result.
        self.edited: dict[str, tuple[Edits, ServedMatcher]] = {}
        # The same without the costly patterns, which not every bot is refused for.
        self.stated: ServedMatcher = self
        self.text: str
        if costly:
            from .costly_rules import with_costly_rules

            self.stated = stated = ServedMatcher(
                parts, indexable=indexable, refuses=refuses, throttles=throttles, base=base
            )
            self.text = with_costly_rules(stated.text, costly)
        else:
            self.text = compose(parts, sitemaps=indexable, fallbacks=_fallbacks, base=base)
            self.text = self.text if indexable else with_staging_rules(self.text)
        self.version = digest(self.text.encode())
        lines = read_lines(self.text.encode())
        self.sitemap_urls = {line.value for line in lines if line.kind == SITEMAP}
        self.licence_urls = [line.value for line in lines if line.key.lower() == "license"]
        sections = Sections(lines, routed=True)
        if refuses and any(isinstance(part, Group) and may_inherit(part) for part in parts):
            as_written = compose(parts, sitemaps=False, inherit_by_default=False, fallbacks=_fallbacks)
            as_written = as_written if indexable else with_staging_rules(as_written)
            sections.as_written = Sections(read_lines(as_written.encode()), routed=True)
        star_matters = (refuses and sections.everyone.restricts) or (throttles and bool(sections.by_token.delays))
        super().__init__(sections, long_tail=star_matters or bool(costly))

    @property
    def hidden_patterns(self) -> Sequence[str]:
        return self.hidden.patterns if self.hidden else ()

    def hiding(self, target: str) -> Sequence[str]:
        """The patterns by which staff have hidden this page."""
        return self.hidden.patterns_for(target) if self.hidden else ()

    def hidden_marks(self, target: str) -> "Marks":
        return self.hidden.marks_at(target) if self.hidden else ()


def _fallbacks(name: str) -> Sequence[str]:
    return entry.fallback if (entry := catalogue().get(name)) else ()
