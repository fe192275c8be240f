"""Copies the rules of django-robots. It reads the tables directly, so the package may already be gone."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from django.conf import settings
from django.db import connection, transaction

from ..._plumbing.errors import PolicyError
from ..._plumbing.patterns import check_pattern
from ..._plumbing.urls import split_url
from ..._site.host_keys import check_host_key
from ...robots_txt._compose import compose
from ...robots_txt._group import Group
from ...robots_txt._sections import name_in
from .models import RobotsText

MARKER = "# Imported from django-robots"


def _query(sql: str) -> list[Any]:
    with connection.cursor() as cursor:
        cursor.execute(sql)
        return list(cursor.fetchall())


def import_rules(*, dry_run: bool) -> list[str]:
    """Returns the lines of a report."""
    if "robots_rule" not in connection.introspection.table_names():
        raise PolicyError("the tables of django-robots are not in the default database")
    report: list[str] = []
    with transaction.atomic():
        for host, text in _texts(report):
            row = RobotsText.objects.filter(host=host).first() or RobotsText(host=host)
            if MARKER in row.text:
                same = text in row.text
                report.append(f"{row}: imported already{'' if same else ', and since changed; left as it is'}.")
                continue
            report += [f"{row}: {'would add' if dry_run else 'added'}", *(f"  {line}" for line in text.splitlines())]
            if not dry_run:
                # Ours goes first, because each of its groups is closed and the existing text's last may not be.
                row.text = f"{text}\n{row.text}" if row.text else text
                row.save(author="import-django-robots")
    return report or ["django-robots has no rules for any site."]


def _texts(report: list[str]) -> Iterator[tuple[str, str]]:
    domains = dict(_query("SELECT id, domain FROM django_site"))
    # With one site, django-robots served the same file whatever the host, and its domain may be a placeholder.
    everywhere = len(domains) == 1 and not getattr(settings, "ROBOTS_SITE_BY_REQUEST", False)
    patterns = {kind: _patterns(kind, report) for kind in ("allowed", "disallowed")}
    by_host: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for rule, robot, delay, site in _query(
        "SELECT r.id, r.robot, r.crawl_delay, s.site_id FROM robots_rule r "
        "LEFT JOIN robots_rule_sites s ON s.rule_id = r.id ORDER BY s.site_id, r.id"
    ):
        name = name_in(robot.strip())
        try:
            if site is None or not name or "\n" in robot.strip():
                raise PolicyError("it belongs to no site" if site is None else "that is not a crawler's name")
            Group(name)
            host = "" if everywhere else check_host_key(domains[site].rpartition("://")[2].rstrip("/"))
        except PolicyError as error:
            report.append(f"Skipped the rule for {robot!r}: {error}.")
            continue
        by_host[host][name.lower()].append((name, rule, delay))

    sitemaps = [url for url in getattr(settings, "ROBOTS_SITEMAP_URLS", ()) if split_url(url) and url.isprintable()]
    for host, by_name in by_host.items():
        groups = [
            Group(
                rules[0][0],
                allow=[pattern for _, rule, _ in rules for pattern in patterns["allowed"][rule]],
                disallow=[pattern for _, rule, _ in rules for pattern in patterns["disallowed"][rule]],
                crawl_delay=max((float(delay) for _, _, delay in rules if delay and delay > 0), default=None),
                inherit=False,
            )
            for rules in by_name.values()
        ]
        yield host, f"{MARKER}\n{compose(groups, sitemaps=True)}" + "".join(f"Sitemap: {url}\n" for url in sitemaps)


def _patterns(kind: str, report: list[str]) -> dict[int, list[str]]:
    by_rule: dict[int, list[str]] = defaultdict(list)
    for rule, pattern in _query(
        f"SELECT l.rule_id, u.pattern FROM robots_rule_{kind} l JOIN robots_url u ON u.id = l.url_id ORDER BY l.id"
    ):
        # An empty pattern restricts nothing. Given a slash, it would close the site.
        if written := pattern.strip(" "):
            try:
                by_rule[rule].append(check_pattern(written if written.startswith("/") else f"/{written}", kind))
            except PolicyError as error:
                report.append(f"Skipped a pattern under {error}.")
    return by_rule
