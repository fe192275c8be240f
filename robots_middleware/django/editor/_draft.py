"""The site as it is, and as it would be if the form were saved."""

from functools import cached_property

from django.http.request import split_domain_port

from ..._plumbing.errors import PolicyError
from ..._plumbing.urls import host_of
from ..._plumbing.waiting import run
from ..._site.matcher import ServedMatcher
from ..._site.rules import RULES_PATIENCE
from ..._tools.site_view import SiteView
from ...robots_txt._compose import check_parts
from ...robots_txt._document import RobotsTxt, named
from .._project import project_hosts
from ._choices import Content
from ._hidden_lines import HiddenLine, read_stored
from ._hosts import SiteHosts, applies, is_domain
from ._saved import Texts, source_of


class Draft:
    def __init__(self, key: str, content: Content, saved: Texts, hosts: SiteHosts, mount: str) -> None:
        """`key` is the row's host, as it is stored."""
        self.key, self.content, self.hosts, self.mount = key, content, hosts, mount
        self.document = named(content.text, source_of(key))
        check_parts(self.document)
        self.before, self.after = saved, Texts({**saved.contents, key: content})
        self._views: dict[str, SiteView] = {}
        # The host that the page shows the file for.
        self.host = hosts.example_of(key, set(saved.contents))
        self.matcher = self.rules(self.host, self.after)

    @cached_property
    def saved_version(self) -> "Draft":
        """The row as it is stored, to tell what is new in the form."""
        return Draft(self.key, self.before.contents.get(self.key, Content()), self.before, self.hosts, self.mount)

    @cached_property
    def hidden_lines(self) -> list[HiddenLine]:
        return [line for line in read_stored(self.content.hidden) if line.patterns]

    @cached_property
    def hosts_reached(self) -> dict[str, str]:
        """A host of each site that this row bears on, with its name for staff. Its own comes first.

        Hosts that have the same policy and the same rows count as one site.
        """
        keys = [*self.hosts.origins, *self.hosts.policy_keys, *self.after.contents]
        by_site: dict[object, tuple[str, str]] = {}
        # The last stands for any host that has nothing of its own.
        for label in [self.host, *filter(None, keys), ""]:
            if applies(self.key, host := label.replace("*", "any")):
                site = self.view(host).engine, *(texts.on("https", host).host for texts in (self.before, self.after))
                by_site.setdefault(site, (host, label or "other hosts"))
        return dict(by_site.values())

    def sites_besides(self, host: str) -> list[str]:
        """The known hosts of other live sites that this row bears on. One site may have several names."""

        def site_of(name: str) -> str:
            origin = self.view(name).settings.origin
            return split_domain_port(host_of(origin) if origin else name)[0].removeprefix("www.")

        reached = [each for each in dict.fromkeys(self.hosts.named) if applies(self.key, each) and is_domain(each)]
        return [each for each in reached if self.view(each).settings.indexable and site_of(each) != site_of(host)]

    def view(self, host: str) -> SiteView:
        if host not in self._views:
            self._views[host] = SiteView(project_hosts().choose("https", host), host, self.mount, None)
        return self._views[host]

    def rules(self, host: str, texts: Texts) -> ServedMatcher:
        """Those that crawlers would read on the host, with the pages that would be hidden there."""
        view, edits = self.view(host), texts.on("https", host)
        site = view.site
        in_code = run(site.rules_in_code(site.simulate("/", "", self.mount, host), RULES_PATIENCE))
        if in_code is None:
            raise PolicyError("rules: the rules in the site's code cannot be loaded, so this text cannot be checked")
        matcher = site.settings.rules.compile(in_code.parts + edits.parts)
        matcher.hidden = edits.hidden
        return matcher

    def rules_apply_on(self, host: str) -> bool:
        """Whether this row's do, or would if it had any."""
        with_rules = Texts({**self.after.contents, self.key: Content("#")})
        return self.key in ("", with_rules.rules_key(with_rules.on("https", host).host))

    @cached_property
    def served(self) -> str:
        view = self.view(self.host)
        return view.engine.files.robots_txt(self.matcher, view.settings.origin or f"https://{self.host}", self.mount)

    def own_lines(self, matcher: ServedMatcher) -> dict[int, int]:
        """For each served line that comes from this text, its number there."""
        rendered = self.document.render()
        sources = [part._source for part in matcher.parts if isinstance(part, RobotsTxt)]
        if not rendered or self.document._source not in sources or rendered not in matcher.text:
            return {}
        first_own = next(line.number for line in self.document._lines if line.text or line.comment)
        first_served = matcher.text.rpartition(rendered)[0].count("\n") + 1
        return {first_served + n: first_own + n for n in range(rendered.count("\n"))}
