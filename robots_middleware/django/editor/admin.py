"""The editing page. It needs no JavaScript: previewing and testing submit the form without saving it."""

from typing import TYPE_CHECKING, Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.urls import get_script_prefix
from django.utils.html import format_html

from ..._engine.hosts import check_host_key
from ..._plumbing.errors import PolicyError
from ...bots._catalogue import catalogue
from ...robots_txt._lines import MAX_FILE_BYTES
from ._draft import DRAFT, Draft
from .models import Revision, RobotsText

if TYPE_CHECKING:
    _ModelForm = forms.ModelForm[RobotsText]
    _ModelAdmin = admin.ModelAdmin[RobotsText]
else:
    _ModelForm, _ModelAdmin = forms.ModelForm, admin.ModelAdmin

REVISIONS_SHOWN = 100


def _draft(request: HttpRequest, host: str, text: str) -> Draft:
    return Draft(host, text, request.get_host(), get_script_prefix().rstrip("/"))


class RobotsTextForm(_ModelForm):
    request: HttpRequest

    base_version = forms.IntegerField(widget=forms.HiddenInput, required=False)
    confirm_closing = forms.BooleanField(required=False)

    class Meta:
        model = RobotsText
        fields = ["host", "text"]
        widgets = {"text": forms.Textarea({"class": "vLargeTextField", "rows": 14, "spellcheck": "false"})}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial["base_version"] = self.instance.version
        self.draft: Draft | None = None
        self.shut_out: list[str] = []
        self.restored = None
        if "text" in self.fields:
            # Leading blank lines stay, so that findings' line numbers match what was typed.
            self.fields["text"].strip = False  # type: ignore[attr-defined]
            wanted = self.request.GET.get("restore", "")
            if not self.is_bound and wanted.isdecimal():
                self.restored = Revision.objects.filter(host=self.instance.host, pk=int(wanted[:18])).first()
        if self.restored:
            self.initial["text"] = self.restored.text

    @property
    def is_preview(self) -> bool:
        return "_preview" in self.data

    def is_valid(self) -> bool:
        # The admin saves a valid form and shows any other again, which is what a preview needs.
        return super().is_valid() and not self.is_preview

    def clean_host(self) -> str:
        written = self.cleaned_data["host"]
        try:
            host = "" if written in ("", "*") else check_host_key(written)
        except PolicyError:
            raise forms.ValidationError("Enter a host name, with no scheme or path.") from None
        if RobotsText.objects.filter(host=host).exists():
            raise forms.ValidationError(f"There is a text for {host or 'all hosts'} already. Edit that one.")
        return host

    def clean_text(self) -> str:
        text = str(self.cleaned_data["text"])
        if len(text) > MAX_FILE_BYTES:
            raise forms.ValidationError("Crawlers read only 500 KiB. Shorten the text.")
        return text.replace("\r\n", "\n") if text.strip() else ""

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        if self.errors:
            return data
        if self.instance.pk and not self.is_preview:
            self._check_not_overtaken(data.get("base_version"))
        try:
            self.draft = _draft(self.request, data.get("host", self.instance.host), data["text"])
            self.shut_out = sorted(self.draft.newly_shut_out(), key=str.lower)
        except PolicyError as error:
            raise forms.ValidationError({"text": f"Not usable: {str(error).removeprefix('rules: ')}."}) from None
        if self.shut_out and not (self.is_preview or data["confirm_closing"]):
            engines = " and ".join(self.shut_out)
            raise forms.ValidationError(f"This closes the site to {engines}. To go ahead, confirm it below.")
        return data

    def _check_not_overtaken(self, base_version: int | None) -> None:
        # The update locks the row until the admin's transaction ends, so of two saves at once only one passes.
        row = RobotsText.objects.filter(pk=self.instance.pk)
        if base_version is not None and row.filter(version=base_version).update(version=base_version):
            return
        theirs = row.get()
        self.data = {**dict(self.data.items()), "base_version": theirs.version}
        raise forms.ValidationError(
            format_html(
                "Someone else saved this text while you were editing, so yours has not been saved. "
                "Bring their changes into yours, then save again. Theirs is:<pre>{}</pre>",
                theirs.text,
            )
        )


@admin.register(RobotsText)
class RobotsTextAdmin(_ModelAdmin):
    form = RobotsTextForm
    fields = ["host", "text"]
    list_display = ["applies_to", "version"]
    actions = None

    class Media:
        css = {"all": ["robots_editor/editor.css"]}

    @admin.display(description="host", ordering="host")
    def applies_to(self, text: RobotsText) -> str:
        return str(text)

    def get_fields(self, request: HttpRequest, obj: RobotsText | None = None) -> Any:
        # The host is the page's title. Changing it would take rules from one site and give them to another.
        return ["text"] if obj else ["host", "text"]

    def get_form(self, request: HttpRequest, obj: RobotsText | None = None, change: bool = False, **kwargs: Any) -> Any:
        form: Any = super().get_form(request, obj, change, **kwargs)
        form.request = request  # The admin makes a new class for each request.
        return form

    def has_delete_permission(self, request: HttpRequest, obj: RobotsText | None = None) -> bool:
        # Removing an Allow can close a site too, so a text is emptied, with every check, before it is deleted.
        return super().has_delete_permission(request, obj) and not (obj and obj.text)

    def save_model(self, request: HttpRequest, obj: RobotsText, form: Any, change: bool) -> None:
        obj.save(author=request.user.get_username())

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> HttpResponse:
        form = context["adminform"].form
        row, draft = form.instance, form.draft
        if not form.is_bound:
            try:
                draft = _draft(request, row.host, form.initial.get("text", row.text))
            except PolicyError as error:
                self.message_user(request, str(error), "warning")
        url, agent = request.POST.get("test_url", "").strip(), request.POST.get("test_agent", "").strip() or "Googlebot"
        context["robots"] = {
            "draft": draft,
            "own_source": DRAFT,
            "url": url,
            "agent": agent,
            "result": draft.test(url if "://" in url else "/" + url.lstrip("/"), agent) if draft and url else None,
            "bots": [entry.bot for entry in catalogue().values()],
            "revisions": Revision.objects.filter(host=row.host).defer("text")[:REVISIONS_SHOWN] if row.pk else (),
        }
        return super().render_change_form(request, context, *args, **kwargs)
