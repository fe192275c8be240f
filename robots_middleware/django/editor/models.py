from typing import Any

from django.db import models, router, transaction
from django.utils import timezone

from ._choices import Content


class _Saved(models.Model):
    text: Any
    # With defaults in the database, workers of an earlier release can still write rows.
    blocked: "models.CharField[str, str]" = models.CharField(max_length=255, blank=True, default="", db_default="")
    hidden: "models.TextField[str, str]" = models.TextField(blank=True, default="", db_default="")

    class Meta:
        abstract = True

    @property
    def content(self) -> Content:
        return Content(self.text, self.blocked, self.hidden)


class RobotsText(_Saved):
    """Rules that are added to those in code, and pages to keep out of search. Every save is kept as a Revision."""

    host: "models.CharField[str, str]" = models.CharField(
        max_length=255,
        unique=True,
        blank=True,
        help_text="Such as www.example.com or *.example.com. Leave it empty for all hosts.",
    )
    text: "models.TextField[str, str]" = models.TextField(
        "rules", blank=True, help_text="In robots.txt syntax. They are added to the rules in the site's code."
    )
    version: "models.PositiveIntegerField[int, int]" = models.PositiveIntegerField(default=0, editable=False)

    objects: "models.Manager[RobotsText]" = models.Manager()

    class Meta:
        ordering = ["host"]
        verbose_name = "robots.txt"
        verbose_name_plural = "robots.txt"

    def __str__(self) -> str:
        return self.host or "All hosts"

    def save(self, *, author: str = "", **options: Any) -> None:
        database = options.get("using") or router.db_for_write(type(self), instance=self)
        self.version += 1
        if options.get("update_fields"):
            options["update_fields"] = {*options["update_fields"], "version"}
        with transaction.atomic(database):
            super().save(**options)
            Revision.objects.using(database).create(host=self.host, author=author[:255], **self.content._asdict())


class Revision(_Saved):
    """Tied to the host and not to the row, so that history outlives a deletion."""

    host: "models.CharField[str, str]" = models.CharField(max_length=255, blank=True, db_index=True)
    text: "models.TextField[str, str]" = models.TextField(blank=True)
    author: "models.CharField[str, str]" = models.CharField(max_length=255, blank=True)
    saved_at: "models.DateTimeField[Any, Any]" = models.DateTimeField(default=timezone.now)

    objects: "models.Manager[Revision]" = models.Manager()

    class Meta:
        ordering = ["-pk"]
        default_permissions = ()
