"""Closes a hidden site to the crawlers that do not read `noindex`, and would keep a copy of it."""

from ..bots._catalogue import tokens_for
from ..robots_txt._document import RobotsTxt
from ..robots_txt._group import Group
from ..robots_txt._lines import ALLOW
from ..robots_txt._sections import specificity


def with_staging_rules(text: str) -> str:
    names, groups = tokens_for("ai-training", "archiver"), RobotsTxt.parse(text)._sections.by_token
    allowed = (line.value for name in names for line in groups[name.lower()].lines if line.kind == ALLOW)
    # Staging often has the live site's rules. Stars match nothing more, and make a line outweigh any Allow.
    patterns = ["/", "/" + "*" * max(map(specificity, allowed), default=0)]
    return "\n".join([text, Group(names, disallow=patterns, comment="This site is not public")._render()])
