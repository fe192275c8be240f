"""What a text would do if it were saved."""

from functools import cached_property

from ..._engine.rulebook import ServedRulebook
from ..._engine.rules import RULES_PATIENCE
from ..._engine.site import Site
from ..._plumbing.errors import PolicyError
from ..._plumbing.urls import host_of
from ..._plumbing.waiting import run
from ..._tools.apps import SiteView
from ..._tools.audit.findings import Finding, condense
from ..._tools.audit.meaning import shut_out
from ..._tools.audit.policy import SERVED, check_policy
from ..._tools.explanation import Explanation, explain_rules
from ...robots_txt._compose import check_parts
from ...robots_txt._document import named
from .._project import project_hosts
from ._cache import Texts, load_texts, texts_for

DRAFT = "this text"


class Draft:
    """`host` is the text's own key. `viewed_from` is the host to preview a text for all hosts on."""

    def __init__(self, host: str, text: str, viewed_from: str, mount: str) -> None:
        self._document = named(text, DRAFT)
        check_parts(self._document)
        self._mount = mount
        self._before = load_texts()
        self._after = {**self._before, host: self._document}
        self.host = _example_of(host) or viewed_from
        self._engine = project_hosts().choose("https", self.host)
        self._site = self._engine.site
        self._rulebook = self._rules(self._site, self.host, self._after)

    def _rules(self, site: Site, host: str, texts: Texts) -> ServedRulebook:
        in_code = run(site.rules_in_code(site.imagine("/", "", self._mount, host), RULES_PATIENCE))
        if in_code is None:
            raise PolicyError("rules: the rules in the site's code cannot be loaded, so this text cannot be checked")
        return site.settings.rules.compile(in_code.parts + texts_for(texts, "https", host)[1])

    @cached_property
    def served(self) -> str:
        return self._engine.files.robots_txt(
            self._rulebook, self._site.settings.origin or f"https://{self.host}", self._mount
        )

    def findings(self) -> list[Finding]:
        """Those that bear on robots.txt, placed in this text wherever they can be."""
        own_lines = {}
        rendered = self._document.render()
        if rendered and rendered in self._rulebook.text:
            first_own = next(line.number for line in self._document._lines if line.text or line.comment)
            first_served = self._rulebook.text.rpartition(rendered)[0].count("\n") + 1
            own_lines = {first_served + n: first_own + n for n in range(rendered.count("\n"))}
        findings = (
            f._replace(source=DRAFT, line=own_lines[f.line]) if f.source == SERVED and f.line in own_lines else f
            for f in check_policy(SiteView(self._engine, self.host, self._mount, None), self._rulebook)
            if f.source in (DRAFT, SERVED)
        )
        return sorted(condense(findings), key=lambda finding: (finding.source != DRAFT, finding.line or 0))

    def test(self, url: str, agent: str) -> Explanation:
        request = self._site.imagine(url, agent, self._mount, self.host)
        decision, _ = self._engine.explain(request, self._rulebook)
        return explain_rules(self._rulebook, url, request.target(), agent)._replace(refused=decision.refused)

    def newly_shut_out(self) -> set[str]:
        """The search engines that saving would shut out, on any live host."""
        hosts = project_hosts()
        keys = {
            self.host,
            *self._after,
            *hosts.by_host,
            *(host_of(s.site.settings.origin or "") for s in hosts.by_host.values()),
        }
        engines: set[str] = set()
        for host in set(map(_example_of, keys)):
            site = hosts.choose("https", host).site
            if site.settings.indexable:
                before, after = (shut_out(self._rules(site, host, texts)) for texts in (self._before, self._after))
                engines |= after - before
        return engines


def _example_of(key: str) -> str:
    """A host that the key matches."""
    return "" if key == "*" else key.replace("*", "any")
