"""One request to the editing page: what is in the form, what may be saved, and what the page then says."""

from secrets import token_hex
from typing import Any

from django.http import HttpRequest, QueryDict
from django.urls import get_script_prefix
from django.utils.encoding import iri_to_uri

from ..._plumbing.errors import PolicyError
from ..._plumbing.training_signal import TRAINING_SIGNAL
from ..._tools.audit.meaning import is_closed
from ...bots._catalogue import catalogue, tokens_for
from ...robots_txt._document import RobotsTxt
from . import _history, _tester
from ._choices import CHOICES, Content
from ._draft import Draft
from ._form import RulesForm
from ._hidden_lines import IN_WORDS, PAGE, SECTION, HiddenLine, for_typing
from ._hosts import SiteHosts
from ._missing_lines import with_missing_lines
from ._mistakes import Mistake, find_mistakes, in_lines
from ._review import Review
from ._saved import load_texts
from .models import Revision, RobotsText

VERSIONS_SHOWN = 5
CHANGES_SHOWN = 30
MISTAKES_SHOWN = 100
_SAVE_BUTTONS = ("_save", "_continue", "_addanother")
_OTHER_BUTTONS = ("_preview", "_enter", "_restore", "_replace", "_complete")
LINES_SHOWN = 100


def wants_to_save(request: HttpRequest) -> bool:
    """The page's form always sends `_shown`, so from there it takes the press of a save button."""
    sent = request.POST
    is_deliberate = any(button in sent for button in _SAVE_BUTTONS) or "_shown" not in sent
    return request.method == "POST" and is_deliberate and not any(button in sent for button in _OTHER_BUTTONS)


class EditingPage:
    def __init__(self, request: HttpRequest, row: RobotsText | None, *, may_edit: bool) -> None:
        self._request, self.row, self.may_edit = request, row, may_edit
        self.is_posted, self.wants_to_save = request.method == "POST", wants_to_save(request)
        self._data = request.POST.copy() if self.is_posted else QueryDict(mutable=True)
        saved = row.content if row else Content()
        if not (self.is_posted and may_edit):
            self._fill_in(saved)
            opened_at = request.GET.get("version", "")[:9]
            self._data["base_version"] = opened_at if opened_at.isdecimal() else str(row.version if row else 0)
        # How the form differed from the saved version, when an older one was loaded over it.
        self.dropped: list[str] = []
        self.restored = self._restore(self._data.get("_restore") if self.is_posted else request.GET.get("restore"))
        self._replace_hidden_line(str(self._data.get("_replace", "")))
        self._hosts = SiteHosts(request.get_host())
        self._examine_form()
        if "_complete" in self._data and self.draft and self.review:
            self._data["text"] = with_missing_lines(self.draft)
            self._examine_form()

    def _examine_form(self) -> None:
        self.form = RulesForm(self._data, self.row, self._hosts)
        self.draft: Draft | None = None
        self.review: Review | None = None
        self.mistakes: list[Mistake] = []
        # Another save that stands in the way: a newer version of the row, or a row for the host that is being added.
        self.rival: RobotsText | None = None
        if self.form.is_valid():
            try:
                self._examine()
            except PolicyError as error:
                self.mistakes = list(in_lines(RobotsTxt.parse(self.form.content.text)))
                cause = (
                    "the rules have no readable robots.txt line"
                    if self.mistakes
                    else str(error).removeprefix("rules: ")
                )
                self.form.add_error("text", f"Not usable: {cause}.")

    def _examine(self) -> None:
        key, mount = self.form.cleaned_data["host"], get_script_prefix().rstrip("/")
        self.rival = None if self.row else RobotsText.objects.filter(host=key).first()
        # A second row for a host is never saved, so the tester and the file go by the one that is there.
        self.draft = Draft(
            key, self.rival.content if self.rival else self.form.content, load_texts(), self._hosts, mount
        )
        if self.rival:
            return
        if self.may_edit and (self.is_posted or self.restored):
            self.review = Review(self.draft, self.form.hidden_lines)
        self.mistakes = self.review.mistakes if self.review else find_mistakes(self.draft)

    def _fill_in(self, content: Content) -> None:
        self._data["text"], self._data["hidden"] = content.text, content.hidden
        self._data.setlist("blocked", content.purposes)

    def _restore(self, wanted: str | None) -> Revision | None:
        if not (self.row and self.may_edit and wanted and wanted.isdecimal()):
            return None
        if revision := Revision.objects.filter(host=self.row.host, pk=int(wanted[:18])).first():
            text, hidden = (str(self._data.get(name, "")).replace("\r\n", "\n") for name in ("text", "hidden"))
            typed = Content(text, ",".join(self._data.getlist("blocked")), hidden)
            self.dropped = list(_history.difference(self.row.content, typed)) if typed != revision.content else []
            hidden = for_typing(revision.hidden, set(self.row.hidden.splitlines()))
            self._fill_in(revision.content._replace(hidden=hidden))
        return revision

    def _replace_hidden_line(self, offer: str) -> None:
        """`offer` is a line's number, a space, and what is to stand there."""
        number, _, better = offer.partition(" ")
        lines = enumerate(str(self._data.get("hidden", "")).splitlines(), 1)
        if better:
            self._data["hidden"] = "\n".join(better if str(place) == number else line for place, line in lines)

    @property
    def needs_confirming(self) -> bool:
        return bool(self.review and self.review.needs_confirming)

    def save(self) -> tuple[RobotsText, bool] | None:
        """The row, and whether this request changed it. None if the page must be shown again."""
        if not (self.wants_to_save and self.form.is_valid()):
            return None
        form = self.form
        if self.row.version == form.cleaned_data["base_version"] if self.row else not self.rival:
            if self.row and self.row.content == form.content:
                return self.row, False
            if self.needs_confirming and self._data.get("confirm") != form.fingerprint:
                return None
            if row := form.save(self._request.user.get_username()):
                return row, True
        theirs = self.rival = RobotsText.objects.filter(host=form.cleaned_data["host"]).first()
        if theirs and theirs.content == form.content and self.rival_is_own:
            return theirs, False  # A double click sends the form twice.
        if self.row and theirs:
            # The page now shows their version, so the next save may replace it.
            self._data["base_version"] = str(theirs.version)
        elif self.row:
            self.row = None
        return None

    @property
    def rival_is_own(self) -> bool:
        latest = self.rival and Revision.objects.filter(host=self.rival.host).first()
        return bool(latest and latest.author == self._request.user.get_username())

    @property
    def live_url(self) -> str:
        """The query takes it past the copy that a browser has kept."""
        return self._on_site(f"/robots.txt?fresh={token_hex(4)}")

    @property
    def newly_hidden_url(self) -> str:
        """That of the first page that the form adds to the list."""
        new = (line for line in self.form.hidden_lines if line.kind and line.text not in self.form.stored_lines)
        return next((self._on_site(iri_to_uri(line.name)) for line in new), "")

    def _on_site(self, target: str) -> str:
        host = self._hosts.address_of(self.draft.host) if self.draft else self._hosts.viewed_from
        return target if host == self._hosts.viewed_from else f"//{host}{target}"

    def context(self) -> dict[str, Any]:
        data, draft, changes = self._data, self.draft, self.review.changes if self.review else []
        url, agent = str(data.get("test_url", "")).strip(), str(data.get("test_agent", "")).strip() or "Googlebot"
        test = problem = None
        try:
            test = _tester.judge(draft, url, agent) if draft and url else None
        except (_tester.NotOurUrl, PolicyError) as error:
            problem = str(error)
        is_ticked = bool(draft and self.form.is_valid() and data.get("confirm") == self.form.fingerprint)
        lines = sorted(self.form.hidden_lines, key=lambda line: line.text in self.form.stored_lines)
        return {
            "page": self,
            **{name: _numbered_box(name, str(data.get(name, "")), rows) for name, rows in (("hidden", 4), ("text", 6))},
            "base_version": data.get("base_version", ""),
            "is_overtaken": self.row and data.get("base_version") != str(self.row.version),
            "host": self.row.host if self.row else data.get("host", ""),
            "choices": [self._about_choice(purpose) for purpose in CHOICES],
            "changes": changes[:CHANGES_SHOWN],
            "more_changes": max(len(changes) - CHANGES_SHOWN, 0),
            "mistakes": self.mistakes[:MISTAKES_SHOWN],
            "more_mistakes": max(len(self.mistakes) - MISTAKES_SHOWN, 0),
            "lacks_tick": self.wants_to_save and "_asked" in data and not is_ticked,
            "was_ticked": "confirm" in data,
            "url": url,
            "agent": agent,
            "test": test,
            "lines": [(line, _other_meanings(line)) for line in lines[:LINES_SHOWN]],
            "more_lines": max(len(lines) - LINES_SHOWN, 0),
            "test_problem": problem,
            "winning_lines": [result.served_line for result in test.results] if test else (),
            "bots": [entry.bot for entry in catalogue().values() if entry.bot != TRAINING_SIGNAL],
            "versions": _history.versions(self.row.host, 0, VERSIONS_SHOWN) if self.row else (),
            "rival_difference": self.rival and draft and _history.difference(self.rival.content, self.form.content),
        }

    def _about_choice(self, purpose: str) -> dict[str, Any]:
        is_ticked = purpose in self._data.getlist("blocked")
        groups = self.draft.matcher.sections.by_token if self.draft else None
        sections = {groups[name.lower()] for name in tokens_for(purpose)} if groups and not is_ticked else ()
        return {
            "purpose": purpose,
            "is_ticked": is_ticked,
            "is_blocked_elsewhere": bool(sections) and all(map(is_closed, sections)),
            **CHOICES[purpose]._asdict(),
        }


def _other_meanings(line: HiddenLine) -> list[HiddenLine]:
    kinds = () if line.has_wildcard else IN_WORDS if "?" in line.address else (PAGE, SECTION)
    return [other for kind in kinds if (other := line.as_kind(kind)).meaning != line.meaning]


def _numbered_box(name: str, text: str, least_rows: int) -> dict[str, Any]:
    lines = text.count("\n") + 1
    numbers = "\n".join(map(str, range(1, lines + 200)))
    return {"name": name, "value": text, "rows": min(max(lines + 2, least_rows), 1000), "line_numbers": numbers}
