"""Keeps what staff have saved in memory, so that a person's request makes no query."""

from collections.abc import Mapping
from contextlib import nullcontext, suppress
from functools import lru_cache
from itertools import dropwhile
from typing import Any

from django.apps import apps
from django.db import DatabaseError, connections, router, transaction

from ..._engine.bot_check import FIRST_RULES_PATIENCE
from ..._engine.engine import Engine, Outcome
from ..._plumbing import clock
from ..._plumbing.errors import PolicyError
from ..._plumbing.reloading import Reloading
from ..._plumbing.request import Request
from ..._plumbing.responses import Response, unavailable
from ..._plumbing.waiting import Steps, run
from ..._site.host_keys import keys_for, most_specific
from ..._site.matcher import Edits
from ..._site.rules import RULES_PATIENCE
from ...bots._identify import identify, lists_pages
from ...robots_txt._compose import Part
from ...robots_txt._document import named
from ...tags._hidden import HiddenPages
from ...tags._marks import Marks
from .._project import closing_new_connections, in_transaction, project_hosts
from ._choices import Content
from ._hidden_lines import HiddenLine, read_stored

# How long another worker may go on with what it had before a save.
SECONDS = 5
# A worker that is in use reads the table again at this part of that time, so that no request waits for it.
_EARLY = 0.8


class Texts:
    """All the saved rows, and what they come to on each host."""

    def __init__(self, contents: Mapping[str, Content]) -> None:
        self.contents = {key: content for key, content in contents.items() if any(content)}
        self.by_key = {key: self._edits(key) for key in ("", *self.contents)}
        self.hides_any = any(edits.hidden for edits in self.by_key.values())

    def _keys_from(self, key: str) -> list[str]:
        """This key and the wider ones that have a row, the most specific first."""
        wider = dropwhile(key.__ne__, keys_for("https", key.replace("*", "any")))
        return [each for each in (*wider, "") if each in self.contents]

    def rules_key(self, key: str) -> str:
        """Whose rules are added to those for all hosts. Empty if nobody's are."""
        return next((each for each in self._keys_from(key) if self.contents[each].has_rules), "")

    def _edits(self, key: str) -> Edits:
        with_rules = [each for each in dict.fromkeys(["", self.rules_key(key)]) if each in self.contents]
        parts = tuple(part for each in with_rules for part in _parts_of(each, self.contents[each]._replace(hidden="")))
        return Edits(key, parts, _hidden_by(tuple(self.contents[each].hidden for each in self._keys_from(key))))

    def hidden_lines(self, host: str) -> list[HiddenLine]:
        """Those of all the rows that hold on the host."""
        keys = self._keys_from(self.on("https", host).host)
        return [line for key in keys for line in read_stored(self.contents[key].hidden) if line.patterns]

    def on(self, scheme: str, host: str) -> Edits:
        return most_specific(self.by_key, scheme, host) or self.by_key[""]

    def for_request(self, request: Request) -> Edits:
        return self.on(request.scheme(), request.host()) if len(self.by_key) > 1 else self.by_key[""]


# These two give the same objects for the same content, so that the rules compiled from them are reused.


@lru_cache(maxsize=256)
def _parts_of(key: str, content: Content) -> tuple[Part, ...]:
    return (*content.groups(), named(content.text, source_of(key))) if content.has_rules else ()


@lru_cache(maxsize=256)
def _hidden_by(lists: tuple[str, ...]) -> HiddenPages | None:
    patterns = [pattern for text in lists for line in read_stored(text) for pattern in line.patterns]
    return HiddenPages(patterns) if patterns else None


def source_of(key: str) -> str:
    return f"the text for {key or 'all hosts'}"


class SavedEdits:
    def __init__(self) -> None:
        self.texts = Reloading[Texts]("what was saved in the editor", SECONDS, hang=RULES_PATIENCE)
        # When this process last saved.
        self.saved_at = 0.0

    def load(self) -> Texts:
        last = self.texts.loaded
        return load_texts(may_be_unmigrated=not (last and last.value.contents))

    def start(self) -> None:
        """Read the table as a worker starts. A cache may keep its first response, and hand that to a crawler."""
        if not in_transaction():
            run(self._get(0, FIRST_RULES_PATIENCE))

    def _get(self, refreshed_at: float, patience: float) -> Steps[Texts | None]:
        since = max(self.saved_at, refreshed_at)
        return self.texts.fresh(since) or (
            yield from self.texts.get(self.load, not_before=since, patience=patience, inline=in_transaction())
        )

    def edits_for(self, request: Request, refreshed_at: float, patience: float) -> Steps[Edits | None]:
        """None if the database has never answered."""
        texts = yield from self._get(refreshed_at, patience)
        return texts.for_request(request) if texts else None

    def marks_for(self, request: Request) -> Marks:
        """From the last list that was read."""
        loaded = self.texts.loaded
        hidden = loaded and loaded.value.hides_any and loaded.value.for_request(request).hidden
        return hidden.marks_at(request.target()) if hidden else ()

    def decide(self, engine: Engine, request: Request) -> Outcome:
        """As the engine does, once the list of hidden pages is as new as this client needs."""
        return engine.decide(request) if self._patience_of(request) is None else self._decide_later(engine, request)

    def _decide_later(self, engine: Engine, request: Request) -> Steps[Response | None]:
        yield from self.catch_up(request)
        if self.texts.loaded is None and lists_pages(request.user_agent) and engine.settings.indexable:
            # Any page may be a hidden one. robots.txt answers 503 as well for now, so it would not crawl anyway.
            return unavailable(request)
        outcome = engine.decide(request)
        return outcome if outcome is None or isinstance(outcome, Response) else (yield from outcome)

    def catch_up(self, request: Request) -> Steps[None]:
        if (patience := self._patience_of(request)) is not None:
            yield from self._get(0, patience)

    def _patience_of(self, request: Request) -> float | None:
        """How long the request may wait for the database. None if it has no need to."""
        loaded = self.texts.loaded
        is_fresh = self.texts.fresh(self.saved_at)
        if is_fresh and loaded and clock.steady() - loaded.finished < _EARLY * SECONDS:
            return None
        client = identify(request.claim)
        if in_transaction():
            # Only a TestCase has one open here, and no other thread sees its rows. It may be counting its queries.
            if is_fresh or (not client and (loaded.started if loaded else 0) >= self.saved_at):
                return None
        elif is_fresh or request.method() not in ("GET", "HEAD"):
            self.texts.renew(self.load)
            return None
        return (
            RULES_PATIENCE
            if lists_pages(request.user_agent)
            else FIRST_RULES_PATIENCE
            if client and client.is_bot
            else 0
        )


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
    return Texts({row["host"]: Content(*(row.get(field) or "" for field in Content._fields)) for row in rows})


def on_change(using: str, **signal: Any) -> None:
    with suppress(PolicyError):
        if editor := project_hosts().framework.editor:
            # A TestCase never commits, so the copy is dropped now as well.
            editor.saved_at = clock.steady()

            def reload() -> None:
                editor.saved_at = clock.steady()
                editor.texts.load_now(editor.load)

            transaction.on_commit(reload, using, robust=True)
