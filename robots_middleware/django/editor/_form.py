"""The form's fields, and a save that cannot overwrite another."""

from typing import Any

from django import forms
from django.db import IntegrityError, router, transaction

from ..._plumbing.errors import PolicyError
from ..._plumbing.responses import digest
from ..._site.host_keys import check_host_key
from ...robots_txt._lines import MAX_FILE_BYTES
from ._choices import CHOICES, Content
from ._hidden_lines import HiddenLine, read_typed
from ._hosts import SiteHosts, applies
from .models import RobotsText

MOST_HIDDEN, MOST_HIDDEN_CHARACTERS = 10_000, 1_500_000
# Each line with a wildcard may be tried on every request.
MOST_HIDDEN_BY_WILDCARD = 200
_MOST_PROBLEMS = 10


class RulesForm(forms.Form):
    host = forms.CharField(required=False, max_length=255)
    blocked = forms.MultipleChoiceField(required=False, choices=[(purpose, purpose) for purpose in CHOICES])
    # Leading blank lines stay, so that findings' line numbers match what was typed.
    text = forms.CharField(required=False, strip=False)
    hidden = forms.CharField(required=False, strip=False)
    # The version that the page was made from.
    base_version = forms.IntegerField(required=False)

    def __init__(self, data: Any, row: RobotsText | None, hosts: SiteHosts) -> None:
        super().__init__(data)
        self._row, self._hosts = row, hosts
        self.stored_lines = set(row.hidden.splitlines() if row else ())
        # With the host and the query of each pasted address, which are not stored.
        self.hidden_lines: list[HiddenLine] = []

    def clean_host(self) -> str:
        # Changing a text's host would take rules from one site and give them to another.
        written = self._row.host if self._row else self.cleaned_data["host"]
        try:
            return "" if written in ("", "*") else written if self._row else check_host_key(written)
        except PolicyError:
            raise forms.ValidationError("Enter a host name, with no scheme or path.") from None

    def clean_text(self) -> str:
        text = str(self.cleaned_data["text"]).replace("\r\n", "\n")
        if len(text) > MAX_FILE_BYTES:
            raise forms.ValidationError("Crawlers read only 500 KiB. Shorten the text.")
        return text if text.strip() else ""

    def clean_hidden(self) -> str:
        typed = str(self.cleaned_data["hidden"])
        if len(typed) > MOST_HIDDEN_CHARACTERS or len(typed.rstrip().splitlines()) > MOST_HIDDEN:
            limits = f"{MOST_HIDDEN:,} lines and {MOST_HIDDEN_CHARACTERS:,} characters"
            raise forms.ValidationError(f"Hide at most {limits}. One line can name a whole section.")
        lines, problems, key = (
            list(read_typed(typed.rstrip(), self.stored_lines)),
            [],
            self.cleaned_data.get("host", ""),
        )
        if sum(line.has_wildcard for line in lines) > MOST_HIDDEN_BY_WILDCARD:
            problems.append(f"At most {MOST_HIDDEN_BY_WILDCARD} lines of the hidden pages may have a *.")
        is_elsewhere = {
            host: self._hosts.is_foreign(host) or not applies(key, host) for host in {each.host for each in lines}
        }
        for line in lines:
            if line.problem:
                problems.append(f"Line {line.number} of the hidden pages, '{line.text:.100}', {line.problem}.")
            elif line.host and is_elsewhere[line.host]:
                problems.append(
                    f"Line {line.number} of the hidden pages is on {line.host}, which is not {key or 'this site'}. "
                    f"If you mean this site's page, write {line.address:.100}"
                )
        if problems:
            raise forms.ValidationError(problems[:_MOST_PROBLEMS])
        self.hidden_lines = [line for line in lines if line.patterns]
        return "\n".join(line.text for line in lines).rstrip()

    @property
    def content(self) -> Content:
        data = self.cleaned_data
        return Content(data["text"], ",".join(p for p in CHOICES if p in data["blocked"]), data["hidden"])

    @property
    def fingerprint(self) -> str:
        """A confirmation carries this, so that it holds for one exact text."""
        return digest(repr([self.cleaned_data["host"], self.cleaned_data["base_version"], *self.content]).encode())

    def save(self, author: str) -> RobotsText | None:
        """None if someone else got there first."""
        row = self._row or RobotsText(host=self.cleaned_data["host"])
        version = self.cleaned_data["base_version"]
        try:
            # It begins with a write. That locks the row, and SQLite would fail a transaction that had read first.
            with transaction.atomic(router.db_for_write(RobotsText)):
                if row.pk and not RobotsText.objects.filter(pk=row.pk, version=version).update(version=version):
                    return None
                row.text, row.blocked, row.hidden = self.content
                row.save(author=author)
        except IntegrityError:
            return None
        return row
