"""The kinds of bot that staff block by ticking a box. The purpose is stored, so the names follow the catalogue."""

from collections.abc import Iterable
from typing import NamedTuple

from ...bots._catalogue import tokens_for
from ...robots_txt._group import Group


class Choice(NamedTuple):
    label: str
    cost: str


# By purpose, as the catalogue and the database spell it.
CHOICES = {
    "ai-training": Choice("AI training", "Future AI models learn nothing from the site. Search is not affected."),
    "ai-search": Choice("AI search", "Answers in ChatGPT's search, Perplexity and the like stop citing the site."),
    "ai-assistant": Choice("AI assistants", "An assistant cannot open a page, even when a person asks it to."),
    "seo": Choice("SEO tools", "Ahrefs, Semrush and the like cannot study the site, for rivals or for you."),
    "archiver": Choice("Archives", "The Wayback Machine and others keep no new copies of the site."),
}


class Content(NamedTuple):
    """What one save holds."""

    text: str = ""
    # Purposes, with commas between them.
    blocked: str = ""
    # See _hidden_lines.py.
    hidden: str = ""

    @property
    def has_rules(self) -> bool:
        return bool(self.text or self.blocked)

    @property
    def purposes(self) -> list[str]:
        """One that a later release has stored is passed over."""
        return [purpose for purpose in CHOICES if purpose in self.blocked.split(",")]

    @property
    def labels(self) -> list[str]:
        return [CHOICES[purpose].label for purpose in self.purposes]

    def groups(self) -> Iterable[Group]:
        return (Group(tokens_for(purpose), disallow="/", comment=CHOICES[purpose].label) for purpose in self.purposes)
