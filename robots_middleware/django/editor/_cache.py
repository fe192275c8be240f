"""Keeps the edited text in memory, so that a warm request makes no query."""

from collections.abc import Mapping
from contextlib import nullcontext, suppress
from functools import lru_cache
from typing import Any

from django.apps import apps
from django.db import DatabaseError, connections, router, transaction

from ..._engine.hosts import most_specific
from ..._engine.rules import RULES_PATIENCE
from ..._plumbing import clock
from ..._plumbing.errors import PolicyError
from ..._plumbing.reloading import Reloading
from ..._plumbing.request import Request
from ..._plumbing.waiting import Steps
from ...robots_txt._compose import Part
from ...robots_txt._document import RobotsTxt, named
from .._project import DjangoFramework, closing_new_connections, in_transaction, project_hosts

# How long another worker may go on with the text from before a save.
SECONDS = 5

Texts = Mapping[str, RobotsTxt]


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
    return key or "", tuple(texts[name] for name in dict.fromkeys(("", key or "")) if name in texts)


@lru_cache(maxsize=256)
def parse_text(host: str, text: str) -> RobotsTxt:
    """The same object for the same text, so that the rules compiled from it are reused."""
    return named(text, f"the text for {host or 'all hosts'}")


def load_texts(*, may_be_unmigrated: bool = False) -> Texts:
    model = apps.get_model("robots_editor.RobotsText")
    connection = connections[router.db_for_read(model)]
    with closing_new_connections():
        try:
            # Inside a transaction, a savepoint keeps a failed query from spoiling the caller's.
            with transaction.atomic(connection.alias) if connection.in_atomic_block else nullcontext():
                rows = list(model.objects.exclude(text="").values_list("host", "text"))
        except DatabaseError:
            # Before `migrate` there can be no text. Any other failure leaves the last good copy in use.
            if not may_be_unmigrated or model._meta.db_table in connection.introspection.table_names():
                raise
            rows = []
    return {host: parse_text(host, text) for host, text in rows}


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
