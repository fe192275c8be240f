"""The site's rules as they would be if a text were saved, and the mistakes in that text."""

from functools import cached_property
from typing import NamedTuple

from ..._plumbing.errors import PolicyError
from ..._plumbing.waiting import run
from ..._site.matcher import ServedMatcher
from ..._site.rules import RULES_PATIENCE
from ..._tools.apps import SiteView
from ..._tools.audit.findings import ERROR, Finding
from ..._tools.audit.policy import SERVED, check_policy
from ..._tools.audit.syntax import check_syntax
from ...robots_txt._compose import check_parts
from ...robots_txt._document import named
from .._project import project_hosts
from ._cache import Texts, load_texts, texts_for
from ._choices import Content

_DRAFT = "this text"
# In place of the remedies that speak of Python.
_REMEDIES = {
    "site-closed": "Remove the line, or name a folder after it, as in 'Disallow: /private/'.",
    "engine-blocked": "Remove the line, unless you mean to leave that search engine.",
    "group-escapes": "A bot that has a group of its own ignores 'User-agent: *'. Copy those lines into its group.",
    "noindex-line": "Remove the line. To take a page out of search, ask a developer to mark it noindex.",
}
_ELSEWHERE = "This line is in the site's code or in another text, so it cannot be changed on this page."


class Mistake(NamedTuple):
    # In the text that is being edited. None if it is elsewhere in the file.
    line: int | None
    level: str
    message: str
    remedy: str


class Draft:
    """`key` is the text's host, as it is stored. `viewed_from` is the host to show a text for all hosts on."""

    def __init__(self, key: str, content: Content, viewed_from: str, mount: str) -> None:
        self.key, self.mount = key, mount
        self._document = named(content.text, _DRAFT)
        check_parts(self._document)
        self.before = load_texts()
        self.after: Texts = {**self.before, key: (*content.groups(), self._document)}
        if not any(content):
            # An empty text counts as none, so its host gets the next most specific one.
            self.after = {other: parts for other, parts in self.after.items() if other != key}
        self.host = example_of(key) or viewed_from
        self.matcher = self.rules(self.host, self.after)

    def view(self, host: str) -> SiteView:
        return SiteView(project_hosts().choose("https", host), host, self.mount, None)

    def rules(self, host: str, texts: Texts) -> ServedMatcher:
        site = self.view(host).site
        in_code = run(site.rules_in_code(site.imagine("/", "", self.mount, host), RULES_PATIENCE))
        if in_code is None:
            raise PolicyError("rules: the rules in the site's code cannot be loaded, so this text cannot be checked")
        return site.settings.rules.compile(in_code.parts + texts_for(texts, "https", host)[1])

    def applies_on(self, host: str) -> bool:
        """Whether the text does, or would if it were not empty."""
        return self.key in ("", texts_for({**self.after, self.key: ()}, "https", host)[0])

    @cached_property
    def served(self) -> str:
        view = self.view(self.host)
        return view.engine.files.robots_txt(self.matcher, view.settings.origin or f"https://{self.host}", self.mount)

    def own_lines(self, matcher: ServedMatcher) -> dict[int, int]:
        """For each served line that comes from this text, its number there."""
        rendered = self._document.render()
        if not rendered or self._document not in matcher.parts or rendered not in matcher.text:
            return {}
        first_own = next(line.number for line in self._document._lines if line.text or line.comment)
        first_served = matcher.text.rpartition(rendered)[0].count("\n") + 1
        return {first_served + n: first_own + n for n in range(rendered.count("\n"))}

    @cached_property
    def mistakes(self) -> list[Mistake]:
        own_lines = self.own_lines(self.matcher)

        def place(finding: Finding) -> Mistake:
            line = finding.line if finding.source == _DRAFT else own_lines.get(finding.line or 0)
            is_here = line or finding.source == _DRAFT
            remedy = _REMEDIES.get(finding.id, finding.remedy) if is_here else _ELSEWHERE
            return Mistake(line, finding.level, finding.message, remedy)

        found = (f for f in check_policy(self.view(self.host), self.matcher) if f.source in (_DRAFT, SERVED))
        return sorted(dict.fromkeys(map(place, found)), key=lambda mistake: (not mistake.line, mistake.line or 0))

    @cached_property
    def has_errors(self) -> bool:
        """In how it is written. What it closes is judged by the change, so that staff are asked about that once."""
        return any(finding.level == ERROR for finding in check_syntax(self._document))


def example_of(key: str) -> str:
    """A host that the key matches."""
    return "" if key == "*" else key.replace("*", "any")
