"""All the tables for a target, and what they cannot express."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ..._plumbing.urls import DEFAULT_PORTS, split_host
from ...policy import Policy
from ..apps import AppTarget
from ..site_view import SiteView
from .clients import left_to_the_middleware
from .refusals import Refusals
from .tables import Row, Table, literal
from .tagging import Tagging


class Plan(NamedTuple):
    tables: list[Table]
    # Those with which requests are refused. If there are any, there is a table "refusal".
    statuses: list[int]
    # The names of the tables that give the lines of X-Robots-Tag.
    lines: list[str]


def make_plan(target: AppTarget, note: Callable[[str], object], *, backtracks: bool) -> Plan:
    """`backtracks` tells whether the server's regular expressions do."""
    hosts = list(_hosts(target, note))
    names = {view: f"s{number}" for number, view in enumerate(dict.fromkeys(view for _, view in hosts), 1)}
    sites = {name: view for view, name in names.items()}
    tables = []
    if len(sites) > 1:
        rows = [Row(regex, names[view]) for regex, view in hosts]
        port = "{port}" if any(re.search(r":[0-9]+\$", row.regex) for row in rows) else ""
        tables.append(Table("site", "Which site is the request for?", f"{{scheme}}://{{host}}{port}", rows))
    refusals = Refusals(sites, note, backtracks=backtracks)
    for view in names:
        if view.engine.site.framework is target.hosts.framework:
            key = view.site.host_key or target.host
            on_hosts = f" on {'other hosts' if key == '*' else key}"
            if not view.settings.indexable:
                note(f"With indexable=False, these files hide everything{on_hosts * (len(sites) > 1)} from search.")
            where = on_hosts if refusals.statuses else ""
            for text in _left_to_the_app(view, where, refuses=refusals.refuses_on(view)):
                note(text)
    adding, lines = Tagging(sites, note, backtracks=backtracks).tables()
    tables += [*refusals.tables(), *(adding if lines else ()), *lines]
    return Plan(tables, refusals.statuses, [table.name for table in lines])


def _hosts(target: AppTarget, note: Callable[[str], object]) -> Iterator[tuple[str, SiteView]]:
    """An expression for scheme and host, and the site that it selects, from the most specific to any host."""
    editor, untouched = target.hosts.framework.editor, AppTarget(Policy()).view()
    if target.hosts.is_open_ended:
        # Tenants share a server, and one's tags must not reach the others.
        ((name, view),) = target.views_by_key().items()
        note(f"These files apply to {name} alone, with its policy as of now. Other tenants are left to the app.")
        yield from ((rf"(?i)://{literal(name)}\.?(?::[0-9]+)?$", view), ("^", untouched))
        return
    keys = [*target.hosts.by_host, *(filter(None, editor.load().by_key) if editor else ())]
    parts = [(key, split_host(key.removeprefix("*."))) for key in keys if not target.host]
    names = {"*." * key.startswith("*.") + split[0] for key, split in parts if split}
    ports = sorted({split[1] for _, split in parts if split and split[1]})
    for name in sorted(names, key=lambda name: (name.startswith("*"), -name.count("."), name)):
        spelt = literal(name).replace(r"\*", "[a-z0-9_.-]+") + r"\.?"
        example = name.replace("*", "any-other-name")
        if len({target.shared_view(f"{example}:{port}") for port in DEFAULT_PORTS.values()}) > 1:
            note(f"Plain HTTP for {name} is left to the app: it may be HTTPS behind a proxy, which has another policy.")
            yield f"(?i)^http://{spelt}$", untouched
        for port in ports:
            by_default = "".join(f"|^{scheme}://{spelt}$" for scheme, usual in DEFAULT_PORTS.items() if usual == port)
            yield f"(?i)://{spelt}:{port}${by_default}", target.shared_view(f"{example}:{port}")
        other_port = next(port for port in range(1, 65536) if port not in ports)
        yield f"(?i)://{spelt}(?::[0-9]+)?$", target.shared_view(f"{example}:{other_port}")
    yield "^", target.shared_view(target.host or "any-other-host")


def _left_to_the_app(view: SiteView, where: str, *, refuses: bool) -> Iterator[str]:
    """`where` names the site's hosts, if the server refuses on some."""
    settings, enforcer = view.settings, view.settings.enforcer
    if settings.rules.callable or view.site.framework.editor:
        source = "a callable" if settings.rules.callable else "the editor"
        yield f"The rules from {source} are as of now. The server keeps to them until you export again."
    if view.site.framework.editor:
        yield "The editor's hidden pages are not exported. Files that the server sends get no tag from them."
    if any(mark.tags for route in view.route_table.routes for mark in route.marks):
        yield "Tags from decorators stay in the app. For files that the server sends, give their paths in tags=."
    if settings.costly:
        yield "The budget for costly URLs stays in Python, and so does every refusal at those URLs."
    if enforcer is None or enforcer.options._report_only:
        why = "only reports" if enforcer else "does not enforce"
        yield (
            f"No bot is refused{where}, since the policy there {why}."
            if where
            else f"The server refuses nobody, since the policy {why}."
        )
        return
    if enforcer.options._verify or enforcer.options._throttle:
        yield "Verification and throttling stay in the app."
    if not refuses:
        yield f"No bot is refused{where}, since the rules disallow nothing."
        return
    if settings.on_visit or enforcer.options._on_decision:
        yield "What the server refuses never reaches on_visit or on_decision. It is in the server's log."
    if enforcer.options._message:
        yield "The server's refusals have the standard text, and not your message."
    yield "The server does not read Signature-Agent. It judges a signed agent by its User-Agent alone."
    yield from left_to_the_middleware(view.matcher.stated)
    yield "A URL with //, .. or needless escapes is left to the middleware."
