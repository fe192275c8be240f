"""The admin's pages. They need no JavaScript: previewing and testing submit the form without saving it."""

from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any

from django.contrib import admin
from django.contrib.admin.helpers import AdminForm
from django.contrib.admin.utils import unquote
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.db import DatabaseError, InterfaceError, connections, transaction
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.middleware.csrf import get_token
from django.template.loader import render_to_string
from django.template.response import TemplateResponse
from django.urls import URLPattern, reverse
from django.utils.html import format_html
from django.views.decorators.csrf import csrf_exempt, csrf_protect

from ..._plumbing.errors import log
from . import _history
from ._saved import SECONDS
from .models import Revision, RobotsText

if TYPE_CHECKING:
    from ._page import EditingPage

    _ModelAdmin = admin.ModelAdmin[RobotsText]
else:
    _ModelAdmin = admin.ModelAdmin

_TEMPLATES = "admin/robots_editor/robotstext"
VERSIONS_ON_A_PAGE = 20


def _kept(request: HttpRequest, status: int) -> HttpResponse:
    """A page that holds what was posted, and can send it again."""
    left_out = {"text", "hidden", "csrfmiddlewaretoken"}
    fields = [(name, value) for name, values in request.POST.lists() for value in values if name not in left_out]
    if is_logged_out := status == 403:
        # Another site may have forged the request, so sending it again only previews.
        fields = [*(field for field in fields if field[0] != "confirm"), ("_preview", "1")]
    token = get_token(request) if is_logged_out else request.POST.get("csrfmiddlewaretoken", "")
    context = {"fields": fields, "typed": request.POST.dict(), "is_logged_out": is_logged_out, "token": token}
    return HttpResponse(render_to_string(f"{_TEMPLATES}/kept.html", context), status=status)


def _keeping_what_was_typed(view: Callable[..., HttpResponse], site: admin.AdminSite) -> Callable[..., HttpResponse]:
    # The CSRF check is moved inside, since a form that was opened before a new login fails it.
    checked = csrf_protect(view)

    @csrf_exempt
    @wraps(view)
    def page(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        try:
            response = checked(request, *args, **kwargs)
            is_our_form = "text" in request.POST and "csrfmiddlewaretoken" in request.POST
            if is_our_form and (response.status_code == 403 or not site.has_permission(request)):
                return _kept(request, 403)
        except (DatabaseError, InterfaceError):
            log.exception("The editor cannot use the database")
            return _kept(request, 503)
        # With the admin's no-store, Back would not return to a preview, and some browsers would drop the typing.
        # A redirect is never kept: Back in another tab would follow it, away from the typing.
        response["Cache-Control"] = "private, no-cache" if response.status_code == 200 else "no-store"
        return response

    # The save has a transaction of its own, so that the checks before it hold no lock.
    for alias in connections:
        page = transaction.non_atomic_requests(alias)(page)
    return page


@admin.register(RobotsText)
class RobotsTextAdmin(_ModelAdmin):
    list_display = ["applies_to", "hides", "blocks", "version"]
    actions = None

    class Media:
        css = {"all": ["robots_editor/editor.css"]}

    @admin.display(description="host", ordering="host")
    def applies_to(self, text: RobotsText) -> str:
        return str(text)

    def hides(self, text: RobotsText) -> str:
        lines = text.hidden.split("\n")
        return ", ".join(lines[:3]) + f" and {len(lines) - 3:,} more" * (len(lines) > 3) or "-"

    def blocks(self, text: RobotsText) -> str:
        return ", ".join(text.content.labels) or "-"

    def get_urls(self) -> list[URLPattern]:
        patterns = super().get_urls()
        for pattern in patterns:
            if (pattern.name or "").endswith(("_add", "_change")):
                pattern.callback = _keeping_what_was_typed(pattern.callback, self.admin_site)
        return patterns

    def _url(self, page: str, *args: object) -> str:
        return reverse(f"admin:robots_editor_robotstext_{page}", args=args, current_app=self.admin_site.name)

    def changeform_view(
        self, request: HttpRequest, object_id: str | None = None, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        # Every worker imports this file. The page needs the tools, which only those who open it should load.
        from ._page import EditingPage, wants_to_save

        row = self.get_object(request, unquote(object_id)) if object_id else None
        may_edit = self.has_change_permission(request, row) if object_id else self.has_add_permission(request)
        if not (may_edit or (object_id and not wants_to_save(request) and self.has_view_permission(request, row))):
            raise PermissionDenied
        if object_id and row is None and request.method != "POST":
            self.message_user(request, "That text has been deleted.", "warning")
            return HttpResponseRedirect(self._url("changelist"))
        if row and may_edit and _needs_version_in_url(request, row):
            query = request.GET.copy()
            query["version"] = str(row.version)
            return HttpResponseRedirect(f"{request.path}?{query.urlencode()}")
        page = EditingPage(request, row, may_edit=may_edit)
        # If the text was deleted meanwhile, what was typed is shown in the form for a new one.
        if (row or not object_id) and (saved := page.save()):
            return self._after_saving(request, page, *saved)
        row = page.row
        context = {
            **self.admin_site.each_context(request),
            "title": f"Search engines and bots on {row.host or 'all hosts'}" if row else "Search engines and bots",
            "adminform": AdminForm(page.form, [], {}),  # type: ignore[arg-type]
            "inline_admin_formsets": [],
            "original": row,
            "media": self.media,
            "show_save_and_add_another": False,
            "robots": page.context()
            | {
                "was_deleted": object_id and row is None,
                "other_texts": () if row else RobotsText.objects.defer("text")[:20],
            },
            **(extra_context or {}),
        }
        # Without its query, so that ?restore= does not outlast the first request.
        action = self._url("change", row.pk) if row else self._url("add")
        return self.render_change_form(request, context, add=not row, change=bool(row), form_url=action, obj=row)

    def _after_saving(
        self, request: HttpRequest, page: "EditingPage", row: RobotsText, is_changed: bool
    ) -> HttpResponse:
        if is_changed and page.row:
            self.log_change(request, row, "Changed the rules.")
        elif is_changed:
            self.log_addition(request, row, "Added the rules.")
        review = page.review if is_changed else None
        effects = [*review.impact.totals, *review.changes] if review else []
        summary = "".join(f"{effect}. " for effect in effects[:4]) + "And more. " * bool(effects[4:])
        message = format_html(
            'Saved. {}<a href="{}" target="_blank">See the {}</a>. Every server has it within {} seconds; '
            "a browser or a crawler may keep its old copy for up to a day.",
            summary or "Crawlers are treated as before. " * is_changed,
            *((page.newly_hidden_url, "page") if page.newly_hidden_url else (page.live_url, "live file")),
            SECONDS,
        )
        self.message_user(request, message, "success")
        if review:
            advice = [
                *review.impact.notes,
                *(f"{doubt.line.name} {doubt.text}" for doubt in review.doubts[:3] if doubt.is_unknown),
            ]
            for text in advice:
                self.message_user(request, text, "info")
            for mistake in review.new_mistakes[:3]:
                place = f"Line {mistake.line}: " if mistake.line else ""
                self.message_user(request, f"{place}{mistake.message} {mistake.remedy}", "warning")
        if "_continue" in request.POST and self.has_view_or_change_permission(request, row):
            return HttpResponseRedirect(self._url("change", row.pk))
        return self.response_post_save_change(request, row)

    def history_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        row = self.get_object(request, unquote(object_id))
        if not self.has_view_or_change_permission(request, row):
            raise PermissionDenied
        if row is None:
            raise Http404
        pages = Paginator(range(Revision.objects.filter(host=row.host).count()), VERSIONS_ON_A_PAGE)
        page = pages.get_page(request.GET.get("p"))
        context = {
            **self.admin_site.each_context(request),
            "title": f"History for {row.host or 'all hosts'}",
            "opts": self.opts,
            "module_name": "robots.txt",
            "object": row,
            "media": self.media,
            "page": page,
            "versions": _history.versions(row.host, max(page.start_index() - 1, 0), VERSIONS_ON_A_PAGE),
            "may_edit": self.has_change_permission(request, row),
        }
        request.current_app = self.admin_site.name
        return TemplateResponse(request, f"{_TEMPLATES}/history.html", context)

    def has_delete_permission(self, request: HttpRequest, obj: RobotsText | None = None) -> bool:
        # Removing an Allow can close a site too, so a text is emptied, with every check, before it is deleted.
        return super().has_delete_permission(request, obj) and not (obj and any(obj.content))

    def delete_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        row = self.get_object(request, unquote(object_id))
        if row and any(row.content) and super().has_delete_permission(request, row):
            self.message_user(
                request,
                "To delete this, empty the text and the hidden pages, untick the boxes and save first.",
                "warning",
            )
            return HttpResponseRedirect(self._url("change", row.pk))
        return super().delete_view(request, object_id, extra_context)


def _needs_version_in_url(request: HttpRequest, row: RobotsText) -> bool:
    """Back fetches a page anew and puts the old typing into it. Only its URL can tell which version that was for."""
    if request.method != "GET" or "text/html" not in request.headers.get("Accept", ""):
        return False
    is_reload = "Cache-Control" in request.headers
    return "version" not in request.GET or (is_reload and request.GET["version"] != str(row.version))
