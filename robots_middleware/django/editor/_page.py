"""One request to the editing page: what is in the form, what may be saved, and what the page then says."""

from typing import Any

from django.http import HttpRequest, QueryDict
from django.urls import get_script_prefix

from ..._plumbing.errors import PolicyError
from ..._tools.audit.meaning import is_closed
from ...bots._catalogue import catalogue, tokens_for
from . import _history, _tester
from ._choices import CHOICES, Content
from ._draft import Draft
from ._form import EXAMPLE, RulesForm
from ._impact import Impact
from .models import Revision, RobotsText

VERSIONS_SHOWN = 5
CHANGES_SHOWN = 30


class Page:
    def __init__(self, request: HttpRequest, row: RobotsText | None) -> None:
        self._request, self.row = request, row
        self.is_posted = request.method == "POST"
        self._data = request.POST.copy() if self.is_posted else QueryDict(mutable=True)
        if not self.is_posted:
            self._fill_in(row.content if row else Content())
            opened_at = request.GET.get("version", "")[:9]
            self._data["base_version"] = opened_at if opened_at.isdecimal() else str(row.version if row else 0)
        # What the form held when an older version was loaded over it.
        self.replaced: str | None = None
        self.restored = self._restore(self._data.get("_restore") if self.is_posted else request.GET.get("restore"))
        self.form = RulesForm(self._data, row)
        self.draft: Draft | None = None
        self.impact: Impact | None = None
        # Another's save that stands in the way.
        self.rival: RobotsText | None = None
        if self.form.is_valid():
            try:
                host, mount = self.form.cleaned_data["host"], get_script_prefix().rstrip("/")
                self.draft = Draft(host, self.form.content, request.get_host(), mount)
                self.impact = Impact(self.draft) if self.is_posted or self.restored else None
            except PolicyError as error:
                self.form.add_error("text", f"Not usable: {str(error).removeprefix('rules: ')}.")

    def _fill_in(self, content: Content) -> None:
        self._data["text"] = content.text
        self._data.setlist("blocked", content.purposes)

    def _restore(self, wanted: str | None) -> Revision | None:
        if not (self.row and wanted and wanted.isdecimal()):
            return None
        if revision := Revision.objects.filter(host=self.row.host, pk=int(wanted[:18])).first():
            typed = str(self._data.get("text", "")).replace("\r\n", "\n")
            self.replaced = typed if typed not in (self.row.text, revision.text) else None
            self._fill_in(revision.content)
        return revision

    @property
    def wants_to_save(self) -> bool:
        return self.is_posted and not any(button in self._data for button in ("_preview", "_enter", "_restore"))

    @property
    def needs_confirming(self) -> bool:
        return bool(self.draft and self.impact and (self.impact.grave or self.draft.has_errors))

    def save(self) -> tuple[RobotsText, bool] | None:
        """The row, and whether this request changed it. None if the page must be shown again."""
        if not (self.wants_to_save and self.form.is_valid()):
            return None
        form, author = self.form, self._request.user.get_username()
        stored = RobotsText.objects.filter(host=form.cleaned_data["host"])
        is_current = self.row.version == form.cleaned_data["base_version"] if self.row else not stored.exists()
        if is_current:
            if self.row and self.row.content == form.content:
                return self.row, False
            if self.needs_confirming and self._data.get("confirm") != form.fingerprint:
                return None
            if row := form.save(author):
                return row, True
        theirs, latest = stored.first(), Revision.objects.filter(host=form.cleaned_data["host"]).first()
        if theirs and latest and theirs.content == form.content and latest.author == author:
            return theirs, False  # A double click sends the form twice.
        self.rival = theirs
        if self.row and theirs:
            # The page now shows their version, so the next save may replace it.
            self._data["base_version"] = str(theirs.version)
        elif self.row:
            self.row = None
        return None

    def context(self) -> dict[str, Any]:
        data, draft, impact = self._data, self.draft, self.impact
        text = str(data.get("text", ""))
        lines = text.count("\n") + 1
        url, agent = str(data.get("test_url", "")).strip(), str(data.get("test_agent", "")).strip() or "Googlebot"
        result = problem = None
        try:
            result = _tester.judge(draft, url, agent) if draft and url else None
        except (_tester.NotOurUrl, PolicyError) as error:
            problem = str(error)
        changes = [*impact.grave, *impact.others] if impact else []
        return {
            "page": self,
            "text": text,
            "example": EXAMPLE,
            "base_version": data.get("base_version", ""),
            "is_overtaken": self.row and data.get("base_version") != str(self.row.version),
            "host": self.row.host if self.row else data.get("host", ""),
            "rows": min(max(lines + 3, 8), 1000),
            "line_numbers": "\n".join(map(str, range(1, lines + 200))),
            "choices": [self._about_choice(purpose) for purpose in CHOICES],
            "grave": impact.grave[:CHANGES_SHOWN] if impact else (),
            "others": changes[len(impact.grave) : CHANGES_SHOWN] if impact else (),
            "more_changes": max(len(changes) - CHANGES_SHOWN, 0),
            "url": url,
            "agent": agent,
            "result": result,
            "test_problem": problem,
            "bots": [entry.bot for entry in catalogue().values()],
            "versions": _history.versions(self.row.host, 0, VERSIONS_SHOWN) if self.row else (),
            "rival_difference": self.rival
            and self.draft
            and _history.difference(self.rival.content, self.form.content),
        }

    def _about_choice(self, purpose: str) -> dict[str, Any]:
        is_ticked, names = purpose in self._data.getlist("blocked"), sorted(tokens_for(purpose), key=str.lower)
        groups = self.draft.matcher.sections.by_token if self.draft else None
        sections = {groups[name.lower()] for name in names} if groups and not is_ticked else ()
        return {
            "purpose": purpose,
            "is_ticked": is_ticked,
            "is_blocked_elsewhere": bool(sections) and all(map(is_closed, sections)),
            **CHOICES[purpose]._asdict(),
        }
