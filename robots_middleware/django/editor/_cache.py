"""Keeps the edited text in memory, so that a warm request makes no query."""

from collections.abc import Mapping
from contextlib import nullcontext, suppress
from functools import lru_cache
from typing import Any

from django.apps import apps
from django.db import DatabaseError, connections, router, transaction

from ..._plumbing import clock
from ..._plumbing.errors import PolicyError
from ..._plumbing.reloading import Reloading
from ..._plumbing.request import Request
from ..._plumbing.waiting import Steps
from ..._site.hosts import most_specific
from ..._site.rules import RULES_PATIENCE
from ...robots_txt._compose import Part
from ...robots_txt._document import named
from .._project import DjangoFramework, closing_new_connections, in_transaction, project_hosts
from ._choices import Content

# How long another worker may go on with the text from before a save.
SECONDS = 5

# By host.
Texts = Mapping[str, tuple[Part, ...]]


class EditedRules:
    def __init__(self) -> None:
        self.texts = Reloading[Texts]("the robots.txt text in the database", SECONDS, hang=RULES_PATIENCE)

    def for_request(
        self, request: Request, since: float, patience: float
    ) -> Steps[tuple[str, tuple[Part, ...]] | None]:
        texts = self.texts.fresh(since)
        if texts is None:
            texts = yield from self.texts.get(self.load, not_before=since, patience=patience, inline=in_transaction())
        return None if texts is None else texts_for(texts, request.scheme(), request.host())

    def load(self) -> Texts:
        last = self.texts.loaded
        return load_texts(may_be_unmigrated=not (last and last.value))


def texts_for(texts: Texts, scheme: str, host: str) -> tuple[str, tuple[Part, ...]]:
    """The key of the host's own text, if it has one, and the texts that apply: all hosts', then its own."""
    key = most_specific({key: key for key in texts}, scheme, host) if len(texts) > ("" in texts) else None
    return key or "", texts.get("", ()) + (texts[key] if key else ())


@lru_cache(maxsize=256)
def _parts_of(host: str, content: Content) -> tuple[Part, ...]:
    """The same objects for the same content, so that the rules compiled from them are reused."""
    return *content.groups(), named(content.text, f"the text for {host or 'all hosts'}")


def load_texts(*, may_be_unmigrated: bool = False) -> Texts:
    model = apps.get_model("robots_editor.RobotsText")
    connection = connections[router.db_for_read(model)]
    table = connection.ops.quote_name(model._meta.db_table)
    with closing_new_connections():
        try:
            # Inside a transaction, a savepoint keeps a failed query from spoiling the caller's.
            savepoint = transaction.atomic(connection.alias) if connection.in_atomic_block else nullcontext()
            with savepoint, connection.cursor() as cursor:
                # Whatever columns there are, so that the texts are served between an upgrade and its migration.
                cursor.execute(f"SELECT * FROM {table}")
                rows = [dict(zip((c[0].lower() for c in cursor.description), row, strict=True)) for row in cursor]
        except DatabaseError:
            # Before `migrate` there can be no text. Any other failure leaves the last good copy in use.
            if not may_be_unmigrated or model._meta.db_table in connection.introspection.table_names():
                raise
            rows = []
    contents = {row["host"]: Content(row["text"], row.get("blocked") or "") for row in rows}
    return {host: _parts_of(host, content) for host, content in contents.items() if any(content)}


def on_change(using: str, **signal: Any) -> None:
    with suppress(PolicyError):
        framework = project_hosts().by_host["*"].site.framework
        if isinstance(framework, DjangoFramework) and framework.has_editor:
            # A TestCase never commits, so the copy is dropped now as well.
            framework.edited_at = clock.now()

            def reload() -> None:
                framework.edited_at = clock.now()
                framework.edited.texts.load_now(framework.edited.load)

            transaction.on_commit(reload, using, robust=True)
